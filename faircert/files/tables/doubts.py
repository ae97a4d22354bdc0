"""Rows that look like something other than a person: totals, or the header once more."""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
from gmpy2 import mpq

from faircert.core.columns import Column, Table, fold, plain_number, value_key
from faircert.core.errors import quoted
from faircert.core.exact import Exact, Rows
from faircert.core.numbers import spell
from faircert.files.tables.layout import MANY_ROWS

_SUMMARY = re.compile(
    r"((grand|sub|overall)[ -]?)?(totals?|sum|average|mean|totale|totaal|summe|gesamt|insgesamt|итого|合计|合計)"
    r" ?(\(.*\))?[:.]?"
)
"""Labels that are a summary's whatever else the row holds."""
_SUGGESTIVE = re.compile(
    r"\b((sub)?total(s|e|es)?|totaal|totalt|overall|sum of|(ins)?gesamt\w*|\w*summe|ergebnis|итого|всего)\b"
    r"|^all( (applicants|candidates|employees|groups|people|rows|staff|students))?$|[合总總][计計]"
)
"""Labels that a person or a firm could have too."""
_ENOUGH_EVIDENCE, _AMPLE_EVIDENCE = 4, 9
_SAMPLE = 200


def with_doubts(table: Table, *, by_form: bool) -> Table:
    """The table with its doubtful rows marked. With `by_form`, a label such as "Total" is enough to refuse a row."""
    doubts = dict.fromkeys(_repeated_headers(table) if by_form else (), "the header again")
    doubts |= _subtotals(table) if table.count < MANY_ROWS else {}
    suspicions: dict[int, str] = {}
    # Most rows of a long table are cleared by a sample, without reading whole columns as numbers.
    sample = np.arange(1, table.count - 3, 1 + table.count // _SAMPLE)
    least_sums = {column: _least_sum(column.take(sample)) for column in table.columns if table.count > _SAMPLE}
    for row in {0, *range(max(table.count - 3, 0), table.count)} if table.count > 2 else ():
        if by_form and (label := _label(table, row, _SUMMARY.fullmatch)):
            doubts[row] = f"a summary of the others ({quoted(label)})"
        elif row not in doubts and (judged := _as_total(table, row, by_form, least_sums)):
            (doubts if judged[0] else suspicions)[row] = judged[1]
    return replace(table, doubts=doubts, suspicions=suspicions)


def _repeated_headers(table: Table) -> list[int]:
    if len(table.names) < 2 or any(plain_number(name) is not None for name in table.names):
        return []
    same = np.ones(table.count, dtype=bool)
    for name, column in zip(table.names, table.columns, strict=True):
        if not (same := same & column.holds({value_key(name)})).any():
            break
    return np.flatnonzero(same).tolist()


def _subtotals(table: Table) -> dict[int, str]:
    """Rows anywhere with a label such as "North Total", if each is the sum of the rows since the one before it."""
    for labels in table.columns:
        if not labels.contains("(?i)total|gesamt|summe|ergebnis"):
            continue
        is_label = np.array([bool(_SUGGESTIVE.search(key)) for key in labels.keys])
        rows = np.flatnonzero(is_label[labels.spellings.codes]).tolist()
        blocks = {row: np.arange(above + 1, row) for above, row in pairwise([-1, *rows]) if row > above + 1}
        for column in table.columns if blocks else ():
            exact, is_number = column.numbers
            cells = {row: exact[block].spread(len(block)) for row, block in blocks.items()}
            is_sum = all(is_number[row] and _is_rounded(cells[row].sum(), exact.at(row), 2) for row in blocks)
            if is_sum and sum(max(_evidence(each), 0) for each in cells.values()) >= 2:
                return {row: f"a summary of the rows above it ({quoted(labels.text(row))})" for row in blocks}
    return {}


def _evidence(cells: Exact) -> int:
    """How unlikely it is that someone's number is these cells' sum by chance. Cells of both signs often cancel."""
    signs = int((cells > 0).sum()), int((cells < 0).sum())
    return max(signs) - 1 if not min(signs) or _digits(cells.sum()) > 2 else 0


def _digits(number: mpq) -> int:
    return len(re.sub("[^0-9]", "", spell(number)).strip("0"))


def _label(table: Table, row: int, fits: Callable[[str], object]) -> str | None:
    """A cell with such words, unless it is an ordinary value of its column."""
    for column in table.columns:
        if fits(fold(text := column.text(row))) and column.holds({value_key(text)}).sum() == 1:
            return text
    return None


def _least_sum(sample: Column) -> mpq | None:
    """What the whole column likely adds up to at least."""
    cells, is_number = sample.numbers
    return cells.sum() if is_number.any() and (cells >= 0).all() else None


def _as_total(
    table: Table, row: int, by_form: bool, least_sums: Mapping[Column, mpq | None]
) -> tuple[bool, str] | None:
    """Whether the row is surely a total and what it looks like, if it looks like one at all.

    One number that is the sum of two others is often chance. Longer sums, sums in several columns and a label
    that no person would have each make chance less likely.
    """
    others = np.arange(row) if row else np.arange(1, table.count)
    if len(others) < 2:
        return None
    label = _label(table, row, _SUGGESTIVE.search)
    numbers = {column: number for column in table.columns if (number := _number(column, row)) is not None}
    large = (column for column, number in numbers.items() if (least_sums.get(column) or number) <= number + 1)
    sums = {column: count for column in large if (count := _terms(column, numbers[column], others))}
    terms = list(sums.values())
    rest = [column for column in table.columns if column not in numbers]
    blank = [column for column in rest if not column.text(row)]
    if label:
        is_bare = not numbers and len(blank) == len(rest) - 1 > 1
        is_mean = any(_is_mean(column, number, others) for column, number in numbers.items()) and len(others) > 3
        is_sum = max(terms, default=0) > (1 if by_form else 2)
        return bool(is_sum or is_bare or (is_mean and blank)), f"a summary of the others ({quoted(label)})"
    if not terms:
        return None
    lacks_a_cell = any(not column.holds({""})[others].any() for column in blank)
    if by_form and lacks_a_cell and len(blank) == len(rest) and len(terms) == len(numbers) and row == table.count - 1:
        return True, "the sum of the others"
    is_odd = lacks_a_cell or any(column.numbers[1][others].all() for column in rest)
    each = [
        _evidence(column.numbers[0][others].spread(len(others))) if column.numbers[1][others].any() else count - 1
        for column, count in sums.items()
    ]
    evidence = sum(count for count in each if count > 1) + 2 * is_odd
    # Small round numbers are often chosen to add up, as when one row weighs as much as all the rest.
    is_round = not is_odd and len(sums) == 1 and all(_digits(numbers[column]) < 2 for column in sums)
    unexplained = sum(not _is_mean(column, number, others) for column, number in numbers.items() if number) - len(terms)
    is_ordinary = any(column.text(row) and column.holds({value_key(column.text(row))}).sum() > 1 for column in rest)
    if is_ordinary or (unexplained > 0 and (is_round or evidence < _AMPLE_EVIDENCE)):
        return (False, "the sum of the others") if evidence >= _ENOUGH_EVIDENCE else None
    return evidence >= (_AMPLE_EVIDENCE if is_round else _ENOUGH_EVIDENCE), "the sum of the others"


def _number(column: Column, row: int) -> mpq | None:
    cell = column.take(np.array([row]))
    return cell.numbers[0].at(0) if cell.numbers[1][0] and fold(cell.text(0)) not in ("true", "false") else None


def _terms(column: Column, total: mpq, others: Rows) -> int:
    """How many cells other than 0 add up to `total`, or 0 if they do not. In a column of text, it may count them."""
    step = 1 + len(others) // _SAMPLE
    if not (column.take(others[::step]).numbers[1] if step > 1 else column.numbers[1][others]).any():
        return len(others) if total == len(others) else 0
    cells = column.numbers[0][others].spread(len(others))
    count = int((~cells.equals(0)).sum())
    return count if count > 1 and total and _is_rounded(cells.sum(), total, places=2) else 0


def _is_mean(column: Column, number: mpq, others: Rows) -> bool:
    exact, is_number = column.numbers
    rows = others[is_number[others]]
    return len(rows) > 0 and _is_rounded(exact[rows].spread(len(rows)).sum() / len(rows), number, places=1)


def _is_rounded(exact: mpq, shown: mpq, places: int) -> bool:
    """To within a spreadsheet's floats, or the last digit shown if there are at least this many decimal places."""
    shown_places = len(spell(shown).partition(".")[2])
    slack = mpq(1, 2 * 10**shown_places) if shown_places >= places else 0
    return bool(abs(exact - shown) <= max(abs(shown) / 10**9, slack))
