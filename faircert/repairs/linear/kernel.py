"""The compiled loops of kernel.c. They are optional: without them HiGHS and NumPy solve the same programs."""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Mask, Rows
from faircert.core.libraries import library_beside

_LANES, _KEPT = 32, 3
_PEOPLE_AT_ONCE, _PIVOTS_AT_ONCE = 2**11, 2**14
_PIVOTS_PER_ARC = 100
"""Far more than any solve takes. Flows are rounded, so the rule against cycling is no guarantee."""
_OPTIMAL, _UNFINISHED = 0, 1


@cache
def compiled() -> ctypes.CDLL | None:
    return library_beside(__file__)


def _call(name: str, *fields: int | float | np.ndarray) -> int:
    """Each function takes one struct. Its arrays must be contiguous, and of the types that kernel.c declares."""
    kinds = {int: ctypes.c_int64, float: ctypes.c_double, np.ndarray: ctypes.c_void_p}
    layout = [(f"field{index}", kinds[type(field)]) for index, field in enumerate(fields)]
    struct: Any = type("Arguments", (ctypes.Structure,), {"_fields_": layout})
    values = (field.ctypes.data if isinstance(field, np.ndarray) else field for field in fields)
    return int(getattr(compiled(), name)(ctypes.byref(struct(*values))))


class Circulation:
    """Arcs with flows, and a spanning tree: each node's arc toward the root, which is one further node.

    `ends` holds tails and heads, and `limits` the least and greatest flows. `flows` and `tree` are changed in place.
    """

    def __init__(self, ends: Rows, costs: Floats, limits: Floats, flows: Floats, tree: Rows) -> None:
        self._potentials, links = np.zeros(len(tree) + 1), np.empty((len(tree) + 1, 5), dtype=np.int32)
        self._sizes = len(tree) + 1, len(costs), _PIVOTS_AT_ONCE
        arcs = *np.ascontiguousarray(ends, np.int32), costs, *np.ascontiguousarray(limits)
        self._arrays = *arcs, flows, self._potentials, tree, links

    def rebalance(self, inflows: Floats, least: Floats, greatest: Floats) -> None:
        _call("faircert_rebalance", *self._sizes, *self._arrays, inflows, least, greatest)

    def solve(self) -> Floats | None:
        """Make the flows the cheapest, and return the potentials. None if there are no cheapest."""
        for _ in range(0, _PIVOTS_PER_ARC * self._sizes[1], _PIVOTS_AT_ONCE):
            clock.tick()
            if (status := _call("faircert_circulate", *self._sizes, *self._arrays)) != _UNFINISHED:
                return self._potentials[:-1] if status == _OPTIMAL else None
        return None


class Steepest:
    """People in a k-d tree. The last axes hold categories, and `costs` is what it takes to differ on each of those."""

    def __init__(self, points: Floats, costs: Sequence[float], norm: str, rate: float, tolerance: float) -> None:
        axes, count = points.shape
        numeric, leaves = axes - len(costs), -(-count // _LANES)
        by_axis, order = np.array([0.0] * numeric + list(costs)), np.arange(count)
        for level in range((leaves - 1).bit_length()):
            starts = np.unique(np.arange(1 << level) * leaves >> level) * _LANES
            placed, nodes = points[:, order], np.repeat(np.arange(len(starts)), np.diff(starts, append=count))
            widths = np.maximum.reduceat(placed, starts, axis=1) - np.minimum.reduceat(placed, starts, axis=1)
            widths[numeric:] = np.minimum(widths[numeric:], 1) * by_axis[numeric:, None]
            order = order[np.lexsort((placed[widths.argmax(axis=0)[nodes], np.arange(count)], nodes))]
        self._people = np.pad(order, (0, -count % _LANES**2), mode="edge")
        self._is_filler = np.arange(len(self._people)) >= count
        placed = points[:, self._people].reshape(axes, -1, _LANES)
        lanes = (
            each.reshape(axes, -1, _LANES).swapaxes(0, 1).copy() for each in (placed, placed.min(2), placed.max(2))
        )
        self._shape = by_axis, *lanes
        self._metric = ("l1", "l2", "max").index(norm), numeric, axes, len(self._people) // _LANES**2, rate, tolerance
        self._last = 0.0, np.zeros(len(self._people)), ~self._is_filler
        """The last search's margin and values, and who was too far above someone in it."""

    def pairs(self, values: Floats, margin: float, noise: float) -> Rows:
        """Each person with the few others who are most steeply above or below them, by more than is allowed."""
        own, (last_margin, before, was_above) = values[self._people], self._last
        # Someone who was not too far above anyone can only be so now against a person who has risen less since.
        reach = np.where(was_above | (margin > last_margin), np.inf, own - before - noise / 1000)
        below = self._search(own, ~self._is_filler, own - before, reach, margin, noise)
        is_above = np.bincount(below[0], minlength=len(own)) > 0
        self._last = margin, own, is_above
        above = self._search(-own, is_above, np.zeros(len(own)), np.ones(len(own)), margin, noise)
        return self._people[np.hstack([below, above[::-1]])]

    def _search(self, own: Floats, is_sought: Mask, rises: Floats, reach: Floats, margin: float, noise: float) -> Rows:
        uppers, lowers = np.where(self._is_filler, -np.inf, own), np.where(is_sought, own, np.inf)
        found, taken = np.empty((len(own), _KEPT), dtype=np.int64), np.zeros(len(own))
        arrays = uppers, lowers, *(x.reshape(-1, _LANES).min(axis=1) for x in (lowers, rises)), reach, found, taken
        for first in range(0, len(own), _PEOPLE_AT_ONCE):
            clock.tick()
            last = min(first + _PEOPLE_AT_ONCE, len(own))
            _call("faircert_steepest", first, last, *self._metric, margin, noise, *self._shape, *arrays)
        positions, ranks = np.nonzero(found >= 0)
        return np.array([positions, found[positions, ranks]])
