"""Any gap, bounded by a plain difference upper(u) − lower(v), so that the screens made for audits can serve it.

People are put in classes of like values. For each two classes, bisection finds the distances at which a pair could beat
the incumbent. For most outcomes that leaves only small gaps, or none. Those who can still be u, and those who can
still be v, are then put in finer classes.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import NamedTuple, TypeAlias

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Rows, combine

_BINS = (1, 48, 12, 5, 3, 2, 2, 2)
"""Along each value, by how many values vary."""
_ROUNDS, _MOST_INTERVALS = 6, 2**17
_BISECTIONS, _BISECTIONS_IF_ALIKE = 11, 32
"""Narrow intervals gain little while the classes are wide."""
_NEGLIGIBLE = 2.0**-4
"""So few pairs are nearer than this that leaving them out saves nothing."""
_SCALES = (0, 0.5, 0.75, 1, 1.25, 1.5, 2)

Ranges: TypeAlias = Mapping[str, tuple[Floats, Floats]]
"""Each coin's least and greatest chances."""
Gaps: TypeAlias = Callable[[Ranges, Ranges, Floats], Floats]
"""Bounds the gaps of pairs with u and v in these ranges, at up to these distances."""


class _Classes(NamedTuple):
    people: Rows
    of: Rows
    """Each of those people's class."""
    ranges: Ranges

    def at(self, classes: Rows) -> Ranges:
        return {name: (low[classes], high[classes]) for name, (low, high) in self.ranges.items()}

    @property
    def shares(self) -> Floats:
        return np.bincount(self.of) / len(self.of)


def _classes(bounds: Ranges, people: Rows) -> _Classes:
    """The cells of a grid over these people's values. Any grid is sound."""
    ends = {id(end): end[people] if len(end) > 1 else end for both in bounds.values() for end in both}
    varying = [each for each in ends.values() if np.ptp(each) > 0][: len(_BINS) - 1]
    bins = _BINS[len(varying)]
    of = combine((((x - x.min()) / np.ptp(x) * (bins - 1e-6)).astype(np.intp) for x in varying), len(people))

    def extremes(pick: np.ufunc, values: Floats) -> Floats:
        picked = np.empty(of.max() + 1)
        picked[of] = values
        if len(values) > 1:
            pick.at(picked, of, values)
        return picked

    ranges = {
        name: (extremes(np.minimum, ends[id(low)]), extremes(np.maximum, ends[id(high)]))
        for name, (low, high) in bounds.items()
    }
    return _Classes(people, of, ranges)


def _needed(us: _Classes, vs: _Classes, gaps: Gaps, weight: float, cutoff: float) -> tuple[Floats, float]:
    """Of the pairs that reach the cutoff: a bound on the gap for each two classes, or -inf; and the least distance."""
    shape = len(us.shares), len(vs.shares)
    needed, shortest = np.full(shape[0] * shape[1], -np.inf), 1.0
    pairs, far, width, spent = np.arange(len(needed)), np.ones(len(needed)), 1.0, 0
    for bisections_left in reversed(range(_BISECTIONS if len(needed) > 1 else _BISECTIONS_IF_ALIKE)):
        clock.tick()
        widest = gaps(us.at(pairs // shape[1]), vs.at(pairs % shape[1]), far)
        is_open = widest - weight * (far - width) >= cutoff
        # An interval that reaches the cutoff at its far end can never be ruled out, and neither can any at the last.
        is_last = not bisections_left or (spent := spent + 2 * is_open.sum()) > _MOST_INTERVALS + 24 * len(needed)
        stays = is_open if is_last else widest - weight * far >= cutoff
        np.maximum.at(needed, pairs[stays], widest[stays])
        shortest = min(shortest, far[stays].min(initial=2) - width * is_last)
        shortest *= shortest > _NEGLIGIBLE
        is_open &= (widest > needed[pairs]) | (far - width < shortest)
        if is_last or not is_open.any():
            break
        width /= 2
        pairs, far = np.tile(pairs[is_open], 2), np.concatenate([far[is_open], far[is_open] - width])
    return needed.reshape(shape), shortest


def majorant(bounds: Ranges, count: int, gaps: Gaps, weight: float, cutoff: float) -> tuple[Floats, Floats, float]:
    """Upper and lower values by person, and a distance.

    If a pair's gap less weight × distance reaches the cutoff, the gap is at most the difference of those values, and
    the pair is at least that far apart.
    """
    upper, lower = np.full(count, -1.0), np.ones(count)
    us = vs = _classes(bounds, np.arange(count))
    for rounds_left in reversed(range(_ROUNDS)):
        needed, shortest = _needed(us, vs, gaps, weight, cutoff)
        can_be_u, can_be_v = needed.max(axis=1)[us.of] > -np.inf, needed.max(axis=0)[vs.of] > -np.inf
        if not can_be_u.any():
            return upper, lower, shortest
        if not rounds_left or can_be_u.mean() * can_be_v.mean() > 0.7:
            break
        us, vs = _classes(bounds, us.people[can_be_u]), _classes(bounds, vs.people[can_be_v])
    first, second = np.indices(needed.shape).reshape(2, -1)
    together, sides = np.zeros(len(first)), (us.at(first), vs.at(second))
    lead = (gaps(*sides, together) - gaps(*sides[::-1], together)).reshape(needed.shape)
    typical = us.shares @ np.maximum(needed, lead)

    def fitted(scale: float) -> tuple[Floats, Floats]:
        """Any lower values will do, since the upper ones are then made to cover them."""
        lower = np.minimum(scale * (typical.max() - typical), 1)
        lower = (np.maximum((needed + lower).max(axis=1), -1)[:, None] - needed).min(axis=0).clip(0, 1)
        return np.maximum((needed + lower).max(axis=1), -1), lower

    def passing(sides: tuple[Floats, Floats]) -> float:
        return float(us.shares @ np.maximum(np.subtract.outer(*sides) - cutoff, 0) ** 4 @ vs.shares)

    highs, lows = min(map(fitted, _SCALES), key=passing)
    upper[us.people], lower[vs.people] = highs[us.of], lows[vs.of]
    return upper, lower, shortest
