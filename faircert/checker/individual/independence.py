"""Whether a proved claim would fail if its classifiers' coins were not independent.

A few likely pairs are tried under an unknown joint law. What is found is exact, and finding nothing shows nothing.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace

import numpy as np
from gmpy2 import mpq

from faircert.checker.individual.gaps import Freedom, freedom, freedoms_at
from faircert.checker.individual.reach import TwoPeople, extreme
from faircert.checker.individual.slopes import metric_of
from faircert.core.errors import TooLarge
from faircert.core.surd import Real
from faircert.model.circuit import Circuit
from faircert.model.classifiers import Promised
from faircert.model.individual.claim import IndividualClaim
from faircert.model.laws import dependent_variants
from faircert.model.outcomes import Outcome, won

NOTICE = (
    "the proof rests on independent coins: it would fail if {} could depend on each other. "
    "If they can, say so in a [coins] section"
)
_FEW_TOSSES, _SAMPLE, _CLOSEST_PAIRS = 6, 256, 6
_DISTANCES = (mpq(0), mpq(1, 10), mpq(1, 2))


def independence_notice(claim: IndividualClaim) -> list[str]:
    slot = claim.whole_slot
    outcome = won(slot, slot.tasks[-1:]) if slot else claim.outcome
    if any(isinstance(part, Promised) and part.parity for part in claim.parts.values()):
        return []
    for names, variant in dependent_variants(outcome, claim.classifiers):
        with suppress(TooLarge):
            if _can_fail(claim, variant):
                return [NOTICE.format(names)]
    return []


def _can_fail(claim: IndividualClaim, outcome: Outcome) -> bool:
    circuit = replace(claim, outcome=outcome, whole_slot=None).event()
    if not circuit.is_exact:
        return False
    for freedoms, allowed in _pairs(claim, circuit):
        corners = {name: free.corners() for name, free in freedoms.items()}
        if len(circuit.tosses) > _FEW_TOSSES:
            corners = {name: each if name in circuit.dependent else each[:1] for name, each in corners.items()}
        if extreme(circuit, corners, TwoPeople)[0] > allowed:
            return True
    return False


def _pairs(claim: IndividualClaim, circuit: Circuit) -> Iterator[tuple[Mapping[str, Freedom], Real]]:
    lipschitz = claim.lipschitz
    if claim.people is None:
        names = [metric.name for coin in circuit.coins.values() if (metric := metric_of(coin))]
        for distance in _DISTANCES:
            allowed = lipschitz.tolerance + distance * sum(lipschitz.rates.values())
            yield freedoms_at(circuit, dict.fromkeys(names, distance)), allowed
        return
    rows = claim.rows[:: -(-len(claim.rows) // _SAMPLE)]
    us, vs = (rows[side] for side in np.triu_indices(len(rows), 1))
    apart = sum(
        (metric.estimates(us, vs) * float(min(rate, mpq(10**9))) for metric, rate in lipschitz.rates.items()), 0 * us
    )
    for index, way in itertools.product(np.argsort(apart, kind="stable")[:_CLOSEST_PAIRS], (1, -1)):
        u, v = (int(us[index]), int(vs[index]))[::way]
        yield {name: freedom(coin, u, v) for name, coin in circuit.coins.items()}, lipschitz.between(u, v)
