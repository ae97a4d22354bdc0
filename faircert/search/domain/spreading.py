"""Branch and bound on a cluster: workers search below the open leaves, and their subtrees join this machine's tree.

The checker goes over the whole tree afterwards, as it does after a local search.
"""

from __future__ import annotations

import io
import pickle
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property
from typing import Any

from faircert.checker.domain.regions import Region, Space
from faircert.core import clock
from faircert.model.domain.terms import Term, atom, linear
from faircert.pairs.threads import Runner, executor, on_threads
from faircert.search.domain.bounding import Maximiser, Node

LOCAL_NODES = 64
"""A search this small is over before a cluster could start on it."""
_TASKS = 16
_FEWEST_NODES = 16
_one_at_a_time = threading.Lock()
"""Terms are interned in one table for each process, and its threads would gain nothing by taking turns."""


@contextmanager
def spread(maximiser: Maximiser) -> Iterator[Callable[[int], bool]]:
    """A function like `maximiser.run`, which takes a number of nodes and uses the cluster if there is one."""
    space = maximiser.whole.space
    runners: list[Runner] = []

    def run(nodes: int) -> bool:
        if executor.get() is on_threads:
            return maximiser.run(nodes=nodes)
        while not (is_over := maximiser.run(nodes=LOCAL_NODES)) and maximiser.nodes < nodes:
            if not (leaves := maximiser.open_leaves()[:_TASKS]):
                return maximiser.run(nodes=maximiser.nodes + 1)
            if not runners:
                runners.append(stack.enter_context(executor.get()(_search_below, _Shared(space))))
            limits = maximiser.incumbent, max(_FEWEST_NODES, nodes // 2 // _TASKS), time.time() + clock.remaining()
            spent = 0.0
            for leaf, answer in zip(leaves, runners[0]([_packed((leaf, *limits)) for leaf in leaves]), strict=True):
                leaf.children, best, count, seconds = _unpacked(answer, space)
                maximiser.nodes, spent = maximiser.nodes + count, spent + seconds
                if best:
                    maximiser.offer(best[1])
            maximiser.resume()
            maximiser.spend(spent)
            clock.tick(maximiser.status)
        return is_over

    with ExitStack() as stack:
        yield run


class _Shared:
    """What each worker is sent once. Terms go oldest first, so that each follows its arguments."""

    def __init__(self, space: Space) -> None:
        problem, terms = space.problem, sorted(space.twins.terms, key=lambda term: term.serial)
        roots = problem.objective, problem.conditions, problem.paired, problem.mentions
        self._message = _packed((terms, type(problem), roots), _Pickler)

    def __getstate__(self) -> dict[str, bytes]:
        """Dask moves this between workers at any time. Terms that were copied as they are would not be interned."""
        return {"_message": self._message}

    @cached_property
    def whole(self) -> Region:
        _, kind, roots = _unpacked(self._message, None)
        return Space(kind(*roots)).whole()


def _search_below(task: bytes, shared: _Shared) -> bytes:
    with _one_at_a_time:
        leaf, incumbent, nodes, deadline = _unpacked(task, shared.whole.space)
        maximiser, started = Maximiser(shared.whole, incumbent), time.process_time()
        maximiser.resume(leaf)
        with suppress(clock.OutOfTime), clock.limit(deadline - time.time()):
            maximiser.run(nodes=nodes)
        return _packed((leaf.children, maximiser.best, maximiser.nodes, time.process_time() - started))


class _Pickler(pickle.Pickler):
    """Equal terms must stay one object, so each is built again where it arrives. Solvers' programs stay behind."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, Term):
            is_sum = value.op == "sum"
            return (
                (linear, (list(value.parts), value.constant)) if is_sum else (atom, (value.op, value.args, value.data))
            )
        if isinstance(value, Region):
            return _region, (value.space, list(value.spans.items()), value.sets)
        if isinstance(value, Node):
            return Node, (value.region,), {**vars(value), "forests": None, "points": []}
        return NotImplemented


class _Referring(_Pickler):
    """Names the space and its trained models, which the other side already has."""

    def persistent_id(self, value: Any) -> Any:
        if isinstance(value, Term) and value.op == "trees":
            return value.data.name, value.of_second
        return "space" if isinstance(value, Space) else None


def _region(space: Space, spans: list[tuple[Term, Any]], sets: dict[Term, int]) -> Region:
    region = Region(space, {}, sets)
    for term, span in spans:
        region = region.within(term, span)
    return region


def _packed(value: Any, pickler: type[_Pickler] = _Referring) -> bytes:
    pickler(file := io.BytesIO()).dump(value)
    return file.getvalue()


def _unpacked(message: bytes, space: Space | None) -> Any:
    """Only for messages between a client and its own cluster, which Dask unpickles in any case."""
    known = {(each.data.name, each.of_second): each for each in space.twins.ensembles} if space else {}

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: Any) -> Any:
            return space if name == "space" else known[name]

    return Unpickler(io.BytesIO(message)).load()
