"""How much of each sweep runs.

Cases marked `long` run only when FAIRCERT_SEEDS is set. Then every sweep runs at its full length, or to that many
seeds if that is more. A case that once showed a fault, or alone reaches a rule, is never long.
"""

import os

import pytest

_SETTING = os.environ.get("FAIRCERT_SEEDS", "")
if _SETTING and not _SETTING.isdecimal():
    raise pytest.UsageError(f"FAIRCERT_SEEDS is {_SETTING!r}. Give a number of seeds, or 1 for the full sweeps.")
LEAST = int(_SETTING or 0)
"""The number that was asked for, for a test that loops over its seeds."""


def long(*values):
    """One case of a parametrized test, left out of the default run."""
    return pytest.param(*values, marks=pytest.mark.long)


def seeds(short, full, also=()):
    """For a test of one seed. The default run takes the first `short` seeds, and those in `also`."""
    always = {*range(short), *also}
    return [seed if seed in always else long(seed) for seed in sorted({*always, *range(max(full, LEAST))})]
