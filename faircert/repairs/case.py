"""What every method starts from, and what it answers with."""

from __future__ import annotations

import operator
import random
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import Any, Literal, get_args

from gmpy2 import mpq

from faircert.api.results import ClaimResult, Result
from faircert.api.verdicts import check
from faircert.core import clock
from faircert.core.errors import InputError, TooLarge, at
from faircert.core.exact import Exact
from faircert.core.numbers import ZERO
from faircert.files.expressions import OutcomeReader
from faircert.files.model import Model
from faircert.model.circuit import Circuit
from faircert.model.classifiers import Known
from faircert.model.coins import Joint
from faircert.model.domain.claim import DomainClaim
from faircert.model.outcomes import Outcome, won
from faircert.model.people import People
from faircert.model.questions import Question
from faircert.model.system import System
from faircert.repairs.edits import Edit, value_at, variant
from faircert.report.blocks import listing

Optimum = Literal["global", "local", "rule", "heuristic"]
"""From the strongest assurance to the weakest."""
Obstacle = Literal["not_applicable", "impossible", "not_found"]


@dataclass(frozen=True)
class Proposal:
    """A method's answer, not yet proved."""

    edit: Edit
    summary: str
    cost: mpq
    measure: str
    """What the cost is a measure of."""
    optimum: Optimum
    quality: str
    """A sentence on how good the cost is."""
    bound: mpq | None = None
    """No repair by this method costs less."""
    figures: Mapping[str, Any] = field(default_factory=dict)
    cautions: Sequence[str] = ()


def joined(proposals: Mapping[str, Proposal]) -> Proposal:
    """One proposal from those for several slots or cohorts, by name."""
    parts = list(proposals.values())
    if len(parts) == 1:
        return parts[0]
    is_bounded = all(each.bound is not None for each in parts)
    return Proposal(
        edit=reduce(operator.or_, (each.edit for each in parts)),
        summary="; ".join(each.summary for each in parts),
        cost=sum((each.cost for each in parts), ZERO),
        measure=listing(list(dict.fromkeys(each.measure for each in parts))),
        optimum=max((each.optimum for each in parts), key=get_args(Optimum).index),
        quality=" ".join(f"{name}: {each.quality}" for name, each in proposals.items()),
        bound=sum((each.bound or ZERO for each in parts), ZERO) if is_bounded else None,
        figures={"parts": {name: dict(each.figures) for name, each in proposals.items()}},
        cautions=[caution for each in parts for caution in each.cautions],
    )


class NoRepair(Exception):
    """A method has nothing to offer. It says "impossible" only with a proof."""

    def __init__(self, obstacle: Obstacle, reason: str) -> None:
        super().__init__(reason)
        self.obstacle: Obstacle = obstacle
        self.reason = reason


@dataclass(frozen=True, eq=False)
class Case:
    model: Model
    result: Result
    trial_seconds: float
    """How long a search may spend on checking one claim of one candidate."""
    only: Sequence[str] = ()
    utility: Mapping[str, str] = field(default_factory=dict)
    """A formula for each classifier or task, where "" stands for all the others."""
    label: str | None = None
    """The column of true outcomes, against which a new rule's accuracy is measured."""
    cutoffs_by: str | None = None
    """The column whose groups may get cut-offs of their own."""
    ignored: frozenset[str] = frozenset()
    """Claims that a change need not meet."""

    def without(self, claims: Iterable[str]) -> Case:
        return replace(self, ignored=self.ignored.union(claims))

    def edited(self, edit: Edit) -> Case:
        model = variant(self.model, edit)
        if (people := model._system.people) is not None and len(people) != len(self.people):
            raise NoRepair("not_found", "a step would bring back rows that were dropped for a missing cell")
        result = check(model, claims=self.claims)
        clock.tick()
        return replace(self, model=model, result=result)

    @property
    def system(self) -> System:
        return self.model._system

    @property
    def people(self) -> People:
        assert self.system.people is not None
        return self.system.people

    def need_people(self) -> None:
        if self.system.people is None:
            raise NoRepair("not_applicable", "the model has no people")

    def given(self, *key: str | int) -> Any:
        """What the model file says there, or None."""
        return value_at(self.model._document, key)

    @cached_property
    def claims(self) -> list[str]:
        return [name for name in self.result.claims if name not in self.ignored]

    @cached_property
    def failing(self) -> list[str]:
        return [name for name in self.claims if self.result.claims[name].verdict != "proved"]

    @property
    def weight(self) -> int | float | str:
        return self.given("people", "weight") or 1

    @cached_property
    def weights(self) -> Exact:
        """Each person's part in a mean."""
        weights = self.people.numbers(self.weight).maximum(0).spread(len(self.people))
        return weights / total if (total := weights.sum()) else Exact.of(mpq(1, len(self.people)))

    def mean(self, values: Exact) -> mpq:
        return (self.weights * values).spread(len(self.people)).sum()

    def utility_of(self, name: str) -> Exact:
        with at("utility"):
            return self.people.numbers(self.utility.get(name, self.utility.get("", 0)))

    def outcomes(self, claim: str, keys: Iterable[str] = ("outcome", "among")) -> list[Outcome]:
        return _outcomes(self.model, _section(self.model, claim), keys)

    def uses(self, claim: str, keys: Iterable[str] = ("outcome", "among")) -> list[str]:
        """The classifiers, slots and cohorts that a claim rests on, and the classifiers of those cohorts."""
        nodes = [node for outcome in self.outcomes(claim, keys) for node in outcome.walk()]
        names = [node.slot.name if node.slot else node.name for node in nodes if node.slot or node.name]
        return list(dict.fromkeys([*names, *filter(None, (self.given("cohorts", n, "classifier") for n in names))]))

    @cached_property
    def baselines(self) -> set[str]:
        """A baseline is part of what a claim says, so nothing in one may change."""
        return {name for claim in self.result.claims for name in self.uses(claim, ["baseline"])}

    def changeable(self, candidates: Iterable[str], kind: str, *, every_claim: bool = False) -> list[str]:
        """Those that a failing claim rests on. Raises `NoRepair` unless every failing claim rests on one."""
        offered = list(candidates)
        if (allowed := [name for name in offered if name not in self.baselines]) != offered:
            kind += " outside the baselines"
        if self.only and (named := [name for name in allowed if name in self.only]) != allowed:
            allowed, kind = named, f"{kind} that --only names"
        reach = {claim: set(self.uses(claim)) & set(allowed) for claim in self.claims}
        if missed := [claim for claim in self.failing if not reach[claim]]:
            raise NoRepair("not_applicable", f"no {kind} has a part in {claims_named(missed)}")
        used = {name for claim in (self.claims if every_claim else self.failing) for name in reach[claim]}
        if not used:
            raise NoRepair("not_applicable", f"no {kind} has a part in any claim")
        return [name for name in allowed if name in used]

    def questions_on(self, names: Iterable[str]) -> list[Question]:
        """Those whose verdicts may change with these parts, the failing ones first."""
        names = set(names)
        asked = (question for question in self.system.questions if question.names[0] not in self.ignored)
        found = [question for question in asked if any(names & set(self.uses(claim)) for claim in question.names)]
        return sorted(found, key=lambda question: question.names[0] not in self.failing)

    def answer(self, model: Model, claim: str) -> ClaimResult:
        with clock.limit(self.trial_seconds):
            found = check(model, claims=claim).claims[claim]
        clock.tick()
        return found

    def unproved(self, claims: Sequence[str], edit: Edit) -> list[str]:
        """All of them, if the edit makes the model invalid."""
        edited = variant(self.model, edit)
        try:
            return [claim for claim in claims if self.answer(edited, claim).verdict != "proved"]
        except InputError:
            return list(claims)

    def tester(self, claims: Iterable[str]) -> Callable[[Edit], bool]:
        """Whether an edit makes a valid model that proves these claims. The last to fail is asked first next time."""
        order = list(claims)

        def holds(edit: Edit) -> bool:
            edited = variant(self.model, edit)
            try:
                failed = next((claim for claim in order if self.answer(edited, claim).verdict != "proved"), None)
            except InputError:
                return False
            order.sort(key=lambda claim: claim != failed)
            return failed is None

        return holds

    def flattened(self, model: Model) -> list[str]:
        """The claims whose outcome told people apart, and in this repaired model is the same for everyone."""
        return [name for name in self.claims if _is_flat(model, name) and not _is_flat(self.model, name)]

    def is_worthless(self, edit: Edit) -> bool:
        """Whether it repairs every failing claim only by giving everyone the same outcome."""
        return bool(self.failing) and set(self.failing) <= set(self.flattened(variant(self.model, edit)))


def claims_named(names: Sequence[str]) -> str:
    return f"claim{'s' * (len(names) > 1)} {listing(names)}"


def arbitrary(source: random.Random) -> mpq:
    """A number in (0, 1). Two different polynomials all but never agree at such a point (Schwartz and Zippel)."""
    return mpq(source.getrandbits(100) | 1, 2**100)


def _section(model: Model, claim: str) -> Mapping[str, Any]:
    """A cohort of which no claim is made is checked under its own name."""
    return value_at(model._document, ("claims", claim)) or {"outcome": claim}


def _outcomes(model: Model, section: Mapping[str, Any], keys: Iterable[str]) -> list[Outcome]:
    system, document, reader = model._system, model._document, OutcomeReader()
    names = (name for kind in ("classifiers", "cohorts", "slots", "outcomes") for name in document.get(kind, ()))
    reader.kinds, reader.definitions = dict.fromkeys(names, "classifier"), document.get("outcomes", {})
    reader.slots, reader.named = dict(system.slots), dict(system.outcomes)
    for name, table in document.get("coins", {}).items():
        joint = Joint(name, table["joint"], tuple(table["classifiers"]))
        reader.joints |= dict.fromkeys(joint.members, joint)
    # Without people, only the parts of an outcome are asked for, and a count does not change those.
    reader.counts = system.people.numbers if system.people else lambda _: Exact.of(1)
    texts = [section[key].strip() for key in keys if key in section]
    return [won(slot, slot.tasks) if (slot := system.slots.get(text)) else reader.read(text) for text in texts]


def _is_flat(model: Model, claim: str) -> bool:
    system, section = model._system, _section(model, claim)
    for question in system.questions:
        if isinstance(question, DomainClaim) and question.name == claim:
            return all(term.is_constant for each in question.comparisons for term in each.values[0])
    if "outcome" not in section:
        return False
    slot = system.slots.get(section["outcome"].strip())
    outcomes = [won(slot, [task]) for task in slot.tasks] if slot else _outcomes(model, section, ["outcome"])
    return all(_is_constant(system, outcome) for outcome in outcomes)


def _is_constant(system: System, outcome: Outcome) -> bool:
    if any(name not in system.classifiers for name in outcome.names()):
        return False
    source = random.Random(0)
    first, second = {}, {}
    try:
        circuit = Circuit(outcome, system.classifiers)
        for name, coin in circuit.coins.items():
            first[name] = coin.low + (coin.high - coin.low) * arbitrary(source)
            is_fixed = isinstance(coin, Known) or not coin.stretch
            second[name] = first[name] if is_fixed else coin.low + (coin.high - coin.low) * arbitrary(source)
        chance = circuit.chances(first).constant()
        return chance is not None and chance == circuit.chances(second).constant()
    except TooLarge:
        return False
