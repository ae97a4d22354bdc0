"""The shipped proofs come out as expected, and stop doing so when they are changed."""

import json

import pytest
from lemma_support import ENTRIES, REVERSALS, lemma_file, second_opinion
from support import ROOT
from sweeps import long

from faircert.lemmas import export_lemma, prove, verify_lemma


@pytest.fixture(scope="module")
def library():
    return prove()


def test_every_entry_comes_out_as_expected_with_no_trust_in_a_solver(library):
    assert library.lemmas.keys() == ENTRIES.keys()
    assert {name: (each.verdict, each.evidence) for name, each in library.lemmas.items()} == {
        name: (file["lemmas"][name].get("expect", "proved"), "checked") for name, file in ENTRIES.items()
    }
    assert verify_lemma(None, library.certificate, recheck=True).verdict == "proved"


def test_the_table_says_what_is_left_in_prose(library):
    assert str(library).count("machine-checked:") >= sum("caveat" in f["lemmas"][n] for n, f in ENTRIES.items()) > 0


def test_the_docs_map_every_entry():
    page = (ROOT / "docs" / "papers.md").read_text(encoding="utf-8")
    assert [name for name in ENTRIES if f"`{name}`" not in page] == []


@pytest.mark.parametrize("name", [long(name) if index % 3 else name for index, name in enumerate(ENTRIES)])
def test_one_change_reverses_the_verdict(tmp_path, name):
    file = ENTRIES[name]
    entry, (old, new) = json.dumps(file["lemmas"][name]), REVERSALS[name]
    assert old in entry
    changed = json.loads(entry.replace(old, new))
    if was_false := changed.pop("expect", None):
        changed.pop("witness", None)
    if name == "theorem_8_as_printed":
        changed["witness"] = file["lemmas"]["lemma_7"]["witness"]
    changed.pop("use", None)
    result = prove(lemma_file(tmp_path, define=file["define"], lemmas={name: changed}))
    assert (result.verdict, result.evidence) == ("proved" if was_false else "refuted", "checked")


@pytest.mark.parametrize("effort", [20_000, long(200_000)])
def test_cvc5_agrees_wherever_it_has_an_opinion(library, effort):
    scripts = export_lemma(None).split("(reset)\n")
    answers = [(script[2:].partition(":")[0], *second_opinion(script, effort)) for script in scripts]
    right = {name: "unsat" if each.verdict == "proved" else "sat" for name, each in library.lemmas.items()}
    assert [(name, answer) for name, answer in answers if answer not in (right[name], "unknown")] == []
    assert sum(answer != "unknown" for _, answer in answers) >= len(answers) / 2
