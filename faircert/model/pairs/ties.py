"""Exact bounds for whole blocks, where a great many pairs tie and floats cannot tell them from the worst.

If h rises by at most the allowance between any two people, a pair's excess is at most (upper − h)(u) − (lower − h)(v).
That is one exact number for each person, so ranks decide it for whole nodes. Any such h is sound. The useful ones
are linear, and point the way that tied pairs do.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np
from gmpy2 import mpq

from faircert.model import clock
from faircert.model.exact import Exact, Floats, Mask, Rows, combine
from faircert.model.metrics import ColumnMetric, Metric
from faircert.model.numbers import ZERO
from faircert.model.pairs.problem import Problem
from faircert.model.pairs.tree import Blocks
from faircert.model.surd import Real, enclose, sqrt

MOST_TILTS = 32
FEWEST_TIES = 4
"""A way of tying that a sample of n pairs shows less often than this has only a few ties for each person."""


class Tilt:
    """Shows that pairs do not beat a floor, if each metric is on the same side of its cap as for the pair (u, v)."""

    def __init__(self, problem: Problem, upper: Exact, lower: Exact, u: int, v: int, floor: Real) -> None:
        self._tree, self._margin = problem.tree, problem.tree.space.error(1, stretch=1)
        self._capped = [metric.distance(u, v) == 1 for metric in problem.allowance.rates]
        height, allowed = Exact.of(0), enclose(floor)[0] + problem.allowance.tolerance
        for (metric, rate), capped in zip(problem.allowance.rates.items(), self._capped, strict=True):
            if capped:
                allowed += rate
            else:
                height = sum((column * (rate * slope) for column, slope in _steepest(metric, u, v)), height)
        # Near 0 floats are fine enough to rank most of these without a sort of big integers.
        height += upper.at(u) - height.at(u)
        people = problem.tree.people
        sides = [(side - height)[people].spread(len(people)) for side in (upper, lower + allowed)]
        self._upper, self._lower = Exact.joined(*sides).ranks().astype(np.uint32).reshape(2, -1)
        self._lows, self._highs = problem.tree.ranges(self._lower, self._upper)

    def clears_pairs(self, us: Rows, vs: Rows) -> Mask:
        lengths = self._tree.lengths(us, vs)
        return self._where_valid(self._upper[us] <= self._lower[vs], lengths, lengths)

    def clears_blocks(self, blocks: Blocks) -> Mask:
        return self._where_valid(np.less_equal(*blocks.ends(self._highs, self._lows)), blocks.near, blocks.far)

    def _where_valid(self, cleared: Mask, near: Sequence[Floats | float], far: Sequence[Floats | float]) -> Mask:
        for capped, least, most in zip(self._capped, near, far, strict=True):
            cleared &= least > 1 + self._margin if capped else most < 1 - self._margin
        return cleared


def _steepest(metric: Metric, u: int, v: int) -> Iterator[tuple[Exact, mpq]]:
    """Columns and slopes whose sum rises by at most the distance between any two people, and by all of it from v to u."""
    if not isinstance(metric, ColumnMetric):
        return
    columns = [*metric.coordinates, *(Exact.from_mask(codes == codes[u]) * cost for codes, cost in metric.categories)]
    moves = [(column, move) for column in columns if (move := column.at(u) - column.at(v))]
    if metric.norm == "max":
        moves = sorted(moves, key=lambda entry: abs(entry[1]))[-1:]
    length = enclose(sqrt(sum((move * move for _, move in moves), ZERO)))[1]
    for column, move in moves:
        yield column, move / (length if metric.norm == "l2" else abs(move))


def tilts(problem: Problem, upper: Exact, lower: Exact, us: Rows, vs: Rows, floor: Real) -> list[Tilt]:
    """One tilt for each of the commonest ways in which these pairs tie."""
    found: list[Tilt] = []
    for _ in range(MOST_TILTS):
        if len(us) < FEWEST_TIES:
            break
        clock.tick()
        ways = combine(_signs(problem, us, vs), len(us))
        alike = ways == np.bincount(ways).argmax()
        if alike.sum() < FEWEST_TIES:
            break
        u, v = (int(side[0]) for side in problem.tree.pairs(us[alike][:1], vs[alike][:1]))
        found.append(Tilt(problem, upper, lower, u, v, floor))
        left = ~alike & ~found[-1].clears_pairs(us, vs)
        us, vs = us[left], vs[left]
    return found


def _signs(problem: Problem, us: Rows, vs: Rows) -> Iterator[Rows]:
    """Codes that agree for pairs which one tilt would serve."""
    space = problem.tree.space
    moves = space.points[:, us] - space.points[:, vs]
    for ruler, length in zip(space.rulers, problem.tree.lengths(us, vs), strict=True):
        yield np.asarray(length >= 1, dtype=np.intp)
        for move in moves[ruler.numeric]:
            counts = (length < 1) & ((np.abs(move) >= length) | (ruler.norm != "max"))
            yield (np.sign(move) * counts + 1).astype(np.intp)
        for axis in ruler.coded:
            yield ((space.points[axis, us] + 1) * (moves[axis] != 0) * (length < 1)).astype(np.intp)
