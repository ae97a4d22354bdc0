"""Joins, one row for each person, aggregates, dates and dropping, against pandas and the second checker."""

import random
import subprocess
import sys
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from second_checker import confirmed
from support import command, load

import faircert
from faircert.files.tables import delimited, frames, joining, layout, packed, series

FUNNEL = """
[people]
file = "events.csv"
join = [{{ file = "applicants.csv", on = ["applicant"] }}]
one_per = ["applicant"]
{}
[people.columns]
hired = "highest(stage == 'offer' and passed, applicant)"
[classifiers.hire]
scores = "hired"
[claims.fair]
kind = "parity"
outcome = "hire"
groups = ["sex"]
"""
EVENTS = "applicant,stage,passed\n1,screen,yes\n1,offer,yes\n2,screen,no\n3,offer,yes\n4,offer,yes\n"
APPLICANTS = "Applicant,sex\n1.0,f\n2,f\n3,m\n4,m\n"


def funnel(folder, events=EVENTS, applicants=APPLICANTS, keys=""):
    (folder / "events.csv").write_text(events)
    (folder / "applicants.csv").write_text(applicants)
    return load(folder, FUNNEL.format(keys))


def model_of(people, scores="y", groups="g", **keys):
    model = faircert.Model(people, **keys)
    model.claim("fair", model.classifier("c", scores=scores), kind="parity", groups=[groups])
    return model


def values(people, formula, **keys):
    found = model_of({**people, "g": [0, 1] * (len(people["x"]) // 2)}, scores=0.5, **keys)._system.people
    return found.numbers(formula).spread(len(found)).tolist()


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("prefix", ["", "a-", "9000000000"])
def test_funnel_agrees_with_pandas(tmp_path, monkeypatch, is_long, prefix):
    if is_long:
        for module in (layout, frames, joining):
            monkeypatch.setattr(module, "MANY_ROWS", 4)
        monkeypatch.setattr(series, "FEW_SPELLINGS", 3)
        monkeypatch.setattr(packed, "FEW_SPELLINGS", 3)
        monkeypatch.setattr(delimited, "_MANY_CELLS", 4)
    rng = np.random.default_rng(len(prefix))
    ids = [f"{prefix}{n}" for n in rng.permutation(40)]
    applicants = pd.DataFrame({"applicant": ids[:35], "sex": rng.choice(["f", "m"], 35)})
    columns = {"applicant": ids[3:], "stage": ["screen", "offer"], "passed": ["yes", "no"]}
    events = pd.DataFrame({name: rng.choice(options, 120) for name, options in columns.items()})
    model = funnel(tmp_path, events.to_csv(index=False), applicants.to_csv(index=False), "drop_incomplete = true")
    both = events.merge(applicants).assign(hired=lambda rows: (rows.stage == "offer") & (rows.passed == "yes"))
    rates = both.groupby(["sex", "applicant"]).hired.max().groupby("sex").mean()
    result = confirmed(faircert.check(model))
    assert float(result.claims["fair"].excess) == pytest.approx(rates.max() - rates.min())
    assert f"{len(events) - len(both)} of 120 rows have no match" in result.warnings[0]


@pytest.mark.parametrize(
    ("events", "applicants", "message"),
    [
        (EVENTS, APPLICANTS + "3,f\n", "rows 3 and 5 of the joined table both match row 4"),
        (EVENTS + "5,offer,no\n", APPLICANTS, "'sex' has no value"),
        (EVENTS, APPLICANTS.replace("Applicant", "who"), "unknown column 'applicant'"),
        ("applicant,sex,stage,passed\n1,f,a,no\n1,m,a,no\n2,m,a,no\n", "applicant,z\n1,1\n2,1\n", "disagree on column"),
        ("applicant,sex,stage,passed\n1,,a,no\n1,m,a,no\n2,m,a,no\n", "applicant,z\n1,1\n2,1\n", "row 1 has no value"),
        (EVENTS.replace("1,offer,yes", "1,offer,maybe"), APPLICANTS, "holds 'yes', 'maybe', 'no'.*passed == "),
    ],
)
def test_faulty_export_is_refused(tmp_path, events, applicants, message):
    with pytest.raises(faircert.InputError, match=message):
        funnel(tmp_path, events, applicants)


def test_joined_table_is_saved_bundled_and_digested(tmp_path):
    model = funnel(tmp_path)
    result = faircert.check(model)
    (tmp_path / "elsewhere").mkdir()
    model.save(saved := tmp_path / "elsewhere" / "saved.toml")
    assert faircert.verify(saved, result.certificate).claims["fair"].excess == Fraction(1, 2)
    result.save_bundle(tmp_path / "bundle")
    line = [sys.executable, "-S", "-m", "recheck", "model.toml", "certificate.json"]
    run = subprocess.run(line, cwd=tmp_path / "bundle", capture_output=True, text=True, check=False)
    assert (run.returncode, run.stderr) == (1, "")
    with pytest.raises(faircert.Rejected, match="other data"):
        faircert.verify(funnel(tmp_path, applicants=APPLICANTS + "9,f\n"), result.certificate)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("formula", "method"),
    [
        ("count(x, k)", "count"),
        ("total(x, k)", "sum"),
        ("mean(x, k)", "mean"),
        ("median(x, k)", "median"),
        ("highest(x, k)", "max"),
        ("lowest(x, k)", "min"),
        ("quantile(x, 0.9, k)", lambda cells: np.nanquantile(cells, 0.9)),
    ],
)
def test_aggregates_agree_with_pandas(formula, method, seed):
    rng = random.Random(seed)
    keys = [*"abc", *rng.choices("abc", k=17)]
    cells = [rng.random() if seed % 2 else rng.randrange(-9, 9) / 4 for _ in keys]
    cells[5] = cells[11] = None
    expected = pd.Series(cells, dtype=float).groupby(keys).transform(method)
    assert list(map(float, values({"x": cells, "k": keys}, formula))) == pytest.approx(expected.tolist())
    confirmed(faircert.check(model_of({"x": cells, "k": keys}, f"({formula} + 50) / 100", "k")))


def test_each_aggregate_sees_the_rows_of_its_stage():
    people = {"x": [0, 2, 3, 4, 10, 21], "who": list("aabbcd"), "g": ["f", "f", "f", "f", "m", None]}
    keys = {"where": "x > lowest(x)", "columns": {"all": "total(x)", "own": "total(x, who)"}, "one_per": ["who"]}
    model = model_of(people, "own / all * count() / 4", drop_incomplete=True, **keys)
    assert model._system.classifiers["c"].low.tolist() == [Fraction(2, 40), Fraction(7, 40), Fraction(10, 40)]
    confirmed(faircert.check(model))


@pytest.mark.parametrize(
    ("cell", "order"),
    [
        ("2025-04-03 23:30:00+05:30", None),
        ("2025/4/3", None),
        ("20250403", None),
        ("3 Apr 2025", None),
        ("April 3, 2025", None),
        ("3.4.2025", "day_first"),
        ("04/03/2025 9:15 PM", "month_first"),
    ],
)
def test_date_is_read(cell, order):
    people = {"x": [cell, "2024-12-31"]}
    assert values(people, "date(x) - date('2025-01-01')", dates=order) == [92, -1]
    assert values(people, "year(x) * 100 + month(highest(date(x)))", dates=order) == [202504, 202404]
    confirmed(faircert.check(model_of(people, "(date(x) - date('2024-12-31')) / 100", "x", dates=order)))


@pytest.mark.parametrize(("cell", "message"), [("03/04/2025", "day_first"), ("3/14/25", "year in full")])
def test_unclear_date_is_refused(cell, message):
    with pytest.raises(faircert.InputError, match=message):
        values({"x": [cell, "25/12/2025"]}, "date(x)")


def two_claims(dropping, second, **gaps):
    people = {"sex": list("ffmm"), "hired": [1, 0, 1, 1], "region": list("xxyy"), "x": [0, 0, 1, 1], "w": [1] * 4}
    for name, cell in gaps.items():
        people[name][1] = cell
    model = faircert.Model(people, drop_incomplete=dropping, weight="w")
    model.claim("by_sex", model.classifier("hire", scores="hired"), kind="parity", groups=["sex"])
    second(model)
    return model


def on_metric(model):
    model.claim("other", model.classifier("d", metric=model.metric("m", columns={"x": 0.5})), metric="m")


SECOND = {
    "groups": (lambda m: m.claim("other", "hire", kind="parity", groups=["region"]), "region"),
    "where": (lambda m: m.claim("other", "hire", kind="parity", groups=["sex"], where="x >= 0"), "x"),
    "scores": (
        lambda m: m.claim(
            "other", m.classifier("d", scores="x"), kind="preferred_impact", groups=["sex"], baseline="d"
        ),
        "x",
    ),
    "metric": (on_metric, "x"),
    "cohort": (
        lambda m: m.claim("other", m.cohort("k", 3, mechanism="top_k", rank=["x"]), kind="parity", groups=["sex"]),
        "x",
    ),
}


@pytest.mark.parametrize("name", SECOND)
def test_one_claims_missing_cell_leaves_another_alone(name):
    second, column = SECOND[name]
    model = two_claims("per_claim", second, **{column: None})
    result = confirmed(faircert.check(model))
    assert (result.claims["by_sex"].excess, result.claims["other"].verdict) == (Fraction(1, 2), "proved")
    assert [each.split(": ")[0] for each in result.warnings if "dropped" in each] == ["claims.other"]
    assert faircert.verify(model, result.certificate).verdict == "refuted"
    shared = confirmed(faircert.check(two_claims(True, second, **{column: None})))
    assert shared.claims["by_sex"].verdict == "proved"
    assert any(each.startswith("claims.by_sex") and each.endswith("it is refuted") for each in shared.warnings)


def test_keys_without_effect_earn_notices():
    model = faircert.Model({"x": [0, 0.5], "w": [1, 2]}, weight="w", columns={"spare": "x"}, sheet=1)
    model.classifier("idle", scores=1)
    model.claim("fair", model.classifier("max", scores="x"), metric=model.metric("m", columns={"x": 1}))
    notices = " ".join(faircert.check(model, strict=True).notices)
    assert all(key in notices for key in ("people.weight", "columns.spare", "classifiers.idle", "key sheet"))
    assert not faircert.check(model_of({"y": [0, 1], "g": [1, 2]}, weight="g")).notices


def test_repair_of_a_joined_export_is_written_whole(tmp_path):
    funnel(tmp_path)
    run = command("repair", tmp_path / "model.toml", "--method", "scores", "--out", tmp_path / "out")
    assert run.returncode == 0, run.stderr
    assert confirmed(faircert.check(tmp_path / "out" / "model.toml")).verdict == "proved"


def test_shared_coins_stay_shared_in_each_claims_own_system(tmp_path):
    model = """
        [people]
        rows = [{ g = "f", x = 0.5, y = 1 }, { g = "f", x = 0.5 }, { g = "m", x = 1, y = 1 }]
        drop_incomplete = "per_claim"
        [classifiers]
        a = { scores = "x" }
        b = { scores = "x" }
        c = { scores = "y" }
        [coins.one]
        classifiers = ["a", "b", "c"]
        joint = "shared"
        [claims]
        both = { kind = "parity", outcome = "a and b", groups = ["g"] }
        other = { kind = "parity", outcome = "c", groups = ["g"] }
    """
    assert faircert.check(load(tmp_path, model)).claims["both"].excess == Fraction(1, 2)
