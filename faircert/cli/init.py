from __future__ import annotations

import shlex
from pathlib import Path

import click

from faircert.cli.common import FILE
from faircert.files.starters import examples, init
from faircert.report.blocks import Grid, printable
from faircert.report.terminal import console, print_blocks


@click.command("init")
@click.argument("example", required=False)
@click.argument("folder", metavar="[DIR]", type=FILE, default=".")
def command(example: str | None, folder: Path) -> int:
    """Copy a starter model and its tables, or list the starters."""
    if example is None:
        starters = Grid(["example", "what it shows"], list(examples().items()))
        print_blocks(console(), [starters, "Copy one with: faircert init EXAMPLE [DIR]"], indent=0)
    else:
        path = init(example, folder)
        click.echo(printable(f"Wrote {path}. Next: faircert check {shlex.quote(str(path))}"))
    return 0
