"""The rules for each kind of question. They are imported only when a model needs them, to keep start-up short."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, assert_never

from faircert.checker.finding import Finding, Step
from faircert.model.individual.claim import IndividualClaim
from faircert.model.questions import Question


class Rules(NamedTuple):
    proof_type: type[Step]
    confirm: Callable[[Any, Any], Finding]


def confirm(question: Question, proof: Step | None, reason: str = "the certificate holds no proof of it") -> Finding:
    """Derive the verdict and its figures from a proof, or raise `Rejected`."""
    if proof is None:
        return Finding("unknown", None, question.scope, reason=reason)
    return rules_for(question).confirm(question, proof)


def decide(question: Question, out_of_time: str) -> tuple[Step, Finding] | None:
    """The proof and its verdict, for a question on which a search would only repeat the checker's work."""
    if isinstance(question, IndividualClaim) and question.scope == "audit":
        from faircert.checker.individual.rules import audit

        return audit(question, out_of_time)
    return None


def rules_for(question: Question) -> Rules:
    match question:
        case IndividualClaim(people=None):
            from faircert.checker.individual import universal

            return Rules(universal.Proof, universal.confirm)
        case IndividualClaim():
            from faircert.checker.individual import rules as individual

            return Rules(individual.Proof, individual.confirm)
    # Other kinds of question are not even defined until a model has one.
    from faircert.model.groups.claim import GroupClaim

    match question:
        case GroupClaim():
            from faircert.checker.groups import rules as groups

            return Rules(groups.Proof, groups.confirm)
    from faircert.model.domain.claim import DomainClaim
    from faircert.model.domain.rows import RowsClaim
    from faircert.model.lottery.question import LotteryQuestion
    from faircert.model.selection.mechanisms import MechanismDesign, Pipeline
    from faircert.model.selection.online import OnlineQuestion

    match question:
        case LotteryQuestion():
            from faircert.checker.lottery import rules as lottery

            return Rules(lottery.Proof, lottery.confirm)
        case Pipeline():
            from faircert.checker.selection import pipeline

            return Rules(pipeline.Proof, pipeline.confirm)
        case MechanismDesign():
            from faircert.checker.selection import design

            return Rules(design.Proof, design.confirm)
        case OnlineQuestion():
            from faircert.checker.selection import online

            return Rules(online.Proof, online.confirm)
        case DomainClaim():
            from faircert.checker.domain import rules as domain

            return Rules(domain.Proof, domain.confirm)
        case RowsClaim():
            from faircert.checker.domain import rows

            return Rules(rows.Proof, rows.confirm)
        case _:
            assert_never(question)
