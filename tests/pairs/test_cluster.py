"""Audits on a cluster of worker processes on loopback."""

import os
import socket
import sys
from unittest import mock

import numpy as np
import pytest

import faircert
from faircert.checker.individual.sweep import sweep
from faircert.core import clock
from faircert.pairs import threads, walk, workers

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def client():
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "threads_per_worker": 1}
    options["scheduler_kwargs"] = {"dashboard_address": "127.0.0.1:0", "dashboard": False}
    with (
        mock.patch.dict(os.environ),  # Dask leaves its workers' settings there, which would slow later tests' commands.
        distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client


@pytest.fixture
def audit(monkeypatch):
    """Noisy scores with many equally bad pairs, which the first guesses miss, so that the workers must find one."""
    monkeypatch.setattr(walk, "PEOPLE_PER_TASK", 256)
    monkeypatch.setattr(walk, "_LOCAL_STEPS", 0)
    x, y, z, noise = np.random.default_rng(3).integers(30, size=(4, 6000))
    model = faircert.Model({"x": x, "y": y, "z": z, "noise": noise})
    metric = model.metric("m", columns=dict.fromkeys("xyz", 0.01))
    model.claim("fair", model.classifier("k", scores="noise / 100"), metric=metric)

    def run():
        return sweep(model._system.questions[0], None)

    return run


def tasks_run(client):
    return client.run_on_scheduler(lambda dask_scheduler: dask_scheduler.n_tasks)


@pytest.mark.parametrize("by_address", [False, True])
def test_a_cluster_finds_the_same_pair(client, audit, by_address):
    local, before = audit(), tasks_run(client)
    with workers.on_cluster(client.scheduler.address if by_address else client):
        assert audit() == local
    assert local.excess > 0
    assert tasks_run(client) > before + 10
    assert client.status == "running"
    assert threads.executor.get() is threads.on_threads


@pytest.mark.parametrize("lost", [1, 2])
def test_workers_may_end_in_mid_run(client, audit, lost):
    client.wait_for_workers(2)
    local, victims = audit(), list(client.run(os.getpid).values())[:lost]

    def end_workers(status):
        while victims:
            os.kill(victims.pop(), 9)

    with workers.on_cluster(client), clock.reporting_to(end_workers):
        assert audit() == local
    assert not victims


def test_an_unreachable_scheduler_is_bad_input(monkeypatch):
    monkeypatch.setattr(workers, "CONNECT_SECONDS", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{ours.getsockname()[1]}"
        with pytest.raises(faircert.InputError, match="no Dask scheduler answers"), workers.on_cluster(address):
            pass


def test_a_missing_extra_is_bad_input(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(faircert.InputError, match=r"faircert\[dask\]"), workers.on_cluster("unused"):
        pass


def boosted_flip():
    from sklearn.ensemble import GradientBoostingRegressor

    rng = np.random.default_rng(0)
    inputs, model = rng.integers(10, size=(400, 5)), faircert.Model()
    trained = GradientBoostingRegressor(n_estimators=5, max_depth=3, random_state=0).fit(inputs, rng.random(400))
    model.domain(dict.fromkeys("abcde", (0, 9, 1)))
    model.predictor("risk", trained, inputs=list("abcde"), output="margin")
    model.claim("c", score="risk", kind="flip", change=["a"], within={"b": 2})
    return model


def curved_rule():
    model = faircert.Model()
    model.domain(dict.fromkeys("xyz", (0, 20, 1)))
    model.classifier("k", scores="(x * y + y * z * (x > 9)) / 800")
    model.claim("c", "k", metric=model.metric("m", columns=dict.fromkeys("xyz", 0.03)))
    return model


@pytest.mark.parametrize("build", [boosted_flip, curved_rule])
def test_a_cluster_closes_a_domain_claim_at_the_same_excess(client, build, monkeypatch):
    monkeypatch.setattr("faircert.search.domain.spreading.LOCAL_NODES", 1)
    monkeypatch.setattr("faircert.search.domain.methods._NODES_BEFORE_SAMPLING", 1)
    local, before = faircert.check(build()).claims["c"], tasks_run(client)
    spread = faircert.check(build(), scheduler=client).claims["c"]
    assert tasks_run(client) > before
    assert (spread.verdict, spread.evidence) == ("refuted", "checked")
    assert spread.excess == spread.excess_bound == local.excess
