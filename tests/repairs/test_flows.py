"""`scores` on many people: the circulation and the compiled search for pairs, against programs that list every pair."""

import itertools

import numpy as np
import pytest
from scipy import sparse
from scipy.optimize import linprog
from sweeps import seeds

import faircert
from faircert.core import clock
from faircert.repairs import repair
from faircert.repairs.linear import flow, kernel, solving

NORMS = {"l1": 1, "l2": 2, "max": np.inf}
pytestmark = pytest.mark.skipif(not kernel.compiled(), reason="the kernel was not compiled")


@pytest.fixture
def flows(monkeypatch):
    """Makes a circulation of even a small problem, and lists those made."""
    made = []
    monkeypatch.setattr(solving, "_FEW_TYPES", 0)
    settle = flow.Flow.settle
    monkeypatch.setattr(flow.Flow, "settle", lambda self: made.append(self) or settle(self))
    return made


def population(seed, count=45):
    """A model with no claim yet, its columns, and all distances. Few places make ties, and many make long decimals."""
    rng, norm = np.random.default_rng(seed), list(NORMS)[seed % 3]
    places = rng.random((rng.integers(1, 5), count)).round(rng.choice([1, 3, 11]))
    people = {f"x{axis}": column for axis, column in enumerate(places)}
    columns = dict.fromkeys(people, 0.7)
    people |= {"p": rng.random(count).round(4), "q": (0.05 + 0.3 * places[0]).round(13)}
    people |= {"g": rng.integers(3, size=count), "w": rng.integers(5, size=count) if seed % 4 else np.ones(count)}
    model = faircert.Model(people, weight="w")
    model.metric("merit", columns=columns, norm=norm, categories={"g": 0.1})
    model.classifier("mine", scores="p")
    model.classifier("theirs", scores="q")
    apart = [*(0.7 * abs(x[:, None] - x) for x in places), 0.1 * (people["g"][:, None] != people["g"])]
    return model, people, np.linalg.norm(apart, NORMS[norm], axis=0).clip(max=1)


def least_cost(people, allowed, slope, intercept, utility=None, between_groups=None):
    p, weights = people["p"], people["w"] / people["w"].sum()
    us, vs = np.nonzero(~np.eye(len(p), dtype=bool))
    each = sparse.eye_array(len(p), format="csr")
    gaps, limits = each[us] - each[vs], allowed[us, vs]
    if between_groups:
        means = [(own := weights * (people["g"] == group)) / own.sum() for group in range(3)]
        rates = [between_groups.get("min_ratio", 1) * a - b for a, b in itertools.permutations(means, 2)]
        gaps, limits = sparse.vstack([gaps, np.array(rates)]), np.r_[limits, [between_groups.get("tolerance", 0)] * 6]
    rows, room = gaps @ sparse.diags_array(slope), limits - gaps @ (intercept + slope * p)
    costs = np.tile(weights, 2) if utility is None else np.r_[-weights * utility, weights * utility]
    solved = linprog(costs, sparse.hstack([rows, -rows]), room, bounds=[(0, most) for most in (*(1 - p), *p)])
    assert solved.status in (0, 2)
    return solved.fun


@pytest.mark.parametrize("seed", seeds(12, 24))
def test_a_circulation_gives_the_optimum_of_all_pairs(flows, seed):
    model, people, distances = population(seed)
    q = people["q"]
    outcome, slope, intercept = [
        ("mine", q * 0 + 1, q * 0),
        ("mine or theirs", 1 - q, q),
        ("not mine and not theirs", q - 1, 1 - q),
        ("mine and theirs", q, q * 0),
        ("xor(mine, theirs)", 1 - 2 * q, q),
    ][seed % 5]
    model.claim("similar", outcome, metric="merit", stretch=0.5, tolerance=0.02 * (seed % 2))
    allowed = 0.5 * distances + 0.02 * (seed % 2)
    if seed % 7 < 2:
        model.claim("again", outcome, metric=model.metric("first", columns={"x0": 2}), tolerance=0.01)
        allowed = np.minimum(allowed, (2 * abs(people["x0"][:, None] - people["x0"])).clip(max=1) + 0.01)
    utility = people["x0"] - 0.505 if seed % 8 == 7 else None
    best = repair(model, "scores", only="mine", utility=None if utility is None else "x0 - 0.505").repairs["scores"]
    expected = least_cost(people, allowed, slope, intercept, utility)
    assert flows and best.optimum == "global" and best.cost_bound <= best.cost
    assert float(best.cost_bound) == pytest.approx(expected, abs=2e-8)
    assert float(best.cost) == pytest.approx(expected, abs=2e-6)


@pytest.mark.parametrize("seed", seeds(3, 6, also=[17]))
def test_group_claims_are_priced_into_a_circulation(flows, monkeypatch, seed):
    """With seed 17, the last mixture uses a slack that costs nothing."""
    model, people, distances = population(seed)
    q, limit = people["q"], [{"tolerance": 0.001}, {"min_ratio": 0.99}, {"tolerance": 0.01}, {"tolerance": 0}][seed % 4]
    outcome, slope, intercept = [("mine", q * 0 + 1, q * 0), ("mine or theirs", 1 - q, q)][seed // 4 % 2]
    model.claim("similar", outcome, metric="merit")
    model.claim("groups", outcome, kind="parity", groups=["g"], **limit)
    monkeypatch.delattr(flow.Flow, "as_program")
    best = repair(model, "scores", only="mine").repairs["scores"]
    expected = least_cost(people, distances, slope, intercept, between_groups=limit)
    assert flows and best.optimum == "global" and best.cost_bound <= expected + 1e-9
    assert [float(best.cost_bound), float(best.cost)] == pytest.approx([expected] * 2, abs=2e-6)


def test_classifiers_in_separate_claims_are_separate_circulations(flows, repaired):
    model, people, distances = population(3)
    model.claim("first", "mine", metric="merit")
    model.claim("second", "theirs", metric="merit", stretch=0.1)
    one = np.ones(len(distances))
    expected = least_cost(people, distances, one, 0) + least_cost(people | {"p": people["q"]}, distances / 10, one, 0)
    best, _ = repaired(model, "scores")
    assert flows and [float(best.cost_bound), float(best.cost)] == pytest.approx([expected] * 2, abs=2e-6)


def test_no_cheapest_circulation_leads_to_a_proof_that_no_scores_will_do(flows):
    model = faircert.Model({"x": [0, 0.1, 0.2], "p": [1, 0.5, 0.5], "q": [0, 0.5, 1]})
    model.classifier("mine", scores="p")
    model.classifier("theirs", scores="q")
    model.classifier("veto", scores="0.1 + 0.9 * q")
    model.claim("fair", "veto and (mine or theirs)", metric=model.metric("merit", columns={"x": 1}))
    assert repair(model, "scores", only="mine").refusals["scores"].status == "impossible" and flows


@pytest.mark.parametrize("seed", seeds(2, 4))
def test_changing_two_classifiers_costs_what_the_general_program_finds(flows, monkeypatch, repaired, seed):
    model, *_ = population(seed, 25)
    model.claim("similar", ["mine or theirs", "mine and theirs"][seed % 2], metric="merit", stretch=0.1)
    monkeypatch.setattr("faircert.repairs.scores._SMALL", 0)
    by_flow, _ = repaired(model, "scores")
    assert flows and by_flow.optimum == "local"
    monkeypatch.setattr(solving, "_FEW_TYPES", np.inf)
    assert float(by_flow.cost) == pytest.approx(float(repaired(model, "scores")[0].cost), rel=2e-3)


@pytest.mark.parametrize("norm", NORMS)
def test_the_search_names_everyone_who_is_in_a_broken_pair_as_values_move(norm):
    rng, count = np.random.default_rng(0), 1100
    points = np.vstack([rng.random((2, count)) * 2, rng.integers(3, size=count)])
    apart = [*(abs(x[:, None] - x) for x in points[:2]), 0.05 * (points[2][:, None] != points[2])]
    allowed = 0.8 * np.linalg.norm(apart, NORMS[norm], axis=0).clip(max=1) + 0.001
    search, values = kernel.Steepest(points, [0.05], norm, 0.8, 0.001), 0.39 * points[0]
    for margin in (0.0, 0.0, 0.0, 0.01, 0.0):
        values = values + rng.normal(0, 0.02, count) * (rng.random(count) < 0.05)
        broken = values[:, None] - values > np.maximum(allowed - margin, allowed / 2) + 1e-9
        us, vs = search.pairs(values, margin, 1e-9)
        assert broken[us, vs].all() and broken.any()
        assert [set(us), set(vs)] == [set(ends) for ends in np.nonzero(broken)]


def test_without_the_kernel_the_optimum_is_the_same(monkeypatch):
    model, *_ = population(0, 600)
    model.claim("similar", "mine", metric="merit")
    with_kernel = repair(model, "scores").repairs["scores"]
    monkeypatch.setattr(kernel, "compiled", lambda: None)
    without = repair(model, "scores").repairs["scores"]
    assert float(with_kernel.cost) == pytest.approx(float(without.cost), abs=2e-6)
    assert with_kernel.figures["shrinking"] == without.figures["shrinking"]


def test_when_time_runs_out_in_a_circulation_the_shrunk_scores_are_offered(flows, monkeypatch):
    model, *_ = population(0)
    model.claim("similar", "mine", metric="merit")
    solve = kernel.Circulation.solve

    def late(*arguments):
        with clock.limit(0):
            return solve(*arguments)

    monkeypatch.setattr(kernel.Circulation, "solve", late)
    best = repair(model, "scores").repairs["scores"]
    assert (best.optimum, best.cost) == ("heuristic", best.figures["shrinking"]["cost"])
