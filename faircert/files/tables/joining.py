"""Adding another table's columns to the rows that match it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import numpy as np

from faircert.core.columns import Column, Labels, Table, TextColumn, fold
from faircert.core.errors import InputError, quoted
from faircert.core.exact import Mask, Rows, combine
from faircert.files.tables.layout import MANY_ROWS
from faircert.files.tables.packed import PackedColumn, packed_codes
from faircert.files.tables.sizes import refuse_oversized


@dataclass(frozen=True)
class Joined:
    table: Table
    unmatched: Mask
    """The rows of the first table that have no match."""
    unused: int
    """How many rows of the other table match none."""


class _OnDemand(Sequence[Column]):
    """Columns that are made when first asked for, since a model uses few of those that a join could add."""

    def __init__(self, makers: Sequence[Callable[[], Column]]) -> None:
        self._makers = [cache(make) for make in makers]

    def __len__(self) -> int:
        return len(self._makers)

    def __getitem__(self, index: Any) -> Any:
        return self._makers[index]()


def join(table: Table, other: Table, on: Mapping[str, str], missing: Collection[str]) -> Joined:
    """A left join. `on` gives each key column's name in the other table. A `missing` key matches nothing."""
    if not on:
        raise InputError("no column is named", "Name those that the two tables share.", "on")
    for name in on:
        if on[name] == name and (name in table) != (name in other):
            error = (other if name in table else table).unknown_column(name)
            error.cause += " in the joined table" if name in table else " in the first table"
            error.remedy += ' If the two tables name it differently, write on = { ours = "theirs" }.'
            raise error
    keys = [(table.column(mine), other.column(theirs)) for mine, theirs in on.items()]
    each = [_shared_codes(pair, table.count + other.count) for pair in keys]
    codes = each[0] if len(each) == 1 else combine(each, table.count + other.count)
    mine, theirs = codes[: table.count], codes[table.count :]
    keyed = np.flatnonzero(~np.any([column.holds(missing) for _, column in keys], axis=0))
    size = int(codes.max(initial=0)) + 1
    row_with = np.full(size, -1)
    row_with[theirs[keyed]] = keyed
    matches = row_with[mine]
    if (is_ambiguous := (np.bincount(theirs[keyed], minlength=size) > 1)[mine]).any():
        row = int(is_ambiguous.argmax())
        first, second = keyed[theirs[keyed] == mine[row]][:2] + 1
        key = ", ".join(f"{name} = {quoted(table.column(name).text(row))}" for name in on)
        raise InputError(
            f"rows {first} and {second} of the joined table both match row {row + 1} ({key})",
            "Remove one, add a column to on, or make the table with the repeats people.file and use one_per.",
        )
    shared = {fold(theirs) for mine, theirs in on.items() if fold(mine) == fold(theirs)}
    added = [index for index, name in enumerate(other.names) if fold(name) not in shared]
    refuse_oversized(table.count, len(table.names) + len(added))
    makers = [partial(table.columns.__getitem__, index) for index in range(len(table.names))]
    makers += [partial(_gathered, other.columns[index], matches) for index in added]
    wider = replace(table, names=[*table.names, *(other.names[index] for index in added)], columns=_OnDemand(makers))
    return Joined(wider, matches < 0, int((np.bincount(mine, minlength=size)[theirs] == 0).sum()))


def _shared_codes(columns: Sequence[Column], count: int) -> Rows:
    if len(packed := [column for column in columns if isinstance(column, PackedColumn)]) == len(columns):
        return packed_codes(packed)
    if count >= MANY_ROWS:
        from faircert.files.tables.series import shared_codes

        return shared_codes([each.general if isinstance(each, PackedColumn) else each for each in columns])
    return Labels.of(column.keys[code] for column in columns for code in column.spellings.codes.tolist()).codes


def _gathered(column: Column, matches: Rows) -> Column:
    unmatched = matches < 0
    if unmatched.all():
        return TextColumn(Labels(np.zeros(len(matches), dtype=np.intp), [""]))
    taken = column.take(np.maximum(matches, 0))
    return taken.blanked(unmatched) if unmatched.any() else taken
