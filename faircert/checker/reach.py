"""The extremes that a circuit can reach when each coin ranges over a polygon.

Each coin is a point in the plane: two people's probabilities, or one probability and its slope. The root's point is
affine in each coin's, so corners suffice. Gates are walked from their leaves up, keeping every distinct state; where
the states lie in one plane only their convex hull is kept, and only the side of it that can matter to the root.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, TypeAlias

from gmpy2 import mpq

from faircert.model import clock
from faircert.model.circuit import Circuit, Gate, Layer
from faircert.model.errors import TooLarge
from faircert.model.numbers import ONE, ZERO
from faircert.model.outcomes import Outcome
from faircert.model.surd import Real

Point: TypeAlias = tuple[Real, Real]
Direction: TypeAlias = tuple[int, int]
"""For each coordinate, whether more is better (1), less is (-1), or either may be (0)."""
State: TypeAlias = tuple[Point, ...]
Trace: TypeAlias = Any
"""How a point was reached: (coin, corner), or a pair of traces, or None. It plays no part in any bound."""

_MOST_ENTRIES = 6_000_000


class TwoPeople:
    """Points are (chance for u, chance for v)."""

    root: Direction = (1, -1)

    @staticmethod
    def constant(value: mpq) -> Point:
        return value, value

    @staticmethod
    def complement(point: Point) -> Point:
        return ONE - point[0], ONE - point[1]

    @staticmethod
    def mix(p: Point, nodes: Sequence[tuple[Real, Real, Real, Real]]) -> State:
        x, y = p
        return tuple([(a + x * rise_a, b + y * rise_b) for a, b, rise_a, rise_b in nodes])

    @staticmethod
    def wanted(direction: Direction, nodes: Sequence[tuple[Real, Real, Real, Real]]) -> Direction:
        return direction[0] * _common_sign(n[2] for n in nodes), direction[1] * _common_sign(n[3] for n in nodes)

    @staticmethod
    def score(point: Point) -> Real:
        return point[0] - point[1]


class Slopes(TwoPeople):
    """Points are (chance, its rate of change), which multiply by the product rule."""

    root: Direction = (0, 1)

    @staticmethod
    def constant(value: mpq) -> Point:
        return value, ZERO

    @staticmethod
    def complement(point: Point) -> Point:
        return ONE - point[0], -point[1]

    @staticmethod
    def mix(p: Point, nodes: Sequence[tuple[Real, Real, Real, Real]]) -> State:
        x, rate = p
        return tuple([(a + x * rise_a, b + x * rise_b + rate * rise_a) for a, b, rise_a, rise_b in nodes])

    @staticmethod
    def wanted(direction: Direction, nodes: Sequence[tuple[Real, Real, Real, Real]]) -> Direction:
        return 0, direction[1] * _common_sign(n[2] for n in nodes)

    @staticmethod
    def score(point: Point) -> Real:
        return point[1]


def _common_sign(rises: Iterable[Real]) -> int:
    signs = {rise > 0 for rise in rises if rise != 0}
    return 0 if len(signs) == 2 else -1 if False in signs else 1


def extreme(circuit: Circuit, corners: Mapping[str, Sequence[Point]], plane: type[TwoPeople]) -> tuple[Real, Trace]:
    """The greatest score of the root, with each run of a repeated classifier free to pick its own corner."""
    known: dict[tuple[Gate | str, Direction], dict[Point, Trace]] = {}

    def frontier(part: Gate | Outcome, direction: Direction) -> dict[Point, Trace]:
        key = part if isinstance(part, Gate) else part.name, direction
        if key not in known:
            reached = (
                through(part, direction) if isinstance(part, Gate) else {c: (part.name, c) for c in corners[part.name]}
            )
            known[key] = {point: reached[point] for point in hull(reached, direction)}
        return known[key]

    def through(gate: Gate, direction: Direction) -> dict[Point, Trace]:
        states: dict[State, Trace] = dict.fromkeys(_leaf_states(gate, corners, direction, plane))
        for given, layer in zip(reversed(gate.inputs), reversed(gate.layers), strict=True):
            states = _step_up(states, layer, partial(frontier, given), direction, plane)
        return {state[0]: trace for state, trace in states.items()}

    scored = ((plane.score(point), trace) for point, trace in frontier(circuit.root, plane.root).items())
    score, trace = max(scored, key=lambda entry: entry[0])
    for idle in circuit.idle:
        trace = trace, (idle, corners[idle][0])
    return score, trace


def _leaf_states(
    gate: Gate, corners: Mapping[str, Sequence[Point]], direction: Direction, plane: type[TwoPeople]
) -> Iterator[State]:
    """A gate's point rises with every leaf, so leaves that range over boxes are best at one corner, all together."""
    for pick_x in _picks(direction[0]):
        for pick_y in _picks(direction[1]):
            yield tuple(
                (pick_x(x for x, _ in corners[leaf]), pick_y(y for _, y in corners[leaf]))
                if isinstance(leaf, str)
                else plane.constant(leaf)
                for leaf in gate.leaves
            )


def _picks(sign: int) -> list[Callable[[Iterable[Real]], Real]]:
    return [max] if sign > 0 else [min] if sign < 0 else [min, max]


def _step_up(
    states: Mapping[State, Trace],
    layer: Layer,
    frontier: Callable[[Direction], Mapping[Point, Trace]],
    direction: Direction,
    plane: type[TwoPeople],
) -> dict[State, Trace]:
    """A state holds the point of every node of one layer. These are the states of the layer above."""
    above: dict[State, Trace] = {}
    for count, (state, trace) in enumerate(states.items()):
        if not count % 256:
            clock.tick()
            if len(above) * len(layer) > _MOST_ENTRIES:
                raise TooLarge("one gate has too many combinations of corners")
        nodes = [(*state[no], state[yes][0] - state[no][0], state[yes][1] - state[no][1]) for no, yes in layer]
        for point, how in frontier(plane.wanted(direction, nodes)).items():
            above.setdefault(plane.mix(point, nodes), (trace, how))
    return _thinned(above, direction, plane) if len(above) > 2 else above


def _thinned(states: dict[State, Trace], direction: Direction, plane: type[TwoPeople]) -> dict[State, Trace]:
    """If one node's point determines the whole state affinely, keep only the states on its hull."""
    first = next(iter(states))
    lead = None
    for node in range(len(first)):
        if all(state[node] == first[node] for state in states):
            continue
        if lead is None:
            lead = node
        elif all(state[node] == plane.complement(state[lead]) for state in states):
            direction = (0, 0)
        else:
            return states
    by_point = {state[lead or 0]: state for state in states}
    return {by_point[point]: states[by_point[point]] for point in hull(by_point, direction)}


def hull(points: Iterable[Point], direction: Direction) -> list[Point]:
    """Corners of the convex hull, including a best one for every linear objective with these signs."""
    ordered = sorted(points)
    if len(ordered) == 1:
        return ordered
    kept: list[Point] = []
    for side in (1, -1) if direction[1] == 0 else (direction[1],):
        # Andrew's monotone chain gives the top from left to right, and the bottom from right to left.
        chain: list[Point] = []
        for x, y in ordered[::side]:
            while len(chain) > 1:
                (ax, ay), (bx, by) = chain[-2:]
                if (bx - ax) * (y - ay) < (by - ay) * (x - ax):
                    break
                chain.pop()
            chain.append((x, y))
        heights = [side * y for _, y in chain]
        top = max(heights)
        peaks = [index for index, height in enumerate(heights) if height == top]
        along = direction[0] * side
        kept += chain[peaks[-1] :] if along > 0 else chain[: peaks[0] + 1] if along < 0 else chain
    return list(dict.fromkeys(kept))


def chosen_corners(trace: Trace) -> dict[str, list[Point]]:
    """The corner that each run of each coin took."""
    chosen: dict[str, list[Point]] = {}
    pending = [trace]
    while pending:
        if (step := pending.pop()) is not None:
            if isinstance(step[0], str):
                chosen.setdefault(step[0], []).append(step[1])
            else:
                pending += step
    return chosen
