"""Whether a classifier that is given for everyone keeps its promises."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
from gmpy2 import mpq

from faircert.checker.finding import require
from faircert.core.exact import Exact
from faircert.core.numbers import ONE, ZERO
from faircert.model.classifiers import Classifier, Known, Promised
from faircert.model.individual.claim import IndividualClaim
from faircert.model.outcomes import coin
from faircert.model.people import People
from faircert.pairs.metrics import LipschitzBound


def require_kept(promised: Promised, scores: Exact, people: People | None) -> None:
    name = promised.name
    assert people is not None
    require(len(scores) == len(people), f"{name} is not given for exactly the model's people")
    require(((scores >= promised.low) & (scores <= promised.high)).all(), f"{name} leaves its bounds")
    require(unfair_pair(promised, scores, people) is None, f"{name} is not fair under its metric")
    if parity := promised.parity:
        weights = parity.weights.spread(len(people))
        weighted = weights * scores
        for groups in parity.strata:
            rates = [weighted[members].sum() / weights[members].sum() for members in groups]
            require(max(rates) - min(rates) <= parity.tolerance, f"{name} does not have parity")


def unfair_pair(promised: Promised, scores: Exact, people: People) -> tuple[int, int] | None:
    """Two people whose scores are farther apart than the promised metric allows, if there are any."""
    if promised.metric is None or scores.constant() is not None:
        return None
    from faircert.checker.individual.sweep import sweep

    name, lipschitz = promised.name, LipschitzBound([(promised.metric, ONE)], promised.stretch, ZERO)
    alone = IndividualClaim(
        name, name, coin(name), None, {name: Known(name, scores)}, lipschitz, people, np.arange(len(people))
    )
    worst = sweep(alone, None)
    return worst.pair if worst.excess > 0 else None


def needs_example(part: Classifier) -> bool:
    """Reading a model shows that bounds and a metric can be kept, and a constant keeps parity too if one fits."""
    return isinstance(part, Promised) and part.parity is not None and part.low.max() > part.high.min()


def require_satisfiable(
    parts: Mapping[str, Classifier], examples: Mapping[str, Sequence[mpq]], people: People | None
) -> None:
    """A proof about promises that nothing keeps would be vacuous."""
    for name, part in parts.items():
        if isinstance(part, Promised) and needs_example(part):
            require(name in examples, f"nothing shows that {name}'s promises can be kept")
            require_kept(part, Exact.from_numbers(examples[name]), people)
