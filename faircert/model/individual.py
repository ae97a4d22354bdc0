"""Individual claims: people who are close must have close chances."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from faircert.model import clock
from faircert.model.circuit import Circuit
from faircert.model.classifiers import Classifier, Known, Promised
from faircert.model.errors import TooLarge
from faircert.model.exact import Rows
from faircert.model.metrics import Allowance
from faircert.model.outcomes import Outcome, Slot, won
from faircert.model.people import People
from faircert.model.system import Scope

_MOST_EVENTS = 2**14


@dataclass(frozen=True, eq=False)
class IndividualClaim:
    name: str
    text: str
    """The outcome as the user wrote it."""
    outcome: Outcome
    """For a whole slot: that some task got it."""
    whole_slot: Slot | None
    """Set when the claim is about the total variation distance between a slot's results."""
    classifiers: Mapping[str, Classifier]
    allowance: Allowance
    people: People | None
    rows: Rows
    """The people whom the claim is about."""

    @property
    def family(self) -> str:
        return "universal" if self.people is None else "individual"

    @property
    def names(self) -> tuple[str, ...]:
        return (self.name,)

    @cached_property
    def parts(self) -> dict[str, Classifier]:
        return {name: self.classifiers[name] for name in self.outcome.names()}

    @property
    def scope(self) -> Scope:
        if self.people is None:
            return "universal"
        open_tie_break = any(node.slot and node.slot.rule == "any" for node in self.outcome.walk())
        return "design" if open_tie_break or any(isinstance(p, Promised) for p in self.parts.values()) else "audit"

    def event(self, tasks: Sequence[str] = ()) -> Circuit:
        """The claim's outcome or, for a whole slot, that one of these tasks got it."""
        if self.whole_slot is None:
            return self.events[()]
        if tuple(tasks) not in self._circuits:
            self._circuits[tuple(tasks)] = Circuit(won(self.whole_slot, tasks), self.classifiers)
        return self._circuits[tuple(tasks)]

    @cached_property
    def _circuits(self) -> dict[tuple[str, ...], Circuit]:
        return {}

    @cached_property
    def events(self) -> dict[tuple[str, ...], Circuit]:
        """The claim holds if it holds for the chance of each of these, with the two people in either order.

        Total variation is the largest gap over sets of results. A set with "no task" in it has the gap of its
        complement with the people swapped, and of tasks that are interchangeable only the number matters.
        """
        slot = self.whole_slot
        if slot is None:
            return {(): Circuit(self.outcome, self.classifiers)}
        alike: dict[Any, list[str]] = {}
        for task in slot.tasks:
            alike.setdefault(self._likeness(slot, task), []).append(task)
        prefixes = [[tasks[:count] for count in range(len(tasks) + 1)] for tasks in alike.values()]
        choices = list(itertools.islice(itertools.product(*prefixes), 1, _MOST_EVENTS + 2))
        if len(choices) > _MOST_EVENTS:
            raise TooLarge(f"slot {slot.name} has over {_MOST_EVENTS:,} different sets of results")
        events = {}
        for choice in choices:
            clock.tick()
            tasks = tuple(itertools.chain(*choice))
            events[tasks] = self.event(tasks)
        return events

    def _likeness(self, slot: Slot, task: str) -> Any:
        part = self.classifiers[task]
        if slot.rule == "priority" or isinstance(part, Known) or part.parity:
            return task
        numbers = [part.low, part.high, *([slot.weights[task]] if slot.weights else [])]
        return part.metric, part.stretch, *(tuple(each.tolist()) for each in numbers)
