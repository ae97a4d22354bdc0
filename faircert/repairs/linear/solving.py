"""From a problem to numbers that can be written down: short decimals, or fractions where only those are exact."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.exact import Exact, Floats
from faircert.core.numbers import ONE, ZERO, show, spell
from faircert.repairs.case import NoRepair, Optimum, claims_named
from faircert.repairs.levels import round_down
from faircert.repairs.linear import kernel
from faircert.repairs.linear.flow import Flow, separate_views
from faircert.repairs.linear.problem import Point, RepairProblem, Term
from faircert.repairs.linear.program import Program
from faircert.solvers.highs import to_float

_PLACES = (6, 8)
_SHORT = 10
_EXACT_ROWS = 5000
"""A larger program is solved exactly only if rounding fails."""
_FEW_TYPES = 500
_NEGLIGIBLE = 1e-6
_STEPS, _CALM = 60, 3
_RESTORED = 1e-10
_REACHES = (mpq(1, 10**4), ONE)
"""How far a correction may move a knob. A short reach keeps it from meeting new pairs one at a time."""


@dataclass(frozen=True)
class Found:
    """A point at which `check` proves every claim that the knobs bear on."""

    point: Point
    cost: mpq
    bound: mpq | None = None

    @property
    def optimum(self) -> Optimum:
        return "local" if self.bound is None else "global"

    def with_bound(self, bound: mpq | None) -> Found:
        return replace(self, bound=bound if bound is None or bound == self.cost else round_down(bound, mpq(1, 10**12)))

    def quality(self) -> str:
        if self.bound is None:
            return "It is a local optimum, since the problem is not linear."
        dual = f"the dual of its linear program shows that no cost below {show(self.bound)} is possible"
        if self.bound == self.cost:
            return f"It is optimal: {dual}."
        return f"It is optimal but for rounding, which adds at most {to_float(self.cost - self.bound):.1e}: {dual}."


class Vertex(NamedTuple):
    """A program's exact optimum, with the bound that its dual gives for the problem."""

    point: Point
    value: mpq
    bound: mpq | None


def program_for(problem: RepairProblem, point: Point, *, linear: bool) -> Program | Flow:
    """A small problem keeps the general program, whose optimum can be found exactly."""
    if len(problem.demands) > _FEW_TYPES and kernel.compiled() and (views := separate_views(problem, linear=linear)):
        flow = Flow(problem, views, point, linear=linear)
        if flow.decomposition or not linear:
            # Such an optimum is never short, so room for rounding is left from the start.
            flow.margin = float(_margin(problem, _PLACES[-1]))
        return flow
    return Program(problem, point, linear=linear)


def optimum(program: Program | Flow, what: str) -> Found:
    """The solution of a linear problem. `what` names the knobs, for the proof that no values will do."""
    knobs = program.settle()
    point = None
    bound: mpq | None
    if isinstance(program, Flow):
        if knobs is None:
            return optimum(program.as_program(), what)
        bound = program.bound()
    elif knobs is None or len(program.session.program.rows) <= _EXACT_ROWS:
        point, _, bound = least_cost(program, what)
    else:
        bound = _bound(program, {i: mpq(dual) for i, dual in enumerate(program.session.duals().tolist()) if dual})
    knobs = program.knob_values() if point is None else np.array([x.floats() for x in point])
    found = _written(program, knobs, point, to_float(bound, program.value()) + _NEGLIGIBLE)
    if found is None:
        raise NoRepair("not_found", f"the linear program's optimum leads to no {what} that check proves")
    return found.with_bound(bound)


def least_cost(program: Program, what: str) -> Vertex:
    """Raises `NoRepair`, with a proof if the multipliers give one."""
    point, solution = program.exact()
    if point is not None and solution.point is not None:
        return Vertex(point, program.exact_value(solution.point), _bound(program, solution.multipliers))
    proof = program.bound(solution.multipliers, with_costs=False) if solution.status == "infeasible" else None
    if proof is None or proof <= 0:
        raise NoRepair("not_found", f"the linear program for the {what} could not be settled")
    raise _impossible(program, solution.multipliers, what)


def _impossible(program: Program, multipliers: Mapping[int, mpq], what: str) -> NoRepair:
    claims, count = program.rested_on(multipliers)
    return NoRepair(
        "impossible",
        f"no {what} meet {claims_named(claims)}: multipliers on {count:,} comparison{'s' * (count != 1)} add up to a "
        "contradiction, checked in exact arithmetic",
    )


def _bound(program: Program, multipliers: Mapping[int, mpq]) -> mpq | None:
    bound = program.bound(multipliers)
    return max(bound or ZERO, ZERO) if min(program.session.program.costs) >= 0 else bound


def local_optimum(problem: RepairProblem, start: Point) -> Found | None:
    """By successive linear programs."""
    program = program_for(problem, start, linear=False)
    if (knobs := _descend(program, start, 1.0, 1e-7)) is None:
        return None
    return _written(program, knobs, None, program.value() + max(10 * _NEGLIGIBLE, abs(program.value()) * 5e-3))


def _descend(program: Program | Flow, point: Point, reach: float, slack: float) -> Floats | None:
    """Follow tangents. A knob that turns back is given less room, so that the steps die out."""
    knobs = np.array([x.floats() for x in point])
    radius, last, value, calm = np.full(knobs.shape, reach), np.zeros(knobs.shape), np.inf, 0
    for _ in range(_STEPS):
        program.move_to(point, radius)
        if (reached := program.settle()) is None:
            return None
        step, knobs, point = reached - knobs, reached, program.problem.near(reached)
        gain, value = abs(value - program.value()), program.value()
        clock.tick(f"the cost is {value:.6g}")
        calm = calm + 1 if gain < 1e-9 + 1e-4 * abs(value) else 0
        if np.abs(step).max() < 1e-9 or (
            calm and isinstance(program, Program) and program.strayed(point, knobs) < slack
        ):
            break
        # Among thousands of people someone is always turning back, long after the cost has stopped falling.
        if calm >= _CALM and isinstance(program, Flow) and (restored := program.restored(_RESTORED)) is not None:
            return restored
        at_limit = np.abs(step) > 0.99 * radius
        radius = np.where(
            step * last < -1e-18, np.abs(step) / 3, np.where(at_limit & (step * last > 0), radius * 2, radius)
        )
        radius, last = radius.clip(1e-6, reach), np.where(np.abs(step) > 1e-9, step, last)
    return knobs


def _written(program: Program | Flow, knobs: Floats, exact: Point | None, good_enough: float) -> Found | None:
    """The most readable point whose cost is good enough, or else the cheapest."""
    best: Found | None = None
    for point in _flow_candidates(program, knobs) if isinstance(program, Flow) else _candidates(program, knobs, exact):
        cost = program.problem.cost(point)
        if best is None or cost < best.cost:
            best = Found(point, cost)
        if cost <= good_enough:
            break
    return best


def _flow_candidates(flow: Flow, knobs: Floats) -> Iterator[Point]:
    """Potentials are sums of the problem's own numbers. If those are long, rounding is all but sure to need room."""
    problem = flow.problem
    if not flow.margin:
        if _is_short(problem, vertex := problem.near(knobs)) and not _unproved(problem, vertex):
            yield vertex
        flow.margin = float(_margin(problem, _PLACES[-1]))
        knobs = knobs if (moved := flow.settle()) is None else moved
    point = _rounded(problem, knobs, _PLACES[-1])
    yield from _corrected(flow, point) if _unproved(problem, point) else [point]
    if flow.linear:
        yield from _exact_candidate(flow.as_program(), None)


def _candidates(program: Program, unrounded: Floats, exact: Point | None) -> Iterator[Point]:
    problem = program.problem
    if exact is not None and _is_short(problem, exact) and not _unproved(problem, exact):
        yield exact
    for places in _PLACES:
        point, failed = _with_room(program, unrounded, places)
        if not failed:
            yield point
        else:
            yield from _corrected(program, point)
    if program.linear:
        yield from _exact_candidate(program, exact)


def _exact_candidate(program: Program, exact: Point | None) -> Iterator[Point]:
    program.leave_room({})
    if (exact := exact or program.exact()[0]) is not None and not _unproved(program.problem, exact):
        yield exact


def _margin(problem: RepairProblem, places: int) -> mpq:
    return mpq(2 * len(problem.start), 10**places)


def _with_room(program: Program, knobs: Floats, places: int) -> tuple[Point, list[str]]:
    """Round; give a margin to each claim that this breaks; solve again. Returns the claims that still fail."""
    problem, margins = program.problem, dict[str, mpq]()
    margin = _margin(problem, places)
    while True:
        point = _rounded(problem, knobs, places)
        if (failed := _unproved(problem, point)) and not margins.keys() >= set(failed):
            program.leave_room(margins := margins | dict.fromkeys(failed, margin))
            moved = (
                program.settle()
                if program.linear
                else _descend(program, program.problem.near(knobs), 1e-3, 0.1**places / 4)
            )
            if moved is not None:
                knobs = moved
                continue
        return point, failed


def _rounded(problem: RepairProblem, knobs: Floats, places: int) -> Point:
    """Rounding keeps order and whole steps, so a limit on a difference survives if it is a whole number of steps."""
    grid = [Exact(np.floor(values * 10**places + 0.3).astype(np.int64), 10**places) for values in knobs]
    unmoved = [np.abs(values - start.floats()) < 1e-9 for values, start in zip(knobs, problem.start, strict=True)]
    return problem.within(list(map(Exact.where, unmoved, problem.start, grid)))


def _corrected(program: Program | Flow, point: Point) -> Iterator[Point]:
    """Equalities leave no room to round in. The nearest exact solution is a vertex, so few knobs become fractions."""
    problem, everything = program.problem, range(len(point))
    terms = [Term(term.view, problem.chance(term.view, point), Exact.of(1), Exact.of(1)) for term in problem.terms]
    choices = [everything, *([knob] for knob in everything if len(point) > 1 and not program.linear)]
    for reach, free in itertools.product(_REACHES, choices):
        lows = [(x - reach * (k in free)).maximum(problem.lows[k]) for k, x in enumerate(point)]
        highs = [(x + reach * (k in free)).minimum(problem.highs[k]) for k, x in enumerate(point)]
        nearest = replace(problem, terms=terms, start=point, lows=lows, highs=highs)
        if nearest.is_linear():
            correction = Program(nearest, point, linear=True, pairs=program.binding())
            if (exact := correction.exact()[0]) is not None and not _unproved(problem, exact):
                yield exact
                return


def _is_short(problem: RepairProblem, point: Point) -> bool:
    moved = (x[~x.equals(start)] for x, start in zip(point, problem.start, strict=True))
    return all(len(spell(value)) <= _SHORT for values in moved for value in set(values.tolist()))


def _unproved(problem: RepairProblem, point: Point) -> list[str]:
    return problem.demands.case.unproved(problem.demands.names, problem.edit(point))
