"""The reductions, brute force and the direct SMT encoding agree on random small models."""

import csv
import math
import random
from fractions import Fraction as F

import pytest
from individual.random_models import RandomModel, random_outcome, text
from sweeps import seeds

import faircert


@pytest.mark.parametrize("seed", seeds(20, 60))
def test_the_excess_is_the_true_worst_case(seed, tmp_path):
    case = RandomModel(random.Random(seed))
    expected = case.brute_force_excess()
    if expected is None:
        with pytest.raises(faircert.InputError, match="no classifier keeps these promises"):
            faircert.check(case.build())
        return
    result = faircert.check(case.build())
    claim = result.claims["claim"]
    assert (claim.excess, claim.excess_bound, claim.evidence) == (expected, expected, "checked")
    assert faircert.verify(case.build(), result.certificate).verdict == ("refuted" if expected else "proved")
    assert claim.verdict.upper() in str(result)

    result.save_witness(tmp_path / "witness.csv")
    rows = list(csv.DictReader((tmp_path / "witness.csv").read_text().splitlines()))
    for name, shown in (claim.witness or {}).items():
        values = [F(row[name]) for row in rows]
        assert case.keeps_promises(name, values)
        assert all(values[int(person)] == value for person, value in shown.items())


@pytest.mark.parametrize("seed", seeds(20, 60))
def test_the_least_stretch_is_what_close_pairs_feel(seed):
    case = RandomModel(random.Random(seed), universal=True)
    case.tolerance, case.stretch = F(0), F(0)
    result = faircert.check(case.build())
    stretch = result.claims["claim"].stretch
    assert result.claims["claim"].stretch_bound is None

    def gap(m, n):
        case.distances = {"m": {(0, 1): m}, "n": {(0, 1): n}}
        return case.brute_force_excess()

    tiny = F(1, 10**9)
    felt = [gap(tiny, 0) / tiny, gap(0, tiny) / tiny / case.claim_weights.get("n", tiny)]
    if stretch == math.inf:
        assert max(felt) > 10**4
    else:
        assert stretch - F(1, 10**6) <= max(felt) <= stretch
        assert gap(F(3, 10), F(1, 5)) <= stretch * (F(3, 10) + F(1, 5) * case.claim_weights.get("n", 0))
    assert result.verdict == ("refuted" if stretch else "proved")


@pytest.mark.parametrize("universal", [False, True])
@pytest.mark.parametrize("seed", seeds(3, 10))
def test_the_engines_agree(seed, universal):
    case = RandomModel(random.Random(1000 + seed), classifiers=2, universal=universal)
    if not all(map(case.vertices, case.classifiers)):
        pytest.skip("the promises conflict")
    reduced, direct = (
        faircert.check(case.build(), engine=engine, timeout=60).claims["claim"] for engine in ("auto", "smt")
    )
    assert reduced.verdict != "unknown"
    for figure in ("verdict", "excess", "excess_bound", "stretch"):
        assert getattr(direct, figure) == getattr(reduced, figure)


@pytest.mark.parametrize("seed", seeds(12, 30, also=[29]))
def test_runs_have_the_chances_of_separate_classifiers(seed):
    """Once its probability is pinned, a repeated classifier must act like that many copies of a known one."""
    rng = random.Random(seed)
    shape = text(random_outcome(rng, ["a", "b", "A", "A", "B", "slot.a"], 2))
    tie_break = rng.choice(["priority", {"a": 1, "b": "1 + 5 * x"}])

    def excess(known):
        model = faircert.Model([{"x": 0}, {"x": "0.3"}])
        model.metric("m", columns={"x": 0})
        for name, formula in {"a": "0.1 + 2 * x", "b": "0.5 - x"}.items():
            model.classifier(name, **({"scores": formula} if known else {"min": formula, "max": formula}))
        model.slot("slot", ["a", "b"], tie_break=tie_break)
        model.claim("claim", shape.replace("A", "any(runs(a, 2))").replace("B", "xor(a, runs(b, 1))"), metric="m")
        claim = faircert.check(model).claims["claim"]
        return claim.excess, claim.excess_bound

    assert excess(known=False) == excess(known=True)
