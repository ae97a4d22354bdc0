"""Numbers written with decimal commas, thousands marks or percent signs, where the keys say that they are."""

from __future__ import annotations

import re

from faircert.files.tables.options import TableOptions
from faircert.model.columns import Column, Table
from faircert.model.errors import InputError, quoted

_SPACES = " \u00a0\u202f"
_MARKS = {" ": _SPACES, "'": "'\u2019"}
_PERCENT = f"(?:[{_SPACES}]?%)?"


def in_plain_notation(table: Table, options: TableOptions) -> Table:
    if options.thousands == (options.decimal or "."):
        raise InputError("decimal and thousands are the same mark", 'Set one to "," and the other to ".".')
    columns = [_plain(column, name, options) for name, column in zip(table.names, table.columns, strict=True)]
    return Table(table.names, columns, table.count)


def _plain(column: Column, name: str, options: TableOptions) -> Column:
    point = re.escape(options.decimal or ".")
    for mark in _MARKS.get(options.thousands or "", options.thousands or ""):
        column = column.respelled(_grouped(f"[{mark}]", point), mark, "")
    if options.decimal == ",":
        if options.thousands is None and (unclear := column.matches(_grouped("[.]", point))).any():
            row = int(unclear.argmax())
            raise InputError(
                f"the point in {quoted(column.text(row))} (column {quoted(name)}, row {row + 1}) may mark thousands",
                'Set thousands = "." if it does, or thousands = "" if not.',
            )
        column = column.respelled(f"[+-]?[0-9]*,[0-9]+(?:[eE][+-]?[0-9]+)?{_PERCENT}", ",", ".")
    if options.percent:
        for sign in ("%", *(f"{space}%" for space in _SPACES)):
            column = column.respelled(rf"[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+){sign}", sign, "e-2")
    return column


def _grouped(mark: str, point: str) -> str:
    return f"[+-]?[1-9][0-9]{{0,2}}(?:{mark}[0-9]{{3}})+(?:{point}[0-9]+)?{_PERCENT}"
