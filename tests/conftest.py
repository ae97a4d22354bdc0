import os

import pytest
from sweeps import LEAST, long

# By default each worker and each command that it runs would start a thread for every core, and these spin while idle.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_name, "1")


@pytest.fixture(params=[0.2, long(None)], ids=["brief recheck", "usual recheck"])
def brief_recheck(request, monkeypatch):
    """For tests of the first checker on models so large that `verify` spends seconds in the second, often in vain."""
    if request.param:
        monkeypatch.setattr("faircert.api.recheck.SECONDS", request.param)


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only when FAIRCERT_SEEDS is set")


def pytest_collection_modifyitems(config, items):
    if not LEAST:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
