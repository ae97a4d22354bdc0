"""Best-first branch and bound over the positions of cut-offs.

In a box of positions most people's decisions are already fixed. Their part of every sum is carried down, and the rest
take their least and greatest part. So a box takes time in proportion to its undecided people.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Mask, Rows
from faircert.search.best_first import Frontier

_SLACK = 1e-8
"""Above the rounding error of any rate. Floats only discard a box that misses a claim by more."""


class Panel(NamedTuple):
    """Rates that must keep factor × highest − lowest ≤ tolerance. Each is one sum over another."""

    numerators: Rows
    denominators: Rows
    is_high: Mask
    is_low: Mask
    factor: float
    tolerance: float


@dataclass(frozen=True, eq=False)
class CutoffProblem:
    """A person's sides are a number whose bit j says that they are above the j-th cut-off that they face."""

    axes: Rows
    """For each bit and person, which cut-off that is."""
    ranks: Rows
    """For each bit and person: they are above at positions up to this."""
    last_positions: Rows
    present: Rows
    types: Rows
    """Each person's. People of one type have the same parts, and are in the same sums."""
    parts: Floats
    """For each type, sides and quantity. Quantity 0 is the cost and 1 the decision; neither is negative."""
    sums: Sequence[tuple[int, Mask]]
    """Those that panels name: a quantity, and the types that it is added up over."""
    panels: Sequence[Panel]

    @cached_property
    def _membership(self) -> tuple[Rows, Floats]:
        masks = np.array([np.ones(len(self.parts))] * 2 + [types for _, types in self.sums])
        return np.array([0, 1, *(quantity for quantity, _ in self.sums)]), masks.T.copy()

    def totals(self, types: Rows, counts: Rows, parts: Floats) -> Floats:
        """The cost, the decisions, and then each of `sums`, over so many people of each type with these parts."""
        quantities, masks = self._membership
        totals: Floats = counts @ (parts[:, quantities] * masks[types])
        return totals

    def totals_at(self, people: Rows, positions: Rows) -> Floats:
        width = self.parts.shape[1]
        keys, counts = np.unique(self.types[people] * width + self.sides(people, positions), return_counts=True)
        return self.totals(keys // width, counts, self.parts[keys // width, keys % width])

    def may_hold(self, least: Floats, greatest: Floats) -> bool:
        """Whether sums between these could meet every panel, with a yes for somebody."""
        if greatest[1] <= 0:
            return False
        for panel in self.panels:
            tops, bottoms = panel.numerators + 2, panel.denominators + 2
            if not (greatest[bottoms] > 0).all():
                return False
            with np.errstate(divide="ignore", invalid="ignore"):
                uppers = np.fmin(greatest[tops] / least[bottoms], 1)
            highest = (least[tops] / greatest[bottoms])[panel.is_high].max()
            if panel.factor * highest - uppers[panel.is_low].min() > panel.tolerance + _SLACK:
                return False
        return True

    def sides(self, people: Rows, positions: Rows) -> Rows:
        sides = np.zeros(len(people), dtype=np.intp)
        for bit, (axes, ranks) in enumerate(zip(self.axes, self.ranks, strict=True)):
            sides += (ranks[people] >= positions[axes[people]]) * (1 << bit)
        return sides


class _Box(NamedTuple):
    lows: Rows
    highs: Rows
    undecided: Rows
    decided: Floats
    """The totals over everyone else."""


class Setting(NamedTuple):
    cost: float
    positions: Rows


class CutoffSearch:
    def __init__(self, problem: CutoffProblem) -> None:
        self._problem, self.boxes = problem, 0
        self.incumbent: Setting | None = None
        """The cheapest setting met on the way that meets the panels."""
        whole = _Box(problem.last_positions * 0, problem.last_positions, np.arange(len(problem.types)), np.zeros(1))
        self._frontier = Frontier(self._bounded(whole), newest_first=True)

    @property
    def bound(self) -> float:
        """No setting that is still to come costs less."""
        return -self._frontier.bound if self._frontier else np.inf

    def settings(self, most_boxes: int, gap: float = 0.0) -> Iterator[Setting]:
        """Those that meet the panels, cheapest first. With a `gap`, until the incumbent is that near the bound."""
        while self._frontier and self.boxes < most_boxes:
            if gap and self.incumbent and self.incumbent.cost - self.bound <= gap * self.incumbent.cost:
                return
            clock.tick()
            box, cost = self._frontier.top, self.bound
            if len(box.undecided):
                self._frontier.replace_top(leaf for half in _halves(box, self._problem) for leaf in self._bounded(half))
            else:
                yield Setting(cost, self._problem.present.clip(box.lows, box.highs))
                self._frontier.replace_top([])

    def _bounded(self, box: _Box) -> Iterator[tuple[float, _Box]]:
        problem, people = self._problem, box.undecided
        self.boxes += 1
        width = problem.parts.shape[1]
        keys = (problem.types[people] * width + problem.sides(people, box.highs)) * width
        keys += problem.sides(people, box.lows)
        cases, counts = np.unique(keys, return_counts=True)
        types, surely, possibly = cases // width**2, cases[:, None] // width % width, cases[:, None] % width
        parts, sides = problem.parts[types], np.arange(width)
        reached = ((surely & ~sides) | (sides & ~possibly) == 0)[:, :, None]
        lows, highs = np.where(reached, parts, np.inf).min(axis=1), np.where(reached, parts, 0).max(axis=1)
        least, greatest = (box.decided + problem.totals(types, counts, ends) for ends in (lows, highs))
        if not problem.may_hold(least, greatest):
            return
        is_open = (lows != highs).any(axis=1)
        decided = box.decided + problem.totals(types, counts * ~is_open, lows)
        people = people[np.isin(keys, cases[is_open])]
        if self.incumbent is None or least[0] < self.incumbent.cost:
            totals = decided + problem.totals_at(people, middle := (box.lows + box.highs) // 2)
            if (self.incumbent is None or totals[0] < self.incumbent.cost) and problem.may_hold(totals, totals):
                self.incumbent = Setting(float(totals[0]), middle)
        yield -float(least[0]), _Box(box.lows, box.highs, people, decided)


def _halves(box: _Box, problem: CutoffProblem) -> Iterator[_Box]:
    """Split the cut-off on which the most undecided people depend, at their median."""
    axes, ranks = problem.axes.take(box.undecided, axis=1), problem.ranks.take(box.undecided, axis=1)
    depends = (ranks >= box.lows[axes]) & (ranks < box.highs[axes])
    axis = int(np.bincount(axes[depends]).argmax())
    along = ranks[depends & (axes == axis)]
    middle = np.partition(along, len(along) // 2)[len(along) // 2]
    highs, lows = box.highs.copy(), box.lows.copy()
    highs[axis], lows[axis] = middle, middle + 1
    yield from (box._replace(highs=highs), box._replace(lows=lows))
