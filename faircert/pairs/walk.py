"""Branch and bound over blocks of pairs.

The work is cut into tasks, and tasks into waves, by the problem alone. Every task of a wave starts from the same
incumbent, and results are merged in order. So the answer is the same on any number of threads or workers.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from typing import NamedTuple, TypeAlias

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Rows
from faircert.pairs.problem import Worst, WorstPairProblem
from faircert.pairs.screen import Screen
from faircert.pairs.sifting import sift
from faircert.pairs.threads import executor, keep_freed_memory, on_threads
from faircert.pairs.tree import Blocks

BLOCKS_AT_ONCE = 2**12
PAIRS_AT_ONCE = 2**16
PEOPLE_PER_TASK = 2**12
_BLOCKS_PER_TASK = 2**6
_LOCAL_STEPS, _BEAM, _DRAWS = 1, 2**8, 8
_SAMPLE = 2**8


class Batch(NamedTuple):
    """Blocks of one level that are still open, with their bounds."""

    level: int
    a: Rows
    b: Rows
    bounds: Floats

    def take(self, which: Rows | slice) -> Batch:
        return Batch(self.level, self.a[which], self.b[which], self.bounds[which])

    def above(self, cutoff: float) -> Batch:
        closed = self.bounds < cutoff
        return self.take(np.flatnonzero(~closed)) if closed.any() else self

    def pieces(self, size: int) -> list[Batch]:
        return [self.take(slice(start, start + size)) for start in range(0, len(self.a), size)]


class Task(NamedTuple):
    batch: Batch
    worst: Worst
    deadline: float
    """By the calendar clock, which is the one that machines share."""


Progress: TypeAlias = tuple[Worst, float]
"""The worst pair found, and the highest bound of the blocks that time left open."""


def greatest(problem: WorstPairProblem, worst: Worst) -> Worst:
    """The worst pair of all, if it is worse than `worst`. Raises `Unfinished` when time runs out."""
    tree = problem.tree
    if not tree.depth:
        everyone = np.arange(tree.leaf)
        return problem.examine(everyone[:, None], everyone[None], worst)
    worst, is_final = sift(problem, worst)
    if is_final:
        return worst
    batch, count = root(), -(-len(tree.people) // PEOPLE_PER_TASK)
    try:
        for guess in _first_guesses(problem, worst):
            worst = guess
            clock.tick()
        while batch.level < tree.depth and 0 < len(batch.a) < count * _BLOCKS_PER_TASK:
            clock.tick()
            batch = halved(problem, batch, problem.cutoff(worst.excess))
        if screen := _screen_if_faster(problem, batch, worst):
            problem.screen, strips = screen, np.arange(len(screen.highs))
            batch = Batch(0, strips, strips, screen.highs - screen.lowest - problem.tolerance)
    except clock.OutOfTime:
        raise problem.unfinished(worst, batch.bounds.max()) from None
    batches = batch.pieces(-(-len(batch.a) // count) or 1)
    return _in_waves(problem, sorted(batches, key=lambda each: -each.bounds.max()), worst)


def root() -> Batch:
    return Batch(0, np.array([0]), np.array([0]), np.array([1.0]))


def _first_guesses(problem: WorstPairProblem, worst: Worst) -> Iterator[Worst]:
    """A good incumbent at the start saves most of the work: search a beam, then improve one person at a time."""
    everyone = np.arange(len(problem.tree.people))
    us, vs = np.random.default_rng(0).integers(len(everyone), size=(2, len(everyone)))
    estimates = _estimates(problem, us, vs)
    for pair in ([us[[estimates.argmax()]], vs[[estimates.argmax()]]], _beam_search(problem)):
        for side in (0, 1) * _LOCAL_STEPS:
            yield (worst := problem.examine(pair[0], pair[1], worst))
            pair[side] = everyone
            pair[side] = everyone[[_estimates(problem, *np.broadcast_arrays(*pair)).argmax()]]
        yield (worst := problem.examine(pair[0], pair[1], worst))
    tied = np.flatnonzero(estimates >= problem.cutoff(worst.excess))
    for start in range(0, len(tied), PAIRS_AT_ONCE):
        some = tied[start : start + PAIRS_AT_ONCE]
        yield (worst := problem.examine(us[some], vs[some], worst))
    tied = np.flatnonzero(estimates >= problem.cutoff(worst.excess))
    problem.learn(us[tied], vs[tied], worst)


def _beam_search(problem: WorstPairProblem) -> list[Rows]:
    """A bad pair, from following down the tree those blocks in which a few random pairs are the worst."""
    a = b = np.array([0])
    random, count = np.random.default_rng(0), len(problem.tree.people)
    for level in range(1, problem.tree.depth + 1):
        (a, b), size = _children(a, b), count >> level
        us, vs = ((nodes * size + random.integers(size, size=(_DRAWS, len(a)))).ravel() for nodes in (a, b))
        estimates = _estimates(problem, us, vs)
        best = np.argsort(estimates.reshape(_DRAWS, -1).max(axis=0), kind="stable")[-min(_BEAM, 1 + count // 256) :]
        a, b = a[best], b[best]
    return [us[[estimates.argmax()]], vs[[estimates.argmax()]]]


def _estimates(problem: WorstPairProblem, us: Rows, vs: Rows) -> Floats:
    parts = [slice(start, start + PAIRS_AT_ONCE) for start in range(0, len(us), PAIRS_AT_ONCE)]
    return np.where(us == vs, -np.inf, np.concatenate([problem.estimate(us[part], vs[part]) for part in parts]))


def _screen_if_faster(problem: WorstPairProblem, batch: Batch, worst: Worst) -> Screen | None:
    """Costs are rough nanoseconds for each person, from samples. A wrong choice changes only the time taken."""
    axes, count, cutoff = len(problem.tree.space.points), len(problem.tree.people), problem.cutoff(worst.excess)
    by_blocks = _cost_of_blocks(problem, batch.above(cutoff), cutoff) / count * problem.relative_cost
    least_by_screen = 200 * axes
    if by_blocks <= least_by_screen or not (screen := problem.screen_for(worst.excess)):
        return None
    filtering, passing = screen.costs(cutoff + problem.tolerance)
    return screen if filtering + passing * (60 + 10 * axes + 20 * problem.relative_cost) < by_blocks else None


def _cost_of_blocks(problem: WorstPairProblem, batch: Batch, cutoff: float) -> float:
    """Follow a random few of the open blocks down to the leaves (Knuth's estimate of a search tree)."""
    tree, random = problem.tree, np.random.default_rng(0)
    axes, cost, each_stands_for = len(tree.space.points), 0.0, 1.0
    while len(batch.a) and batch.level < tree.depth:
        if len(batch.a) > _SAMPLE:
            each_stands_for *= len(batch.a) / _SAMPLE
            batch = batch.take(random.integers(len(batch.a), size=_SAMPLE))
        cost += each_stands_for * 4 * len(batch.a) * (40 + 20 * axes)
        batch = halved(problem, batch, cutoff)
    return float(cost + each_stands_for * len(batch.a) * tree.leaf**2 * (2 + axes))


def _in_waves(problem: WorstPairProblem, batches: list[Batch], worst: Worst) -> Worst:
    """The most promising blocks go first, and waves grow: the incumbent rises early, and then there is work for all."""
    from threadpoolctl import threadpool_limits

    done, left_open = 0, -np.inf
    with (
        # Every core has a task already, so BLAS's own threads would only get in the way.
        threadpool_limits(1, "blas") if problem.screen else nullcontext(),
        (executor.get() if problem.portable and batches else on_threads)(explore, problem) as run,
        suppress(clock.OutOfTime),
    ):
        while done < len(batches) and left_open == -np.inf:
            wave = batches[done : 3 * done + 2]
            for found, bound in run([Task(batch, worst, time.time() + clock.remaining()) for batch in wave]):
                worst = found if found.excess > worst.excess else worst
                done, left_open = done + 1, max(left_open, bound)
                with suppress(clock.OutOfTime):
                    clock.tick(f"comparing pairs: {done / len(batches):.0%}")
    if left_open > -np.inf or done < len(batches):
        raise problem.unfinished(worst, max([left_open, *(batch.bounds.max() for batch in batches[done:])]))
    return worst


def explore(task: Task, problem: WorstPairProblem) -> Progress:
    """Depth first, so that memory stays small and neighbouring blocks are read together."""
    keep_freed_memory()
    tree, screen, worst, stack = problem.tree, problem.screen, task.worst, [task.batch]
    try:
        with clock.limit(task.deadline - time.time()):
            while stack:
                batch = stack[-1].above(cutoff := problem.cutoff(worst.excess))
                size = BLOCKS_AT_ONCE if batch.level < tree.depth else max(1, PAIRS_AT_ONCE // tree.leaf**2)
                size = 1 if screen else size
                following = []
                if len(batch.a):
                    clock.tick()
                    if len(batch.a) > size:
                        following = batch.pieces(size)
                    elif screen:
                        for us, vs in screen.passing(int(batch.a[0]), cutoff + problem.tolerance, PAIRS_AT_ONCE):
                            clock.tick()
                            worst = problem.examine(us, vs, worst)
                    elif batch.level < tree.depth:
                        following = [halved(problem, batch, cutoff)]
                    else:
                        worst = problem.examine(*tree.members(batch.a, batch.b), worst)
                stack[-1:] = reversed(following)
    except clock.OutOfTime:
        return worst, max(batch.bounds.max(initial=-np.inf) for batch in stack)
    return worst, -np.inf


def _children(a: Rows, b: Rows) -> tuple[Rows, Rows]:
    return np.add.outer(2 * a, [0, 0, 1, 1]).ravel(), np.add.outer(2 * b, [0, 1, 0, 1]).ravel()


def halved(problem: WorstPairProblem, batch: Batch, cutoff: float) -> Batch:
    """The blocks of the next level that may reach the cutoff."""
    a, b = _children(batch.a, batch.b)
    bounds = problem.bound(Blocks(problem.tree, batch.level + 1, a, b), cutoff)
    return Batch(batch.level + 1, a, b, bounds).above(cutoff)
