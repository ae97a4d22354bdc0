"""A whole model, with every name resolved and every formula evaluated."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from faircert.core.exact import Rows
from faircert.model.classifiers import Classifier
from faircert.model.outcomes import Outcome, Slot
from faircert.model.people import People
from faircert.pairs.metrics import Metric

if TYPE_CHECKING:
    from faircert.model.cohorts import Cohort
    from faircert.model.domain.predictors import Predictor
    from faircert.model.questions import Question

CERTIFICATE_FORMAT = 2
"""Of new certificates and receipts. An older one is checked by the rules of its own format."""

Scope = Literal["audit", "design", "domain", "universal", "existence"]


@dataclass(frozen=True, eq=False)
class System:
    title: str
    people: People | None
    metrics: Mapping[str, Metric]
    classifiers: Mapping[str, Classifier]
    slots: Mapping[str, Slot]
    outcomes: Mapping[str, Outcome]
    cohorts: Mapping[str, Cohort]
    questions: Sequence[Question]
    warnings: Sequence[str]
    notices: Sequence[str]
    """What a reader of the verdicts should know. Unlike warnings, a correct model can have them."""
    dropped_rows: Mapping[str, Rows]
    """For each claim, the table's rows that it lost to missing cells."""
    format: int
    """The certificate format by whose rules the model and its tables were read."""
    files: Mapping[str, Path]
    """The tables that were read, by the names that the model gives them."""
    assumptions: Sequence[str] = ("Different classifiers toss independent coins.",)
    predictors: Mapping[str, Predictor] = field(default_factory=dict)
    inputs: Mapping[str, Any] = field(default_factory=dict)
    """The tables and trained models that were read, by role: `people`, `people.join.1`, `metrics.merit`."""
    used_columns: Collection[str] = ()
    """The folded names of the people's columns that the model read."""
    compute_digest: Callable[[], str] = str
    parts: Sequence[System] = ()
    """If claims lack different people, the systems that they are really about. `people` is then everyone in any."""
    per_claim: Callable[[], System] | None = None
    """If claims share their dropped rows, builds the system in which each loses only those that it cannot use."""

    @cached_property
    def digest(self) -> str:
        """Identifies the model and its tables, whatever their layout, comments and paths."""
        return self.compute_digest()

    @cached_property
    def dropped(self) -> int:
        """How many rows some claim lost to missing cells."""
        return int(np.count_nonzero(np.bincount(np.concatenate([np.arange(0), *self.dropped_rows.values()]))))

    def of_claim(self, name: str) -> System:
        """The system whose people the claim's question numbers."""
        return next((part for part in self.parts if name in part.dropped_rows), self)

    def of_cohort(self, name: str) -> System:
        return next((part for part in self.parts if name in part.cohorts), self)
