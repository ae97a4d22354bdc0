"""Tables from files, from inline rows and from data frames."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from faircert.files.documents import Section
from faircert.model.columns import Table, TextColumn, fold
from faircert.model.errors import InputError


class TableOptions(Section, kw_only=True):
    """How to read a table's file. Every section that names a file takes these keys."""

    header: list[str] | None = None


def read_table(paths: Sequence[Path], options: TableOptions) -> Table:
    """The rows of these files, one after another."""
    import polars

    frames = [polars.read_csv(path, infer_schema=False, has_header=False) for path in paths]
    names = options.header or [name or "" for name in frames[0].row(0)]
    frame = polars.concat(frame[0 if options.header else 1 :] for frame in frames)
    return Table(names, [TextColumn.of(column.to_list()) for column in frame], len(frame))


def table_from_rows(rows: Sequence[Mapping[str, Any]]) -> Table:
    names = {fold(name): name for row in rows for name in row}
    folded = [{fold(name): cell for name, cell in row.items()} for row in rows]
    for number, (row, cells) in enumerate(zip(rows, folded, strict=True), 1):
        if len(cells) < len(row):
            raise InputError(f"row {number} names a column twice", "Column names match regardless of case: keep one.")
        if any(isinstance(cell, list | dict) for cell in cells.values()):
            raise InputError(f"row {number} holds a list or a table", "Give each column one number or text.")
    return Table(list(names.values()), [TextColumn.of(row.get(key) for row in folded) for key in names], len(rows))


def table_from_frame(frame: Any) -> Table:
    """A pandas or Polars frame, or a mapping from column names to arrays."""
    names = list(frame.keys() if isinstance(frame, Mapping) else frame.columns)
    columns = [TextColumn.of(frame[name]) for name in names]
    return Table(list(map(str, names)), columns, len(columns[0].spellings.codes) if columns else 0)
