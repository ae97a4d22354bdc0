"""Hand-written rules over a domain, against enumeration, the engine for tables, and z3."""

import random
from fractions import Fraction

import pytest
from domain.small_domains import (
    CELLS,
    compares,
    enumerated,
    everyone,
    model_on,
    random_claim,
    random_number,
    random_test,
)
from second_checker import confirmed
from sweeps import seeds

import faircert

PEOPLE = everyone(CELLS)


@pytest.mark.parametrize("seed", seeds(14, 24))
def test_random_rules_agree_with_enumeration(seed):
    chance = random.Random(seed)
    text, score = (random_number if seed % 3 else random_test)(chance, 3)
    where, is_wanted = random_test(chance, 1) if seed % 4 == 0 else (None, lambda _: True)
    claim, tolerance = (
        random_claim(chance, ["x", "y", "gap", "term"], ["sex", "town"]),
        chance.choice([0, 0, Fraction(1, 2), 2]),
    )
    shares = {"share": True} if claim["kind"] == "flip" else {}
    model = model_on(CELLS)
    model.claim("c", score=text, where=where, tolerance=tolerance, **claim, **shares)
    excess, share = enumerated(claim, PEOPLE, [score(each) if is_wanted(each) else None for each in PEOPLE], tolerance)
    if excess is None and where is None:
        assert any("no two values" in warning for warning in faircert.check(model).warnings)
        return
    if excess is None:
        with pytest.raises(faircert.InputError, match="where: no"):
            faircert.check(model)
        return
    result = confirmed(faircert.check(model)).claims["c"]
    assert (result.verdict, result.evidence) == ("refuted" if excess else "proved", "checked")
    assert result.excess == excess and 0 <= result.excess_bound - excess <= 1e-9
    if shares:
        assert result.share == result.share_bound == share
    if excess:
        u, v = result.people
        assert compares(claim, u, v) and is_wanted(u) and is_wanted(v) and score(u) - score(v) - tolerance == excess


SMALL = {"x": (range(4),), "y": (range(3),), "sex": (["f", "m"],)}
CHANCES = ["x / 4", "x >= 2", "0.3 + 0.2 * y", "0.9 if sex == 'f' else 0.6", "x * y / 6", "x + y + (sex == 'm') > 3"]
OUTCOMES = [
    "a and b or c", "xor(a, b, c)", "at_least(2, a, b, c)", "(a or b) and not (a and c)", "s.a", "s.b or c", "s",
    "any(runs(a, 2), b)", "all(runs(a, y), c)", "any(runs(both, 2))",
]  # fmt: skip
SLOTS = [
    {"tie_break": "priority"},
    {"tie_break": "uniform"},
    {"tie_break": "any"},
    {"tie_break": {"a": "1 + x", "b": 2}},
    {"randomize": {"a": "y / 4", "b": 0.5}},
    {"bids": {"a": "x", "b": 2}, "reserve": 1},
]


def random_system(seed, model):
    chance = random.Random(seed)
    model.metric(
        "near",
        columns={"x": 0.25, "y": 0.2},
        categories={"sex": chance.choice([0, 0.1])},
        norm=chance.choice(["l1", "max"]),
    )
    for name in "ab":
        model.classifier(name, scores=chance.choice(CHANCES))
    promise = {
        "metric": "near",
        "min": chance.choice([0, 0.5, "x / 8", "0.9 * (x == 3)"]),
        "max": chance.choice([1, 0.9]),
    }
    model.classifier("c", **promise if chance.random() < 0.5 else {"scores": chance.choice(CHANCES)})
    model.slot("s", ["a", "b"], **chance.choice(SLOTS))
    model.outcome("both", "a and b")
    if chance.random() < 0.3:
        model.coins("tied", chance.sample("abc", 2), joint=chance.choice(["shared", "any"]))
    model.claim(
        "c", chance.choice(OUTCOMES), metric="near", stretch=chance.choice([1, 2, 5]), tolerance=chance.choice([0, 0.1])
    )
    return model


@pytest.mark.parametrize("seed", seeds(5, 12, also=[8]))
def test_random_outcomes_agree_with_a_table_of_everyone(seed):
    # Each applicant is listed twice, since two people may have the same cells.
    table = faircert.check(random_system(seed, faircert.Model(everyone(SMALL) * 2))).claims["c"]
    result = confirmed(faircert.check(random_system(seed, model_on(SMALL)), timeout=20)).claims["c"]
    assert (result.verdict, result.evidence) == (table.verdict, "checked")
    assert abs(result.excess - table.excess) <= 1e-9 and abs(result.excess_bound - table.excess) <= 2e-9


@pytest.mark.parametrize("seed", seeds(4, 4))
def test_random_rules_on_real_numbers_agree_with_z3(seed):
    chance = random.Random(seed)
    text = "*"
    while "*" in text or "/" in text:
        text, _ = (random_number if seed % 2 else random_test)(chance, 3, ("x", "y"))
    model = model_on(CELLS)
    model.domain(x=(0, 5), y=(-2, 4), gap={"min": 1, "max": 3, "missing": True})
    model.claim("c", score=text, **random_claim(chance, ["x", "y", "gap"], ["sex"]))
    ours, theirs = confirmed(faircert.check(model)).claims["c"], faircert.check(model, engine="smt").claims["c"]
    assert (ours.verdict, ours.evidence) == (theirs.verdict, "checked")
    assert abs(ours.excess - theirs.excess) <= 1e-9 and ours.excess_bound - ours.excess <= 1e-9
