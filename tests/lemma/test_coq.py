"""Coq accepts what is exported, and not its false twin."""

import json
import re
import shutil
import subprocess

import pytest
from lemma_support import ENTRIES, FILES, REVERSALS, lemma_file

import faircert
from faircert.files.lemma.theories import read_theory
from faircert.report.lemma.coq.theorems import proposition

needs_coq = pytest.mark.skipif(not shutil.which("coqc"), reason="needs coqc")
_REALS = {"sig_forall_dec", "sig_not_dec", "functional_extensionality_dep"}
_STEP = {"each": ["p"], "given": "0 <= p <= 1", "start": {"x": 1}, "step": {"x": "x * p"}}
LEMMAS = {
    "root": {"variables": ["R", "fun"], "assume": "R >= 0 and fun >= 0", "claim": "2*sqrt(R*fun) <= R + fun"},
    "irrational": {"variables": ["ε"], "assume": "ε > 0", "claim": "ε**2 != 2", "title": 'a *) "b'},
    "rounded": {"variables": ["x"], "assume": "x == 2", "claim": "sqrt(x) < 1.41"},
    "every": {
        "variables": ["S"],
        "claim": "forall(m, implies(S > 0, exists(H, abs(m) < H * S)))",
        "witness": {"H": "(abs(m) + 1) / S"},
    },
    "bound": {"variables": ["x"], "claim": "forall(m, abs(m) + abs(x) >= m + x)"},
    "instance": {"variables": ["x"], "assume": "forall(m, m * m >= x)", "claim": "x <= 0", "witness": {"m": "0"}},
    "run": {"claim": "x >= 1/2 or k < 2", "induction": _STEP},
    "best": {"variables": ["x", "c"], "claim": "x*(1 - x) <= c", "best": {"minimize": "c", "within": 0.2}},
}
# Entries of the library that, with `LEMMAS` and `MODEL`, reach every branch of the export.
SAMPLE = {
    *("theorem_8", "lemma_11", "lemma_11_any_number", "and_any_number", "theorem_12_as_printed", "lemma_15"),
    *("algorithm_2_as_printed", "algorithm_2", "algorithm_3_as_printed", "permute_then_classify"),
    *("corollary_17_agrees", "corollary_18", "corollary_19_as_printed"),
}
MODEL = """
[metrics.m]
[classifiers.a]
metric = "m"
min = 0.5
[classifiers.b]
metric = "m"
min = 0.5
[claims.either]
outcome = "a or b"
metric = "m"
[claims.both]
outcome = "a and b"
metric = "m"
"""


def compiled(folder, source):
    (folder / "Exported.v").write_text(source, encoding="utf-8")
    return subprocess.run(["coqc", "-q", "Exported.v"], cwd=folder, capture_output=True, text=True, check=False)


def with_twins_refused(source, names):
    """Each proof must fail on the twin that has the other verdict. For an induction, the theorem itself is tried."""
    checks = []
    for name, stated, proof in re.findall(r"^Theorem (\S+) :\n(.*?)\.\nProof\.\n(.*?)\nQed\.", source, re.S | re.M):
        file = ENTRIES[name]
        changed = json.loads(json.dumps(file["lemmas"][name]).replace(*REVERSALS[name])) | {"use": [], "witness": []}
        (twin,) = read_theory({"define": file["define"], "lemmas": {name: changed}}).statements
        goal = "~ " * (twin.expect == "refuted") + f"({proposition(twin)})"
        steps = re.split(r"\.(?:\s+|$)", proof)[:-1]
        tactic = f"solve [{'; '.join(steps)}]" if "{" not in proof else f"exact {name}"
        checks.append(f"Goal {stated}. {tactic}. Abort.\nGoal {goal}. Fail {tactic}. Abort.")
    assert len(checks) == len(names)
    return "\n".join([source, *checks])


def assert_compiles_without_axioms(folder, source, names):
    assert not re.search(r"\b(Admitted|admit|Axiom|Parameter|Hypothesis)\b", source)
    done = compiled(folder, with_twins_refused(source, names) + "\nPrint Assumptions lemma_11_any_number.\n")
    assert done.returncode == 0, done.stderr
    assert set(re.findall(r"^\w+\.(\w+)", done.stdout, re.M)) <= _REALS


@needs_coq
@pytest.mark.long
def test_the_library_compiles(tmp_path):
    source = faircert.export_lemma(None, "coq")
    assert "Theorem lemma_11_as_printed :\n  ~ (" in source
    assert_compiles_without_axioms(tmp_path, source, ENTRIES)


@needs_coq
def test_a_sample_of_the_library_compiles(tmp_path):
    parts = []
    for index, file in enumerate(FILES):
        if lemmas := {name: entry for name, entry in file.get("lemmas", {}).items() if name in SAMPLE}:
            parts.append(lemma_file(tmp_path, name=f"{index}.toml", define=file["define"], lemmas=lemmas).name)
    assert_compiles_without_axioms(tmp_path, faircert.export_lemma(lemma_file(tmp_path, include=parts), "coq"), SAMPLE)


@needs_coq
def test_roots_runs_and_awkward_names_compile(tmp_path):
    lemma_file(tmp_path, "S >= 0", ["S > 1"], "S", name="01-base.toml")
    done = compiled(
        tmp_path, faircert.export_lemma(lemma_file(tmp_path, lemmas=LEMMAS, include=["01-base.toml"]), "coq")
    )
    assert done.returncode == 0, done.stderr


@needs_coq
def test_a_universal_model_compiles_and_a_lower_floor_does_not(tmp_path):
    (tmp_path / "model.toml").write_text(MODEL)
    source = faircert.export(tmp_path / "model.toml", "coq")
    assert "Theorem both :\n  ~ (" in source
    assert (done := compiled(tmp_path, source)).returncode == 0, done.stderr
    assert compiled(tmp_path, source.replace("(1 / 2) <=", "(49 / 100) <=")).returncode != 0


def test_exp_is_refused_by_name(tmp_path):
    with pytest.raises(faircert.InputError, match="exp cannot be exported"):
        faircert.export_lemma(lemma_file(tmp_path, "exp(x) > 0", [], "x"), "coq")
