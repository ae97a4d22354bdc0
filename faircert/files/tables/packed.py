"""Long columns held as NumPy arrays of bytes, which need neither Python for each cell nor the time to import Polars.

`core.columns` defines what a cell means. Short decimals and ASCII words are handled here in bulk, and any other cell
goes through that definition.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import cached_property, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from faircert.core.columns import Column, Labels, TextColumn
from faircert.core.exact import Exact, Mask, Rows, combine
from faircert.core.hashing import by_appearance, first_equal
from faircert.files.tables.decimals import Decimals, by_position, read_decimals
from faircert.files.tables.layout import FEW_ROWS, FEW_SPELLINGS, MANY_ROWS, column_of

Packed: TypeAlias = NDArray[Any]
"""UTF-8 cells, padded with zeros to a whole number of words. Very long ones are Python objects instead."""
WORD = 8
_BATCH = 2**16
_ODD_SHARE = 0.1
"""With more cells than this that are neither decimals nor words, Polars is the faster."""


def packed_column(cells: Packed) -> Column:
    if cells.dtype == object:
        return column_of(_decoded(cells))
    sample = cells[:: 1 + len(cells) // (2 * FEW_SPELLINGS)]
    if len(_distinct(sample)[0]) <= min(FEW_SPELLINGS, len(sample) // 2):
        rows, codes = _distinct(cells)
        if len(rows) < MANY_ROWS:
            labels = Labels.of(map(str.strip, _decoded(cells[rows])))
            return TextColumn(Labels(codes if len(labels.names) == len(rows) else labels.codes[codes], labels.names))
    # Taking 1 away turns the padding into 255.
    lowest = 1 + min(int((batch.view(np.uint8) - np.uint8(1)).min()) for batch in _batches(cells))
    if lowest < ord(" ") or cells.view(np.uint8).max() > ord("~"):
        return _general(cells)
    if lowest == ord(" "):
        cells = np.strings.strip(cells).astype(cells.dtype)
    sampled = PackedColumn(cells[:: 1 + len(cells) // 1000])
    is_odd = ~(sampled._decimals.found | _are_words(sampled._cells))
    return PackedColumn(cells) if is_odd.mean() <= _ODD_SHARE else _general(cells)


def _batches(cells: Packed) -> list[Packed]:
    return np.array_split(cells, 1 + len(cells) // _BATCH)


def _decoded(cells: Packed) -> list[str]:
    return list(map(bytes.decode, cells.tolist()))


def _general(cells: Packed) -> Column:
    if len(cells) < MANY_ROWS:
        return column_of(_decoded(cells))
    import polars as pl

    from faircert.files.tables.series import series_column

    return series_column(pl.Series(cells).cast(pl.String))


def _distinct(cells: Packed) -> tuple[Rows, Rows]:
    size = -(-cells.itemsize // WORD) * WORD
    words = np.ascontiguousarray(cells, dtype=f"S{size}").view(np.uint64).reshape(len(cells), size // WORD)
    return by_appearance(first_equal(list(words.T)))


def _are_words(cells: Packed) -> Mask:
    """Cells that cannot be numbers: they are empty, or hold a character that no number does."""
    is_foreign = np.ones(256, dtype=bool)
    is_foreign[list(b"\0 +-./0123456789eE")] = False
    is_truth = _among(_lowered(cells), [b"true", b"false"])
    return np.asarray((is_foreign.take(by_position(cells)).any(axis=0) & ~is_truth) | (cells == b""))


def _among(cells: Packed, wanted: Iterable[bytes]) -> Mask:
    return reduce(np.logical_or, (cells == each for each in wanted), np.zeros(len(cells), dtype=bool))


def _lowered(cells: Packed) -> Packed:
    characters = cells.view(np.uint8)
    if characters.max(initial=0) < ord("A"):
        return cells
    lowered: Packed = characters + (characters - np.uint8(ord("A")) < 26) * np.uint8(ord("a") - ord("A"))
    return lowered.view(cells.dtype)


def packed_codes(columns: Sequence[PackedColumn]) -> Rows:
    """Numbers the distinct values of these columns, taken end to end, from 0."""
    if all(column._decimals.found.all() and not column._decimals.places.any() for column in columns):
        numbers = np.concatenate([column._decimals.mantissas for column in columns])
        if int(numbers.max(initial=0)) - int(numbers.min(initial=0)) < 4 * len(numbers):
            return combine([numbers - numbers.min(initial=0)], len(numbers))
    return _distinct(np.concatenate([column._keys for column in columns]))[1]


class PackedColumn(Column):
    """Cells of printable ASCII. What takes a regular expression is left to another kind of column."""

    def __init__(self, cells: Packed) -> None:
        self._cells = np.ascontiguousarray(cells)

    @cached_property
    def general(self) -> Column:
        return _general(self._cells)

    @cached_property
    def _decimals(self) -> Decimals:
        return read_decimals(self._cells)

    @cached_property
    def _others(self) -> tuple[Rows, Rows, Column]:
        """The rows of words, the rows of neither words nor decimals, and the cells of those."""
        rest = np.flatnonzero(~self._decimals.found)
        is_word = _are_words(self._cells[rest])
        return rest[is_word], rest[~is_word], _general(self._cells[rest[~is_word]])

    @cached_property
    def _keys(self) -> Packed:
        """Each cell's `value_key`."""
        words, odd, others = self._others
        spelled = np.array([key.encode() for key in others.keys], dtype=bytes)
        keys = self._cells.astype(np.promote_types(self._cells.dtype, spelled.dtype))
        if len(long := np.flatnonzero(self._decimals.spare)):
            lengths = np.strings.str_len(keys[long]) - self._decimals.spare[long]
            keys.view(np.uint8).reshape(len(keys), -1)[long] *= np.arange(keys.itemsize) < lengths[:, None]
        keys[words], keys[odd] = _lowered(self._cells[words]), spelled[others.spellings.codes]
        return keys

    @cached_property
    def numbers(self) -> tuple[Exact, Mask]:
        is_number, exact = self._decimals.found.copy(), Exact.from_decimals(*self._decimals[1:3])
        if is_number.all() or not len(self._others[1]):
            return exact, is_number
        _, odd, others = self._others
        rest, is_number[odd] = others.numbers
        source = np.arange(len(is_number))
        source[odd] = len(source) + np.arange(len(odd))
        return Exact.joined(exact, rest.spread(len(odd)))[source], is_number

    def _labels(self, keys: Packed) -> Labels:
        rows, codes = _distinct(keys)
        return Labels(codes, _decoded(self._cells[rows]))

    def _spellings(self) -> Labels:
        return self._labels(self._cells)

    @cached_property
    def values(self) -> Labels:
        return self._labels(self._keys)

    @cached_property
    def codes(self) -> Rows:
        return packed_codes([self])

    def take(self, rows: Rows) -> Column:
        taken = self._cells[rows]
        return TextColumn.of(_decoded(taken)) if len(rows) <= FEW_ROWS else PackedColumn(taken)

    def holds(self, keys: Collection[str]) -> Mask:
        wanted = np.array([key.encode() for key in keys if key.isascii() and "\0" not in key], dtype=bytes)
        if not any(wanted):
            return _among(self._cells, wanted)
        return _among(_lowered(self._cells) if _are_words(wanted).all() else self._keys, wanted)

    def matches(self, pattern: str) -> Mask:
        return self.general.matches(pattern)

    def respelled(self, pattern: str, old: str, new: str) -> Column:
        return self.general.respelled(pattern, old, new)

    def replaced(self, pattern: str, template: str) -> Column:
        return self.general.replaced(pattern, template)

    def contains(self, pattern: str) -> bool:
        return self.general.contains(pattern)

    def blanked(self, rows: Mask) -> Column:
        return PackedColumn(np.where(rows, b"", self._cells))

    def text(self, row: int) -> str:
        return str(self._cells[row].decode())

    def texts(self) -> list[str]:
        return _decoded(self._cells)

    def first_repeat(self) -> int | None:
        if self._cells.itemsize == WORD and np.diff(np.sort(self._cells.view(np.uint64))).all():
            return None
        is_repeat = _distinct(self._cells)[1] != np.arange(len(self._cells))
        return int(is_repeat.argmax()) if is_repeat.any() else None

    def _key_bytes(self) -> tuple[Rows, Iterator[bytes]]:
        batches = (batch.view(np.uint8) for batch in _batches(self._keys))
        return np.strings.str_len(self._keys), (batch[batch > 0].tobytes() for batch in batches)
