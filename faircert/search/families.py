"""Each family of question has a module of its name here, which is imported only when a model needs it."""

from __future__ import annotations

import importlib
from typing import Any

from gmpy2 import mpq

from faircert.checker.finding import Step
from faircert.model.system import Question
from faircert.search.options import Options


def _methods(question: Question) -> Any:
    return importlib.import_module(f"faircert.search.{question.family}")


def search(question: Question, options: Options) -> Step:
    """A proof for the checker. If time runs out, it holds the bounds reached and the reason."""
    proof: Step = _methods(question).search(question, options)
    return proof


def export(question: Question, format: str) -> str:
    return str(_methods(question).export(question, format))


def witness_columns(question: Question, proof: Step) -> dict[str, list[mpq]]:
    """Each promised classifier of a counterexample, for everyone. Some families have no such classifiers."""
    columns = getattr(_methods(question), "witness_columns", None)
    return columns(question, proof) if columns else {}
