"""The worst excess of an individual claim over all pairs of its people."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from faircert.checker.individual.joint.ranges import chance_range
from faircert.checker.individual.sweep.design import Design
from faircert.checker.individual.sweep.variation import Variation
from faircert.checker.splits import Split
from faircert.core import clock
from faircert.core.numbers import ZERO
from faircert.core.surd import Real
from faircert.model.individual.claim import IndividualClaim
from faircert.pairs.difference import Difference
from faircert.pairs.problem import Unfinished, Worst, WorstPairProblem
from faircert.pairs.walk import greatest

__all__ = ["Unfinished", "Worst", "sweep"]

_MOST_KEPT = 16


def sweep(
    claim: IndividualClaim, splits: Split | None, walked: list[WorstPairProblem] | None = None, incumbent: Real = ZERO
) -> Worst:
    """Exact if the claim's circuits are. Otherwise an upper bound, which `splits` make tighter.

    What it sets up is added to `walked`, so that people can be counted without building their tree again.
    It looks only for pairs that beat the incumbent, and if none does, that is the excess.
    """
    if not claim.is_score:
        return _sweep(claim, splits, [] if walked is None else walked, incumbent)
    unit = claim.widest_gap
    try:
        worst = _sweep(claim.on_unit_scale(), splits, [] if walked is None else walked, incumbent * (1 / unit))
    except Unfinished as stop:
        raise Unfinished(
            replace(stop.worst, excess=stop.worst.excess * unit), stop.bound and stop.bound * unit
        ) from None
    return replace(worst, excess=worst.excess * unit)


def _sweep(claim: IndividualClaim, splits: Split | None, walked: list[WorstPairProblem], incumbent: Real) -> Worst:
    worst, problems = Worst(incumbent), _problems(claim, splits)
    while problem := _next_problem(problems, worst):
        if len(walked) < _MOST_KEPT:
            walked.append(problem)
        try:
            worst = greatest(problem, worst)
        except Unfinished as stop:
            # A bound on one of a slot's sets of results says nothing about those still to come.
            is_last = not isinstance(problem, Design) or problem.tasks == list(claim.events)[-1]
            raise Unfinished(stop.worst, stop.bound if is_last else None) from None
        except clock.OutOfTime:
            raise Unfinished(worst, None) from None
    return worst


def _next_problem(problems: Iterator[WorstPairProblem], worst: Worst) -> WorstPairProblem | None:
    """Setting a problem up can run out of time too, and nothing that it reached is then about a pair of people."""
    try:
        return next(problems, None)
    except clock.OutOfTime:
        raise Unfinished(worst, None) from None


def _problems(claim: IndividualClaim, splits: Split | None) -> Iterator[WorstPairProblem]:
    if claim.whole_slot and claim.scope == "audit":
        yield Variation(claim)
    elif not claim.whole_slot and (ends := chance_range(claim.event())):
        yield Difference(ends[1], ends[0], claim.lipschitz, claim.rows)
    else:
        for tasks in claim.events:
            yield Design(claim, tasks, splits)
