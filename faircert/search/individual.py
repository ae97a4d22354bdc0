"""Audit and design questions, by reduction to two people."""

from __future__ import annotations

from contextlib import suppress

import msgspec

from faircert.checker.cuts import Cell
from faircert.checker.gaps import Witness, freedom
from faircert.checker.individual import Proof
from faircert.checker.slopes import has_closed_form, stretch_bound
from faircert.checker.sweep import Unfinished, Worst, sweep
from faircert.model import clock
from faircert.model.errors import TooLarge
from faircert.model.individual import IndividualClaim
from faircert.model.surd import enclose
from faircert.search.corners import probe_gap
from faircert.search.options import OUT_OF_TIME, Options
from faircert.search.subdivide import Probe, Subdivision
from faircert.search.universal import bound_slopes


def search(claim: IndividualClaim, options: Options) -> Proof:
    return _by_reduction(claim)


def _by_reduction(claim: IndividualClaim) -> Proof:
    found: Subdivision[Witness] = Subdivision()
    proof = Proof()
    try:
        if claim.scope == "design" and has_closed_form(claim):
            with suppress(TooLarge):
                cuts = bound_slopes(claim).cuts
                if stretch_bound(claim, cuts) <= claim.allowance.stretch:
                    return Proof(bound="slopes", cuts=cuts)
        improving = True
        while True:
            worst = sweep(claim, cuts := found.cuts)
            proof = Proof(bound="pairs", cuts=cuts)
            if worst.pair is None or found.settles(worst.excess) or not improving:
                break
            with clock.unlimited() if not claim.event(worst.tasks).repeated else clock.limit(None):
                improving = _refine(claim, worst, found)
            if found.settles(worst.excess):
                break
    except Unfinished as stop:
        if stop.worst.pair:
            with clock.unlimited():
                _refine(claim, stop.worst, found, thorough=False)
        bound = None if stop.bound is None else max(enclose(stop.bound)[1], enclose(found.value)[1])
        proof = msgspec.structs.replace(proof, solver_bound=bound or None, reason=OUT_OF_TIME)
    except clock.OutOfTime:
        proof = msgspec.structs.replace(proof, reason=OUT_OF_TIME)
    except TooLarge as error:
        proof = msgspec.structs.replace(proof, reason=str(error))
    return msgspec.structs.replace(proof, witness=found.point)


def _refine(claim: IndividualClaim, worst: Worst, found: Subdivision[Witness], *, thorough: bool = True) -> bool:
    """Find classifiers that attain the worst pair's bound, or cuts that lower it."""
    assert worst.pair is not None and claim.people is not None
    (u, v), circuit = worst.pair, claim.event(worst.tasks)
    freedoms = {name: freedom(coin, u, v) for name, coin in circuit.coins.items()}
    allowed, pair = claim.allowance.between(u, v), (claim.people.id(u), claim.people.id(v))

    def probe(cell: Cell) -> Probe[Witness] | None:
        if (result := probe_gap(circuit, freedoms, cell, (u, v), allowed)) is None:
            return None
        return Probe(
            result.bound, result.value, Witness(pair=pair, values=result.point, tasks=worst.tasks), result.ranges
        )

    return found.refine(probe, None if thorough else lambda _: True)
