"""Repairing scores: many distinct people, the law-school audit, and the program that lists every pair."""

from fractions import Fraction

import numpy as np
from scipy import sparse
from scipy.optimize import linprog

import faircert
from benchmarks.harness import Row, faircert_process, in_process

LAW = """
[people]
file = {file!r}

[metrics.merit]
columns = {{ LSAT = 0.02, UGPA = 0.2 }}

[classifiers]
north.scores = "clip(0.02 * (LSAT - 25) + 0.1 * (UGPA - 2.5), 0, 1)"
south.scores = "clip(0.01 * (LSAT - 25) + 0.2 * (UGPA - 2.5), 0, 1)"

[claims]
north = {{ outcome = "north", metric = "merit" }}
south = {{ outcome = "south", metric = "merit" }}
either = {{ outcome = "north or south", metric = "merit" }}
"""


def run(settings):
    yield against_all_pairs(100 if settings.quick else 400)
    yield distinct_people(settings, 1_000 if settings.quick else 20_000)
    if not settings.quick:
        yield distinct_people(settings, 20_000, "and an OR of two scores", either=True)
        yield distinct_people(
            settings, 20_000, "with noisy scores on 4 columns, `l2`", columns=4, norm="l2", noise=0.05
        )
        yield law_audit(settings)


def against_all_pairs(count):
    rng = np.random.default_rng(3)
    places = rng.random((count, 2)).round(3)
    scores = (places[:, 0] + rng.normal(0, 0.05, count)).clip(0, 1).round(3)

    def ours():
        model = faircert.Model({"x": places[:, 0], "y": places[:, 1], "p": scores})
        model.metric("merit", columns={"x": 0.5, "y": 0.5})
        model.claim("fair", model.classifier("rule", scores="p"), metric="merit")
        return float(faircert.repair(model, "scores").repairs["scores"].cost)

    def theirs():
        us, vs = np.nonzero(~np.eye(count, dtype=bool))
        each = sparse.eye_array(count, format="csr")
        gaps = each[us] - each[vs]
        room = np.abs(places[us] - places[vs]).sum(axis=1) / 2 - gaps @ scores
        bounds = [(0, most) for most in (*(1 - scores), *scores)]
        return linprog(np.full(2 * count, 1 / count), sparse.hstack([gaps, -gaps]), room, bounds=bounds).fun

    certified, floating = in_process(ours), in_process(theirs)
    return Row(
        f"Nearest fair scores for {count:,} people, proved",
        certified,
        "`linprog` on all pairs, in floats",
        floating,
        agree=abs(certified.value - floating.value) < 2e-6,
    )


def distinct_people(settings, count, variation="", *, columns=2, norm="l1", noise=0.0, either=False):
    rng = np.random.default_rng(0)
    places = {f"x{axis}": column for axis, column in enumerate(rng.random((columns, count)).round(6))}
    p = 1 / (1 + np.exp(6 - 12 * sum(places.values()) / columns)) + rng.normal(0, noise, count)
    model = faircert.Model({**places, "p": p.clip(0, 1).round(6)})
    outcome = model.classifier("rule", scores="p")
    if either:
        outcome |= model.classifier("other", scores="clip(1.5 * x0 - 0.25, 0, 1)")
    model.claim("fair", outcome, metric=model.metric("merit", columns=dict.fromkeys(places, 1), norm=norm))
    model.save(path := settings.scratch / "distinct.toml")
    return Row(
        f"Nearest fair scores for {count:,} distinct people {variation}".strip(),
        faircert_process("repair", path, "--method", "scores", "--out", settings.scratch / "distinct"),
        "`faircert check` on the same model",
        faircert_process("check", path),
        agree=None,
        at_most=30,
        most_bytes=1e9,
    )


def law_audit(settings):
    path = settings.scratch / "law-audit.toml"
    path.write_text(LAW.format(file=settings.data_file("law.csv").resolve().as_posix()), encoding="utf-8")
    repaired = faircert_process("repair", path, "--method", "scores", "--out", settings.scratch / "repaired")
    found = repaired.value["repairs"]["scores"]
    cost, shrinking = (float(Fraction(each["cost"])) for each in (found, found["shrinking"]))
    return Row(
        f"Repair two schools' scores for 21,791 applicants (mean change {cost:.4f}; by shrinking, {shrinking:.4f})",
        repaired,
        "`faircert check` on the same model",
        faircert_process("check", path),
        agree=None,
        at_most=30,
        most_bytes=2e9,
    )
