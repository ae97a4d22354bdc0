"""Formulas over columns, evaluated exactly for all rows at once.

A cell that is missing, or a division by zero, is a fault of its row. Faults travel with the value and are dropped
where the row's result does not depend on them, as in `0 if is_missing(x) else x`.
"""

from __future__ import annotations

import ast
import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Protocol

import numpy as np

from faircert.model.columns import ChoiceColumn, Column, Labels, NumberColumn, TextColumn, plain_number
from faircert.model.errors import InputError, nearest, quoted, unknown_name
from faircert.model.exact import Exact, Mask
from faircert.model.syntax import Source, chain

FUNCTIONS = {"min": (2, None), "max": (2, None), "abs": (1, 1), "clip": (3, 3), "is_missing": (1, 1), "col": (1, 1)}
_ARITHMETIC: dict[type, Callable[[Exact, Exact], Exact]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
}
_ORDER: dict[type, Callable[[Any, Any], Mask]] = {
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


@dataclass(frozen=True, eq=False)
class Fault:
    rows: Mask
    describe: Callable[[int], str]
    remedy: str
    missing: bool = False


@dataclass(frozen=True, eq=False)
class Value:
    column: Column
    faults: tuple[Fault, ...] = ()
    name: str = ""
    """The column that the cells come from, if they come straight from one."""
    literal: str | None = None
    """The text, if this is text in quotes."""


class Scope(Protocol):
    """The rows that a formula is about."""

    count: int

    def has(self, name: str) -> bool: ...
    def lookup(self, name: str) -> Value: ...
    def warn(self, message: str) -> None: ...


def as_numbers(value: Value) -> tuple[Exact, tuple[Fault, ...]]:
    exact, is_number = value.column.numbers
    if is_number.all():
        return exact, value.faults
    if value.literal is not None:
        raise InputError(
            f"{quoted(value.literal)} is text where a number is needed", 'For a column, write col("name").'
        )
    where = f" in column {quoted(value.name)}" if value.name else ""
    not_numbers = Fault(
        ~is_number & ~_faulty(value.faults, len(is_number)),
        lambda row: f"{quoted(value.column.text(row))}{where} is not a number",
        "Correct the cell, compare it as text, or list it under people.missing if it stands for no value.",
    )
    return exact, (*value.faults, not_numbers)


def _faulty(faults: Sequence[Fault], count: int) -> Mask:
    return reduce(operator.or_, (fault.rows for fault in faults), np.zeros(count, dtype=bool))


def _only(faults: Sequence[Fault], rows: Mask) -> tuple[Fault, ...]:
    return tuple(replace(fault, rows=kept) for fault in faults if (kept := fault.rows & rows).any())


class Evaluator:
    def __init__(self, source: Source, scope: Scope) -> None:
        self.source, self.scope, self.count = source, scope, scope.count

    def value(self, node: ast.expr) -> Value:
        match node:
            case ast.Constant(value=str(text)):
                return Value(TextColumn(Labels(np.zeros(self.count, np.intp), [text.strip()])), literal=text)
            case ast.Constant(value=int() | float()):
                return self._number(Exact.of(self.source.number(node)))
            case ast.Name(id="true" | "false" as word) if not self.scope.has(word):
                return self._number(Exact.of(int(word == "true")))
            case (
                ast.Name(id=name) | ast.Call(func=ast.Name(id="col"), args=[ast.Constant(value=str(name))], keywords=[])
            ):
                return self.scope.lookup(name)
            case ast.UnaryOp(op=ast.USub() | ast.UAdd() as sign, operand=operand):
                exact, faults = as_numbers(self.value(operand))
                return self._number(-exact if isinstance(sign, ast.USub) else exact, faults)
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                holds, faults = self._truth(operand)
                return self._boolean(~holds, faults)
            case ast.BinOp():
                return self._arithmetic(node)
            case ast.BoolOp(op=connective, values=operands):
                return self._connect([self._truth(operand) for operand in operands], isinstance(connective, ast.Or))
            case ast.Compare(left=left, ops=relations, comparators=rest):
                return self._connect(list(map(self._compare, [left, *rest], relations, rest)), False)
            case ast.IfExp(test=test, body=body, orelse=orelse):
                return self._choose(test, self.value(body), self.value(orelse))
            case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]):
                return self._call(name, arguments)
        raise self._not_allowed(node)

    def _not_allowed(self, node: ast.expr) -> InputError:
        return InputError(
            f"{quoted(self.source.text(node))} is not allowed in a formula",
            f"Use columns, numbers, quoted text, + - * /, comparisons, and, or, not, in, if-else and {', '.join(FUNCTIONS)}.",
        )

    def _number(self, exact: Exact, faults: Sequence[Fault] = ()) -> Value:
        # A fault reached by two routes is kept once, or derived columns could double the list at each step.
        return Value(NumberColumn(exact, self.count), tuple(dict.fromkeys(faults)))

    def _boolean(self, holds: Mask, faults: Sequence[Fault] = ()) -> Value:
        return self._number(Exact.from_mask(holds), faults)

    def _truth(self, node: ast.expr) -> tuple[Mask, tuple[Fault, ...]]:
        exact, faults = as_numbers(self.value(node))
        return ~exact.equals(0), faults

    def _arithmetic(self, node: ast.BinOp) -> Value:
        first, steps = chain(node)
        total, faults = as_numbers(self.value(first))
        for step in steps:
            if type(step.op) not in _ARITHMETIC:
                raise self._not_allowed(step)
            operand, more = as_numbers(self.value(step.right))
            faults += more
            if isinstance(step.op, ast.Div) and (zero := operand.equals(0)).any():
                faults += (self._division_by_zero(step.right, zero & ~_faulty(more, self.count)),)
                operand = Exact.where(zero, 1, operand)
            total = _ARITHMETIC[type(step.op)](total, operand)
        return self._number(total, faults)

    def _division_by_zero(self, divisor: ast.expr, rows: Mask) -> Fault:
        cause = f"the divisor {quoted(self.source.text(divisor))} is zero"
        return Fault(rows, lambda _: cause, "Guard it, as in: a / b if b != 0 else 0.")

    def _connect(self, operands: Sequence[tuple[Mask, tuple[Fault, ...]]], deciding: bool) -> Value:
        """`or` is decided by one sound true operand and `and` by one sound false one, whatever the others hold."""
        decided = reduce(
            operator.or_, ((holds == deciding) & ~_faulty(faults, self.count) for holds, faults in operands)
        )
        return self._boolean(decided == deciding, _only([f for _, faults in operands for f in faults], ~decided))

    def _compare(self, left: ast.expr, relation: ast.cmpop, right: ast.expr) -> tuple[Mask, tuple[Fault, ...]]:
        if type(relation) in _ORDER:
            (a, faults), (b, more) = as_numbers(self.value(left)), as_numbers(self.value(right))
            return _ORDER[type(relation)](a, b), faults + more
        if isinstance(relation, ast.Eq | ast.NotEq):
            options = [right]
        elif isinstance(relation, ast.In | ast.NotIn) and isinstance(right, ast.List | ast.Tuple | ast.Set):
            options = right.elts
        else:
            remedy = "Compare with ==, or with a list as in: x in ['a', 'b']. Test for a gap with is_missing(x)."
            raise InputError(f"cannot compare with {quoted(self.source.text(right))} in this way", remedy)
        subject = self.value(left)
        equal, faults = np.zeros(self.count, dtype=bool), subject.faults
        for option in map(self.value, options):
            equal, faults = equal | self._equal(subject, option), faults + option.faults
        return equal ^ isinstance(relation, ast.NotEq | ast.NotIn), faults

    def _equal(self, a: Value, b: Value) -> Mask:
        if isinstance(a.column, NumberColumn) and isinstance(b.column, NumberColumn):
            return a.column.numbers[0].equals(b.column.numbers[0])
        if len(a.column.keys) < len(b.column.keys) or a.literal is not None:
            a, b = b, a
        shared = Labels.of([*a.column.keys, *b.column.keys]).codes
        mine, theirs = shared[: len(a.column.keys)], shared[len(a.column.keys) :]
        equal: Mask = mine[a.column.spellings.codes] == theirs[b.column.spellings.codes]
        if a.name and not b.name and len(b.column.keys) == 1 and not equal.any():
            self._warn_of_no_match(a, b)
        return equal

    def _warn_of_no_match(self, cells: Value, wanted: Value) -> None:
        """Quoted text that matches nothing is a likely typo; so is a number sought among words or codes such as 01."""
        text, names = wanted.column.text(0), cells.column.spellings.names[:10_000]
        if wanted.literal is not None or all(plain_number(name) is None for name in names):
            close = nearest(text, names) or names[0]
            self.scope.warn(
                f"{quoted(text)} matches no row of column {quoted(cells.name)}; the nearest is {quoted(close)}"
            )

    def _choose(self, test: ast.expr, chosen: Value, otherwise: Value) -> Value:
        holds, faults = self._truth(test)
        sound = ~_faulty(faults, self.count)
        faults += _only(chosen.faults, holds & sound) + _only(otherwise.faults, ~holds & sound)
        a, b = chosen.column, otherwise.column
        if isinstance(a, NumberColumn) and isinstance(b, NumberColumn):
            return self._number(Exact.where(holds, a.numbers[0], b.numbers[0]), faults)
        return Value(ChoiceColumn(np.broadcast_to(holds, self.count), a, b), faults)

    def _call(self, name: str, arguments: list[ast.expr]) -> Value:
        if name not in FUNCTIONS:
            raise unknown_name("function", name, FUNCTIONS)
        least, most = FUNCTIONS[name]
        if name == "col" or not least <= len(arguments) <= (most or len(arguments)):
            usage = 'min(a, b, …), max(a, b, …), abs(a), clip(a, low, high), is_missing(a) or col("name")'
            raise InputError(f"wrong arguments for {name}", f"Write {usage}.")
        if name == "is_missing":
            faults = self.value(arguments[0]).faults
            missing = _faulty([fault for fault in faults if fault.missing], self.count)
            return self._boolean(missing, _only(faults, ~missing))
        operands, each_faults = zip(*(as_numbers(self.value(argument)) for argument in arguments), strict=True)
        if name == "abs":
            exact = abs(operands[0])
        elif name == "clip":
            exact = operands[0].maximum(operands[1]).minimum(operands[2])
        else:
            exact = reduce(Exact.minimum if name == "min" else Exact.maximum, operands)
        return self._number(exact, sum(each_faults, ()))
