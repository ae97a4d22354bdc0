"""Users' expressions as syntax trees. Python's grammar is borrowed to parse them; nothing is ever executed."""

from __future__ import annotations

import ast
import re
import warnings
from dataclasses import dataclass

from gmpy2 import mpq

from faircert.core import limits
from faircert.core.errors import InputError, quoted
from faircert.core.numbers import to_number

_REMEDIES = {
    r"\b(AND|OR|NOT|And|Or|Not)\b|&&|\|\|": "Write and, or, not as words, in lower case.",
    r"(?<![\w.'\"])[\d.]+(?![eE][-+]?\d)[A-Za-z]": "Write a product with *, as in 2*x; put text in quotes.",
    r"(?<![<>=!])=(?!=)": "Compare with ==.",
    r"\|.*\|": "Write an absolute value as abs(x).",
    "": "Check its brackets and quotes. A column whose name has spaces or signs is written col('name').",
}
"""For an expression that cannot be parsed: the first slip that it shows, and what to do about it."""


@dataclass(frozen=True)
class Source:
    """An expression on one line, with its tree."""

    utf8: bytes
    tree: ast.expr

    def text(self, node: ast.expr | None = None) -> str:
        return (self.utf8 if node is None else self.utf8[node.col_offset : node.end_col_offset]).decode()

    def number(self, node: ast.Constant) -> mpq:
        """A literal read from its digits, since the parser has already rounded it to a float."""
        return mpq(node.value) if isinstance(node.value, bool) else to_number(self.text(node).replace("_", ""))


def parse(text: str) -> Source:
    if len(text) > limits.FORMULA_CHARACTERS:
        raise InputError(f"the expression is over {limits.FORMULA_CHARACTERS:,} characters", "Name its parts.")
    line = text.replace("\r", " ").replace("\n", " ").strip()
    too_deep = InputError(
        f"the expression is nested over {limits.NESTING} deep, or is too long a chain", "Name its parts."
    )
    try:
        with warnings.catch_warnings(action="ignore"):
            source = Source(line.encode(), ast.parse(line, mode="eval").body)
    except (SyntaxError, ValueError) as error:
        remedy = next(remedy for slip, remedy in _REMEDIES.items() if re.search(slip, line))
        raise InputError(f"cannot read {quoted(line)}: {getattr(error, 'msg', error)}", remedy) from None
    except (RecursionError, MemoryError):
        raise too_deep from None
    if b"#" in source.utf8[source.tree.end_col_offset :]:
        raise InputError(f"{quoted(line)} holds a #, which would hide the rest", "Put comments outside the quotes.")
    pending: list[tuple[ast.AST, int]] = [(source.tree, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > limits.NESTING:
            raise too_deep
        for child in ast.iter_child_nodes(node):
            continues_chain = isinstance(node, ast.BinOp) and child is node.left and isinstance(child, ast.BinOp)
            pending.append((child, depth + (not continues_chain)))
    return source


def chain(node: ast.BinOp) -> tuple[ast.expr, list[ast.BinOp]]:
    """The first operand of `a + b - c …` and the operations on it in order, so that long sums need no recursion."""
    steps: list[ast.BinOp] = []
    first: ast.expr = node
    while isinstance(first, ast.BinOp):
        steps.append(first)
        first = first.left
    return first, steps[::-1]
