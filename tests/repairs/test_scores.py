"""`scores`, against linear programs that list every person and every pair."""

import csv
import itertools
import math
import random
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import linprog
from sweeps import seeds

import faircert
from faircert.repairs import repair


def population(seed, count=9):
    source = random.Random(seed)
    columns = {name: [source.randrange(11) / 10 for _ in range(count)] for name in ("x", "y", "p", "q")}
    return columns | {"g": ["abc"[i % 3] for i in range(count)], "w": [source.randint(1, 4) for _ in range(count)]}


def individual_rows(people, norm):
    """Each pair as a row over the chances, with its limit."""
    places = np.array([people["x"], people["y"]]).T * 0.6
    for u, v in itertools.permutations(range(len(places)), 2):
        row = np.zeros(len(places))
        row[[u, v]] = 1, -1
        yield row, min(1, np.linalg.norm(places[u] - places[v], {"l1": 1, "l2": 2, "max": np.inf}[norm]))


def parity_rows(people, tolerance, factor=1):
    means = [np.array(people["w"]) * (np.array(people["g"]) == group) for group in "abc"]
    return [(factor * a / a.sum() - b / b.sum(), tolerance) for a, b in itertools.permutations(means, 2)]


def least_change(people, rows, slope, intercept):
    weights = np.array(people["w"]) / sum(people["w"])
    a, b = np.array([row for row, _ in rows]), np.array([limit for _, limit in rows])
    a, b = a * slope, b - a @ (intercept + slope * people["p"])
    bounds = [(0, 1 - p) for p in people["p"]] + [(0, p) for p in people["p"]]
    solved = linprog(np.tile(weights, 2), np.hstack([a, -a]), b, bounds=bounds)
    assert solved.status in (0, 2)
    return solved.fun if solved.status == 0 else None


def model_of(people, norm="l1"):
    model = faircert.Model(people, weight="w")
    model.metric("merit", columns={"x": 0.6, "y": 0.6}, norm=norm)
    model.classifier("mine", scores="p")
    model.classifier("theirs", scores="q")
    return model


@pytest.mark.parametrize("seed", seeds(10, 24))
def test_a_linear_problem_gets_its_optimum_or_a_proof_that_there_is_none(seed):
    people, norm = population(seed), ("l1", "l2", "max")[seed % 3]
    model, q = model_of(people, norm), np.array(people["q"])
    model.slot("ad", ["theirs", "mine"], tie_break="priority")
    outcome, slope, intercept = [
        ("mine", q * 0 + 1, q * 0),
        ("ad.mine", 1 - q, q * 0),
        ("mine or theirs", 1 - q, q),
        ("mine and not theirs", 1 - q, q * 0),
        ("xor(mine, theirs)", 1 - 2 * q, q),
    ][seed % 5]
    model.claim("similar", outcome, metric="merit")
    rows = list(individual_rows(people, norm))
    if seed % 2:
        limit = [{"tolerance": 0}, {"tolerance": 0.02}, {"min_ratio": 0.9}][seed // 2 % 3]
        model.claim("groups", outcome, kind="parity", groups=["g"], **limit)
        rows += parity_rows(people, limit.get("tolerance", 0), limit.get("min_ratio", 1))
    expected, found = least_change(people, rows, slope, intercept), repair(model, "scores", only="mine")
    if expected is None:
        assert found.refusals["scores"].status == "impossible"
    else:
        best = found.repairs["scores"]
        assert best.optimum == "global" and best.cost_bound <= best.cost
        assert [float(best.cost_bound), float(best.cost)] == pytest.approx([expected] * 2, abs=2e-6)


def test_the_greatest_utility_is_the_program_of_dwork_et_al(repaired):
    people = population(1)
    model = model_of(people)
    model.claim("similar", "mine", metric="merit")
    a, b = zip(*individual_rows(people, "l1"), strict=True)
    gains = np.array(people["w"]) / sum(people["w"]) * (np.array(people["q"]) - 0.5)
    found, _ = repaired(model, "scores", utility="q - 0.5")
    assert float(found.figures["utility"]) == pytest.approx(-linprog(-gains, a, b, bounds=(0, 1)).fun, abs=2e-6)


@pytest.mark.parametrize("seed", seeds(2, 4))
def test_changing_both_classifiers_costs_no_more_than_shrinking_or_than_changing_one(repaired, seed):
    people = population(seed, 6)
    model = model_of(people)
    model.claim("similar", ["mine or theirs", "mine and theirs"][seed % 2], metric="merit")
    found, _ = repaired(model, "scores")
    weights, (p, q) = np.array(people["w"]) / sum(people["w"]), np.array([people["p"], people["q"]])
    a, b = map(np.array, zip(*individual_rows(people, "l1"), strict=True))

    def holds(factor):
        mine, theirs = (weights @ s + factor * (s - weights @ s) for s in (p, q))
        return (a @ (mine * theirs if seed % 2 else mine + theirs - mine * theirs) <= b + 1e-12).all()

    factor = max(filter(holds, np.linspace(0, 1, 1001)))
    assert found.optimum == "local" and found.cost_bound is None
    assert found.cost <= (1 - factor) * sum(weights @ abs(s - weights @ s) for s in (p, q))
    alone = least_change(people, list(zip(a, b, strict=True)), *((q, q * 0) if seed % 2 else (1 - q, q)))
    assert alone is None or found.cost <= alone + 1e-4


def test_fractions_are_written_only_where_an_equality_needs_them(repaired, tmp_path):
    source = random.Random(0)
    model = faircert.Model(
        {
            "g": ["a"] * 37 + ["b"] * 23,
            "p": [source.randrange(1, 999) / 1000 for _ in range(60)],
            "q": [source.randrange(1, 97) / 100 for _ in range(60)],
        }
    )
    model.claim(
        "equal",
        model.classifier("mine", scores="p") & model.classifier("theirs", scores="q"),
        kind="parity",
        groups=["g"],
    )
    repaired(model, "scores", only="mine")
    cells = [line.rsplit(",", 1)[1] for line in (tmp_path / "out/people-repaired.csv").read_text().splitlines()[1:]]
    assert sum(len(cell) > 8 for cell in cells) <= 1


def test_a_breach_too_small_for_floats_is_repaired_exactly(repaired):
    model = faircert.Model({"x": ["0", "0.3"], "p": ["0.1", "0.40000000000000000001"]})
    model.claim("fair", model.classifier("rule", scores="p"), metric=model.metric("merit", columns={"x": 1}))
    assert 0 < repaired(model, "scores")[0].cost_bound <= Fraction(1, 2 * 10**20)


def test_a_known_classifier_is_changed_against_every_promised_one(repaired):
    model = faircert.Model({"x": [0, 0.1], "p": [0.9, 0.3]})
    model.metric("merit", columns={"x": 1})
    model.claim(
        "fair", model.classifier("mine", scores="p") & model.classifier("theirs", metric="merit"), metric="merit"
    )
    # The adversary answers with (1, 0.9), so a − 0.9 b ≤ 0.1: lowering a to 0.37 is cheaper than raising b.
    assert repaired(model, "scores")[0].cost == Fraction(53, 200)


def test_rates_among_those_who_reached_a_stage(repaired):
    model = model_of(population(3))
    model.claim("stage", "mine", kind="parity", groups=["g"], among="theirs", tolerance=0.01)
    alone, _ = repaired(model, "scores", only="mine")
    assert alone.optimum == "global" and repaired(model, "scores")[0].cost <= alone.cost + Fraction(1, 10**4)


def test_a_baseline_and_other_groups_rules_stay_as_they_were(repaired):
    model = faircert.Model({"g": list("aabb"), "x": [1, 0, 1, 0.5]})
    model.classifier("loan", by="g", scores={"a": "x / 2", "b": "x"})
    model.classifier("before", scores=0.6)
    model.claim("envy", "loan", kind="preferred_treatment", groups=["g"])
    model.claim("impact", "loan", kind="preferred_impact", groups=["g"], baseline="before")
    found, written = repaired(model, "scores")
    assert found.cost == (Fraction(6, 10) - Fraction(1, 4)) / 2
    assert written["classifiers"]["before"] == {"scores": "0.6"}
    assert written["classifiers"]["loan"]["scores"]["b"].endswith(" else x")


def test_a_classifier_that_is_run_twice(repaired):
    model = faircert.Model({"x": [0, 0.2, 0.4], "p": [0, 0.2, 0.4]})
    model.classifier("c", scores="p")
    model.claim("fair", "any(runs(c, 2))", metric=model.metric("merit", columns={"x": 1}))
    found, _ = repaired(model, "scores")
    assert found.optimum == "local" and found.cost < found.figures["shrinking"]["cost"]


def test_the_classifier_of_a_cohort_is_shrunk(repaired):
    model = faircert.Model({"p": [0.1, 0, 0]})
    model.classifier("screen", scores="p")
    model.cohort("team", 1, mechanism="weighted_sampling", classifier="screen")
    model.claim("fair", "team", metric=model.metric("merit", columns={"p": 1}))
    assert float(repaired(model, "scores")[0].cost) == pytest.approx(0.04, abs=1e-6)


def test_numbers_beyond_the_range_of_floats(repaired):
    model = faircert.Model({"x": [0, 0.25, "1e400"], "p": [0, 1, 1]})
    model.metric("merit", columns={"x": 1})
    model.claim("fair", model.classifier("rule", scores="p"), metric="merit")
    model.claim("loose", "rule", metric="merit", stretch="1e400", tolerance="1e400")
    assert repaired(model, "scores")[0].cost == Fraction(1, 4)
    assert repaired(model, "scores", utility="1e400 * (p - 0.5)")[0].figures["utility"] == Fraction(5, 24) * 10**400
    assert repair(model).weakenings["loose"].stretch == 0


def queue(scores, size, **keys):
    model = faircert.Model({"p": scores})
    model.classifier("screen", scores="p")
    model.cohort("team", size, mechanism="first_come", classifier="screen")
    model.claim("fair", "team", metric=model.metric("merit", columns={"p": 1}), **keys)
    return model


def test_equal_candidates_in_a_queue_get_rising_scores(repaired):
    found, _ = repaired(queue([0.5] * 4, 1), "scores")
    assert found.cost == (Fraction(1, 2) - Fraction(1, 4) + Fraction(1, 2) - Fraction(1, 3)) / 4


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_queue_of_any_size_can_be_evened(repaired, size):
    found, _ = repaired(queue([0.5] * 6, size), "scores")
    assert set(found.result.claims["fair"].figures["chances"].values()) == {Fraction(size, 6)}


def test_a_repaired_queue_still_tells_people_apart(repaired):
    found, _ = repaired(queue([0.3, 0.4, 0.5, 0.6, 0.7], 2), "scores")
    assert not found.same_for_everyone


def test_a_score_of_no_utility_moves_no_more_than_it_must(repaired):
    model = faircert.Model({"x": [0, 0.1, 0.9], "p": [0, 1, 0.5], "worth": [1, 0, 0]})
    model.claim("fair", model.classifier("rule", scores="p"), metric=model.metric("merit", columns={"x": 1}))
    found, _ = repaired(model, "scores", utility="worth")
    assert found.figures["classifiers"]["rule"]["people_changed"] == 1 and found.cost == found.cost_bound


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_repaired_queue_is_fair_when_every_run_of_it_is_counted(repaired, size):
    merits = [Fraction(tenths, 10) for tenths in (9, 2, 6, 2, 7)]
    found, _ = repaired(queue(merits, size), "scores")
    rows = csv.DictReader(found.files["people-repaired.csv"].decode().splitlines())
    scores = [Fraction(row["screen_repaired"]) for row in rows]
    chances = [Fraction(0)] * 5
    for answers in itertools.product((0, 1), repeat=5):
        weight, seats = math.prod(p if yes else 1 - p for p, yes in zip(scores, answers, strict=True)), size
        for person, yes in enumerate(answers):
            if seats and (yes or seats >= 5 - person):
                chances[person], seats = chances[person] + weight, seats - 1
    assert len(set(chances)) > 1
    assert all(abs(chances[u] - chances[v]) <= abs(merits[u] - merits[v]) for u in range(5) for v in range(u))


def halves(**keys):
    """Only a is unfair, and a claim that holds ties it to b."""
    model = faircert.Model({"x": [0, 0.2, 1], "a": [0, 1, 0.5], "b": [1, 0, 0.5]})
    merit = model.metric("merit", columns={"x": 1})
    model.claim("own", model.classifier("a", scores="a"), metric=merit)
    model.classifier("b", scores="b")
    model.slot("ad", ["a", "b"], randomize={"a": 0.5, "b": 0.5})
    model.claim("either", "ad.a or ad.b", metric=merit, **keys)
    return model


def test_a_classifier_outside_the_failing_claims_changes_if_it_must(repaired):
    assert repair(halves(stretch=0), "scores", only="a").refusals["scores"].status == "impossible"
    found, _ = repaired(halves(stretch=0), "scores")
    assert found.cost == found.cost_bound == Fraction(8, 15)


def test_it_stays_as_it_is_if_that_costs_nothing(repaired):
    found, _ = repaired(halves(tolerance=1), "scores")
    assert found.cost == found.cost_bound == Fraction(4, 15) and list(found.figures["classifiers"]) == ["a"]


def test_an_optimum_for_some_classifiers_is_not_given_out_as_one_for_all(repaired):
    found, _ = repaired(Path(__file__).parents[2] / "models/absent-people.toml", "scores")
    assert (found.optimum, found.cost_bound) == ("local", None)


def test_the_stage_after_a_fair_cohort_is_solved_and_not_only_shrunk(repaired):
    model = faircert.Model({"x": [0, 0.1, 0.5, 1], "p": [0, 1, 0.5, 1]})
    model.cohort("team", 2, mechanism="permute_then_classify", classifier=model.classifier("screen", scores="x"))
    model.classifier("interview", scores="p")
    model.claim("hired", "team and interview", metric=model.metric("merit", columns={"x": 1}))
    alone, _ = repaired(model, "scores", only="interview")
    assert alone.optimum == "global" and repaired(model, "scores")[0].cost <= alone.cost


def test_the_stage_after_a_shortlist_gets_the_least_change(repaired):
    """The third is never listed, so the second may be hired with chance 0.1 and the first with 0.6."""
    model = faircert.Model({"x": [1, 0.5, 0.4]})
    model.cohort("team", 2, mechanism="top_k", rank=["x"])
    model.classifier("interview", scores="x")
    model.claim("hired", "team and interview", metric=model.metric("merit", columns={"x": 1}))
    found, _ = repaired(model, "scores")
    assert found.cost == found.cost_bound == Fraction(8, 10) / 3
