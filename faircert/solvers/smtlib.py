"""Writing SMT-LIB. Users' names appear only in comments, escaped, so that they stay text."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass

from gmpy2 import mpq

_LONGEST_INLINE = 120


def literal(number: mpq | int) -> str:
    number = mpq(number)
    size = (
        f"{abs(number.numerator)}.0"
        if number.denominator == 1
        else f"(/ {abs(number.numerator)}.0 {number.denominator}.0)"
    )
    return f"(- {size})" if number < 0 else size


def call(operator: str, *arguments: Term | mpq | int | str) -> str:
    """Text arguments are SMT-LIB already."""
    return f"({operator} {' '.join(literal(each) if isinstance(each, mpq | int) else str(each) for each in arguments)})"


def any_of(conditions: Iterable[str]) -> str:
    conditions = list(conditions)
    return call("or", *conditions) if len(conditions) > 1 else conditions[0] if conditions else "false"


def all_of(conditions: Iterable[str]) -> str:
    conditions = list(conditions)
    return call("and", *conditions) if len(conditions) > 1 else conditions[0] if conditions else "true"


class Script:
    def __init__(self, logic: str = "QF_NRA") -> None:
        self._lines = [f"(set-logic {logic})"]
        self._defined: dict[str, str] = {}

    def comment(self, text: str) -> None:
        self._lines.append(f"; {json.dumps(text)[1:-1]}")

    def variable(self, prefix: str, meaning: str = "") -> Term:
        """A new real. The prefix is the program's, never a user's."""
        name = f"{prefix}{len(self._lines)}"
        self._lines.append(f"(declare-const {name} Real)" + (f" ; {json.dumps(meaning)[1:-1]}" if meaning else ""))
        return Term(self, name)

    def term(self, text: str) -> Term:
        """Long terms get a name, so that a shared one is written once."""
        if len(text) <= _LONGEST_INLINE:
            return Term(self, text)
        if text not in self._defined:
            self._defined[text] = f"t{len(self._lines)}"
            self._lines.append(f"(define-fun {self._defined[text]} () Real {text})")
        return Term(self, self._defined[text])

    def total(self, terms: Iterable[Term | mpq]) -> Term:
        terms = list(terms)
        return self.term(call("+", *terms, *[0] * (2 - len(terms))))

    def root(self, square: mpq) -> Term:
        """The non-negative square root of a number."""
        key = f"root {square}"
        if key not in self._defined:
            root = self.variable("r", f"the square root of {square}")
            self.require(call("and", call(">=", root, 0), call("=", call("*", root, root), square)))
            self._defined[key] = root.text
        return Term(self, self._defined[key])

    def require(self, condition: str) -> None:
        self._lines.append(f"(assert {condition})")

    def text(self, *goals: str) -> str:
        """The script so far, with these further assertions."""
        return "\n".join([*self._lines, *(f"(assert {goal})" for goal in goals), "(check-sat)", ""])


@dataclass(frozen=True)
class Term:
    """A real-valued term, with the arithmetic that `Circuit.probability` needs."""

    script: Script
    text: str

    def __str__(self) -> str:
        return self.text

    def __add__(self, other: Term | mpq | int) -> Term:
        return self if other == 0 else self.script.term(call("+", self, other))

    def __mul__(self, other: Term | mpq | int) -> Term:
        return self if other == 1 else self.script.term(call("*", other, self))

    __radd__, __rmul__ = __add__, __mul__

    def __sub__(self, other: Term | mpq | int) -> Term:
        return self if other == 0 else self.script.term(call("-", self, other))

    def __rsub__(self, other: mpq | int) -> Term:
        return self.script.term(call("-", other, self))

    def __neg__(self) -> Term:
        return self.script.term(call("-", self))
