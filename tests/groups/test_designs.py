import copy
import csv
import itertools
import random
from fractions import Fraction
from types import SimpleNamespace

import highspy
import numpy as np
import pytest
import z3
from gmpy2 import mpq
from groups.group_models import OUTCOMES, answer, chance, group_means, model
from second_checker import confirmed
from support import command
from sweeps import seeds

import faircert
from faircert.checker.groups.bilinear import BilinearProgram
from faircert.checker.groups.products import tree_bound
from faircert.core import clock
from faircert.search.groups.alternating_lps import Witness
from faircert.search.groups.branching import Tree
from faircert.search.groups.relaxation import Relaxation

PARITY = {"parity": {"groups": ["g"]}}
LINE = {"m": {"columns": {"x": 1}}}
THREE = [{"g": "A"}, {"g": "A"}, {"g": "B"}]
WEIGHTED = {"people": {"weight": "w"}, "metrics": LINE}


def random_design(rng):
    rows = [
        {"g": g, "x": f"{rng.randint(0, 4)}/4", "w": rng.choice([1, 1, 2]), "k": f"{rng.randint(1, 2)}/2"}
        for g in rng.choice(["AAB", "AABB", "AAAB", "AABC"])
    ]
    options = [
        PARITY,
        PARITY,
        {"parity": {"groups": ["g"], "tolerance": "1/4"}},
        PARITY | {"metric": "m"},
        PARITY | {"min": "1/4"},
        {"metric": "m", "stretch": "1/2"},
        {"min": "1/4", "max": "3/4"},
    ]
    classifiers = {"a": rng.choice(options), "b": rng.choice(options), "k": {"scores": "k"}}
    return rows, classifiers, {"outcome": rng.choice(list(OUTCOMES)), **rng.choice([{}, {}, {"min_ratio": "4/5"}])}


def limits(rows, promises):
    """Each promise as coefficients and the most that their sum may be."""
    unit = np.eye(len(rows), dtype=int).astype(object) * Fraction(1)
    yield from ((each, Fraction(promises.get("max", 1))) for each in unit)
    yield from ((-each, -Fraction(promises.get("min", 0))) for each in unit)
    for i, j in itertools.permutations(range(len(rows)), 2) if "metric" in promises else ():
        distance = min(abs(Fraction(rows[i]["x"]) - Fraction(rows[j]["x"])), 1)
        yield unit[i] - unit[j], Fraction(promises.get("stretch", 1)) * distance
    for first, second in itertools.permutations(group_means(rows, unit), 2) if "parity" in promises else ():
        yield first - second, Fraction(promises["parity"].get("tolerance", 0))


def corners(rows, promises):
    """Every point that keeps the promises and is fixed by some of them."""
    forms, ends = (np.array(each, dtype=float) for each in zip(*limits(rows, promises), strict=True))
    bases = np.array(list(itertools.combinations(range(len(ends)), len(rows))))
    bases = bases[np.abs(np.linalg.det(forms[bases])) > 1e-9]
    points = np.linalg.solve(forms[bases], ends[bases][..., None])[..., 0]
    return np.unique(points[(points @ forms.T <= ends + 1e-9).all(axis=1)].round(12), axis=0)


def worst_by_enumeration(rows, classifiers, claim):
    a, b = corners(rows, classifiers["a"])[:, None], corners(rows, classifiers["b"])[None]
    chances = sum(
        (a if i else 1 - a)
        * (b if j else 1 - b)
        * np.array([float(chance(OUTCOMES[claim["outcome"]], [i, j, row["k"]])) for row in rows])
        for i, j in itertools.product((0, 1), repeat=2)
    )
    rates, factor = group_means(rows, np.moveaxis(chances, -1, 0)), float(Fraction(claim.get("min_ratio", 1)))
    return max(0, *((factor * high - low).max() for high, low in itertools.permutations(rates, 2)))


@pytest.mark.parametrize("seed", seeds(12, 40))
def test_the_excess_is_the_worst_over_all_classifiers(tmp_path, seed):
    rows, classifiers, claim = design = random_design(random.Random(seed))
    found = answer(tmp_path, *design, **WEIGHTED)
    assert found.evidence == "checked"
    assert [float(found.excess), float(found.excess_bound)] == pytest.approx(
        [worst_by_enumeration(*design)] * 2, abs=1e-9
    )
    if found.verdict == "refuted":
        for name, scores in found.witness.items():
            assert all(form @ list(scores.values()) <= most for form, most in limits(rows, classifiers[name]))
        if "min_ratio" not in claim:
            at_the_limit = claim | {"tolerance": str(found.excess)}
            assert answer(tmp_path, rows, classifiers, at_the_limit, **WEIGHTED).verdict == "proved"


@pytest.mark.parametrize("seed", seeds(4, 12))
@pytest.mark.parametrize("thorough", [False, True])
def test_no_tree_bounds_the_excess_below_the_truth(tmp_path, seed, thorough):
    design = random_design(random.Random(100 + seed))
    (claim,) = model(tmp_path, *design, **WEIGHTED)._system.questions
    witness, bounds = Witness(claim), [0]
    for comparison in claim.comparisons():
        problem = BilinearProgram(claim, comparison)
        polytopes = {name: witness.polytope(name) for name in claim.promised}
        tree = Tree(Relaxation(problem, polytopes, thorough=thorough), witness)
        for _ in range(6):
            if tree.can_grow:
                tree.grow()
        assert tree_bound(BilinearProgram(claim, comparison), tree.proof()) == tree.bound
        bounds.append(tree.bound)
    assert max(bounds) >= mpq(worst_by_enumeration(*design) - 1e-10)


@pytest.mark.parametrize(
    ("outcome", "promises", "worst"),
    [
        ("a or b", PARITY, "1/2"),
        ("a and b", PARITY, "1/2"),
        ("a or b", PARITY | {"min": 0.5}, "1/8"),
        ("any(runs(a, 2))", PARITY, "1/4"),
        ("ad.b", PARITY, "1/2"),
    ],
)
def test_two_groups_of_twenty_are_settled_exactly(tmp_path, outcome, promises, worst):
    rows = [{"g": g} for g in "AB" for _ in range(20)]
    slots = {"ad": {"tasks": ["a", "b"], "tie_break": "priority"}}
    for tolerance, verdict, excess in ((0, "refuted", Fraction(worst)), (worst, "proved", 0)):
        claim = {"outcome": outcome, "tolerance": tolerance}
        found = answer(tmp_path, rows, {"a": promises, "b": promises}, claim, slots=slots)
        assert (found.verdict, found.evidence, found.excess, found.excess_bound) == (verdict, "checked", excess, excess)


def test_groups_that_look_alike_to_a_metric_have_parity(tmp_path):
    rows = [{"g": g, "x": x / 20} for g in "AB" for x in range(20)]
    fair = {"metric": "m"}
    found = answer(tmp_path, rows, {"a": fair, "b": fair}, {"outcome": "a or b"}, metrics=LINE)
    assert (found.verdict, found.evidence) == ("proved", "checked")


def test_a_witness_for_many_people_keeps_its_promises_in_its_file(tmp_path):
    rng = random.Random(0)
    rows = [{"g": rng.choice("AB"), "x": f"{rng.randrange(1000)}/1000", "w": 1} for _ in range(150)]
    promises = PARITY | {"metric": "m"}
    built = model(tmp_path, rows, {"a": promises, "k": {"scores": "x"}}, {"outcome": "a or k"}, metrics=LINE)
    result = faircert.check(built)
    result.save_witness(tmp_path / "witness.csv")
    with (tmp_path / "witness.csv").open() as file:
        scores = [Fraction(row["a"]) for row in csv.DictReader(file)]
    places = sorted(zip((Fraction(row["x"]) for row in rows), scores, strict=True))
    assert all(abs(p - q) <= y - x for (x, p), (y, q) in itertools.pairwise(places))
    assert len(set(group_means(rows, scores))) == 1
    rates = group_means(rows, [1 - (1 - p) * (1 - Fraction(row["x"])) for row, p in zip(rows, scores, strict=True)])
    assert max(rates) - min(rates) == result.claims["c"].excess > 0
    assert result.claims["c"].excess_bound - result.claims["c"].excess < 1e-9


@pytest.mark.parametrize(
    ("claim", "excess"),
    [
        ({"outcome": "ad.a"}, "3/8"),
        ({"outcome": "ad.a or ad.b or ad.k"}, "0"),
        ({"outcome": "ad.a", "kind": "preferred_impact", "baseline": "ad.b"}, "3/8"),
        ({"outcome": "ad.a or ad.b", "kind": "preferred_impact", "baseline": "ad.b"}, "0"),
    ],
)
def test_a_claim_covers_every_tie_break(tmp_path, claim, excess):
    classifiers = {name: {"scores": 0.5} for name in "abk"}
    found = answer(tmp_path, THREE, classifiers, claim, slots={"ad": {"tasks": list("abk"), "tie_break": "any"}})
    assert (found.scope, found.excess, found.excess_bound) == ("design", Fraction(excess), Fraction(excess))


def test_a_tie_break_can_create_envy_by_telling_rivals_apart(tmp_path):
    """Each group's rules send a different rival against `a`, and a tie-break may let `a` beat only one of them."""
    classifiers = {
        "a": {"scores": 1},
        "b": {"by": "g", "scores": {"A": 1, "B": 0}},
        "k": {"by": "g", "scores": {"A": 0, "B": 1}},
    }
    claim = {"outcome": "ad.a", "kind": "preferred_treatment"}
    found = answer(tmp_path, THREE, classifiers, claim, slots={"ad": {"tasks": list("abk"), "tie_break": "any"}})
    assert (found.verdict, found.excess, found.excess_bound) == ("refuted", 1, 1)


@pytest.mark.parametrize("claim", [{"kind": "preferred_treatment"}, {"kind": "preferred_impact", "baseline": "ad.b"}])
def test_a_preference_under_an_open_tie_break_has_a_report(tmp_path, claim):
    classifiers = {"a": {"scores": 0.5}, "b": {"by": "g", "scores": {"A": 1, "B": 0}}}
    slots = {"ad": {"tasks": ["a", "b"], "tie_break": "any"}}
    model(tmp_path, THREE, classifiers, {"outcome": "ad.a", **claim}, slots=slots)
    page = tmp_path / "report.html"
    command("check", tmp_path / "model.toml", "--report", page)
    assert "ad.a" in page.read_text(encoding="utf-8")


def test_very_many_groups_get_an_answer(tmp_path, monkeypatch):
    # Time passes by readings of the clock, so that a slow machine gets as far as a fast one.
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=itertools.count().__next__))

    def among_groups(count):
        built = model(tmp_path, [{"g": g} for g in range(count)], {"a": {"max": 0.5}}, {"outcome": "a"})
        return faircert.check(built, timeout=3000).claims["c"]

    assert among_groups(400).excess == Fraction(1, 2)
    assert "use fewer groups" in among_groups(600).reason


def test_a_promised_classifier_can_create_envy(tmp_path):
    rows = [{"g": g, "x": x} for g in "AB" for x in (0, 1)]
    classifiers = {"k": {"by": "g", "scores": {"A": "x", "B": "1 - x"}}, "a": PARITY}
    assert answer(tmp_path, rows, classifiers, {"outcome": "k", "kind": "preferred_treatment"}).verdict == "proved"
    found = answer(tmp_path, rows, classifiers, {"outcome": "k or a", "kind": "preferred_treatment"})
    assert found.excess == found.excess_bound == Fraction(1, 2)


@pytest.mark.parametrize(
    ("promises", "words"),
    [
        ({"min": "0.6 * (g == 'A')", "max": "1 - 0.5 * (g == 'B')"}, r"\(g = 'A'\) is at least 0.6.*at most 0.5"),
        ({"min": "x == 0", "max": "1 - (x == 1)", "metric": "m"}, r"metric 'm' has parity between \(g = 'A'\)"),
    ],
)
def test_promises_that_nothing_keeps_are_bad_input(tmp_path, promises, words):
    rows = [{"g": "A", "x": 0}, {"g": "A", "x": 0.1}, {"g": "B", "x": 0.9}, {"g": "B", "x": 1}, {"g": "B", "x": 0.5}]
    with pytest.raises(faircert.InputError, match=words):
        faircert.check(model(tmp_path, rows, {"a": PARITY | promises}, {"outcome": "a"}, metrics=LINE))


def test_bounds_that_no_constant_meets_can_still_have_parity(tmp_path):
    rows = [{"g": "A", "lo": 1, "hi": 1}, {"g": "A", "lo": 0, "hi": 0.2}, {"g": "B", "lo": 0.1, "hi": 0.55}]
    found = answer(tmp_path, rows, {"a": PARITY | {"min": "lo", "max": "hi"}}, {"outcome": "a"})
    assert (found.verdict, found.evidence) == ("proved", "checked")


@pytest.mark.parametrize(("tolerance", "verdict", "evidence"), [(0, "refuted", "checked"), (0.25, "proved", "solver")])
def test_z3_agrees_as_an_engine_and_on_the_export(tmp_path, tolerance, verdict, evidence):
    built = model(tmp_path, THREE, {"a": PARITY, "b": PARITY}, {"outcome": "a or b", "tolerance": tolerance})
    found = faircert.check(built, engine="smt").claims["c"]
    assert (found.verdict, found.evidence) == (verdict, evidence)
    assert found.excess == found.excess_bound == Fraction(1, 4) - Fraction(tolerance)
    solver = z3.Solver()
    solver.from_string(faircert.export(built))
    assert solver.check() == (z3.unsat if verdict == "proved" else z3.sat)
    with pytest.raises(faircert.InputError, match="not a linear problem"):
        faircert.export(built, "lp")


@pytest.mark.parametrize("form", ["lp", "mps"])
def test_the_linear_export_has_the_excess_as_its_optimum(tmp_path, form):
    rows = [{"g": g, "k": k} for g, k in zip("AABB", (0, 1, 0.5, 0.7), strict=True)]
    built = model(tmp_path, rows, {"a": PARITY, "k": {"scores": "k"}}, {"outcome": "a and k", "tolerance": 0.1})
    (tmp_path / f"problem.{form}").write_text(faircert.export(built, form))
    solver = highspy.Highs()
    solver.readModel(str(tmp_path / f"problem.{form}"))
    solver.run()
    assert -solver.getObjectiveValue() == pytest.approx(float(faircert.check(built).claims["c"].excess))


def test_when_time_runs_out_both_bounds_are_reported(tmp_path):
    built = model(tmp_path, THREE, {"a": PARITY, "b": PARITY}, {"outcome": "a or b"})
    found = faircert.check(built, timeout=1e-9).claims["c"]
    assert found.verdict == "unknown" and "time" in found.reason
    assert found.excess <= Fraction(1, 4) <= found.excess_bound


def changed(value, rng):
    """A copy of a JSON value with one part of it altered."""
    if isinstance(value, dict | list) and value and rng.random() < 0.93:
        key, value = rng.choice(list(value) if isinstance(value, dict) else range(len(value))), copy.copy(value)
        value[key] = changed(value[key], rng)
        return value
    if isinstance(value, int):
        return rng.choice([value + 1, value - 1, -1, 10**30])
    words = ["0", "1", "-1", "1/3", "1000", "low", "high", "near", "parity", "square", "defined", "corners", "vertices"]
    return rng.choice([*words, None, [], {}])


def test_no_altered_proof_puts_the_truth_outside_its_bounds(tmp_path):
    rows = [{"g": g} for g in "AB" for _ in range(2)]
    built = model(tmp_path, rows, {"a": PARITY}, {"outcome": "any(runs(a, 2))"})
    certificate, rng, rejected = faircert.check(built).certificate, random.Random(0), 0
    (honest,) = certificate["answers"]
    assert honest["proof"]["trees"]
    for _ in range(500):
        stated = {"verdict": "refuted", "evidence": "checked"}
        forged = certificate | {"answers": [honest | {"result": stated, "proof": changed(honest["proof"], rng)}]}
        try:
            found = faircert.verify(built, forged).claims["c"]
        except faircert.Rejected:
            rejected += 1
        else:
            assert found.excess <= Fraction(1, 4) <= found.excess_bound
    assert 100 < rejected < 500


@pytest.mark.parametrize(
    "proof",
    [
        {"classifiers": {}},
        {"classifiers": {"a": ["0"] * 3, "b": ["0"] * 3}, "bound": "vertices"},
        {"classifiers": {"a": ["0"] * 3, "b": ["0"] * 3}, "solver_bound": "0"},
        {
            "classifiers": {"a": ["0"] * 3, "b": ["0"] * 3},
            "trees": {each: {"type": "leaf", "terms": [["-9", ["one", 0, 0], ["one", 0, 0]]]} for each in "01"},
        },
    ],
)
def test_a_false_claim_has_no_checked_proof(tmp_path, proof):
    built = model(tmp_path, THREE, {"a": PARITY, "b": PARITY}, {"outcome": "a or b"})
    forged = {"claims": ["c"], "result": {"verdict": "proved", "evidence": "checked"}, "proof": proof}
    with pytest.raises(faircert.Rejected):
        faircert.verify(built, faircert.check(built).certificate | {"answers": [forged]})


def test_a_sum_of_squares_proves_what_products_of_facts_leave_open():
    rng = random.Random(0)
    built = faircert.Model({"g": [0, 1] * 10, "x": [rng.randint(0, 999) / 1000 for _ in range(20)]})
    built.metric("m", columns={"x": 1})
    first, second = (built.classifier(name, parity={"groups": ["g"]}, metric="m") for name in "ab")
    built.claim("c", first | second, kind="parity", groups=["g"], tolerance="0.024")
    result = confirmed(faircert.check(built))
    certificate = result.certificate
    (leaf, _) = certificate["answers"][0]["proof"]["trees"].values()
    assert result.verdict == "proved" and leaf["squares"]
    for squares in (leaf["squares"][1:], [*leaf["squares"], ["1"] * 42]):
        leaf["squares"] = squares
        with pytest.raises(faircert.Rejected):
            faircert.verify(built, certificate)
