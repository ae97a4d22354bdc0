"""Distances between people. Every metric is capped at 1."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Literal

import numpy as np
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.exact import Exact, Floats, Integers, Rows, common_grain
from faircert.core.numbers import ONE, ZERO
from faircert.core.surd import Real, sqrt

Norm = Literal["l1", "l2", "max"]
_MOST_TRIANGLES, _VIAS_AT_ONCE = 2**31, 16


@dataclass(frozen=True, eq=False)
class Metric:
    """On its own, this is the metric of a universal model: a name for any distances at all."""

    name: str

    @property
    def squared(self) -> bool:
        """Whether `measure` gives squares, which are rational where Euclidean distances are not."""
        return False

    def measure(self, us: Rows, vs: Rows) -> Exact:
        """The distances, or their squares, between people in two arrays that broadcast together."""
        raise TypeError("a universal metric has no distances")

    def columns(self) -> list[Exact]:
        """Values on which two people agree only if everyone else is as far from the one as from the other."""
        return []

    def features(self) -> list[Rows]:
        """The `columns` as codes."""
        return [column.ranks() for column in self.columns()]

    def grain(self) -> mpq | None:
        """A number of which every `measure` is a whole multiple, if a useful one is known."""
        return None

    def diameter(self) -> Real:
        """A bound on every distance."""
        return ONE

    @property
    def closure(self) -> Metric:
        """Shortest-path distances: what a promise on this metric really allows."""
        return self

    def from_measure(self, measure: mpq) -> Real:
        return sqrt(measure) if self.squared else measure

    def distance(self, u: int, v: int) -> Real:
        if (known := self._last.get((u, v))) is None:
            known = self.from_measure(self.measure(np.array([u]), np.array([v])).at(0))
            self._last.clear()
            self._last[u, v] = known
        return known

    @cached_property
    def _last(self) -> dict[tuple[int, int], Real]:
        """Every classifier on a metric asks about the same pair in turn."""
        return {}

    def estimates(self, us: Rows, vs: Rows) -> Floats:
        """Distances, each within 2⁻⁵⁰ of the truth."""
        near = self.measure(us, vs).floats()
        return np.sqrt(near) if self.squared else near


@dataclass(frozen=True, eq=False)
class ColumnMetric(Metric):
    coordinates: Sequence[Exact]
    """Each numeric column, times its weight."""
    categories: Sequence[tuple[Rows, mpq]]
    norm: Norm

    @property
    def squared(self) -> bool:
        return self.norm == "l2"

    def measure(self, us: Rows, vs: Rows) -> Exact:
        terms = [abs(column[us] - column[vs]) for column in self.coordinates]
        terms += [Exact.from_mask(codes[us] != codes[vs]) * weight for codes, weight in self.categories]
        start = Exact(np.zeros(np.broadcast_shapes(us.shape, vs.shape), dtype=np.int64))
        if self.norm == "max":
            return reduce(Exact.maximum, terms, start).minimum(1)
        return sum((term * term if self.squared else term for term in terms), start).minimum(1)

    def diameter(self) -> Real:
        corners = [Exact.from_numbers([column.min(), column.max()]) for column in self.coordinates]
        apart = [(np.arange(2), weight) for _, weight in self.categories]
        return ColumnMetric(self.name, corners, apart, self.norm).distance(0, 1)

    def columns(self) -> list[Exact]:
        return [*self.coordinates, *(Exact(codes) for codes, _ in self.categories)]

    def grain(self) -> mpq | None:
        steps = (column.grain() and (column - column.at(0)).grain() for column in self.coordinates)
        step = common_grain(itertools.chain([ONE], (weight for _, weight in self.categories), steps))
        return step and (step * step if self.squared else step)


@dataclass(frozen=True, eq=False)
class ListedMetric(Metric):
    place: Rows
    """Each person's row in `matrix`. Everyone who is not listed shares the last row, which is all ones."""
    matrix: Exact
    """Over one shared denominator."""

    def measure(self, us: Rows, vs: Rows) -> Exact:
        return Exact.where(us == vs, 0, self.matrix[self.place[us], self.place[vs]])

    def columns(self) -> list[Exact]:
        return [Exact(self.place)]

    def grain(self) -> mpq | None:
        return ONE / int(self.matrix.den[0])

    @cached_property
    def _lengths(self) -> Integers:
        """In the narrowest integers that hold a sum of two, which are the fastest to compare."""
        cap = int(self.matrix.den[0])
        return self.matrix.num.astype(np.min_scalar_type(2 * cap + 1))

    @cached_property
    def triangles(self) -> tuple[tuple[int, int, int] | None, bool]:
        """Three people who break the triangle inequality, with the go-between in the middle; and whether that is sure.

        One of a shortcut's two steps is under half the cap, so each person's near neighbours are tried, nearest first.
        One that is reached as cheaply through a nearer one adds nothing. On very many people the search is cut short.
        """
        lengths, cap, is_complete = self._lengths, int(self.matrix.den[0]), True
        for u, own in enumerate(lengths[:-1]):
            near = np.flatnonzero(2 * own < cap)
            near = near[near != u][np.argsort(own[near[near != u]], kind="stable")]
            for _ in range(max(1, _MOST_TRIANGLES // (_VIAS_AT_ONCE * len(lengths) ** 2))):
                if not len(near):
                    break
                vias, near = near[:_VIAS_AT_ONCE], near[_VIAS_AT_ONCE:]
                through = lengths[vias] + own[vias, None]
                if (shorter := through.min(axis=0) < own).any():
                    rows = u, vias[through[:, shorter.argmax()].argmin()], shorter.argmax()
                    first, via, last = (int((self.place == row).argmax()) for row in rows)
                    return (first, via, last), True
                steps = own[vias, None]
                near = near[~((through[:, near] == own[near]) & (steps > 0) & (steps < own[near])).any(axis=0)]
            is_complete = is_complete and not len(near)
        return None, is_complete

    @cached_property
    def closure(self) -> Metric:
        """Floyd and Warshall's algorithm, kept to the people within reach of each go-between."""
        if self.triangles == (None, True):
            return self
        lengths, cap = self._lengths.copy(), int(self.matrix.den[0])
        for via in range(len(lengths) - 1):
            clock.tick("finding shortest paths")
            near = np.flatnonzero(lengths[via] < cap)
            lengths[near] = np.minimum(lengths[near], lengths[via, near][:, None] + lengths[via])
        return ListedMetric(self.name, self.place, Exact(lengths.astype(self.matrix.num.dtype), self.matrix.den))

    def clash(self, low: Exact, high: Exact, stretch: mpq) -> tuple[int, int, mpq] | None:
        """Someone whose incumbent lifts another's above their ceiling, the other, and how far the two may differ.

        This is Dijkstra's algorithm from everyone's incumbent at once, which needs no table of shortest paths.
        """
        everyone = np.arange(len(self.place))
        floors, sources, is_done = low.spread(len(everyone)), everyone, np.zeros(len(everyone), dtype=bool)
        for _ in range(len(self.matrix)):
            person = Exact.where(is_done, -1, floors).argmax()
            lifted = floors.at(person) - self.measure(np.array([person]), everyone) * stretch
            sources, floors = np.where(lifted > floors, sources[person], sources), floors.maximum(lifted)
            is_done |= self.place == self.place[person]
        if not (broken := floors > high).any():
            return None
        below = int(broken.argmax())
        return int(sources[below]), below, low.at(int(sources[below])) - floors.at(below)


@dataclass(frozen=True, eq=False)
class LipschitzBound:
    """How far apart an individual claim lets two people's chances be: stretch × Σ weight × distance + tolerance."""

    weights: Sequence[tuple[Metric, mpq]]
    stretch: mpq
    tolerance: mpq

    @cached_property
    def rates(self) -> dict[Metric, mpq]:
        """What a unit of distance allows, for each metric that counts at all."""
        rates = dict.fromkeys((metric for metric, _ in self.weights), ZERO)
        for metric, weight in self.weights:
            rates[metric] += self.stretch * weight
        return {metric: rate for metric, rate in rates.items() if rate}

    def distance(self, u: int, v: int) -> Real:
        total: Real = ZERO
        for metric, weight in self.weights:
            total += weight * metric.distance(u, v)
        return total

    def between(self, u: int, v: int) -> Real:
        return self.stretch * self.distance(u, v) + self.tolerance
