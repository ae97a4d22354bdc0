"""The least stretch and tolerance, against every pair."""

import itertools
import math
import random
from fractions import Fraction

import pytest

import faircert
from faircert.repairs import Weakening, repair


def weakening(model):
    return repair(model, "quotas").weakenings["fair"]


@pytest.mark.parametrize("seed", range(10))
def test_an_audit(seed):
    source = random.Random(seed)
    x, p = ([Fraction(source.randrange(60), 60) for _ in range(8)] for _ in range(2))
    stretch, tolerance = source.choice([Fraction(1, 2), 1, 100]), source.choice([0, Fraction(1, 10)])
    model = faircert.Model({"x": x, "p": p})
    model.metric("merit", columns={"x": 1})
    model.claim("fair", model.classifier("rule", scores="p"), metric="merit", stretch=stretch, tolerance=tolerance)
    pairs = [(abs(p[u] - p[v]), abs(x[u] - x[v])) for u, v in itertools.combinations(range(8), 2)]
    least = max((gap - tolerance) / distance if distance else math.inf for gap, distance in pairs if gap > tolerance)
    assert weakening(model) == Weakening(least, max(0, *(gap - stretch * distance for gap, distance in pairs)))


def test_an_irrational_stretch_is_rounded_up():
    model = faircert.Model({"x": [0, 0.1], "y": [0, 0.1]})
    model.metric("merit", columns={"x": 1, "y": 1}, norm="l2")
    model.claim("fair", model.classifier("rule", scores="x + y"), metric="merit")
    assert 0 < weakening(model).stretch - math.sqrt(2) < 2e-6


def test_a_universal_claim():
    model = faircert.Model()
    model.metric("merit")
    model.claim(
        "fair",
        model.classifier("a", metric="merit") & model.classifier("b", metric="merit"),
        metric="merit",
        stretch=1.1,
    )
    found = weakening(model)
    # The gap at distance d is 2d − d², which exceeds 1.1 d by at most 0.45².
    assert found.stretch == 2 and Fraction(2025, 10**4) <= found.tolerance <= Fraction(3, 10)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"tolerance": 0.1}, Weakening(tolerance=Fraction(2, 5))),
        ({"tolerance": 0.9}, Weakening(tolerance=Fraction(2, 5))),
        ({"min_ratio": 0.8}, Weakening(min_ratio=Fraction(1, 3))),
    ],
)
def test_parity(keys, expected):
    model = faircert.Model({"g": ["a", "b"], "p": [0.2, 0.6]})
    model.claim("fair", model.classifier("rule", scores="p"), kind="parity", groups=["g"], **keys)
    assert weakening(model) == expected


@pytest.mark.parametrize("seed", range(6))
def test_printed_values_can_be_pasted(seed):
    source = random.Random(seed)
    low, high = (Fraction(source.randrange(start, start + 10**6), 3 * 10**6 + 1) for start in (1, 2 * 10**6))

    def model(**keys):
        built = faircert.Model({"x": [0, Fraction(1, 7)], "g": ["a", "b"], "p": [low, high]})
        kind = {"kind": "parity", "groups": ["g"]} if "min_ratio" in keys else {"metric": "merit"}
        built.metric("merit", columns={"x": 1})
        built.claim("fair", built.classifier("rule", scores="p"), **kind, **keys)
        return built

    stretch, tolerance = str(repair(model(), "quotas")).split()[-2:]
    ratio = str(repair(model(min_ratio=0.9), "quotas")).split()[-1]
    for keys in ({"stretch": stretch}, {"tolerance": tolerance}, {"min_ratio": ratio}):
        assert faircert.check(model(**keys)).verdict == "proved"
    assert 0 <= low / high - Fraction(ratio) < 1e-6
