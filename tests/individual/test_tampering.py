"""Change each number, verdict and step of real certificates: the checker accepts nothing that is false."""

import copy
import math
import random
import subprocess
import sys
from fractions import Fraction as F

import pytest
from individual.random_models import RandomModel
from support import ROOT
from sweeps import long

import faircert
from faircert.checker import certificate as rules
from faircert.checker.dispatch import rules_for

WORDS = ["proved", "refuted", "unknown", "checked", "solver", "slopes", "pairs", "inf", "m", "n", "u:c", "0", "1"]


def places(value, path=()):
    yield path, value
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def replacements(value):
    yield from (None, [], {})
    if isinstance(value, str):
        yield from WORDS
        if value.lstrip("-").replace("/", "").isdigit():
            yield from (str(F(value) + step) for step in (F(1, 10**30), F(-1, 10**30), F(1, 10), F(-1, 10)))
    elif isinstance(value, list):
        yield from (value[::-1], value[1:], value * 2)
    elif isinstance(value, dict):
        yield from ({key: each for key, each in value.items() if key != gone} for gone in value)
    elif isinstance(value, bool | int):
        yield from (not value, value + 1)


def mutants(certificate):
    for path, value in list(places(certificate))[1:]:
        for replacement in replacements(value):
            if replacement != value:
                mutant = parent = copy.deepcopy(certificate)
                for key in path[:-1]:
                    parent = parent[key]
                parent[path[-1]] = replacement
                yield path, mutant


def with_matching_result(model, mutant):
    """A forger would restate the result to fit the changed proof, leaving only the rules in the way."""
    answer, (question,) = mutant["answers"][0], model._system.questions
    proof = rules.from_plain(answer["proof"], rules_for(question).proof_type)
    answer["result"] = rules.to_plain(rules.result_fields(rules.confirm(question, proof)))
    return mutant


def assert_true_to(truth, found):
    assert found.verdict in (truth.verdict, "unknown")
    low, high = ("stretch", "stretch_bound") if truth.scope == "universal" else ("excess", "excess_bound")
    assert found.figures[low] <= truth.figures.get(high, truth.figures[low])
    if found.figures.get("bound_checked", True):
        assert found.figures.get(high, found.figures[low]) >= truth.figures[low]


def with_runs(people, **claim):
    model = faircert.Model(people and [{"x": 0}, {"x": "0.25"}])
    model.metric("m", columns=people and {"x": 1})
    model.classifier("c", metric="m")
    model.claim("claim", "at_least(2, runs(c, 3))", metric="m", **claim)
    return model


MODELS = {
    **{f"design {seed}": RandomModel(random.Random(seed)).build for seed in (0, 1, 2, 4, 6, 7, 9, 11)},
    **{f"universal {seed}": RandomModel(random.Random(seed), universal=True).build for seed in range(6)},
    "runs refuted": lambda: with_runs(None, stretch="1.4"),
    "runs proved": lambda: with_runs(None, stretch="1.5"),
    "runs and a tolerance": lambda: with_runs(None, tolerance="0.5"),
    "runs on people": lambda: with_runs(True, tolerance="0.15"),
}
LONG = {"design 1", "design 4", "design 9", "design 11", "universal 2", "universal 4"}


@pytest.mark.parametrize("name", [long(name) if name in LONG else name for name in MODELS])
def test_no_mutant_asserts_something_false(name):
    model = MODELS[name]()
    result = faircert.check(model)
    truth, rejected = result.claims["claim"], 0
    for path, mutant in mutants(result.certificate):
        restated = "proof" in path and len(path) > 3
        try:
            found = faircert.verify(model, with_matching_result(model, mutant) if restated else mutant)
        except faircert.Rejected:
            rejected += 1
        else:
            assert restated or path[-1] in ("result", "proof"), path
            assert_true_to(truth, found.claims["claim"])
    assert rejected > 50


@pytest.mark.parametrize(
    "proof",
    [
        {"slopes": {}},
        {"distances": {}},
        {"distances": {"cuts": {"axis": "distance:merit", "at": "-1"}}},
        {"solver_proved": True},
    ],
)
def test_no_proof_shows_an_unfair_design_proved(proof):
    path = ROOT / "models" / "two-colleges.toml"
    certificate = faircert.check(path).certificate
    certificate["answers"][0] |= {"proof": proof, "result": {"verdict": "proved", "evidence": "checked"}}
    with pytest.raises(faircert.Rejected):
        faircert.verify(path, certificate)


def test_an_unchecked_bound_must_be_marked():
    path = ROOT / "models" / "competing-ads.toml"
    certificate = faircert.check(path, claims="jobs", engine="smt").certificate
    assert certificate["answers"][0]["result"].pop("bound_checked") is False
    with pytest.raises(faircert.Rejected, match="bound_checked"):
        faircert.verify(path, certificate)


def test_a_certificate_is_tied_to_the_content_of_its_inputs(tmp_path):
    path = faircert.init("applicants", tmp_path)
    certificate, table, text = faircert.check(path).certificate, tmp_path / "applicants.csv", path.read_text()
    path.write_text("# A new comment.\n" + text.replace("test = 0.01", 'test = "1/100"'))
    table.write_bytes(table.read_bytes().replace(b"\n", b"\r\n"))
    assert faircert.verify(path, certificate).verdict == "refuted"
    path.write_text(text.replace("grades = 0.2", "grades = 0.21"))
    with pytest.raises(faircert.Rejected, match="another model"):
        faircert.verify(path, certificate)
    path.write_text(text)
    table.write_bytes(table.read_bytes().replace(b"lou,91", b"lou,90"))
    with pytest.raises(faircert.Rejected, match="other data"):
        faircert.verify(path, certificate)


def test_claims_that_a_certificate_leaves_out_are_unknown():
    path = ROOT / "models" / "admission-and-aid.toml"
    result = faircert.verify(path, faircert.check(path, claims="both").certificate)
    assert (result.verdict, result.claims["both"].verdict) == ("unknown", "proved")
    assert faircert.check(path).claims["merit_only"].stretch == math.inf


def test_verifying_loads_no_solver(tmp_path):
    path = ROOT / "models" / "competing-ads.toml"
    faircert.check(path).save_certificate(tmp_path / "c.json")
    program = (
        "import sys, faircert; print(faircert.verify(*sys.argv[1:]).verdict, "
        "[m for m in sys.modules if m.partition('.')[0] in ('z3', 'pulp', 'highspy', 'sympy') "
        "or 'faircert.solvers' in m])"
    )
    run = subprocess.run(
        [sys.executable, "-c", program, path, tmp_path / "c.json"], capture_output=True, text=True, check=True
    )
    assert run.stdout == "refuted []\n"
