"""Counts of people: those in a pair that breaks a claim, and those at distance 1 from all others."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np
from gmpy2 import mpq

from faircert.core.exact import Exact, Mask, Rows, combine
from faircert.core.hashing import scattered
from faircert.core.numbers import ONE, ZERO
from faircert.pairs import kernel
from faircert.pairs.difference import MANY_TYPES, Difference
from faircert.pairs.metrics import LipschitzBound, Metric
from faircert.pairs.problem import Worst, WorstPairProblem
from faircert.pairs.screen import best_screen
from faircert.pairs.space import Space
from faircert.pairs.walk import BLOCKS_AT_ONCE, PAIRS_AT_ONCE, halved, root

_COST_OF_A_BLOCK = 16
"""Effort is counted in float estimates of one pair."""
_CLEAR_OF_ERROR = 1000
_MOST_SCOUTS, _MOST_IDLE, _SCOUTED_AT_ONCE, _WORTHWHILE = 32, 3, 2**13, 0.02
_FEWEST_SCREENED, _FEW_AXES = 2**10, 5
_FEW_PAIRS = 2**24


class Marks:
    """Marks the people who are in a pair with a positive excess, as far as the `effort` goes.

    Floats decide a pair only if the problem's estimates are `tight`, and then only far from 0. Each exact decision on
    a batch of pairs uses up `exact_cost`.
    """

    def __init__(self, problem: WorstPairProblem, effort: float, exact_cost: int, *, tight: bool = True) -> None:
        self._problem, self._effort, self._exact_cost = problem, effort, exact_cost
        self._tree, self._cutoff = problem.tree, problem.cutoff(ZERO)
        self._sure = _CLEAR_OF_ERROR * problem.error if tight else np.inf
        self._marked = np.zeros(int(self._tree.people.max()) + 1, dtype=bool)
        """By the person who stands for each type."""
        if len(self._tree.people) > MANY_TYPES:
            # On many people and many columns the count will not finish, so it is not worth much time.
            self._effort /= max(1, len(self._tree.space.points) - 1)
        self.is_complete = False
        if self._settled_by_sorting():
            return
        if isinstance(problem, Difference) and self._suits_screens(problem):
            self._screen(problem)
        else:
            self._walk()

    @property
    def of_rows(self) -> Mask:
        return self._marked[self._tree.people[self._tree.positions]]

    def _examine(self, us: Rows, vs: Rows) -> None:
        people, estimates = self._tree.people, self._problem.estimate(us, vs)
        self._effort -= estimates.size
        where = np.nonzero(estimates >= self._cutoff)
        us, vs = (np.broadcast_to(side, estimates.shape)[where] for side in (us, vs))
        distinct = np.not_equal(*self._tree.pairs(us, vs))
        sure = distinct & (estimates[where] > self._sure)
        self._marked[people[us[sure]]] = self._marked[people[vs[sure]]] = True
        us, vs = us[distinct & ~sure], vs[distinct & ~sure]
        while (news := ~(self._marked[people[us]] & self._marked[people[vs]])).any():
            if self._effort < 0:
                return
            us, vs, self._effort = us[news], vs[news], self._effort - self._exact_cost - 8 * int(news.sum())
            if (pair := self._problem.settle(us, vs, Worst()).pair) is None:
                return
            first, second = self._tree.pairs(us, vs)
            found = (first == pair[0]) & (second == pair[1]) | (first == pair[1]) & (second == pair[0])
            self._marked[people[us[found]]] = self._marked[people[vs[found]]] = True

    def _settled_by_sorting(self) -> bool:
        """On one column, a person's worst partners are the best so far from either end, and the extremes of all."""
        problem, space = self._problem, self._tree.space
        if not isinstance(problem, Difference) or not len(space.points) == space.dimension == 1 == len(space.rulers):
            return False
        is_clear, everyone = True, np.arange(len(self._tree.people))
        for values, way in ((problem.upper.values, 1), (-problem.lower.values, -1)):
            for partners in _best_partners(space.points[0] * space.rulers[0].weight, values):
                us, vs = (partners, everyone)[::way]
                estimates = problem.estimate(us, vs)
                sure = (estimates > self._sure) & np.not_equal(*self._tree.pairs(us, vs))
                self._marked[self._tree.people[sure]] = True
                is_clear = is_clear and not ((estimates >= self._cutoff - problem.error) & ~sure & (us != vs)).any()
        self.is_complete = is_clear and problem.upper is problem.lower
        return self.is_complete

    def _suits_screens(self, problem: Difference) -> bool:
        count, axes = len(self._tree.people), len(self._tree.space.points)
        if self._effort == math.inf:
            return count >= _FEWEST_SCREENED and (kernel.suits(self._tree) or axes > _FEW_AXES)
        return _FEWEST_SCREENED <= count <= MANY_TYPES and kernel.suits(self._tree) and bool(problem.never_capped(ZERO))

    def _screen(self, problem: Difference) -> None:
        """Those still unmarked are screened against ever more of the others, so that few pairs pass for each."""
        tree, never_capped, cutoff = self._tree, problem.never_capped(ZERO), self._cutoff + problem.tolerance
        # As v, someone is as they would be as u if every value were turned upside down.
        roles = {
            1: (problem.upper.values, problem.lower.values),
            -1: (1 - problem.lower.values, 1 - problem.upper.values),
        }
        if np.array_equal(roles[1], roles[-1]):
            del roles[-1]
        for stride, (way, (upper, lower)) in itertools.product((2**8, 2**4, 1), roles.items()):
            # With these values, no marked person passes as the first, and no one outside the sample as the second.
            upper = np.where(self._marked[tree.people], -1.0, upper)
            lower = np.where(np.arange(len(tree.people)) % stride, 1.125, lower)
            screen = best_screen(tree, upper, lower, never_capped, cutoff)
            for strip in np.flatnonzero(screen.highs > -1).tolist():
                for pair in screen.passing(strip, cutoff, PAIRS_AT_ONCE):
                    self._examine(*pair[::way])
                    if self._effort < 0:
                        self.is_complete = bool(self._marked[tree.people].all())
                        return
        self.is_complete = True

    def _scout(self) -> None:
        """A few people from all over are compared with everyone who is unmarked, for as long as that marks many."""
        people, idle = self._tree.people, 0
        for scout in scattered(len(people), _MOST_SCOUTS)[:, None]:
            unmarked = np.flatnonzero(~self._marked[people])
            parts = -(-len(unmarked) // _SCOUTED_AT_ONCE)
            for part in (unmarked[start::parts] for start in range(parts)):
                self._examine(scout, part)
                self._examine(part, scout)
                if self._marked[people[part]].mean() < _WORTHWHILE:
                    idle += 1
                    break
            if idle > _MOST_IDLE or self._effort < 0:
                return

    def _walk(self) -> None:
        """Depth first, past every block in which all are marked."""
        tree, everyone = self._tree, np.arange(len(self._tree.people))
        if tree.depth:
            self._scout()
        is_large = len(everyone) > MANY_TYPES and len(tree.space.points) > 2 and self._effort < math.inf
        if is_large and self._marked[tree.people].mean() < 0.5:
            # The few blocks that the effort allows would add little to the count.
            return
        stack, done, since = [root()], [], math.inf
        while stack and self._effort >= 0:
            if since > len(everyone):
                marked = self._marked[tree.people]
                done, since = tree.ranges(marked, marked)[0], 0
            batch = stack.pop()
            batch = batch.take(np.flatnonzero(~(done[batch.level][batch.a] & done[batch.level][batch.b])))
            since += _COST_OF_A_BLOCK * len(batch.a)
            if len(batch.a) and batch.level < tree.depth:
                self._effort -= 4 * _COST_OF_A_BLOCK * len(batch.a)
                children = halved(self._problem, batch, self._cutoff)
                stack += children.pieces(
                    BLOCKS_AT_ONCE if children.level < tree.depth else PAIRS_AT_ONCE // tree.leaf**2
                )
            elif len(batch.a):
                self._examine(*tree.members(batch.a, batch.b))
        self.is_complete = self._effort >= 0 or bool(self._marked[tree.people].all())


def _best_partners(places: np.ndarray, values: np.ndarray) -> Iterator[Rows]:
    """For everyone: who has the greatest value less distance on their left, and on their right; and the greatest."""
    order = np.argsort(places)
    for way in (1, -1):
        pulls = (values + way * places)[order[::way]]
        leaders = np.maximum.accumulate(np.where(pulls == np.maximum.accumulate(pulls), np.arange(len(order)), 0))
        partners = np.empty_like(order)
        partners[order[::way]] = order[::way][np.concatenate([[0], leaders[:-1]])]
        yield partners
    yield np.full(len(order), values.argmax())


def isolated(weights: Sequence[tuple[Metric, mpq]], rows: Rows) -> int:
    """How many of these people are at distance 1 from all others, or as far as weights that add up to less allow."""
    if not (total := sum((weight for _, weight in weights), ZERO)):
        return 0
    lipschitz = LipschitzBound(weights, 1 / min(total, ONE), ZERO)
    if len(rows) > 1 and sum((rate * metric.diameter() for metric, rate in lipschitz.rates.items()), ZERO) < 1:
        return 0
    space = Space(lipschitz.rates, rows)
    near = 1 - _CLEAR_OF_ERROR * space.error(1)

    def has_neighbour(some: Rows, others: Rows) -> Mask:
        lengths = (ruler.between(space.points[:, some, None], space.points[:, None, others]) for ruler in space.rulers)
        apart = sum(ruler.weight * np.minimum(length, 1) for ruler, length in zip(space.rulers, lengths, strict=True))
        return np.asarray(((apart < near) & (some[:, None] != others)).any(axis=1))

    # People who share a small cell of a grid are close, and so in most tables is each of the rest to one of a sample.
    fineness = min(float(max(total, ONE)), 2.0**20) * space.dimension * 1.001
    cells = [axis * (fineness if index < space.dimension else 1) for index, axis in enumerate(space.points)]
    codes = combine((axis.astype(np.intp) for axis in cells), len(rows))
    alone = np.flatnonzero(np.bincount(codes)[codes] == 1) if total < 2**20 else np.arange(len(rows))
    for size in (2**4, 2**8, 2**12, 2**16, len(rows)):
        others = np.arange(0, len(rows), -(-len(rows) // size))
        if len(alone) and len(alone) * len(others) <= _FEW_PAIRS:
            parts = np.array_split(alone, min(len(alone), -(-len(alone) * len(others) // PAIRS_AT_ONCE)))
            alone = alone[~np.concatenate([has_neighbour(part, others) for part in parts])]
    if not len(alone):
        return 0
    if len(alone) * len(rows) <= _FEW_PAIRS:
        # Only those within reach of someone who is left can matter.
        within, near = np.zeros(len(rows), dtype=bool), 2 - near
        for part in np.array_split(np.arange(len(rows)), -(-len(alone) * len(rows) // PAIRS_AT_ONCE)):
            within[part] = has_neighbour(part, alone)
        within[alone] = True
        rows, alone = rows[within], np.searchsorted(np.flatnonzero(within), alone)
    closeness = Difference(Exact.of(1), Exact.of(0), lipschitz, rows)
    return int((~Marks(closeness, math.inf, 0).of_rows[alone]).sum())
