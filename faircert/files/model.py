"""A model, read from a file or built in code."""

from __future__ import annotations

import ast
import copy
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from faircert.core import limits
from faircert.core.columns import Table
from faircert.core.errors import InputError, at, quoted
from faircert.core.syntax import parse
from faircert.files.build import build
from faircert.files.documents import Document, read_document
from faircert.files.tables import table_from_frame, table_from_rows, with_array
from faircert.model.system import CERTIFICATE_FORMAT, System


@dataclass(frozen=True)
class Expression:
    """An outcome. Combine outcomes with `|`, `&`, `^` and `~`."""

    text: str

    def __str__(self) -> str:
        return self.text

    def _joined(self, word: str, other: Expression | str) -> Expression:
        return Expression(f" {word} ".join(_operand(str(each), word) for each in (self, other)))

    def __or__(self, other: Expression | str) -> Expression:
        return self._joined("or", other)

    def __and__(self, other: Expression | str) -> Expression:
        return self._joined("and", other)

    def __xor__(self, other: Expression | str) -> Expression:
        return Expression(f"xor({self}, {other})")

    def __invert__(self) -> Expression:
        return Expression(f"not {_operand(self.text, '')}")

    def __getitem__(self, task: Expression | str) -> Expression:
        """Of a slot: the outcome that this task got it."""
        return Expression(f"{self}.{task}")

    def __bool__(self) -> bool:
        raise TypeError("combine outcomes with |, & and ~, not with or, and, not")


def _operand(text: str, word: str) -> str:
    """Bracketed unless it is a name or a chain of the same connective, so that long chains stay flat."""
    tree = parse(text).tree
    other_chain = isinstance(tree, ast.BoolOp) and type(tree.op).__name__.lower() != word
    return f"({text})" if other_chain else text


def at_least(k: int, *outcomes: Expression | str) -> Expression:
    """At least k of these outcomes happen."""
    return Expression(f"at_least({k}, {', '.join(map(str, outcomes))})")


def runs(classifier: Expression | str, n: int | str) -> Expression:
    """n fresh runs of a classifier or outcome, as an argument of `at_least`. n may be a formula."""
    return Expression(f"runs({classifier}, {n})")


class Model:
    """People, metrics, classifiers and claims. Each method adds a section, and takes that section's keys.

    `people` is a pandas or Polars frame, a mapping of columns, a list of rows, or a file's path; other keywords are
    the keys of `[people]`. Where a key takes a formula, it also takes an array with a value for each row.
    """

    def __init__(self, people: Any = None, *, title: str = "", **keys: Any) -> None:
        self._document: Document = {"title": title} if title else {}
        self._path: Path | None = None
        self._folder = Path.cwd()
        self._table: Table | None = None
        if isinstance(people, str | os.PathLike):
            keys["file"] = people
        elif people is not None:
            with at("people"):
                self._table = table_from_rows(people) if isinstance(people, Sequence) else table_from_frame(people)
        if people is not None or keys:
            self._document["people"] = self._plain(keys, "people")

    def domain(self, columns: Any = None, /, **named: Any) -> None:
        """Say who could apply. A column is its keys, `"observed"`, a list of values, or `(min, max[, step])`.

        `columns` maps names to those, or lists names to observe. A frame has all its columns observed, and becomes
        the people if there are none yet.
        """
        if hasattr(columns, "columns"):
            with at("domain"):
                table = table_from_frame(columns)
            if self._table is None and not self._document.setdefault("people", {}).keys() & {"file", "rows"}:
                self._table = table
            columns = table.names
        given = columns if isinstance(columns, Mapping) else dict.fromkeys(columns or (), "observed")
        for name, column in {**given, **named}.items():
            if isinstance(column, tuple) and len(column) in (2, 3) and not isinstance(column[0], str):
                column = dict(zip(("min", "max", "step"), column, strict=False))
            elif isinstance(column, Iterable) and not isinstance(column, str | Mapping):
                column = {"values": list(column)}
            with at(f"domain.{name}"):
                self._document.setdefault("domain", {})[str(name)] = self._plain(column, str(name))
        self.__dict__.pop("_system", None)

    def predictor(
        self, name: str, trained: Any, *, pos_label: Any = None, dtype: str | None = None, **keys: Any
    ) -> str:
        """A fitted estimator, pipeline or booster, or the path of its file. `name` is then a column."""
        from faircert.files.domain.predictors import predictor_keys

        with at(f"predictors.{name}"):
            source = predictor_keys(trained, pos_label, dtype)
        self._add("predictors", name, {**source, **keys})
        return name

    def metric(self, name: str, **keys: Any) -> str:
        self._add("metrics", name, keys)
        return name

    def classifier(self, name: str, **keys: Any) -> Expression:
        # No key of a classifier takes a list, so a list can only mean a value for each person.
        keys = {key: np.array(value, dtype=object) if isinstance(value, list) else value for key, value in keys.items()}
        return self._add("classifiers", name, keys)

    def slot(self, name: str, tasks: Sequence[Expression | str], **keys: Any) -> Expression:
        return self._add("slots", name, {"tasks": list(tasks), **keys})

    def cohort(self, name: str, size: int, **keys: Any) -> Expression:
        """`from` is a Python keyword, so write `from_`."""
        keys = {"from" if key == "from_" else key: value for key, value in keys.items()}
        return self._add("cohorts", name, {"size": size, **keys})

    def coins(self, name: str, classifiers: Sequence[Expression | str], **keys: Any) -> None:
        self._add("coins", name, {"classifiers": list(classifiers), **keys})

    def outcome(self, name: str, expression: Expression | str) -> Expression:
        return self._add("outcomes", name, str(expression))

    def claim(self, name: str, outcome: Expression | str | None = None, **keys: Any) -> None:
        self._add("claims", name, {"outcome": outcome, **keys})

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a model file that the commands read, with a CSV beside it if the people came from memory."""
        from faircert.files.saving import save_model

        save_model(self, Path(path))

    def _add(self, kind: str, name: str, value: Any) -> Expression:
        if name in self._document.get(kind, {}):
            raise InputError(f"{quoted(name)} is already defined", "Choose another name.", kind)
        with at(f"{kind}.{name}"):
            section = self._plain(value, name)
        self._document.setdefault(kind, {})[name] = section
        self.__dict__.pop("_system", None)
        return Expression(name)

    def _plain(self, value: Any, label: str) -> Any:
        """A Python value as a model file would hold it. An array becomes a column."""
        if isinstance(value, Mapping):
            return {str(key): self._plain(each, f"{label}_{key}") for key, each in value.items() if each is not None}
        if isinstance(value, list | tuple):
            return [self._plain(each, label) for each in value]
        if isinstance(value, bool | int | np.bool_ | np.integer):
            return value.item() if isinstance(value, np.generic) else value
        if hasattr(value, "__array__") and np.ndim(value) > 0:
            return self._column(value, label)
        if hasattr(value, "predict"):
            raise InputError("this is a trained model, not its scores", "Pass it to faircert.learn.scores first.")
        return str(value)

    def _column(self, values: Any, name: str) -> str:
        if np.ndim(values) != 1:
            remedy = "Give one value for each person: from predict_proba, that is column [:, 1]."
            raise InputError("the array has more than one dimension", remedy)
        if self._table is None and self._document.setdefault("people", {}).keys() & {"file", "rows"}:
            raise InputError("an array needs people given as a frame", "Pass the frame to Model, or use a formula.")
        self._table = with_array(self._table, name, values)
        return f"col({self._table.names[-1]!r})"

    @cached_property
    def _system(self) -> System:
        return self._build(CERTIFICATE_FORMAT)

    def _system_under(self, format: int) -> System:
        """The model as the release that wrote this certificate format read it."""
        return self._system if format == CERTIFICATE_FORMAT else self._build(format)

    def _build(self, format: int) -> System:
        with at(self._path):
            try:
                return build(self._document, self._folder, self._table, format)
            except RecursionError:
                cause = f"the model's definitions are nested over {limits.NESTING} deep in all"
                raise InputError(cause, "Merge some of them.") from None

    def _with_document(self, document: Document, table: Table | None = None) -> Model:
        """A variant that reads its files from the same place."""
        variant = copy.copy(self)
        variant._document, variant._table = document, table or self._table
        variant.__dict__.pop("_system", None)
        return variant

    @property
    def _inputs(self) -> list[Path]:
        return [*([self._path] if self._path else []), *self._system.files.values()]


def load(path: str | os.PathLike[str]) -> Model:
    """Read a model file and its tables. Raises `InputError` if anything in them is wrong."""
    model = read_model(path)
    _ = model._system
    return model


def read_model(path: str | os.PathLike[str]) -> Model:
    """Read a model file alone. Its tables are read when they are first needed."""
    model = Model()
    model._path, model._folder = Path(path), Path(path).absolute().parent
    with at(path):
        model._document = read_document(model._path)
    return model
