"""From a model's document to the system that it describes."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from faircert.core.columns import Table, fold
from faircert.core.errors import InputError, at, quoted
from faircert.core.exact import Mask, Rows
from faircert.core.values import Value
from faircert.files.claims import read_claim
from faircert.files.classifiers import read_classifier, read_slot
from faircert.files.coins import assumptions, read_coins, refuse_dependent_cohorts
from faircert.files.context import Context
from faircert.files.dependencies import DECISIONS, restricted, without_effect
from faircert.files.documents import Document, validate
from faircert.files.metrics import read_metric
from faircert.files.people import Roster, nobody, read_people, too_few_complete
from faircert.files.per_claim import combined, separate_parts
from faircert.files.schema import FORMAT, ClassifierSection, MetricSection, ModelFile, PeopleSection, SlotSection
from faircert.files.sources import Sources
from faircert.files.tables import visible_document
from faircert.model.people import Incomplete, People
from faircert.model.questions import Claim, Question
from faircert.model.system import CERTIFICATE_FORMAT, System

if TYPE_CHECKING:
    from faircert.files.cohorts import Cohort

T = TypeVar("T")


def build(
    document: Document,
    folder: Path,
    table: Table | None = None,
    format: int = CERTIFICATE_FORMAT,
    sources: Sources | None = None,
) -> System:
    """`table` stands in for `people.file`, for a model that was built in Python. `sources` may have read the tables."""
    if document.get("format", FORMAT) != FORMAT:
        raise InputError(
            f"this faircert reads format {FORMAT}, not {quoted(document['format'])}", "Upgrade faircert.", "format"
        )
    if "variables" in document and "claims" not in document:
        raise InputError("this is a lemma file, not a model", "Run faircert prove on it.")
    model = validate(document if format == 1 else visible_document(document), ModelFile)
    sources = sources or Sources(folder, format)
    roster = nobody()
    if model.people is not None:
        with at("people"):
            section = validate(model.people, PeopleSection)
        roster = read_people(
            section, sources, table, {name: partial(_predicted, name, model, sources) for name in model.predictors}
        )
    reader = _Reader(roster, sources, per_claim=roster.drop_incomplete == "per_claim")
    system = reader.system(model)
    if not system.questions:
        remedy = "Add a [claims.NAME] table."
        if model.cohorts:
            remedy = (
                f'To compare groups\' chances, add [claims.chances] with outcome = "{next(iter(model.cohorts))}", '
                'kind = "parity", groups = ["COLUMN"] and the tolerance that your rules are meant to keep.'
            )
        raise InputError("the model makes no claims, so there is nothing to prove", remedy)
    is_shared = system.dropped and not reader.per_claim and len(system.questions) > 1
    return replace(
        system,
        notices=[*sources.notices(), *system.notices, *without_effect(model, roster.section, roster.people.used)],
        inputs=sources.inputs,
        used_columns=roster.people.used,
        compute_digest=sources.digest(document),
        per_claim=partial(replace(reader, per_claim=True).system, model) if is_shared else None,
    )


def _predicted(name: str, model: ModelFile, sources: Sources, people: People) -> Value:
    """A trained model's column for `where` and `columns`, which come before a domain can observe the people."""
    from faircert.files.domain.columns import read_domain
    from faircert.files.domain.predictors import as_columns, read_predictors

    blank = nobody()
    listed = {key: each for key, each in (model.domain or {}).items() if isinstance(each, dict) and "values" in each}
    domain = (
        read_domain(listed, Context(sources, blank.people, None, blank.removed, blank.warnings)) if listed else None
    )
    predictors = read_predictors(
        {name: model.predictors[name]}, sources, domain.values_of if domain else lambda _: None, people.column_names
    )
    return as_columns(predictors, people.notice)[fold(name)](people)


@dataclass(frozen=True)
class _Reader:
    roster: Roster
    sources: Sources
    per_claim: bool

    def system(self, model: ModelFile) -> System:
        if not self.per_claim:
            return self._on_complete_rows(model)
        try:
            return self._without(model, self.roster.dropped)
        except Incomplete:
            pass
        parts = []
        for part in map(partial(restricted, model), separate_parts(model)):
            system = self._on_complete_rows(part)
            parts.append(system if part.claims or not model.claims else replace(system, questions=[], warnings=[]))
        if len({part.people.table_rows.tobytes() for part in parts if part.people}) == 1 or not any(
            part.questions for part in parts
        ):
            return self._on_complete_rows(model)
        return replace(combined(model, parts, self.roster.people), assumptions=assumptions(model.coins))

    def _on_complete_rows(self, model: ModelFile) -> System:
        """Which cells are needed shows only as the model is read, so it is read again without each incomplete row."""
        dropped = self.roster.dropped
        while True:
            try:
                return self._without(model, dropped)
            except Incomplete as gap:
                if not self.roster.drop_incomplete or np.isin(gap.table_rows, dropped).all():
                    raise
                dropped = np.union1d(dropped, gap.table_rows)
                if len(self.roster.without(dropped)) < 2:
                    raise too_few_complete(gap) from None

    def _without(self, model: ModelFile, dropped: Rows) -> System:
        with self.roster.warnings.provisional():
            return self._read(model, dropped)

    def _read(self, model: ModelFile, dropped: Rows) -> System:
        roster, warnings, people = self.roster, self.roster.warnings, self.roster.without(dropped)
        context = Context(self.sources, people, roster.section, people.of_table_rows(dropped), warnings)
        context.removed = roster.removed
        if len(dropped) and not self.per_claim:
            warnings.add(f"people: {_dropped_sentence(len(dropped), len(people))}")
        claims = _ClaimReader(model, context, self.per_claim, {})
        context.claim_among = claims.read
        cohorts, questions = read_sections(model, context)
        lost = {name: claims.lost.get(name, dropped) for question in questions for name in question.names}
        for name, rows in lost.items() if self.per_claim else ():
            if len(rows):
                warnings.add(f"claims.{name}: {_dropped_sentence(len(rows), len(people) + len(dropped) - len(rows))}")
        return System(
            title=model.title,
            people=None if context.universal else people,
            metrics=context.metrics,
            classifiers=context.classifiers,
            slots=context.reader.slots,
            outcomes=context.reader.named,
            cohorts=cohorts,
            questions=questions,
            warnings=list(warnings.messages),
            notices=list(warnings.notices),
            predictors=context.predictors,
            format=self.sources.format,
            dropped_rows=lost,
            files=self.sources.paths,
            assumptions=assumptions(model.coins),
        )


def _dropped_sentence(dropped: int, left: int) -> str:
    return f"{dropped:,} of {dropped + left:,} rows were dropped for missing cells, which can change a verdict"


@dataclass(frozen=True)
class _ClaimReader:
    model: ModelFile
    context: Context
    per_claim: bool
    lost: dict[str, Rows]
    """The table's rows that each claim lost to missing cells."""

    def read(self, name: str, among: Mask | None = None) -> Claim:
        """With `per_claim`, people who lack a cell that only the claim needs stay in the system, outside the claim."""
        context, section = self.context, self.model.claims[name]
        people, dropped = context.people, context.dropped
        context.claim_rows = self._candidates(section) if among is None else among
        try:
            while True:
                try:
                    with self._coins_for(section):
                        claim = read_claim(name, section, context)
                except Incomplete as gap:
                    lacking = np.isin(people.table_rows, gap.table_rows)
                    usable = np.ones_like(lacking) if context.claim_rows is None else context.claim_rows
                    if not (self.per_claim and (lacking & usable).any()):
                        raise
                    context.claim_rows = usable & ~lacking
                    if context.claim_rows.sum() < 2:
                        raise too_few_complete(gap) from None
                    context.dropped = people.of_table_rows(np.union1d(context.dropped.table_rows, gap.table_rows))
                else:
                    self.lost.setdefault(name, context.dropped.table_rows)
                    return claim
        finally:
            context.claim_rows, context.dropped = None, dropped

    def _coins_for(self, claim: object) -> AbstractContextManager[None]:
        if not self.model.cohorts:
            return nullcontext()
        from faircert.files.cohorts import coins_for

        return coins_for(claim, self.context)

    def _candidates(self, section: object) -> Mask | None:
        """Those whom a lottery may draw, if the claim is on a cohort that leaves someone out."""
        if not self.context.candidates or not isinstance(section, dict):
            return None
        text = section.get("outcome")
        if not isinstance(text, str) or text.strip() in self.context.reader.slots:
            return None
        with at("outcome"):
            outcome = self.context.reader.read(text)
        return self.context.candidates.get(next(iter(outcome.names()))) if outcome.operator == "coin" else None


def read_sections(model: ModelFile, context: Context) -> tuple[dict[str, Cohort], list[Question]]:
    def each(kind: str, tables: Mapping[str, Any], read: Callable[[str, Any], T]) -> dict[str, T]:
        results = {}
        for name, table in tables.items():
            with context.warnings.at(f"{kind}.{name if name.isprintable() else quoted(name)}"):
                results[name] = read(name, table)
        return results

    for kind in DECISIONS:
        each(kind, getattr(model, kind), lambda name, _, kind=kind: context.declare(name, kind[:-1]))  # type: ignore[misc]
    over_domain: dict[str, Question] = {}
    if model.domain is not None or model.predictors:
        from faircert.files.domain.sections import read_domain_sections

        over_domain = read_domain_sections(model, context)
        if over_domain and len(over_domain) == len(model.claims) and not model.cohorts:
            return {}, list(over_domain.values())
    if context.people_section is not None:
        with context.warnings.at("people.weight"):
            context.people.evaluate(context.people_section.weight)
    context.metrics = each(
        "metrics", model.metrics, lambda name, t: read_metric(name, validate(t, MetricSection), context)
    )
    context.classifier_sections = each("classifiers", model.classifiers, lambda _, t: validate(t, ClassifierSection))
    context.classifiers = each(
        "classifiers", context.classifier_sections, lambda name, s: read_classifier(name, s, context)
    )
    read_coins(model.coins, context)
    context.reader.slots = each(
        "slots", model.slots, lambda name, t: read_slot(name, validate(t, SlotSection), context)
    )
    context.reader.definitions = model.outcomes
    for name in model.outcomes:
        context.reader.define(name)
    cohorts: dict[str, Cohort] = {}
    if model.cohorts:
        from faircert.files.cohorts import gather_questions, read_cohorts

        cohorts = read_cohorts(model.cohorts, context)
    on_table = {name: table for name, table in model.claims.items() if name not in over_domain}
    claims = each("claims", on_table, lambda name, _: context.claim_among(name, None))
    refuse_dependent_cohorts(claims.values(), model.cohorts, context)
    questions: list[Question] = list(claims.values())
    if cohorts and (claims or not over_domain):
        questions = gather_questions(list(claims.values()), cohorts, context)
    if not over_domain:
        return cohorts, questions
    order = list(model.claims)
    return cohorts, sorted([*questions, *over_domain.values()], key=lambda each: order.index(each.names[0]))
