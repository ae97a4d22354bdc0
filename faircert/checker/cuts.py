"""Case splits, for the problems in which corners alone give only a bound.

Letting each run of a repeated classifier pick its own corner bounds the true polynomial, as its Bernstein
coefficients do, and the bound closes as the classifier's range is cut finer. A certificate says where to cut.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TypeAlias

from gmpy2 import mpq

from faircert.checker.finding import Step
from faircert.model.numbers import ONE, ZERO
from faircert.model.surd import Real

Cell: TypeAlias = Mapping[str, tuple[mpq, mpq]]
"""The range of each quantity that has been cut. The others range over [0, 1]."""


class Cut(Step, kw_only=True, eq=False):
    """Two cases: the quantity `axis` is at most `at`, or at least `at`. Either may be cut again."""

    axis: str
    at: mpq
    below: Cut | None = None
    above: Cut | None = None


def span(cell: Cell, axis: str) -> tuple[mpq, mpq]:
    return cell.get(axis, (ZERO, ONE))


def halves(cell: Cell, axis: str, at: mpq) -> tuple[Cell, Cell]:
    low, high = span(cell, axis)
    at = min(max(at, low), high)
    return {**cell, axis: (low, at)}, {**cell, axis: (at, high)}


def greatest(cut: Cut | None, bound: Callable[[Cell], Real | None], floor: Real) -> Real:
    """An upper bound over all cases, or `floor` if that is greater. `bound` gives None for an empty cell."""
    pending: list[tuple[Cut | None, Cell]] = [(cut, {})]
    while pending:
        cut, cell = pending.pop()
        if (value := bound(cell)) is not None and value > floor:
            if cut is None:
                floor = value
            else:
                pending += zip((cut.below, cut.above), halves(cell, cut.axis, cut.at), strict=True)
    return floor
