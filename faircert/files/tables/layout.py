"""Finding the table among the rows of a text file or a sheet: its header, its cells, and what is only decoration."""

from __future__ import annotations

import itertools
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from faircert.core.columns import Column, Labels, Table, TextColumn, fold, plain_number
from faircert.core.errors import InputError
from faircert.files.tables.options import TableOptions
from faircert.files.tables.sizes import refuse_oversized

MANY_ROWS = 25_000
"""From here on, Polars repays the time that it takes to import."""
FEW_ROWS = 64
FEW_SPELLINGS = 4_000
"""A long column with no more than this is held as codes."""
HEAD_ROWS = 50
"""How many rows are looked at to find the header."""
_BATCH = 2_000
"""Few enough rows at a time that Python's garbage collector has little to look through."""

Row = Sequence[str]
Line = tuple[int, Row]
"""A row, with the number of the file's line on which it ends."""


@dataclass(frozen=True)
class Header:
    names: Sequence[str]
    rows: int
    """How many rows come before the data."""


def extent(row: Row) -> int:
    """The number of cells up to the last that is filled."""
    return next((len(row) - index for index, cell in enumerate(reversed(row)) if cell.strip()), 0)


def find_header(head: Sequence[Row], options: TableOptions) -> Header:
    filled = [index for index in range(options.skip or 0, len(head)) if extent(head[index])]
    if not filled:
        raise InputError(
            "the file holds no table", "Lower skip." if options.skip else "Check that it is the right file."
        )
    if options.header is None:
        index = filled[0] if options.skip is not None else _below_titles(head, filled)
        return Header([name.strip() for name in head[index]], index + 1)
    if not options.header:
        raise InputError("no column is named", "List the names, or remove the key.", "header")
    is_title = len(options.header) > 1 and options.skip is None
    index = next((index for index in filled if not is_title or len(head[index]) > 1), filled[0])
    has_its_own = list(map(fold, head[index])) == list(map(fold, options.header))
    return Header(options.header, index + has_its_own)


def _below_titles(head: Sequence[Row], filled: Sequence[int]) -> int:
    """A title is narrower than the table, and is one cell, or a # comment, or set off by a blank row."""
    extents = [extent(head[index]) for index in filled]
    # A few rows may have a note to the right of the table, and many may end in missing cells.
    width = sorted(extents)[-1 - len(extents) // 10]
    start = 0
    for position, index in enumerate(filled):
        if extents[position] >= width:
            break
        is_note = extents[position] == 1 or head[index][0].startswith("#")
        if (is_note and position == start) or not extent(head[min(index + 1, len(head) - 1)]):
            start = position + 1
    is_data = all(plain_number(cell.strip()) is not None for cell in head[filled[start]])
    return filled[0 if is_data else start]


def table_from_lines(header: Header, lines: Iterable[Line], options: TableOptions) -> Table:
    """The rows below a header, less blank ones and the footer."""
    width = len(header.names)
    refuse_oversized(0, width)
    # In a single column, an empty cell in quotes is the only way to write a missing value.
    filled = (line for line in lines if any(map(str.strip, line[1])) or len(line[1]) == 1 == width)
    rows = (
        row if len(row) == width else _fitted(row, number, header)
        for number, row in _all_but_last(filled, options.skip_footer or 0)
    )
    first = list(itertools.islice(rows, MANY_ROWS))
    if len(first) < MANY_ROWS:
        columns = [column_of([row[index] for row in first]) for index in range(width)]
        return Table(header.names, columns, len(first))
    return _long_table(header.names, itertools.chain(first, rows))


def _all_but_last(lines: Iterator[Line], count: int) -> Iterator[Line]:
    waiting = deque(itertools.islice(lines, count))
    for line in lines:
        waiting.append(line)
        yield waiting.popleft()


def _fitted(row: Row, number: int, header: Header) -> Row:
    """Only empty cells at the end may be in excess, and only those of unnamed columns may be left out."""
    width = len(header.names)
    if len(row) < extent(header.names):
        remedy = "Complete the row. If it is a note below the table, set skip_footer to the number of such rows."
    elif extent(row) > width:
        remedy = (
            "Put quotes around any cell that holds the delimiter, such as a decimal comma. "
            "If the header is further down, set skip to the number of rows above it; or set delimiter."
        )
    else:
        return [*row[:width], *[""] * (width - len(row))]
    raise InputError(f"line {number} has {len(row):,} cell{'s' * (len(row) > 1)}, and the header has {width:,}", remedy)


def _long_table(names: Sequence[str], rows: Iterator[Row]) -> Table:
    import polars as pl

    from faircert.files.tables.series import series_column

    parts: list[list[pl.Series]] = [[] for _ in names]
    count = 0
    while batch := list(itertools.islice(rows, _BATCH)):
        refuse_oversized(count := count + len(batch), len(names))
        for part, cells in zip(parts, zip(*batch, strict=True), strict=True):
            part.append(pl.Series(cells, dtype=pl.String))
    return Table(names, [series_column(pl.concat(part, rechunk=True)) for part in parts], count)


def column_of(cells: list[str]) -> Column:
    if len(cells) < MANY_ROWS:
        return TextColumn(Labels.of(map(str.strip, cells)))
    import polars as pl

    from faircert.files.tables.series import series_column

    return series_column(pl.Series(cells, dtype=pl.String))


def without_unused_columns(table: Table) -> Table:
    """A column with no name and no cell is only a delimiter at the end of each line, or a margin."""
    kept = [index for index, name in enumerate(table.names) if name or not table.columns[index].holds({""}).all()]
    return Table([table.names[index] for index in kept], [table.columns[index] for index in kept], table.count)
