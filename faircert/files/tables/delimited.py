"""CSV and TSV."""

from __future__ import annotations

import contextlib
import csv
import io
import itertools
import re
from collections.abc import Iterator

import numpy as np

from faircert.core import limits
from faircert.core.columns import Table
from faircert.core.errors import InputError, quoted
from faircert.files.tables.layout import HEAD_ROWS, Line, extent, find_header, table_from_lines
from faircert.files.tables.options import TableOptions
from faircert.files.tables.sizes import refuse_oversized
from faircert.files.tables.splitting import count_lines, split

_MANY_CELLS = 10_000
_DELIMITERS = "\t;,|"
"""In order of preference, where two fit equally well: the rarer in ordinary text, the likelier to be meant."""


def read_delimited(data: bytes, options: TableOptions) -> Table:
    data = _as_utf8(data, options.encoding)
    line_count = count_lines(data)
    # Only roughly, so that a huge file is refused early. The rows themselves are counted once they are read.
    least_rows = line_count - (options.skip or 0) - (options.skip_footer or 0) - 2 * HEAD_ROWS
    refuse_oversized(least_rows, 1)
    delimiter = _delimiter(data, options)
    if b'"' in data and b'" ' in data:
        data = re.sub(rb'"(?<!"") +(?=$|%b)' % re.escape(delimiter.encode()), b'"', data, flags=re.MULTILINE)
    head = list(itertools.islice(_lines(data, delimiter), (options.skip or 0) + HEAD_ROWS))
    header = find_header([row for _, row in head], options)
    refuse_oversized(least_rows, len(header.names))
    width = len(header.names)
    if line_count * width >= _MANY_CELLS and width > 1 and delimiter != " " and not options.skip_footer:
        start = sum(map(len, itertools.islice(io.BytesIO(data), head[header.rows - 1][0] if header.rows else 0)))
        if found := split(data, start, delimiter, width):
            return _without_blank_rows(Table(header.names, *found))
    return table_from_lines(header, itertools.islice(_lines(data, delimiter), header.rows, None), options)


def _as_utf8(data: bytes, encoding: str | None) -> bytes:
    """With every line ending in a line feed, and no byte-order mark, of which joined files have several."""
    remedy = 'Save it as UTF-8, or set encoding: "cp1252" for Western Windows, "utf-16" for Excel\'s Unicode text.'
    not_text = InputError(f"the file is not {quoted(encoding) if encoding else 'UTF-8'} text", remedy)
    try:
        if encoding or not data.isascii():
            data = data.decode(encoding or "utf-8").replace("\ufeff", "").encode()
    except LookupError:
        raise InputError(f"unknown encoding {quoted(encoding)}", remedy) from None
    except ValueError:
        raise not_text from None
    if b"\0" in data:
        raise not_text
    return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data


def _text_lines(data: bytes) -> Iterator[str]:
    file = io.BytesIO(data)
    while line := file.readline(limits.LINE_BYTES + 1):
        if len(line) > limits.LINE_BYTES:
            raise InputError(
                f"a line is over the limit of {limits.LINE_BYTES // 2**20} MiB", "Check that it is a table."
            )
        yield line.decode()


def _lines(data: bytes, delimiter: str) -> Iterator[Line]:
    reader = csv.reader(_text_lines(data), delimiter=delimiter, skipinitialspace=True, strict=True)
    last = 0
    try:
        for row in reader:
            yield (last := reader.line_num), row
    except csv.Error as error:
        raise InputError(
            f"the row that starts on line {last + 1} cannot be read: {error}",
            'Close each quoted cell, and write a quote inside one as "".',
        ) from None


def _delimiter(data: bytes, options: TableOptions) -> str:
    if options.delimiter is None:
        return max(_DELIMITERS, key=lambda delimiter: _fit(data, delimiter, options))
    if len(options.delimiter) != 1 or options.delimiter in '"\r\n\0' or not options.delimiter.isascii():
        raise InputError(f"{quoted(options.delimiter)} cannot be the delimiter", r'Give one, such as ";" or "\t".')
    return options.delimiter


def _fit(data: bytes, delimiter: str, options: TableOptions) -> tuple[bool, int, int, bool]:
    """How well a delimiter explains the first rows: whether it splits the header, and how many rows then agree."""
    head = []
    with contextlib.suppress(InputError):
        for _, row in itertools.islice(_lines(data, delimiter), (options.skip or 0) + HEAD_ROWS):
            head.append(row[: limits.TABLE_COLUMNS + 1])
    if not any(map(extent, head[options.skip or 0 :])):
        return False, 0, 0, delimiter == ","
    header = find_header(head, options)
    width = len(header.names)
    agreeing = sum(extent(row) <= width and len(row) >= extent(header.names) for row in head[header.rows :])
    return width > 1, agreeing, width, delimiter == "," and width == 1


def _without_blank_rows(table: Table) -> Table:
    filled = np.zeros(table.count, dtype=bool)
    for column in table.columns:
        if (filled := filled | ~column.holds({""})).all():
            return table
    rows = np.flatnonzero(filled)
    return Table(table.names, [column.take(rows) for column in table.columns], len(rows))
