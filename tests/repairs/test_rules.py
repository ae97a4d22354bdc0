"""Repairs that are rules: new cut-offs, a stage left out, and a shared number."""

import itertools
import random
from fractions import Fraction

import pytest
from support import ROOT
from sweeps import seeds

import faircert
from faircert.cli import run
from faircert.core import clock
from faircert.mechanisms import shared_decision, shared_number
from faircert.repairs import scores

GATES = {"first and second": lambda a, b: a and b, "first or second": lambda a, b: a or b}
SIGNS = {">=": lambda x, t: x >= t, ">": lambda x, t: x > t, "<": lambda x, t: x < t, "<=": lambda x, t: x <= t}


def applicants(rng, count=40):
    groups = ["a", "b", "c"][: rng.choice([2, 3])]
    return [
        {"g": (g := groups[i % len(groups)]), "x": rng.randrange(9) + 3 * (g == "a"), "y": rng.randrange(8)}
        | {"good": rng.randrange(2), "n": rng.choice([1, 1, 3])}
        for i in range(count)
    ]


def funnel(rows, outcome="first and second", rules=("x >= 6", "y >= 3"), **claim):
    model = faircert.Model(rows, weight="n")
    model.classifier("first", scores=rules[0])
    model.classifier("second", scores=rules[1])
    model.claim("impact", outcome, kind="parity", groups=["g"], **(claim or {"min_ratio": 0.9}))
    return model


def mean(rows, values):
    return Fraction(sum(row["n"] * value for row, value in zip(rows, values, strict=True)), sum(r["n"] for r in rows))


def ratio(rows, yes):
    rates = [
        mean(*zip(*((row, y) for row, y in zip(rows, yes, strict=True) if row["g"] == g), strict=True))
        for g in {row["g"] for row in rows}
    ]
    return min(rates) / max(rates)


@pytest.mark.parametrize("seed", seeds(8, 24))
def test_two_cutoffs_agree_with_trying_every_pair(seed):
    rng = random.Random(seed)
    rows, outcome, signs = applicants(rng), rng.choice(list(GATES)), [rng.choice(list(SIGNS)) for _ in "xy"]
    label = rng.choice([None, "good"])

    def decide(s, t):
        return [GATES[outcome](SIGNS[signs[0]](r["x"], s), SIGNS[signs[1]](r["y"], t)) for r in rows]

    def loss(yes):
        target = [row["good"] for row in rows] if label else decide(6, 3)
        return mean(rows, [a != b for a, b in zip(yes, target, strict=True)])

    every = [yes for s, t in itertools.product(range(-1, 13), repeat=2) if any(yes := decide(s, t))]
    fair = [yes for yes in every if ratio(rows, yes) >= Fraction(19, 20)]
    model = funnel(rows, outcome, (f"x {signs[0]} 6", f"y {signs[1]} 3"), min_ratio=0.95)
    found = faircert.repair(model, "thresholds", label=label)
    if found.verdict == "refuted":
        repair = found.repairs["thresholds"]
        assert repair.cost == repair.cost_bound == min(map(loss, fair)) - loss(decide(6, 3))
        assert (repair.optimum, repair.is_rule, repair.holds_for) == ("global", True, "this table")
        reachable = {(ratio(rows, yes), loss(yes) - loss(decide(6, 3))) for yes in every}
        assert {(point["ratio"], point["cost"]) for point in repair.figures["frontier"]} <= reachable
    else:
        assert decide(6, 3) in fair


def test_groups_get_their_own_cutoffs_only_on_request():
    model = funnel(applicants(random.Random(1), 90))
    same, own = (faircert.repair(model, "thresholds", cutoffs_by=by).repairs["thresholds"] for by in (None, "g"))
    assert b"by =" not in same.files["model.toml"] and not same.cautions
    assert b'by = "g"' in own.files["model.toml"] and "unlawful" in own.cautions[0]
    assert own.cost < same.cost


def test_two_cutoffs_in_one_formula_among_those_who_reached_a_stage():
    rows = applicants(random.Random(1), 90)
    model = funnel(rows, "second", ("good", "6 <= x and y > 2"), among="first", min_ratio=0.9)
    repair = faircert.repair(model, "thresholds").repairs["thresholds"]
    assert repair.optimum == "global" and [change.key for change in repair.changes] == ["classifiers.second.scores"]


def test_no_cutoff_helps_where_one_group_never_passes():
    rows = [{**row, "good": int(row["g"] == "a")} for row in applicants(random.Random(0))]
    assert (
        faircert.repair(funnel(rows, rules=("x >= 6", "good")), "thresholds").refusals["thresholds"].status
        == "impossible"
    )


def test_the_stage_that_is_to_blame_is_left_out_and_the_rates_are_shown():
    rows = [{"g": g, "x": x + 2 * (g == "a"), "y": y, "n": 1} for g in "ab" for x in (3, 4, 5, 6) for y in (0, 5)]
    found = faircert.repair(funnel(rows), "drop-stage")
    repair = found.repairs["drop-stage"]
    assert (repair.summary, repair.cost) == ("leave out first", Fraction(1, 4))
    assert repair.rates["impact"] == ("first and second", Fraction(1, 4), Fraction(1, 2))
    assert "goes from 25.0% to 50.0%" in " ".join(str(found).split())


@pytest.mark.parametrize(("outcome", "answer"), [("blind and biased", 1), ("blind or biased", 0)])
def test_over_a_domain_no_stage_is_left_out_by_deciding_for_everyone(outcome, answer):
    model = faircert.Model()
    model.domain(x=(0, 10), g=["a", "b"])
    model.classifier("blind", scores="3 <= x <= 7")
    model.classifier("biased", scores="x + 4 * (g == 'a') >= 6")
    model.claim("c", outcome, kind="flip", change=["g"])
    repair = faircert.repair(model, "drop-stage").repairs["drop-stage"]
    assert repair.summary == "leave out biased"
    assert [change.new for change in repair.changes] == [answer]


def test_a_label_must_be_yes_or_no():
    with pytest.raises(faircert.InputError, match="true outcome is"):
        faircert.repair(funnel(applicants(random.Random(0))), label="x")


def test_the_command_plots_the_frontier(tmp_path, capsys):
    funnel(applicants(random.Random(1), 90)).save(path := tmp_path / "model.toml")
    assert run(["repair", str(path), "--method", "thresholds", "--plot", str(tmp_path / "frontier.svg")]) == 0
    assert "Worst ratio" in capsys.readouterr().out and "<svg" in (tmp_path / "frontier.svg").read_text()


def test_a_search_that_ran_out_of_time_claims_no_optimum(monkeypatch):
    def too_slow(*_):
        raise clock.OutOfTime

    monkeypatch.setattr(scores, "optimum", too_slow)
    model = faircert.Model({"x": [0, 0.1, 0.5], "p": [0, 0.5, 0.6]})
    model.claim("fair", model.classifier("offer", scores="p"), metric=model.metric("merit", columns={"x": 1}))
    found = faircert.repair(model, "scores")
    assert found.repairs["scores"].optimum == "heuristic" and "local optimum" not in str(found)


def test_a_shared_number_mends_an_or_for_everyone():
    repair = faircert.repair(ROOT / "models" / "two-colleges.toml", "share-coin").repairs["share-coin"]
    assert (repair.holds_for, repair.figures["rate_changes"]) == ("new applicants", {"admission": Fraction(-1, 4)})


def test_a_shared_number_lowers_an_or_to_its_greatest_chance_and_does_not_mend_a_not():
    def offers(outcome):
        model = faircert.Model({"x": [0.2, 0.4]})
        model.classifier("a", scores="x")
        model.classifier("b", scores="x" if outcome == "a or b" else "0.6 - x")
        model.classifier("c", scores="0.2 - x / 2")
        model.claim("fair", outcome, metric=model.metric("merit", columns={"x": 1}))
        return faircert.repair(model, "share-coin")

    assert offers("a or b").repairs["share-coin"].rates["fair"][1:] == (Fraction(1, 2), Fraction(3, 10))
    assert offers("a and not c").refusals["share-coin"].status == "not_found"


def test_services_with_one_key_decide_as_a_shared_number_does():
    key, count = b"0123456789abcdef", 4000
    answers = [(shared_decision(0.3, who, key=key), shared_decision(0.6, str(who), key=key)) for who in range(count)]
    assert (True, False) not in answers
    assert [sum(column) / count for column in zip(*answers, strict=True)] == pytest.approx([0.3, 0.6], abs=0.025)
    # Test case 1 of RFC 4231.
    digest = 0xB0344C61D8DB38535CA8AFCEAF0BF12B881DC200C9833DA726E9376C2E32CFF7
    assert shared_number("Hi There", key=b"\x0b" * 20) == Fraction(digest, 2**256)
    for person, bad_key in ((1.0, key), ("", key), ("ann", b"short"), ("ann", "text, and not bytes")):
        with pytest.raises(faircert.InputError):
            shared_number(person, key=bad_key)


def test_thresholds_names_the_claim_that_no_cutoff_mends(monkeypatch):
    monkeypatch.setattr("faircert.repairs.thresholds._SECONDS_OF_CHECKS", -1)
    rows = [{"g": "ab"[i % 2], "x": i + 4 * (i % 2), "y": i % 3, "n": 1} for i in range(8)]
    model = funnel(rows, rules=("x >= 6", "1 if g == 'a' else 0.9"))
    model.metric("m", columns={"n": 1})
    model.claim("alike", "first and second", metric="m")
    reason = faircert.repair(model, "thresholds").refusals["thresholds"].reason
    assert "alike" in reason and "impact" not in reason
