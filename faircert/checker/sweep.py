"""The worst excess of an individual claim over all pairs of its people."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache

import numpy as np

from faircert.checker.cuts import Cut
from faircert.checker.gaps import Freedom, gap_bound
from faircert.model import clock
from faircert.model.circuit import Circuit
from faircert.model.classifiers import Promised
from faircert.model.exact import Exact, Rows, combine
from faircert.model.individual import IndividualClaim
from faircert.model.numbers import ONE, ZERO
from faircert.model.surd import Real


@dataclass(frozen=True)
class Worst:
    """No pair's excess is above `excess`, which is at least 0. If it is positive, `pair` is where it arises."""

    excess: Real = ZERO
    pair: tuple[int, int] | None = None
    tasks: tuple[str, ...] = ()


class Unfinished(clock.OutOfTime):
    """Time ran out. `worst` is over the pairs seen so far, and `bound` is over all of them, if one is known."""

    def __init__(self, worst: Worst, bound: Real | None) -> None:
        self.worst, self.bound = worst, bound


@lru_cache(maxsize=1)
def sweep(claim: IndividualClaim, cuts: Cut | None) -> Worst:
    """Exact, unless a classifier is repeated: then `cuts` decide how tight the bound is."""
    worst = Worst()
    try:
        for tasks, circuit in claim.events.items():
            for excess, pair in (_audit if claim.scope == "audit" else _design)(claim, circuit, cuts, worst.excess):
                worst = Worst(excess, pair, tasks)
    except clock.OutOfTime:
        raise Unfinished(worst, None) from None
    return worst


def _kinds(claim: IndividualClaim, circuit: Circuit) -> tuple[Rows, Rows]:
    """One person of each kind, and a second one where there is one."""
    assert claim.people is not None
    features = [codes for metric, _ in claim.allowance.weights for codes in metric.features()]
    for coin in circuit.coins.values():
        features += coin.features() if isinstance(coin, Promised) else [coin.scores.ranks()]
    kinds = combine(features, len(claim.people))[claim.rows]
    first, last = (np.unique(order, return_index=True)[1] for order in (kinds, kinds[::-1]))
    order = np.argsort(first)
    return claim.rows[first[order]], claim.rows[::-1][last[order]]


def _audit(
    claim: IndividualClaim, circuit: Circuit, cuts: Cut | None, floor: Real
) -> Iterator[tuple[Real, tuple[int, int]]]:
    people, chances, allowance = _kinds(claim, circuit)[0], circuit.chances(), claim.allowance
    for u in people.tolist():
        clock.tick()
        exact = (chances.at(u) - chances[people]).spread(len(people)) - allowance.tolerance
        for metric, weight in allowance.weights:
            if not metric.squared:
                exact -= metric.measure(np.array([u]), people) * (weight * allowance.stretch)
        irrational = any(metric.squared for metric, _ in allowance.weights)
        for v in people[exact > 0].tolist() if irrational else [int(people[exact.argmax()])]:
            if (excess := chances.at(u) - chances.at(v) - allowance.between(u, v)) > floor:
                floor = excess
                yield excess, (u, v)


def _design(
    claim: IndividualClaim, circuit: Circuit, cuts: Cut | None, floor: Real
) -> Iterator[tuple[Real, tuple[int, int]]]:
    first, last = _kinds(claim, circuit)
    i, j = (grid.ravel() for grid in np.indices((len(first),) * 2))
    us, vs = first[i], np.where(i == j, last[j], first[j])
    us, vs = us[us != vs], vs[us != vs]
    closures = {coin.metric: coin.metric.closure for coin in circuit.promised.values() if coin.metric}
    metrics = list(dict.fromkeys([*closures.values(), *(metric for metric, _ in claim.allowance.weights)]))
    measures: list[Exact] = [metric.measure(us, vs) for metric in metrics]
    features = [measure.ranks() for measure in measures]
    bounds = {name: cache(coin.bounds) for name, coin in circuit.coins.items()}
    for name, end in itertools.product(bounds, (0, 1)):
        values = {person: bounds[name](person)[end] for person in {*first.tolist(), *last.tolist()}}
        rank = {value: place for place, value in enumerate(sorted(set(values.values())))}
        ranks = np.zeros(max(values) + 1, dtype=np.intp)
        ranks[list(values)] = [rank[value] for value in values.values()]
        features += [ranks[us], ranks[vs]]
    distinct = np.sort(np.unique(combine(features, len(us)), return_index=True)[1])
    table = np.array([feature[distinct] for feature in features])

    def bound(block: Rows) -> Real:
        least, most = (distinct[block[pick(table[:, block], axis=1)]] for pick in (np.argmin, np.argmax))
        near, far = (
            {m: m.from_measure(measures[k].at(ends[k])) for k, m in enumerate(metrics)} for ends in (least, most)
        )
        freedoms = {}
        for k, (name, coin) in zip(itertools.count(len(metrics), 4), circuit.coins.items()):
            apart = coin.stretch * far[closures[coin.metric]] if isinstance(coin, Promised) and coin.metric else ONE
            of = bounds[name]
            freedoms[name] = Freedom(
                of(us[least[k]])[0], of(us[most[k + 2]])[1], of(vs[least[k + 1]])[0], of(vs[most[k + 3]])[1], apart
            )
        allowed: Real = claim.allowance.tolerance
        for metric, weight in claim.allowance.weights:
            allowed += claim.allowance.stretch * weight * near[metric]
        return gap_bound(circuit, freedoms, cuts, floor + allowed) - allowed

    block = np.arange(len(distinct))
    queue = [(-bound(block), 0, block)]
    while queue and -queue[0][0] > floor:
        clock.tick()
        negated, _, block = heapq.heappop(queue)
        if len(block) == 1:
            yield -negated, (int(us[distinct[block[0]]]), int(vs[distinct[block[0]]]))
            return
        part = table[:, block]
        widest = part[(np.ptp(part, axis=1) / (table.max(axis=1) + 1)).argmax()]
        lower = widest <= (widest.min() + widest.max()) // 2
        for half in (block[lower], block[~lower]):
            heapq.heappush(queue, (-bound(half), int(half[0]), half))
