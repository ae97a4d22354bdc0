"""People as points with float coordinates, and each metric as a way to measure between them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from gmpy2 import mpq

from faircert.core.exact import Exact, Floats, Rows
from faircert.pairs.metrics import ColumnMetric, ListedMetric, Metric, Norm
from faircert.pairs.threads import keep_freed_memory

BEYOND = 2
"""Any length past the cap of 1 is as good as any other. This one is clear of rounding."""
STEEPEST = 4
"""No fitted slope exceeds this many times its metric's weight."""
HEAVIEST = 2**100
"""Weights are clipped to this."""
_WIDE = 2**10


def as_float(number: mpq) -> float:
    """Past this limit, a weight's share of the error is so large that its exact size decides nothing."""
    return float(min(number, mpq(HEAVIEST)))


@dataclass(frozen=True, eq=False)
class Ruler:
    """One metric, on its own axes of the space. Its lengths are not yet capped at 1."""

    metric: Metric
    weight: float
    norm: Norm
    numeric: slice
    coded: Mapping[int, float]
    """Each category's axis, and what it costs to differ on it."""

    def length(self, apart: Callable[[int], Floats]) -> Floats | float:
        """Combine the absolute differences along each axis, which may be overwritten."""
        total: Floats | None = None
        for axis in (*range(self.numeric.start, self.numeric.stop), *self.coded):
            term = np.minimum(apart(axis), 1) * self.coded[axis] if axis in self.coded else apart(axis)
            if self.norm == "l2":
                term *= term
            total = term if total is None else (np.maximum if self.norm == "max" else np.add)(total, term, out=total)
        return 0.0 if total is None else np.sqrt(total, out=total) if self.norm == "l2" else total

    def between(self, x: Floats, y: Floats) -> Floats | float:
        def apart(axis: int) -> Floats:
            difference: Floats = x[axis] - y[axis]
            return np.abs(difference, out=difference)

        return self.length(apart)

    def nearest(self, least: Floats) -> Floats | float:
        """A lower bound on the length, given one on the difference along each axis."""
        return self.length(lambda axis: least[axis].copy())

    def farthest(self, most: Floats) -> Floats | float:
        return self.nearest(most)

    def shares(self, points: Floats) -> dict[int, float]:
        """A factor for each axis such that a length is at least the sum of its terms times these (Hölder)."""
        axes = [*range(self.numeric.start, self.numeric.stop), *self.coded]
        sample = points[:, :: 1 + points.shape[1] // 2**12]
        spreads = np.array([self.coded[axis] / 2 if axis in self.coded else sample[axis].std() for axis in axes]) + 1e-9
        factors = spreads / {"l1": spreads, "l2": np.linalg.norm(spreads), "max": spreads.sum()}[self.norm]
        return dict(zip(axes, factors.tolist(), strict=True))

    def steepness(self, slopes: Floats) -> Floats:
        """The dual norm: the most that a linear function with these slopes rises over a length of 1."""
        sizes = np.abs(slopes[self.numeric])
        if self.norm == "l2":
            return np.sqrt((sizes * sizes).sum(axis=0))  # type: ignore[no-any-return]
        return sizes.max(axis=0, initial=0) if self.norm == "l1" else sizes.sum(axis=0)  # type: ignore[no-any-return]


class ListedRuler(Ruler):
    """Its category tells unlisted people from everyone else, which bounds lengths from below. The next axis is rows."""

    metric: ListedMetric

    def between(self, x: Floats, y: Floats) -> Floats:
        axis = max(self.coded) + 1
        return self.metric.matrix[x[axis].astype(np.intp), y[axis].astype(np.intp)].floats()

    def farthest(self, most: Floats) -> float:
        return BEYOND


class Space:
    def __init__(self, weights: Mapping[Metric, mpq], rows: Rows) -> None:
        keep_freed_memory()
        columns = {metric: metric.coordinates if isinstance(metric, ColumnMetric) else [] for metric in weights}
        axes: list[Exact | np.ndarray] = [column for metric in weights for column in columns[metric]]
        self.dimension = len(axes)
        """The numeric axes come first, and this is their number."""
        self.rulers: list[Ruler] = []
        start = 0
        for metric, weight in weights.items():
            numeric = slice(start, start := start + len(columns[metric]))
            if isinstance(metric, ColumnMetric):
                costs = [BEYOND if cost >= 1 else float(cost) for _, cost in metric.categories]
                self.rulers.append(
                    Ruler(metric, as_float(weight), metric.norm, numeric, dict(enumerate(costs, len(axes))))
                )
                axes += [codes[rows] for codes, _ in metric.categories]
            else:
                assert isinstance(metric, ListedMetric)
                self.rulers.append(ListedRuler(metric, as_float(weight), "l1", numeric, {len(axes): BEYOND}))
                place = metric.place[rows]
                axes += [np.where(place == len(metric.matrix) - 1, rows + 1.0, 0.0), place]
        self.points: Floats = np.empty((len(axes), len(rows)))
        for point, axis in zip(self.points, axes, strict=True):
            point[:] = _coordinate(axis[rows].spread(len(rows))) if isinstance(axis, Exact) else axis
        self.extent = float(sum(axis.max() for axis in self.points[: self.dimension]))

    def error(self, terms: int, stretch: float = 0.0) -> float:
        """More than the rounding in any bound on `terms` probabilities, which may move at `stretch` times a distance.

        No intermediate value, as it enters the result, exceeds 16 × `size`. So each rounding, of an input or of an
        operation, moves the result by at most 2⁻⁴⁹ × `size`, and there are under 64 for each axis and each term.
        """
        size = 1 + (sum(ruler.weight for ruler in self.rulers) + stretch) * (1 + self.extent + len(self.points))
        return 2.0**-43 * size * terms * (len(self.points) + len(self.rulers) + 1)


def _coordinate(column: Exact) -> Floats:
    """From 0 up, and small enough for floats to resolve: where need be, gaps wider than the cap are closed up."""
    shifted = (column - column.min()).floats()
    if shifted.max() <= _WIDE:
        return shifted
    _, first, ranks = np.unique(column.ranks(), return_index=True, return_inverse=True)
    gaps = (column[first[1:]] - column[first[:-1]]).minimum(BEYOND)
    return np.concatenate([[0.0], gaps.running_sums().floats()])[ranks]
