"""What the commands share: options, warnings, progress and JSON."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import click
import msgspec

from faircert.api.results import Result
from faircert.checker.certificate import to_json
from faircert.core import clock
from faircert.core.errors import at
from faircert.files.documents import read_document
from faircert.report.blocks import printable

FILE = click.Path(path_type=Path)


def _vacant(context: click.Context, parameter: click.Parameter, folder: Path | None) -> Path | None:
    if folder is not None:
        from faircert.api.bundles import refuse_occupied

        refuse_occupied(folder)
    return folder


json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON object, with exact numbers as text.")
claim_option = click.option(
    "--claim", "claims", multiple=True, metavar="NAME", help="Only this claim. May be repeated."
)
bundle_option = click.option(
    "--bundle",
    type=click.Path(path_type=Path),
    metavar="DIR",
    callback=_vacant,
    help="Write a folder from which a stranger can recheck the result, with nothing installed.",
)
certificate_option = click.option(
    "--certificate", type=FILE, metavar="FILE", help="Write a certificate that `faircert verify` confirms."
)
require_checked_option = click.option(
    "--require-checked", is_flag=True, help="Count a verdict that the checker cannot confirm as unknown."
)
scheduler_option = click.option("--scheduler", metavar="ADDRESS", help="Spread audits over this Dask cluster.")


class _Seconds(click.FloatRange):
    name = "number of seconds"


SECONDS = _Seconds(min=0, min_open=True)
timeout_option = click.option(
    "--timeout",
    type=SECONDS,
    metavar="SECONDS",
    help="Stop searching after this long. By default exact methods run to their end, and others for up to 60 s.",
)


def is_lemma(path: Path) -> bool:
    """A model always has `claims`, and a lemma file never does."""
    with at(path):
        keys = read_document(path).keys()
    return "claims" not in keys and not keys.isdisjoint({"variables", "claim", "assume", "lemmas", "include"})


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(to_json(value)))


def print_announcement(result: Result) -> None:
    """A lottery's fingerprint and its inputs' digest, which together fix what any seed will draw."""
    lotteries = {
        claim.figures["fingerprint"]: None for claim in result.claims.values() if "fingerprint" in claim.figures
    }
    if lotteries or any(cohort.method == "lottery" for cohort in result._system.cohorts.values()):
        click.echo(f"To announce before a draw:\n  Digest of the inputs: {result._system.digest}")
    for fingerprint in lotteries:
        click.echo(f"  Lottery fingerprint: {fingerprint}")


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        click.echo(printable(f"warning: {warning}."), err=True)


@contextmanager
def progress(status: str) -> Iterator[None]:
    """Show a spinner with the latest status from `clock.tick`, on a terminal only."""
    if not sys.stderr.isatty():
        yield
        return
    from rich.text import Text

    from faircert.report.terminal import console

    with (
        console(stderr=True).status(Text(printable(status))) as spinner,
        clock.reporting_to(lambda text: spinner.update(Text(printable(text)))),
    ):
        yield
