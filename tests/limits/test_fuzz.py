"""Seeded random input for each reader and for the checker. Only a result, InputError or Rejected may come back."""

import contextlib
import copy
import json
import os
import random
import re
import tomllib
from fractions import Fraction

import pandas as pd
import pytest
from support import ROOT

import faircert
from faircert.files.tables import TableOptions, read_table

ROUNDS = int(os.environ.get("FAIRCERT_FUZZ_ROUNDS", 1))
MODELS = sorted(path for path in (ROOT / "models").glob("*.toml") if path.stat().st_size < 4000)
ROWS = [
    {"x": Fraction(1, 4), "y": Fraction(0), "g": "a"},
    {"x": Fraction(-3), "y": Fraction(2), "g": "b"},
    {"x": Fraction(1, 3), "y": Fraction(1, 3), "g": "a"},
]
TOKENS = (
    "x y g a b s s.a 0 1 2 .5 1e3 1j 0x1 '' 'a' b'' f'{x}' None ... true + - * / ** // % < <= == != is in not and or "
    "if else ( ( ) ) [ ] { } , , : := . # min max abs clip col is_missing any all xor at_least runs lambda for "
    "é \\ \0 \ud800"
)
JUNK = [
    0,
    1,
    -1,
    2,
    10**30,
    0.5,
    "0",
    "1",
    "-1",
    "1/2",
    "1/0",
    "",
    "x",
    "\0",
    "inf",
    True,
    [],
    [[]],
    [0],
    ["x"],
    {},
    {"x": 1},
]


def model_with(*, columns=None, outcome="a"):
    model = faircert.Model(ROWS, columns=columns)
    model.metric("m", columns={"x": "1/10"})
    model.classifier("a", scores="abs(x) / 3")
    model.classifier("b", scores="y / 2")
    model.slot("s", ["a", "b"], tie_break="uniform")
    model.claim("fair", outcome, metric="m")
    return model


def formula(rng, depth):
    if depth == 0:
        return rng.choice(["x", "y", "0", "1", "0.1", "2.5e-1", "(g == 'a')", "(x in [0.25, -3])"])
    a, b, c = (formula(rng, rng.randrange(depth)) for _ in range(3))
    binary = [f"({a} {sign} {b})" for sign in ("+", "-", "*", "/", "<", ">=", "==", "!=")]
    logic = [f"(not {a})", f"({a} > 0 and {b} > 0)", f"({a} > 0 or {b} > 0)", f"({a} if {b} else {c})"]
    return rng.choice([*binary, *logic, f"(-{a})", f"abs({a})", f"min({a}, {b}, {c})", f"({a} < {b} <= {c})"])


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_formulas_mean_what_they_do_in_python(seed):
    rng, compared = random.Random(seed), 0
    people = model_with()._system.people
    for text in (formula(rng, 4) for _ in range(100)):
        exact = re.sub(r"\d[\d.]*(e-1)?", r"Fraction('\g<0>')", text).replace("/", "* Fraction(1) /")
        with contextlib.suppress(ZeroDivisionError):
            expected = [eval(exact, {"Fraction": Fraction, **row}) for row in ROWS]  # noqa: S307
            assert people.numbers(text).spread(len(ROWS)).tolist() == expected, text
            compared += 1
    assert compared > 50


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_formula_and_outcome_readers(seed):
    rng, tokens, accepted = random.Random(seed), TOKENS.split(" "), 0
    for _ in range(150):
        sound = formula(rng, 2), rng.choice(["any(runs(a, 2), not b)", "at_least(1, a, s.b) and xor(a, b)"])
        texts = []
        for text in sound:
            words = re.findall(r"[\w.']+|[<>=!]+|\S", text)
            for _ in range(rng.randrange(3)):
                place = rng.randrange(len(words) + 1)
                words[place : place + rng.randrange(2)] = rng.choices(tokens, k=rng.randrange(3))
            texts.append(" ".join(words))
        for keys in ({"columns": {"z": texts[0]}}, {"outcome": texts[1]}):
            with contextlib.suppress(faircert.InputError):
                accepted += bool(model_with(**keys)._system.questions)
    assert 30 < accepted < 270


@pytest.mark.parametrize("seed", range(4 * ROUNDS))
def test_table_reader(tmp_path, seed):
    rng, read = random.Random(seed), 0
    pieces = [*',,,;\t|\n\n\n\r"" #%.', "a", "total", "1", "0,5", "é", "\ufeff"]
    choices = {
        "skip": [0, 1],
        "skip_footer": [1],
        "decimal": ",",
        "thousands": ". ",
        "percent": [True],
        "header": [["a", "b"]],
    }
    for _ in range(400):
        (tmp_path / "table").write_text("".join(rng.choices(pieces, k=rng.randrange(25))), encoding="utf-8", newline="")
        options = {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.15}
        with contextlib.suppress(faircert.InputError):
            table = read_table([tmp_path / "table"], TableOptions(**options))
            assert all(len(column.texts()) == table.count for column in table.columns)
            read += bool(table.digest())
    assert read > 100


@pytest.mark.parametrize("kind", ["csv.gz", "xlsx", "parquet"])
def test_damaged_files(tmp_path, kind):
    path, frame, rng = tmp_path / f"table.{kind}", pd.DataFrame(ROWS).astype(str).assign(n=0.5), random.Random(0)
    {"csv.gz": frame.to_csv, "xlsx": frame.to_excel, "parquet": frame.to_parquet}[kind](path)
    sound, refused = path.read_bytes(), 0
    for _ in range(40 * ROUNDS):
        damaged = bytearray(sound)
        damaged[rng.randrange(4, len(sound))] = rng.randrange(256)
        path.write_bytes(damaged)
        try:
            read_table([path], TableOptions()).digest()
        except faircert.InputError:
            refused += 1
    assert refused > 3


def mutated(rng, document, root=None):
    """A copy with one value, at any depth, removed or replaced by junk or by another of the document's values."""

    def places(node):
        keys = list(node) if isinstance(node, dict) else range(min(len(node), 4)) if isinstance(node, list) else ()
        return [place for key in keys for place in [(node, key), *places(node[key])]]

    document = copy.deepcopy(document)
    everywhere = places(document[root] if root else document)
    (node, key), (other, other_key) = rng.choices(everywhere, k=2)
    if rng.random() < 0.2:
        del node[key]
    else:
        node[key] = copy.deepcopy(rng.choice(JUNK) if rng.random() < 0.7 else other[other_key])
    return document


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_model_reader(path):
    rng, model, refused = random.Random(0), faircert.load(path), 0
    document = tomllib.loads(path.read_text(encoding="utf-8"), parse_float=str)
    for _ in range(30 * ROUNDS):
        try:
            assert model._with_document(mutated(rng, document))._system.questions
        except faircert.InputError as error:
            assert len(str(error)) < 1000
            refused += 1
    assert refused > 5


@pytest.mark.parametrize("path", MODELS, ids=lambda path: path.stem)
def test_checker(path):
    rng, model, rejected = random.Random(0), faircert.load(path), 0
    result = faircert.check(model)
    certificate = result.certificate
    for _ in range(20 * ROUNDS):
        changed = mutated(rng, certificate, "answers")
        try:
            confirmed = faircert.verify(model, changed)
        except faircert.Rejected:
            rejected += 1
        else:
            for name, claim in confirmed.claims.items():
                assert claim.verdict in ("unknown", result.claims[name].verdict), json.dumps(changed)
    assert rejected > 5
