"""`[predictors.NAME]`: a trained model's file, and the formulas that feed it."""

from __future__ import annotations

import hashlib
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import msgspec
from gmpy2 import mpq

from faircert.core import limits
from faircert.core.columns import fold, value_key
from faircert.core.errors import InputError, at, from_extra, quoted
from faircert.core.numbers import ONE, read_number, to_number
from faircert.files.documents import Document, Number, Section, read_bytes, validate
from faircert.files.domain.predictor_exact import exact_body, exact_inputs
from faircert.files.domain.predictor_format import StoredPredictor, damaged
from faircert.files.domain.predictor_lightgbm import doubts, read_lightgbm
from faircert.files.domain.predictor_onnx import read_onnx
from faircert.files.domain.predictor_xgboost import read_xgboost
from faircert.model.domain.predictor_columns import predict
from faircert.model.domain.predictors import Predictor

if TYPE_CHECKING:
    from faircert.core.values import Value
    from faircert.files.sources import Sources
    from faircert.model.domain.columns import Domain
    from faircert.model.people import People

ValuesOf = Callable[[str], Sequence[str] | None]
"""A column's values in the domain's order, if it has a list of them."""

_FORMATS = (
    "Give XGBoost JSON from save_model('model.json'), LightGBM text from save_model, an ONNX network, or the JSON "
    "that faircert.learn.save_predictor writes."
)


class OneHot(Section, kw_only=True):
    """One input for each value of a column: in the domain's order, or in that of `values`."""

    one_hot: str
    values: list[Number] | None = None


class PredictorSection(Section, kw_only=True):
    """A trained model, read from its file."""

    file: str | None = None
    contents: str | None = None
    """The text of the file, for a model that was given in Python."""
    inputs: list[Number | OneHot] | None = None
    trees: Literal["best", "all"] = "best"
    output: Literal["probability", "margin"] = "probability"


@dataclass(frozen=True)
class PredictorFile:
    stored: StoredPredictor
    text: str
    """What the digest covers and a bundle holds: the file itself, or faircert's JSON for an ONNX network."""

    def digest(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def read_predictors(
    tables: Mapping[str, Any],
    sources: Sources,
    values_of: ValuesOf,
    columns: Collection[str] = (),
    warn: Callable[[str], None] = lambda _: None,
) -> dict[str, Predictor]:
    """`columns` are the names that exist, among which those stored in a file are sought."""
    predictors: dict[str, Predictor] = {}
    for name, table in tables.items():
        with at(f"predictors.{name if name.isprintable() else quoted(name)}"):
            if fold(name) in map(fold, [*columns, *predictors]):
                raise InputError(f"there is already a column {quoted(name)}", "Give the predictor another name.")
            section = validate(table, PredictorSection)
            file = sources.once(f"predictors.{name}", section.file, partial(read_predictor_file, section))
            formulas = _formulas(section, file.stored, values_of, columns)
            if misplaced := _misplaced(formulas, file.stored):
                warn(f"the inputs of predictor {quoted(name)} seem to be out of order: {misplaced}")
            with at(section.file):
                predictors[name] = exact_predictor(name, formulas, file.stored, section)
            if file.text.lstrip().startswith("tree"):
                predictors[name] = replace(predictors[name], doubts=[f"{quoted(name)}: {x}" for x in doubts(file.text)])
    return predictors


def category_notices(predictors: Mapping[str, Predictor], domain: Domain) -> Iterator[str]:
    """What a file leaves in doubt, and each input that is given a column of the domain with none of its categories."""
    for predictor in predictors.values():
        yield from predictor.doubts
        for position, formula in enumerate(predictor.formulas):
            for column in domain.columns.values() if position in predictor.categories else ():
                if fold(formula) in (fold(column.name), fold(f"col({column.name!r})")):
                    yield from predictor.unmatched(position, map(value_key, domain.values_of(column.name) or ()))


def predictor_keys(trained: Any, pos_label: Any = None, dtype: str | None = None) -> Document:
    """The keys by which a section names a file, or holds a fitted estimator."""
    if isinstance(trained, str | os.PathLike):
        if pos_label is not None:
            raise InputError("a file has no classes to choose from", "Give pos_label when you save it.")
        if dtype is not None:
            raise InputError("a file's arithmetic is fixed when it is saved", "Give dtype to save_predictor.")
        return {"file": os.fspath(trained)}
    from_extra("sklearn", "learn")
    from faircert.files.domain.predictor_estimators import read_estimator

    return {"contents": read_estimator(trained, pos_label, dtype).text()}


def as_columns(
    predictors: Mapping[str, Predictor], notice: Callable[[str], None]
) -> dict[str, Callable[[People], Value]]:
    """For `People.computed`."""
    return {fold(name): partial(predict, predictor, notice) for name, predictor in predictors.items()}


def predictor_files(document: Document, folder: Path, stem: str, copies: bool = False) -> dict[str, str]:
    """Give a file to each predictor that has none, or with `copies` to every one, and name it in the document."""
    files = {}
    for position, (name, table) in enumerate(document.get("predictors", {}).items(), 1):
        if copies or "contents" in table:
            text = read_predictor_file(validate(table, PredictorSection), folder).text
            label = name if name.isascii() and name.isidentifier() else position
            table["file"] = f"{stem}-{label}.{'txt' if text.startswith('tree') else 'json'}"
            table.pop("contents", None)
            files[table["file"]] = text
    return files


def exact_predictor(
    name: str, formulas: Sequence[str], stored: StoredPredictor, section: PredictorSection
) -> Predictor:
    trees, source = len(stored.trees), stored.source
    if stored.best_trees is not None and not 0 < stored.best_trees <= trees:
        raise damaged("its best iteration is not among its trees")
    if stored.best_trees is not None and section.trees == "best":
        trees, source = stored.best_trees, f"{source}, the best {stored.best_trees:,} of {trees:,} trees"
    elif trees > 1:
        source += f", {'all ' * (stored.best_trees is not None)}{trees:,} trees"
    linked = section.output == "probability"
    if (link := stored.link if linked else "identity") is None:
        raise InputError(f"{stored.source} gives no probability", 'Set output = "margin", which is above 0 for yes.')
    body = exact_body(stored, trees, to_number(stored.slope) if linked else ONE)
    unit = mpq(1, 2**24 if stored.bits == 32 else 2**53)
    return Predictor(name, formulas, exact_inputs(stored), body, link, unit, source)


def read_predictor_file(section: PredictorSection, folder: Path) -> PredictorFile:
    if section.contents is not None and section.file is None:
        return parse_predictor(section.contents.encode(), folder)
    if section.file is None or section.contents is not None:
        raise InputError("exactly one file is needed", "Name the trained model's file with the key file.")
    with at(section.file):
        return parse_predictor(
            read_bytes(folder / section.file, limits.PREDICTOR_BYTES), (folder / section.file).parent
        )


def parse_predictor(data: bytes, folder: Path) -> PredictorFile:
    """The kind of file is told from its first bytes. `folder` is where an ONNX network may keep its weights."""
    try:
        if data.startswith(b"\x08"):
            stored = read_onnx(data, folder)
            return PredictorFile(stored, stored.text())
        start = data.removeprefix(b"\xef\xbb\xbf").lstrip()[:8]
        if start.startswith((b"{L", b"binf")):
            raise InputError("this is one of XGBoost's binary formats", "Save it with save_model('model.json').")
        if start.startswith(b"\x1f\x8b"):
            raise InputError("this file is compressed with gzip", "Unpack it. A pickle inside is never loaded.")
        if start.startswith((b"\x80", b"x", b"PK")):
            raise InputError("this looks like a pickle or an archive, which faircert never loads", _FORMATS)
        if not start.startswith((b"{", b"tree")):
            raise InputError("this is not a trained model that faircert reads" if start else "it is empty", _FORMATS)
        text = data.decode("utf-8-sig").replace("\r\n", "\n")
        return PredictorFile(read_lightgbm(text) if start.startswith(b"tree") else _read_json(text), text)
    except InputError:
        raise
    except KeyError as error:
        raise damaged(f"it lacks {error}") from None
    except (ValueError, LookupError, TypeError, AttributeError, ArithmeticError, RecursionError) as error:
        # The readers take each field to be as its library writes it.
        raise damaged(str(error)) from None


def _read_json(text: str) -> StoredPredictor:
    document = json.loads(text)
    if "learner" in document:
        return msgspec.convert(msgspec.to_builtins(read_xgboost(document)), StoredPredictor)
    if "faircert_predictor" not in document:
        raise InputError("this JSON is not a trained model that faircert reads", _FORMATS)
    if document["faircert_predictor"] != 1:
        raise InputError("this predictor is in a later format", "Upgrade faircert.")
    return msgspec.convert(document, StoredPredictor, str_keys=True)


def _misplaced(formulas: Sequence[str], stored: StoredPredictor) -> str | None:
    """An input that is named like another of the file's, as `sex_F` is like the one-hot input for sex F."""

    def words(text: str) -> list[str]:
        return re.findall(r"-(?=\d)|[^\W_]+", fold(re.sub(r"^not is_missing\(.*\) and (?=col)|\bcol(?=\()", "", text)))

    names = [words(each.name) for each in stored.inputs]
    for position, formula in enumerate(formulas):
        if read_number(formula) is None and (given := words(formula)) != names[position] and given in names:
            here, meant = stored.inputs[position].name, stored.inputs[names.index(given)].name
            return f"number {position + 1} looks like {quoted(meant)}, but the file has {quoted(here)} there"
    return None


def _formulas(
    section: PredictorSection, stored: StoredPredictor, values_of: ValuesOf, columns: Collection[str]
) -> list[str]:
    count = len(stored.inputs)
    if section.inputs is None:
        if not all(each.name for each in stored.inputs):
            raise InputError(f"the file does not name its {count} inputs", "List them in order, with the key inputs.")
        # LightGBM stores a name with _ for each space.
        known = {fold(name).replace(" ", "_"): name for name in columns} | {fold(name): name for name in columns}
        used = {each.input for each in stored.tests} | {each.input for each in stored.features}
        return [
            f"col({known.get(fold(each.name), each.name)!r})"
            if fold(each.name) in known or position in used or each.allowed
            else "0"
            for position, each in enumerate(stored.inputs)
        ]
    formulas, widths = [], ""
    with at("inputs"):
        for entry in section.inputs:
            if not isinstance(entry, OneHot):
                formulas.append(str(entry))
                continue
            values, cell = entry.values or values_of(entry.one_hot), f"col({entry.one_hot!r})"
            if not values:
                cause = f"{quoted(entry.one_hot)} has no list of values to encode"
                raise InputError(cause, "List them in [domain], or beside one_hot with the key values.")
            formulas += [f"not is_missing({cell}) and {cell} == {str(value)!r}" for value in values]
            widths += f", {len(values)} from {quoted(entry.one_hot)}"
        if len(formulas) != count:
            cause = f"the trained model takes {count} inputs, and these make {len(formulas)}{widths}"
            raise InputError(cause, "List the columns that it was trained on, in their order.")
    return formulas
