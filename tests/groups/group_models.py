"""Small models about groups, and their answers worked out with nothing from faircert."""

import itertools
from fractions import Fraction

import tomlkit

import faircert

OUTCOMES = {
    "a": lambda a, b, k: a,
    "a or b": lambda a, b, k: a or b,
    "a and b": lambda a, b, k: a and b,
    "xor(a, b)": lambda a, b, k: a != b,
    "k and (a or b)": lambda a, b, k: k and (a or b),
    "at_least(2, a, b, k)": lambda a, b, k: a + b + k >= 2,
    "(a and k) or (b and not a)": lambda a, b, k: (a and k) or (b and not a),
}


def load(folder, **document):
    path = folder / "model.toml"
    path.write_text(tomlkit.dumps(document), encoding="utf-8")
    return faircert.load(path)


def model(folder, rows, classifiers, claim, *, people=None, **more):
    claims = {"c": {"kind": "parity", "groups": ["g"], **claim}}
    return load(folder, people={"rows": rows, **(people or {})}, classifiers=classifiers, claims=claims, **more)


def answer(folder, *arguments, **more):
    """The result for the one claim, which its certificate must give too."""
    built = model(folder, *arguments, **more)
    result = faircert.check(built, timeout=120)
    found, confirmed = result.claims["c"], faircert.verify(built, result.certificate).claims["c"]
    assert confirmed.verdict == (found.verdict if found.evidence == "checked" else "unknown")
    assert f"({found.scope})" in str(result)
    return found


def chance(holds, probabilities):
    total = Fraction(0)
    for answers in itertools.product((0, 1), repeat=len(probabilities)):
        weight = Fraction(bool(holds(*answers)))
        for yes, p in zip(answers, probabilities, strict=True):
            weight *= Fraction(p) if yes else 1 - Fraction(p)
        total += weight
    return total


def mean(rows, values):
    return sum(row["w"] * value for row, value in zip(rows, values, strict=True)) / sum(row["w"] for row in rows)


def group_means(rows, values):
    groups = {row["g"]: [i for i, other in enumerate(rows) if other["g"] == row["g"]] for row in rows}
    return [mean([rows[i] for i in members], [values[i] for i in members]) for members in groups.values()]
