"""Trained models in one form with an exact meaning, whichever library made them.

A predictor computes a rational *margin* from its inputs, and its value is the margin through a link. An input is a
number, a text or missing. Libraries receive a number as the nearest float64, so each split is kept as the largest
float64 that passes it, with any float32 cast and any scaler already folded in. Leaves and weights stand for their
shortest decimal spellings and are added exactly; `rounding` bounds what a library's floats make of that sum.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from gmpy2 import mpq

from faircert.core.columns import value_key
from faircert.core.errors import quoted
from faircert.core.exact import Floats, Mask
from faircert.core.numbers import ONE, ZERO, show, spell
from faircert.model.domain.predictor_links import Link, link_bounds

Cell: TypeAlias = mpq | str | None
"""A number, a text, or None for a missing cell."""
Ranges: TypeAlias = Sequence[tuple[mpq, mpq]]
_HUGE = mpq(10**300)


def cell_key(cell: mpq | str) -> str:
    return value_key(cell) if isinstance(cell, str) else spell(cell)


@dataclass(frozen=True)
class Input:
    """What the library accepts for one input. A cell that it would refuse is an input error."""

    name: str = ""
    numeric: bool = True
    may_be_missing: bool = True
    whole: bool = False
    """Whether it is a category's code, which must be a whole number."""
    allowed: frozenset[str] | None = None
    """The `value_key` of each accepted value, where the library refuses unseen categories."""

    def objection(self, cell: Cell) -> str | None:
        """Why this cell cannot be given, if it cannot."""
        if cell is None:
            return None if self.may_be_missing else "is missing, and the trained model takes no missing value there"
        shown = quoted(cell) if isinstance(cell, str) else show(cell)
        if self.allowed is not None and cell_key(cell) not in self.allowed:
            return f"is {shown}, a category that the trained model never saw and refuses"
        if self.numeric and isinstance(cell, str):
            return f"is {shown}, and the trained model needs a number there"
        if self.whole and not isinstance(cell, str) and cell.denominator != 1:
            return f"is {shown}, and the trained model needs a category's code, a whole number"
        return None


@dataclass(frozen=True)
class Below:
    """Holds for x < `threshold`, and at the threshold if `inclusive`: that is, when float64(x) ≤ `at_most`."""

    input: int
    at_most: float
    missing: bool
    """Whether it holds for a missing cell."""

    @cached_property
    def threshold(self) -> mpq:
        return (mpq(self.at_most) + mpq(math.nextafter(self.at_most, math.inf))) / 2

    @property
    def inclusive(self) -> bool:
        """A number halfway between two floats rounds to the even one."""
        return self.at_most / math.ulp(self.at_most) % 2 == 0

    def holds(self, cell: Cell) -> bool:
        if cell is None:
            return self.missing
        assert not isinstance(cell, str)
        return cell <= self.threshold if self.inclusive else cell < self.threshold


@dataclass(frozen=True)
class Among:
    """Holds for the values with these `value_key`s. With no keys it only asks whether the cell is missing."""

    input: int
    keys: frozenset[str]
    missing: bool

    def holds(self, cell: Cell) -> bool:
        return self.missing if cell is None else bool(self.keys) and cell_key(cell) in self.keys


Test: TypeAlias = Below | Among


@dataclass(frozen=True, eq=False)
class Tree:
    """Lists by node. Node 0 is the root, and children come after their parents. A node may have several parents."""

    test: Sequence[int]
    """A position in the ensemble's `tests`, or -1 at a leaf."""
    yes: Sequence[int]
    no: Sequence[int]
    value: Sequence[int]
    """At a leaf, what it adds to the margin, times the ensemble's `scale`."""


@dataclass(frozen=True, eq=False)
class Ensemble:
    """The margin is `base` plus one leaf of each tree."""

    tests: Sequence[Test]
    trees: Sequence[Tree]
    base: mpq
    scale: int

    def margin(self, cells: Sequence[Cell]) -> mpq:
        total = 0
        for tree in self.trees:
            node = 0
            while tree.test[node] >= 0:
                test = self.tests[tree.test[node]]
                node = tree.yes[node] if test.holds(cells[test.input]) else tree.no[node]
            total += tree.value[node]
        return self.base + mpq(total, self.scale)

    @cached_property
    def size(self) -> mpq:
        """A bound on the absolute value of any partial sum, in any order."""
        above = sum(max(0, *tree.value) for tree in self.trees)
        below = sum(min(0, *tree.value) for tree in self.trees)
        return abs(self.base) + mpq(max(above, -below), self.scale)

    def size_and_rounding(self, ranges: Ranges, unit: mpq) -> tuple[mpq, mpq]:
        """Each addition rounds once; the spelling of leaves, their scaling and the base take a few roundings more."""
        steps = (len(self.trees) + 8) * unit
        return self.size, (self.size + 1) * steps / (1 - steps)


@dataclass(frozen=True, eq=False)
class Layer:
    """Output j is biases[j] + Σ weights[j][i] × input i."""

    weights: Sequence[Sequence[mpq]]
    biases: Sequence[mpq]

    @cached_property
    def floats(self) -> tuple[Floats, Floats]:
        """Weights by input and output, and biases. Each is within a relative 2⁻⁵² of its value, short of underflow."""
        return np.array(self.weights, dtype=np.float64).T.copy(), np.array(self.biases, dtype=np.float64)

    def __call__(self, values: Sequence[mpq]) -> list[mpq]:
        present = [(i, value) for i, value in enumerate(values) if value]
        return [sum((row[i] * x for i, x in present), b) for row, b in zip(self.weights, self.biases, strict=True)]


Feature: TypeAlias = int | Test
"""An input's number (0 where it is missing), or 1 where a test holds and 0 elsewhere."""


@dataclass(frozen=True, eq=False)
class Network:
    """Dense layers with a ReLU after each but the last, which has one output. A linear model has one layer."""

    features: Sequence[Feature]
    layers: Sequence[Layer]
    unmerged: Sequence[tuple[Layer, int]]
    """For each layer, of the library's steps that it merges: their absolute weights composed, and their roundings."""

    def feature_values(self, cells: Sequence[Cell]) -> list[mpq]:
        return [
            mpq(cells[each] or 0) if isinstance(each, int) else mpq(each.holds(cells[each.input]))
            for each in self.features
        ]

    def margin(self, cells: Sequence[Cell]) -> mpq:
        return self.margin_at(self.feature_values(cells))

    def margin_at(self, features: Sequence[mpq]) -> mpq:
        for layer in self.layers[:-1]:
            features = [max(value, ZERO) for value in layer(features)]
        return self.layers[-1](features)[0]

    def size_and_rounding(self, ranges: Ranges, unit: mpq) -> tuple[mpq, mpq]:
        """Rounding acts as a small change to each bias, whose effect is bounded through the ReLUs' possible slopes."""
        with np.errstate(over="ignore", invalid="ignore"):
            low, high = (
                np.array([[float(min(max(x, -_HUGE), _HUGE)) for x in each] for each in ranges]).reshape(-1, 2).T
            )
            error, steps = np.zeros(len(low)), list[tuple[Floats, Floats, Mask, Mask]]()
            for layer, (absolute, roundings) in zip(self.layers, self.unmerged, strict=True):
                if steps:
                    low, high, error = np.maximum(low, 0), np.maximum(high, 0), error * (high + error > 0)
                (weights, biases), (sizes, bias_sizes) = layer.floats, absolute.floats
                own = ((np.maximum(-low, high) + error) @ sizes + bias_sizes) * float(
                    roundings * unit / (1 - roundings * unit)
                )
                middle, radius = (low + high) / 2 @ weights + biases, (high - low) / 2 @ np.abs(weights)
                low, high, error = middle - radius, middle + radius, error @ np.abs(weights) + 2 * own
                steps.append((weights, own, low - error > 0, high + error > 0))
            least, most, total = np.ones(1), np.ones(1), 0.0
            for depth, (weights, own, is_on, may_be_on) in enumerate(reversed(steps)):
                if depth:
                    least, most = (
                        np.minimum(least * is_on, least * may_be_on),
                        np.maximum(most * is_on, most * may_be_on),
                    )
                total += float(np.maximum(-least, most) @ own)
                middle, radius = weights @ (least + most) / 2, np.abs(weights) @ (most - least) / 2
                least, most = middle - radius, middle + radius
        size, bound = (mpq(x * 1.001) if x < _HUGE else _HUGE for x in (float(max(-low[0], high[0])), float(total)))
        return size, bound


@dataclass(frozen=True, eq=False)
class Predictor:
    """`[predictors.NAME]`: a trained model, and the formulas that feed it."""

    name: str
    formulas: Sequence[str]
    """One for each input. Where a formula needs a missing cell, that input is missing."""
    inputs: Sequence[Input]
    body: Ensemble | Network
    link: Link
    """The identity under `output = "margin"`."""
    unit: mpq
    """The unit roundoff of the library's sums: 2⁻²⁴ or 2⁻⁵³."""
    source: str
    """For results, such as "XGBoost, the best 37 of 50 trees"."""
    doubts: Sequence[str] = ()
    """Notices of what its file could also mean."""

    @cached_property
    def categories(self) -> dict[int, set[str]]:
        """For each input that takes any value and treats unseen ones alike, those that it tells from the rest."""
        found: dict[int, set[str]] = {}
        for test in self.body.tests if isinstance(self.body, Ensemble) else self.body.features:
            if isinstance(test, Among) and test.keys and not self.inputs[test.input].numeric:
                found.setdefault(test.input, set()).update(test.keys)
        return {at: keys for at, keys in found.items() if self.inputs[at].allowed is None}

    def unmatched(self, position: int, keys: Iterable[str]) -> Iterator[str]:
        """A notice if an input is given none of its categories, as when they are codes or are spelled otherwise."""
        if (known := self.categories.get(position)) and known.isdisjoint(keys):
            name, examples = self.inputs[position].name or self.formulas[position], map(quoted, sorted(known)[:3])
            yield (
                f"{quoted(self.name)} treats every value given for {quoted(name)} alike, since it looks for others, "
                f"such as {', '.join(examples)}. Check that they are spelled as in training, and are not codes"
            )

    def margin(self, cells: Sequence[Cell]) -> mpq:
        return self.body.margin(cells)

    def margin_rounding(self, ranges: Ranges) -> mpq:
        """A bound on |the library's margin − `margin`|. A network needs a range for each feature."""
        return self.body.size_and_rounding(ranges, self.unit)[1]

    def rounding(self, ranges: Ranges) -> mpq:
        """The same for the value, after the link."""
        size, error = self.body.size_and_rounding(ranges, self.unit)
        if self.link == "identity":
            return error
        if self.link == "logistic":
            return min(error / 4 + 16 * self.unit, ONE)
        return link_bounds("exp", min(size + error, mpq(710)))[1] * (error + 64 * self.unit)
