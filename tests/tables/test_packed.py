"""Columns held as bytes, and the splitting that makes them, against the plain column and the `csv` module."""

import csv
import io
import random

import numpy as np
import pytest

from faircert.core.columns import TextColumn, value_key
from faircert.core.hashing import by_appearance, first_equal
from faircert.files.tables import splitting
from faircert.files.tables.packed import PackedColumn, packed_codes, packed_column

WORDS = [
    "",
    "-0",
    "-0.0",
    "0.",
    "0.00",
    "00",
    "01",
    "-01.5",
    ".5",
    "-.5",
    "+1",
    "1/3",
    "1e-7",
    "1E3",
    "1e1001",
    "1.2.3",
]
WORDS += ["-", "--1", "1-", ".", "TRUE", "false", "True.", "nan", "Ann", "ann", "e", "1 / 2", "[@Z`{", "10", "10.0"]
WORDS += ["999999999999999999", "9999999999999999999", "0.000000000000000000000123", "1" * 64, "-1." + "0" * 30]


def packed(cells):
    return np.array(
        [cell.encode() for cell in cells], dtype=f"S{(max(map(len, map(str.encode, cells))) + 7) // 8 * 8 or 8}"
    )


def random_cell(rng, odd):
    if rng.random() < odd:
        return rng.choice(WORDS)
    if rng.random() < odd / 2:
        return "".join(rng.choices("0019.-e", k=rng.randrange(6)))
    places = "." + "".join(rng.choices("0019", k=rng.choice([1, 2, 7, 16])))
    return rng.choice(["", "-"]) + str(rng.randrange(10 ** rng.choice([0, 1, 3, 9]))) + places * (rng.random() < 0.8)


def observed(column, keys):
    exact, is_number = column.numbers
    return {
        "numbers": (exact.spread(len(is_number)).tolist(), is_number.tolist()),
        "values": (column.values.codes.tolist(), list(column.values.names)),
        "codes": np.equal.outer(column.codes, column.codes).tolist(),
        "holds": [column.holds(some).tolist() for some in (keys, {"", "ann"}, {"é", "1\0"}, set())],
        "repeat": column.first_repeat(),
        "digest": column.digest(),
        "texts": (column.texts(), column.text(np.intp(1))),
        "patterns": (column.matches("-.*").tolist(), column.contains("9$"), column.replaced("^-", "").texts()),
        "blanked": column.blanked(np.arange(len(is_number)) % 3 == 0).digest(),
    }


@pytest.mark.parametrize("seed", range(90))
def test_packed_column_agrees_with_text_column(seed):
    rng = random.Random(seed)
    cells = [random_cell(rng, [0, 0.3, 1][seed % 3]) for _ in range(rng.choice([3, 80]))]
    keys = set(map(value_key, rng.sample(cells, 3)))
    fast, plain = PackedColumn(packed(cells)), TextColumn.of(cells)
    assert observed(fast, keys) == observed(plain, keys)
    rows = np.array(rng.choices(range(len(cells)), k=70))
    assert observed(fast.take(rows), keys) == observed(plain.take(rows), keys)


@pytest.mark.parametrize("stranger", [" 7 ", "\t7", "7\u00a0", "É", "\x1f7", "\x7f", "a b"])
def test_one_unusual_cell_among_many_is_read_as_usual(stranger):
    cells = [*map(str, range(300)), stranger]
    assert observed(packed_column(packed(cells)), {"7"}) == observed(TextColumn.of(cells), {"7"})


@pytest.mark.parametrize("other", [["3", "1", "7"], ["3.0", "A", "1e0"], ["9000000000", "3", "a"]])
def test_codes_are_shared_by_equal_values(other):
    cells = ["1", "2", "3", "1"]
    codes = packed_codes([PackedColumn(packed(cells)), PackedColumn(packed(other))])
    keys = np.array(list(map(value_key, cells + other)))
    assert np.array_equal(np.equal.outer(codes, codes), keys[:, None] == keys)


@pytest.mark.parametrize(("count", "spread"), [(0, 1), (1, 1), (255, 3), (256, 200), (70_000, 40), (70_000, 2**63)])
def test_equal_rows_are_those_that_a_dictionary_finds(count, spread):
    columns = np.random.default_rng(count).integers(spread, size=(3, count), dtype=np.uint64) << np.uint64(count % 57)
    seen = {}
    firsts = [seen.setdefault(tuple(row), index) for index, row in enumerate(columns.T.tolist())]
    assert first_equal(list(columns)).tolist() == firsts
    distinct, places = by_appearance(np.array(firsts, dtype=np.intp))
    assert (distinct.tolist(), distinct[places].tolist()) == (list(seen.values()), firsts)


def test_splitting_agrees_with_csv_or_declines(monkeypatch):
    monkeypatch.setattr(splitting, "_CHUNK", 9)
    rng, outcomes = random.Random(0), set()
    regular = ["", "1", "0.25", " a ", "é", '"q"', '""', ' " r "', "x" * 8, "y" * 9, "z" * 70]
    for _ in range(400):
        pool = regular + rng.choices(
            ['"', 'a"', '"a', '"a""b"', '"a,b"', "a,b", "\n", '"a\nb"', 'a"b"'], k=rng.randrange(2)
        )
        text = "\n".join(",".join(rng.choices(pool, k=3)) for _ in range(rng.randrange(1, 6)))
        found = splitting.split(f"head\n{text}{chr(10) * rng.randrange(3)}".encode(), 5, ",", 3)
        outcomes.add(found is None)
        if found or pool == regular:
            rows = csv.reader(io.StringIO(text.rstrip("\n")), skipinitialspace=True, strict=True)
            expected = [[cell.strip() for cell in row] for row in rows]
            assert [list(row) for row in zip(*(column.texts() for column in found[0]), strict=True)] == expected
            assert found[1] == len(expected)
    assert outcomes == {False, True}
