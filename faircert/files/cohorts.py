"""`[cohorts.NAME]` sections, and which claims are questions about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Protocol, TypeAlias

import numpy as np

from faircert.core.errors import InputError, TooLarge, at, quoted, unknown_name
from faircert.core.exact import Mask, Rows, combine
from faircert.core.numbers import show, to_number
from faircert.files.context import Context
from faircert.files.documents import Number
from faircert.model import cohorts as model
from faircert.model.groups.claim import GroupClaim
from faircert.model.outcomes import Outcome
from faircert.model.questions import Claim, Question
from faircert.model.selection.mechanisms import Mechanism, Pipeline, Selected

_MECHANISM_KEYS = (
    *("classifier", "rank", "streams", "arrivals", "exact"),
    *("tickets", "rounds", "redraw", "overflow", "from"),
)
_MOST_SEATS = 10**9


class OpenCohort(model.Cohort, Protocol):
    """One whose claims ask whether a fair way to select it exists."""

    def questions(self, claims: Sequence[Claim], context: Context) -> Sequence[Question]: ...


Cohort: TypeAlias = Mechanism | OpenCohort


def read_cohorts(tables: Mapping[str, object], context: Context) -> dict[str, Cohort]:
    """Each is read after the one that it is drawn from. One whose chances are known also enters them in
    `context.classifiers`, as one more coin."""
    cohorts: dict[str, Cohort] = {}

    def cohort_named(name: str) -> Cohort:
        if name not in cohorts:
            raise unknown_name("cohort", name, tables)
        return cohorts[name]

    for last in tables:
        for name in _lineage(last, tables):
            if name not in cohorts:
                with context.warnings.at(f"cohorts.{name}"):
                    context.need_people("a cohort")
                    if isinstance(table := tables[name], Mapping) and "mechanism" in table:
                        from faircert.files.selection.mechanisms import read_mechanism

                        cohorts[name] = read_mechanism(name, table, context, cohort_named)
                    else:
                        cohorts[name] = _with_quotas(name, table, context)
    return {name: cohorts[name] for name in tables}


def _lineage(name: str, tables: Mapping[str, object]) -> list[str]:
    names = [name]
    while isinstance(table := tables[names[-1]], Mapping) and isinstance(source := table.get("from"), str):
        if source in names:
            cycle = " from ".join([*names[names.index(source) :], source])
            raise InputError(f"the cohorts form a cycle: {cycle}", "Remove one from.", f"cohorts.{names[-1]}: from")
        if source not in tables:
            break
        names.append(source)
    return names[::-1]


def _with_quotas(name: str, table: object, context: Context) -> OpenCohort:
    if isinstance(table, Mapping) and (keys := [key for key in _MECHANISM_KEYS if key in table]):
        raise InputError(f"{keys[0]} is for a cohort with a mechanism", "Name the mechanism, or remove this key.")
    from faircert.files.lottery.cohorts import read_lottery

    return read_lottery(name, table, context)


def read_size(size: Number, context: Context, *, may_exceed_people: bool = False) -> int:
    with at("size"):
        seats, count = to_number(size), len(context.people)
        if seats.denominator != 1 or not 1 <= seats <= (_MOST_SEATS if may_exceed_people else count):
            remedy = "Use a whole number from 1 to the number of people."
            raise InputError(f"cannot select {show(seats)} of {count:,} people", remedy)
    return int(seats)


def read_parties(columns: Sequence[str], context: Context, among: Mask | None = None) -> Rows:
    """A code that is equal for people who are selected together. An empty cell ties nobody."""
    people, everyone = context.people, np.arange(len(context.people))
    if not columns:
        return everyone
    tied = np.ones(len(people), dtype=bool) if among is None else among.copy()
    for fault in (fault for column in columns for fault in people.lookup(column).faults if fault.missing):
        tied &= ~fault.rows
    codes = combine((people.labels(column, tied).codes for column in columns), len(people))
    return np.where(tied, len(people) + codes, everyone)


def coins_for(claim: object, context: Context) -> AbstractContextManager[None]:
    """While a claim's table is read, let the names of cohorts stand for coins that are right for that claim."""
    if isinstance(claim, Mapping) and any(isinstance(each, Selected) for each in context.classifiers.values()):
        from faircert.files.selection.coins import independent_coins

        return independent_coins(claim, context)
    return nullcontext()


def _cohorts_in(outcome: Outcome, claim: Claim, cohorts: Mapping[str, Cohort]) -> list[Cohort]:
    """Those that it rests on. The rest of it must be independent of them."""
    names = outcome.names()
    coins = claim.scenarios[0].classifiers if isinstance(claim, GroupClaim) else claim.classifiers
    found = (part.cohort if isinstance(part := coins.get(name), Selected) else cohorts.get(name) for name in names)
    named = list({cohort.name: cohort for cohort in found if cohort is not None}.values())
    for cohort in named:
        if not isinstance(cohort, Mechanism):
            if len(named) > 1:
                cause = f"the outcome combines cohorts {named[0].name} and {named[1].name}, but {cohort.name} has no"
                raise InputError(f"{cause} mechanism that fixes its chances", "Make a claim on each.")
            continue
        for own in cohort.lineage[0].inputs:
            if own in names:
                raise InputError(
                    f"the outcome combines cohort {cohort.name} with its own classifier {own}, on which it depends",
                    "For a second, independent decision, define another classifier.",
                )
    return named


def _baselines(claim: Claim, cohorts: Mapping[str, Cohort]) -> list[Mechanism]:
    """The lotteries that a claim compares with. Their chances may turn out to have an error."""
    found = []
    for scenario in claim.scenarios if isinstance(claim, GroupClaim) else ():
        if "baseline" in scenario.label:
            with at("baseline"):
                found += _cohorts_in(scenario.outcome, claim, cohorts)
    return [each for each in found if isinstance(each, Mechanism) and each.method == "lottery"]


def _require_exact(question: Pipeline) -> None:
    try:
        inexact = question.inexact_coins()
        cause = f"the chances in cohort {quoted(inexact[0].cohort.name)} are rounded" if inexact else ""
    except TooLarge as error:
        cause = str(error)
    if cause:
        raise InputError(cause, "Set exact = true in that cohort.", "baseline")


def gather_questions(claims: Sequence[Claim], cohorts: Mapping[str, Cohort], context: Context) -> list[Question]:
    """The model's questions, in the order of their first claims. With no claims, each cohort with quotas is one."""
    questions: list[Question] = []
    open_cohorts = {name: cohort for name, cohort in cohorts.items() if not isinstance(cohort, Mechanism)}
    about: dict[str, list[Claim]] = {}
    for claim in claims:
        with at(f"claims.{claim.name}"):
            named = _cohorts_in(claim.outcome, claim, cohorts)
            baselines = _baselines(claim, cohorts)
            if mechanisms := [each for each in named if isinstance(each, Mechanism)]:
                from faircert.files.selection.mechanisms import question_on

                questions.append(question_on(claim, mechanisms, context))
            elif named:
                if baselines:
                    _require_exact(Pipeline(claim, baselines))
                about.setdefault(named[0].name, []).append(claim)
            else:
                questions.append(Pipeline(claim, baselines) if baselines else claim)
    for name, cohort in open_cohorts.items():
        if name in about or (not claims and cohort.method == "quotas"):
            questions += cohort.questions(about.get(name, []), context)
    order = {claim.name: position for position, claim in enumerate(claims)}
    return sorted(questions, key=lambda question: order.get(question.names[0], 0))
