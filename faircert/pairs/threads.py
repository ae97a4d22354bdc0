"""Where tasks run: on this machine's threads, unless a cluster has been put in their place."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from typing import Any, TypeAlias, TypeVar

import numpy as np

from faircert.core import clock

Result = TypeVar("Result")
Runner: TypeAlias = Callable[[Sequence[Any]], Iterable[Any]]
"""Gives `work(task, shared)` for each task, in order. It may raise `OutOfTime` once the time limit is well past."""
Executor: TypeAlias = Callable[[Callable[[Any, Any], Any], Any], AbstractContextManager[Runner]]
"""Takes `work`, and the data that all its tasks share."""


def keep_freed_memory() -> None:
    """After one large array is freed, glibc keeps freed memory for reuse, and temporaries stop causing page faults."""
    np.empty(30 * 2**20, dtype=np.uint8)


def cores() -> int | None:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()


@contextmanager
def on_threads(work: Callable[[Any, Any], Any], shared: Any) -> Iterator[Runner]:
    pool = ThreadPoolExecutor(cores())
    try:
        yield lambda tasks: pool.map(lambda task: work(task, shared), tasks)
    finally:
        pool.shutdown(cancel_futures=True)


executor: ContextVar[Executor] = ContextVar("executor", default=on_threads)


def mapped(function: Callable[[Any], Result], items: Iterable[Any]) -> list[Result]:
    """`function` of each item, on local threads and within the time limit."""
    if len(items := list(items)) < 2:
        return list(map(function, items))
    with on_threads(lambda item, _: function(item), None) as run:
        results = []
        for result in run(items):
            clock.tick()
            results.append(result)
        return results
