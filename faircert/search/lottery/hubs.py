"""Stand-ins for the highest and the lowest chance among profiles that a claim cannot tell apart.

Quota columns often split people whom the metric puts in one place. One row between two stand-ins then does the work
of a row for every pair. The checker knows only pairs, so a multiplier on such a row is shared out among them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np
from gmpy2 import mpq

from faircert.model.exact import combine
from faircert.model.individual import IndividualClaim
from faircert.model.linear import Row
from faircert.model.lottery import LotteryQuestion
from faircert.model.numbers import ONE, ZERO
from faircert.solvers.lp import Session


class Hubs:
    def __init__(self, question: LotteryQuestion, number: int, session: Session) -> None:
        claim, profiles = question.claims[number], question.compared[number]
        assert isinstance(claim, IndividualClaim)
        features = (codes for metric, _ in claim.allowance.weights for codes in metric.features())
        places = combine(features, len(question.people))[question.pool.first[profiles]]
        self._highest: dict[int, int] = {}
        self._lowest: dict[int, int] = {}
        self._rows: dict[int, dict[int, int]] = {}
        """For each stand-in, the row that ties it to each of its profiles."""
        for place in np.flatnonzero(np.bincount(places) > 1):
            members = profiles[places == place].tolist()
            for stand_ins, sign in ((self._highest, ONE), (self._lowest, -ONE)):
                hub = session.variable(None, None)
                stand_ins.update(dict.fromkeys(members, hub))
                rows = session.add_rows(Row({hub: sign, p: -sign}, low=ZERO) for p in members)
                self._rows[hub] = dict(zip(members, rows, strict=True))

    def ends(self, above: int, below: int) -> tuple[int, int]:
        """The variables to compare in place of these profiles."""
        return self._highest.get(above, above), self._lowest.get(below, below)

    def shared_out(
        self, flows: Mapping[tuple[int, ...], mpq], multipliers: Mapping[int, mpq]
    ) -> Iterator[tuple[int, int, mpq]]:
        """Positive amounts between ends, as amounts between profiles. Each stand-in passes on just what it gets."""
        left = {
            hub: {p: multipliers[row] for p, row in rows.items() if row in multipliers}
            for hub, rows in self._rows.items()
        }
        for ends, amount in flows.items():
            sources, sinks = (left.get(end, {end: amount}) for end in ends)
            while amount:
                u, v = next(iter(sources)), next(iter(sinks))
                part = min(amount, sources[u], sinks[v])
                amount -= part
                for shares, profile in ((sources, u), (sinks, v)):
                    shares[profile] -= part
                    if not shares[profile]:
                        del shares[profile]
                if u != v:
                    yield u, v, part
