"""A balanced k-d tree of people, and blocks: all the pairs with one person from each of two nodes.

People are laid out so that each node is a run of positions. Level l has 2^l nodes, and node i has children 2i and
2i + 1. Every bound holds however people were split, so the choice of splits need not be trusted.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from typing import Any

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from faircert.core.exact import Exact, Floats, Rows
from faircert.core.hashing import by_appearance, first_equal
from faircert.pairs import threads
from faircert.pairs.metrics import Metric
from faircert.pairs.space import Ruler, Space

LEAF = 8
FEW = 128
"""Up to this many types of people, one leaf holds them all."""
_SAMPLE = 32
_CACHED = 2**16
"""Subtrees of at most this many people are arranged apart, each within a core's cache."""


class Tree:
    """One position for each type of person, and a few repeats to fill the leaves evenly."""

    def __init__(self, weights: Mapping[Metric, mpq], values: Sequence[Exact], rows: Rows) -> None:
        self.space = space = Space(weights, rows)
        floats = np.array([each[rows].spread(len(rows)).floats() for each in values]).reshape(len(values), len(rows))
        exact = [*values, *(column for metric in weights for column in metric.columns())]
        self._type = _types(exact, [*space.points[: space.dimension], *floats], rows)
        first, last = np.full(self._type.max() + 1, len(rows)), np.zeros(self._type.max() + 1, dtype=np.intp)
        np.minimum.at(first, self._type, np.arange(len(rows)))
        np.maximum.at(last, self._type, np.arange(len(rows)))
        self.depth = 0 if len(first) <= FEW else ((len(first) - 1) // LEAF).bit_length()
        self.leaf = -(-len(first) // 2**self.depth)
        types = np.linspace(0, len(first) - 1, self.leaf << self.depth).round().astype(np.intp)
        if self.depth:
            types = types[_arranged(space, [*space.points, *floats], first[types], self.depth)]
        leaders = first[types]
        self.people, self._twins, self._placed = rows[leaders], rows[last[types]], types
        self.values: Floats = floats.take(leaders, axis=1)
        space.points = _taken(space.points, leaders, np.float64)

    @cached_property
    def boxes(self) -> tuple[list[Floats], list[Floats]]:
        """At each level, the centres and the radii of the nodes' bounding boxes."""
        ends = list(zip(*self.ranges(self.space.points, self.space.points), strict=True))
        return [(low + high) / 2 for low, high in ends], [(high - low) / 2 for low, high in ends]

    @property
    def positions(self) -> Rows:
        """For each of the rows, a position of its type."""
        by_type = np.empty(len(self._placed), dtype=np.intp)
        by_type[self._placed] = np.arange(len(self._placed))
        return by_type[self._type]

    def ranges(self, low: NDArray[Any], high: NDArray[Any]) -> tuple[list[NDArray[Any]], list[NDArray[Any]]]:
        """At each level, each node's least `low` and greatest `high`. Positions run along the last axis."""
        return self._folded(np.minimum, low), self._folded(np.maximum, high)

    def _folded(self, pick: np.ufunc, values: NDArray[Any]) -> list[NDArray[Any]]:
        levels = [reduce(pick, (values[..., start :: self.leaf] for start in range(self.leaf)))]
        for _ in range(self.depth):
            levels.append(pick(levels[-1][..., ::2], levels[-1][..., 1::2]))
        return levels[::-1]

    def pairs(self, us: Rows, vs: Rows) -> tuple[Rows, Rows]:
        """The people at these positions. A type paired with itself is two of its members, or one person twice."""
        first, second = self.people[us], self.people[vs]
        return first, np.where(first == second, self._twins[vs], second)

    def members(self, a: Rows, b: Rows) -> tuple[Rows, Rows]:
        """The positions in pairs of leaves, as arrays that broadcast to all their pairs."""
        within = np.arange(self.leaf)[:, None]
        return (a * self.leaf + within)[:, None], (b * self.leaf + within)[None]

    def lengths(self, us: Rows, vs: Rows) -> list[Floats | float]:
        x, y = self.space.points.take(us, axis=1), self.space.points.take(vs, axis=1)
        return [ruler.between(x, y) for ruler in self.space.rulers]


class Blocks:
    """Pairs (u, v) with u in node a[i] and v in node b[i]. Along each axis, u − v is within `slack` of `offset`."""

    def __init__(self, tree: Tree, level: int, a: Rows, b: Rows) -> None:
        self.rulers: list[Ruler] = tree.space.rulers
        self._tree, self.level, self.a, self.b = tree, level, a, b
        centres, radii = tree.boxes
        first, second = self.ends(centres, centres)
        self.offset, self.middle = first - second, first + second
        self.slack: Floats = np.add(*self.ends(radii, radii))

    def ends(self, first: Sequence[NDArray[Any]], second: Sequence[NDArray[Any]]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Look up u's node in one table of levels, and v's in another."""
        return first[self.level].take(self.a, axis=-1), second[self.level].take(self.b, axis=-1)

    @cached_property
    def swapped(self) -> Blocks:
        return Blocks(self._tree, self.level, self.b, self.a)

    @cached_property
    def least(self) -> Floats:
        return np.asarray(np.maximum(np.abs(self.offset) - self.slack, 0))

    @cached_property
    def most(self) -> Floats:
        return np.asarray(np.abs(self.offset) + self.slack)

    @cached_property
    def near(self) -> list[Floats | float]:
        """For each ruler, a lower bound on the length of every pair."""
        return [ruler.nearest(self.least) for ruler in self.rulers]

    @cached_property
    def far(self) -> list[Floats | float]:
        return [ruler.farthest(self.most) for ruler in self.rulers]


def _taken(axes: Sequence[Floats] | Floats, rows: Rows, kind: type) -> NDArray[Any]:
    taken: NDArray[Any] = np.empty((len(axes), len(rows)), dtype=kind)

    def take(axis: int) -> None:
        taken[axis] = axes[axis].take(rows)

    list((threads.mapped if len(rows) > _CACHED else map)(take, range(len(axes))))
    return taken


def _types(exact: Sequence[Exact], floats: Sequence[Floats], rows: Rows) -> Rows:
    """Number the rows' types in order of appearance. People of one type agree in every exact column."""
    if not exact:
        return np.zeros(len(rows), dtype=np.intp)
    mixed = sum((column * np.sqrt(index + np.pi) for index, column in enumerate(floats)), np.zeros(len(rows)))
    leaders = np.arange(len(rows))
    if np.diff(np.sort(mixed)).all():
        return leaders
    # Exact comparison is slow, and only those whose floats agree can need it.
    firsts = first_equal([mixed.view(np.uint64)])
    suspects = np.flatnonzero(np.bincount(firsts)[firsts] > 1)
    leaders[suspects] = suspects[first_equal([_keys(column[rows[suspects]], len(suspects)) for column in exact])]
    return by_appearance(leaders)[1]


def _keys(values: Exact, count: int) -> NDArray[np.uint64]:
    """Equal where the values are."""
    is_plain = values.num.dtype != object and values.den.shape == (1,)
    return np.broadcast_to(values.num if is_plain else values.ranks(), count).astype(np.uint64)


def _arranged(space: Space, keys: Sequence[Floats], rows: Rows, depth: int) -> Rows:
    """Halve each node across the axis on which it is widest. Values count too, but for little unless they are noisy."""
    scales, caps = np.full((len(keys), 1), 2 / (space.dimension + 4)), np.full((len(keys), 1), np.inf)
    scales[: len(space.points)] = 0
    for ruler in space.rulers:
        scales[ruler.numeric] = ruler.weight or 1
        for axis, cost in ruler.coded.items():
            scales[axis], caps[axis] = (ruler.weight or 1) * cost, 1

    def halved(keys: NDArray[np.float32], levels: int) -> Rows:
        # A coordinate's bits go above a position's, so that one partition of integers moves both.
        count = keys.shape[1]
        packed = np.zeros((count, 2), dtype="<u4")
        packed[:, 0] = np.arange(count)
        for level in range(levels):
            order, size = packed[:, 0].astype(np.intp).reshape(1 << level, -1), count >> level
            sample = keys.take(order[:, :: max(size // _SAMPLE, 3)].T, axis=1)
            widths = np.minimum(sample.max(axis=1) - sample.min(axis=1), caps) * scales
            order += count * widths.argmax(axis=0)[:, None]
            packed[:, 1] = keys.take(order).view(np.uint32).ravel()
            packed.view("<u8").reshape(order.shape).partition(size // 2, axis=1)
        return packed[:, 0].astype(np.intp)

    short = _taken(keys, rows, np.float32)
    top = min((len(rows) // _CACHED).bit_length(), depth)
    parts = halved(short, top).reshape(1 << top, -1)
    return np.concatenate(threads.mapped(lambda part: part[halved(short.take(part, axis=1), depth - top)], parts))
