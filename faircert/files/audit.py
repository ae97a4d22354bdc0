"""The model behind `audit`, written from a table, its stages and its group columns."""

from __future__ import annotations

import ast
import itertools
import keyword
import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from faircert.core.aggregates import AGGREGATES
from faircert.core.columns import Column, fold, value_key
from faircert.core.errors import InputError, at, quoted
from faircert.core.syntax import parse
from faircert.files.build import build
from faircert.files.documents import validate
from faircert.files.expressions import GATES
from faircert.files.model import Model
from faircert.files.people import joined_table, read_people
from faircert.files.schema import PeopleSection
from faircert.files.sources import Sources

_YES_OR_NO = {"", "0", "1", "yes", "no", "y", "n"}
_NO_GROUP = (
    *("?", "n/a", "unknown", "undisclosed", "not disclosed", "not specified", "not stated"),
    *("declined", "decline to self-identify", "prefer not to say", "prefer not to answer"),
    *("decline to state", "decline to answer", "i do not wish to answer", "i don't wish to answer"),
)
_MOST_COLUMNS_IN_PAIRS = 3
_MOST_NAMED_VALUES = 8


class AuditStage(NamedTuple):
    name: str
    text: str
    """As the user wrote it."""
    formula: str
    """For each person, whether or not they reached this stage."""
    of_rows: str | None
    """With `one_per`: the formula that any one of a person's rows must meet."""


class AuditWriter:
    """Adds sections to a model that has only people. It looks at their table, which is read once."""

    def __init__(self, model: Model) -> None:
        self._model, self._sources = model, Sources(model._folder)
        self._people = model._document.setdefault("people", {})
        with at("people"):
            self._section = validate(self._people, PeopleSection)
        self._table = joined_table(self._section, self._sources, model._table)
        self._of_rows: dict[str, str] = {}
        self.stages: list[AuditStage] = []

    def add_stage(self, text: str, name: str | None = None) -> None:
        """`text` may begin with `NAME:`. Only those who passed the earlier stages need a value."""
        if name is None and not self._is_column(text) and (named := re.fullmatch(r"\s*(\w+)\s*:(.*)", text, re.DOTALL)):
            name, text = named[1], named[2].strip()
        name = self._stage_name(name or (text if self._is_column(text) else ""))
        with at(f"outcome {quoted(text)}"):
            formula = self.decision(text, f"passed_{name}")
        reached = " and ".join(_bracketed(stage.formula) for stage in self.stages)
        self._model.classifier(name, scores=f"{_bracketed(formula)} if {reached} else 0" if reached else formula)
        self.stages.append(AuditStage(name, text, formula, self._of_rows.get(formula)))

    def _stage_name(self, wanted: str) -> str:
        name = re.sub(r"\W+", "_", unicodedata.normalize("NFKC", wanted)).strip("_")
        if not name.isidentifier():
            name = f"stage_{len(self.stages) + 1}"
        while keyword.iskeyword(name) or name in GATES or any(stage.name == name for stage in self.stages):
            name += "_"
        return name

    def decision(self, text: str, label: str) -> str:
        """A formula for each person, from a column of yes and no or from a formula.

        With `one_per`, one without aggregates holds for a person if it holds for any of their rows.
        """
        formula = _as_formula(text) if self._is_column(text) else text
        if text in self._table and self._odd_values(self._table.column(text)):
            self._require_yes_or_no(text)
        if not self._section.one_per:
            return formula
        source, keys = parse(formula), {fold(_as_formula(key)) for key in self._section.one_per}
        calls = [node for node in ast.walk(source.tree) if isinstance(node, ast.Call)]
        aggregates = [call for call in calls if source.text(call.func) in AGGREGATES]
        if not aggregates:
            name = self._derived(f"highest({formula}, {', '.join(map(_as_formula, self._section.one_per))})", label)
            self._of_rows[name] = formula
            return name
        is_over_rows = any(fold(source.text(each)) in keys for call in aggregates for each in call.args)
        return self._derived(formula, label) if is_over_rows else formula

    def date(self, text: str) -> str:
        return f"date({_as_formula(text) if self._is_column(text) else text})"

    def _derived(self, formula: str, name: str) -> str:
        while self._is_column(name):
            name += "_"
        self._people.setdefault("columns", {})[name] = formula
        return name

    def _is_column(self, text: str) -> bool:
        return text in self._table or fold(text) in map(fold, self._people.get("columns", {}))

    def _odd_values(self, column: Column) -> bool:
        return not _YES_OR_NO.union(value_key(str(each)) for each in self._section.missing).issuperset(column.keys)

    def _require_yes_or_no(self, name: str) -> None:
        """A score must not pass for a decision. Rows that `where` removes may hold anything."""
        people = read_people(self._section, self._sources, self._model._table).people
        column = people.lookup(name).column if self._section.where is not None else self._table.column(name)
        if not self._odd_values(column):
            return
        values, formula = [value for value in column.values.names if value], _as_formula(name)
        listed = ", ".join(map(quoted, values[:_MOST_NAMED_VALUES]))
        more = f" and {len(values) - _MOST_NAMED_VALUES:,} more" * (len(values) > _MOST_NAMED_VALUES)
        example = " or ".join(f'"{formula} == {value!r}"' for value in values[:2])
        if len(values) > 2 and (column.numbers[1] | column.holds({""})).all():
            example = f'"{formula} >= {values[0]}", or "{formula} > median({formula})" for a scoring rate'
        remedy = f"Write a formula that says which count as yes, such as {example}."
        raise InputError(f"the column holds {listed}{more}, which are not just yes and no", remedy)

    def add_claims(self, groups: Sequence[str], keys: Mapping[str, Any]) -> None:
        """One for each column, and one for each intersection. Above three columns, only for that of them all."""
        groups = list({fold(column): column for column in groups}.values())
        sizes = range(1, len(groups) + 1) if len(groups) <= _MOST_COLUMNS_IN_PAIRS else (1, len(groups))
        reference, outcome = keys["reference"], " and ".join(stage.name for stage in self.stages)
        if isinstance(reference, Mapping) and (stray := set(map(fold, reference)) - set(map(fold, groups))):
            cause = f"{quoted(min(stray))} is not one of the group columns"
            raise InputError(cause, f"Name a value of {' or '.join(groups)}.", "reference")
        for columns in (each for size in sizes for each in itertools.combinations(groups, size)):
            own = dict(keys)
            if isinstance(reference, Mapping):
                own["reference"] = {c: v for c, v in reference.items() if fold(c) in map(fold, columns)} or None
            if keys["unknown"] is None:
                own["unknown"] = self._usual_unknowns(columns)
            self._model.claim("+".join(columns), outcome, kind="parity", groups=list(columns), **own)

    def _usual_unknowns(self, columns: Sequence[str]) -> list[str]:
        keys = {key for column in columns if column in self._table for key in self._table.column(column).keys}
        return [each for each in _NO_GROUP if each in keys]

    def finish(self) -> None:
        model = self._model
        model.__dict__["_system"] = build(model._document, model._folder, model._table, sources=self._sources)


def _as_formula(column: str) -> str:
    is_plain = column.isidentifier() and column.isascii() and not keyword.iskeyword(column)
    return column if is_plain else f"col({column!r})"


def _bracketed(formula: str) -> str:
    return f"({formula})" if isinstance(parse(formula).tree, ast.BoolOp | ast.IfExp) else formula
