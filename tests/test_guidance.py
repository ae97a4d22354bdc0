"""What the commands say when a user slips, or needs more than the verdict."""

import json
from pathlib import Path

import pytest
from support import write

import faircert
from faircert.cli import run

MODEL = """
[people]
file = "people.csv"
[metrics.merit]
columns = { test = 0.01 }
[classifiers.north]
scores = "test / 100"
[classifiers.south]
scores = "age / 50"
[claims.either]
outcome = "north or south"
metric = "merit"
[claims.north]
outcome = "north"
metric = "merit"
[claims.parity]
kind = "parity"
outcome = "north"
groups = ["sex"]
tolerance = 0.5
"""


@pytest.fixture
def say(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "sex,test,age,email\nf,50,20,a\nm,51,40,b\n", "people.csv")
    write(tmp_path, MODEL)

    def exit_code_and_words(line):
        capfd.readouterr()
        code, output = run(line.split()), capfd.readouterr()
        return code, " ".join((output.err + output.out).split())

    return exit_code_and_words


@pytest.mark.parametrize(
    ("right", "wrong", "remedy"),
    [
        ("north or south", "north OR south", "in lower case"),
        ("north or south", "north || south", "in lower case"),
        ("test / 100", "0.01test", "as in 2*x"),
        ("test / 100", "test = 1e2", "Compare with =="),
        ("test / 100", "(test >= 1e2", "Check its brackets"),
        ("test / 100", "test^2", "as in x * x"),
        ("test / 100", "leaning", "Use one of 'sex', 'test'"),
        ('["sex"]', '"sex"', "square brackets"),
        ("people.csv", "peple.csv", "Did you mean 'people.csv'?"),
        ("people.csv", r"C:\Users\me\people.csv", "write / for each \\"),
        ("people.csv", r"data\people.csv", "write / for each \\"),
    ],
)
def test_a_slip_in_a_model_gets_its_own_remedy(right, wrong, remedy, say):
    Path("model.toml").write_text(MODEL.replace(right, wrong))
    code, words = say("check model.toml")
    assert code == 2 and remedy in words


@pytest.mark.parametrize(
    ("line", "remedy"),
    [
        ("chek model.toml", "Did you mean 'check'?"),
        ("check model", "Did you mean 'model.toml'?"),
        ("check people.csv", "A model names its table"),
        ("verify proof.json model.toml", "comes second"),
        ("check model.toml --timeout 10s", "number of seconds"),
    ],
)
def test_a_slip_on_the_command_line_gets_its_own_remedy(line, remedy, say):
    say("check model.toml --certificate proof.json")
    code, words = say(line)
    assert code == 2 and remedy in words


def test_a_known_part_is_judged_under_a_named_metric(say):
    assert "south 0.8 0.4 0.4 the gap first outgrows 0.01 here, under merit" in say("check model.toml")[1]


def test_a_report_is_html_whatever_its_name(say):
    assert "audit.pdf holds HTML" in say("check model.toml --report audit.pdf")[1]


def test_verify_says_why_a_proved_claim_is_unknown_to_it(say):
    faircert.init("colleges-with-floors")
    assert say("check colleges-with-floors.toml --engine smt --certificate proof.json")[0] == 0
    code, words = say("verify colleges-with-floors.toml proof.json")
    assert code == 3 and "Why: it is proved on solver evidence only" in words


def test_what_to_announce_is_printed_with_a_lotterys_certificate(say):
    faircert.init("citizens-panel")
    checked = say("check citizens-panel.toml --certificate lottery.json")[1]
    certificate = json.loads(Path("lottery.json").read_text())
    fingerprint = certificate["answers"][0]["result"]["fingerprint"]
    announcement = f"Digest of the inputs: {certificate['inputs']} Lottery fingerprint: {fingerprint}"
    assert announcement in checked
    assert announcement in say("verify citizens-panel.toml lottery.json")[1]


def test_weakenings_mark_the_claims_that_need_none(say):
    words = say("repair model.toml --method scores")[1]
    assert "north (holds now) 1 0" in words and "either (holds now)" not in words


def test_a_repair_keeps_the_files_that_it_replaces(say):
    line, model = "repair model.toml --method scores --out fixed", Path("fixed/model.toml")
    assert say(line)[0] == say(line)[0] == 0
    assert not list(model.parent.glob("*.bak"))
    written = model.read_text()
    model.write_text("# mine")
    say(line)
    assert (model.read_text(), Path("fixed/model.toml.bak").read_text()) == (written, "# mine")


def test_a_lemmas_counterexample_shows_where_it_ends(say):
    induction = '[induction]\neach = ["p"]\ngiven = ["p == 2"]\nstart = { x = 1 }\nstep = { x = "x * p" }'
    Path("lemma.toml").write_text(f'claim = "0 < x <= 5"\n{induction}')
    assert "These steps end at x = 8. The claim needs 5 >= 8 here, and is off by 3." in say("prove lemma.toml")[1]


def test_an_induction_with_no_state_has_none_to_show(say):
    Path("lemma.toml").write_text('claim = "k <= 2"\n[induction]')
    assert "k 3 The claim needs 2 >= 3 here" in say("prove lemma.toml")[1]
