"""The methods for each kind of question. They are imported only when a model needs them, to keep start-up short."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, assert_never

from gmpy2 import mpq

from faircert.checker.finding import Step
from faircert.model.individual.claim import IndividualClaim
from faircert.model.questions import Question
from faircert.search.options import Options


class _Methods(NamedTuple):
    search: Callable[[Any, Options], Step]
    export: Callable[[Any, str], str]
    witness_columns: Callable[[Any, Any], dict[str, list[mpq]]] = lambda _question, _proof: {}


def search(question: Question, options: Options) -> Step:
    """A proof for the checker. If time runs out, it holds the bounds reached and the reason."""
    return _methods(question).search(question, options)


def export(question: Question, format: str) -> str:
    return _methods(question).export(question, format)


def witness_columns(question: Question, proof: Step) -> dict[str, list[mpq]]:
    """Each promised classifier of a counterexample, for everyone. Some questions have no such classifiers."""
    return _methods(question).witness_columns(question, proof)


def _methods(question: Question) -> _Methods:
    match question:
        case IndividualClaim(people=None):
            from faircert.search.individual import universal

            return _Methods(universal.search, universal.export, universal.witness_columns)
        case IndividualClaim():
            from faircert.search.individual import methods as individual

            return _Methods(individual.search, individual.export, individual.witness_columns)
    # Other kinds of question are not even defined until a model has one.
    from faircert.model.groups.claim import GroupClaim

    match question:
        case GroupClaim():
            from faircert.search.groups import methods as groups

            return _Methods(groups.search, groups.export, groups.witness_columns)
    from faircert.model.domain.claim import DomainClaim
    from faircert.model.domain.rows import RowsClaim
    from faircert.model.lottery.question import LotteryQuestion
    from faircert.model.selection.mechanisms import MechanismDesign, Pipeline
    from faircert.model.selection.online import OnlineQuestion

    match question:
        case LotteryQuestion():
            from faircert.search.lottery import methods as lottery

            return _Methods(lottery.search, lottery.export)
        case Pipeline():
            from faircert.search.selection import pipeline

            return _Methods(pipeline.search, pipeline.export, pipeline.witness_columns)
        case MechanismDesign():
            from faircert.search.selection import design

            return _Methods(design.search, design.export, design.witness_columns)
        case OnlineQuestion():
            from faircert.search.selection import online

            return _Methods(online.search, online.export)
        case DomainClaim():
            from faircert.search.domain import methods as domain

            return _Methods(domain.search, domain.export)
        case RowsClaim():
            from faircert.search.domain import rows

            return _Methods(rows.search, rows.export)
        case _:
            assert_never(question)
