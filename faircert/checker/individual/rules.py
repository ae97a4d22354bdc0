"""Rules for an individual claim on given people."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal

from gmpy2 import mpq
from msgspec.structs import replace

from faircert.checker.finding import Finding, Step, between_bounds, require
from faircert.checker.individual.contests import sweep_ranges
from faircert.checker.individual.gaps import Witness, freedom, witness_chances, witness_event, witness_figures
from faircert.checker.individual.remarks import with_remarks
from faircert.checker.individual.slopes import has_closed_form, stretch_bound
from faircert.checker.individual.sweep import Unfinished, sweep
from faircert.checker.promises import require_kept, require_satisfiable
from faircert.checker.splits import Split
from faircert.core import clock
from faircert.core.errors import TooLarge, quoted
from faircert.core.exact import Exact
from faircert.core.numbers import ZERO
from faircert.core.surd import Real, enclose
from faircert.model.individual.claim import IndividualClaim
from faircert.pairs.problem import WorstPairProblem


class Proof(Step, kw_only=True):
    witness: Witness | None = None
    bound: Literal["slopes", "pairs", "ranges"] | None = None
    """Which argument bounds the excess from above. All ignore parity promises, which can only loosen a bound."""
    cuts: Split | None = None
    relaxed: bool = False
    """Whether the bound may be loose on wide gates."""
    examples: dict[str, list[mpq]] = {}
    """Whole classifiers that keep their parity promises, which two people alone cannot show."""
    solver_bound: mpq | None = None
    reason: str = ""


def confirm(claim: IndividualClaim, proof: Proof) -> Finding:
    bounded = claim.relaxation if proof.relaxed else claim
    bound: Real = claim.widest_gap - claim.lipschitz.tolerance
    walked: list[WorstPairProblem] = []
    attained = _attained(claim, proof)
    if proof.bound == "slopes":
        require(has_closed_form(claim), "slopes say nothing about known scores")
        require(stretch_bound(bounded, proof.cuts) <= claim.lipschitz.stretch, "the slopes exceed the claim's stretch")
        bound = ZERO
    elif proof.bound == "pairs":
        bound = sweep(bounded, proof.cuts, walked, attained).excess
    elif proof.bound == "ranges":
        require(not claim.whole_slot and claim.event().contest, "ranges bound only a win in a wide slot")
        bound = sweep_ranges(claim).excess
    return _finding(claim, proof, attained, bound, () if proof.relaxed else walked)


def audit(claim: IndividualClaim, out_of_time: str) -> tuple[Proof, Finding] | None:
    """An audit needs no search: the checker's own walk finds the worst pair. None if it reached nothing in time."""
    walked: list[WorstPairProblem] = []
    try:
        worst = sweep(claim, None, walked)
        proof, bound = Proof(bound="pairs"), worst.excess
    except TooLarge:
        return None
    except Unfinished as stop:
        if stop.bound is None or stop.bound <= 0:
            return None
        worst, bound, walked = stop.worst, claim.widest_gap - claim.lipschitz.tolerance, []
        proof = Proof(solver_bound=enclose(stop.bound)[1], reason="" if worst.pair else out_of_time)
    if worst.pair and claim.people:
        pair = claim.people.id(worst.pair[0]), claim.people.id(worst.pair[1])
        proof = replace(proof, witness=Witness(pair=pair, tasks=worst.tasks))
    with clock.unlimited():
        return proof, _finding(claim, proof, _attained(claim, proof), bound, walked)


def _attained(claim: IndividualClaim, proof: Proof) -> Real:
    if proof.witness is None:
        return ZERO
    attained = witness_excess(claim, proof.witness, proof.examples)
    require(attained > 0, "the witness does not break the claim")
    return attained


def _finding(
    claim: IndividualClaim, proof: Proof, attained: Real, bound: Real, walked: Sequence[WorstPairProblem]
) -> Finding:
    figures = witness_figures(claim, proof.witness) if proof.witness else {}
    finding = between_bounds(
        claim.scope, attained, bound, figures, solver_bound=proof.solver_bound, reason=proof.reason
    )
    if finding.verdict == "proved":
        require_satisfiable(claim.parts, proof.examples, claim.people)
    pair = witness_people(claim, proof.witness) if proof.witness else None
    return with_remarks(claim, finding, proof.witness, pair, walked)


def witness_people(claim: IndividualClaim, witness: Witness) -> tuple[int, int]:
    assert claim.people is not None
    u, v = map(claim.people.find, witness.pair)
    for name, person in zip(witness.pair, (u, v), strict=True):
        require(person is not None and person in claim.rows, f"the claim is not about {quoted(name)}")
    assert u is not None and v is not None
    require(u != v and not witness.distances, "the witness needs two of the model's people, at their own distances")
    return u, v


def witness_excess(claim: IndividualClaim, witness: Witness, examples: dict[str, list[mpq]]) -> Real:
    circuit, (u, v) = witness_event(claim, witness), witness_people(claim, witness)
    for name, coin in circuit.promised.items():
        require(freedom(coin, u, v).allows(*witness.values[name]), f"{name} breaks its promises in the witness")
        if coin.parity:
            require(name in examples, f"{name} promises parity, so the witness must give it for everyone")
            require_kept(coin, Exact.from_numbers(examples[name]), claim.people)
            require((examples[name][u], examples[name][v]) == witness.values[name], f"{name} has two sets of values")
    first, second = witness_chances(circuit, witness, u, v)
    return first - second - claim.lipschitz.between(u, v)
