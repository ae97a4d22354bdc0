import itertools
import math
from fractions import Fraction

import numpy as np
import pytest
from groups.group_models import answer
from scipy.special import betaincinv
from scipy.stats import binom, binomtest, fisher_exact
from sweeps import LEAST, long

import faircert
from faircert.checker.groups.beta import beta_quantile
from faircert.checker.groups.two_samples import smallest_tail, staircase

ONE = {"a": {"scores": "a"}}


def counted(*groups):
    return [{"g": g, "a": a, "w": n} for g, counts in enumerate(groups) for a, n in zip((1, 0), counts, strict=True)]


def judged(folder, rows, **claim):
    claim = {"outcome": "a", "confidence": 0.95, "weights_are_counts": True, **claim}
    return answer(folder, rows, ONE, claim, people={"weight": "w"})


def test_beta_quantiles_are_scipys():
    """Certificates of format 1 state SciPy's."""
    shapes = [1, 2, 3, 7.3, 40, 1234.5, 10**6, 10**9, 5 * 10**11]
    for a, b, tail in itertools.product(
        [0.01, 0.4, *shapes], shapes, [0.3, 0.025, 0.0125, 0.01, 0.0025, 0.05 / 6, 1e-9]
    ):
        assert beta_quantile(a, b, tail, 10**6) == math.floor(betaincinv(a, b, tail) * 10**6), (a, b, tail)


def test_intervals_are_exact_binomial_ones_that_share_the_risk(tmp_path):
    groups = (7, 13), (0, 5), (30, 0)
    rows = [row | {"w": 1} for row in counted(*groups) for _ in range(row["w"])]
    for found in (judged(tmp_path, rows, weights_are_counts=False), judged(tmp_path, counted(*groups))):
        for entry, (yes, no) in zip(found.rates["groups"], groups, strict=True):
            peer = binomtest(yes, yes + no).proportion_ci(1 - 0.05 / 3)
            low, high = entry["interval"]
            assert peer.low - 2e-6 <= low <= peer.low and peer.high <= high <= peer.high + 2e-6


@pytest.mark.parametrize(
    ("groups", "claim", "verdict"),
    [
        ([(5000, 5000), (5050, 4950)], {"tolerance": 0.05}, "proved"),
        ([(5000, 5000), (5050, 4950)], {"min_ratio": 0.8}, "proved"),
        ([(500, 500), (800, 200)], {"tolerance": 0.05}, "refuted"),
        ([(35, 165), (60, 140)], {}, "refuted"),
        ([(35, 165), (60, 140)], {"reference": "everyone"}, "refuted"),
        ([(5, 5), (8, 2)], {"tolerance": 0.05}, "unknown"),
        ([(5000, 5000), (5000, 5000)], {}, "unknown"),
    ],
)
def test_the_verdict_is_about_the_population(tmp_path, groups, claim, verdict):
    found = judged(tmp_path, counted(*groups), **claim)
    assert (found.verdict, found.evidence) == (verdict, None if verdict == "unknown" else "statistical")
    assert found.excess <= found.figures["sample_excess"] <= found.excess_bound


@pytest.mark.parametrize(("second", "verdict"), [((5000, 5000), "unknown"), ((9000, 1000), "refuted")])
def test_a_group_that_the_sample_gives_no_rate_could_have_any(tmp_path, second, verdict):
    claim = {"outcome": "a", "among": "k", "confidence": 0.95, "weights_are_counts": True, "tolerance": 0.1}
    classifiers = ONE | {"k": {"scores": "g < 2"}}
    found = answer(tmp_path, counted((5000, 5000), second, (2, 1)), classifiers, claim, people={"weight": "w"})
    assert (found.verdict, found.excess_bound) == (verdict, Fraction(9, 10))


def test_large_weights_do_not_pass_for_a_large_sample(tmp_path):
    rows = counted((5000, 5000), (5050, 4950))
    assert judged(tmp_path, rows, tolerance=0.05, weights_are_counts=False).verdict == "unknown"


POPULATIONS = {
    # Kinds of people: their share, weight, chance of the first stage and chance of the second.
    "yes or no": [(0.4, 1, 1, 1), (0.6, 1, 1, 0)],
    "rare": [(0.03, 1, 1, 1), (0.97, 1, 1, 0)],
    "probabilities": [(0.5, 1, 1, 0.1), (0.5, 1, 1, 0.95)],
    "heavy rows differ": [(0.1, 8, 1, 1), (0.2, 1, 1, 1), (0.7, 1, 1, 0)],
    "funnel": [(0.3, 1, 0.9, 1), (0.4, 1, 0.3, 0), (0.3, 1, 0, 1)],
}


CLAIMS = [{}, {"min_ratio": 1}, {"reference": "everyone"}]


def bounds(people, **claim):
    model = faircert.Model(people, weight="w")
    first, second = (model.classifier(name, scores=name) for name in "ab")
    model.claim("c", second, among=first, kind="parity", groups=["g"], confidence=0.9, **claim)
    return faircert.check(model).claims["c"]


def coverage(kinds, samples, size=300):
    """For three groups of one true rate: how often their intervals all hold it, and how often no gap is found."""
    share, weight, first, second = np.array(kinds, dtype=float).T
    truth = Fraction((share * weight * first * second).sum() / (share * weight * first).sum())
    rng, covered = np.random.default_rng(0), []
    for sample in range(samples):
        drawn = rng.choice(len(kinds), size, p=share)
        people = {
            "g": rng.choice(3, size, p=[0.5, 0.3, 0.2]),
            "w": weight[drawn],
            "a": first[drawn],
            "b": second[drawn],
        }
        found = bounds(people, **CLAIMS[sample % len(CLAIMS)])
        intervals = (entry["interval"] for entry in found.rates["groups"])
        covered.append((all(low <= truth <= high for low, high in intervals), found.excess == 0))
    return np.mean(covered, axis=0)


@pytest.mark.parametrize("population", [name if name in ("rare", "funnel") else long(name) for name in POPULATIONS])
def test_the_intervals_and_the_tests_cover_together(population):
    samples = max(15, LEAST)
    standard_error = (0.9 * 0.1 / samples) ** 0.5
    print(population, covered := coverage(POPULATIONS[population], samples))
    assert min(covered) >= 0.9 - 2 * standard_error


@pytest.mark.parametrize("risk", [0.4, 0.025, 1e-7])
@pytest.mark.parametrize("weights", [(1, 1), (1, 0.3), (0.01, 1), (0, 1), (0, 0)])
def test_a_staircase_leaves_out_no_more_than_its_risk(risk, weights):
    """This is what the guarantee rests on. The area is that of a union of rectangles, in exact arithmetic."""
    steps = sorted((Fraction(left), Fraction(right)) for left, right in staircase(risk, *weights))
    edges = [left for left, _ in steps] + [1]
    area = sum((edges[i + 1] - edges[i]) * (1 - min(right for _, right in steps[: i + 1])) for i in range(len(steps)))
    assert 0.8 * risk < 1 - area <= risk
    assert min(map(min, steps)) >= smallest_tail(risk)


def test_a_gap_that_fishers_test_finds_clearly_is_refuted(tmp_path):
    for groups in ([(40, 160), (60, 140)], [(1, 9), (7, 3)], [(3, 27), (300, 700)], [(0, 1000), (8, 992)]):
        assert fisher_exact(groups).pvalue < 0.03
        assert judged(tmp_path, counted(*groups)).verdict == "refuted"


def test_the_upper_bound_allows_for_rates_at_opposite_ends(tmp_path):
    """At true rates of 0.0014 and 0.9986, one sample in 17 has an exception in both groups."""
    assert judged(tmp_path, counted((1, 199), (199, 1))).excess_bound > Fraction("0.9972")


def test_the_result_says_when_the_level_is_approximate():
    for weights, words in (([1, 1, 1, 1], "at least 90%"), ([1, 2, 1, 1], "That is approximate")):
        model = faircert.Model({"g": [0, 0, 1, 1], "a": [1, 0, 1, 0], "w": weights}, weight="w")
        model.claim("c", model.classifier("a", scores="a"), kind="parity", groups=["g"], confidence=0.9)
        assert words in " ".join(str(faircert.check(model)).split())


@pytest.mark.parametrize("claim", [{}, {"min_ratio": 0.8}, {"reference": "everyone"}], ids=str)
@pytest.mark.parametrize("sizes", [(3, 8), *([(30, 30), (10, 100)] if LEAST > 1000 else [])])
def test_exact_coverage_of_two_groups_at_any_true_rates(sizes, claim):
    """Every possible sample is tried, and weighed by its chance."""
    ends = np.zeros((sizes[0] + 1, sizes[1] + 1, 2))
    for x, y in np.ndindex(ends.shape[:2]):
        people = {"g": [0, 0, 1, 1], "a": [1] * 4, "b": [1, 0, 1, 0], "w": [x, sizes[0] - x, y, sizes[1] - y]}
        found = bounds(people, weights_are_counts=True, **claim)
        ends[x, y] = found.excess, found.excess_bound
    grid = np.linspace(0.001, 0.999, 45)
    chances = [binom.pmf(np.arange(n + 1), n, grid[:, None]) for n in sizes]
    for (p, first), (q, second) in itertools.product(*(zip(grid, each, strict=True) for each in chances)):
        excess = max(claim.get("min_ratio", 1) * max(p, q) - min(p, q), 0)
        excess *= max(sizes) / sum(sizes) if "reference" in claim else 1
        assert first @ ((ends[..., 0] <= excess) & (excess <= ends[..., 1])) @ second >= 0.9
