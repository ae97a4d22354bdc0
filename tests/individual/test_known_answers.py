"""Answers worked out by hand, for what random models seldom reach."""

import itertools
import math
from fractions import Fraction as F

import pytest

import faircert
from faircert import Model, at_least, runs


def on_a_line(*positions):
    model = Model([{"id": f"p{index}", "x": x} for index, x in enumerate(positions)])
    model.metric("m", columns={"x": 1})
    return model


def universal():
    model = Model()
    model.metric("m")
    return model


def answer(model, outcome, engine="auto", **keys):
    name = f"claim{len(model._document.get('claims', {}))}"
    model.claim(name, outcome, **{"metric": "m", **keys})
    result = faircert.check(model, claims=name, engine=engine)
    claim = result.claims[name]
    confirmed = faircert.verify(model, result.certificate).claims[name]
    assert confirmed.verdict == (claim.verdict if claim.evidence == "checked" else "unknown")
    assert claim.verdict.upper() in str(result)
    return claim


@pytest.mark.parametrize("count", [2, 3, 10, 40])
@pytest.mark.usefixtures("brief_recheck")
def test_an_or_with_floors_has_the_closed_form(count):
    model = universal()
    colleges = [model.classifier(f"c{index}", metric="m", min="0.3") for index in range(count)]
    assert answer(model, at_least(1, *colleges)).stretch == count * F(7, 10) ** (count - 1)


def test_a_majority_of_like_classifiers_is_steepest_at_the_threshold():
    model = universal()
    votes = [model.classifier(f"c{index}", metric="m") for index in range(20)]
    assert answer(model, at_least(10, *votes)).stretch == 11


def test_a_shared_coin_is_one_decision():
    model = on_a_line("0.5", "0.6")
    north, south = (model.classifier(name, metric="m", min="0.9") for name in ("north", "south"))
    aid = model.classifier("aid", metric="m", min="0.75")
    assert answer(model, (north & aid) | (south & aid)).excess == F(9, 1000)


def test_written_runs_are_fresh_but_a_named_outcome_is_one_decision():
    model = on_a_line(0, 0)
    model.classifier("c", scores="0.5 * (id == 'p0')")
    model.outcome("twice", "any(runs(c, 2))")
    assert answer(model, "twice and twice").excess == F(3, 4)
    assert answer(model, "any(runs(c, 2)) and any(runs(c, 2))").excess == F(9, 16)
    assert answer(model, "c and any(runs(c, 1))").excess == F(1, 4)


@pytest.mark.parametrize("engine", ["auto", "smt"])
def test_runs_can_peak_away_from_every_corner(engine):
    model = on_a_line(0, "0.25")
    model.classifier("free")
    model.classifier("fair", metric="m")
    for outcome, excess in [("xor(runs(free, 2))", F(1, 4)), ("any(runs(fair, 3))", F(21, 64))]:
        claim = answer(model, outcome, engine)
        assert (claim.excess, claim.excess_bound) == (excess, excess)


def test_an_irrational_peak_is_enclosed():
    model = on_a_line(0, 0)
    model.classifier("c")
    claim = answer(model, "at_least(2, runs(c, 3)) and not any(runs(c, 1))")
    peak = max((3 * p**2 - 2 * p**3) * (1 - p) for p in (n / 10**5 for n in range(10**5)))
    assert claim.excess < claim.excess_bound <= claim.excess + F(1, 10**9)
    assert claim.excess == pytest.approx(peak, abs=1e-9)


def test_runs_on_several_people_reach_the_worst_pair():
    positions = [F(n, 100) for n in (0, 7, 31, 58, 90)]
    model = on_a_line(*positions)
    claim = answer(model, at_least(2, runs(model.classifier("c", metric="m"), 3)))
    # A majority of three separates most at ½ ± d/2.
    worst = max((b - a) * (1 - (b - a) ** 2) / 2 for a, b in itertools.combinations(positions, 2))
    assert claim.excess <= worst <= claim.excess_bound <= claim.excess + F(1, 10**9)


def test_runs_have_a_least_stretch_inside_the_bounds():
    model = universal()
    majority = at_least(2, runs(model.classifier("c", metric="m"), 3))
    assert (claim := answer(model, majority)).verdict == "refuted"
    assert claim.stretch == F(3, 2)
    assert answer(model, majority, stretch="1.5").evidence == "checked"


@pytest.mark.parametrize(("tolerance", "verdict"), [("0.24", "refuted"), ("0.25", "proved"), ("0.26", "proved")])
def test_a_tolerance_covers_an_or_from_one_quarter(tolerance, verdict):
    model = universal()
    either = model.classifier("a", metric="m") | model.classifier("b", metric="m")
    assert answer(model, either, tolerance=tolerance).verdict == verdict


def plane(*points):
    model = Model([{"x": x, "y": y, "floor": floor} for x, y, floor in points])
    model.metric("m", columns={"x": 1, "y": 1}, norm="l2")
    return model


@pytest.mark.parametrize("engine", ["auto", "smt"])
def test_euclidean_designs_are_enclosed(engine):
    model = plane((0, 0, 0), ("0.1", "0.1", 0))
    claim = answer(model, model.classifier("a", metric="m") | model.classifier("b", metric="m"), engine)
    assert claim.excess < claim.excess_bound < claim.excess + F(1, 10**9)
    assert claim.excess == pytest.approx(math.sqrt(0.02) - 0.02, abs=1e-9)


def test_an_irrational_tie_is_proved():
    model = plane((0, 0, 0), ("0.1", "0.1", 0), ("0.3", "0.1", "0.4"))
    claim = answer(model, model.classifier("a", metric="m", min="floor"))
    assert (claim.verdict, claim.evidence) == ("proved", "checked")


@pytest.mark.parametrize(("digits", "verdict"), [("0950", "proved"), ("0951", "refuted")])
def test_a_root_is_compared_past_the_reach_of_floats(digits, verdict):
    model = plane((0, 0, 0), ("0.1", "0.1", 0))
    assert answer(model, model.classifier("a", scores=f"x * 1.414213562373{digits}")).verdict == verdict


def test_a_euclidean_witness_keeps_its_promises_for_everyone(tmp_path):
    points = [(F(x, 10), F(y, 10), F(1, 4) * (x == y == 3)) for x in range(4) for y in range(4)]
    model = plane(*points)
    model.claim("c", model.classifier("a", metric="m", min="floor") | model.classifier("b", metric="m"), metric="m")
    faircert.check(model).save_witness(tmp_path / "w.csv")
    header, *rows = (line.split(",") for line in (tmp_path / "w.csv").read_text().splitlines())
    assert header == ["id", "a", "b"]
    assert F(rows[-1][1]) >= F(1, 4)
    for ((x, y, _), first), ((x2, y2, _), second) in itertools.combinations(zip(points, rows, strict=True), 2):
        assert all((F(first[k]) - F(second[k])) ** 2 <= (x - x2) ** 2 + (y - y2) ** 2 for k in (1, 2))


def test_identical_people_are_still_compared():
    model = on_a_line(0, 0)
    assert answer(model, model.classifier("free", min="0.2", max="0.5")).excess == F(3, 10)


def test_people_outside_a_claim_still_lend_their_bounds():
    model = on_a_line("0.1", "0.2", "0.3")
    north, south = (model.classifier(name, metric="m", min="0.7 * (x == 0.3)") for name in ("north", "south"))
    assert answer(model, north | south, where="x < 0.25").verdict == "proved"


@pytest.mark.parametrize("engine", ["auto", "smt"])
def test_a_parity_promise_ties_everyone_together(engine):
    model = Model([{"x": 0, "group": group} for group in "aabb"])
    model.metric("m", columns={"x": 1})
    model.classifier("c", parity={"groups": ["group"]}, max="1 if group == 'a' else 0.2")
    claim = answer(model, "c", engine)
    assert (claim.excess, claim.excess_bound) == (F(2, 5), F(2, 5))


def test_total_variation_counts_the_empty_slot():
    model = on_a_line(0, 0)
    tasks = [model.classifier(name, scores="0.5 * (id == 'p0')") for name in "ab"]
    slot = model.slot("ad", tasks, tie_break="uniform")
    assert answer(model, slot).excess == F(3, 4)
    assert answer(model, slot["a"]).excess == F(3, 8)


@pytest.mark.parametrize("constant", ["xor(c, c)", "(c and not c)", "not (c or not c)"])
def test_a_constant_part_changes_nothing(constant):
    model = on_a_line(0, "0.25")
    for name in "abc":
        model.classifier(name, metric="m")
    assert answer(model, f"xor(a or b, {constant})").excess == F(3, 16)
    assert answer(model, f"a or {constant} or b").excess == F(3, 16)
