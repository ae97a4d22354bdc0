"""Screens: filters over all pairs, for where boxes prune little. A pair passes if its excess may reach a cutoff."""

from __future__ import annotations

import itertools
from collections.abc import Collection, Iterator
from typing import Protocol

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Rows
from faircert.pairs import kernel
from faircert.pairs.metrics import Metric
from faircert.pairs.space import Ruler, Space
from faircert.pairs.tree import Tree

STRIP = 2**9
_SAMPLE = 2**16
_CUTS = np.linspace(0.02, 0.98, 4)
_CODES = 6
"""Categories past this many share coordinates, which only hides some differences."""
_HEAVIEST = 16
"""A heavier weight would add rounding error and rule out little more."""


class Screen(Protocol):
    """Filters by upper(u) − lower(v) − Σ weight × distance. The people u are taken in strips."""

    highs: Floats
    """Each strip's greatest upper value."""
    lowest: float

    def passing(self, strip: int, cutoff: float, at_once: int) -> Iterator[tuple[Rows, Rows]]:
        """The positions of the pairs that pass with u in this strip, in lots of about `at_once`."""

    def costs(self, cutoff: float) -> tuple[float, float]:
        """For each person, from a sample: rough nanoseconds of filtering, and how many pairs pass."""


def best_screen(
    tree: Tree, upper: Floats, lower: Floats, never_capped: Collection[Metric], cutoff: float, shortest: float = 0.0
) -> Screen:
    """The screen may also hold back pairs that are nearer than `shortest`."""
    if never_capped and kernel.suits(tree):
        return KernelScreen(tree, upper, lower, cutoff, shortest)
    return ProductScreen(tree.space, upper, lower, never_capped)


class KernelScreen:
    """For a difference that only bounds the gap, so that no pair which passes can rule out another."""

    def __init__(self, tree: Tree, upper: Floats, lower: Floats, cutoff: float, shortest: float) -> None:
        self._passing = 0.0

        def probe(layout: kernel.Kernel) -> float:
            spent = passed = leaves = 0
            for leaf in layout.probes()[:, None]:
                for lot in layout.all_reaching(leaf, cutoff):
                    spent, passed = spent + lot.spent, passed + len(lot.us)
                if (leaves := leaves + 1) > 2 and passed > _SAMPLE:
                    break
            self._passing = passed / leaves / layout.positions.shape[1]
            return spent / leaves

        self._kernel, self._work = layout, _ = kernel.faster_layout(tree, upper, lower, probe, shortest)
        self._strips = np.array_split(np.arange(layout.leaves), -(-layout.positions.size // STRIP))
        self._strips = [leaves for leaves in self._strips if len(leaves)]
        self.highs = np.array([upper[layout.positions[leaves]].max() for leaves in self._strips])
        self.lowest = float(lower.min())

    def passing(self, strip: int, cutoff: float, at_once: int) -> Iterator[tuple[Rows, Rows]]:
        for found in self._kernel.all_reaching(self._strips[strip], cutoff):
            for start in range(0, len(found.us), at_once):
                yield found.us[start : start + at_once], found.vs[start : start + at_once]

    def costs(self, cutoff: float) -> tuple[float, float]:
        return self._work * (2 + 1.5 * self._kernel.axes) / self._kernel.positions.size, self._passing


class ProductScreen:
    """One matrix product rules out most pairs at a time. People are in order of `lower`.

    Cut an axis into bins, and let a person's coordinate in each be the share of it that lies below them. Shares differ
    by at most 1, so Σ width × (difference in share)² is at most the difference along the axis. That makes a squared
    Euclidean distance, and so a dot product, a lower bound on the Lipschitz bound. Any bins are sound.
    """

    def __init__(self, space: Space, upper: Floats, lower: Floats, never_capped: Collection[Metric]) -> None:
        """The caller has no interest in pairs that are at distance 1 under any of `never_capped`."""
        self._order = np.lexsort((upper, lower))
        self._upper, self._lower = upper[self._order], lower[self._order]
        columns: list[np.ndarray] = []
        for ruler in space.rulers:
            shares, widths = _binned(ruler, space.points)
            # Unless the cap is no concern, the bound must stay within it.
            scale = min(ruler.weight, _HEAVIEST) / (1 if ruler.metric in never_capped else max(1, sum(widths)))
            columns += [
                (share[self._order] * np.sqrt(scale * width)).astype(np.float32)
                for share, width in zip(shares, widths, strict=True)
            ]
        self._squares: Floats = sum((column.astype(float) ** 2 for column in columns), np.zeros(len(lower)))
        self._points = np.stack([*columns, self._squares + self._lower, np.ones(len(lower))], axis=1, dtype=np.float32)
        self.width: int = self._points.shape[1]
        self._greatest_square = float(self._squares.max())
        self.lowest = float(self._lower[0])
        self.highs: Floats = np.maximum.reduceat(self._upper, np.arange(0, len(upper), STRIP))

    def _error(self, cutoff: float) -> float:
        """Twice what rounding can do: (width + 8) × 2⁻²⁴ of the sum of a product's absolute terms, in any order."""
        return 2.0**-23 * (self.width + 8) * (4 * self._greatest_square + 3 + abs(cutoff))

    def reach(self, strips: Rows | int, cutoff: float) -> Rows:
        """How many people are low enough to be a strip's v."""
        return np.asarray(np.searchsorted(self._lower, self.highs[strips] - cutoff + self._error(cutoff), side="right"))

    def _queries(self, us: Rows, cutoff: float) -> np.ndarray:
        """Each one's product with a row of `_points` is at most the cutoff less the pair's excess."""
        queries = self._points[us] * np.float32(-2)
        queries[:, -2] = 1
        queries[:, -1] = self._squares[us] - self._upper[us] + cutoff
        return queries

    def passing(self, strip: int, cutoff: float, at_once: int) -> Iterator[tuple[Rows, Rows]]:
        us = np.arange(strip * STRIP, min((strip + 1) * STRIP, len(self._order)))
        queries, end, error = self._queries(us, cutoff).T.copy(), int(self.reach(strip, cutoff)), self._error(cutoff)
        products = np.empty((STRIP, len(us)), dtype=np.float32)
        found, count = [], 0
        for start in range(0, end, STRIP):
            tile = self._points[start : start + STRIP]
            hits = np.flatnonzero(np.matmul(tile, queries, out=products[: len(tile)]) <= error)
            found.append(hits + start * len(us))
            if (count := count + len(hits)) and (count >= at_once or start + STRIP >= end):
                vs, within = np.divmod(np.concatenate(found), len(us))
                yield self._order[us[within]], self._order[vs]
                found, count = [], 0

    def costs(self, cutoff: float) -> tuple[float, float]:
        us, vs = np.random.default_rng(0).integers(len(self._order), size=(2, _SAMPLE))
        share = np.mean(np.einsum("nk,nk->n", self._queries(us, cutoff), self._points[vs]) <= self._error(cutoff))
        products = self.reach(np.arange(len(self.highs)), cutoff).mean()
        return products * (0.3 + self.width / 50), float(share) * len(self._order)


def _binned(ruler: Ruler, points: Floats) -> tuple[list[np.ndarray], list[float]]:
    """Shares in [0, 1] and widths, such that Σ width × (difference in share)² is at most the ruler's length."""
    shares, widths = [], []
    for axis, part in ruler.shares(points).items():
        clock.tick()
        if axis in ruler.coded:
            codes = points[axis] % _CODES
            shares += (each := [codes == code for code in np.unique(codes)])
            widths += [part * ruler.coded[axis] / 2] * len(each)
        else:
            for low, high in itertools.pairwise(np.unique(np.quantile(points[axis], _CUTS, method="nearest"))):
                shares.append((points[axis].clip(low, high) - low) / (high - low))
                widths.append(part * (high - low))
    return shares, widths
