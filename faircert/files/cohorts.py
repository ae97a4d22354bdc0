"""`[cohorts.NAME]` sections, and which claims are questions about them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Protocol

from faircert.files.context import Context
from faircert.model.errors import InputError
from faircert.model.system import Claim, Question


class Cohort(Protocol):
    def questions(self, claims: Sequence[Claim], context: Context) -> Sequence[Question]:
        """The questions that the claims on this cohort ask."""


def read_cohort(name: str, table: object, context: Context) -> Cohort:
    """A cohort whose chances are known also enters them in `context.classifiers`, as one more coin."""
    context.need_people("a cohort")
    if isinstance(table, Mapping) and "mechanism" in table:
        from faircert.files.mechanisms import read_mechanism

        return read_mechanism(name, table, context)
    from faircert.files.lotteries import read_lottery

    return read_lottery(name, table, context)


def gather_questions(claims: Sequence[Claim], cohorts: Mapping[str, Cohort], context: Context) -> list[Question]:
    """The model's questions, in the order of their first claims."""
    about: dict[str | None, list[Claim]] = {}
    for claim in claims:
        named = [name for name in claim.outcome.names() if name in cohorts]
        if len(named) > 1:
            cause = f"the outcome combines cohorts {named[0]} and {named[1]}, whose draws may depend on each other"
            raise InputError(cause, "Make a claim on each.", f"claims.{claim.name}")
        about.setdefault(named[0] if named else None, []).append(claim)
    questions: list[Question] = []
    for name, its_claims in about.items():
        questions += its_claims if name is None else cohorts[name].questions(its_claims, context)
    order = {claim.name: position for position, claim in enumerate(claims)}
    return sorted(questions, key=lambda question: order[question.names[0]])
