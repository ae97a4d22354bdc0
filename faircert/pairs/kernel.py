"""The compiled filter of kernel.c: the few pairs whose excess may be the greatest, found in single precision.

It is optional. It is compiled when faircert is installed, and without it the walk over blocks does the same work.
"""

from __future__ import annotations

import ctypes
import math
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from faircert.core import clock
from faircert.core.exact import Floats, Rows
from faircert.core.hashing import by_appearance, first_equal, scattered
from faircert.core.libraries import library_beside
from faircert.pairs.metrics import ColumnMetric
from faircert.pairs.space import HEAVIEST, Ruler
from faircert.pairs.tree import Tree

_LANES, _CACHE_LINE = 32, 64
_COARSEST = 2.0**-8
"""With a greater error than this, too many pairs would pass."""
_TIES_PER_PERSON = 32
_LOT = 2**18
_SAMPLE, _PROBES = 2**10, 16
_WORK_OF_A_GRID = 2**9
"""For each leaf and axis: what laying people out on a grid costs."""
_UNREACHABLE = 4
"""The lower value in the leaves that fill the tree up to a power of two."""


class Declined(Exception):
    """Too many pairs are near the cutoff to settle them one by one, or a worker has no kernel."""


class _Tree(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_int64) for name in ("norm", "numeric", "axes", "depth", "width")),
        *((name, ctypes.c_void_p) for name in ("costs", "points", "upper", "lower", "person", "nodes")),
        *((name, ctypes.c_void_p) for name in ("levels", "heights")),
        *((name, ctypes.c_double) for name in ("step", "shortest")),
    ]


class _Search(ctypes.Structure):
    _fields_ = [
        *((name, ctypes.c_double) for name in ("cutoff", "lead")),
        *((name, ctypes.c_int64) for name in ("skip_self", "room", "count", "spent")),
        *((name, ctypes.c_void_p) for name in ("us", "vs", "estimates")),
    ]


@cache
def compiled() -> Callable[..., None] | None:
    """The kernel's one function, which runs without the interpreter's lock. None if it was not built here."""
    if not (library := library_beside(__file__)):
        return None
    function = library.faircert_pairs
    function.argtypes, function.restype = [*[ctypes.c_void_p] * 3, ctypes.c_int64], None
    return function


def suits(tree: Tree) -> bool:
    """Whether the kernel is here, and can measure these people finely enough."""
    rulers = tree.space.rulers
    if not (len(rulers) == 1 and isinstance(rulers[0].metric, ColumnMetric) and len(tree.space.points) and compiled()):
        return False
    # A clipped weight would make lengths too short, and a fair pair could then rule out an unfair one.
    if rulers[0].weight >= HEAVIEST:
        return False
    return _error(tree) < _COARSEST and all(tree.space.points[axis].max() < 2**24 for axis in rulers[0].coded)


def _error(tree: Tree) -> float:
    """More than single precision can add to an estimate or a bound, as docs/scale.md derives."""
    space, (ruler,) = tree.space, tree.space.rulers
    return 2.0**-21 * (len(space.points) + 8) * (2 + ruler.weight * (space.extent + sum(ruler.coded.values())))


class Survivors(NamedTuple):
    us: Rows
    vs: Rows
    cutoff: float
    """Raised, if one of these pairs is surely above it."""
    spent: int
    """The work done, in passes over the axes of one leaf."""


class Kernel:
    """Estimates upper(u) − lower(v) − weight × length, for values in [−1, 2]. Lengths are not capped.

    Its leaves are nodes of the tree. With `on_grid` they are people in order of `lower`, and are compared in bytes.
    Pairs that are surely nearer than `shortest` are left out.
    """

    def __init__(self, tree: Tree, upper: Floats, lower: Floats, *, on_grid: bool = False, shortest: float = 0) -> None:
        space, (ruler,), axes = tree.space, tree.space.rulers, len(tree.space.points)
        self.error, self._skip_self, self._step = _error(tree), upper is lower, 0.0
        self._on_grid, self._shortest = on_grid, max(shortest * ruler.weight - self.error, 0)
        points, people = space.points, tree.people
        if on_grid:
            distinct = by_appearance(first_equal([people.astype(np.uint64)]))[0]
            keys = lower[distinct], upper[distinct]
            order = distinct[np.argsort(keys[0]) if upper is lower else np.lexsort(keys[::-1])]
            order = np.pad(order, (0, -len(order) % _LANES), mode="edge")
            self._width = _LANES
        else:
            order = np.arange(len(people))
            self._width = tree.leaf << min(tree.depth, (_LANES // tree.leaf).bit_length() - 1)
        self.positions = order.reshape(-1, self._width)
        """Those in each leaf."""
        self.leaves, self.axes = len(self.positions), axes
        self._depth = (self.leaves - 1).bit_length()
        self._sizes = ("l1", "l2", "max").index(ruler.norm), space.dimension, axes, self._depth, self._width
        scaled = (row if axis in ruler.coded else row * ruler.weight for axis, row in enumerate(points))
        self._arrays = [
            np.array([ruler.weight * ruler.coded.get(axis, 0) for axis in range(axes)], dtype=np.float32),
            self._in_lanes(scaled, axes),
            self._in_lanes([upper]),
            self._in_lanes([lower], filler=_UNREACHABLE),
            people[order].astype(np.int64, copy=False),
            np.zeros((2 << self._depth, 3 + 3 * axes), dtype=np.float32),
        ]
        if on_grid:
            levels, heights, self._step = _on_grid(ruler, points, upper, lower)
            self._arrays += [np.tile(self._in_lanes(levels, axes + 1, np.uint8), 2), self._in_lanes([heights])]
        self._call(None, np.arange(0))

    def _in_lanes(self, rows: Iterable[np.ndarray], count: int = 1, kind: type = np.float32, filler: int = 0) -> Any:
        lanes: np.ndarray = _empty((1 << self._depth, count, _LANES), kind)
        for index, row in enumerate(rows):
            placed = (
                row.astype(kind, copy=False).take(self.positions) if self._on_grid else row.reshape(self.leaves, -1)
            )
            lanes[: self.leaves, index, : self._width] = placed
        lanes[self.leaves :] = filler
        lanes[..., self._width :] = lanes[..., :1].copy()
        return lanes

    def _call(self, search: _Search | None, leaves: Rows) -> None:
        if not (function := compiled()):
            raise Declined
        # Arrays that were sent to a worker may lie anywhere in a message.
        self._arrays = arrays = list(map(_aligned, self._arrays))
        tree = _Tree(*self._sizes, *(a.ctypes.data for a in arrays), step=self._step, shortest=self._shortest)
        listed = leaves.astype(np.int64)
        function(ctypes.byref(tree), search and ctypes.byref(search), listed.ctypes.data, len(listed))

    def probes(self) -> Rows:
        """A few leaves from all over, to estimate the work by."""
        return scattered(self.leaves, min(_PROBES, self.leaves))

    def survivors(self, leaves: Rows, cutoff: float) -> Survivors:
        """Pairs with u in these leaves, which hold the worst of all such pairs if it reaches the cutoff."""
        return self._search(leaves, cutoff, 2 * self.error, _TIES_PER_PERSON * _LANES * len(leaves))

    def all_reaching(self, leaves: Rows, cutoff: float) -> Iterator[Survivors]:
        """Every pair with u in these leaves that may reach the cutoff, in lots."""
        room = _LOT if len(leaves) > 1 else _LANES * self.positions.size
        try:
            yield self._search(leaves, cutoff, np.inf, room)
        except Declined:
            for half in np.array_split(leaves, 2):
                yield from self.all_reaching(half, cutoff)

    def _search(self, leaves: Rows, cutoff: float, lead: float, room: int) -> Survivors:
        us, vs, estimates = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.float32)
        outputs = (array.ctypes.data for array in (us, vs, estimates))
        search = _Search(cutoff - self.error, lead, self._skip_self, room, 0, 0, *outputs)
        self._call(search, leaves)
        if search.count > room:
            raise Declined
        kept, positions = np.flatnonzero(estimates[: search.count] >= search.cutoff - lead), self.positions.ravel()
        return Survivors(positions[us[kept]], positions[vs[kept]], max(cutoff, search.cutoff), search.spent)


def _empty(shape: tuple[int, ...], kind: DTypeLike) -> np.ndarray:
    """An array that starts on a cache line. A vector that straddles two takes twice as long to load."""
    size = math.prod(shape) * np.dtype(kind).itemsize
    room = np.empty(size + _CACHE_LINE, dtype=np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][:size].view(kind).reshape(shape)


def _aligned(array: np.ndarray) -> np.ndarray:
    if array.flags.c_contiguous and not array.ctypes.data % _CACHE_LINE:
        return array
    np.copyto(copy := _empty(array.shape, array.dtype), array)
    return copy


def faster_layout(
    tree: Tree, upper: Floats, lower: Floats, probe: Callable[[Kernel], float], shortest: float = 0
) -> tuple[Kernel, float]:
    """By the tree or on a grid, with the work that it will take. `probe` samples the work for one leaf."""
    work: dict[Kernel, float] = {}
    for on_grid in (False, True):
        clock.tick()
        layout = Kernel(tree, upper, lower, on_grid=on_grid, shortest=shortest)
        work[layout] = probe(layout) * layout.leaves
        if work[layout] < layout.leaves * (0.75 * layout.leaves + _WORK_OF_A_GRID):
            break
    return min(work.items(), key=lambda entry: entry[1])


def _on_grid(ruler: Ruler, points: Floats, upper: Floats, lower: Floats) -> tuple[list[np.ndarray], Floats, float]:
    """Levels for each axis and an offset, heights, and a step, such that a pair's estimate is at most

    height(u) − step × (offset(v) + Σ max(level(u), level(v))), in which the bracket is never negative.

    That is because |a − b| = 2 max(a, b) − a − b. Whatever moving a person to the grid takes off a length is put on
    their own value instead. Any grid is sound; this one is as fine as lets nearly every bracket fit in a byte.
    """
    columns = []
    for axis, share in ruler.shares(points).items():
        column = (points[axis] == np.median(points[axis])) * ruler.coded[axis] if axis in ruler.coded else points[axis]
        columns.append((column, share * ruler.weight))
    us, vs = scattered(len(lower), 2 * _SAMPLE).reshape(2, -1)
    brackets = sum(scale * (np.maximum(x[us], x[vs]) - x[vs] / 2) for x, scale in columns)
    spacing = max(1.1 * (brackets + (lower[vs] - lower.min()) / 2).max(), 2.0**-20) / 255
    levels, total, moved = [], np.zeros(len(lower)), np.zeros(len(lower))
    for column, scale in columns:
        exact = np.minimum(column * (scale / spacing), 255)
        levels.append((level := exact.round()).astype(np.uint8))
        total += level
        moved += np.abs(exact - level)
    lows = lower / spacing - moved
    offsets = np.floor((lows - lows.min() - total) / 2).astype(np.int64)
    return [*levels, offsets.astype(np.uint8)], upper + spacing * (moved + total - lows.min()), 2 * spacing
