"""Slots with too many tasks to try every set of them, and the methods that take over."""

import itertools
import math
import random
from fractions import Fraction as F
from types import SimpleNamespace

import pytest
from individual.test_known_answers import answer, on_a_line, universal
from second_checker import confirmed
from sweeps import seeds

import faircert
from faircert.core import clock
from faircert.model import circuit, contests, wins
from faircert.model.individual import claim as individual
from faircert.search.individual import wide

RULES = ["priority", "uniform", "weighted", "randomize"]


def add_slot(model, tasks, rule, weights=()):
    if rule in ("weighted", "randomize"):
        given = dict(zip(map(str, tasks), weights, strict=True))
        return model.slot("slot", tasks, **{"tie_break" if rule == "weighted" else rule: given})
    return model.slot("slot", tasks, tie_break=rule)


def results_by_enumeration(rule, scores, weights):
    """Each task's chance to win, and last the chance that none does."""
    won = [F(0)] * len(scores)
    for answers in itertools.product((0, 1), repeat=len(scores)):
        chance = math.prod(p if yes else 1 - p for p, yes in zip(scores, answers, strict=True))
        said_yes = [task for task, yes in enumerate(answers) if yes]
        for task in said_yes:
            won[task] += (
                chance
                * {
                    "priority": task == said_yes[0],
                    "uniform": F(1, len(said_yes)),
                    "weighted": weights[task] / sum(weights[each] for each in said_yes),
                    "randomize": weights[task],
                }[rule]
            )
    return [*won, 1 - sum(won)]


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", seeds(1, 3))
@pytest.mark.usefixtures("brief_recheck")
def test_known_tasks_win_as_enumeration_says(rule, seed, monkeypatch):
    monkeypatch.setattr(wins, "_ENTRIES_AT_ONCE", 200)
    rng, count, people = random.Random(seed), 7, range(3)
    scores = [[F(rng.randint(0, 4), 4) for _ in people] for _ in range(count)]
    choices = [[F(n, 21)] * 3 for n in (1, 2, 3)] + [[F(rng.randint(1, 3), 21) for _ in people] for _ in range(2)]
    weights = [rng.choice(choices) for _ in range(count)]
    model = on_a_line(0, 0, 0)
    tasks = [model.classifier(f"c{index}", scores=each) for index, each in enumerate(scores)]
    formulas = [" + ".join(f"{w} * (id == 'p{u}')" for u, w in enumerate(each)) for each in weights]
    slot = add_slot(model, tasks, rule, formulas)
    results = [results_by_enumeration(rule, [p[u] for p in scores], [w[u] for w in weights]) for u in people]

    variation = max(sum(abs(a - b) for a, b in zip(u, v, strict=True)) / 2 for u in results for v in results)
    assert answer(model, slot).excess == answer(model, slot, "smt").excess == variation
    for outcome, chances in [
        ("xor(slot.c1, slot.c4 or slot.c1, slot.c6)", [won[4] + won[6] for won in results]),
        ("c2 and not slot.c2", [scores[2][u] - results[u][2] for u in people]),
    ]:
        assert answer(model, outcome).excess == max(chances) - min(chances)


@pytest.mark.usefixtures("brief_recheck")
def test_twenty_weighted_tasks_share_the_slot_by_weight():
    model = on_a_line(0, 0)
    tasks = [model.classifier(f"c{index}", scores="id == 'p0'") for index in range(20)]
    slot = add_slot(model, tasks, "weighted", range(1, 21))
    assert answer(model, slot["c6"]).excess == F(7, 210)
    assert answer(model, slot).excess == 1


@pytest.mark.parametrize("people", [(), (0, "0.1", "0.35")])
@pytest.mark.parametrize("rule", ["priority", "randomize"])
@pytest.mark.parametrize("seed", seeds(1, 4))
def test_a_chain_of_tasks_agrees_with_trying_every_set(people, rule, seed, monkeypatch):
    def figures(few_events):
        monkeypatch.setattr(individual, "_FEW_EVENTS", few_events)
        rng, model = random.Random(seed), on_a_line(*people) if people else universal()
        tasks = [
            model.classifier(f"c{index}", metric="m", min=F(rng.randint(0, 3), 8), max=F(rng.randint(3, 8), 8))
            for index in range(4)
        ]
        tasks.insert(seed, model.classifier("known", scores="x" if people else "1/3"))
        slot = add_slot(model, tasks, rule, [F(rng.randint(0, 4), 20) for _ in tasks])
        claim = answer(model, slot, stretch="0.1", tolerance=F(seed % 2, 100))
        return claim.verdict, claim.excess, claim.excess_bound, claim.stretch, claim.stretch_bound

    assert figures(0) == figures(2**10)


def test_randomizing_among_thirty_unlike_tasks_is_fair():
    model = universal()
    tasks = [model.classifier(f"c{index}", metric="m") for index in range(30)]
    claim = answer(model, add_slot(model, tasks, "randomize", [F(n, 500) for n in range(1, 31)]))
    assert (claim.verdict, claim.evidence, claim.stretch) == ("proved", "checked", F(465, 500))


def test_priority_among_thirty_tasks_is_an_or_at_worst():
    model = on_a_line(0, "0.01")
    tasks = [model.classifier(f"c{index}", metric="m", max="0.01") for index in range(30)]
    claim = answer(model, add_slot(model, tasks, "priority"))
    assert claim.excess == claim.excess_bound == 1 - F(99, 100) ** 30 - F(1, 100)


@pytest.mark.parametrize("people", [(), (0, "0.05")])
def test_a_slot_too_wide_to_settle_is_still_refuted(people, monkeypatch):
    # The search is brief by the clock, which must not depend on the machine.
    monkeypatch.setattr(clock, "time", SimpleNamespace(monotonic=itertools.count(0, 1e-4).__next__))
    model = on_a_line(*people) if people else universal()
    tasks = [model.classifier(f"c{index}", metric="m", max=F(20 + index, 40)) for index in range(16)]
    model.claim("claim", add_slot(model, tasks, "any"), metric="m")
    result = faircert.check(model)
    assert result.verdict == faircert.verify(model, result.certificate).verdict == "refuted"


def test_an_open_tie_break_is_not_called_the_same_for_everyone():
    model = on_a_line(0, "0.5")
    model.claim("claim", add_slot(model, [model.classifier(name, scores=1) for name in "ab"], "any"), metric="m")
    assert faircert.check(model, strict=True).claims["claim"].excess == F(1, 2)


def contest(seed, count, rule, people):
    rng, model = random.Random(seed), on_a_line(*people) if people else universal()
    varies = bool(people) and seed % 3 == 0

    def number(low, high, unit):
        return f"{F(rng.randint(low, high), unit)}" + f" * (1 + (id == 'p{rng.randrange(2)}')) / 2" * varies

    tasks = [
        model.classifier(
            f"c{index}", metric="m", min=number(0, 2, 8), max=F(rng.randint(3, 8), 8), stretch=F(rng.randint(1, 9), 8)
        )
        for index in range(count)
    ]
    terms = {str(task): number(1, count, 1) for task in tasks}
    if rule == "bids":
        return model, model.slot("slot", tasks, bids=terms, positions=1 + seed % 2), varies
    return model, model.slot("slot", tasks, tie_break=terms), varies


@pytest.mark.parametrize("people", [(), (0, "0.1", "0.35")])
@pytest.mark.parametrize("rule", ["weights", "bids"])
@pytest.mark.parametrize("seed", seeds(2, 2))
def test_the_bounds_on_a_contest_enclose_what_all_corners_give(people, rule, seed, monkeypatch):
    def answers():
        for is_whole in (False, True):
            model, slot, varies = contest(seed, 3, rule, people)
            model.claim("claim", slot if is_whole else slot["c1"], metric="m", stretch="0.1")
            yield faircert.check(model).claims["claim"], varies or is_whole or rule == "bids"

    exact = list(answers())
    monkeypatch.setattr(contests, "FEWEST_TASKS", 2)
    monkeypatch.setattr(circuit, "_MOST_VARYING", 0)
    monkeypatch.setattr(wide, "MOST_UNLIKE", 0)
    for (true, _), (found, is_loose) in zip(exact, answers(), strict=True):
        value = true.excess if people else true.stretch
        low, high = (
            (found.excess, found.excess_bound) if people else (found.stretch, found.stretch_bound or found.stretch)
        )
        assert found.verdict == true.verdict and low <= value <= high
        assert is_loose or low == high


@pytest.mark.parametrize("people", [(), (0, "0.1", "0.35")])
@pytest.mark.parametrize("is_whole", [False, True])
def test_twenty_unlike_weighted_tasks_reach_a_checked_verdict(people, is_whole):
    for stretch, verdict in (("0.01", "refuted"), (10, "proved")):
        model, slot, _ = contest(1, 20, "weights", people)
        model.claim("claim", slot if is_whole else slot["c1"], metric="m", stretch=stretch)
        claim = faircert.check(model).claims["claim"]
        assert (claim.verdict, claim.evidence) == (verdict, "checked")


@pytest.mark.parametrize(("seed", "rule", "people"), [(1, "weights", ()), (3, "bids", (0, "0.1"))])
def test_the_second_checker_confirms_proofs_on_a_contest(seed, rule, people):
    model, slot, varies = contest(seed, 8, rule, people)
    model.claim("claim", slot["c1"] if varies else slot, metric="m", stretch=10)
    assert confirmed(faircert.check(model)).verdict == "proved"
