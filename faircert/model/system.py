"""A whole model, with every name resolved and every formula evaluated."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from faircert.model.classifiers import Classifier
from faircert.model.metrics import Metric
from faircert.model.outcomes import Outcome, Slot
from faircert.model.people import People

Scope = Literal["audit", "design", "universal", "existence"]


class Question(Protocol):
    """One claim, or several that share one verdict."""

    @property
    def family(self) -> str:
        """The name of the modules in `search`, `checker` and `report` that handle it."""

    @property
    def names(self) -> tuple[str, ...]: ...

    @property
    def scope(self) -> Scope: ...


class Claim(Question, Protocol):
    """One `[claims.NAME]` section. Its outcome may name a cohort that has no coin, so circuits are built on demand."""

    @property
    def name(self) -> str: ...

    @property
    def outcome(self) -> Outcome: ...


@dataclass(frozen=True, eq=False)
class System:
    title: str
    people: People | None
    metrics: Mapping[str, Metric]
    classifiers: Mapping[str, Classifier]
    slots: Mapping[str, Slot]
    outcomes: Mapping[str, Outcome]
    cohorts: Mapping[str, object]
    questions: Sequence[Question]
    warnings: Sequence[str]
    dropped: int
    """Rows left out for missing cells."""
    digest: str
    """Identifies the model and its tables, whatever their layout, comments and paths."""
    files: Mapping[str, Path]
    """The tables that were read, by the names that the model gives them."""
