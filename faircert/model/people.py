"""The people of a model: who they are, and the value of any formula for each of them."""

from __future__ import annotations

import keyword
import re
from collections.abc import Callable, Collection, Mapping
from functools import cached_property

import numpy as np

from faircert.core import limits
from faircert.core.columns import Column, Labels, NumberColumn, Table, fold, value_key
from faircert.core.errors import InputError, at, quoted, unknown_name
from faircert.core.exact import Exact, Mask, Rows
from faircert.core.formula import Evaluator
from faircert.core.numbers import read_number
from faircert.core.syntax import parse
from faircert.core.values import MISSING_REMEDY, Fault, Value, as_numbers, disagreeing, faulty

Formula = int | float | str


def _outside_quotes(name: str) -> str:
    return rf"""(?<![\w'"]){re.escape(fold(name))}(?![\w'"])"""


class Incomplete(InputError):
    """Cells that the model needs are missing. `table_rows` are the rows to drop, if dropping is allowed."""

    table_rows: Rows


class People:
    """Some rows of a table. People are numbered from 0 in this order; `table_rows` says where each came from."""

    def __init__(
        self,
        table: Table,
        table_rows: Rows,
        *,
        id_column: str | None,
        derived: Mapping[str, Formula],
        missing: Collection[str],
        warn: Callable[[str], None],
    ) -> None:
        self.table, self.table_rows, self.count, self.warn = table, table_rows, len(table_rows), warn
        self.id_column, self._derived, self._missing = id_column, derived, missing
        self._values: dict[str, Value] = {}
        self._deriving: list[str] = []
        self.population = self
        """The people whom aggregates see. Rows that are dropped for a missing cell are still among them."""
        self.computed: dict[str, Callable[[People], Value]] = {}
        """More columns, such as a trained model's output, by folded name."""
        self.used: set[str] = set()
        """The folded names of the columns that anything has asked for."""
        self.notice = warn
        """For what a correct model may also earn."""
        self._merged: tuple[People, Rows, Rows] | None = None

    def __len__(self) -> int:
        return self.count

    def of_table_rows(self, table_rows: Rows) -> People:
        """Other people from the same table. If they are all of this population, their aggregates stay its own."""
        others = self.as_population(table_rows)
        if len(table_rows) and np.isin(table_rows, self.population.table_rows, kind="table").all():
            others.population = self.population
        return others

    def as_population(self, table_rows: Rows) -> People:
        """Other people from the same table, whose aggregates see only them."""
        others = People(
            self.table,
            table_rows,
            id_column=self.id_column,
            derived=self._derived,
            missing=self._missing,
            warn=self.warn,
        )
        others.computed, others.used, others.notice = self.computed, self.used, self.notice
        return others

    def one_per(self, codes: Rows, usable: Mask) -> People:
        """The first `usable` row with each code. A column can be read only if the rows with one code agree on it."""
        first = np.full(int(codes.max(initial=0)) + 1, self.count)
        rows = np.arange(self.count)
        np.minimum.at(first, codes[usable], rows[usable])
        firsts = np.where(usable, first[codes], rows)
        kept = np.flatnonzero(usable & (firsts == rows))
        people = self.as_population(self.table_rows[kept])
        people._merged = self, firsts, kept
        return people

    def is_agreed(self, name: str) -> bool:
        return self._merged is None or not disagreeing(self._merged[0].lookup(name), self._merged[1]).any()

    def all_rows(self) -> tuple[Rows, Rows]:
        """Every row of the table that belongs to one of these people, and whose it is."""
        if self.population._merged is None:
            return self.table_rows, np.arange(self.count)
        rows, firsts, _ = self.population._merged
        person_at = np.full(self.table.count, -1)
        person_at[self.table_rows] = np.arange(self.count)
        owners = person_at[rows.table_rows[firsts]]
        return rows.table_rows[owners >= 0], owners[owners >= 0]

    def from_population(self, value: Value) -> Value:
        if self.count == self.population.count:
            return value
        return value.take(np.searchsorted(self.population.table_rows, self.table_rows))

    def _cells(self, name: str) -> Column:
        column = self.table.column(name)
        return column if self.count == self.table.count else column.take(self.table_rows)

    @cached_property
    def id_cells(self) -> Column:
        if self.id_column is None:
            return NumberColumn(Exact(self.table_rows.astype(np.int64) + 1), self.count)
        return self.lookup(self.id_column).column

    @cached_property
    def ids(self) -> list[str]:
        return self.id_cells.texts() if self.id_column else [str(row + 1) for row in self.table_rows.tolist()]

    @property
    def has_ids(self) -> bool:
        """Whether a column names people, and not their row numbers."""
        return self.id_column is not None

    def id(self, person: int) -> str:
        return self.id_cells.text(person)

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {name: person for person, name in enumerate(self.ids)}

    def find(self, name: object) -> int | None:
        name = str(name).strip()
        if self.has_ids:
            return self._positions.get(name)
        is_row = name.isascii() and name.isdigit() and len(name) < 19
        person = int(np.searchsorted(self.table_rows, int(name) - 1)) if is_row else self.count
        return person if person < self.count and self.id(person) == name else None

    def position(self, name: object) -> int:
        if (person := self.find(name)) is None:
            raise unknown_name("person", str(name), self.ids[:10_000])
        return person

    @cached_property
    def _formulas(self) -> dict[str, Formula]:
        return {fold(name): formula for name, formula in self._derived.items()}

    @property
    def column_names(self) -> list[str]:
        return [*self.table.names, *self._derived]

    def has(self, name: str) -> bool:
        return name in self.table or fold(name) in self._formulas or fold(name) in self.computed

    def derive_all(self) -> None:
        """Find the mistakes in every derived column, even one that nothing uses."""
        for name, formula in self._derived.items():
            if fold(name) not in self._values:
                self._values[fold(name)] = self._derive(name, formula)

    def forget_computed(self) -> None:
        """So that their notices are given again when the model is read again."""
        self._values = {key: value for key, value in self._values.items() if key not in self.computed}

    def lookup(self, name: str) -> Value:
        """A column, given or derived, with its missing cells as faults."""
        self.used.add(key := fold(name))
        if key not in self._values:
            if key in self.computed:
                self._values[key] = self.computed[key](self)
            elif self._merged:
                self._values[key] = self._agreed(name, *self._merged)
            elif self.population._merged:
                self._values[key] = self.from_population(self.population.lookup(name))
            elif key in self._formulas:
                self._values[key] = self._derive(name, self._formulas[key])
            elif name in self.table:
                self._values[key] = self._read(name)
            elif self.table.names:
                raise self.table.unknown_column(name, [*self._derived, *self.computed])
            else:
                raise InputError(
                    f"there is no column {quoted(name)}, since there are no people", "Add [people], or use a number."
                )
        return self._values[key]

    @staticmethod
    def _agreed(name: str, rows: People, first: Rows, kept: Rows) -> Value:
        value = rows.lookup(name)
        if (differs := disagreeing(value, first)).any():
            row, lacks = int(differs.argmax()), faulty(value.faults, rows.count)
            rows._refuse(tuple(fault for fault in value.faults if not fault.missing), first == first[row])
            one, other = (
                f"row {rows.table_rows[each] + 1} has {'no value' if lacks[each] else quoted(value.column.text(each))}"
                for each in (int(first[row]), row)
            )
            raise InputError(
                f"rows that one_per makes one person disagree on column {quoted(name)}: {one}, and {other}",
                "Correct them, or combine them in people.columns with an aggregate such as highest(…, COLUMN), "
                "where COLUMN is that of one_per.",
            )
        return value.take(kept)

    def _read(self, name: str) -> Value:
        cells = self._cells(name)
        absent = cells.holds({"", *map(value_key, self._missing)})
        fault = Fault(absent, lambda _: f"column {quoted(name)} has no value", MISSING_REMEDY, missing=True)
        return Value(cells, (fault,) if absent.any() else (), name)

    def _derive(self, name: str, formula: Formula) -> Value:
        if fold(name) in self._deriving:
            raise InputError(f"column {quoted(name)} is defined in terms of itself", "Break the cycle.")
        if len(self._deriving) >= limits.NESTING:
            raise InputError(f"derived columns are nested over {limits.NESTING} deep", "Merge some of them.")
        self._deriving.append(fold(name))
        try:
            with at(f"people.columns.{name}" if len(self._deriving) == 1 else ""):
                value = self.evaluate(formula)
        finally:
            self._deriving.pop()
        return Value(value.column, value.faults, name, is_date=value.is_date)

    def evaluate(self, formula: Formula) -> Value:
        if (number := read_number(str(formula).strip())) is not None:
            return Value(NumberColumn(Exact.of(number), self.count))
        try:
            source = parse(str(formula))
            return Evaluator(source, self).value(source.tree)
        except InputError as error:
            # A name such as credit-amount reads as arithmetic, and the error would then be about one half of it.
            for name in self.table.names:
                awkward = keyword.iskeyword(name) or not (name.isidentifier() or read_number(name) is not None)
                if awkward and name and not error.place and re.search(_outside_quotes(name), fold(str(formula))):
                    error.remedy = f"Write that column as col({quoted(name)})."
            raise

    def numbers(self, formula: Formula | Value, needed: Mask | None = None) -> Exact:
        """The formula's value for everyone. Only the `needed` people, if given, must have one."""
        exact, faults = as_numbers(formula if isinstance(formula, Value) else self.evaluate(formula))
        self._refuse(faults, needed)
        return exact

    def mask(self, formula: Formula, needed: Mask | None = None) -> Mask:
        return np.broadcast_to(~self.numbers(formula, needed).equals(0), self.count)

    def labels(self, name: str, needed: Mask | None = None) -> Labels:
        """A column as categories."""
        value = self.lookup(name)
        self._refuse(value.faults, needed)
        labels = value.column.values
        with_stop = {value_key(label[:-1]): label for label in labels.names if label.endswith(".")}
        for label in labels.names if with_stop else ():
            if label and (twin := with_stop.get(value_key(label))):
                self.warn(f"column {quoted(name)} holds both {quoted(label)} and {quoted(twin)}, which are two values")
                break
        return labels

    def require_present(self, name: str, needed: Mask | None = None) -> None:
        self._refuse(self.lookup(name).faults, needed)

    def require(self, holds: Mask, cause: Callable[[int], str], remedy: str) -> None:
        """Raise an input error that names the first person for whom something does not hold."""
        if not holds.all():
            person = int(holds.argmin())
            raise InputError(f"{cause(person)}{self._naming(person, int((~holds).sum()))}", remedy)

    def _naming(self, person: int, total: int) -> str:
        if not self.table.names:
            return ""
        row = f"row {self.table_rows[person] + 1}"
        who = f"{quoted(self.id(person))} ({row})" if self.id_column and self.id(person) else row
        return f" for {who}" + (f" and {total - 1:,} more" if total > 1 else "")

    def _refuse(self, faults: tuple[Fault, ...], needed: Mask | None) -> None:
        # Missing cells come first, since dropping their rows may remove other faults too.
        for fault in sorted(faults, key=lambda fault: not fault.missing):
            people = np.flatnonzero(fault.rows if needed is None else fault.rows & needed)
            if len(people):
                cause = fault.describe(int(people[0])) + self._naming(int(people[0]), len(people))
                if not fault.missing:
                    raise InputError(cause, fault.remedy)
                error = Incomplete(cause, fault.remedy)
                error.table_rows = self.table_rows[people]
                raise error
