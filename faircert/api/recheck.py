"""Running the second checker on what the first has accepted."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from faircert.core.columns import Table
from faircert.core.errors import InputError, Rejected
from faircert.files.documents import Document, read_document

if TYPE_CHECKING:
    from faircert.files.model import Model
    from faircert.model.system import System
    from faircert.recheck import Source

SECONDS = 3.0
"""The processor time that the second checker gets unless it is required."""
_MOST_ROWS, _MOST_CELLS = 10_000, 500_000
"""Merely reading more than this would use up that time."""
_TOO_LARGE = "the input is too large for a few seconds' work"
"""As the second checker puts it. Importing that only to say so would slow every large `verify`."""


@dataclass(frozen=True)
class Recheck:
    """What the second checker made of each claim or lemma. What it finds false is never listed, but `Rejected`."""

    confirmed: list[str]
    unknown: dict[str, str]
    """Why it could not confirm each of the others."""
    required: bool
    """Whether a verdict counts only if it is confirmed."""

    def withheld(self, name: str) -> str | None:
        """Why a verdict does not count, if it does not."""
        return f"recheck did not confirm it: {self.unknown[name]}" if self.required and name in self.unknown else None

    def to_dict(self) -> dict[str, Any]:
        return {"confirmed": self.confirmed, "unknown": self.unknown}

    def __str__(self) -> str:
        if not self.unknown:
            return "Both checkers confirmed it: faircert's own, and the independent recheck."
        by_reason: dict[str, list[str]] = {}
        for name, reason in self.unknown.items():
            by_reason.setdefault(reason, []).append(name)
        lines = [f"Both checkers confirmed {_some(self.confirmed)}."] * bool(self.confirmed)
        for reason, names in by_reason.items():
            lines.append(f"The independent recheck did not confirm {_some(names)}: {reason}.")
        if any("too large" in reason for reason in by_reason) and not self.required:
            lines.append("To give it all the time that it needs, add --recheck.")
        return "\n".join(lines)


def _some(names: list[str]) -> str:
    return ", ".join(names[:5]) + f" and {len(names) - 5:,} more" * (len(names) > 5)


def recheck_model(
    model: Model, system: System, certificate: Mapping[str, Any], names: Iterable[str], required: bool
) -> Recheck:
    """Recheck a certificate or a receipt. The second checker reads the files itself wherever they are plain."""
    tables = {role: each for role, each in system.inputs.items() if isinstance(each, Table)}
    if not required and any(t.count > _MOST_ROWS or t.count * len(t.names) > _MOST_CELLS for t in tables.values()):
        return Recheck([], dict.fromkeys(names, _TOO_LARGE), required)

    from faircert import recheck
    from faircert.recheck.predictors import PredictorFile
    from faircert.recheck.tables import Table as Cells

    def cells(role: str) -> Cells | None:
        if role.startswith("predictors."):
            return PredictorFile({"contents": system.inputs[role].text}, model._folder)
        if (table := tables.get(role)) is None:
            return None
        columns = [list(column.texts()) for column in table.columns]
        return Cells(list(table.names), [[column[row] for column in columns] for row in range(table.count)])

    def source() -> Source:
        with suppress(InputError):
            # A model may have been built, or added to, in Python.
            if model._path is not None and model._path.is_file() and read_document(model._path) == model._document:
                return recheck.Source(recheck.read_toml(model._path), model._folder, cells)
        return recheck.Source(model._document, model._folder, cells)

    return _run(source, certificate, names, required)


def recheck_lemmas(
    lemmas: Path | Document, certificate: Mapping[str, Any], names: Iterable[str], required: bool
) -> Recheck:
    from faircert import recheck

    def source() -> Source:
        if not isinstance(lemmas, Path):
            return recheck.Source(lemmas, Path())
        if not lemmas.is_file():
            raise recheck.Unknown("the file can be read only once")
        return recheck.Source(recheck.read_toml(lemmas), lemmas.parent)

    return _run(source, certificate, names, required)


def _run(source: Callable[[], Source], certificate: Mapping[str, Any], names: Iterable[str], required: bool) -> Recheck:
    from faircert import recheck

    names = list(names)
    try:
        answers = recheck.recheck(source(), certificate, math.inf if required else SECONDS)
    except recheck.Rejected as error:
        raise Rejected(f"the first checker accepts it, but recheck does not: {error}") from None
    except recheck.Unknown as error:
        return Recheck([], dict.fromkeys(names, str(error)), required)
    missing = recheck.Answer("unknown", "it gave no answer")
    unknown = {name: answer.reason for name in names if (answer := answers.get(name, missing)).verdict == "unknown"}
    return Recheck([name for name in names if name not in unknown], unknown, required)
