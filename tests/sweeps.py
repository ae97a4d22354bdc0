"""How much of each sweep runs.

Cases marked `long` run only when FAIRCERT_SEEDS is set. `all` runs every sweep at its full length, and a number
lengthens each to at least that many seeds. A case that once showed a fault, or alone reaches a rule, is never long.
"""

import os

import pytest

SETTING = os.environ.get("FAIRCERT_SEEDS", "")
if SETTING not in ("", "all") and not SETTING.isdecimal():
    raise pytest.UsageError(f"FAIRCERT_SEEDS is {SETTING!r}. Use `all` or a number of seeds.")
LEAST = int(SETTING) if SETTING.isdecimal() else 0
"""The number that was asked for, for a test that loops over its seeds."""


def long(*values):
    """One case of a parametrized test, left out of the default run."""
    return pytest.param(*values, marks=pytest.mark.long)


def seeds(short, full, also=()):
    """For a test of one seed. The default run takes the first `short` seeds, and those in `also`."""
    always = {*range(short), *also}
    return [seed if seed in always else long(seed) for seed in sorted({*always, *range(max(full, LEAST))})]
