"""Reads `[domain]` and `[predictors]`, and then the claims that need the domain."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

from faircert.core.columns import fold
from faircert.core.errors import quoted
from faircert.files.context import Context
from faircert.files.domain.claims import needs_domain, read_domain_claim
from faircert.files.domain.columns import read_domain
from faircert.files.domain.parts import read_parts
from faircert.files.domain.predictors import as_columns, category_notices, read_predictors
from faircert.files.schema import ModelFile
from faircert.model.people import Formula, People

if TYPE_CHECKING:
    from faircert.core.values import Value
    from faircert.model.questions import Question


def read_domain_sections(model: ModelFile, context: Context) -> dict[str, Question]:
    """The flip and monotone claims, and the individual claims over the domain. The table gains computed columns."""
    people = context.people
    domain = None if model.domain is None else read_domain(model.domain, context)
    columns = [*people.table.names, *(context.people_section.columns if context.people_section else ())]
    columns += model.domain or ()
    context.predictors = read_predictors(
        model.predictors, context.sources, domain.values_of if domain else lambda _: None, columns, context.warnings.add
    )
    people.computed.update(as_columns(context.predictors, context.warnings.notice))
    if domain is None:
        return {}
    for text in category_notices(context.predictors, domain):
        context.warnings.notice(text)
    for name, formula in domain.derived.values():
        if not people.has(name):
            people.computed[fold(name)] = partial(_computed, formula)
    wanted = {name: table for name, table in model.claims.items() if isinstance(table, Mapping) and needs_domain(table)}
    if not wanted:
        return {}
    parts, questions = read_parts(model, domain, context.predictors, context), dict[str, "Question"]()
    for name, table in wanted.items():
        with context.warnings.at(f"claims.{name if name.isprintable() else quoted(name)}"):
            if table.get("over") == "people":
                from faircert.files.domain.rows import read_rows_claim

                questions[name] = read_rows_claim(name, model, domain, context)
            else:
                questions[name] = read_domain_claim(name, table, model, parts, context)
    return questions


def _computed(formula: Formula, people: People) -> Value:
    return people.evaluate(formula)
