"""A problem as one `Network` for each chance that individual claims compare, if no knob moves two of those chances.

What it costs a person to reach a chance is then convex and piecewise linear: exactly if the problem is linear, and
otherwise along its tangent at some point.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from functools import reduce

import numpy as np
from gmpy2 import mpq

from faircert.core.exact import Exact, Floats, Rows, common_grain
from faircert.core.numbers import ONE, ZERO
from faircert.model.groups.claim import GroupClaim
from faircert.model.individual.claim import IndividualClaim
from faircert.repairs.linear.decomposition import Decomposition
from faircert.repairs.linear.network import GRID, Network
from faircert.repairs.linear.problem import Point, RepairProblem, View
from faircert.repairs.linear.program import PENALTY, Program
from faircert.solvers.highs import to_float

_FINEST_UNIT = 2**40
_NEWTON_STEPS = 6
_MOST_RATES = 32
_FLAT = 1e-12


def separate_views(problem: RepairProblem, *, linear: bool) -> dict[View, list[int]] | None:
    """The chances that the claims compare, each with its own knobs. None if the problem is not a circulation's dual."""
    demands, knobs = problem.demands, range(len(problem.start))
    if problem.total is not None or [problem.direct.get(term.view.outcome) for term in problem.terms] != list(knobs):
        return None
    others = [claim for claim in demands.claims if claim not in problem.audits]
    if others and not (
        linear and sum(len(c.rates) if isinstance(c, GroupClaim) else np.inf for c in others) <= _MOST_RATES
    ):
        return None
    views = {
        view: [knob for outcome, knob in problem.direct.items() if outcome.name in demands.circuit(view).coins]
        for claim in problem.audits
        for view in demands.views(claim)
    }
    is_partition = all(views.values()) and sorted(knob for own in views.values() for knob in own) == list(knobs)
    return views if is_partition else None


class Flow:
    """It stands in for `Program`, in floats. Only `bound` is exact."""

    def __init__(self, problem: RepairProblem, views: Mapping[View, list[int]], point: Point, *, linear: bool) -> None:
        self.problem, self.linear, self._count = problem, linear, len(problem.demands)
        prices = [each.spread(self._count) for term in problem.terms for each in (term.up, term.down)]
        # In this unit costs are integers if they can be, so that flows are exact where a chance is a knob itself.
        greatest = max(abs(each).max() for each in prices) or ONE
        self._unit = max(common_grain(each.grain() for each in prices) or ZERO, greatest / _FINEST_UNIT)
        self._ups, self._downs = (self._floats([each / self._unit for each in prices[side::2]]) for side in (0, 1))
        self._present = self._floats([term.present for term in problem.terms])
        self._ends = self._floats(problem.lows), self._floats(problem.highs)
        self._networks = {
            view: Network(self._count, {c: p for c, p in problem.audits.items() if view in problem.demands.views(c)})
            for view in views
        }
        self._views, self._knobs, self._penalty = views, self._floats(point), 0.0
        self.margin = 0.0
        """Twice the most that rounding the knobs can add to a gap."""
        groups = [claim for claim in problem.demands.claims if isinstance(claim, GroupClaim)]
        self.decomposition = Decomposition(problem, groups) if groups else None
        self._scale = float(np.abs(self._ups).sum()) or 1.0
        self.move_to(point, np.array(np.inf))

    def _floats(self, point: Point) -> Floats:
        return np.array([each.spread(self._count).floats() for each in point])

    def _tangent(self, view: View, point: Point) -> tuple[Floats, Floats]:
        """The chances, and their slopes in the view's own knobs."""
        value, slopes = self.problem.tangent(view, point)
        return value.floats(), self._floats([slopes[knob] for knob in self._views[view]])

    def move_to(self, point: Point, radius: Floats) -> None:
        self._point, self._centre = point, self._floats(point)
        self._tangents = {view: self._tangent(view, point) for view in self._views}
        self._lows = np.maximum(self._ends[0], self._centre - radius)
        self._highs = np.minimum(self._ends[1], self._centre + radius)

    def settle(self) -> Floats | None:
        if self.decomposition is None:
            return None if self._answer(np.zeros_like(self._knobs)) is None else self._knobs
        if (knobs := self.decomposition.settle(self._answer, self.margin)) is not None:
            self._knobs = knobs
        return knobs

    def _answer(self, prices: Floats) -> tuple[Floats, float] | None:
        """The cheapest knobs when each has a further price, and their own cost. Both are relative to all the costs."""
        self._knobs, self._penalty = self._knobs.copy(), 0.0
        if not all(self._settle(view, prices[own] * self._scale) for view, own in self._views.items()):
            return None
        return self._knobs, self._cost() / self._scale

    def _cost(self) -> float:
        moves = self._knobs - self._present
        return float((self._ups * moves.clip(min=0) - self._downs * moves.clip(max=0)).sum()) + self._penalty

    def _settle(self, view: View, further: Floats) -> bool:
        """Each knob has two segments, either side of its present value. A chance rises along the cheapest first."""
        own, network = self._views[view], self._networks[view]
        value, slopes = self._tangents[view]
        lows, highs, ups, downs = (
            self._lows[own],
            self._highs[own],
            self._ups[own] + further,
            self._downs[own] - further,
        )
        first, last = np.where(slopes < 0, [highs, lows], [lows, highs])
        middle = self._present[own].clip(lows, highs)
        moves = np.concatenate([middle - first, last - middle])
        prices = np.concatenate(np.where(slopes < 0, [-ups, downs], [-downs, ups]))
        penalty = np.inf if self.linear else PENALTY * self._scale
        rates = (prices / np.tile(np.abs(slopes).clip(_FLAT), (2, 1))).clip(-penalty, penalty)
        order = np.argsort(rates, axis=0, kind="stable")
        rates, lengths = (np.take_along_axis(x, order, axis=0) for x in (rates, moves * np.tile(slopes, (2, 1))))
        least = value + (slopes * (first - self._centre[own])).sum(axis=0)
        breaks = np.rint(np.cumsum([least, *lengths], axis=0) * GRID)
        ends, slopes_between = breaks, rates
        if not self.linear:
            ends = np.vstack([breaks[0] - GRID, breaks, breaks[-1] + GRID])
            slopes_between = np.pad(rates, ((1, 1), (0, 0)), constant_values=((-penalty, penalty), (0, 0)))
        if (chances := network.settle(ends, slopes_between, self.margin)) is None:
            return False
        widths = np.diff(breaks, axis=0)
        is_cheap = (rates < 0) | ((rates == 0) & (order < len(own)))
        shares = np.where(widths > 0, ((chances - breaks[:-1]) / widths.clip(1)).clip(0, 1), is_cheap)
        moves *= np.take_along_axis(shares, order.argsort(axis=0), axis=0)
        self._knobs[own] = first + moves[: len(own)] + moves[len(own) :]
        self._penalty += 0 if self.linear else penalty * np.abs(chances - chances.clip(*breaks[[0, -1]])).sum() / GRID
        return True

    def knob_values(self) -> Floats:
        return self._knobs

    def value(self) -> float:
        return self._cost() * to_float(self._unit)

    def restored(self, slack: float) -> Floats | None:
        """Knobs near the last whose true chances are those that the tangent promised, by Newton's method."""
        knobs = self._knobs.copy()
        for view, own in self._views.items():
            for _ in range(_NEWTON_STEPS):
                value, slopes = self._tangent(view, self.problem.near(knobs))
                if np.abs(error := self._networks[view].chances - value).max() < slack:
                    break
                steps = error / np.where(slopes == 0, np.inf, slopes)
                reached = (knobs[own] + steps).clip(self._ends[0][own], self._ends[1][own])
                # Each person uses one knob: a steep one with room, and if possible one that has changed already.
                has_changed = np.abs(knobs[own] - self._present[own]) > slack
                merit = np.abs(slopes) * (reached != knobs[own]) * (1 + has_changed)
                knobs[own] = np.where(np.arange(len(own))[:, None] == merit.argmax(axis=0), reached, knobs[own])
            else:
                return None
        return knobs

    def bound(self) -> mpq:
        """The Lagrangian bound of a linear problem, with the flows as multipliers. It holds whatever they are."""
        problem = self.problem
        pulls, limit = self.decomposition.relaxed(mpq(self._scale) * self._unit) if self.decomposition else ({}, ZERO)
        for view, network in self._networks.items():
            for claim, pairs, flows in network.carried():
                if not flows.size:
                    continue
                bits = 60 - int(flows.sum()).bit_length()
                multipliers, unit = np.rint(np.ldexp(flows, bits)).astype(np.int64), self._unit / mpq(2) ** bits
                net = np.zeros(self._count, dtype=np.int64)
                np.add.at(net, pairs, np.array([multipliers, -multipliers]))
                pulls[view] = Exact(net) * unit + pulls.get(view, 0)
                limit += (Exact(multipliers) * problem.audits[claim].allowed(pairs, round_up=True)).sum() * unit
        totals, slopes = Exact.of(0), [Exact.of(0)] * len(self._point)
        for view, pull in pulls.items():
            value, own = problem.tangent(view, self._point)
            totals, slopes = totals + pull * value, [a + pull * b for a, b in zip(slopes, own, strict=True)]
        for term, slope, at, low, high in zip(
            problem.terms, slopes, self._point, problem.lows, problem.highs, strict=True
        ):
            corners = low, term.present.maximum(low).minimum(high), high
            totals += reduce(Exact.minimum, (term.costs(x) + slope * (x - at) for x in corners))
        return totals.spread(self._count).sum() - limit

    def binding(self) -> Iterator[tuple[IndividualClaim, View, Rows]]:
        for view, network in self._networks.items():
            yield from ((claim, view, pairs) for claim, pairs, _ in network.carried())

    def as_program(self) -> Program:
        return Program(self.problem, self._point, linear=self.linear, pairs=self.binding())
