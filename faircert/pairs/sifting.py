"""The worst pair by way of the compiled kernel: it discards nearly all pairs, and the rest are settled exactly.

Only the kernel's arrays go to threads or workers. As in the walk, the problem alone decides the tasks and their order.
"""

from __future__ import annotations

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from faircert.core import clock
from faircert.core.exact import Floats, Rows
from faircert.pairs import kernel
from faircert.pairs.kernel import Declined, Kernel, Survivors
from faircert.pairs.problem import Worst, WorstPairProblem
from faircert.pairs.threads import executor, on_threads

FEWEST_TYPES = 2**10
"""On fewer the walk takes no time either."""
_FEWEST_TASKS, _WORK_PER_TASK = 16, 2**26
"""Work is counted in passes over one axis of a leaf. This much takes about a third of a second."""
_WORK_PER_CALL = 2**23
_SETTLED_AT_ONCE = 2**16


class Task(NamedTuple):
    calls: list[Rows]
    """Leaves, in lots between which the clock is read."""
    cutoff: float
    deadline: float


def sift(problem: WorstPairProblem, worst: Worst) -> tuple[Worst, bool]:
    """The worst pair found, and whether it is the worst of all. If not, the kernel is no help here."""
    people = problem.tree.people
    if len(people) < FEWEST_TYPES or not kernel.suits(problem.tree) or not (differences := problem.differences()):
        return worst, False
    (rate,), sides, widest = problem.lipschitz.rates.values(), [], []
    for upper, lower in differences:
        highs = upper[people].spread(len(people))
        lows = highs if upper is lower else lower[people].spread(len(people))
        highest, lowest = highs.argmax(), lows.argmin()
        worst = problem.examine(np.array([highest]), np.array([lowest]), worst)
        widest.append(highs.at(highest) - lows.at(lowest) - problem.lipschitz.tolerance)
        sides.append((floats := highs.floats(), floats if upper is lower else lows.floats()))
    # The kernel ignores the cap on distances, so no pair at the cap may be able to beat the incumbent.
    if max(widest) - rate > worst.excess:
        return worst, False
    pending: list[Survivors] = []

    def settled() -> Worst:
        """An exact step has a high fixed cost, so many lots share one."""
        us, vs = (np.concatenate([np.arange(0), *(lot[side] for lot in pending)]) for side in (0, 1))
        pending.clear()
        return problem.examine(us, vs, worst) if len(us) else worst

    try:
        for side, most in zip(sides, widest, strict=True):
            cutoff, waiting = problem.cutoff(worst.excess) + problem.tolerance, 0
            for lot in _candidates(problem, *side, cutoff) if most > worst.excess else ():
                pending.append(lot)
                if (waiting := waiting + len(lot.us)) > _SETTLED_AT_ONCE:
                    worst, waiting = settled(), 0
            worst = settled()
    except Declined:
        return settled(), False
    except clock.OutOfTime:
        raise problem.unfinished(settled(), float(max(widest))) from None
    return worst, True


def _candidates(problem: WorstPairProblem, upper: Floats, lower: Floats, cutoff: float) -> Iterator[Survivors]:
    """A few leaves first, which raise the cutoff and show which layout is the faster, and then all of them."""
    probed = [Survivors(np.arange(0), np.arange(0), cutoff, 0)]

    def probe(layout: Kernel) -> float:
        probed.append(layout.survivors(leaves := layout.probes(), probed[-1].cutoff))
        return probed[-1].spent / len(leaves)

    layout, passes = kernel.faster_layout(problem.tree, upper, lower, probe)
    yield from probed
    work, cutoff = int(passes * layout.axes), probed[-1].cutoff
    count = min(max(_FEWEST_TASKS, work // _WORK_PER_TASK), layout.leaves)
    # Each task has leaves from all over the tree, so that tasks take equally long and each finds nearly the worst.
    shares = [np.arange(start, layout.leaves, count) for start in range(count)]
    calls = [np.array_split(share, min(1 + work // count // _WORK_PER_CALL, len(share))) for share in shares]
    with (executor.get() if problem.portable else on_threads)(_survivors, layout) as run:
        deadline = time.time() + clock.remaining()
        for done, lots in enumerate(run([Task(each, cutoff, deadline) for each in calls]), 1):
            yield from lots
            if len(lots) < len(calls[done - 1]):
                raise clock.OutOfTime
            with suppress(clock.OutOfTime):
                clock.tick(f"comparing pairs: {done / count:.0%}")


def _survivors(task: Task, layout: Kernel) -> list[Survivors]:
    lots: list[Survivors] = []
    for leaves in task.calls:
        if time.time() < task.deadline:
            lots.append(layout.survivors(leaves, lots[-1].cutoff if lots else task.cutoff))
        else:
            break
    return lots
