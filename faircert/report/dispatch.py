"""The explanation of each kind of question."""

from __future__ import annotations

from typing import Any, assert_never

from faircert.checker.finding import Finding
from faircert.model.individual.claim import IndividualClaim
from faircert.model.questions import Question
from faircert.report.blocks import Explanation


def explain(question: Question, proof: Any, finding: Finding) -> Explanation:
    """`proof` is the one that the checker confirmed for this question."""
    match question:
        case IndividualClaim(people=None):
            from faircert.report.individual import universal

            return universal.explain(question, proof, finding)
        case IndividualClaim():
            from faircert.report.individual import claim as individual

            return individual.explain(question, proof, finding)
    # Other kinds of question are not even defined until a model has one.
    from faircert.model.groups.claim import GroupClaim

    match question:
        case GroupClaim():
            from faircert.report.groups import claim as groups

            return groups.explain(question, proof, finding)
    from faircert.model.domain.claim import DomainClaim
    from faircert.model.domain.rows import RowsClaim
    from faircert.model.lottery.question import LotteryQuestion
    from faircert.model.selection.mechanisms import MechanismDesign, Pipeline
    from faircert.model.selection.online import OnlineQuestion

    match question:
        case LotteryQuestion():
            from faircert.report.lottery import question as lottery

            return lottery.explain(question, proof, finding)
        case Pipeline():
            from faircert.report.selection import pipeline

            return pipeline.explain(question, proof, finding)
        case MechanismDesign():
            from faircert.report.selection import design

            return design.explain(question, proof, finding)
        case OnlineQuestion():
            from faircert.report.selection import online

            return online.explain(question, proof, finding)
        case DomainClaim():
            from faircert.report.domain import claim as domain

            return domain.explain(question, proof, finding)
        case RowsClaim():
            from faircert.report.domain import rows

            return rows.explain(question, proof, finding)
        case _:
            assert_never(question)
