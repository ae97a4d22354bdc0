"""Tables too large for all pairs, whose answers are known by construction. Work is counted, not timed."""

import numpy as np
import pytest
from gmpy2 import mpq
from scipy.spatial.distance import cdist

import faircert
from faircert.checker.individual.sweep import Unfinished, sweep
from faircert.checker.individual.sweep.design import Design
from faircert.core import clock
from faircert.pairs import counts, kernel, sifting, walk
from faircert.pairs.difference import Difference, KnownGap

COUNT = 6000


@pytest.fixture
def in_numpy(monkeypatch):
    monkeypatch.setattr(sifting, "FEWEST_TYPES", np.inf)


def model_of(scores, *, places=None, norm="l1", count=COUNT, **claim):
    points = np.random.default_rng(1).random((2, count)) / 2
    x, y = points if places is None else points.round(places)
    model = faircert.Model({"x": x, "y": y, "sum": x + y})
    metric = model.metric("m", columns={"x": 1, "y": 1}, norm=norm)
    model.claim("fair", model.classifier("k", scores=scores), metric=metric, **claim)
    return model


@pytest.mark.parametrize(
    ("scores", "keys", "excess"),
    [
        ("x + y", {"places": 4}, 0),
        ("x + y", {}, 0),
        ("clip(x + y - 0.3, 0, 0.4)", {}, 0),
        ("x + 0.5 * y", {}, 0),
        ("abs(x - 0.25) + abs(y - 0.25)", {}, 0),
        ("max(x, y)", {"norm": "max"}, 0),
        ("0.6 * x + 0.8 * y", {"norm": "l2"}, 0),
        ("(x + y) / 2 + 0.125 * (x > 0.25)", {"stretch": 0.5}, mpq(1, 8)),
        ("x > 0.25", {"stretch": 0}, 1),
        ("sum", {}, None),
    ],
)
def test_ties_are_not_settled_one_by_one(scores, keys, excess, monkeypatch):
    settled, worst_of = [], KnownGap.worst_of
    monkeypatch.setattr(KnownGap, "worst_of", lambda *given: settled.append(len(given[2])) or worst_of(*given))
    worst = sweep(model_of(scores, **keys)._system.questions[0], None)
    # A sum that was rounded to a float is unfair, but only in its last digit.
    assert 0 < worst.excess < 1e-15 if excess is None else worst.excess == excess
    assert sum(settled) < 50 * COUNT


def test_a_slope_at_the_limit_in_one_column_is_cleared_by_blocks(in_numpy, monkeypatch):
    monkeypatch.setattr(walk, "explore", None)
    assert sweep(model_of("0.5 * x + 0.25 * y", stretch=0.5)._system.questions[0], None).excess == 0


@pytest.mark.parametrize(
    ("norm", "name", "weight"),
    [("l1", "cityblock", 0.05), ("l1", "cityblock", 0.3), ("l2", "euclidean", 0.2), ("max", "chebyshev", 0.7)],
)
def test_with_many_columns_few_pairs_are_looked_at(norm, name, weight, in_numpy, monkeypatch):
    rng = np.random.default_rng(2)
    points, scores = rng.random((3000, 12)).round(3), (0.4 + 0.2 * rng.random(3000)).round(3)
    points[-1], scores[[0, -1]] = points[0] + 0.001, (0.5, 0.56)
    columns = {f"x{axis}": points[:, axis].round(3) for axis in range(12)}
    model = faircert.Model({**columns, "score": scores})
    metric = model.metric("m", columns=dict.fromkeys(columns, weight), norm=norm)
    model.claim("fair", model.classifier("k", scores="score"), metric=metric)
    looked_at, estimate = [], Difference.estimate
    monkeypatch.setattr(Difference, "estimate", lambda *given: looked_at.append(found := estimate(*given)) or found)
    excess = sweep(model._system.questions[0], None).excess
    expected = (np.subtract.outer(scores, scores) - np.minimum(weight * cdist(points, points, name), 1)).max()
    assert float(excess) == pytest.approx(expected, abs=1e-12) != 0
    assert sum(each.size for each in looked_at) < 3000**2 / 50


@pytest.mark.parametrize("seed", range(20))
def test_the_screen_passes_exact_ties(seed):
    """On two-valued columns its bound is the distance itself, so only the margin for rounding lets a tie through."""
    rng = np.random.default_rng(seed)
    bits, weights = rng.integers(2, size=(300, 9)), rng.integers(1, 100, size=9)
    thousandths = bits @ weights
    columns = {f"x{axis}": bits[:, axis] for axis in range(9)}
    model = faircert.Model({**columns, "score": thousandths})
    metric = model.metric("m", columns={name: f"{weight}/1000" for name, weight in zip(columns, weights, strict=True)})
    model.claim("fair", model.classifier("k", scores="score / 1000"), metric=metric)
    claim = model._system.questions[0]
    problem = Difference(chances := claim.event().chances(), chances, claim.lipschitz, claim.rows)
    passed = {pair for us, vs in problem.screen_for(mpq(0)).passing(0, 0.0, 999) for pair in zip(us, vs, strict=True)}
    placed = bits[problem.tree.people]
    assert passed == set(map(tuple, np.argwhere((placed[:, None] >= placed[None]).all(axis=2))))


def test_a_design_in_which_only_distance_matters():
    x, y = np.random.default_rng(1).integers(500, size=(2, COUNT))
    model = faircert.Model({"x": x, "y": y})
    metric = model.metric("m", columns={"x": 0.001, "y": 0.001})
    model.claim("fair", model.classifier("a", metric=metric) | model.classifier("b", metric=metric), metric=metric)
    assert sweep(model._system.questions[0], None).excess == mpq(1, 4)


@pytest.mark.parametrize(("cost_of_blocks", "looseness"), [(0, 1.5), (np.inf, 20), (None, 20)])
def test_running_out_of_time_at_any_point_leaves_true_bounds(cost_of_blocks, looseness, monkeypatch):
    if cost_of_blocks is not None:
        monkeypatch.setattr(sifting, "FEWEST_TYPES", np.inf)
        monkeypatch.setattr(walk, "_cost_of_blocks", lambda *_: cost_of_blocks)
    monkeypatch.setattr(walk, "_LOCAL_STEPS", 0)
    claim = model_of("4 * x * (0.5 - x) + y * y", places=5, count=1500)._system.questions[0]
    truth, bounds = sweep(claim, None).excess, []
    for allowed in range(200):
        ticks = iter(range(allowed))

        def tick(status="", ticks=ticks):
            if next(ticks, None) is None:
                raise clock.OutOfTime

        monkeypatch.setattr(clock, "tick", tick)
        try:
            assert sweep(claim, None).excess == truth
            break
        except Unfinished as stop:
            assert stop.worst.excess <= truth
            bounds += [] if stop.bound is None else [stop.bound]
    assert truth <= min(bounds) < looseness * truth


@pytest.mark.parametrize("seed", range(24))
def test_a_design_is_screened_without_losing_a_pair_that_beats_the_incumbent(seed, monkeypatch):
    if seed % 3 == 0:
        monkeypatch.setattr(kernel, "compiled", lambda: None)
    elif not kernel.compiled():
        pytest.skip("the kernel is not compiled")
    rng = np.random.default_rng(seed)
    table = {name: rng.integers(20, size=200) for name in "wxyz"}
    model, norm = faircert.Model(table), ["l1", "l2", "max"][seed // 2 % 3]
    metric = model.metric("m", columns=dict.fromkeys(table, 0.02), norm=norm)
    model.classifier("k", scores="0.3 + (x + y) / 100")
    model.classifier("a", metric=metric, min=0.5 if seed % 2 else "z / 50")
    model.classifier("b", metric=metric, min=0.5)
    model.classifier("j", scores="w / 25")
    outcome = ["k and (a or b)", "k or (a and b)", "xor(k, a)", "not k and a"][seed % 4]
    outcome = outcome if seed < 14 else ["(k or a) and (j or b)", "j and b"][seed % 2]
    model.claim("fair", outcome, metric=metric, stretch=1 + seed % 5 // 3, tolerance=seed % 2 / 100)
    claim = model._system.questions[0]
    problem, everyone = Design(claim, next(iter(claim.events)), None), np.arange(len(claim.rows))
    estimates = problem.estimate(everyone[:, None], everyone[None])
    cutoff = problem.cutoff(incumbent := mpq(np.sort(estimates.ravel())[-400]))
    screen, passed = problem.screen_for(incumbent), np.zeros([len(problem.tree.people)] * 2, dtype=bool)
    for strip in range(len(screen.highs)):
        for us, vs in screen.passing(strip, cutoff + problem.tolerance, 999):
            passed[problem.tree.people[us], problem.tree.people[vs]] = True
    us, vs = np.nonzero(estimates >= cutoff)
    assert passed[problem.tree.people[us], problem.tree.people[vs]].all()
    assert passed.mean() < 0.5


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
@pytest.mark.parametrize(("short_by", "expected"), [(0, 2), (mpq(1, 10**20), 0)])
def test_people_at_opposite_corners_are_unconstrained_only_at_distance_one(norm, short_by, expected):
    across, cost = {"l1": (mpq(3, 4), 0.25), "l2": (mpq(4, 5), 0.6), "max": (mpq(1), 0.5)}[norm]
    model = faircert.Model({"x": ["0", str(across - short_by)], "team": ["a", "b"], "p": [0, 0.1]})
    metric = model.metric("m", columns={"x": 1}, categories={"team": cost}, norm=norm)
    model.claim("fair", model.classifier("k", scores="p"), metric=metric)
    assert model._system.questions[0].unconstrained == expected


@pytest.mark.parametrize("seed", range(8))
def test_people_at_distance_one_from_all_others_are_counted_through_screens(seed, monkeypatch):
    monkeypatch.setattr(counts, "_FEW_PAIRS", 0)
    if seed % 2:
        monkeypatch.setattr(kernel, "compiled", lambda: None)
    points = np.random.default_rng(seed).integers(6, size=(1500, 7))
    points[:20], (norm, name, reach) = points[20:40], [("l1", "cityblock", 4), ("l2", "euclidean", 2)][seed // 2 % 2]
    model = faircert.Model({f"x{axis}": column for axis, column in enumerate(points.T)})
    metric = model.metric("m", columns={f"x{axis}": 1 / reach for axis in range(7)}, norm=norm)
    model.claim("fair", model.classifier("k", scores="x0 / 5"), metric=metric)
    expected = ((cdist(points, points, name) < reach).sum(axis=1) == 1).sum()
    assert 100 < model._system.questions[0].unconstrained == expected < 1400


def test_pairs_past_the_cap_under_l2_are_not_settled_exactly(monkeypatch):
    """Every yes ties with every no, but for one pair that is nearer than 1 by less than floats can show."""
    settled, worst_of = [], Difference.worst_of
    monkeypatch.setattr(
        Difference, "worst_of", lambda self, gaps, us, *rest: settled.append(len(us)) or worst_of(self, gaps, us, *rest)
    )
    places = np.random.default_rng(0).permutation(600)
    xs, ys = [*map(str, 3 * places), "0.6"], [*map(str, 7 * places % 600), "0.79999999999999999999"]
    model = faircert.Model({"x": xs, "y": ys, "s": [*places % 2, 1]})
    metric = model.metric("m", columns={"x": 1, "y": 1}, norm="l2")
    model.claim("c", model.classifier("k", scores="s"), metric=metric)
    result = faircert.check(model).claims["c"]
    assert (result.verdict, result.affected, result.unconstrained_people) == ("refuted", 2, 599)
    assert 0 < sum(settled) < 100
