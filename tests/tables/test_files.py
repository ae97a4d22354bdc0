"""Files as people save them give the clean file's table, or a message that names the key to set."""

import csv
import gzip
import hashlib
import io
import random
from fractions import Fraction

import openpyxl
import polars as pl
import pytest
from support import DATA, command, load, needs_data

import faircert
from faircert.files.tables import TableOptions, delimited, layout, read_table

CLEAN = "id,group,score,income\nann,Köln,0.25,1200.5\nbob,Bonn,0.5,980\ncy,Köln,1,15000\n"
ROWS = [
    ["id", "group", "score", "income"],
    ["ann", "Köln", 0.25, 1200.5],
    ["bob", "Bonn", 0.5, 980],
    ["cy", "Köln", 1, 15000],
]
MODEL = """
[people]
file = "people.csv"
{}
[metrics.m]
categories = {{ group = 0.1 }}
[classifiers.c]
scores = "score"
[claims.fair]
outcome = "c"
metric = "m"
"""


@pytest.fixture
def read(tmp_path):
    def read(*contents, **options):
        paths = [tmp_path / f"table{number}" for number in range(len(contents))]
        for path, content in zip(paths, contents, strict=True):
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(paths, TableOptions(**options))

    return read


def workbook(**sheets):
    book, buffer = openpyxl.Workbook(), io.BytesIO()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(buffer)
    return buffer.getvalue()


def parquet():
    buffer = io.BytesIO()
    pl.read_csv(CLEAN.encode(), schema_overrides={"score": pl.Float32, "group": pl.Categorical}).write_parquet(buffer)
    return buffer.getvalue()


def cells(table):
    return [list(table.names), *map(list, zip(*(column.texts() for column in table.columns), strict=True))]


GERMAN = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "other delimiter": (CLEAN.replace(",", ":"), {"delimiter": ":"}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "crlf": (CLEAN.replace("\n", "\r\n"), {}),
    "cr": (CLEAN.replace("\n", "\r"), {}),
    "doubled line ends": (CLEAN.replace("\n", "\r\r\n"), {}),
    "no last line end": (CLEAN.strip(), {}),
    "spaces": (CLEAN.replace(",", " , "), {}),
    "quotes and spaces": ('"' + CLEAN.strip().replace(",", '" , "').replace("\n", '" \n"') + '"', {}),
    "capitals": (CLEAN.upper(), {}),
    "decomposed accents": (CLEAN.replace("ö", "o\u0308"), {}),
    "exponents": (CLEAN.replace("0.25", "2.5E-01").replace("980", "9.80e2"), {}),
    "blank rows": ("\n\n" + CLEAN.replace("\nbob", "\n\n , ,,\nbob") + ",,,\n \n", {}),
    "trailing delimiter": (CLEAN.replace("\n", ",\n"), {}),
    "title": ("Applicants\n" + CLEAN, {}),
    "padded title": ("Applicants,,,\n,,,\n" + CLEAN, {}),
    "title with a comma": ("Applicants, autumn\n\n" + CLEAN, {}),
    "title with a comma above semicolons": ("Applicants, autumn\n" + CLEAN.replace(",", ";"), {}),
    "comments": ("# Exported: 1 May, 10:00\n# Source: HR\n" + CLEAN, {}),
    "sep line": ("sep=;\n" + CLEAN.replace(",", ";"), {}),
    "two-row header": ("who,,what,\n" + CLEAN, {"skip": 1}),
    "no header": ("|note\n" + CLEAN.partition("\n")[2], {"header": ROWS[0]}),
    "header given twice": (CLEAN, {"header": ROWS[0]}),
    "footer": (CLEAN + "Total,,1.75,17180.5\n\nSource: HR\n", {"skip_footer": 2}),
    "cp1252": (CLEAN.encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "decimal commas": (GERMAN, {"decimal": ","}),
    "thousands points": (
        GERMAN.replace("1200", "1.200").replace("15000", "15.000"),
        {"decimal": ",", "thousands": "."},
    ),
    "thousands spaces": (GERMAN.replace("1200", "1\u00a0200"), {"decimal": ",", "thousands": " "}),
    "thousands commas": (CLEAN.replace("1200.5", '"1,200.5"'), {"thousands": ","}),
    "percent": (GERMAN.replace("0,25", "25,0 %").replace(";0,5", ";50%"), {"percent": True, "decimal": ","}),
    "gzip": (gzip.compress(CLEAN.encode()), {}),
    "parquet": (parquet(), {}),
    "xlsx": (workbook(data=ROWS, notes=[["a", "b"]]), {}),
    "xlsx with a title and a margin": (workbook(data=[[], [None, "Title"], [], *([None, *row] for row in ROWS)]), {}),
    "xlsx with a title beside the margin": (workbook(data=[["Title"], *([None, *row] for row in ROWS)]), {}),
    "xlsx by sheet": (workbook(notes=[["Read me"]], Data=ROWS), {"sheet": "data"}),
    "xlsx by number": (workbook(notes=[["Read me"]], data=ROWS), {"sheet": 2, "decimal": ",", "thousands": "."}),
}


@pytest.mark.parametrize("name", SAME)
def test_variant_has_the_clean_values_and_digest(read, name):
    content, options = SAME[name]
    table = read(content, **options)
    assert table.column("income").numbers[0].tolist() == [Fraction("1200.5"), 980, 15000]
    assert table.column("score").numbers[0].tolist() == [Fraction(1, 4), Fraction(1, 2), 1]
    assert table.digest() == read(CLEAN).digest()


def test_digest_is_as_the_manual_defines_it(read):
    def sha(data):
        return hashlib.sha256(data).hexdigest()

    def line(name, *keys):
        keys = [key.encode() for key in keys]
        return f"{sha(name)} {sha(b''.join(len(key).to_bytes(4, 'little') for key in keys) + b''.join(keys))}\n"

    lines = sorted([line(b"who", "zoë", "01", ""), line(b"x", "0.5", "1", "-1200")])
    table = read("Who,X\nZOË,0.50\n01,TRUE\n,-1.2e3\n")
    assert table.digest() == sha(f"3\n{''.join(lines)}".encode())


@pytest.mark.parametrize(
    "change", [("0.25", "0.26"), ("bob", "bo"), ("income", "wage"), ("980", "0980"), ("980", ""), ("n,K", "nK,")]
)
def test_digest_changes_with_any_value(read, change):
    assert read(CLEAN.replace(*change)).digest() != read(CLEAN).digest()


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.encode("cp1252"), {}, "set encoding"),
        (CLEAN.replace("ö", "o").encode("utf-16-le"), {}, "set encoding"),
        (CLEAN, {"encoding": "utf-9"}, "unknown encoding"),
        (CLEAN, {"encoding": "hex"}, "unknown encoding"),
        (CLEAN.replace("0.5,", "0,5,"), {}, "line 3 has 5 cells"),
        ("id,score\nann,0,5\nbob,0,25\n", {}, "line 2 has 3 cells"),
        (CLEAN + "dee,Bonn", {}, "line 5 has 2 cells"),
        (CLEAN.replace("980", '"980'), {}, "starts on line 3"),
        (GERMAN.replace("15000", "15.000"), {"decimal": ","}, "Set thousands"),
        (GERMAN.replace("15000", "15.000"), {}, "may mark thousands"),
        (CLEAN, {"thousands": "."}, "same mark"),
        (CLEAN, {"delimiter": "tab"}, "cannot be the delimiter"),
        (CLEAN, {"skip": 9}, "Lower skip"),
        ("", {}, "holds no table"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "damaged"),
        (parquet()[:40] + b"PAR1", {}, "cannot read the Parquet"),
        (workbook(data=ROWS)[:900], {}, "cannot read the workbook"),
        (workbook(data=[]), {}, "holds no table"),
        (workbook(notes=[["Read me"]], data=ROWS), {}, "key sheet"),
        (workbook(data=ROWS), {"sheet": "date"}, "Did you mean 'data'"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 30 else "",
)
def test_unreadable_file_is_refused(read, content, options, message):
    with pytest.raises(faircert.InputError, match=message):
        read(content, **options)


@pytest.mark.parametrize(
    ("content", "keys", "message"),
    [
        (GERMAN, "", 'decimal = ","'),
        (GERMAN, 'where = "score != 0.5"', 'decimal = ","'),
        (CLEAN.replace("0.25", "25%"), "", "percent = true"),
        (CLEAN.replace("1200.5", '"1,200.5"'), 'where = "income > 0"', "thousands"),
        (CLEAN + "Total,all,0.9,17180.5\n", "", "skip_footer"),
        (CLEAN + ",,1.75,17180.5\n", "drop_incomplete = true", "the sum of the others"),
        (CLEAN + CLEAN, "", "the header again"),
        ("who,,what,\n" + CLEAN, "", "set skip"),
        (CLEAN.partition("\n")[2], "", "key header"),
        (CLEAN.replace(",", ":"), "", "set delimiter"),
    ],
)
def test_model_names_the_key_to_set(tmp_path, content, keys, message):
    (tmp_path / "people.csv").write_text(content, encoding="utf-8")
    with pytest.raises(faircert.InputError, match=message):
        load(tmp_path, MODEL.format(keys))


@pytest.mark.parametrize(
    ("keys", "count"), [("skip_footer = 1", 3), ("where = \"id != 'total'\"", 3), ("skip_footer = 0", 4)]
)
def test_totals_row_is_settled_by_a_key(tmp_path, keys, count):
    (tmp_path / "people.csv").write_text(CLEAN + "Total,all,0.9,17180.5\n", encoding="utf-8")
    assert len(load(tmp_path, MODEL.format(keys))._system.people) == count


def test_labels_that_differ_by_a_full_stop_earn_a_warning(tmp_path):
    (tmp_path / "people.csv").write_text(CLEAN.replace("cy,Köln", "cy,Köln."), encoding="utf-8")

    def warnings(keys):
        return " ".join(load(tmp_path, MODEL.format(keys))._system.warnings)

    assert "'Köln.'" in warnings("")
    assert "'Köln.'" in warnings("where = \"group != 'Köln'\"")
    assert "'Köln.'" not in warnings("where = \"group in ['Köln', 'Köln.', 'Bonn'] and id != 'cy'\"")


def test_awkward_tables_keep_their_cells(read):
    assert cells(read(",x\n0,1\n\n1,2\n")) == [["", "x"], ["0", "1"], ["1", "2"]]
    assert cells(read('x\n1\n""\n\n2\n')) == [["x"], ["1"], [""], ["2"]]
    assert cells(read('id,note\n#1,5" tall\n2,"a\r\nb; c"\n')) == [["id", "note"], ["#1", '5" tall'], ["2", "a\nb; c"]]
    assert cells(read("x\n0,5\n0,75\n", decimal=",")) == [["x"], ["0.5"], ["0.75"]]
    assert cells(read("a,b\nann,\nbob,1\n")) == [["a", "b"], ["ann", ""], ["bob", "1"]]
    assert cells(read("ann,\nbob,1\n", header=["a", "b"])) == [["a", "b"], ["ann", ""], ["bob", "1"]]


def test_several_files_are_matched_by_column_name(read):
    assert cells(read("a,b\n1,2\n", "B;A\n4;3\n")) == [["a", "b"], ["1", "2"], ["3", "4"]]
    for second in ("a\n3\n", "a,b,c\n3,4,5\n"):
        with pytest.raises(faircert.InputError, match=r"table1: .* column"):
            read("a,b\n1,2\n", second)


@pytest.mark.parametrize("seed", range(120))
def test_long_files_are_read_as_short_ones_are(read, monkeypatch, seed):
    rng = random.Random(seed)
    pool = ["1", "0.50", " a ", "", " ", "é", "#", "x y", "NA", "\t"] + ['q"q', "c,d", "l\nm"] * (seed % 3 == 0)
    rows = [rng.choices(pool, k=3 if rng.random() < 0.97 else rng.randrange(6)) for _ in range(20)]
    buffer = io.StringIO()
    csv.writer(buffer, quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])).writerows(
        [["Title"], ["a", "b", "c"], ["1", "2", "3"], ["1", "2", "3"], *rows]
    )

    def outcome():
        try:
            return cells(read(buffer.getvalue() + "\n" * (seed % 2), delimiter=",", skip=1))
        except faircert.InputError as error:
            return str(error)

    short = outcome()
    monkeypatch.setattr(layout, "MANY_ROWS", 4)
    monkeypatch.setattr(delimited, "_MANY_CELLS", 4)
    assert outcome() == short


def test_short_file_does_not_import_polars(tmp_path, monkeypatch):
    (tmp_path / "people.csv").write_text(CLEAN, encoding="utf-8")
    (tmp_path / "model.toml").write_text(MODEL.format(""))
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    run = command("check", tmp_path / "model.toml")
    assert run.returncode == 1
    assert "numpy" in run.stderr
    assert "polars" not in run.stderr


@needs_data
@pytest.mark.parametrize(
    ("name", "count", "width"),
    [
        ("law.csv", 21_791, 9),
        ("compas.csv", 7_214, 18),
        ("adult.data.gz", 32_561, 15),
        ("adult.test.gz", 16_281, 15),
        ("sqf-2016.csv", 12_404, 40),
        ("german-credit.csv", 1_000, 22),
        ("preference-synthetic.csv", 2_000, 5),
        ("panels/scotland-22-pool.csv", 150, 13),
        ("panels/large-200-pool.csv", 2_000, 2),
    ],
)
def test_public_data_loads_as_published(name, count, width):
    header = [f"c{index}" for index in range(15)] if name.startswith("adult") else None
    table = read_table([DATA / name], TableOptions(header=header))
    assert (table.count, len(table.names), table.doubts) == (count, width, {})
