"""A search over a domain on an executor that copies what its tasks share, as Dask does between workers."""

import pickle
import time
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from domain.small_domains import enumerated, everyone, model_on
from numpy.random import default_rng
from sklearn.ensemble import GradientBoostingRegressor

import faircert
from faircert.pairs.threads import executor
from faircert.search.domain import bounding, spreading


@pytest.fixture
def tasks(monkeypatch):
    done = []

    @contextmanager
    def moving(work, shared):
        def run(tasks):
            nonlocal shared
            for task in tasks:
                done.append(task)
                yield work(task, shared := pickle.loads(pickle.dumps(shared)))  # noqa: S301

        yield run

    monkeypatch.setattr(spreading, "LOCAL_NODES", 1)
    monkeypatch.setattr(spreading, "_FEWEST_NODES", 2)
    token = executor.set(moving)
    yield done
    executor.reset(token)


def test_what_workers_share_may_move_between_them(tasks):
    cells = dict.fromkeys("abc", (range(6),))
    people, model = everyone(cells), model_on(cells)
    rows = [list(person.values()) for person in people]
    trained = GradientBoostingRegressor(n_estimators=5, random_state=0).fit(rows, default_rng(0).random(len(rows)))
    model.predictor("risk", trained, inputs=list("abc"))
    model.claim("c", score="risk", **(claim := {"kind": "flip", "change": ["a"], "within": {"b": 2}}))
    result = faircert.check(model, timeout=20).claims["c"]
    assert result.excess == result.excess_bound == pytest.approx(enumerated(claim, people, trained.predict(rows))[0])
    assert len(tasks) > 1


def test_a_refuted_claim_stops_once_the_workers_stall(tasks, monkeypatch):
    """Each task takes a second and the client takes no time, so only the workers' time can end the search."""
    monkeypatch.setattr(bounding, "time", SimpleNamespace(process_time=lambda: 0))
    monkeypatch.setattr(spreading, "time", SimpleNamespace(process_time=count().__next__, time=time.time))
    model = faircert.Model()
    model.domain(x=(0, 3), y=(0, 1, 1))
    model.claim("c", score="y * (1 + (x * x == 2))", kind="flip", change=["y"])
    result = faircert.check(model).claims["c"]
    assert (result.excess, result.excess_bound) == (1, 2)
    assert bounding._PATIENCE_SECONDS < len(tasks) <= bounding._PATIENCE_SECONDS + 2 * spreading._TASKS
