"""`quotas`, against trying every easing on every cohort."""

import itertools
import random

import numpy as np
import pytest
from scipy.optimize import linprog
from support import write
from sweeps import seeds

import faircert
from faircert.checker.lottery.easing import least_easing
from faircert.checker.lottery.rules import Proof
from faircert.model.lottery.easing import Limit
from faircert.repairs import repair
from faircert.search.lottery.easing import EasingSearch


def has_fair_lottery(people, size, limits):
    count = len(people["x"])
    cohorts = [
        np.isin(range(count), members)
        for members in itertools.combinations(range(count), size)
        if all(low <= sum(people[name][u] for u in members) <= high for name, (low, high) in limits.items())
    ]
    if not cohorts:
        return False
    chances, pairs = np.array(cohorts, dtype=float).T, list(itertools.permutations(range(count), 2))
    rows, gaps = [chances[u] - chances[v] for u, v in pairs], [abs(people["x"][u] - people["x"][v]) for u, v in pairs]
    return linprog(np.zeros(len(cohorts)), rows, gaps, [np.ones(len(cohorts))], [1]).status == 0


def fewest_seats(people, size, limits):
    for cost in itertools.count():
        for moves in itertools.combinations_with_replacement(itertools.product(limits, "<>"), cost):
            eased = {
                n: (low - moves.count((n, "<")), high + moves.count((n, ">"))) for n, (low, high) in limits.items()
            }
            if has_fair_lottery(people, size, eased):
                return cost


@pytest.mark.parametrize("seed", seeds(6, 24))
def test_the_change_is_the_smallest(repaired, seed):
    source = random.Random(seed)
    people = {name: [1, 0, *(source.randrange(2) for _ in range(4))] for name in "fgh"}
    people["x"] = [source.randrange(4) / 5 for _ in range(6)]
    limits = {name: (seats := source.randint(1, 3), seats) for name in "fgh"}
    model = faircert.Model(people)
    model.cohort("team", 3, quotas=[{"who": name, "min": low, "max": high} for name, (low, high) in limits.items()])
    model.claim("fair", "team", metric=model.metric("merit", columns={"x": 1}))
    found, _ = repaired(model, "quotas")
    assert found.cost == found.cost_bound == fewest_seats(people, 3, limits)


def alike(**cohort):
    model = faircert.Model({"pays": [1, 1, 1, 0, 0, 0], "home": list("aaabbc"), "x": [0] * 6})
    model.cohort("team", **cohort)
    model.claim("fair", "team", metric=model.metric("merit", columns={"x": 1}))
    return model


def test_a_share_stays_a_share(repaired):
    _, written = repaired(alike(size=3, quotas=[{"who": "pays", "min_share": 0.5}]), "quotas")
    assert written["cohorts"]["team"]["quotas"] == [{"who": "pays", "min_share": "0.33"}]


def test_a_quota_for_each_value_moves_as_one(repaired):
    _, written = repaired(alike(size=3, quotas=[{"per": ["home"], "max": 1}]), "quotas")
    assert written["cohorts"]["team"]["quotas"] == [{"per": ["home"], "max": 2}]


def test_a_quota_file_is_rewritten_beside_the_model(repaired, tmp_path):
    quotas = write(tmp_path, "feature,value,min,max,min_flex\npays,1,2,3,0\npays,0,0,3,0\n", "quotas.csv")
    _, written = repaired(alike(size=3, quota_file=str(quotas)), "quotas")
    rewritten = tmp_path / "out" / written["cohorts"]["team"]["quota_file"]
    assert rewritten.read_text() == quotas.read_text().replace("1,2,3", "1,1,3")


def test_a_claim_that_no_lottery_meets_is_beyond_the_quotas():
    model = alike(size=2, quotas=[{"who": "pays", "min": 1}])
    model.classifier("before", scores=0.9)
    model.claim("impact", "team", kind="preferred_impact", groups=["pays"], baseline="before")
    assert repair(model, "quotas").refusals["quotas"].status == "impossible"


def islands(tmp_path, town):
    quotas = write(tmp_path, f"feature,value,min,max,min_flex,max_flex\narea,town,{town}\narea,isle,1,1,1,1\n", "q.csv")
    model = faircert.Model({"area": ["town", "town", "isle"]})
    model.cohort("team", 2, quota_file=str(quotas))
    return model


def test_only_a_limit_with_flex_gives_way(repaired, tmp_path):
    _, written = repaired(islands(tmp_path, "2,2,1,2"), "quotas")
    rewritten = (tmp_path / "out" / written["cohorts"]["team"]["quota_file"]).read_text()
    assert rewritten.splitlines()[1:] == ["area,town,1,2,1,2", "area,isle,1,1,1,1"]


def test_no_repair_exists_within_the_flex(tmp_path):
    refusal = repair(islands(tmp_path, "2,2,2,2"), "quotas").refusals["quotas"]
    assert refusal.status == "impossible" and "min_flex" in refusal.reason


def test_the_seated_keep_their_seats(repaired):
    model = faircert.Model({"kept": [1, 1, 0, 0], "young": [0, 0, 1, 1]})
    model.cohort("team", 3, seated="kept", quotas=[{"who": "young", "min": 2}])
    found, written = repaired(model, "quotas")
    assert found.cost == 1 and written["cohorts"]["team"] == {
        "size": 3,
        "seated": "kept",
        "quotas": [{"who": "young", "min": 1}],
    }


def test_the_checker_rejects_a_bound_from_a_branch_that_is_not_refuted():
    (question,) = alike(size=3, quotas=[{"who": "pays", "min": 3}])._system.questions
    limits = [Limit("min", 3, question.quotas, 3)]
    search = EasingSearch(question, limits)
    assert least_easing(question, limits, search.rule_out(1)) == 2 and search.rule_out(2) is None
    with pytest.raises(faircert.Rejected):
        least_easing(question, limits, [Proof()])
