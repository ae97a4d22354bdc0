"""Explanations on a terminal."""

from __future__ import annotations

import io
from collections.abc import Callable, Iterable

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from faircert.report.blocks import Block, Grid, printable

_COLOURS = {"proved": "bold green", "refuted": "bold red", "unknown": "bold yellow"}


class _Console(Console):
    def on_broken_pipe(self) -> None:
        """Rich would exit with 1, which here means "refuted"."""
        raise BrokenPipeError


def console(*, stderr: bool = False) -> Console:
    terminal = _Console(stderr=stderr, markup=False, emoji=False, highlight=False)
    terminal.width = min(terminal.width, 110) if terminal.is_terminal else 100
    return terminal


def recorded(print_to: Callable[[Console], None]) -> str:
    """What a function prints, as plain text."""
    buffer = io.StringIO()
    print_to(
        Console(
            file=buffer, width=100, markup=False, emoji=False, highlight=False, color_system=None, force_jupyter=False
        )
    )
    return buffer.getvalue().rstrip()


def print_verdict(terminal: Console, verdict: str, text: str) -> None:
    _print(terminal, Text.assemble((verdict.upper(), _COLOURS.get(verdict, "bold")), " ", printable(text)), 0)


def print_blocks(terminal: Console, blocks: Iterable[Block], indent: int = 2) -> None:
    for block in blocks:
        _print(terminal, _table(block) if isinstance(block, Grid) else Text(printable(block)), indent)


def _print(terminal: Console, shown: Table | Text, indent: int) -> None:
    """Line by line, since Rich would pad each with spaces that then end up in logs and copies."""
    for segments in terminal.render_lines(shown, terminal.options.update_width(terminal.width - indent), pad=False):
        line = Text.assemble(" " * indent, *((segment.text, segment.style or "") for segment in segments))
        line.rstrip()
        terminal.print(line, soft_wrap=True)


def _table(grid: Grid) -> Table:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for name in grid.header:
        table.add_column(Text(printable(name)), overflow="fold")
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    return table
