import os

from sweeps import SETTING

# By default each worker and each command that it runs would start a thread for every core, and these spin while idle.
for _name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
    os.environ.setdefault(_name, "1")


def pytest_configure(config):
    config.addinivalue_line("markers", "long: runs only when FAIRCERT_SEEDS is set")


def pytest_collection_modifyitems(config, items):
    if not SETTING:
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("long")])
        items[:] = [item for item in items if not item.get_closest_marker("long")]
