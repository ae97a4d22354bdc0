"""Chances of least convex cost under Lipschitz bounds, as the potentials of a minimum-cost circulation.

A pair's bound is an arc of that cost and unlimited capacity, which is added once it is broken. Each breakpoint of a
chance's cost is an arc to the root, whose capacity is the change of slope there. See Ahuja, Hochbaum and Orlin,
"Solving the Convex Cost Integer Dual Network Flow Problem".
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Rows
from faircert.model.individual.claim import IndividualClaim
from faircert.repairs.linear.kernel import Circulation
from faircert.repairs.linear.pairs import Pairs

GRID = 10**12
"""Breakpoints and potentials are integers, of which this many make a chance of 1."""
_SHORT_PAIR = 0.01


class Network:
    """The arcs to the root come first. Each solve starts from the last."""

    def __init__(self, count: int, claims: Mapping[IndividualClaim, Pairs]) -> None:
        self._count, self._claims = count, claims
        self._pairs, self._owners = np.zeros((2, 0), dtype=np.intp), np.zeros(0, dtype=np.intp)
        self._lengths, self._flows = np.zeros(0), np.zeros(0)
        self._tree = np.zeros(0, dtype=np.int64)
        self._sides = np.zeros((2, 0), dtype=np.intp)
        """For each node, which slopes were to the left and to the right of its last potential."""
        self.chances = np.zeros(count)

    def settle(self, breaks: Floats, slopes: Floats, margin: float) -> Floats | None:
        """The potentials, from each node's breakpoints and the slopes between them. None if no chances will do."""
        count, fixed = self._count, breaks.size
        # The ends take whatever the pairs bring, so the flows between people stay feasible when costs change.
        slopes = np.pad(slopes, ((1, 1), (0, 0)), constant_values=((-np.inf, np.inf), (0, 0)))
        rises, falls = slopes.clip(min=0), slopes.clip(max=0)
        to_root = np.array([np.arange(fixed) % count, np.full(fixed, count)])
        limits = np.array([-np.diff(falls, axis=0).ravel(), np.diff(rises, axis=0).ravel()])

        def circulation(drained: Floats) -> tuple[Circulation, Floats]:
            # One amount off every pair would break all ties between a pair and a chain of shorter ones, and so take
            # many more pivots and arcs. A share keeps the ties, and leaves room in the pairs that have no arc.
            room = np.minimum(margin * np.maximum(self._lengths / _SHORT_PAIR, 1), self._lengths / 2)
            costs = np.concatenate([breaks.ravel(), np.rint((self._lengths - room) * GRID)])
            flows, unlimited = np.append(drained, self._flows), np.repeat([[0], [np.inf]], len(room), axis=1)
            self._flows = flows[fixed:]
            ends = np.hstack([to_root, self._pairs])
            return Circulation(ends, costs, np.hstack([limits, unlimited]), flows, self._tree), flows[:fixed]

        if self._tree.size:
            wanted = np.take_along_axis(slopes, self._sides, axis=0)
            circulation(np.zeros(fixed))[0].rebalance(self._inflows(), *wanted)
        else:
            self._tree = np.arange(count, dtype=np.int64) + len(breaks) // 2 * count
        inflows = self._inflows()
        drained = np.diff(np.minimum(inflows.clip(min=0), rises) - np.maximum(inflows.clip(max=0), falls), axis=0)
        while True:
            clock.tick(f"solving with {len(self._flows):,} comparisons")
            current, drained = circulation(drained)
            if (potentials := current.solve()) is None:
                return None
            self.chances = potentials / GRID
            self._sides = np.array([(breaks < potentials).sum(axis=0), (breaks <= potentials).sum(axis=0)])
            if not sum(self._add(owner, pairs, 0.75 * margin) for owner, pairs in enumerate(self._claims.values())):
                return potentials

    def _inflows(self) -> Floats:
        inflows = np.zeros(self._count)
        np.add.at(inflows, self._pairs.ravel(), np.concatenate([-self._flows, self._flows]))
        return inflows

    def _add(self, owner: int, pairs: Pairs, margin: float) -> int:
        found, known = pairs.some_broken(self.chances, margin), self._pairs[:, self._owners == owner]
        # One sort finds the distinct new pairs in a fraction of the time of `np.setdiff1d`.
        keys = np.sort(np.hstack([2 * (us * self._count + vs) + i for i, (us, vs) in enumerate((known, found))]))
        fresh = np.array(np.divmod(keys[(keys % 2 == 1) & (np.diff(keys // 2, prepend=-1) > 0)] // 2, self._count))
        self._pairs = np.hstack([self._pairs, fresh])
        self._owners = np.append(self._owners, np.full(count := len(fresh[0]), owner))
        self._lengths = np.append(self._lengths, pairs.estimates(fresh))
        self._flows = np.append(self._flows, np.zeros(count))
        return count

    def carried(self) -> Iterator[tuple[IndividualClaim, Rows, Floats]]:
        """For each claim, the pairs that have a flow, and those flows."""
        for owner, claim in enumerate(self._claims):
            kept = (self._owners == owner) & (self._flows > 0)
            yield claim, self._pairs[:, kept], self._flows[kept]
