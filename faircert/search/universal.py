"""Universal questions: the steepest slope, and two invented people who feel it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from functools import partial
from typing import cast

from gmpy2 import mpq

from faircert.checker.cuts import Cell, span
from faircert.checker.gaps import Witness
from faircert.checker.reach import Slopes, chosen_corners, extreme
from faircert.checker.slopes import moving_metrics, steepest, stretch_bound, stretch_for
from faircert.checker.universal import (
    Cases,
    Proof,
    Steep,
    allowed_at,
    excess_bound,
    freedoms_at,
    metric_names,
    witness_excess,
)
from faircert.model import clock
from faircert.model.errors import TooLarge
from faircert.model.individual import IndividualClaim
from faircert.model.metrics import Metric
from faircert.model.numbers import ZERO
from faircert.search.corners import Values, best_candidate, probe_gap
from faircert.search.options import OUT_OF_TIME, Options
from faircert.search.subdivide import Probe, Subdivision

PAIR = ("u", "v")
_INFINITE = mpq(10) ** 5000
"""Stands for an infinite stretch while cells are compared."""


def search(claim: IndividualClaim, options: Options) -> Proof:
    return _by_reduction(claim)


def _by_reduction(claim: IndividualClaim) -> Proof:
    steep = slopes = None
    try:
        found = bound_slopes(claim)
        steep, cuts = found.point, found.cuts
        enough = stretch_bound(claim, cuts)
        slopes = Cases(cuts=cuts)
        if enough <= claim.allowance.stretch:
            return Proof(steep=steep, slopes=slopes)
        if steep and found.value > claim.allowance.stretch and (witness := witness_near(claim, steep)):
            return Proof(steep=steep, slopes=slopes, witness=witness)
        if claim.allowance.tolerance:
            witness, cases = _over_distances(claim)
            return Proof(steep=steep, slopes=slopes, witness=witness, distances=cases)
        return Proof(steep=steep, slopes=slopes)
    except (clock.OutOfTime, TooLarge) as error:
        return Proof(steep=steep, slopes=slopes, reason=str(error) or OUT_OF_TIME)


def bound_slopes(claim: IndividualClaim) -> Subdivision[Steep]:
    found: Subdivision[Steep] = Subdivision(claim.allowance.stretch, cells=4000)
    for tasks, circuit in claim.events.items():
        for metric in moving_metrics(circuit):
            clock.tick("bounding slopes")
            found.refine(partial(_probe_slope, claim, tasks, metric))
    return found


def _probe_slope(
    claim: IndividualClaim, tasks: tuple[str, ...], metric: Metric | None, cell: Cell
) -> Probe[Steep] | None:
    circuit = claim.events[tasks]
    if (outer := steepest(circuit, metric, cell)) is None:
        return None

    def stretch(slope: mpq) -> mpq:
        return _INFINITE if (needed := stretch_for(claim, metric, slope)) == math.inf else cast(mpq, needed)

    def slope_at(values: Values) -> mpq:
        if not circuit.repeated:
            return outer[0]
        points = {name: [values.get(name, (coin.low.at(0), ZERO))] for name, coin in circuit.coins.items()}
        return cast(mpq, extreme(circuit, points, Slopes)[0])

    slope, values = best_candidate(circuit, outer[1], slope_at)
    taken = chosen_corners(outer[1])
    ranges = {
        f"u:{name}": (min(ps), max(ps)) for name in circuit.repeated if (ps := [cast(mpq, p) for p, _ in taken[name]])
    }
    steep = Steep(metric=metric.name if metric else None, values=values, tasks=tasks)
    return Probe(stretch(outer[0]), stretch(cast(mpq, slope)), steep, ranges)


def _simple_steps() -> Iterator[mpq]:
    """Distances that are easy to read, then ever smaller ones."""
    yield from (mpq(1, 4), mpq(1, 2), mpq(1, 5))
    for power in range(1, 12):
        yield from (mpq(1, 10**power), mpq(1, 2 * 10**power), mpq(1, 5 * 10**power))
    yield from (mpq(1, 10 ** (12 * 2**doubling)) for doubling in range(12))


def witness_near(claim: IndividualClaim, steep: Steep) -> Witness | None:
    """Two people a short step apart along the steepest direction, with the longest simple step that breaks the claim."""
    circuit = claim.event(steep.tasks)
    for step in _simple_steps():
        values = {}
        for name, (value, rate) in steep.values.items():
            low, high = circuit.coins[name].low.at(0), circuit.coins[name].high.at(0)
            move = max(min(rate * step, high - low), low - high)
            second = min(max(value, low - move, low), high - move, high)
            values[name] = (second + move, second)
        distances = {name: step if name == steep.metric else ZERO for name in metric_names(claim)}
        witness = Witness(pair=PAIR, values=values, tasks=steep.tasks, distances=distances)
        if witness_excess(claim, witness) > 0:
            return witness
    return None


def _over_distances(claim: IndividualClaim) -> tuple[Witness | None, Cases | None]:
    """With a tolerance, the worst pair is no longer the nearest, so the distances are cut too."""
    found: Subdivision[Witness] = Subdivision(cells=3000)
    finished = found.refine(partial(_probe_distances, claim), lambda bound: bound <= 0 or found.value > 0)
    return found.point, Cases(cuts=found.cuts) if finished and found.point is None else None


def _probe_distances(claim: IndividualClaim, cell: Cell) -> Probe[Witness] | None:
    if (bound := excess_bound(claim, cell)) is None:
        return None
    spans = {name: span(cell, f"distance:{name}") for name in metric_names(claim)}
    farthest = {name: high for name, (_, high) in spans.items()}
    probes = [
        (probe, tasks)
        for tasks, circuit in claim.events.items()
        if (probe := probe_gap(circuit, freedoms_at(circuit, farthest), cell, (0, 0), allowed_at(claim, farthest)))
    ]
    best, tasks = max(probes, key=lambda entry: entry[0].value)
    charged = {metric.name for metric, weight in claim.allowance.weights if weight * claim.allowance.stretch}
    ranges = {**best.ranges, **{f"distance:{name}": spans[name] for name in spans if name in charged}}
    return Probe(bound, best.value, Witness(pair=PAIR, values=best.point, tasks=tasks, distances=farthest), ranges)
