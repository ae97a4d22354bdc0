"""Tables too large for all pairs, whose answers are known by construction. Work is counted, not timed."""

import numpy as np
import pytest
from gmpy2 import mpq

import faircert
from faircert.checker.sweep import Unfinished, sweep
from faircert.model import clock
from faircert.model.pairs import walk
from faircert.model.pairs.difference import KnownGap

COUNT = 6000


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


def test_a_slope_at_the_limit_in_one_column_is_cleared_by_blocks(monkeypatch):
    monkeypatch.setattr(walk, "explore", None)
    assert sweep(model_of("0.5 * x + 0.25 * y", stretch=0.5)._system.questions[0], None).excess == 0


def test_a_design_in_which_only_distance_matters():
    x, y = np.random.default_rng(1).integers(500, size=(2, COUNT))
    model = faircert.Model({"x": x, "y": y})
    metric = model.metric("m", columns={"x": 0.001, "y": 0.001})
    model.claim("fair", model.classifier("a", metric=metric) | model.classifier("b", metric=metric), metric=metric)
    assert sweep(model._system.questions[0], None).excess == mpq(1, 4)


def test_running_out_of_time_at_any_point_leaves_true_bounds(monkeypatch):
    monkeypatch.setattr(walk, "_CLIMBS", 0)
    claim = model_of("4 * x * (0.5 - x) + y * y", places=5, count=1500)._system.questions[0]
    truth, bounds = sweep(claim, None).excess, []
    for allowed in range(200):
        sweep.cache_clear()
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
    assert truth <= min(bounds) < 1.5 * truth
