"""A predictor as a column on people.

A margin is rational, and is used exactly. Through a link it is irrational: a comparison with a written number is still
exact, and any other use takes it rounded to `PLACES` decimal places, with a notice that says so.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from gmpy2 import mpq
from numpy.typing import NDArray

from faircert.core.columns import Column, Labels, NumberColumn
from faircert.core.errors import InputError, at, quoted
from faircert.core.exact import Exact, Floats, Mask, Rows, integers
from faircert.core.numbers import ONE, ZERO, floor
from faircert.core.values import Fault, Value, as_numbers, faulty, merged, only
from faircert.model.domain.predictor_links import Link, compare, inverse_bounds, link_bounds, side_of_range
from faircert.model.domain.predictor_margins import Cells, approximate_margins, exact_margins, nearest_floats
from faircert.model.domain.predictors import Input, Network, Predictor, Ranges

if TYPE_CHECKING:
    from faircert.model.people import People

PLACES = 10
_LARGEST_EXPONENT = 700
_SLACK = 2.0**-46
"""A relative error that covers a few operations on floats, one of them NumPy's exp."""


def predict(predictor: Predictor, notice: Callable[[str], None], people: People) -> Value:
    inputs, faults = [], list[Fault]()
    for text in predictor.doubts:
        notice(text)
    for position, (formula, input) in enumerate(zip(predictor.formulas, predictor.inputs, strict=True), 1):
        with at(f"predictors.{predictor.name}: input {position}"):
            what = f"the input {quoted(input.name or formula)} of {quoted(predictor.name)}"
            cells, more = _cells(people.evaluate(formula), input, what, people.count)
        if position - 1 in predictor.categories:
            for text in predictor.unmatched(position - 1, cells.column.keys):
                notice(text)
        inputs.append(cells)
        faults += more
    return Value(PredictedColumn(predictor, inputs, people.count, notice), merged(faults), predictor.name)


def _cells(value: Value, input: Input, what: str, count: int) -> tuple[Cells, tuple[Fault, ...]]:
    missing = faulty([fault for fault in value.faults if fault.missing], count)
    numbers, faults = as_numbers(value) if input.numeric else (Exact.of(0), value.faults)
    sound = ~faulty(faults, count)
    if not sound.all():
        numbers = Exact.where(sound, numbers, 0)
    nearest = np.broadcast_to(nearest_floats(numbers), count)
    if nearest.dtype == np.int8:
        numbers = Exact(nearest)
    column = NumberColumn(numbers, count) if input.numeric else value.column
    refused = np.zeros(count, dtype=bool) if input.allowed is None else ~column.holds(input.allowed)
    if input.whole:
        refused |= numbers.num % numbers.den != 0

    def describe(row: int) -> str:
        return f"{what} {input.objection(numbers.at(row) if input.numeric else column.text(row))}"

    faults += only([Fault(refused, describe, "Correct the cell, or leave the row out with people.where.")], sound)
    cells = Cells(column, numbers, nearest, missing if missing.any() else None)
    return cells, only(faults, ~missing) if input.may_be_missing else faults


class PredictedColumn(Column):
    """`signs` lets formulas compare it exactly without asking for `numbers`."""

    def __init__(self, predictor: Predictor, inputs: list[Cells], count: int, notice: Callable[[str], None]) -> None:
        self.predictor, self._inputs, self._count, self._notice = predictor, inputs, count, notice

    @cached_property
    def _approximate(self) -> tuple[Floats, Floats]:
        return approximate_margins(self.predictor.body, self._inputs, self._count)

    def margins(self, rows: Rows) -> Exact:
        return exact_margins(self.predictor.body, self._inputs, rows)

    @cached_property
    def ranges(self) -> Ranges:
        """What `Predictor.rounding` needs for these people."""
        features = self.predictor.body.features if isinstance(self.predictor.body, Network) else ()
        numbers = (self._inputs[each].numbers if isinstance(each, int) else None for each in features)
        return [(ZERO, ONE) if each is None else (each.min(), each.max()) for each in numbers]

    def signs(self, other: Exact) -> NDArray[np.int8]:
        """`other` is one number. It is moved to the margin, where far tails are as easy to tell apart as the middle."""
        link, value = self.predictor.link, other.constant()
        assert value is not None
        if side := side_of_range(link, value):
            return np.full(self._count, side, dtype=np.int8)
        (margins, errors), cutoff = self._approximate, Exact.of(inverse_bounds(link, value)[0]).floats()
        gaps, rounding = margins - cutoff, self.predictor.margin_rounding(self.ranges)
        signs = (gaps > 0).astype(np.int8) - (gaps < 0)
        if len(doubtful := np.flatnonzero(~(np.abs(gaps) > errors + _SLACK * np.abs(cutoff) + 2.0**-80))):
            signs[doubtful] = [compare(link, margin, value) for margin in self.margins(doubtful).tolist()]
        if close := int((np.abs(gaps) <= float(rounding)).sum()):
            self._notice(
                f"{quoted(self.predictor.name)} is so near a cut-off for {close:,} of {self._count:,} people that its "
                f"library, which adds in floats, may decide otherwise (by up to {float(rounding):.2g} in the margin)"
            )
        return signs

    @cached_property
    def numbers(self) -> tuple[Exact, Mask]:
        exact = self.margins(np.arange(self._count)) if self.predictor.link == "identity" else self._rounded()
        return exact, np.ones(self._count, dtype=bool)

    def _rounded(self) -> Exact:
        link, name = self.predictor.link, quoted(self.predictor.name)
        self._notice(f"{name} is irrational, so it is rounded to {PLACES} decimal places unless compared with a number")
        if link == "exp" and self._approximate[0].max() > _LARGEST_EXPONENT:
            raise InputError(f"{name} predicts more than any float can hold", "Check its inputs.")
        values, errors = _linked(link, *self._approximate)
        scaled = np.minimum(values, 2.0**20) * 10**PLACES
        units = np.rint(scaled).astype(np.int64)
        if len(doubtful := np.flatnonzero(~(np.abs(scaled - units) + errors * 10**PLACES < 0.5))):
            settled = integers(_nearest_unit(link, margin) for margin in self.margins(doubtful).tolist())
            units = units.astype(settled.dtype)
            units[doubtful] = settled
        return Exact(units, 10**PLACES)

    @cached_property
    def _plain(self) -> Column:
        return NumberColumn(self.numbers[0], self._count)

    def _spellings(self) -> Labels:
        return self._plain.spellings

    def take(self, rows: Rows) -> Column:
        return self._plain.take(rows)

    def text(self, row: int) -> str:
        return self._plain.text(row)


def _linked(link: Link, margins: Floats, errors: Floats) -> tuple[Floats, Floats]:
    """The link's values, and how far off they may be. A margin off by e moves them by a factor of at most exp(e)."""
    with np.errstate(over="ignore", invalid="ignore"):
        values = np.exp(margins) if link == "exp" else 1 / (1 + np.exp(-margins))
        return values, np.where(errors < 1, values * (2 * errors + _SLACK) + 2.0**-1000, np.inf)


def _nearest_unit(link: Link, margin: mpq) -> int:
    bits = 96
    while len(ends := {floor(end * 10**PLACES + mpq(1, 2)) for end in link_bounds(link, margin, bits)}) > 1:
        bits *= 2
    return ends.pop()
