"""Branch and bound over cells, which records its cuts for the checker to follow."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from gmpy2 import mpq

from faircert.checker.cuts import Cell, Cut, halves
from faircert.model import clock
from faircert.model.numbers import ZERO, simplest_between
from faircert.model.surd import Real
from faircert.search.options import PRECISION

T = TypeVar("T")
_DEEPEST = 200


@dataclass(frozen=True)
class Probe(Generic[T]):
    """What one cell holds: an upper bound, a value that `point` really attains, and the ranges that may be cut."""

    bound: Real
    value: Real
    point: T
    ranges: Mapping[str, tuple[mpq, mpq]]


@dataclass
class _Node:
    cut: tuple[str, mpq, _Node, _Node] | None = None

    def frozen(self) -> Cut | None:
        if self.cut is None:
            return None
        axis, at, below, above = self.cut
        return Cut(axis=axis, at=at, below=below.frozen(), above=above.frozen())


class Subdivision(Generic[T]):
    """The best value found and the cuts made, which several related problems may share."""

    def __init__(self, threshold: Real = ZERO, cells: int = 20_000) -> None:
        self.threshold = threshold
        """The value at which the verdict turns, and which the bounds must therefore not straddle."""
        self.value: Real = ZERO
        self.point: T | None = None
        self._root, self.cells_left = _Node(), cells

    @property
    def cuts(self) -> Cut | None:
        return self._root.frozen()

    def settles(self, bound: Real) -> bool:
        return bound <= self.value + PRECISION and (bound <= self.threshold or self.value > self.threshold)

    def refine(self, probe: Callable[[Cell], Probe[T] | None], enough: Callable[[Real], bool] | None = None) -> bool:
        """Cut until every cell's bound is settled. False if the budget of cells ran out first."""
        queue: list[tuple[Real, int, int, _Node, Cell, Probe[T]]] = []
        order = itertools.count()

        def visit(node: _Node, cell: Cell, depth: int) -> None:
            clock.tick()
            if found := probe(cell):
                if found.value > self.value:
                    self.value, self.point = found.value, found.point
                heapq.heappush(queue, (-found.bound, next(order), depth, node, cell, found))

        visit(self._root, {}, 0)
        while queue and queue[0][-1].bound > self.value:
            _, _, depth, node, cell, found = heapq.heappop(queue)
            if (enough or self.settles)(found.bound):
                break
            if node.cut is None:
                ranges = [(high - low, axis, low) for axis, (low, high) in found.ranges.items() if low < high]
                if not ranges or depth >= _DEEPEST or self.cells_left <= 0:
                    return False
                width, axis, low = max(ranges)
                # A simple fraction near the middle lands exactly on a rational peak sooner or later.
                node.cut = axis, simplest_between(low + width / 3, low + 2 * width / 3), _Node(), _Node()
                self.cells_left -= 2
            axis, at, *children = node.cut
            for child, half in zip(children, halves(cell, axis, at), strict=True):
                visit(child, half, depth + 1)
        return True
