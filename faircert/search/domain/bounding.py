"""Best-first branch and bound for the maximum of a term."""

from __future__ import annotations

import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any

from gmpy2 import mpq

from faircert.checker.domain.axes import runs
from faircert.checker.domain.intervals import ABOVE_ZERO
from faircert.checker.domain.pairs import attained
from faircert.checker.domain.proofs import Case, Fact, Leaf, Named, Terms, Tree
from faircert.checker.domain.regions import Empty, Region
from faircert.core import clock
from faircert.core.numbers import ONE, ZERO
from faircert.model.domain.terms import is_category
from faircert.search.best_first import Frontier
from faircert.search.domain import branching, programs
from faircert.search.domain.branching import Chooser, Split
from faircert.search.domain.floats import to_float
from faircert.search.domain.points import Point, candidates
from faircert.search.domain.programs import FloatProgram, Solved
from faircert.search.domain.relaxation import Relaxation
from faircert.search.options import PRECISION

_CUTTING_ROUNDS = 4
_NEGLIGIBLE = mpq(1, 10**20)
"""Wider than the enclosure of an irrational value."""
_DEEPEST = 400
_MOST_NODES = 400_000
_PATIENCE_SECONDS = 4.0
_PROGRESS = 0.8


@dataclass(eq=False)
class Node:
    region: Region
    depth: int = 0
    forests: FloatProgram | None = None
    """The ensembles' program of a region above this one, which needs only new limits."""
    cuts: list[Named] = field(default_factory=list)
    cancelling: bool = True
    bound: Any = math.inf
    """What `leaf` proves."""
    leaf: Leaf = field(default_factory=Leaf)
    split: Split | None = None
    points: list[Point] = field(default_factory=list)
    children: list[Node] = field(default_factory=list)


def relax(node: Node, cutoff: Any, whole: Region) -> Node:
    """Bounds one region and chooses its split. It depends on no other region, so many can be bounded at once."""
    region = node.region
    try:
        for term in region.sets:
            region.allowed(term)
        for term in region.spans:
            region.span(term)
        if node.forests is None:
            node.bound = region.interval(region.space.problem.objective)[1]
        if node.bound > cutoff + (_NEGLIGIBLE if cutoff > 0 else 0):
            node.split = branching.before_solving(region)
            if node.split is None:
                _solve(node, cutoff, whole)
            else:
                node.forests = None
    except Empty as empty:
        witness = is_category(empty.term, 0) if empty.term in region.sets else empty.term
        node.bound, node.leaf = -math.inf, Leaf(True, [(Named("low", witness), ONE)])
    node.region = Region(region.space, region.spans, region.sets)
    return node


def _solve(node: Node, cutoff: Any, whole: Region) -> None:
    for _ in range(_CUTTING_ROUNDS):
        relaxation = Relaxation(node.region, node.cuts)
        solved = programs.solve(relaxation, cutoff, node.forests, node.cancelling)
        if solved.bound < node.bound:
            node.bound, node.leaf = solved.bound, solved.leaf
        if node.bound <= cutoff:
            return
        values = (
            {atom: to_float(solved.points[0][j]) for atom, j in relaxation.columns.items()} if solved.points else {}
        )
        if not (cuts := relaxation.cuts(values)):
            break
        node.cuts = [*node.cuts[-8:], *cuts]
    node.points = list(candidates(relaxation, solved))
    chooser = Chooser(relaxation, values, programs.influences(relaxation, solved.duals), whole)
    node.split = next(filter(None, _splits(node, cutoff, relaxation, solved, chooser)), None)
    if relaxation.is_coupled and node.cancelling and (node.split is None or not node.split.is_finite):
        # The difference of two margins has given all it can, so the margins themselves join the program.
        node.cancelling = False
        _solve(node, cutoff, whole)
        return
    axes = solved.forests.forests.axes if solved.forests and not relaxation.is_coupled else {}
    shared = (axis.term for axis in axes if not (axis.term.of_second or node.region.space.twins.of(axis.term)))
    keeps_paths = node.split is not None and node.split.term in shared
    node.forests = solved.forests if keeps_paths else None


def _splits(
    node: Node, cutoff: Any, relaxation: Relaxation, solved: Solved, chooser: Chooser
) -> Iterator[Split | None]:
    yield chooser.decision("positive")
    if solved.forests is None and (split := chooser.curve(least=1e-6)) and split.cut == ABOVE_ZERO:
        yield split
    yield chooser.decision("is")
    program = solved.forests if solved.points else None
    if program is not None:
        yield chooser.sign()
        yield branching.mixed_cells(node.region, program)
        if relaxation.is_coupled and node.cancelling and node.region.space.problem.paired:
            return
        # Splitting a curve goes on for ever, and is worth it only while the curve explains much of the gap.
        yield chooser.curve(least=max(min(to_float(node.bound - cutoff), 1) / 4, 1e-9))
        yield branching.open_test(node.region, program)
    yield chooser.curve()
    yield chooser.decision("positive", "is", least=-1)
    yield chooser.curve(least=-1)


class Patience:
    """Counts processor time, so that a busy machine does not make a search give up sooner."""

    def __init__(self) -> None:
        self._spent = self._spent_at_progress = 0.0
        self._gap = math.inf

    def spend(self, seconds: float, gap: float) -> None:
        self._spent += seconds
        if gap < _PROGRESS * self._gap:
            self._gap, self._spent_at_progress = gap, self._spent

    @property
    def is_over(self) -> bool:
        """Whether the gap has stood nearly still for a few seconds, and for as long as it took to get there."""
        return self._spent - self._spent_at_progress > max(_PATIENCE_SECONDS, self._spent_at_progress)


class Maximiser:
    """Closes the gap between the best point and the bound, except that it cares for no value at or below `cutoff`."""

    def __init__(self, whole: Region, cutoff: mpq = ZERO) -> None:
        self.whole, self.cutoff = whole, cutoff
        self.best: tuple[mpq, Point] | None = None
        self.accepts: Callable[[Point, mpq], bool] = lambda _point, _value: True
        self.patience: Patience | None = None
        """With one, the search ends once it has a value above 0 and its bounds have stalled."""
        twins = whole.space.twins
        self._is_discrete = bool(twins.ensembles) or all(term.data.step for term in twins.variables.values())
        """Whether the last trace of a gap is worth closing, since some point attains the maximum."""
        self._root, self.nodes = Node(whole), 0
        self._frontier: Frontier[Any, Node] | None = None
        self._left: Any = -math.inf
        """The greatest bound of the regions that were given up."""

    @property
    def incumbent(self) -> mpq:
        return max(self.cutoff, self.best[0]) if self.best else self.cutoff

    @property
    def bound(self) -> Any:
        if self._frontier is None:
            return math.inf
        return max(self._left, self._frontier.bound if self._frontier else -math.inf, self.incumbent)

    def offer(self, point: Point) -> bool:
        """Keeps a point if it is the best so far."""
        value = attained(self.whole.space.point(point))
        if value is None or not math.isfinite(value[0]) or (self.best and value[0] <= self.best[0]):
            return False
        if is_accepted := self.accepts(point, value[0]):
            self.best = value[0], point
        return is_accepted

    def is_settled_by_intervals(self) -> bool:
        try:
            return bool(self.whole.interval(self.whole.space.problem.objective)[1] <= self.incumbent)
        except Empty:
            return True

    def _relaxed(self, nodes: list[Node], above: Any) -> list[tuple[Any, Node]]:
        self.nodes += len(nodes)
        done = [relax(node, self.incumbent, self.whole) for node in nodes]
        for node in done:
            while node.points and node.bound > self.incumbent:
                self.offer(node.points.pop(0))
        return [(min(node.bound, above), node) for node in done]

    def run(self, *, nodes: int = _MOST_NODES, until_above: bool = False) -> bool:
        """Whether the search is over. It stops early after so many nodes, or at the first point above the cutoff."""
        if self._frontier is None:
            self._frontier = Frontier(self._relaxed([self._root], math.inf), newest_first=True)
        frontier = self._frontier
        while frontier and frontier.bound > self.incumbent:
            if self.patience and self.incumbent > 0 and self.patience.is_over:
                break
            if self.nodes >= nodes or (until_above and self.incumbent > self.cutoff):
                return False
            clock.tick(self.status)
            node, bound, started = frontier.top, frontier.bound, time.process_time()
            if node.split is None or not self._is_worth_splitting(node, bound):
                self._left = max(self._left, bound)
                frontier.replace_top([])
                continue
            halves = node.split.halves(node.region)
            children = self._relaxed(
                [Node(half, node.depth + 1, node.forests, node.cuts, node.cancelling) for half in halves], bound
            )
            node.children, node.forests = [child for _, child in children], None
            for _, child in children:
                child.forests = child.forests if child.bound > self.incumbent else None
            frontier.replace_top(children)
            self.spend(time.process_time() - started)
        return True

    def spend(self, seconds: float) -> None:
        if self.patience:
            self.patience.spend(seconds, to_float(self.bound - self.incumbent))

    @property
    def status(self) -> str:
        return f"the excess is between {to_float(max(self.incumbent, ZERO)):.6g} and {to_float(self.bound):.6g}"

    def _is_worth_splitting(self, node: Node, bound: Any) -> bool:
        is_close = self.incumbent > 0 and bound <= self.incumbent + PRECISION
        if node.split is None or node.depth >= _DEEPEST:
            return False
        return not is_close or (node.split.is_finite and self._is_discrete)

    def _leaves(self) -> Iterator[tuple[Any, Node]]:
        pending = [(self._root.bound, self._root)]
        while pending:
            bound, node = pending.pop()
            pending += [(min(bound, child.bound), child) for child in node.children]
            if not node.children:
                yield bound, node

    def open_leaves(self) -> list[Node]:
        """Those that the search would still split, greatest bound first."""
        ranked = sorted(self._leaves(), key=lambda leaf: -leaf[0])
        return [node for bound, node in ranked if bound > self.incumbent and self._is_worth_splitting(node, bound)]

    def resume(self, root: Node | None = None) -> None:
        """Goes on from the leaves of a tree that was grown elsewhere."""
        self._root = root or self._root
        self._frontier = Frontier(self._leaves(), newest_first=True)

    def tree(self) -> Tree:
        terms = Terms(self.whole.space)
        return Tree(cases=self.cases(terms), terms=terms.entries)

    def cases(self, terms: Terms) -> list[Case]:
        """The smallest part of the search's tree that proves its bound."""
        found, pending, bound = [], [self._root], self.bound
        while pending:
            node = pending.pop()
            if node.split is None or not node.children or node.bound <= bound:
                found.append(_leaf(node.leaf, terms, bound - node.bound))
            else:
                found.append(Case(**fork(node.split, terms)))
                pending += node.children[::-1]
        return found


def fork(split: Split, terms: Terms) -> dict[str, Any]:
    if split.cut is None:
        return {
            "split": terms.position(split.term),
            "among": tuple(i for run in runs(split.among) for i in range(*run)),
        }
    return {"split": terms.position(split.term), "at": split.cut[0], "up_to": bool(split.cut[1])}


def _leaf(leaf: Leaf, terms: Terms, slack: Any) -> Case:
    """Prices keep only as many digits as the room below the bound calls for."""
    facts = tuple(
        Fact(rule=f.rule, term=terms.position(f.term), weight=weight, numbers=f.numbers) for f, weight in leaf.facts
    )
    if not (count := sum(map(len, leaf.prices.values()))):
        return Case(empty=leaf.empty, facts=facts)
    spare = max(0, int(slack / leaf.unit / (4 * count)).bit_length() - 1) if math.isfinite(slack) and slack > 0 else 0
    prices = {
        key: [(tree, node, side, amount >> spare) for tree, node, side, amount in listed if amount >> spare]
        for key, listed in leaf.prices.items()
    }
    return Case(empty=leaf.empty, facts=facts, prices=prices, unit=leaf.unit * 2**spare)
