"""What the repairs of a slot share: its allocation, and rules that are mixtures of simple ones."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

from gmpy2 import mpq

from faircert.model.circuit import Circuit
from faircert.model.classifiers import Known
from faircert.model.exact import Exact
from faircert.model.outcomes import Outcome, Slot, substitute, won
from faircert.repairs.case import Case
from faircert.repairs.edits import Edit
from faircert.repairs.linear.problem import Demands, Point, Term, View


def failing_slots(case: Case, *, every_claim: bool = False) -> list[Slot]:
    return [case.system.slots[name] for name in case.changeable(case.system.slots, "slot", every_claim=every_claim)]


def promised_tasks(case: Case, slot: Slot) -> list[str]:
    return [task for task in slot.tasks if not isinstance(case.system.classifiers[task], Known)]


def present_wins(case: Case, slot: Slot) -> dict[str, Exact]:
    """Each person's chance that each task gets the slot. An unknown tie-break counts as uniform."""
    if slot.rule == "any":
        slot = replace(slot, rule="weighted", weights=dict.fromkeys(slot.tasks, Exact.of(1)))
    return {task: Circuit(won(slot, [task]), case.system.classifiers).chances() for task in slot.tasks}


def task_features(case: Case, slot: Slot) -> list[Exact]:
    utilities = [case.utility_of(task) for task in slot.tasks]
    return [*(case.system.classifiers[task].low for task in slot.tasks), *slot.weights.values(), *utilities]


def worth(case: Case, task: str) -> Exact:
    """Of showing the task to each person: its utility if the user gave any, and otherwise 1."""
    return case.utility_of(task) if case.utility else Exact.of(1)


def loss_terms(demands: Demands, slot: Slot, present: Mapping[str, Exact]) -> list[Term]:
    """The allocation that is lost, or the utility."""
    worths = {task: demands.totals(worth(demands.case, task)) for task in slot.tasks}
    return [Term(demands.view(won(slot, [t])), present[t][demands.people], -worths[t], worths[t]) for t in slot.tasks]


def share_corners(slot: Slot) -> list[Slot]:
    """RandomizeThenClassify that picks no task, and then that always picks each."""
    shares = ({task: Exact.of(int(task == picked)) for task in slot.tasks} for picked in (None, *slot.tasks))
    return [replace(slot, rule="randomize", weights=each) for each in shares]


def mixture(
    demands: Demands, slot: Slot, corners: Sequence[Slot], scores: Mapping[str, Exact] | None = None
) -> Callable[[View, Point], Exact]:
    """Chances when each knob is the probability of following one of the later corners, and the first takes the rest."""

    @cache
    def at_corners(view: View) -> tuple[Exact, list[Exact]]:
        circuits = (demands.circuit(view, _under(view.outcome, slot, corner)) for corner in corners)
        first, *others = (demands.chance(view, circuit, scores) for circuit in circuits)
        return first, [each - first for each in others]

    def chance(view: View, point: Point) -> Exact:
        first, differences = at_corners(view)
        return sum((x * difference for x, difference in zip(point, differences, strict=True)), first)

    return chance


def _under(outcome: Outcome, slot: Slot, rule: Slot) -> Outcome:
    return substitute(outcome, {node: won(rule, node.winners) for node in outcome.walk() if node.slot is slot})


def new_rule(slot: Slot, key: str, values: Mapping[str, str | mpq]) -> Edit:
    other = "tie_break" if key == "randomize" else "randomize"
    return Edit({("slots", slot.name, key): dict(values), ("slots", slot.name, other): None})
