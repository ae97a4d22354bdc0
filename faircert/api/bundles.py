"""Bundles: a folder with all that a stranger needs to recheck a result, on a Python with nothing installed."""

from __future__ import annotations

import copy
import json
import os
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import tomlkit

from faircert.core.columns import Table, fold
from faircert.core.errors import InputError
from faircert.files.documents import Document
from faircert.files.model import Model, read_model
from faircert.files.output import write_files
from faircert.files.saving import as_toml, saved_table
from faircert.files.sources import FILE_KEYS
from faircert.files.tables import TableOptions, table_from_rows
from faircert.files.tables.money import self_explaining
from faircert.model.system import System

_README = """\
# How to check this result

`{name}` states what is claimed{inputs}. `certificate.json` holds each verdict and its proof.
`recheck/` is a short program that checks the proofs in exact arithmetic. It needs only Python 3.11 or later.
In this folder, run:

    python -S -m recheck {name} certificate.json

| Exit code | Meaning |
|---|---|
| 0 | Everything is proved |
| 1 | Something is refuted |
| 2 | A file cannot be read, or makes no sense |
| 3 | Nothing is refuted, and something is not confirmed |
| 4 | The checker failed |
| 5 | The certificate is rejected: it is false, or it is for other inputs |

Read `{name}` first, since a proof shows only what is claimed there.{caution}
The sender also supplied `recheck/`. Read it, starting at `certificates.py`, or replace it with the folder
`faircert/recheck` from a copy of faircert that you fetched yourself.
"""
_DATA = ("model.toml", "lemma.toml", "people*.csv", "metrics-*.csv", "cohorts-*.csv", "predictor*")
"""The files in which an earlier bundle may hold data."""


def refuse_occupied(folder: Path) -> None:
    """A bundle is handed over whole, so it may share its folder with nothing but an earlier bundle."""
    is_bundle = (folder / "recheck" / "__main__.py").is_file() and (folder / "certificate.json").is_file()
    if folder.exists() and not (folder.is_dir() and (is_bundle or not any(folder.iterdir()))):
        raise InputError("this is neither an empty folder nor a bundle", "Name a new folder.", str(folder))


def save_model_bundle(model: Model, system: System, certificate: Mapping[str, Any], folder: Path) -> None:
    """A certificate or a receipt, with the model and only those columns of its people that it uses."""
    document, files = copy.deepcopy(model._document), dict[str, str]()
    for role, section, key in _sections(document):
        if isinstance(table := system.inputs.get(role), Table):
            name = _unused(role.replace(".", "-"), [each.removesuffix(".csv") for each in files]) + ".csv"
            table = _only(table, system.used_columns) if role.startswith("people") else table
            for stored in ("rows", *TableOptions.__struct_fields__):
                section.pop(stored, None)
            if role.startswith("people") and any(column.contains("[\r\0]") for column in table.columns):
                # These would not come back from CSV, and a certificate names people and groups as they were typed.
                cells = zip(*(self_explaining(column).texts() for column in table.columns), strict=True)
                section.pop(key, None)
                section |= {"rows": [dict(zip(table.names, row, strict=True)) for row in cells], "skip_footer": 0}
                continue
            files[name], keys = saved_table(table)
            section |= {key: name, "delimiter": ",", "skip": 0, **keys}
    if "predictors" in document:
        from faircert.files.domain.predictors import predictor_files

        files |= predictor_files(document, model._folder, "predictor", copies=True)
    caution = "\nThe tables hold only the columns that the model uses. Nothing here shows that their cells are true."
    if certificate["kind"] == "draw":
        caution += (
            "\nThis certificate is the receipt of a draw. The checker repeats the draw and prints who has a seat."
        )
    inputs = ", and the files that it names hold its data"
    readme = _README.format(name="model.toml", inputs=inputs * bool(files), caution=caution * bool(files))
    files |= {"model.toml": as_toml(document), "README.md": readme}
    _save(
        files,
        certificate,
        lambda at: read_model(at / "model.toml")._system_under(system.format).digest,
        folder,
        model._inputs,
    )


def save_lemma_bundle(source: Path | Document, certificate: Mapping[str, Any], folder: Path) -> None:
    from faircert.files.lemma.theories import read_theory

    files, places = {"README.md": _README.format(name="lemma.toml", inputs="", caution="")}, dict[Path, str]()

    def add(path: Path, place: str) -> None:
        places[path.resolve()], page = place, tomlkit.parse(path.read_text("utf-8-sig"))
        includes = page.get("include", [])
        for at, name in enumerate(includes):
            if (included := path.parent / name).resolve() not in places:
                # An included file keeps its name, since its top-level lemma is called after it.
                add(included, f"included/{len(places)}/{included.name}")
            includes[at] = Path(os.path.relpath(places[included.resolve()], Path(place).parent)).as_posix()
        files[place] = tomlkit.dumps(page)

    if isinstance(source, Path):
        add(source, "lemma.toml")
    else:
        files["lemma.toml"] = tomlkit.dumps(source)
    _save(files, certificate, lambda at: read_theory(at / "lemma.toml").digest, folder, places)


def _sections(document: Document) -> Iterator[tuple[str, Document, str]]:
    """Each section that may have a table: its role among a system's inputs, and the key that names its file."""
    people = document.get("people", {})
    yield "people", people, "file"
    yield from ((f"people.join.{at}", entry, "file") for at, entry in enumerate(people.get("join", ()), 1))
    for kind in ("metrics", "cohorts"):
        yield from ((f"{kind}.{name}", section, FILE_KEYS[kind]) for name, section in document.get(kind, {}).items())


def _unused(wanted: str, taken: Iterable[str]) -> str:
    """A name that is safe for a file, and differs from the others in more than letter case."""
    name, folded = "".join(c if c.isascii() and c.isalnum() else "-" for c in wanted)[:60], set(map(fold, taken))
    while fold(name) in folded:
        name += "_"
    return name


def _only(table: Table, used: Collection[str]) -> Table:
    kept = {fold(name): at for at, name in reversed(list(enumerate(table.names))) if fold(name) in used}
    names = [table.names[at] for at in sorted(kept.values())]
    columns = [table.columns[at] for at in sorted(kept.values())]
    if not columns or not all(map(any, zip(*(column.texts() for column in columns), strict=True))):
        # A blank line would not be read as a row.
        counter = _unused("row", used)
        names.append(counter)
        columns += table_from_rows([{counter: row + 1} for row in range(table.count)]).columns
    return Table(names, columns, table.count)


def _reissued(content: Any, old: str, new: str) -> Any:
    """The same proofs, for inputs that differ only in what no proof depends on. A receipt holds certificates."""
    if isinstance(content, Mapping):
        return {
            key: new if (key, each) == ("inputs", old) else each if key == "answers" else _reissued(each, old, new)
            for key, each in content.items()
        }
    return [_reissued(each, old, new) for each in content] if isinstance(content, list) else content


def _write(files: Mapping[str, str], folder: Path, inputs: Iterable[Path] = ()) -> None:
    try:
        for name in files:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot make the folder: {error.strerror}", "Choose another path.", str(folder)) from None
    write_files({folder / name: text for name, text in files.items()}, inputs)


def _save(
    files: Mapping[str, str],
    certificate: Mapping[str, Any],
    digest_at: Callable[[Path], str],
    folder: Path,
    inputs: Iterable[Path],
) -> None:
    refuse_occupied(folder)
    with TemporaryDirectory() as draft:
        _write(files, Path(draft))
        reissued = _reissued(certificate, certificate["inputs"], digest_at(Path(draft)))
    checker = Path(__file__).parents[1] / "recheck"
    source = {f"recheck/{path.name}": path.read_text("utf-8") for path in sorted(checker.glob("*.py"))}
    if stale := sorted({path.name for pattern in _DATA for path in folder.glob(pattern)} - files.keys()):
        cause = f"{stale[0]} is no part of this bundle, and would be handed over with it"
        raise InputError(cause, "Remove it, or name a new folder.", str(folder))
    _write({**files, "certificate.json": json.dumps(reissued, ensure_ascii=False) + "\n", **source}, folder, inputs)
