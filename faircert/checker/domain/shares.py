"""The share of a domain that has a counterpart who breaks a flip claim.

A certificate cuts the domain into boxes. In a *safe* box nobody has such a counterpart. In a *failing* box one recipe
gives everybody such a counterpart. The other boxes count for the upper bound only.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Literal

from gmpy2 import mpq

from faircert.checker.domain import intervals
from faircert.checker.domain.proofs import Case, Entry, Fork, Terms, leaves, upper_bound
from faircert.checker.domain.regions import Empty, Region, Space
from faircert.checker.finding import Step, require
from faircert.core.columns import fold
from faircert.core.numbers import ONE, ZERO
from faircert.model.domain.claim import DomainClaim, Maximisation
from faircert.model.domain.terms import absolute, positive, total


class Box(Fork, kw_only=True):
    kind: Literal["safe", "failing"] | None = None
    values: dict[str, mpq] = {}
    """The recipe: a value for some of the counterpart's variables."""
    shifts: dict[str, mpq] = {}
    """For the counterpart's other variables, what is added to the first applicant's."""
    chances: dict[str, mpq] = {}
    """The first applicant's open chances."""
    cases: list[Case] = []
    """The proof for this box, if the intervals alone are not one."""


class Boxes(Step, kw_only=True):
    terms: list[Entry] = []
    boxes: list[Box]


class Sharing:
    """The two problems behind a share. Each shows its kind of box by a maximum of 0 or less."""

    def __init__(self, claim: DomainClaim) -> None:
        self.claim, self.comparison = claim, claim.comparisons[0]
        conditions = self.comparison.problem.conditions
        excess = absolute(self.comparison.values[0][0] - self.comparison.values[1][0]) - claim.tolerance
        self.safe = Space(Maximisation(excess, conditions, paired=True))
        unmet = total(positive(-condition) for condition in conditions)
        self.failing = Space(Maximisation(unmet + 1 - positive(excess), (), True, [excess, *conditions]))
        variables = self.safe.twins.variables
        columns = claim.parts.domain.columns
        self.own = [term for (name, person), term in variables.items() if not person and fold(name) in columns]
        """The first applicant's columns, which boxes split."""
        self.free = [term for term in variables.values() if term not in self.own]

    def measure(self, box: Region) -> mpq:
        """A column without a step is measured by length, so that its missing cell counts for nothing."""
        share = ONE
        try:
            for term in self.own:
                if term.data.categories:
                    share *= mpq(box.allowed(term).bit_count(), term.data.categories)
                    continue
                (low, high), whole = box.interval(term), term.data
                start = whole.low if whole.step else self.claim.parts.domain.columns[fold(whole.name)].low  # type: ignore[union-attr]
                share *= max(high - max(low, start) + (whole.step or 0), 0) / (whole.high - start + (whole.step or 0))
        except Empty:
            return ZERO
        return share

    def pairs(self, box: Region) -> Region:
        """Everyone in a box, with each of their counterparts."""
        region = Region(self.safe, box.spans, box.sets)
        return region.meeting(self.safe.problem.conditions)

    def following(self, box: Region, recipe: Box) -> Region | None:
        """Everyone in a box with the counterpart that a recipe gives them. None if that is not always in the domain."""
        region = Region(self.failing, box.spans, box.sets)
        for term in self.free:
            name, declared = term.data.name, term.data
            given: Mapping[str, mpq] = recipe.values if declared.person else recipe.chances
            partner = self.safe.twins.partner(term)
            if name in given:
                reach, fixed, value = (given[name], given[name]), term, given[name]
            elif name in recipe.shifts and partner in self.own and not declared.categories:
                assert partner is not None
                value, (low, high) = recipe.shifts[name], box.interval(partner)
                reach, fixed = (low + value, high + value), term - partner
            else:
                return None
            if (
                reach[0] < declared.low
                or reach[1] > declared.high
                or (declared.step and (reach[0] - declared.low) % declared.step)
            ):
                return None
            if declared.categories:
                region = region.among(term, 1 << int(value))
            else:
                region = region.within(fixed, intervals.closed((value, value)))
        return region

    def boxes(self, proof: Boxes) -> Iterator[tuple[Box, Region]]:
        terms = Terms(self.safe, proof.terms)
        splits = {terms[box.split] for box in proof.boxes if box.split is not None}
        require(splits <= set(self.own), "a box is split on something other than the first applicant's columns")
        return leaves(proof.boxes, Region(self.safe, {}, {}), terms)


def share_bounds(claim: DomainClaim, proof: Boxes, *, may_fail: bool) -> tuple[mpq, mpq]:
    sharing = Sharing(claim)
    terms, shares = Terms(sharing.safe, proof.terms), {"safe": ZERO, "failing": ZERO}
    for box, region in sharing.boxes(proof):
        if box.kind is not None and (share := sharing.measure(region)):
            pairs = sharing.pairs(region) if box.kind == "safe" else sharing.following(region, box)
            bound = math.inf if pairs is None else upper_bound(pairs, box.cases or [Case()], terms)
            require(bound <= 0 and (may_fail or box.kind == "safe"), f"a box is not shown to be {box.kind}")
            shares[box.kind] += share
    return shares["failing"], 1 - shares["safe"]


def has_free_promises(claim: DomainClaim) -> bool:
    """Whether any two chances that keep the promises between them belong to some classifier that keeps them all."""
    return not claim.uneven_promises and not any(p.parity for p in claim.promises(claim.comparisons[0].first).values())
