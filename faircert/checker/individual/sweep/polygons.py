"""The widest gap for many pairs or blocks at once, in floats, by trying every combination of corners."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from faircert.core.exact import Floats
from faircert.model.circuit import Circuit
from faircert.model.diagrams import Gate, JointGate
from faircert.model.outcomes import Outcome

MOST_COMBINATIONS = 256
_FLOATS_AT_ONCE = 2**16


class Leeway(NamedTuple):
    """A `Freedom` in floats, with ranges inside [0, 1]. Each part is one number or an array."""

    low_u: Any
    high_u: Any
    low_v: Any
    high_v: Any
    apart: Any
    """At least 0. None if the coin has one value for each person."""

    def count(self, sign: int) -> int:
        return 1 if self.apart is None else 2 if sign else 6

    def corners(self, sign: int) -> list[tuple[Any, Any]]:
        """Points whose hull holds a best one, if the outcome rises with the coin (1), falls (-1) or may do either."""
        low_u, high_u, low_v, high_v, apart = self
        if apart is None:
            return [(low_u, low_v)]
        points = [] if sign else [(low_u, low_v), (high_u, high_v)]
        if sign >= 0:
            points += [(np.minimum(high_u, low_v + apart), low_v), (high_u, np.maximum(low_v, high_u - apart))]
        if sign <= 0:
            points += [(low_u, np.minimum(high_v, low_u + apart)), (np.maximum(low_u, high_v - apart), high_v)]
        return points


class Polygons:
    """As in `reach.extreme`, each run of a repeated classifier picks its own corner."""

    def __init__(self, circuit: Circuit) -> None:
        summed = circuit.summed if circuit.relaxed else None
        self._circuit, self._has_corners = circuit, not (circuit.blocks or summed)
        self.tosses = list(summed.signs.items() if summed else _tosses(circuit.tree, 1))
        """Each toss's coin and sign, in the order in which `_chances` reaches them."""

    def combinations(self, leeways: Mapping[str, Leeway]) -> int:
        if not self._has_corners:
            return MOST_COMBINATIONS + 1
        return math.prod(leeways[name].count(sign) for name, sign in self.tosses)

    def widest(self, leeways: Mapping[str, Leeway], shape: tuple[int, ...]) -> Floats:
        flat = {
            name: [part if np.size(part) == 1 else np.broadcast_to(part, shape).ravel() for part in leeway]
            for name, leeway in leeways.items()
        }
        gaps, step = np.empty(math.prod(shape)), _FLOATS_AT_ONCE // self.combinations(leeways)
        for start in range(0, len(gaps), step):
            some = {
                name: Leeway(*(part if np.size(part) == 1 else part[start : start + step] for part in parts))
                for name, parts in flat.items()
            }
            both = _chances(self._circuit.tree, self._on_own_axes(some))
            each = (both[0] - both[1]).reshape(-1, both.shape[-1]) if np.ndim(both) else np.zeros((1, 1))
            gaps[start : start + step] = each.max(axis=0)
        return gaps.reshape(shape)

    def _on_own_axes(self, leeways: Mapping[str, Leeway]) -> Iterator[Floats]:
        """Each toss's corners, laid out as (person, one axis for each toss that has a choice, pair)."""
        corners = [leeways[name].corners(sign) for name, sign in self.tosses]
        choosers = [index for index, points in enumerate(corners) if len(points) > 1]
        for index, points in enumerate(corners):
            flat = np.stack(np.broadcast_arrays(*(np.ravel(point[side]) for side in (0, 1) for point in points)))
            yield flat.reshape(2, *(len(points) if index == each else 1 for each in choosers), -1)


def _chances(part: Gate | Outcome, tosses: Iterator[Floats]) -> Any:
    """A plain number for a gate that is constant, as that broadcasts with any layout of the tosses."""
    if isinstance(part, Outcome):
        return next(tosses)
    nodes: list[Any] = [next(tosses) if isinstance(leaf, str) else float(leaf) for leaf in part.leaves]
    for given, layer in zip(reversed(part.inputs), reversed(part.layers), strict=True):
        p = _chances(given, tosses)
        nodes = [nodes[no] if no == yes else _mixed(nodes[no], nodes[yes], p) for no, yes in layer]
    return nodes[0]


def _mixed(no: Any, yes: Any, p: Any) -> Any:
    """no + p × (yes − no). Most nodes lead to a leaf that is 0 or 1, which saves passes over the arrays."""
    if isinstance(no, float) and no == 0:
        return p if isinstance(yes, float) and yes == 1 else p * yes
    return no + p * (yes - no)


def _tosses(part: Gate | Outcome, sign: int) -> Iterator[tuple[str, int]]:
    if isinstance(part, Outcome):
        yield part.name, sign
        return
    yield from ((leaf, sign) for leaf in part.leaves if isinstance(leaf, str))
    for given, own in zip(reversed(part.inputs), reversed(part.signs), strict=True):
        yield from _tosses(given, sign * own)
    for block in part.blocks if isinstance(part, JointGate) else ():
        yield from ((name, sign if block.formula else 0) for name in block.members)
