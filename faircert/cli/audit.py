from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click

from faircert.api.audits import audit, refuse_other_table_format
from faircert.api.results import EXIT_CODES
from faircert.cli.common import FILE, certificate_option, json_option, print_json, print_warnings, progress
from faircert.core.errors import InputError, from_extra, quoted
from faircert.files.output import refuse_unwritable, write_files


class _ListsAfterFlags(click.Command):
    """Reads `--groups sex race` as `--groups sex --groups race`."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        lists = {flag for each in self.params if each.multiple for flag in each.opts}
        spelled_out: list[str] = []
        flag = None
        for previous, word in zip(["", *args], args, strict=False):
            if re.match(r"--|-h$", word):
                flag = word.partition("=")[0]
            elif flag in lists and previous != flag:
                spelled_out.append(flag)
            spelled_out.append(word)
        return super().parse_args(ctx, spelled_out)


def _option(flag: str, metavar: str, help: str, **more: Any) -> Callable[[Any], Any]:
    return click.option(flag, metavar=metavar, help=help, multiple=metavar.endswith("..."), **more)


@click.command("audit", cls=_ListsAfterFlags)
@click.argument("files", metavar="TABLE...", nargs=-1, required=True, type=FILE)
@_option("--outcome", "FORMULA...", "A yes/no column or [NAME:] a formula. Several are stages.", required=True)
@_option("--groups", "COLUMN...", "Compare by each of these, and by their intersections.", required=True)
@_option("--report", "FILE.html", "Write a page to hand over.", type=FILE)
@_option("--tables", "FILE", "Write the tables as .csv or .xlsx.", type=FILE)
@_option("--save", "MODEL", "Write the model, for check, repair and verify.", type=FILE)
@json_option
@certificate_option
@_option("--min-ratio", "RATIO", "The lowest impact ratio that passes. Default: 0.8.")
@_option("--reference", "COLUMN=VALUE...", "Compare with this group, or with everyone. Default: the highest.")
@_option("--given", "COLUMN...", "Compare only within each value of these, such as the job.")
@_option("--truth", "FORMULA", "The true outcome, for error rates.")
@_option("--unknown", "VALUE...", "Values that name no group. Default: unknown, declined and the like.")
@_option("--min-group-share", "SHARE", "Show smaller groups without comparing them, such as 0.02.")
@_option("--min-group-size", "SIZE", "Likewise, by their size.")
@_option("--where", "FORMULA", "Keep only the rows for which this holds.")
@_option("--join", "FILE...", "Add the columns of these tables.", type=FILE)
@_option("--on", "COLUMN...", "What to join on: COLUMN or OURS=THEIRS. Default: that of --one-per.")
@_option("--one-per", "COLUMN...", "Rows that share these are one person, who passes if any of their rows does.")
@_option("--column", "NAME=FORMULA...", "Derive a column.")
@_option("--weight", "FORMULA", "How much each row counts.")
@click.option("--weights-are-counts", is_flag=True, help="A row of weight 50 is 50 people, for the tests.")
@_option("--missing", "TEXT...", "Spellings of an empty cell.")
@click.option("--drop-incomplete", is_flag=True, help="Leave out and count the rows that lack an outcome.")
@_option("--date", "COLUMN", "The report gives the range of these dates.")
@_option("--period", "TEXT", "The data's dates, if no column has them.")
@_option("--source", "TEXT", "Where the data came from. Default: the files' names.")
@_option("--title", "TEXT", "The report's title.")
@_option("--id", "COLUMN", "The column that names people.")
@_option("--header", "COLUMN...", "Column names, for a file that has none.")
@_option("--dates", "ORDER", "day_first or month_first, for dates such as 03/04/2025.")
@_option("--sheet", "NAME", "Of a workbook.")
@_option("--skip", "ROWS", "Above the header.", type=int)
@_option("--skip-footer", "ROWS", "Below the last person.", type=int)
@_option("--encoding", "NAME", "Of a text file.")
@_option("--delimiter", "MARK", "Between cells.")
@_option("--decimal", "MARK", "Before a number's fraction.")
@_option("--thousands", "MARK", "Between a number's thousands.")
@click.option("--percent", is_flag=True, help="Read 5% as 0.05.")
@click.option("--strict", is_flag=True, help="Treat warnings as errors.")
def command(
    files: Sequence[Path],
    report: Path | None,
    tables: Path | None,
    save: Path | None,
    certificate: Path | None,
    as_json: bool,
    **flags: Any,
) -> int:
    """Check the four-fifths rule on a table, with no model file.

    \b
      faircert audit applicants.csv --outcome screened hired --groups sex race --report audit.html
    """
    for library in ("jinja2", "matplotlib") if report else ():
        from_extra(library, "report")
    if tables:
        refuse_other_table_format(tables)
    refuse_unwritable(filter(None, (report, tables, save, certificate)), [*files, *flags["join"]])
    with progress(f"reading {files[0]}"):
        try:
            result = audit(None, file=list(files) if len(files) > 1 else files[0], **_arguments(flags))
        except InputError as error:
            raise InputError(_in_flags(error.cause), _in_flags(error.remedy), _place(error.place)) from None
        contents: dict[Path, str | bytes] = {tables: result._tables_file(tables)} if tables else {}
        makers = ((report, result._report_html), (certificate, result._certificate_json))
        contents |= {path: make() for path, make in makers if path}
        if save:
            from faircert.files.saving import model_files

            contents[save] = model_files(result.model, save.name, save.absolute().parent)[save.name]
        write_files(contents)
    print_warnings(result.warnings)
    if as_json:
        print_json(result.to_dict())
    else:
        from faircert.report.terminal import console

        result._print(console())
    return EXIT_CODES[result.verdict]


def _arguments(flags: dict[str, Any]) -> dict[str, Any]:
    given = {key: value for key, value in flags.items() if value is not False and value not in (None, ())}
    on = given.pop("on", None)
    if "join" in given:
        if not (on := on or given.get("one_per")):
            raise InputError("it is not said how the rows match", "Give --on COLUMN, or --on OURS=THEIRS.", "--join")
        names = {ours: theirs or ours for ours, _, theirs in (each.partition("=") for each in on)}
        shared = {"dates": given["dates"]} if "dates" in given else {}
        given["join"] = [{"file": file, "on": names, **shared} for file in given["join"]]
    elif on:
        raise InputError("there is no table to join", "Name it with --join.", "--on")
    if "column" in given:
        given["columns"] = _pairs(given.pop("column"), "--column")
    if "reference" in given:
        is_everyone = given["reference"] == ("everyone",)
        given["reference"] = "everyone" if is_everyone else _pairs(given["reference"], "--reference")
    if len(given.get("header", ())) == 1:
        given["header"] = given["header"][0].split(",")
    return given


def _pairs(words: Sequence[str], flag: str) -> dict[str, str]:
    for word in words:
        if "=" not in word:
            raise InputError(f"{quoted(word)} has no =", "Write a column's name, then =, then its value.", flag)
    return {name.strip(): value.strip() for name, _, value in (word.partition("=") for word in words)}


def _in_flags(message: str) -> str:
    """Messages name the keys of a model file, which here are flags."""
    keys = "|".join(each.name or "" for each in command.params)
    pattern = (
        rf"""\bpeople\.({keys})\b(?: = true)?|(?<!['"\w])({keys}) =(?: true|(?= ["\d]))|\b(one_per|min_group_\w+)"""
    )
    message = message.replace('on = { ours = "theirs" }', "--on OURS=THEIRS")
    message = re.sub(pattern, lambda key: "--" + key[key.lastindex or 0].replace("_", "-"), message)
    return message.replace(" beside the file", "").replace("the key header", "--header")


def _place(place: str) -> str:
    place = re.sub(r"^classifiers\.(\w+): scores|^people\.columns\.passed_(\w+)", r"outcome \1\2", place)
    return re.sub(r"^(people|claims\.[^:]*)(: |$)", "", place)
