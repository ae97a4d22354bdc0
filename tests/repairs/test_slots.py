"""`randomize`, `tie-break` and `allocate`, against linear programs written out by hand."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from scipy.optimize import linprog
from sweeps import seeds

import faircert
from faircert.repairs import repair


def auction(scores, stretch=1, **rule):
    """Each task's scores are its own measure of merit, so each is fair alone."""
    model = faircert.Model(scores)
    for task in scores:
        model.classifier(task, scores=task)
        model.claim(task, f"ad.{task}", metric=model.metric(task, columns={task: 1}), stretch=stretch)
    model.slot("ad", list(scores), **(rule or {"tie_break": "priority"}))
    return model


def random_scores(seed, tasks, count=4):
    source = random.Random(seed)
    return {task: [p / 20 for p in source.sample(range(1, 20), count)] for task in "abc"[:tasks]}


def fair_rows(scores, stretch=1):
    """Over each task's chance for each person."""
    p = np.array(list(scores.values()))
    for task, (u, v) in itertools.product(range(len(p)), itertools.permutations(range(p.shape[1]), 2)):
        row = np.zeros(p.shape)
        row[task, [u, v]] = 1, -1
        yield row.ravel(), stretch * abs(p[task, u] - p[task, v])


def subset_row(shape, tasks, person):
    row = np.zeros(shape)
    row[list(tasks), person] = 1
    return row.ravel()


@pytest.mark.parametrize("seed", seeds(4, 24))
def test_tie_break_weights_exist_just_when_some_tie_break_is_fair(seed):
    scores, stretch = random_scores(seed, 2 + seed % 2), 1.07
    p = np.array(list(scores.values()))
    # Any tie-break gives a set of tasks at most the chance that one of them says yes, and all of them just that.
    rows = list(fair_rows(scores, stretch))
    for person, size in itertools.product(range(p.shape[1]), range(1, len(p) + 1)):
        for tasks in itertools.combinations(range(len(p)), size):
            row, most = subset_row(p.shape, tasks, person), 1 - (1 - p[list(tasks), person]).prod()
            rows += [(row, most), *([(-row, -most)] * (size == len(p)))]
    exists = linprog(np.zeros(p.size), *zip(*rows, strict=True)).status == 0
    found = repair(auction(scores, stretch), "tie-break")
    assert "tie-break" in found.repairs if exists else found.refusals["tie-break"].status == "impossible"
    assert not exists or 0 <= found.repairs["tie-break"].cost - found.repairs["tie-break"].cost_bound < 1e-4


def test_a_tie_break_that_needs_a_weight_of_zero_is_no_repair():
    model = faircert.Model({"x": [0, 0], "a": [0.5, 0.5], "b": [0, 1]})
    model.slot("ad", [model.classifier(task, scores=task) for task in "ab"], tie_break="uniform")
    model.claim("fair", "ad.a", metric=model.metric("merit", columns={"x": 1}))
    refusal = repair(model, "tie-break").refusals["tie-break"]
    assert refusal.status == "impossible" and "weight of 0" in refusal.reason


def test_an_unknown_tie_break_is_replaced(repaired):
    _, written = repaired(auction({"a": [0.5, 0.6], "b": [0.5, 0.7]}, tie_break="any"), "tie-break")
    assert written["slots"]["ad"]["tie_break"] == {"a": "ad_a_weight", "b": "ad_b_weight"}


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_the_best_allocation_and_its_gain(repaired, seed):
    scores = random_scores(seed, 2 + seed % 2, 5)
    p = np.array(list(scores.values()))
    rows = [*fair_rows(scores), *((subset_row(p.shape, range(len(p)), u), 1) for u in range(p.shape[1]))]
    best = -linprog(-np.ones(p.size) / p.shape[1], *zip(*rows, strict=True), bounds=[(0, x) for x in p.ravel()]).fun
    found, _ = repaired(auction(scores), "allocate")
    shared, _ = repaired(auction(scores), "randomize")
    assert float(sum(found.figures["allocation"].values())) == pytest.approx(best, abs=2e-6)
    assert float(found.cost_bound) == pytest.approx((1 - (1 - p).prod(axis=0)).mean() - best, abs=2e-6)
    assert found.figures["gain_over_randomize"] == shared.cost - found.cost >= 0


@pytest.mark.parametrize("seed", seeds(2, 12))
def test_shares_starve_no_task_and_lose_no_more_than_equal_ones(repaired, seed):
    scores = random_scores(seed, 2 + seed % 2, 5)
    p = np.array(list(scores.values()))
    found, written = repaired(auction(scores), "randomize")
    shares = np.array([float(Fraction(each)) for each in written["slots"]["ad"]["randomize"].values()])
    assert shares.min() > 0 and shares @ p.mean(axis=1) >= p.mean() - 1e-4
    assert float(found.cost) == pytest.approx((1 - (1 - p).prod(axis=0)).mean() - shares @ p.mean(axis=1))
    assert "tie_break" not in written["slots"]["ad"]


def test_an_unfair_classifier_gets_no_more_than_the_share_that_makes_it_fair(repaired):
    model = faircert.Model({"x": [0, 0.2], "a": [0, 0.8], "b": [0.5, 0.5]})
    model.slot("ad", [model.classifier(task, scores=task) for task in "ab"], tie_break="uniform")
    model.claim("fair", "ad.a", metric=model.metric("merit", columns={"x": 1}))
    assert repaired(model, "randomize", utility={"a": "5", "b": "1"})[0].figures["shares"] == {"a": 0.25, "b": 0.75}


def test_promised_classifiers_share_evenly_on_every_population(repaired):
    model = faircert.Model()
    for task, stretch in (("a", 1), ("b", 4)):
        model.classifier(task, metric=model.metric(task), stretch=stretch)
        model.claim(task, f"ad.{task}", metric=task)
    model.slot("ad", ["a", "b"], tie_break="any")
    assert repaired(model, "randomize")[1]["slots"]["ad"]["randomize"] == {"a": "0.75", "b": "0.25"}
    assert repair(model, "allocate").refusals["allocate"].status == "not_applicable"


def test_a_whole_slot_is_repaired_in_total_variation(repaired):
    model = faircert.Model({"x": [0, 0.2, 0.5], "a": [0.1, 0.5, 0.9], "b": [0.8, 0.4, 0.3]})
    model.slot("ad", [model.classifier(task, scores=task) for task in "ab"], tie_break="uniform")
    model.claim("fair", "ad", metric=model.metric("merit", columns={"x": 1}))
    assert repaired(model, "allocate")[0].cost <= repaired(model, "randomize")[0].cost


def two_slots(first, second):
    """Someone gets b or d, unless a and c beat them. Ann and Bob must have the same chance."""
    model = faircert.Model({"x": [0, 0], "first": first, "second": second})
    for name, scores in {"a": "first", "b": 0.5, "c": "second", "d": 0.5}.items():
        model.classifier(name, scores=scores)
    model.slot("left", ["a", "b"], tie_break="priority")
    model.slot("right", ["c", "d"], tie_break="priority")
    model.claim("fair", "left.b or right.d", metric=model.metric("merit", columns={"x": 1}), tolerance=0.01)
    return model


def test_slots_that_meet_in_a_claim_are_not_called_impossible():
    # Either slot alone leaves a gap of 1/4, but weights that favour b and d in both close it.
    assert repair(two_slots([1, 0], [1, 0]), "tie-break").refusals["tie-break"].status == "not_found"


def test_one_of_two_slots_may_be_enough(repaired):
    found, _ = repaired(two_slots([1, 0], [0, 0]), "tie-break")
    assert (found.optimum, found.cost_bound) == ("local", None)


def job_and_goods(outcome):
    model = faircert.Model({"x": [0, 0], "wanted": [1, 0.2]})
    model.classifier("goods", scores="wanted")
    model.classifier("job", scores=0.5)
    model.slot("ad", ["goods", "job"], tie_break="priority")
    model.claim("fair", outcome, metric=model.metric("merit", columns={"x": 1}))
    return model


def test_a_task_that_scores_everyone_alike_can_be_randomized(repaired):
    assert repaired(job_and_goods("ad.job"), "randomize")[0].figures["shares"]["job"] > 0


def test_allocate_does_not_make_an_outcome_certain_by_replacing_its_classifier():
    refusal = repair(job_and_goods("ad.job or goods"), "allocate").refusals["allocate"]
    assert refusal.status == "not_applicable" and "replace goods" in refusal.reason


def test_equal_candidates_can_be_thinned(repaired):
    model = faircert.Model({"x": [0, 0], "q": [1, 0.5]})
    outcome = model.classifier("present", scores="q") & model.classifier("screen", scores=0.8)
    model.claim("fair", outcome, metric=model.metric("merit", columns={"x": 1}))
    assert repaired(model, "thinning")[0].cost == Fraction(1, 4)
