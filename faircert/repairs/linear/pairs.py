"""Which pairs of people need a row. Of all pairs only a few bind, and they are nearly always close."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator
from functools import cached_property, partial, reduce

import numpy as np

from faircert.core.exact import Exact, Floats, Rows
from faircert.model.individual.claim import IndividualClaim
from faircert.model.selection.enclosures import allowed_gaps
from faircert.pairs.envelope import Envelope
from faircert.pairs.metrics import ColumnMetric, Metric
from faircert.repairs.linear import kernel
from faircert.search.broken_pairs import float_bounds, in_blocks
from faircert.solvers.highs import to_float

_NEIGHBOURS = 24
_FOR_EACH = 3
_BLOCK = 2**21
_NOISE = 1e-9
_GRID = 10**12
_JOINS: dict[str, np.ufunc] = {"l1": np.add, "l2": np.hypot, "max": np.maximum}


class Pairs:
    """The types of people in one claim. Floats only suggest pairs; a repair is proved on all of them later."""

    def __init__(self, claim: IndividualClaim, types: Rows, people: Rows) -> None:
        """`types` has everyone's type, and `people` one person of each."""
        self.lipschitz, self._count, self._examples = claim.lipschitz, len(types), people
        self.types: Rows = np.unique(types[claim.rows])
        self._people = people[self.types]
        self._places = {m: self._embedded(m) for m, _ in claim.lipschitz.weights if isinstance(m, ColumnMetric)}

    def broken(self, chances: Floats, margin: float = 0.0, *, only_near: bool = False) -> Rows:
        """For each type, the few others from whom it is steepest, which often imply the rest. The higher is first."""
        values = chances[self.types]
        if only_near:
            found = self._steepest(values, margin, [self._neighbours])
        elif self._tree:
            found = self._tree.pairs(values, margin, _NOISE)
        else:
            found = self._steepest(values, margin, self._blocks(self._suspects(values), np.arange(len(values))))
        return self.types[found]

    def some_broken(self, chances: Floats, margin: float = 0.0) -> Rows:
        """By the quickest search that finds any. With NumPy, one among all is slow while many are broken."""
        if not self._tree and (near := self.broken(chances, margin, only_near=True)).size:
            return near
        return self.broken(chances, margin)

    @cached_property
    def _tree(self) -> kernel.Steepest | None:
        metric, *others = self.lipschitz.rates or [None]
        if others or not isinstance(metric, ColumnMetric) or not metric.columns() or not kernel.compiled():
            return None
        points = np.array(
            [*self._places[metric], *(codes[self._people] for codes, _ in metric.categories)], dtype=float
        )
        rate, tolerance = to_float(self.lipschitz.rates[metric]), to_float(self.lipschitz.tolerance)
        return kernel.Steepest(points, [to_float(cost) for _, cost in metric.categories], metric.norm, rate, tolerance)

    def _steepest(self, values: Floats, margin: float, blocks: Iterable[tuple[Rows, Rows, Floats]]) -> Rows:
        found = [np.zeros((2, 0), dtype=np.intp)]
        for us, vs, allowed in blocks:
            gaps = np.abs(values[us, None] - values[vs])
            allowed = np.maximum(allowed - margin, allowed / 2) if margin else allowed
            rows = np.flatnonzero((gaps > allowed + _NOISE).any(axis=1))
            gaps, allowed, vs = gaps[rows], allowed[rows], np.broadcast_to(vs, gaps.shape)[rows]
            # Of equally steep pairs the shorter is taken, since a chain of short ones implies the long one.
            steepness = np.where(gaps > allowed + _NOISE, gaps / (allowed + _NOISE) - 1e-4 * allowed + 1, 0)
            for column in _least(-steepness, _FOR_EACH).T:
                kept = np.flatnonzero(steepness[np.arange(len(rows)), column])
                ends = np.array([us[rows[kept]], vs[kept, column[kept]]])
                found.append(np.where(values[ends[0]] > values[ends[1]], ends, ends[::-1]))
        return np.hstack(found)

    def _suspects(self, values: Floats) -> Rows:
        """Those who may be too far below someone. Under one metric, its envelope finds them from few pairs."""
        if len(values) ** 2 <= _BLOCK or len(self.lipschitz.rates) != 1:
            return np.arange(len(values))
        ((metric, rate),) = self.lipschitz.rates.items()
        own = np.zeros(self._count, dtype=np.int64)
        own[self._people] = np.rint(values * _GRID)
        least = Envelope(Exact(own, _GRID), metric, rate).estimates[self._people] - to_float(self.lipschitz.tolerance)
        return np.flatnonzero(least > values + _NOISE / 2)

    def allowed(self, pairs: Rows, *, round_up: bool) -> Exact:
        """Each pair's Lipschitz bound, rounded if it is irrational."""
        us, vs = self._examples[pairs]
        return allowed_gaps(self.lipschitz, us, vs, round_up=round_up)

    def estimates(self, pairs: Rows) -> Floats:
        us, vs = self._examples[pairs]
        return float_bounds(self.lipschitz, lambda metric: metric.estimates(us, vs), us.shape)

    @cached_property
    def _neighbours(self) -> tuple[Rows, Rows, Floats]:
        """For each type, the nearest others in its own leaf of a k-d tree. `broken` finds any that this misses."""
        everyone = np.arange(len(self.types))
        count = min(_NEIGHBOURS, len(everyone))
        nearest, allowed = np.zeros((len(everyone), count), dtype=np.intp), np.zeros((len(everyone), count))
        for leaf in self._leaves(everyone):
            for us, vs, bounds in self._blocks(leaf, leaf):
                least = _least(bounds, count)
                nearest[us], allowed[us] = vs[least], np.take_along_axis(bounds, least, axis=1)
        return everyone, nearest, allowed

    def _leaves(self, types: Rows) -> list[Rows]:
        columns = [column[types] for places in self._places.values() for column in places]
        if len(types) ** 2 <= _BLOCK or not columns:
            return [types]
        halves = np.array_split(types[np.argsort(max(columns, key=np.ptp))], 2)
        return [leaf for half in halves for leaf in self._leaves(half)]

    def _blocks(self, some: Rows, vs: Rows) -> Iterator[tuple[Rows, Rows, Floats]]:
        """The Lipschitz bounds between two sets of types."""
        for us in in_blocks(some, len(vs), _BLOCK):
            yield us, vs, float_bounds(self.lipschitz, partial(self._distances, us=us, vs=vs), (len(us), len(vs)))

    def _embedded(self, metric: ColumnMetric) -> list[Floats]:
        count = len(self._people)
        return [(c - c.min())[self._people].spread(count).floats().clip(0, 1e100) for c in metric.coordinates]

    def _distances(self, metric: Metric, us: Rows, vs: Rows) -> Floats:
        first, second = self._people[us, None], self._people[vs]
        if not isinstance(metric, ColumnMetric):
            return metric.estimates(first, second)
        terms = itertools.chain(
            (np.abs(column[us, None] - column[vs]) for column in self._places[metric]),
            ((codes[first] != codes[second]) * to_float(weight) for codes, weight in metric.categories),
        )
        distances: Floats = np.minimum(reduce(_JOINS[metric.norm], terms, np.zeros((len(us), len(vs)))), 1)
        return distances


def _least(values: Floats, count: int) -> Rows:
    count = min(count, values.shape[1])
    return np.argpartition(values, count - 1, axis=1)[:, :count].copy()
