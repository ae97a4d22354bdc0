"""Classifiers: known by their scores, or only by their promises."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TypeAlias

import numpy as np
from gmpy2 import mpq

from faircert.model.exact import Exact, Rows, combine
from faircert.model.metrics import Metric
from faircert.model.numbers import ONE
from faircert.model.surd import Real

_FLOAT_SLACK = 2.0**-40
"""Far above the error of a bound in [0, 1] less a stretched distance, relative to 1 + stretch."""


@dataclass(frozen=True, eq=False)
class Known:
    name: str
    scores: Exact

    @property
    def low(self) -> Exact:
        return self.scores

    @property
    def high(self) -> Exact:
        return self.scores

    def bounds(self, person: int) -> tuple[Real, Real]:
        return self.scores.at(person), self.scores.at(person)


@dataclass(frozen=True, eq=False)
class ParityPromise:
    """Within each stratum, the weighted means of any two groups differ by at most the tolerance."""

    strata: Sequence[Sequence[Rows]]
    """Strata, their groups, and each group's people. Every group has positive weight."""
    weights: Exact
    tolerance: mpq


@dataclass(frozen=True, eq=False)
class Promised:
    name: str
    low: Exact
    high: Exact
    metric: Metric | None = None
    stretch: mpq = ONE
    parity: ParityPromise | None = None

    def bounds(self, person: int) -> tuple[Real, Real]:
        """The least and greatest probability for one person, once fairness has carried over everyone else's bounds."""
        return self.tightest(person, floor=True)[0], self.tightest(person, floor=False)[0]

    def tightest(self, person: int, *, floor: bool) -> tuple[Real, int]:
        """A person's floor or ceiling, and whose own bound it comes from."""
        own, sign = (self.low, 1) if floor else (self.high, -1)
        if self.metric is None or len(own) == 1:
            return own.at(person), person
        closure, others = self.metric.closure, self.representatives
        if closure.squared:
            stretch = float(min(self.stretch, mpq(2**900)))
            near = sign * own[others].floats() - stretch * closure.estimates(np.array([person]), others)
            others = others if self.stretch > 2**900 else others[near >= near.max() - _FLOAT_SLACK * (1 + stretch)]
        else:
            others = others[
                [(sign * own[others] - closure.measure(np.array([person]), others) * self.stretch).argmax()]
            ]
        carried = [
            (sign * own.at(w) - self.stretch * closure.distance(person, w), w) for w in [person, *others.tolist()]
        ]
        value, source = max(carried, key=lambda candidate: candidate[0])
        return sign * value, source

    def features(self) -> list[Rows]:
        return [self.low.ranks(), self.high.ranks(), *(self.metric.features() if self.metric else [])]

    @cached_property
    def representatives(self) -> Rows:
        """One person of each kind that the bounds and the metric can tell apart."""
        kinds = combine(self.features(), max(len(self.low), len(self.high)))
        return np.unique(kinds, return_index=True)[1]

    def conflict(self) -> tuple[int, int] | None:
        """A person with a floor, and one whose ceiling is too far below it, if the bounds and the metric clash."""
        if self.low.max() > self.high.min():
            people = self.representatives
            for person in people[self.high[people].spread(len(people)) < self.low.max()].tolist():
                floor, source = self.tightest(person, floor=True)
                if floor > self.high.at(person):
                    return source, person
        return None


Classifier: TypeAlias = Known | Promised
