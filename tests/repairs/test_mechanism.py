"""A fair mechanism in place of an unfair one, advice on lotteries, and methods in combination."""

from fractions import Fraction
from pathlib import Path

import pytest
from support import write

import faircert
from faircert.repairs import repair

MODELS = Path(__file__).parents[2] / "models"


def cohort(outcome="team", **keys):
    model = faircert.Model({"id": list("abcd"), "x": [0.9, 0.8, 0.5, 0.1]})
    model.classifier("screen", scores="x")
    model.classifier("interview", scores=0.5)
    model.cohort("team", 2, **keys)
    model.claim("fair", outcome, metric=model.metric("merit", columns={"x": 1}))
    return model


def test_a_fair_classifier_is_kept(repaired):
    model = cohort(mechanism="first_come", classifier="screen")
    found, _ = repaired(model, "mechanism")
    assert [tuple(each) for each in found.changes] == [
        ("cohorts.team.mechanism", "first_come", "permute_then_classify")
    ]
    before, after = (each.claims["fair"].figures["chances"] for each in (faircert.check(model), found.result))
    assert found.cost == sum(abs(before[name] - after[name]) for name in "abcd") / 4
    assert "whole list" in found.cautions[0]


def test_promised_classifiers_are_kept_in_each_cohort(repaired):
    found, written = repaired(MODELS / "three-mechanisms.toml", "mechanism")
    assert {each["mechanism"] for each in written["cohorts"].values()} == {"permute_then_classify"}
    assert (found.cost, found.optimum) == (0, "rule")


def test_a_shortlist_becomes_a_lottery_that_still_favours_the_best(repaired):
    found, written = repaired(MODELS / "shortlist-then-interview.toml", "mechanism")
    chances = found.result.claims["shortlist"].figures["chances"]
    assert chances["ann"] > Fraction(2, 3) > chances["bob"] == chances["cy"]
    assert "rank" not in written["cohorts"]["team"]


def test_a_model_with_no_classifier_gets_one_whose_name_is_free(repaired, tmp_path):
    text = """
    [people]
    rows = [{ x = 0.9, team_scores = 1 }, { x = 0.8, team_scores = 0 }]
    [metrics.merit]
    columns = { x = 1 }
    [cohorts.team]
    size = 1
    mechanism = "top_k"
    rank = ["team_scores"] # by merit
    [outcomes]
    team_scores = "team"
    [claims.fair]
    outcome = "team_scores"
    metric = "merit"
    """
    _, written = repaired(write(tmp_path, text), "mechanism")
    assert list(written["classifiers"]) == ["team_scores_"]
    assert "# by merit" in (tmp_path / "out/model.toml").read_text()


def test_a_row_that_lacked_only_a_rank_may_come_back(repaired, tmp_path):
    (tmp_path / "pool.csv").write_text("g,r\nf,9\nf,\nf,5\nm,1\nm,2\n")
    text = """
    people = { file = "pool.csv", drop_incomplete = true }
    cohorts.team = { size = 1, mechanism = "top_k", rank = ["r"] }
    claims.fair = { outcome = "team", kind = "parity", groups = ["g"] }
    """
    found, _ = repaired(write(tmp_path, text), "mechanism")
    assert Fraction(1, 3) < found.cost < Fraction(1, 2)


def test_nobody_ineligible_is_let_in():
    found = repair(cohort(mechanism="top_k", rank=["x"], eligible="x > 0.2"))
    assert not found.repairs and "not eligible" in found.refusals["mechanism"].reason
    assert "max = 0" in found.to_dict()["advice"][0] and "Worth trying by hand:\n  Cohort team" in str(found)


def test_an_online_rule_that_check_has_ruled_out_is_impossible():
    found = repair(MODELS / "online-unknown-length.toml")
    assert not found.repairs and found.refusals["mechanism"].status == "impossible"


@pytest.mark.parametrize(
    ("outcome", "keys", "is_advised"),
    [
        ("team", {}, True),
        ("team and interview", {}, False),
        ("team", {"arrivals": [{"order": list("abc"), "probability": 1}]}, False),
    ],
)
def test_a_lottery_is_advised_only_where_check_can_seek_one(outcome, keys, is_advised):
    assert bool(repair(cohort(outcome, mechanism="top_k", rank=["x"], **keys)).advice) == is_advised


def test_claims_that_fail_for_different_reasons_get_a_method_each(repaired):
    model = faircert.Model()
    merit = model.metric("merit")
    a, b, c, d = (model.classifier(name, metric=merit, min=0.25) for name in "abcd")
    model.slot("ad", [a, b], tie_break="any")
    model.claim("shown", "ad.a", metric=merit)
    model.claim("admitted", c | d, metric=merit)
    assert list(repair(model).repairs) == ["combined"]
    found, written = repaired(model, "combined")
    assert [(step["method"], step["claims"]) for step in found.figures["steps"]] == [
        ("randomize", ["shown"]),
        ("bounds", ["admitted"]),
    ]
    assert written["classifiers"]["c"]["min"] == "0.5"
    assert not repair(model, only=["ad", "a"]).repairs


def test_a_quota_file_and_new_scores_are_written_together(repaired, tmp_path):
    (tmp_path / "quotas.csv").write_text("category,feature,min,max\ng,a,1,1\n")
    text = """
    people.rows = [{ g = "a", x = 0, p = 0 }, { g = "b", x = 0.25, p = 1 }]
    metrics.merit.columns = { x = 1 }
    classifiers.rule.scores = "p"
    cohorts.team = { size = 1, quota_file = "quotas.csv" }
    claims.seat = { outcome = "team", metric = "merit" }
    claims.loan = { outcome = "rule", metric = "merit" }
    """
    found, _ = repaired(write(tmp_path, text), "combined")
    assert [(step["method"], step["cost"]) for step in found.figures["steps"]] == [
        ("quotas", 1),
        ("scores", Fraction(3, 8)),
    ]


def test_later_steps_are_not_taken_on_other_people(tmp_path):
    (tmp_path / "pool.csv").write_text("g,r,p\nf,9,1\nf,,1\nf,5,0.5\nm,1,0\nm,2,0\n")
    text = """
    people = { file = "pool.csv", drop_incomplete = true }
    classifiers = { a = {}, b = {}, rule = { scores = "p" } }
    slots.ad = { tasks = ["a", "b"], tie_break = { a = "r", b = 1 } }
    metrics.m.columns = { p = 1 }
    claims.shown = { outcome = "ad.a", metric = "m", tolerance = 0.5 }
    claims.loan = { outcome = "rule", kind = "parity", groups = ["g"] }
    """
    assert "bring back rows" in repair(write(tmp_path, text), only=["ad", "rule"]).refusals["combined"].reason


def test_methods_are_not_combined_where_one_is_enough():
    assert repair(MODELS / "admission-and-aid.toml").refusals["combined"].status == "not_applicable"
