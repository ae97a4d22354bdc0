"""A problem as a linear program: exact if the problem is linear, and otherwise its tangent at some point.

Each chance that a claim compares is a variable, tied to the knobs by one row. So a claim's rows never change, and a
new tangent rewrites only those ties.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from fractions import Fraction
from typing import NamedTuple, TypeAlias

import numpy as np
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.exact import Exact, Floats, Rows
from faircert.core.linear import LinearProgram, Row
from faircert.core.numbers import ONE, ZERO, from_fraction
from faircert.core.surd import enclose
from faircert.model.groups.claim import GroupClaim
from faircert.model.groups.rates import Rate
from faircert.model.individual.claim import IndividualClaim
from faircert.repairs.edits import variant
from faircert.repairs.linear.problem import Point, RepairProblem, View, room_in
from faircert.solvers.highs import to_float
from faircert.solvers.lp import Session, Solution

PENALTY = 1000
"""What straying from a tangent costs, against 1 for the whole objective. It keeps every tangent program feasible."""
_MOST_CUTS = 2000
_NOISE = Fraction(1, 10**9)
Compared: TypeAlias = tuple[IndividualClaim, View, Rows]


class _Limit(NamedTuple):
    """A row that holds a claim's gap to a Lipschitz bound, which is irrational where `below` and `above` differ."""

    row: int
    claim: str
    below: mpq
    above: mpq
    room: mpq
    """The widest margin that leaves the row possible to meet."""


class _Tie(NamedTuple):
    variable: int
    row: int
    slack: Mapping[int, mpq]


class Program:
    def __init__(self, problem: RepairProblem, point: Point, *, linear: bool, pairs: Iterable[Compared] = ()) -> None:
        """`pairs` are those to start with, such as the ones that mattered in another program for the same claims."""
        self.problem, self.demands, self.linear, self._point = problem, problem.demands, linear, point
        self.session = Session(LinearProgram())
        self.session.set_option("primal_feasibility_tolerance", 1e-9)
        self.session.set_option("dual_feasibility_tolerance", 1e-9)
        # With one row for each pair, steepest-edge weights cost far more to keep than they save.
        self.session.set_option("simplex_dual_edge_weight_strategy", 0)
        self.session.set_option("simplex_scale_strategy", 0)
        self._scale = sum((abs(term.up).sum() for term in problem.terms), ZERO) or ONE
        self._tangents: dict[View, list[list[mpq]]] = {}
        self._ties: dict[tuple[View, int], _Tie] = {}
        self._rates: list[tuple[GroupClaim, Rate, _Tie]] = []
        self._limits: dict[object, _Limit] = {}
        self._compared: list[Compared] = []
        self._margins: dict[str, mpq] = {}
        self._cuts = 0
        self.knobs = [self._knob(*each) for each in zip(problem.start, problem.lows, problem.highs, strict=True)]
        self.totals = [] if problem.total is None else [self._total(each) for each in zip(*self.knobs, strict=True)]
        self._add_costs()
        individual = [claim for claim in self.demands.claims if isinstance(claim, IndividualClaim)]
        self._pairs = problem.audits
        self._designs = [claim for claim in individual if claim not in self._pairs]
        for claim in self.demands.claims:
            if isinstance(claim, GroupClaim):
                self._add_panels(claim)
        for each in pairs:
            self._compare(*each)

    def move_to(self, point: Point, radius: Floats) -> None:
        """Take the tangent at a new point, and keep each knob within its radius of there."""
        self._point, self._tangents = point, {}
        for (view, kind), tie in self._ties.items():
            self.session.set_row(tie.row, self._tie_row(view, kind, tie))
        for claim, rate, tie in self._rates:
            self.session.set_row(tie.row, self._rate_row(claim, rate, tie))
        for knob, variables in enumerate(self.knobs):
            reach = Exact(np.ceil(radius[knob] * 1e12).astype(np.int64), 10**12)
            lows = (point[knob] - reach).maximum(self.problem.lows[knob]).tolist()
            highs = (point[knob] + reach).minimum(self.problem.highs[knob]).tolist()
            for variable, low, high in zip(variables, lows, highs, strict=True):
                self.session.set_bounds(variable, low, high)

    def binding(self) -> list[Compared]:
        return self._compared

    def settle(self) -> Floats | None:
        """The knobs at the optimum in floating point, once no pair lacks its row. None if there is no optimum."""
        while self.session.run() == "optimal":
            clock.tick(f"solving with {len(self._limits):,} comparisons")
            knobs = self.knob_values()
            near = self.problem.near(knobs)
            if not (self._add_pairs(knobs, True) or self._add_pairs(knobs, False) or self._cut(near, self._designs)):
                return knobs
        return None

    def exact(self) -> tuple[Point | None, Solution]:
        """The exact optimum, which meets every individual claim unless the adversary never runs out of moves."""
        while True:
            self.settle()
            if (solution := self.session.exact()).point is None:
                return None, solution
            point = [Exact.from_numbers([solution.point[variable] for variable in each]) for each in self.knobs]
            if not self._cut(point, [*self._pairs, *self._designs], Fraction(0)):
                return point, solution

    def knob_values(self) -> Floats:
        values: Floats = self.session.point()[np.array(self.knobs)]
        return values

    def strayed(self, point: Point, knobs: Floats) -> float:
        """How far the true chances at a point are from the tangent's."""
        errors = (self.problem.chance(view, point).floats() - self._estimates(view, knobs) for view in self._tangents)
        return max((float(np.abs(each).max()) for each in errors), default=0.0)

    def rested_on(self, multipliers: Mapping[int, mpq]) -> tuple[list[str], int]:
        """The claims whose rows have a multiplier, and how many such rows there are."""
        used = [limit.claim for limit in self._limits.values() if multipliers.get(limit.row)]
        return list(dict.fromkeys(used)), len(used)

    def value(self) -> float:
        return self.session.value() * to_float(self._scale)

    def exact_value(self, variables: list[mpq]) -> mpq:
        return self.session.program.value(variables) * self._scale

    def bound(self, multipliers: Mapping[int, mpq], *, with_costs: bool = True) -> mpq | None:
        """What multipliers prove about the problem itself, with no margins and its Lipschitz bounds rounded up."""
        rows = list(self.session.program.rows)
        for limit in self._limits.values():
            rows[limit.row] = _limited(rows[limit.row], limit.above)
        usable = {i: m for i, m in multipliers.items() if (rows[i].low if m > 0 else rows[i].high) is not None}
        bound = replace(self.session.program, rows=rows).lower_bound(usable, with_costs=with_costs)
        return None if bound is None else bound * self._scale

    def leave_room(self, margins: Mapping[str, mpq]) -> None:
        """Hold these claims to less than they allow, so that they survive rounding."""
        self._margins = dict(margins)
        for limit in self._limits.values():
            row = _limited(self.session.program.rows[limit.row], self._with_margin(limit))
            self.session.set_row_bounds(limit.row, row.low, row.high)

    def _knob(self, start: Exact, low: Exact, high: Exact) -> list[int]:
        ends = (each.spread(len(start)).tolist() for each in (low, high))
        return [self.session.variable(*limits) for limits in zip(*ends, strict=True)]

    def _total(self, variables: tuple[int, ...]) -> int:
        return self.session.constrain(dict.fromkeys(variables, ONE), high=self.problem.total)

    def _add_costs(self) -> None:
        for term in self.problem.terms:
            columns = (each.spread(len(self.demands)).tolist() for each in (term.present, term.up, term.down))
            rows = []
            for kind, (present, *costs) in enumerate(zip(*columns, strict=True)):
                up, down = (self.session.variable(cost=cost / self._scale) for cost in costs)
                rows.append(Row({self._chance(term.view, kind): ONE, up: -ONE, down: ONE}, present, present))
            self.session.add_rows(rows)

    def _chance(self, view: View, kind: int) -> int:
        if not view.given and view.outcome in self.problem.direct:
            return self.knobs[self.problem.direct[view.outcome]][kind]
        if (view, kind) not in self._ties:
            variable = self.session.variable()
            signs = () if self.linear else (ONE, -ONE)
            tie = _Tie(variable, 0, {self.session.variable(high=None, cost=PENALTY * ONE): sign for sign in signs})
            self._ties[view, kind] = tie._replace(row=self.session.add_rows([self._tie_row(view, kind, tie)])[0])
        return self._ties[view, kind].variable

    def _tangent(self, view: View) -> list[list[mpq]]:
        """For each type: the value, the intercept, and then the slopes."""
        if view not in self._tangents:
            value, slopes = self.problem.tangent(view, self._point)
            intercept = value - sum((slope * x for slope, x in zip(slopes, self._point, strict=True)), Exact.of(0))
            self._tangents[view] = [each.spread(len(self.demands)).tolist() for each in (value, intercept, *slopes)]
        return self._tangents[view]

    def _tie_row(self, view: View, kind: int, tie: _Tie) -> Row:
        _, intercepts, *slopes = self._tangent(view)
        terms = {
            own[kind % len(own)]: -slope[kind] for own, slope in zip(self.knobs, slopes, strict=True) if slope[kind]
        }
        return Row({tie.variable: ONE, **terms, **tie.slack}, intercepts[kind], intercepts[kind])

    def _add_panels(self, claim: GroupClaim) -> None:
        variables = {}
        for rate in claim.rates:
            tie = _Tie(self.session.variable(), 0, {})
            tie = tie._replace(row=self.session.add_rows([self._rate_row(claim, rate, tie)])[0])
            variables[rate] = tie.variable
            self._rates += [(claim, rate, tie)] if claim.among else []
        for number, (highs, lows) in enumerate(claim.panels):
            top, bottom = self.session.variable(), self.session.variable()
            self.session.add_rows(Row({top: ONE, variables[rate]: -ONE}, ZERO) for rate in highs)
            self.session.add_rows(Row({variables[rate]: ONE, bottom: -ONE}, ZERO) for rate in lows)
            gap = Row({top: claim.factor, bottom: -ONE})
            self._limit((claim, number), claim.name, gap, (claim.tolerance, claim.tolerance), room_in(claim))

    def _rate_row(self, claim: GroupClaim, rate: Rate, tie: _Tie) -> Row:
        """With `among`, a rate is a ratio of two sums, and this is its tangent."""
        group, own = rate.group, self.demands.view_of(rate.scenario)
        types, codes = np.unique(self.demands.types[group.rows], return_inverse=True)
        weights = dict(zip(types.tolist(), group.cells.weights[group.positions].sums(codes, len(types)), strict=True))
        factors, level = {own: 1 / rate.base}, ZERO
        if claim.among and not self.linear:
            earlier = self.demands.view_of(claim.among)
            both, base = (sum((w * self._tangent(v)[0][k] for k, w in weights.items()), ZERO) for v in (own, earlier))
            base = base or rate.base
            factors, level = {own: 1 / base}, both / base
            factors[earlier] = factors.get(earlier, ZERO) - level / base
        terms = {
            self._chance(view, kind): -factor * w for view, factor in factors.items() for kind, w in weights.items()
        }
        return Row({tie.variable: ONE, **terms}, level, level)

    def _add_pairs(self, knobs: Floats, only_near: bool) -> bool:
        before = len(self._limits)
        for claim, pairs in self._pairs.items():
            for view in self.demands.views(claim):
                margin = float(self._margins.get(claim.name, ZERO))
                self._compare(claim, view, pairs.broken(self._estimates(view, knobs), margin, only_near=only_near))
        return len(self._limits) > before

    def _compare(self, claim: IndividualClaim, view: View, pairs: Rows) -> None:
        listed = sorted(set(zip(*np.sort(pairs, axis=0).tolist(), strict=True)))
        if not (fresh := [pair for pair in listed if (claim, view, pair) not in self._limits]):
            return
        self._compared.append((claim, view, ends := np.array(fresh).T))
        bounds = (self._pairs[claim].allowed(ends, round_up=up).spread(len(fresh)).tolist() for up in (False, True))
        for pair, allowed in zip(fresh, zip(*bounds, strict=True), strict=True):
            u, v = (self._chance(view, kind) for kind in pair)
            self._limit((claim, view, pair), claim.name, Row({u: ONE, v: -ONE}, ZERO), allowed)

    def _estimates(self, view: View, knobs: Floats) -> Floats:
        """Each type's chance as the program sees it."""
        _, intercepts, *slopes = self._tangent(view)
        chances: Floats = np.array(intercepts, dtype=float) + (np.array(slopes, dtype=float) * knobs).sum(axis=0)
        return chances

    def _cut(self, point: Point, claims: list[IndividualClaim], beyond: Fraction = _NOISE) -> bool:
        """Let `check` attack a point, and add a row against each counterexample. Says whether any was new."""
        case, before = self.demands.case, len(self._limits)
        edited = variant(case.model, self.problem.edit(point)) if claims else case.model
        for claim in claims if self._cuts < _MOST_CUTS else []:
            answer = case.answer(edited, claim.name)
            if answer.pair is None or answer.excess is None or answer.excess <= beyond:
                continue
            coins = {**answer.figures.get("witness", {}), **answer.figures.get("tie_break", {})}
            outcome = claim.event(answer.figures.get("tasks", ())).outcome
            people = [case.people.position(name) for name in answer.pair]
            moves = [{name: from_fraction(values[who]) for name, values in coins.items()} for who in answer.pair]
            key = claim, outcome, *people, *(tuple(each.items()) for each in moves)
            if key not in self._limits:
                views = [View(outcome, {name: Exact.of(p) for name, p in each.items()}) for each in moves]
                u, v = (self._chance(view, int(self.demands.types[p])) for view, p in zip(views, people, strict=True))
                self._limit(key, claim.name, Row({u: ONE, v: -ONE}), enclose(claim.lipschitz.between(*people)))
                self._cuts += 1
        return len(self._limits) > before

    def _limit(self, key: object, claim: str, gap: Row, allowed: tuple[mpq, mpq], room: mpq | None = None) -> None:
        limit = _Limit(len(self.session.program.rows), claim, *allowed, allowed[0] / 2 if room is None else room)
        self.session.add_rows([_limited(gap, self._with_margin(limit))])
        self._limits[key] = limit

    def _with_margin(self, limit: _Limit) -> mpq:
        return limit.below - min(self._margins.get(limit.claim, ZERO), limit.room)


def _limited(gap: Row, allowed: mpq) -> Row:
    """A row that has a lower limit holds the gap in both directions."""
    return Row(gap.terms, None if gap.low is None else -allowed, allowed)
