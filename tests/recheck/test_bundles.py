"""Bundles as their recipient meets them, and `verify` with both checkers."""

import json
import subprocess
import sys

import pytest
from support import ROOT, write

import faircert
from faircert import lemmas
from faircert.api import recheck as bridge
from faircert.cli import run
from faircert.recheck import individual

AUDIT = """
    [people]
    file = "export.csv"
    decimal = ","
    where = "Site != 'closed'"
    [metrics.merit]
    columns = { grade = 0.5 }
    [classifiers.name]
    scores = "score"
    [claims.fair]
    outcome = "name"
    metric = "merit"
"""
EXPORT = "Intake\n\nID;Name;Site;Grade;Score\n=ann;Ann Ash;a;2,5;0,4\nbob;Bob Birch;a;3;0,6\ncy;Cy Cole;closed;3;0\n"


def run_bare(folder):
    (model,) = folder.glob("*.toml")
    line = [sys.executable, "-S", "-E", "-B", "-m", "recheck", model.name, "certificate.json"]
    return subprocess.run(line, cwd=folder, capture_output=True, text=True, timeout=120, check=False)


def bare_python(folder):
    return run_bare(folder).returncode


def verify(folder, *options):
    (model,) = folder.glob("*.toml")
    return run(["verify", str(model), str(folder / "certificate.json"), *options])


@pytest.fixture
def model(tmp_path):
    write(tmp_path, EXPORT, "export.csv")
    return write(tmp_path, AUDIT)


@pytest.fixture
def bundle(model):
    assert run(["check", str(model), "--bundle", str(model.parent / "out")]) == 0
    return model.parent / "out"


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        (["check", "models/two-colleges.toml"], 1),
        (["check", "models/citizens-panel.toml"], 0),
        (["check", "models/applicants.toml", "--claim", "north"], 3),
        (["draw", "models/citizens-panel.toml", "panel", "--seed", "7 11"], 0),
        (["prove", "tests/stored/format-1/irrational-witness.toml"], 1),
    ],
)
def test_a_bundle_exits_as_verify_does(tmp_path, arguments, code):
    name, path, *rest = arguments
    run([name, str(ROOT / path), *rest, "--bundle", str(tmp_path / "out")])
    assert bare_python(tmp_path / "out") == verify(tmp_path / "out", "--recheck") == code


def test_a_draws_bundle_tells_its_recipient_who_was_drawn(tmp_path):
    drawn = faircert.draw(ROOT / "models/reserve.toml", "flats", seed="7 11", allow_unfair=True)
    drawn.save_bundle(tmp_path / "out")
    lines = run_bare(tmp_path / "out").stdout.splitlines()
    assert lines[:2] == ["The draw was repeated. The seed '7 11' selects these for flats:", ", ".join(drawn.selected)]
    assert lines[2].endswith(
        faircert.verify_draw(tmp_path / "out/model.toml", tmp_path / "out/certificate.json").inputs
    )


def test_a_bundle_holds_only_the_columns_used_as_plain_text(bundle):
    assert (bundle / "people.csv").read_text().splitlines()[:2] == ["ID,Site,Grade,Score", "'=ann,a,2.5,0.4"]
    assert "python -S -m recheck model.toml certificate.json" in (bundle / "README.md").read_text()
    assert bare_python(bundle) == 0


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [("people.csv", "0.6", "0.9"), ("model.toml", "0.5", "0.1"), ("certificate.json", "proved", "refuted")],
)
def test_a_changed_bundle_is_rejected(bundle, file, old, new):
    (bundle / file).write_text((bundle / file).read_text().replace(old, new))
    assert bare_python(bundle) == 5


def test_a_bundle_that_lacks_a_file_is_bad_input(bundle):
    (bundle / "people.csv").unlink()
    assert bare_python(bundle) == 2


def test_rows_that_are_blank_in_the_columns_used_keep_their_numbers(tmp_path):
    model = faircert.Model({"secret": ["a", "b", "c"], "x": [0.5, None, 0.75]}, drop_incomplete=True)
    model.metric("flat", columns={"x": 0.5})
    model.claim("fair", model.classifier("rule", scores="x"), metric="flat")
    result = faircert.check(model)
    result.save_bundle(tmp_path)
    assert "secret" not in (tmp_path / "people.csv").read_text()
    assert faircert.verify(tmp_path / "model.toml", tmp_path / "certificate.json").claims["fair"].pair == ("3", "1")
    assert bare_python(tmp_path) == 1


def test_a_lemma_takes_its_included_files_along(tmp_path):
    (tmp_path / "parts").mkdir()
    write(tmp_path / "parts", 'variables = ["x"]\nclaim = "x * x >= 0"', "a-square.toml")
    text = 'include = ["parts/a-square.toml"]\nvariables = ["y"]\nclaim = "y * y + 1 > 0"\nuse = ["a_square(y)"]'
    faircert.prove(write(tmp_path, text, "top.toml")).save_bundle(tmp_path / "out")
    assert bare_python(tmp_path / "out") == verify(tmp_path / "out", "--recheck") == 0


def test_a_lemma_from_python_has_a_bundle(tmp_path):
    x = pytest.importorskip("sympy").Symbol("x")
    faircert.prove(lemmas.Lemma(x * x >= x)).save_bundle(tmp_path)
    assert bare_python(tmp_path) == 1


def test_a_bundle_replaces_only_a_bundle(model, bundle, capsys):
    assert run(["check", str(model), "--bundle", str(bundle)]) == 0
    assert run(["check", str(model), "--bundle", str(model.parent)]) == 2
    assert "neither an empty folder nor a bundle" in capsys.readouterr().err
    assert not (model.parent / "README.md").exists()


def test_verify_says_which_checkers_confirmed(bundle, capsys, monkeypatch):
    assert verify(bundle) == 0
    assert "Both checkers confirmed" in capsys.readouterr().out
    monkeypatch.setattr(bridge, "SECONDS", -1)
    assert verify(bundle, "--json") == 0
    assert "too large" in json.loads(capsys.readouterr().out)["recheck"]["unknown"]["fair"]
    assert verify(bundle, "--recheck", "--json") == 0
    assert json.loads(capsys.readouterr().out)["recheck"] == {"confirmed": ["fair"], "unknown": {}}


def test_what_recheck_cannot_tell_counts_only_if_it_is_required(bundle, monkeypatch):
    monkeypatch.setattr(individual.Individual, "check", lambda *_: individual.known({"novel": 1}, ""))
    assert (verify(bundle), verify(bundle, "--recheck")) == (0, 3)


def test_what_recheck_finds_false_is_always_rejected(bundle, monkeypatch, capsys):
    monkeypatch.setattr(individual.Individual, "check", lambda *_: individual.Finding("refuted"))
    assert verify(bundle) == 5
    assert "recheck does not" in capsys.readouterr().err


def test_a_table_that_is_not_plain_is_handed_over_as_cells(model):
    assert faircert.verify(model, faircert.check(model).certificate, recheck=True).recheck.confirmed == ["fair"]


def test_names_that_csv_would_change_stay_as_they_were(tmp_path):
    model = faircert.Model({"g": ["a\r\nb", "c\0d"], "x": [0, 1], "secret": ["s3", "s4"]})
    model.claim("fair", model.classifier("c", scores="x"), kind="parity", groups=["g"])
    faircert.check(model).save_bundle(tmp_path / "out")
    assert bare_python(tmp_path / "out") == verify(tmp_path / "out") == 1
    assert "secret" not in (tmp_path / "out" / "model.toml").read_text("utf-8")


def test_an_earlier_bundles_table_is_not_handed_over(bundle, capsys):
    assert run(["check", str(ROOT / "models" / "two-colleges.toml"), "--bundle", str(bundle)]) == 2
    assert "people.csv is no part of this bundle" in capsys.readouterr().err
    assert bare_python(bundle) == 0
