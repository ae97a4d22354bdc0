"""What may be chosen, what it costs, and which claims it must meet."""

from __future__ import annotations

import random
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

import numpy as np
from gmpy2 import mpq

from faircert.api.verdicts import select
from faircert.core.exact import Exact, Floats, Rows, combine
from faircert.core.numbers import ONE, ZERO
from faircert.model.circuit import Circuit
from faircert.model.classifiers import Known, Promised
from faircert.model.groups.claim import GroupClaim
from faircert.model.groups.rates import Rate, Scenario
from faircert.model.individual.claim import IndividualClaim
from faircert.model.outcomes import Outcome
from faircert.model.questions import Question
from faircert.model.selection.mechanisms import Pipeline
from faircert.repairs.case import Case, arbitrary
from faircert.repairs.edits import Edit, variant
from faircert.repairs.linear.pairs import Pairs

Point: TypeAlias = Sequence[Exact]
"""For each knob, a value for each type of person, or one value for all."""
Claim: TypeAlias = IndividualClaim | GroupClaim

_NUDGE = mpq(1, 10**9)


@dataclass(frozen=True, eq=False)
class View:
    """The chance of an outcome, with some coins held at given scores: an adversary's, or another group's rules."""

    outcome: Outcome
    given: Mapping[str, Exact] = field(default_factory=dict)


class Demands:
    """The claims that some parts bear on, and the types of people that those claims can tell apart.

    Where the problem is linear, nothing is lost by treating the people of one type alike: their mean would do as well.
    """

    def __init__(self, case: Case, parts: Sequence[str], more_features: Iterable[Exact] = ()) -> None:
        self.case = case
        questions = case.questions_on(parts)
        self.names = [question.names[0] for question in questions]
        self.claims = [q for q in map(_plain, questions) if isinstance(q, Claim) and _is_personal(case, q, parts)]
        """Those that become rows. The rest can only be checked afterwards."""
        self._plain: dict[Outcome, View] = {}
        self._scenarios: dict[Scenario, View] = {}
        features = [codes for claim in self.claims for codes in self._features(claim)]
        self.types = combine([*features, *(values.ranks() for values in more_features)], len(case.people))
        self.people: Rows = np.unique(self.types, return_index=True)[1]
        """One of each type."""

    def __len__(self) -> int:
        return len(self.people)

    def view(self, outcome: Outcome) -> View:
        return self._plain.setdefault(outcome, View(outcome))

    def view_of(self, scenario: Scenario) -> View:
        usual = self.case.system.classifiers
        given = {n: p.scores for n, p in scenario.parts.items() if isinstance(p, Known) and p is not usual.get(n)}
        return self._scenarios.setdefault(
            scenario, View(scenario.outcome, given) if given else self.view(scenario.outcome)
        )

    def views(self, claim: Claim) -> list[View]:
        if isinstance(claim, IndividualClaim):
            return [self.view(circuit.outcome) for circuit in claim.events.values()]
        return [self.view_of(scenario) for scenario in claim.scenarios]

    def totals(self, values: Exact) -> Exact:
        """Each type's part in the mean of a value that everyone has."""
        return Exact.from_numbers((self.case.weights * values).sums(self.types, len(self)))

    def weights_in(self, rate: Rate) -> Exact:
        """Each type's weight in a rate's group."""
        group = rate.group
        return Exact.from_numbers(group.cells.weights[group.positions].sums(self.types[group.rows], len(self)))

    def chance(
        self, view: View, circuit: Circuit, chosen: Mapping[str, Exact] | None = None, people: Rows | None = None
    ) -> Exact:
        """For each type, or else for `people`, with `chosen` scores where the view gives none."""
        people = self.people if people is None else people
        known = {name: coin.scores for name, coin in circuit.coins.items() if isinstance(coin, Known)}
        values = {name: scores[people] for name, scores in known.items()} | dict(chosen or {})
        values |= {name: scores[people] for name, scores in view.given.items()}
        return Exact.of(circuit.probability(values)).spread(len(people))

    def circuit(self, view: View, outcome: Outcome | None = None) -> Circuit:
        given = {name: Known(name, scores) for name, scores in view.given.items()}
        return Circuit(outcome or view.outcome, {**self.case.system.classifiers, **given})

    def _features(self, claim: Claim) -> Iterator[Rows]:
        count = len(self.case.people)
        cells = np.zeros(count, dtype=np.intp)
        cells[claim.rows] = 1 + (claim.cells.codes if isinstance(claim, GroupClaim) else 0)
        yield cells
        if isinstance(claim, IndividualClaim):
            yield from (codes for metric, _ in claim.lipschitz.weights for codes in metric.features())
        for scenario in claim.scenarios if isinstance(claim, GroupClaim) else [claim]:
            added = Circuit(scenario.outcome, scenario.parts).coins.values()
            yield from (coin.scores.ranks() for coin in added if isinstance(coin, Known))
            slots = {node.slot for node in scenario.outcome.walk() if node.slot}
            yield from (weights.ranks() for slot in slots for weights in slot.numbers)
            for part in scenario.parts.values():
                if isinstance(part, Promised):
                    yield from [np.arange(count)] if part.parity else part.features()
                else:
                    yield part.scores.ranks()


def room_in(claim: GroupClaim) -> mpq:
    """The widest margin that leaves the claim possible to meet."""
    return (claim.tolerance + 1 - claim.factor) / 2 if claim.kind == "parity" else ONE


def _plain(question: Question) -> Question:
    """A cohort whose chances are known exactly is one more coin."""
    return question.finest.claim if isinstance(question, Pipeline) and not question.finest.inexact_coins() else question


def _is_personal(case: Case, claim: Claim, parts: Sequence[str]) -> bool:
    """Whether each person's chance follows from what is chosen for that person alone."""
    cohorts = [name for name in case.uses(claim.name) if name in case.system.cohorts]
    if any(
        name not in case.system.classifiers or case.given("cohorts", name, "classifier") in parts for name in cohorts
    ):
        return False
    if isinstance(claim, IndividualClaim):
        return True
    slots = {node.slot for scenario in claim.scenarios for node in scenario.outcome.walk() if node.slot}
    is_open = any(slot.rule == "any" and slot.name not in parts for slot in slots)
    return not is_open and all(isinstance(part, Known) for part in claim.parts.values())


@dataclass(frozen=True)
class Term:
    """What it costs to move each type's chance up or down from where it is."""

    view: View
    present: Exact
    up: Exact
    down: Exact

    def costs(self, chances: Exact) -> Exact:
        change = chances - self.present
        return self.up * change.maximum(0) - self.down * change.minimum(0)


@dataclass(frozen=True, eq=False)
class RepairProblem:
    demands: Demands
    terms: Sequence[Term]
    start: Point
    lows: Point
    highs: Point
    chance: Callable[[View, Point], Exact]
    edit: Callable[[Point], Edit]
    total: mpq | None = None
    """The most that one person's knobs may add up to."""
    direct: Mapping[Outcome, int] = field(default_factory=dict)
    """Outcomes whose chance is one knob itself."""

    def cost(self, point: Point) -> mpq:
        return sum((term.costs(self.chance(term.view, point)).sum() for term in self.terms), ZERO)

    @cached_property
    def audits(self) -> dict[IndividualClaim, Pairs]:
        """The individual claims that hold no promised part once the knobs are set."""
        demands = self.demands
        claims = [claim for claim in demands.claims if isinstance(claim, IndividualClaim)]
        if any(claim.scope != "audit" for claim in claims):
            edited = variant(demands.case.model, self.edit(self.start))._system
            claims = [claim for claim in claims if "audit" in (claim.scope, select(edited, claim.name)[0].scope)]
        return {claim: Pairs(claim, demands.types, demands.people) for claim in claims}

    def near(self, knobs: Floats) -> Point:
        """A point within the bounds, at 12 places."""
        return self.within([Exact(np.rint(values * 1e12).astype(np.int64), 10**12) for values in knobs])

    def within(self, point: Point) -> Point:
        """A point that rounding may have pushed outside its limits, moved back."""
        kept = [x.maximum(low).minimum(high) for x, low, high in zip(point, self.lows, self.highs, strict=True)]
        for knob in range(len(kept)) if self.total is not None else ():
            over = (sum(kept, Exact.of(0)) - (self.total or ZERO)).maximum(0)
            kept[knob] = (kept[knob] - over).maximum(self.lows[knob])
        return kept

    def tangent(self, view: View, point: Point) -> tuple[Exact, list[Exact]]:
        """The chance and its slope in each knob, which is exact unless a classifier is run more than once."""
        value = self.chance(view, point)
        nudged = ([x + _NUDGE if i == knob else x for i, x in enumerate(point)] for knob in range(len(point)))
        return value, [(self.chance(view, each) - value) / _NUDGE for each in nudged]

    def is_linear(self) -> bool:
        """Whether every rate and chance is affine in the knobs that can move, tested at an arbitrary point."""
        if self.demands.case.given("coins"):
            # Dependent coins make a chance piecewise linear, and one point could miss the bend.
            return False
        source = random.Random(0)
        far = [low + (high - low) * arbitrary(source) for low, high in zip(self.lows, self.highs, strict=True)]
        near = [low + (high - low) * arbitrary(source) for low, high in zip(self.lows, self.highs, strict=True)]
        middle = [(a + b) / 2 for a, b in zip(near, far, strict=True)]
        for claim in self.demands.claims:
            for plain in self.demands.views(claim):
                open_coins = self.demands.circuit(plain).promised
                view = View(
                    plain.outcome, {name: Exact.of(arbitrary(source)) for name in open_coins} | dict(plain.given)
                )
                if not (self.chance(view, near) + self.chance(view, far)).equals(self.chance(view, middle) * 2).all():
                    return False
            if isinstance(claim, GroupClaim) and claim.among:
                earlier = self.demands.view_of(claim.among)
                if not self.chance(earlier, near).equals(self.chance(earlier, far)).all():
                    return False
        return True
