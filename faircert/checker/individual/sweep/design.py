"""A design question on given people: the widest gap that promises allow each pair, less the pair's Lipschitz bound."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from gmpy2 import mpq

from faircert.checker.individual.gaps import Freedom
from faircert.checker.individual.sweep.cases import Cases, distances, ends
from faircert.checker.individual.sweep.polygons import MOST_COMBINATIONS, Leeway, Polygons
from faircert.checker.splits import Split
from faircert.core.exact import Exact, Floats, Rows
from faircert.core.numbers import ONE, ZERO
from faircert.core.surd import Real
from faircert.model.classifiers import Promised
from faircert.model.individual.claim import IndividualClaim
from faircert.pairs.majorant import Ranges, majorant
from faircert.pairs.problem import Worst, WorstPairProblem
from faircert.pairs.screen import Screen, best_screen
from faircert.pairs.space import STEEPEST, as_float
from faircert.pairs.tree import Blocks, Tree
from faircert.pairs.trend import Trend, plane, surplus

_ROUNDS = 12
_WORTHWHILE = 0.05
_STEPS, _FEWER_STEPS = 2**10, 2**6
"""Distances at which the gap is worked out exactly: fewer where each takes long."""
_MOST_DISTANCES = 2**20
_MANY_TYPES = 2**13
"""Among fewer, no pair is likely to be at the very worst of a million distances."""
Lengths = Sequence[Any] | Floats


class Design(WorstPairProblem):
    portable, relative_cost = False, 8

    def __init__(self, claim: IndividualClaim, tasks: tuple[str, ...], splits: Split | None) -> None:
        self.tasks, circuit = tasks, claim.event(tasks)
        self._coins, self._cases = circuit.coins, Cases(circuit, splits, claim.lipschitz)
        self._polygons = Polygons(circuit)
        promises = {name: coin for name, coin in circuit.promised.items() if coin.metric}
        self._metrics = {coin.metric.closure: ZERO for coin in promises.values() if coin.metric} | claim.lipschitz.rates
        self._pulls = {
            name: (list(self._metrics).index(coin.metric.closure), as_float(coin.stretch))
            for name, coin in promises.items()
            if coin.metric
        }
        """For each coin that a metric holds back: which ruler, and at what stretch."""
        varying = {id(own): own for coin in self._coins.values() for own in (coin.low, coin.high) if len(own) > 1}
        tree = Tree(self._metrics, list(varying.values()), claim.rows)
        stretch = max((stretch for _, stretch in self._pulls.values()), default=0.0)
        super().__init__(tree, claim.lipschitz, tree.space.error(len(self._polygons.tosses) + 1, stretch))
        self._estimate_bounds()
        leeways = {name: Leeway(0, 1, 0, 1, 1.0 if name in circuit.promised else None) for name in self._coins}
        self.estimates_are_tight = self._polygons.combinations(leeways) <= MOST_COMBINATIONS
        self._steps = _FEWER_STEPS if circuit.blocks or circuit.relaxed else _STEPS
        self._stairs = np.full(self._steps + 1, np.nan)
        self._awaits_bound = bool(tree.depth) and not varying and len(self._metrics) == 1
        self._bound_by_distance(ZERO, ONE, Worst())

    def _estimate_bounds(self) -> None:
        """Each coin's range for each person and each node, and the trend of each known one."""
        tree = self.tree
        self._bounds = {
            name: coin.estimated_bounds(tree.people)
            if isinstance(coin, Promised)
            else (coin.scores[tree.people].floats(),) * 2
            for name, coin in self._coins.items()
        }
        self._ranges = {
            name: tree.ranges(*(np.broadcast_to(end, len(tree.people)) for end in bounds))
            for name, bounds in self._bounds.items()
            if tree.depth and max(map(len, bounds)) > 1
        }
        self._trends = {
            name: Trend(tree, self._bounds[name][0])
            for name in self._ranges
            if not isinstance(self._coins[name], Promised)
        }

    def _bound_by_distance(self, near: mpq, far: mpq, worst: Worst) -> None:
        """Where only distance matters, many pairs tie. The walk can stop at the worst of all distances.

        Only those from `near` to `far` can beat `worst`.
        """
        metric = next(iter(self._metrics)) if self._awaits_bound else None
        if not (metric and (grain := metric.grain())):
            return
        first, last = (int((end * end if metric.squared else end) / grain) for end in (near, far))
        if 0 <= last - first <= _MOST_DISTANCES:
            measures = (Exact(np.arange(last - first + 1)) + first) * grain
            ranges = {name: 2 * [*ends(coin, self.tree.people[:1])] for name, coin in self._coins.items()}
            found = self._cases.worst({metric: distances(metric, measures)}, ranges, len(measures), worst)
            self.upper_bound, self._awaits_bound = found[0] if found else worst.excess, False

    def learn(self, us: Rows, vs: Rows, worst: Worst) -> None:
        is_worthwhile = self._awaits_bound and len(self.tree.people) > _MANY_TYPES and worst.excess < self.upper_bound
        if is_worthwhile and (weight := self.tree.space.rulers[0].weight):
            upper, lower, shortest = self._majorant(worst.excess)
            spare = upper.max() - lower.min() - self.cutoff(worst.excess) - self.tolerance + self.error
            self._bound_by_distance(mpq(shortest), mpq(np.clip(spare / weight, 0, 1)), worst)

    def settle(self, us: Rows, vs: Rows, worst: Worst) -> Worst:
        us, vs = self.tree.pairs(us, vs)
        apart = {metric: distances(metric, metric.measure(us, vs)) for metric in self._metrics}
        ranges = {name: [*ends(coin, us), *ends(coin, vs)] for name, coin in self._coins.items()}
        found = self._cases.worst(apart, ranges, len(us), worst)
        return Worst(found[0], (int(us[found[1]]), int(vs[found[1]])), self.tasks) if found else worst

    def estimate(self, us: Rows, vs: Rows) -> Floats:
        lengths, leeways = self.tree.lengths(us, vs), {}
        for name, bounds in self._bounds.items():
            ranges = (end[side] if len(end) > 1 else end[0] for side in (us, vs) for end in bounds)
            leeways[name] = Leeway(*ranges, self._promised_apart(name, lengths))  # type: ignore[call-arg]
        return self._gaps(leeways, lengths, np.broadcast_shapes(us.shape, vs.shape)) - self.allowed(lengths)

    def _promised_apart(self, name: str, lengths: Lengths) -> Any:
        if name in self._pulls:
            ruler, stretch = self._pulls[name]
            return stretch * np.minimum(lengths[ruler], 1)
        return 1.0 if isinstance(self._coins[name], Promised) else None

    def bound(self, blocks: Blocks, cutoff: float) -> Floats:
        """A pair can beat the incumbent only if the block's gap exceeds its limit. That limits its distances, which
        narrows the gap, and so on, until nothing is left of the block or it stops shrinking.
        """
        count = len(blocks.a)
        ranges = {name: self._block_ranges(name, blocks) for name in self._coins}
        lines = {name: self._line(name, blocks) for name in self._trends}
        near, far = (
            np.array([np.broadcast_to(np.minimum(x, 1), count) for x in xs]).reshape(-1, count)
            for xs in (blocks.near, blocks.far)
        )
        weights = np.array([ruler.weight for ruler in blocks.rulers])[:, None]
        least_allowed = np.broadcast_to(self.allowed(blocks.near), count)
        bounds, active = np.empty(count), np.arange(count)
        for _ in range(_ROUNDS):
            lengths, leeways = far[:, active], {}
            for name, four in ranges.items():
                apart = self._promised_apart(name, lengths)
                if name in lines:
                    apart = np.maximum(lines[name][0][active] + (lines[name][1][:, active] * lengths).sum(axis=0), 0)
                leeways[name] = Leeway(*(end[active] if np.ndim(end) else end for end in four), apart)  # type: ignore[call-arg]
            bounds[active] = self._gaps(leeways, lengths, active.shape) - least_allowed[active]
            room = bounds[active] - cutoff + self.error
            far[:, active] = np.minimum(
                lengths, near[:, active] + np.maximum(room, self.error) / np.maximum(weights, 1e-100)
            )
            if not len(
                active := active[
                    (bounds[active] >= cutoff)
                    & (lengths - far[:, active] > _WORTHWHILE * (lengths - near[:, active])).any(axis=0)
                ]
            ):
                break
        return bounds

    def _majorant(self, incumbent: Real) -> tuple[Floats, Floats, float]:
        def gaps(first: Ranges, second: Ranges, distances: Floats) -> Floats:
            leeways = {}
            for name in self._bounds:
                apart = 1.0 if name in self._trends else self._promised_apart(name, [distances])
                leeways[name] = Leeway(*first[name], *second[name], apart)
            return self._gaps(leeways, [distances], distances.shape)

        cutoff = self.cutoff(incumbent) + self.tolerance - self.error
        return majorant(self._bounds, len(self.tree.people), gaps, self.tree.space.rulers[0].weight, cutoff)

    def screen_for(self, incumbent: Real) -> Screen | None:
        tree, rulers, cutoff = self.tree, self.tree.space.rulers, self.cutoff(incumbent) + self.tolerance
        if len(rulers) != 1 or not rulers[0].weight:
            return None
        upper, lower, shortest = self._majorant(incumbent)
        is_clear_of_cap = upper.max() - lower.min() - rulers[0].weight < cutoff - self.error
        return best_screen(tree, upper, lower, [rulers[0].metric] * bool(is_clear_of_cap), cutoff, shortest)

    def _block_ranges(self, name: str, blocks: Blocks) -> Sequence[Any]:
        if name not in self._ranges:
            return [end[0] for end in self._bounds[name]] * 2
        lows, highs = self._ranges[name]
        (low_u, low_v), (high_u, high_v) = blocks.ends(lows, lows), blocks.ends(highs, highs)
        return low_u, high_u, low_v, high_v

    def _line(self, name: str, blocks: Blocks) -> tuple[Floats, Floats]:
        """Within a block a known coin is like a promised one: it moves by at most a lift plus rates × distances."""
        trend, signs = self._trends[name], {sign for each, sign in self._polygons.tosses if each == name}
        lifts = []
        for way in [blocks] * (signs != {-1}) + [blocks.swapped] * (signs != {1}):
            lift, slopes = plane(trend, trend, way)
            rates = [np.minimum(ruler.steepness(slopes), STEEPEST * ruler.weight) for ruler in blocks.rulers]
            lifts.append(lift + surplus(slopes, way.offset, way.slack, way, rates))
        return np.max(lifts, axis=0), np.array(rates).reshape(-1, len(blocks.a))

    def _gaps(self, leeways: Mapping[str, Leeway], lengths: Lengths, shape: tuple[int, ...]) -> Floats:
        if self._polygons.combinations(leeways) <= MOST_COMBINATIONS:
            return self._polygons.widest(leeways, shape)
        if not self.tree.depth:
            return np.ones(shape)
        # Too many corners to try. Moving a known coin moves the gap by no more, for each time that it is tossed.
        farthest = np.zeros(shape)
        for ruler in {ruler for ruler, _ in self._pulls.values()}:
            farthest = np.maximum(farthest, lengths[ruler])
        gaps = self._promised_gaps(farthest)
        for name, sign in self._polygons.tosses:
            if name in self._trends:
                low_u, high_u, low_v, high_v, apart = leeways[name]
                moved = np.maximum((high_u - low_v) * (sign >= 0), (high_v - low_u) * (sign <= 0))
                gaps += np.clip(moved, 0, apart)
        return gaps

    def _promised_gaps(self, lengths: Floats) -> Floats:
        """Exact bounds at the next step up in distance, if every known coin gives both people the same."""
        steps = np.minimum(np.ceil((lengths + self.error) * self._steps), self._steps).astype(np.intp)
        for step in np.unique(steps[np.isnan(self._stairs[steps])]).tolist():
            freedoms = {}
            for name, coin in self._coins.items():
                apart = (
                    ZERO
                    if not isinstance(coin, Promised)
                    else coin.stretch * step / self._steps
                    if coin.metric
                    else ONE
                )
                freedoms[name] = Freedom(*self._extremes[name], *self._extremes[name], apart)
            self._stairs[step] = float(self._cases.gap(freedoms, ZERO))
        return self._stairs[steps]

    @cached_property
    def _extremes(self) -> dict[str, tuple[mpq, mpq]]:
        return {name: (coin.low.min(), coin.high.max()) for name, coin in self._coins.items()}
