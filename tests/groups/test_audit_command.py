import csv
import json
import re
import zipfile
from fractions import Fraction

import numpy as np
import pytest
from second_checker import confirmed
from support import DATA, needs_data, write

import faircert
from faircert.cli import run

APPLICANTS = """\
    sex,race,Passed screen,offer,score,applied
    f,A,Yes,yes,81,2025-01-05
    f,A,Yes,no,55,2025-02-01
    f,B,No,,40,2025-02-11
    f,Declined,No,,42,2025-03-01
    m,A,Yes,yes,90,2025-03-09
    m,B,Yes,yes,70,2025-04-30
    m,=1+1,Yes,no,52,
    ,B,No,yes,60,2025-01-07
"""
FUNNEL = ["--outcome", "Passed screen", "offer", "--groups", "sex", "race"]


@pytest.fixture
def audit(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, APPLICANTS, "a.csv")

    def command(*arguments, exits=(0, 1)):
        code = run(["audit", *map(str, arguments), "--json"])
        output = capfd.readouterr()
        assert code in exits, output.err
        return json.loads(output.out) if code < 2 else output.err

    return command


def rates(claim):
    return {", ".join(entry["group"].values()): Fraction(entry["rate"]) for entry in claim["rates"]["groups"]}


def test_a_funnel_by_each_column_and_by_both(audit):
    result = audit("a.csv", *FUNNEL, "--date", "applied", exits=[1])
    assert rates(result["claims"]["sex"]) == {"f": Fraction(1, 4), "m": Fraction(2, 3)}
    assert rates(result["claims"]["sex+race"])["f, A"] == Fraction(1, 2)
    assert [rates(stage)["f"] for stage in result["claims"]["sex"]["stages"]] == [Fraction(1, 2), Fraction(1, 2)]
    assert result["unknown"] == {"sex": "1", "race": "1", "sex+race": "2"}
    assert result["dates"] == "2025-01-05 to 2025-04-30 (rows with no date: 1)"
    assert any("yes for offer after a no" in notice for notice in result["notices"])


def test_the_saved_model_gives_the_same_claims_and_verifies(audit, tmp_path):
    (tmp_path / "out").mkdir()
    result = audit("a.csv", *FUNNEL, "--reference", "sex=m", "--save", "out/m.toml", "--certificate", "c.json")
    assert confirmed(faircert.check("out/m.toml")).to_dict()["claims"] == result["claims"]
    assert faircert.verify("out/m.toml", "c.json").verdict == result["verdict"]


def test_every_form_of_the_tables_holds_the_same_rows(audit, tmp_path):
    pandas = pytest.importorskip("pandas")
    pytest.importorskip("xlsxwriter")
    result = faircert.audit(pandas.read_csv("a.csv"), ["Passed screen", "offer"], ["sex", "race"])
    frame = result.to_pandas()
    assert frame.iloc[0][["by", "stage", "group", "people", "rate", "impact_ratio"]].tolist() == [
        "sex",
        "(all)",
        "f",
        4,
        0.25,
        0.375,
    ]
    assert result.to_polars()["rate"].to_list() == frame.rate.tolist()
    for name, read in (("t.xlsx", lambda name: pandas.read_excel(name, engine="openpyxl")), ("t.csv", pandas.read_csv)):
        audit("a.csv", *FUNNEL, "--tables", name)
        saved = read(name)
        assert saved.group.str.lstrip("'").tolist() == frame.group.tolist()
        np.testing.assert_allclose(saved.select_dtypes("number"), frame.select_dtypes("number"), atol=1e-6)
    rows = list(csv.DictReader((tmp_path / "t.csv").read_text("utf-8-sig").splitlines()))
    assert "'=1+1" in [row["group"] for row in rows]
    assert all(re.fullmatch(r"\d\.\d{6}", row["rate"]) for row in rows)


def test_the_report_holds_what_an_auditor_must_publish(audit, tmp_path):
    pytest.importorskip("matplotlib")
    rows = [*["f,A,1", "f,A,9", "m,A,7", "m,A,8"] * 20, "f,<b>,2", ",A,3"]
    write(tmp_path, "\n".join(["sex,race,score", *rows]), "s.csv")
    flags = ["--min-group-share", "0.02", "--source", "the 2025 export", "--period", "2025", "--report", "r.html"]
    audit("s.csv", "--outcome", "score > median(score)", "--groups", "sex", *flags)
    audit("s.csv", "--outcome", "score > median(score)", "--groups", "sex", "race", *flags[2:])
    page = " ".join((tmp_path / "r.html").read_text("utf-8").split())
    wanted = [
        "Summary",
        "scoring rate",
        "impact ratio",
        "By sex and race",
        "under 2%",
        "sex is unknown: 1",
        "&lt;b&gt;",
    ]
    for words in [*wanted, "the 2025 export", "What was not tested", "does not show compliance"]:
        assert words in page


def test_an_event_export_with_demographics_in_another_file(audit, tmp_path):
    events = (
        "1,screen,pass\n1,interview,pass\n2,screen,fail\n3,screen,pass\n3,interview,pass\n4,screen,pass\n5,screen,fail"
    )
    write(tmp_path, f"applicant,stage,result\n{events}", "events.csv")
    write(tmp_path, "number,sex\n1,f\n2,f\n3,m\n4,m", "people.csv")
    stages = [f"{name}: stage == '{name}' and result == 'pass'" for name in ("screen", "interview")]
    joined = ["--join", "people.csv", "--on", "applicant=number", "--one-per", "applicant"]
    result = audit("events.csv", *joined, "--outcome", *stages, "--groups", "sex", exits=[0])
    assert rates(result["claims"]["sex"]) == {"f": Fraction(1, 2), "m": Fraction(1, 2)}
    assert [stage["passes"] for stage in result["claims"]["sex"]["stages"]] == [False, False]
    assert result["unknown"] == {"sex": "1"}
    message = audit("events.csv", *joined[:2], *joined[-2:], "--outcome", *stages, "--groups", "sex", exits=[2])
    assert re.search("'applicant' in the joined table.*'number'.*--on OURS=THEIRS", message)


def test_those_who_do_not_wish_to_answer_are_no_group(audit, tmp_path):
    write(tmp_path, "sex,hired\nf,1\nf,0\nm,0\nm,1\nI do not wish to answer,0", "b.csv")
    assert audit("b.csv", "--outcome", "hired", "--groups", "sex", exits=[0])["unknown"] == {"sex": "1"}


def test_a_pending_event_is_not_silently_a_no(audit, tmp_path):
    events = ["1,f,screen,pass", "1,f,offer,", "2,m,screen,pass", "2,m,offer,", "2,m,offer,pass", "3,f,screen,fail"]
    write(tmp_path, "\n".join(["who,sex,stage,result", *events, "3,f,offer,"]), "events.csv")
    stages = [f"{name}: stage == '{name}' and result == 'pass'" for name in ("screen", "offer")]
    notices = audit("events.csv", "--one-per", "who", "--outcome", *stages, "--groups", "sex")["notices"]
    assert [each[:40] for each in notices if "empty cell" in each] == ["1 of the people have no yes for offer an"]


def test_text_is_never_a_formula_in_a_workbook(tmp_path):
    pytest.importorskip("xlsxwriter")
    result = faircert.audit({"g": ["{=1+1}", "=1+1"], "hired": [1, 0]}, "hired", "g", title="{=2+2}")
    result.save_tables(tmp_path / "t.xlsx")
    with zipfile.ZipFile(tmp_path / "t.xlsx") as book:
        assert b"{=1+1}" in book.read("xl/sharedStrings.xml")
        assert not any(re.search(b"<f[ >]", book.read(name)) for name in book.namelist() if "worksheets/" in name)


@pytest.mark.parametrize("values", [("Y", "n"), ("TRUE", "false"), (1, 0), (True, False), (1.0, 0.0)])
def test_spellings_of_yes_and_no(values):
    column = np.array([values[0], values[1], values[0], values[0]])
    for outcome in ("hired", column):
        result = faircert.audit({"sex": list("ffmm"), "hired": column}, outcome, "sex")
        assert result.claims["sex"].excess == Fraction(3, 10)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--outcome", "race"], ["'A', 'B', 'Declined'", "\"race == 'A'\""]),
        (["--outcome", "score"], ["'81'", "score > median(score)"]),
        (["--outcome", "offer"], ["outcome offer", "--drop-incomplete"]),
        (["--outcome", "ofer"], ["Did you mean 'offer'"]),
        (["--outcome", "score > 60", "--reference", "race=A"], ["not one of the group columns"]),
        (["--outcome", "score > 60", "--reference", "m"], ["has no ="]),
        (["--outcome", "score > 60", "--join", "a.csv"], ["--on"]),
        (["--outcome", "score > 60", "--tables", "t.pdf"], [".csv or .xlsx"]),
        (["--outcome", "score > 60", "--tables", "a.csv"], ["overwrite an input"]),
    ],
)
def test_bad_input_names_its_remedy(audit, arguments, words):
    message = audit("a.csv", "--groups", "sex", *arguments, exits=[2])
    assert all(each in message for each in words), message


ADULT = "age,work,weight,education,years,marital,occupation,relationship,race,sex,gain,loss,hours,country,income"


@needs_data
@pytest.mark.parametrize(
    ("file", "arguments", "group", "rate"),
    [
        ("compas.csv", ["--outcome", "decile_score < 5"], "African-American", Fraction(1522, 3696)),
        ("adult.data.gz", ["--header", ADULT, "--outcome", "income == '>50K'"], "Black", Fraction(387, 3124)),
        ("sqf-2016.csv", ["--outcome", "frisked"], "B", Fraction(4336, 6498)),
    ],
)
def test_public_files_as_they_are(audit, file, arguments, group, rate):
    assert rates(audit(DATA / file, *arguments, "--groups", "sex", "race")["claims"]["race"])[group] == rate
