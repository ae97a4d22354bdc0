"""The excess of one known value over another: upper(u) − lower(v), less the pair's Lipschitz bound."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.exact import Exact, Floats, Mask, Rows, combine, common_grain
from faircert.core.numbers import ONE
from faircert.core.surd import Real
from faircert.pairs import ties
from faircert.pairs.metrics import LipschitzBound, Metric
from faircert.pairs.problem import Worst, WorstPairProblem
from faircert.pairs.screen import ProductScreen, Screen
from faircert.pairs.tree import Blocks, Tree
from faircert.pairs.trend import Trend, plane, spread, surplus

MANY_TYPES = 2**15
_PAST_THE_CAP = 1 + 2.0**-8
"""Coordinates are at most 1,024 or twice the number of people, so rounding adds far less than this to a length."""


class KnownGap(WorstPairProblem):
    """A problem whose gap is a sum of some of these values for u, less some for v."""

    def __init__(self, values: Sequence[Exact], lipschitz: LipschitzBound, rows: Rows) -> None:
        tree = Tree(lipschitz.rates, values, rows)
        super().__init__(tree, lipschitz, tree.space.error(len(values) ** 2))
        self.values = values
        self.trends = [Trend(tree, floats) for floats in tree.values]
        if tree.depth and not any(metric.squared for metric in lipschitz.rates):
            grains = [*(each.grain() for each in values), *(metric.grain() for metric in lipschitz.rates)]
            self.grain = common_grain(grains, [*[ONE] * len(values), *lipschitz.rates.values()])

    def forget(self) -> None:
        # Counts on many people stop early, long before fits would repay their cost.
        for trend in self.trends if len(self.tree.people) > MANY_TYPES else ():
            trend.flatten()

    def worst_of(self, gaps: Exact, us: Rows, vs: Rows, worst: Worst) -> Worst:
        """The worst of some pairs of people, given their gaps."""
        rational, roots = gaps - self.lipschitz.tolerance, []
        for metric, rate in self.lipschitz.rates.items():
            if metric.squared:
                roots.append((metric, rate, metric.measure(us, vs)))
            else:
                rational -= metric.measure(us, vs) * rate
        if roots:
            alike = combine([rational.ranks(), *(squares.ranks() for *_, squares in roots)], len(us))
            candidates = np.unique(alike, return_index=True)[1].tolist()
        else:
            candidates = [rational.argmax()]
        for index in candidates:
            excess: Real = rational.at(index)
            for metric, rate, squares in roots:
                excess -= rate * metric.from_measure(squares.at(index))
            if excess > worst.excess:
                worst = Worst(excess, (int(us[index]), int(vs[index])))
        return worst


class Difference(KnownGap):
    def __init__(self, upper: Exact, lower: Exact, lipschitz: LipschitzBound, rows: Rows) -> None:
        super().__init__([upper] if upper is lower else [upper, lower], lipschitz, rows)
        self.upper, self.lower = self.trends[0], self.trends[-1]
        self._tilts: list[ties.Tilt] = []

    def estimate(self, us: Rows, vs: Rows) -> Floats:
        gaps: Floats = self.upper.values[us] - self.lower.values[vs]
        gaps -= self.allowed(self.tree.lengths(us, vs))
        return gaps

    def bound(self, blocks: Blocks, cutoff: float) -> Floats:
        lift, slopes = plane(self.upper, self.lower, blocks)
        sloped = lift + surplus(slopes, blocks.offset, blocks.slack, blocks, [ruler.weight for ruler in blocks.rulers])
        bounds = np.minimum(sloped - self.tolerance, spread(self.upper, self.lower, blocks) - self.allowed(blocks.near))
        for tilt in self._tilts:
            bounds[tilt.clears_blocks(blocks)] = -np.inf
        return bounds

    def differences(self) -> Sequence[tuple[Exact, Exact]]:
        return [(self.values[0], self.values[-1])]

    def never_capped(self, incumbent: Real) -> list[Metric]:
        """The metrics under which no pair at distance 1 beats the incumbent."""
        return [metric for metric, rate in self.lipschitz.rates.items() if self._widest - rate <= incumbent]

    @cached_property
    def _widest(self) -> mpq:
        upper, lower = (self.values[end][self.tree.people] for end in (0, -1))
        return upper.max() - lower.min() - self.lipschitz.tolerance

    def screen_for(self, incumbent: Real) -> Screen:
        return ProductScreen(self.tree.space, self.upper.values, self.lower.values, self.never_capped(incumbent))

    def learn(self, us: Rows, vs: Rows, worst: Worst) -> None:
        def tilt(guide: ties.Guide) -> Mask:
            clock.tick()
            self._tilts.append(ties.Tilt(self, self.values[0], self.values[-1], guide, worst.excess))
            return self._tilts[-1].clears_pairs(us, vs)

        served = np.zeros(len(us), dtype=bool)
        for guide in ties.along_fits(self, self.upper):
            served |= tilt(guide)
        while len(self._tilts) < ties.MOST_TILTS:
            left = np.flatnonzero(~served)
            alike = left[ties.commonest_way(self, us[left], vs[left])]
            if len(alike) < ties.FEWEST_TIES:
                break
            u, v = self.tree.pairs(us[alike], vs[alike])
            served |= tilt(ties.along_pair(self.lipschitz, int(u[0]), int(v[0])))
            served[alike] = True

    def forget(self) -> None:
        super().forget()
        self._tilts = []

    def settle(self, us: Rows, vs: Rows, worst: Worst) -> Worst:
        for tilt in self._tilts:
            undecided = ~tilt.clears_pairs(us, vs)
            us, vs = us[undecided], vs[undecided]
        # Under `l2` no grain separates the incumbent from pairs at the cap, and a great many may tie with it.
        for ruler in self.tree.space.rulers:
            if ruler.metric.squared and ruler.metric in self.never_capped(worst.excess):
                points = self.tree.space.points
                within = np.flatnonzero(ruler.between(points.take(us, axis=1), points.take(vs, axis=1)) < _PAST_THE_CAP)
                us, vs = us[within], vs[within]
        us, vs = self.tree.pairs(us, vs)
        return self.worst_of(self.values[0][us] - self.values[-1][vs], us, vs, worst) if len(us) else worst
