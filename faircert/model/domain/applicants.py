"""One of the two applicants of a claim: each column, predictor and classifier as a term over their variables."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from gmpy2 import mpq

from faircert.core import limits
from faircert.core.columns import fold, value_key
from faircert.core.errors import InputError, at, nearest, quoted, unknown_name
from faircert.core.numbers import ONE, ZERO
from faircert.model.domain.columns import Column, Range
from faircert.model.domain.formulas import Symbol, compile_formula, equal, text_symbol
from faircert.model.domain.outputs import Output, output
from faircert.model.domain.parts import Parts, Promise, Rule
from faircert.model.domain.predictors import Cell
from faircert.model.domain.terms import (
    ALWAYS,
    NEVER,
    Term,
    Variable,
    as_term,
    is_category,
    linear,
    positive,
    total,
    variable,
)
from faircert.model.people import Formula


class Fault(NamedTuple):
    """Something that must hold for every applicant if the model is to mean anything."""

    size: Term
    """Above 0 where it does not hold."""
    place: str
    cause: str
    remedy: str


class Applicant:
    """The second applicant has variables of their own only for the columns in `own`, and shares the others."""

    def __init__(self, parts: Parts, person: int, own: Collection[str], warn: Callable[[str], None]) -> None:
        self.parts, self.person, self._own, self._warn = parts, person, own, warn
        self.cells: Mapping[str, Cell] = {}
        """For one given applicant, who has no variables: each column's cell."""
        self.faults: list[Fault] = []
        self.conditions: list[Term] = []
        """Terms that the free choices keep at 0 or above."""
        self.choices: dict[str, Term] = {}
        """What the model leaves open: promised classifiers' chances, unknown tie-breaks and joint laws."""
        self.chances: dict[str, Term] = {}
        self.outputs: dict[str, Output] = {}
        self.symbols: dict[str, Symbol] = {}
        """The columns, computed columns and predictors that have been used, by folded name."""
        self._deriving: list[str] = []

    def variable(self, column: Column) -> Term:
        return variable(column.variable(self.person if fold(column.name) in self._own else 0))

    def choose(self, name: str) -> Term:
        """A free number from 0 to 1. A point holds it by name, beside the columns."""
        if fold(f"[{name}]") in self.parts.domain.columns:
            raise InputError(f"column {quoted(f'[{name}]')} is named as the chance of {quoted(name)} is", "Rename one.")
        return self.choices.setdefault(name, variable(Variable(f"[{name}]", self.person, ZERO, ONE)))

    def formula(self, formula: Formula) -> Symbol:
        return compile_formula(formula, self.lookup, self._warn)

    def lookup(self, name: str) -> Symbol:
        key, domain = fold(name), self.parts.domain
        if key in self.symbols:
            return self.symbols[key]
        predictors = {fold(each): predictor for each, predictor in self.parts.predictors.items()}
        if key in domain.columns:
            symbol = self._column(domain.columns[key])
        elif key in domain.derived:
            with self._derive(name, f"domain.{name}"):
                symbol = self.formula(domain.derived[key][1])
        elif key in predictors:
            with self._derive(name, f"predictors.{name}"):
                predictor = predictors[key]
                found = self.outputs.get(predictor.name) or output(
                    predictor, list(map(self.formula, predictor.formulas))
                )
            self.outputs[predictor.name], symbol = found, self._with_error(key, found.value)
        elif name in ("true", "false"):
            return Symbol(ALWAYS if name == "true" else NEVER, is_truth=True)
        else:
            known = [*(each.name for each in domain.columns.values()), *(each for each, _ in domain.derived.values())]
            error = unknown_name("domain column", name, [*known, *self.parts.predictors])
            if whole := next((each for each in known if key.startswith(f"{fold(each)}_")), None):
                error.remedy += (
                    f' If it is one of its dummies, give the predictor inputs with {{ one_hot = "{whole}" }}.'
                )
            elif not nearest(name, known):
                error.remedy += ' Or add it to [domain]: = "observed" takes its values from the table.'
            raise error
        return self.symbols.setdefault(key, symbol)

    def _with_error(self, key: str, value: Symbol) -> Symbol:
        if (size := self.parts.errors.get(key)) is None:
            return value
        error = variable(Variable(f"[error of {key}]", int(value.number.of_second), -size, size))
        return replace(value, number=value.number + error)

    @contextmanager
    def _derive(self, name: str, place: str) -> Iterator[None]:
        if fold(name) in self._deriving:
            raise InputError(f"column {quoted(name)} is defined in terms of itself", "Break the cycle.")
        if len(self._deriving) >= limits.NESTING // 2:
            raise InputError(f"computed columns are nested over {limits.NESTING // 2} deep", "Merge some of them.")
        self._deriving.append(fold(name))
        try:
            with at(place if len(self._deriving) == 1 else ""):
                yield
        finally:
            self._deriving.pop()

    def _column(self, column: Column) -> Symbol:
        if self.cells:
            cell = self.cells[column.name]
            return (
                Symbol(missing=ALWAYS)
                if cell is None
                else text_symbol(cell)
                if isinstance(cell, str)
                else Symbol(as_term(cell))
            )
        own = self.variable(column)
        if isinstance(column, Range):
            return Symbol(own, missing=positive(column.low - own) if column.missing else NEVER)
        cells = [(is_category(own, position), cell) for position, cell in enumerate(column.cells)]
        return Symbol(
            linear((holds, cell) for holds, cell in cells if isinstance(cell, mpq)),
            {value_key(cell): holds for holds, cell in cells if isinstance(cell, str)},
            total(holds for holds, cell in cells if cell is None),
            column=column.name,
            labels=column.labels,
        )

    def require(self, size: Term, place: str, cause: str, remedy: str) -> None:
        if size is not NEVER:
            self.faults.append(Fault(size, place, cause, remedy))

    def needed(self, symbol: Symbol, place: str) -> Symbol:
        """A value that every applicant must have."""
        self.require(
            symbol.missing, place, "it needs a cell that is missing", "Guard it, as in: 0 if is_missing(x) else x."
        )
        self.require(
            symbol.broken,
            place,
            "it divides by zero, or meets a value that it cannot take",
            "Guard it, as in: a / b if b != 0 else 0. Or leave such applicants out of the domain.",
        )
        return symbol

    def number(self, formula: Formula, place: str) -> Term:
        with at(place):
            return self.needed(self.formula(formula).as_number(), place).number

    def probability(self, formula: Formula | Symbol, place: str) -> Term:
        with at(place):
            value = (formula if isinstance(formula, Symbol) else self.formula(formula)).as_number()
        if not value.is_truth:
            remedy = "Keep it between 0 and 1, for instance with clip(…, 0, 1)."
            self.require(positive(-value.number) + positive(value.number - 1), place, "it is not a probability", remedy)
        return self.needed(value, place).number

    def chance(self, name: str) -> Term:
        """A classifier's probability of yes."""
        if name not in self.chances:
            part, place = self.parts.classifiers[name], f"classifiers.{name}"
            if isinstance(part, Rule):
                rule = (
                    self._by_group(part.by or "", part.scores, place)
                    if isinstance(part.scores, Mapping)
                    else part.scores
                )
                self.chances[name] = self.probability(rule, f"{place}.scores")
            else:
                self.chances[name] = chance = self.choose(name)
                low, high = self.bounds(name, part)
                self.require(
                    positive(low - high),
                    place,
                    "no classifier keeps these promises: min exceeds max",
                    "Lower min or raise max.",
                )
                self.conditions += [chance - low, high - chance]
        return self.chances[name]

    def bounds(self, name: str, promise: Promise) -> tuple[Term, Term]:
        place = f"classifiers.{name}"
        return self.probability(promise.low, f"{place}.min"), self.probability(promise.high, f"{place}.max")

    def _by_group(self, column: str, rules: Mapping[str, Formula], place: str) -> Symbol:
        with at(place):
            group = self.needed(self.lookup(column), f"{place}.by")
            members = [equal(group, text_symbol(value)) for value in rules]
            values = [self.formula(rule).as_number() for rule in rules.values()]
        self.require(1 - positive(total(members)), f"{place}.scores", "no rule covers this group", "Add one.")
        number, missing, broken = (
            total(member * getattr(value, key) for member, value in zip(members, values, strict=True))
            for key in ("number", "missing", "broken")
        )
        return replace(Symbol(number, {}, missing, broken), is_truth=all(value.is_truth for value in values))
