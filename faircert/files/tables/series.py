"""Long columns of mostly different cells, held in Polars so that no Python runs for each cell.

`core.columns` defines what a cell means. Only spellings whose meaning is plain are handled here in bulk; any other
goes through that definition, once for each distinct spelling.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

import numpy as np
import polars as pl

from faircert.core.columns import SHORTEST_DECIMAL, Column, Labels, TextColumn, value_key
from faircert.core.exact import Exact, Mask, Rows, combine
from faircert.files.tables.layout import FEW_ROWS, FEW_SPELLINGS

_SPACES = "".join(filter(str.isspace, map(chr, range(0x3001))))
_DECIMAL = r"[+-]?(?:0|[1-9][0-9]{0,99})(?:\.[0-9]{0,99})?(?:[eE][+-]?[0-9]{1,2})?"
_PRINTABLE_ASCII = "[ -~]*"
_MAYBE_NUMBER = r"(?i:[-+.0-9][-+.0-9e/ ]*|true|false)"
_BATCH = 2**16


def series_column(cells: pl.Series) -> Column:
    """A column from text, where null is missing."""
    cells = cells.fill_null("").rename("cell")
    # The first rows often hold every spelling, which saves a pass over all of them.
    padded = cells.head(2 * FEW_SPELLINGS).unique(maintain_order=True)
    if len(padded) > FEW_SPELLINGS or (coded := cells.cast(pl.Enum(padded), strict=False)).has_nulls():
        if len(padded) > FEW_SPELLINGS or cells.approx_n_unique() > FEW_SPELLINGS:  # type: ignore[operator]
            return SeriesColumn(cells.str.strip_chars(_SPACES).rechunk())
        padded = cells.unique(maintain_order=True)
        coded = cells.cast(pl.Enum(padded))
    labels, codes = _labels(padded.str.strip_chars(_SPACES)), coded.to_physical().to_numpy()
    return TextColumn(
        Labels(codes.astype(np.intp) if len(labels.names) == len(padded) else labels.codes[codes], labels.names)
    )


def _surely_distinct(cells: pl.Series) -> bool:
    """Sorting hashes is several times as fast as a table of the cells themselves."""
    return bool(np.diff(np.sort(cells.hash().to_numpy())).all())


def _labels(cells: pl.Series, spellings: pl.Series | None = None) -> Labels:
    """One label for each distinct cell, in order of appearance, named as `spellings` has it in that row."""
    spellings = cells if spellings is None else spellings
    if _surely_distinct(cells):
        return Labels(np.arange(len(cells)), spellings.to_list())
    rows = cells.arg_unique()
    codes = cells.replace_strict(cells.gather(rows), pl.int_range(len(rows), eager=True))
    return Labels(codes.to_numpy().astype(np.intp), spellings.gather(rows).to_list())


def _match(cells: pl.Series, pattern: str) -> Mask:
    return cells.str.contains(f"^(?:{pattern})$").to_numpy()


def _shortest(decimals: pl.Series) -> pl.Series:
    """Cells that match `_DECIMAL`, with no exponent and no sign or zero to spare."""
    mantissa, exponent, digits, point = map(pl.col, ("mantissa", "exponent", "digits", "point"))
    unsigned = pl.col("cell").str.strip_chars_start("+-").str.replace("E", "e", literal=True)
    length = digits.str.len_bytes().cast(pl.Int64)
    whole = digits.str.slice(0, point).str.strip_chars_start("0").str.zfill(1)
    text = (whole + "." + digits.str.slice(point).str.strip_chars_end("0")).str.strip_suffix(".")
    return (
        decimals.to_frame("cell")
        .with_columns(parts=unsigned.str.split_exact("e", 1).struct.rename_fields(["mantissa", "exponent"]))
        .unnest("parts")
        .with_columns(
            digits=mantissa.str.replace(".", "", literal=True),
            point=mantissa.str.find(".", literal=True).fill_null(mantissa.str.len_bytes()).cast(pl.Int64)
            + exponent.cast(pl.Int64).fill_null(0),
        )
        # Zeros go on whichever end the point has moved past.
        .with_columns(
            digits=digits.str.zfill(length - point.clip(upper_bound=0))
            + digits.str.slice(0, 0).str.zfill((point - length).clip(0)),
            point=point.clip(0),
        )
        .with_columns(text=text)
        .select(
            pl.when(pl.col("cell").str.starts_with("-") & (pl.col("text") != "0"))
            .then("-" + pl.col("text"))
            .otherwise("text")
        )
        .to_series()
    )


def _exact(decimals: pl.Series) -> Exact:
    """Decimals with no exponent, over one power of ten."""
    after_point = decimals.str.len_bytes() - decimals.str.find(".", literal=True) - 1
    places = after_point.fill_null(0).to_numpy().astype(np.intp)
    digits = decimals.str.replace(".", "", literal=True)
    small = digits.cast(pl.Int64, strict=False)
    if small.is_between(-(10**18), 10**18).fill_null(False).all():
        mantissas = small.to_numpy()
    else:
        mantissas = np.fromiter(map(int, digits), dtype=object, count=len(digits))
    return Exact.from_decimals(mantissas, places)


def _short_decimals(cells: pl.Series) -> Exact | None:
    """Cells of at most 15 digits, by way of floats: no two such decimals round to one float. None for any others."""
    if cells.str.len_bytes().max() not in range(16) or (parsed := cells.cast(pl.Float64, strict=False)).has_nulls():
        return None
    floats, places = parsed.to_numpy(), 0
    # A cell such as "nan" is no number, and one with a long exponent may have become 0.
    if not (largest := float(np.abs(floats).max())) < 1e15 or cells.str.contains("[eE][+-]?[0-9]{3}").any():
        return None
    for part in (floats[:FEW_ROWS], floats):
        while ((mantissas := np.rint(part * 10.0**places)) / 10.0**places != part).any():
            places += 1
            if places > 15 or largest * 10.0**places >= 1e15:
                return None
    return Exact(mantissas.astype(np.int64), 10**places)


def shared_codes(columns: Sequence[Column]) -> Rows:
    """Numbers the distinct values of these columns, taken end to end, from 0."""
    keys = pl.concat([_keys(column) for column in columns])
    if all(isinstance(column, SeriesColumn) and column._keyed[1].all() for column in columns):
        whole = keys.cast(pl.Int64, strict=False)
        if not whole.has_nulls():
            keys, numbers = whole, whole.to_numpy()
            if int(numbers.max(initial=0)) - int(numbers.min(initial=0)) < 4 * len(keys):
                return combine([numbers - numbers.min(initial=0)], len(keys))
    first_rows = keys.to_frame("key").with_row_index().select(pl.col("index").first().over("key"))
    return combine([first_rows.to_series().to_numpy()], len(keys))


def _keys(column: Column) -> pl.Series:
    if isinstance(column, SeriesColumn):
        return column._keyed[0]
    return pl.Series(column.keys, dtype=pl.String).gather(column.spellings.codes)


class SeriesColumn(Column):
    def __init__(self, cells: pl.Series) -> None:
        self._cells = cells

    def _spellings(self) -> Labels:
        return _labels(self._cells)

    def take(self, rows: Rows) -> Column:
        if len(rows) <= FEW_ROWS:
            return TextColumn(Labels.of(map(self.text, rows.tolist())))
        taken = SeriesColumn(self._cells.gather(rows))
        if "_keyed" in vars(self):
            taken._keyed = self._keyed[0].gather(rows), self._keyed[1][rows]
        return taken

    @cached_property
    def _keyed(self) -> tuple[pl.Series, Mask]:
        """Each cell's `value_key`, and which cells are short decimals."""
        is_decimal = _match(self._cells, SHORTEST_DECIMAL)
        rows = np.flatnonzero(~is_decimal)
        if not len(rows):
            return self._cells, is_decimal
        rest = self._cells.gather(rows)
        decimal = _match(rest, _DECIMAL)
        plain = _match(rest, _PRINTABLE_ASCII) & ~_match(rest, _MAYBE_NUMBER)
        other = _labels(rest.filter(~decimal & ~plain))
        parts = [
            self._cells,
            _shortest(rest.filter(decimal)),
            rest.filter(plain).str.to_lowercase(),
            pl.Series(list(map(value_key, other.names)), dtype=pl.String).gather(other.codes),
        ]
        source = np.arange(len(self._cells))
        source[np.concatenate([rows[decimal], rows[plain], rows[~decimal & ~plain]])] = len(source) + np.arange(
            len(rows)
        )
        is_decimal[rows[decimal]] = True
        return pl.concat(parts).gather(source), is_decimal

    @cached_property
    def numbers(self) -> tuple[Exact, Mask]:
        if (short := _short_decimals(self._cells)) is not None:
            return short, np.ones(len(self._cells), dtype=bool)
        keys, is_decimal = self._keyed
        if is_decimal.all():
            return _exact(keys), is_decimal
        exact = _exact(keys.zip_with(pl.Series(is_decimal), pl.Series(["0"])))
        others, is_number = TextColumn(_labels(self._cells.zip_with(pl.Series(~is_decimal), pl.Series(["0"])))).numbers
        return (exact + others if others.num.any() else exact), is_number

    @cached_property
    def values(self) -> Labels:
        return _labels(self._keyed[0], self._cells)

    @cached_property
    def codes(self) -> Rows:
        return shared_codes([self])

    def holds(self, keys: Collection[str]) -> Mask:
        if set(keys) == {""}:
            return (self._cells == "").to_numpy()
        return self._keyed[0].is_in(list(keys)).to_numpy()

    def matches(self, pattern: str) -> Mask:
        return _match(self._cells, pattern)

    def respelled(self, pattern: str, old: str, new: str) -> Column:
        changed = self._cells.str.replace_all(old, new, literal=True)
        return SeriesColumn(changed.zip_with(pl.Series(self.matches(pattern)), self._cells))

    def replaced(self, pattern: str, template: str) -> Column:
        return series_column(self._cells.str.replace_all(pattern, template))

    def blanked(self, rows: Mask) -> Column:
        return SeriesColumn(self._cells.zip_with(pl.Series(~rows), pl.Series([""])))

    def contains(self, pattern: str) -> bool:
        return bool(self._cells.str.contains(pattern).any())

    def text(self, row: int) -> str:
        return str(self._cells[int(row)])

    def texts(self) -> list[str]:
        return self._cells.to_list()

    def first_repeat(self) -> int | None:
        if _surely_distinct(self._cells):
            return None
        first = self._cells.is_first_distinct()
        return None if first.all() else first.arg_min()

    def _key_bytes(self) -> tuple[Rows, Iterator[bytes]]:
        keys = self._keyed[0]
        batches = (keys.slice(start, _BATCH).str.join("").item().encode() for start in range(0, len(keys), _BATCH))
        return keys.str.len_bytes().to_numpy(), batches
