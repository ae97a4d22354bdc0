"""`scores`: the nearest scores for known classifiers, or the most useful, under which the claims hold.

With one classifier in each outcome this is the linear program of Dwork, Hardt, Pitassi, Reingold and Zemel,
"Fairness Through Awareness". Where changed classifiers multiply each other, it is solved by successive tangents.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import cache, partial
from typing import Any

from gmpy2 import mpq

from faircert.core import clock
from faircert.core.exact import Exact
from faircert.core.numbers import ONE, ZERO, show
from faircert.model.outcomes import coin
from faircert.repairs.case import Case, NoRepair, Proposal, claims_named
from faircert.repairs.edits import Edit, operand, unused_column
from faircert.repairs.linear.problem import Demands, Point, RepairProblem, Term
from faircert.repairs.linear.solving import Found, local_optimum, optimum, program_for
from faircert.repairs.queues import evened
from faircert.repairs.shrinking import Shrunk, rewritten_scores, shrink
from faircert.report.blocks import listing

_SMALL = 400
"""With at most this many numbers to choose, every starting point is tried."""
_SECONDS_FOR_A_START = 10


def scores(case: Case) -> Proposal:
    case.need_people()
    known = [name for name in case.system.classifiers if case.given("classifiers", name, "scores") is not None]
    names = case.changeable(known, "known classifier", every_claim=bool(case.utility))
    selectors = {case.given("cohorts", cohort, "classifier") for cohort in case.system.cohorts}
    beside_cohorts = [name for name in names if name not in selectors]
    proposals = []
    if beside_cohorts and beside_cohorts != names:
        # A cohort's own classifier can only be shrunk. With it left alone, the others have a linear program.
        with suppress(NoRepair):
            case.changeable(beside_cohorts, "known classifier")
            proposals.append(_provided(_changing(case, beside_cohorts), [n for n in names if n in selectors]))
    with suppress(NoRepair, clock.OutOfTime) if proposals else nullcontext():
        proposals.append(_with_linked(case, names, _linked(case, names, known)))
    return min(proposals, key=lambda each: each.cost)


def _with_linked(case: Case, names: list[str], linked: list[str]) -> Proposal:
    if linked == names:
        return _changing(case, names)
    try:
        proposal = _changing(case, names)
    except NoRepair:
        return _changing(case, linked)
    return proposal if proposal.bound is None else _against_changing_more(case, proposal, names, linked)


def _linked(case: Case, names: list[str], known: list[str]) -> list[str]:
    """With the classifiers that share a claim with these. Changing one of them can make room in a claim that holds."""
    beside = {name for question in case.questions_on(names) for claim in question.names for name in case.uses(claim)}
    wider = [name for name in known if name in beside - case.baselines and (not case.only or name in case.only)]
    return names if wider == names else _linked(case, wider, known)


def _against_changing_more(case: Case, narrow: Proposal, names: list[str], linked: list[str]) -> Proposal:
    """An optimum for `names` is one for `linked` too if the claims that link them cost nothing."""
    others = [name for name in linked if name not in names]
    with suppress(NoRepair, clock.OutOfTime):
        relaxed = _changing(case.without(c for c in case.claims if set(case.uses(c)) & set(others)), names)
        if relaxed.bound is not None and narrow.bound is not None and relaxed.bound >= narrow.bound:
            return narrow
        if (wide := _changing(case, linked)).bound is not None or wide.cost < narrow.cost:
            return wide
    return _provided(narrow, others)


def _provided(proposal: Proposal, unchanged: list[str]) -> Proposal:
    quality = f"With {listing(unchanged)} left alone, {proposal.quality[0].lower()}{proposal.quality[1:]}"
    return replace(proposal, optimum="local", bound=None, quality=quality)


def _changing(case: Case, names: list[str]) -> Proposal:
    present = {name: case.system.classifiers[name].low for name in names}
    problem = _problem(case, present)
    baseline = shrink(
        case, present, {name: case.mean(p) for name, p in present.items()}, problem.demands.names, problem
    )
    best = _best(case, problem, present, baseline)
    if baseline is None:
        return best
    cost = _cost(case, present, baseline.scores)
    comparison = f"Shrinking toward the mean, by a factor of {show(baseline.factor)}, would cost {show(cost)}."
    figures = {**best.figures, "shrinking": {"factor": baseline.factor, "cost": cost}}
    return replace(best, quality=f"{best.quality} {comparison}", figures=figures)


def _best(case: Case, problem: RepairProblem, present: Mapping[str, Exact], baseline: Shrunk | None) -> Proposal:
    """By linear programming, unless shrinking is cheaper or is all that works."""
    shrunk = min(_by_shrinking(case, present, baseline, problem.demands), key=lambda each: each.cost, default=None)
    try:
        if not case.utility and not any(claim.name in case.failing for claim in problem.demands.claims):
            raise NoRepair("not_found", "a linear program would see nothing to change")
        if problem.is_linear():
            found = optimum(program_for(problem, problem.start, linear=True), f"scores for {listing(list(present))}")
            found = _nearest_as_useful(problem, found) if case.utility else found
        else:
            found = _local_optimum(problem, baseline, None if shrunk is None else shrunk.cost)
    except (NoRepair, clock.OutOfTime) as obstacle:
        if shrunk is not None:
            return shrunk
        if isinstance(obstacle, NoRepair) and obstacle.obstacle == "not_found":
            raise NoRepair("not_found", _why_not(problem.demands)) from None
        raise
    if shrunk is not None and shrunk.cost < found.cost:
        if found.bound is None:
            return shrunk
        # Shrinking was optimal too, and lost less to rounding.
        return replace(shrunk, optimum="global", bound=found.bound, quality=replace(found, cost=shrunk.cost).quality())
    new = {name: x[problem.demands.types] for name, x in zip(present, found.point, strict=True)}
    proposal = _proposal(case, present, new, problem.edit(found.point), found.quality())
    return replace(proposal, bound=found.bound, optimum=found.optimum)


def _nearest_as_useful(problem: RepairProblem, found: Found) -> Found:
    """A utility of 0 leaves a score free, and the linear program puts it anywhere. Move those as little as can be."""
    free = [term.up.equals(0) for term in problem.terms]
    if not any(each.any() for each in free):
        return found
    shares = problem.demands.totals(Exact.of(1))
    nearest = replace(
        problem,
        terms=[replace(term, up=shares, down=shares) for term in problem.terms],
        start=list(map(Exact.where, free, problem.start, found.point)),
        lows=list(map(Exact.where, free, problem.lows, found.point)),
        highs=list(map(Exact.where, free, problem.highs, found.point)),
    )
    with suppress(NoRepair, clock.OutOfTime):
        return replace(found, point=optimum(program_for(nearest, nearest.start, linear=True), "scores").point)
    return found


def _problem(case: Case, present: Mapping[str, Exact]) -> RepairProblem:
    utilities = {name: case.utility_of(name) for name in present} if case.utility else {}
    demands = Demands(case, list(present), [*present.values(), *utilities.values()])
    start = [p[demands.people].spread(len(demands)) for p in present.values()]
    terms = []
    for name, scores_now in zip(present, start, strict=True):
        worth = demands.totals(utilities.get(name, Exact.of(1)))
        terms.append(Term(demands.view(coin(name)), scores_now, -worth if utilities else worth, worth))
    circuit = cache(demands.circuit)

    def edit(point: Point) -> Edit:
        edits = Edit()
        for name, old, new in zip(present, start, point, strict=True):
            if not new.equals(old).all():
                edits |= _new_scores(case, name, new[demands.types])
        return edits

    return RepairProblem(
        demands,
        terms,
        start,
        lows=[Exact.of(0)] * len(start),
        highs=[Exact.of(1)] * len(start),
        chance=lambda view, point: demands.chance(view, circuit(view), dict(zip(present, point, strict=True))),
        edit=edit,
        direct={coin(name): knob for knob, name in enumerate(present)},
    )


def _new_scores(case: Case, name: str, values: Exact) -> Edit:
    """A group's rule changes for its own members only, so what others would get under it stays as it was."""
    column, by = unused_column(case.people, f"{name}_repaired"), case.given("classifiers", name, "by")

    def rewrite(rule: object, group: str | None) -> str:
        return column if group is None else f"{column} if col({by!r}) == {group!r} else {operand(rule)}"

    return Edit(rewritten_scores(case, name, rewrite), {column: values})


def _local_optimum(problem: RepairProblem, baseline: Shrunk | None, to_beat: mpq | None) -> Found:
    """From the present scores; then, if that is cheap or has not worked, from the shrunk ones and from the middle."""
    demands, found = problem.demands, list[Found]()
    shrunk = [[p[demands.people].spread(len(demands)) for p in baseline.scores.values()]] if baseline else []
    middle = [Exact.of(mpq(1, 2)).spread(len(demands))] * len(problem.start)
    is_small = len(demands) * len(problem.start) <= _SMALL
    with suppress(clock.OutOfTime):
        found += _one_at_a_time(problem) if is_small else ()
        for start in [problem.start, *shrunk, middle, *(each.point for each in found)]:
            if not is_small and any(to_beat is None or each.cost <= to_beat for each in found):
                break
            with suppress(clock.OutOfTime), clock.limit(_SECONDS_FOR_A_START if is_small else None):
                found += filter(None, [local_optimum(problem, start)])
            clock.tick()
    if not found:
        clock.tick()
        raise NoRepair("not_found", "no local optimum was reached")
    return min(found, key=lambda each: each.cost)


def _one_at_a_time(problem: RepairProblem) -> Iterator[Found]:
    """The optimum when only one classifier changes, so that being free to change more never costs more."""
    for free in range(len(problem.start)):
        lows, highs = (
            [ends[k] if k == free else now for k, now in enumerate(problem.start)]
            for ends in (problem.lows, problem.highs)
        )
        if (alone := replace(problem, lows=lows, highs=highs)).is_linear():
            with suppress(NoRepair):
                yield optimum(program_for(alone, alone.start, linear=True), "scores").with_bound(None)


def _by_shrinking(
    case: Case, present: Mapping[str, Exact], baseline: Shrunk | None, demands: Demands
) -> Iterator[Proposal]:
    """Where a claim gives the linear program no rows, as one on a cohort does, more constants are tried."""
    options = [baseline]
    if len(demands.claims) < len(demands.names):
        for target in (Exact.min, Exact.max, lambda _: ZERO, lambda _: ONE):
            options.append(shrink(case, present, {name: target(p) for name, p in present.items()}, demands.names))
    quality = "It is a local optimum among scores shrunk toward a constant: the factor is the greatest found to hold."
    yield from (_proposal(case, present, each.scores, each.edit, quality) for each in options if each)
    quality = (
        "It is a local optimum among scores that even out the chances along the queue: the factor is the greatest "
        "found to hold. Each score depends on the person's place in it."
    )
    for each in evened(case, present, partial(_new_scores, case), demands.names):
        yield _proposal(case, present, each.scores, each.edit, quality)


def _proposal(case: Case, old: Mapping[str, Exact], new: Mapping[str, Exact], edit: Edit, quality: str) -> Proposal:
    moves = {name: abs(new[name] - old[name]).spread(len(case.people)) for name in old}
    changed = {name: count for name, move in moves.items() if (count := int((move > 0).sum()))}
    figures: dict[str, Any] = {
        "classifiers": {
            name: {"people_changed": count, "mean_change": case.mean(moves[name]), "largest_change": moves[name].max()}
            for name, count in changed.items()
        }
    }
    if case.utility:
        figures["utility"] = sum((case.mean(case.utility_of(name) * new[name]) for name in new), ZERO)
        quality += f" The utility is {show(figures['utility'])} a person."
    summary = listing([f"{name} for {count:,} of {len(case.people):,} people" for name, count in changed.items()])
    measure = "utility lost" if case.utility else "mean change in scores"
    summary = f"new scores: {summary}" if changed else "no change"
    return Proposal(edit, summary, _cost(case, old, new), measure, "local", quality, figures=figures)


def _cost(case: Case, old: Mapping[str, Exact], new: Mapping[str, Exact]) -> mpq:
    losses = (case.utility_of(n) * (old[n] - new[n]) if case.utility else abs(old[n] - new[n]) for n in old)
    return sum(map(case.mean, losses), ZERO)


def _why_not(demands: Demands) -> str:
    modelled = {claim.name for claim in demands.claims}
    if others := [name for name in demands.names if name not in modelled]:
        return (
            f"faircert has no linear program for {claims_named(others)}, which a cohort or an adversary over "
            "whole groups decides. Only evened-out scores were tried, and check proves none, though others may be fair"
        )
    return "check proves neither the scores shrunk to their mean nor any that linear programming led to"
