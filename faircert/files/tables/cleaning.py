"""What every table gets, whatever it came from: invisible characters removed, and dates and amounts made plain."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from faircert.core.columns import Column, Table
from faircert.core.dates import TIME_OF_DAY, YEAR_LAST
from faircert.core.values import CURRENCY
from faircert.files.tables.money import Amounts, with_amounts
from faircert.files.tables.options import TableOptions

_INVISIBLE = "[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]"
_JOINERS = "[\u200c\u200d]"
_JOINED_SCRIPT = "[\u0600-\u1dff\u2600-\U0010ffff]"
"""Text in which a zero-width joiner or non-joiner may be part of the spelling, as in Persian, Hindi and emoji."""
_HIDDEN = re.compile(f"{_INVISIBLE}|{_JOINERS}")
_FILE_KEYS = ("file", "quota_file", "sheet", "contents")


def visible(text: str) -> str:
    if text.isascii() or not _HIDDEN.search(text):
        return text
    text = re.sub(_INVISIBLE, "", text)
    return (
        (text if re.search(_JOINED_SCRIPT, text) else re.sub(_JOINERS, "", text)).strip().strip("\u200c\u200d").strip()
    )


def visible_document(value: Any) -> Any:
    """Text that was pasted into a model from a table must still match that table."""
    if isinstance(value, Mapping):
        return {visible(key): each if key in _FILE_KEYS else visible_document(each) for key, each in value.items()}
    if isinstance(value, list):
        return list(map(visible_document, value))
    return visible(value) if isinstance(value, str) else value


def cleaned(table: Table, options: TableOptions) -> Table:
    columns = [_cleaned(column, options) for column in table.columns]
    return replace(table, names=list(map(visible, table.names)), columns=columns)


def _cleaned(column: Column, options: TableOptions) -> Column:
    if isinstance(column, Amounts):
        return column
    if options.dates and column.contains(f"^{YEAR_LAST}"):
        order = "${3}-${2}-${1}${4}" if options.dates == "day_first" else "${3}-${1}-${2}${4}"
        column = column.replaced(f"^{YEAR_LAST}({TIME_OF_DAY}|$)", order)
        column = column.replaced("^([0-9]{4})-([0-9]-[0-9])", "${1}-0${2}")
        column = column.replaced("^([0-9]{4}-[0-9]{2})-([0-9](?:$|[T, ]))", "${1}-0${2}")
    if not column.contains(f"{_HIDDEN.pattern}|{CURRENCY}"):
        return column
    return with_amounts(column.rewritten(visible), options)
