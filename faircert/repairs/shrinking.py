"""Shrinking scores toward a constant: the repair that needs no cleverness, and the one to beat."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from gmpy2 import mpq

from faircert.core import clock
from faircert.core.exact import Exact, Rows
from faircert.core.numbers import ONE, ZERO, show, spell
from faircert.model.circuit import Circuit
from faircert.repairs.case import Case
from faircert.repairs.edits import Edit, Key, operand
from faircert.repairs.levels import highest
from faircert.repairs.linear.pairs import Pairs
from faircert.repairs.linear.problem import RepairProblem, View

_STEP = mpq(1, 10**6)
_SHORT = 10
_STEEPEST = 256


@dataclass(frozen=True)
class Shrunk:
    factor: mpq
    scores: Mapping[str, Exact]
    edit: Edit


def shrink(
    case: Case,
    scores: Mapping[str, Exact],
    targets: Mapping[str, mpq],
    claims: Sequence[str],
    problem: RepairProblem | None = None,
) -> Shrunk | None:
    """Each score keeps one share of its distance from its target: the greatest at which the claims hold.

    Bisection asks some twenty times. Given the `problem` of choosing these scores, it asks only about a few pairs.
    """
    targets = {name: each if len(spell(each)) <= _SHORT else round(each, 6) for name, each in targets.items()}

    def edit(factor: mpq) -> Edit:
        clock.tick(f"shrinking by a factor of {show(factor)}")
        values: dict[Key, str | mpq] = {}
        for name, target in targets.items():
            values |= rewritten_scores(case, name, lambda rule, _, target=target: _blend(rule, target, factor))  # type: ignore[misc]
        return Edit(values)

    def shrunk(factor: mpq, people: Rows | slice = slice(None)) -> dict[str, Exact]:
        return {name: (scores[name][people] - target) * factor + target for name, target in targets.items()}

    def greatest(claims: Iterable[str], top: mpq) -> mpq | None:
        holds = case.tester(claims)
        return highest(lambda factor: holds(edit(factor)), ZERO, top, _STEP) if holds(edit(ZERO)) else None

    audited = [claim.name for claim in problem.audits] if problem else []
    factor = greatest((claim for claim in claims if claim not in audited), ONE)
    if factor is not None and problem and audited:
        factor = _screened(problem, shrunk, factor)
        factor = factor if case.tester(claims)(edit(factor)) else greatest(claims, factor)
    return None if factor is None else Shrunk(factor, shrunk(factor), edit(factor))


def _screened(problem: RepairProblem, shrunk: Callable[[mpq, Rows], Mapping[str, Exact]], factor: mpq) -> mpq:
    """Lower the factor until the steepest pairs at it pass, and repeat with those that are steepest then."""
    demands = problem.demands

    def chances(view: View, circuit: Circuit, factor: mpq, people: Rows) -> Exact:
        return demands.chance(view, circuit, shrunk(factor, people), people)

    def lowered(pairs: Pairs, chance: Callable[[mpq, Rows], Exact]) -> mpq:
        values = chance(factor, demands.people).floats()
        if not (broken := pairs.some_broken(values)).size:
            return factor
        steepness = (values[broken[0]] - values[broken[1]]) / (pairs.estimates(broken) + 1e-15)
        steepest = broken[:, np.argsort(-steepness)[:_STEEPEST]]
        allowed, (us, vs) = pairs.allowed(steepest, round_up=True), demands.people[steepest]
        return highest(lambda f: bool((abs(chance(f, us) - chance(f, vs)) <= allowed).all()), ZERO, factor, _STEP)

    for claim, pairs in problem.audits.items():
        for view in demands.views(claim):
            chance = partial(chances, view, demands.circuit(view))
            while factor and (lower := lowered(pairs, chance)) < factor:
                factor = lower
    return factor


def rewritten_scores(case: Case, name: str, rewrite: Callable[[object, str | None], str | mpq]) -> dict[Key, str | mpq]:
    """New formulas for a known classifier, from each of its rules and that rule's group, if it goes by groups."""
    key = "classifiers", name, "scores"
    if isinstance(rules := case.given(*key), Mapping):
        return {(*key, group): rewrite(rule, group) for group, rule in rules.items()}
    return {key: rewrite(rules, None)}


def _blend(rule: object, target: mpq, factor: mpq) -> str | mpq:
    return f"{spell(target)} + {spell(factor)} * ({operand(rule)} - {spell(target)})" if factor else target
