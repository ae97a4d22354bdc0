"""Columns of cells, and when two cells hold the same value."""

from __future__ import annotations

import hashlib
import re
import unicodedata
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from gmpy2 import mpq

from faircert.model.errors import InputError, quoted, unknown_name
from faircert.model.exact import Exact, Mask, Rows
from faircert.model.numbers import ONE, ZERO, read_number, spell

_TRUTH = {"true": ONE, "false": ZERO}
_ZERO_PADDED = re.compile(r"[+-]?0\d")


def fold(text: str) -> str:
    """Text as it is compared: whatever its surrounding spaces, letter case and Unicode form."""
    return unicodedata.normalize("NFKC", text).strip().casefold()


def cell_number(text: str) -> mpq | None:
    return _TRUTH[text.lower()] if text.lower() in _TRUTH else read_number(text)


def plain_number(text: str) -> mpq | None:
    """The number that a cell is, unless it reads like a code (01) or a date (1/2)."""
    return None if _ZERO_PADDED.match(text) or "/" in text else cell_number(text)


def value_key(text: str) -> str:
    """Equal for cells that hold one value: `1` and `1.0` do, while `01` is a code of its own."""
    text = fold(text)
    number = plain_number(text)
    return text if number is None else spell(number)


@dataclass(frozen=True, eq=False)
class Labels:
    """For each row, the position of its label in `names`."""

    codes: Rows
    names: Sequence[str]

    @staticmethod
    def of(cells: Iterable[str]) -> Labels:
        positions: dict[str, int] = {}
        codes = [positions.setdefault(cell, len(positions)) for cell in cells]
        return Labels(np.array(codes, dtype=np.intp), list(positions))

    def take(self, rows: Rows) -> Labels:
        """These rows, with only the labels that they use."""
        codes = self.codes[rows]
        used = np.bincount(codes, minlength=len(self.names)) > 0
        return Labels((np.cumsum(used) - 1)[codes], [self.names[code] for code in np.flatnonzero(used)])


class Column(ABC):
    """Cells as they were typed, less surrounding spaces. An empty cell is missing."""

    @abstractmethod
    def _spellings(self) -> Labels: ...

    @abstractmethod
    def take(self, rows: Rows) -> Column: ...

    @cached_property
    def spellings(self) -> Labels:
        return self._spellings()

    @cached_property
    def keys(self) -> list[str]:
        """The `value_key` of each spelling."""
        return [value_key(name) for name in self.spellings.names]

    @cached_property
    def values(self) -> Labels:
        """One label for each distinct value, named by its first spelling."""
        merged = Labels.of(self.keys)
        first = np.unique(merged.codes, return_index=True)[1]
        return Labels(merged.codes[self.spellings.codes], [self.spellings.names[index] for index in first])

    @cached_property
    def numbers(self) -> tuple[Exact, Mask]:
        """Each cell as a number, and which cells are numbers at all. The others read 0."""
        parsed = [cell_number(name) for name in self.spellings.names]
        exact = Exact.from_numbers([number or ZERO for number in parsed])
        is_number = np.array([number is not None for number in parsed], dtype=bool)
        return exact[self.spellings.codes], is_number[self.spellings.codes]

    def holds(self, keys: Collection[str]) -> Mask:
        """Which cells have one of these `value_key`s."""
        return np.array([key in keys for key in self.keys], dtype=bool)[self.spellings.codes]

    def text(self, row: int) -> str:
        return self.spellings.names[self.spellings.codes[row]]

    def texts(self) -> list[str]:
        return [self.spellings.names[code] for code in self.spellings.codes.tolist()]

    def first_repeat(self) -> int | None:
        """The first row that is spelled like an earlier one."""
        repeated = np.ones(len(self.spellings.codes), dtype=bool)
        repeated[np.unique(self.spellings.codes, return_index=True)[1]] = False
        return int(repeated.argmax()) if repeated.any() else None

    def digest(self) -> str:
        return hashlib.sha256("\x1f".join(self.texts()).encode()).hexdigest()


class TextColumn(Column):
    def __init__(self, labels: Labels) -> None:
        self._labels = labels

    @staticmethod
    def of(cells: Iterable[object]) -> TextColumn:
        """A column of Python values. None and NaN are missing."""
        return TextColumn(Labels.of("" if cell is None or cell != cell else str(cell).strip() for cell in cells))

    def _spellings(self) -> Labels:
        return self._labels

    def take(self, rows: Rows) -> Column:
        return TextColumn(self._labels.take(rows))


class NumberColumn(Column):
    """Computed numbers, which are spelled only if someone asks."""

    def __init__(self, exact: Exact, count: int) -> None:
        self._exact, self._count = exact, count
        self.numbers = exact, np.ones(count, dtype=bool)

    def _spellings(self) -> Labels:
        _, first, codes = np.unique(self._exact.ranks(), return_index=True, return_inverse=True)
        return Labels(np.broadcast_to(codes, self._count), [spell(self._exact.at(row)) for row in first])

    def take(self, rows: Rows) -> Column:
        return NumberColumn(self._exact[rows], len(rows))

    def text(self, row: int) -> str:
        return spell(self._exact.at(row))


class ChoiceColumn(Column):
    """Cells from one of two columns, not yet committed to being text or numbers."""

    def __init__(self, first: Mask, a: Column, b: Column) -> None:
        self._first, self._a, self._b = first, a, b

    def _spellings(self) -> Labels:
        a, b = self._a.spellings, self._b.spellings
        both = Labels.of([*a.names, *b.names])
        return both.take(np.where(self._first, a.codes, b.codes + len(a.names)))

    def take(self, rows: Rows) -> Column:
        return ChoiceColumn(self._first[rows], self._a.take(rows), self._b.take(rows))

    @cached_property
    def numbers(self) -> tuple[Exact, Mask]:
        (a, a_is_number), (b, b_is_number) = self._a.numbers, self._b.numbers
        return Exact.where(self._first, a, b), np.where(self._first, a_is_number, b_is_number)


@dataclass(frozen=True, eq=False)
class Table:
    names: Sequence[str]
    columns: Sequence[Column]
    count: int

    def __contains__(self, name: str) -> bool:
        return fold(name) in map(fold, self.names)

    def column(self, name: str) -> Column:
        copies = [column for known, column in zip(self.names, self.columns, strict=True) if fold(known) == fold(name)]
        if not copies:
            raise unknown_name("column", name, self.names)
        if len(copies) > 1 and len({tuple(map(value_key, copy.texts())) for copy in copies}) > 1:
            raise InputError(f"{len(copies)} columns are named {quoted(name)}, and they differ", "Rename all but one.")
        return copies[0]

    def digest(self) -> str:
        """Depends on the cells alone, so it survives a change of line endings, delimiter or compression."""
        parts = sorted(
            f"{fold(name)}\x1f{column.digest()}" for name, column in zip(self.names, self.columns, strict=True)
        )
        return hashlib.sha256("\x1e".join(parts).encode()).hexdigest()
