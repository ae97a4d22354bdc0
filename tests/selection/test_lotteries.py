"""Lotteries on small pools, against a walk over every order."""

import itertools
import random
from collections import Counter
from fractions import Fraction

import pytest
from second_checker import confirmed
from selection import hat, literal
from sweeps import seeds

import faircert
from faircert.model.selection.lotteries.orders import EveryOrder


def values(model, name):
    chances = model._system.cohorts[name].known_chances
    assert not chances.error
    return chances.values.spread(len(model._system.people)).tolist()


@pytest.mark.parametrize("seed", seeds(120, 120))
def test_chances_agree_with_every_order(seed):
    rng = random.Random(seed)
    rows = hat.random_rows(rng, rng.choice([3, 4, 5, 5, 5, 6]))
    rules = hat.random_rules(rng, rows)
    model, expected = hat.model(rows, draw=rules), hat.cohorts(rows, rules)
    assert values(model, "draw") == hat.chances(expected, len(rows))
    if seats := model._system.cohorts["draw"].known_chances.seats:
        assert sum(each.seats for each in seats) == sum(len(seated) * p for seated, p in expected.items())


@pytest.mark.parametrize("seed", seeds(15, 30))
def test_the_two_exact_methods_agree_on_larger_pools(seed):
    rng = random.Random(seed)
    rows = [row | {"r": row["r"] // 2, "t": rng.choice("112")} for row in hat.random_rows(rng, 9)]
    for row, other in itertools.combinations(rows, 2):
        if row["home"] == other["home"] != "":
            other.update(a=row["a"], b=row["b"])
    rules = hat.random_rules(rng, rows)
    rules.pop("arrivals", None)
    model = hat.model(rows, draw=rules)
    lottery = model._system.cohorts["draw"]
    pool, type_of = lottery.pool(lottery.eligible)
    found = EveryOrder(pool).chances()
    assert values(model, "draw") == [[*found.by_type, 0][kind] for kind in type_of]
    assert all(each.seats == seats for each, seats in zip(lottery.known_chances.seats, found.seats, strict=False))


@pytest.mark.parametrize("seed", seeds(10, 20))
def test_a_draw_has_exactly_the_distribution_of_the_rules(seed):
    rng = random.Random(seed)
    rows = hat.random_rows(rng, 4)
    rules = hat.random_rules(rng, rows)
    if rules.get("redraw"):
        rules.pop("tickets", None)
        rules.pop("arrivals", None)
        rules["rounds"] = [{"who": "a == 1", "size": 1}, {"size": rules["size"] - 1}]
    lottery = hat.model(rows, draw=rules)._system.cohorts["draw"]
    found = {frozenset(seated): chance for seated, chance in literal.every_draw(literal.drawn_by(lottery)).items()}
    assert found == {seated: chance for seated, chance in hat.cohorts(rows, rules).items() if chance}


@pytest.mark.parametrize("seed", seeds(10, 30))
def test_the_second_checker_confirms_chances_and_draws(seed):
    rng = random.Random(seed)
    rows = hat.random_rows(rng, rng.choice([5, 8]))
    first, second = hat.random_rules(rng, rows), hat.random_rules(rng, rows)
    model = hat.model(rows, x=first, **({"y": second | {"from": "x"}} if len(rows) == 5 else {}))
    confirmed(faircert.check(model))
    for name, order in itertools.product(model._system.cohorts, (False, True)):
        confirmed(faircert.draw(model, name, seed=str(seed), allow_unfair=True, order=order))


def stages(rng, count):
    rows = hat.random_rows(rng, count)
    first, second, third = (hat.random_rules(rng, rows) for _ in range(3))
    if rng.random() < 0.4:
        first = {"size": count - 1, **rng.choice([{}, {"rank": ["r"]}, {"eligible": "ok"}])}
        second = {"size": rng.randint(1, 2), **rng.choice([{}, {"rank": ["r"]}, {"rank": ["r"], "eligible": "ok"}])}
    return rows, first, second, third


@pytest.mark.parametrize("seed", seeds(8, 30))
def test_cohorts_drawn_from_another_have_their_joint_distribution(seed):
    rng = random.Random(seed)
    rows, first, second, third = stages(rng, rng.choice([4, 5]))
    parent = rng.choice("xy")
    joint = Counter()
    for x, p in hat.cohorts(rows, first).items():
        for y, q in hat.cohorts(rows, second, x).items():
            for z, r in hat.cohorts(rows, third, x if parent == "x" else y).items():
                joint[x, y, z] += p * q * r
    outcomes = {
        "y": lambda x, y, z: y,
        "z": lambda x, y, z: z,
        "x and not y": lambda x, y, z: x and not y,
        "y or z": lambda x, y, z: y or z,
        "y and z": lambda x, y, z: y and z,
        "xor(x, y, z)": lambda x, y, z: x ^ y ^ z,
    }
    claims = {f"c{i}": {"outcome": outcome, "metric": "alike"} for i, outcome in enumerate(outcomes)}
    model = hat.model(rows, claims, z=third | {"from": parent}, x=first, y=second | {"from": "x"})
    result = faircert.check(model)
    for name, outcome in zip(claims, outcomes, strict=True):
        expected = [
            sum(p for sets, p in joint.items() if outcomes[outcome](*(u in each for each in sets)))
            for u in range(len(rows))
        ]
        claim = result.claims[name]._question.claim
        assert claim.event().chances().spread(len(rows)).tolist() == expected
        pairs = itertools.product(range(len(rows)), repeat=2)
        assert result.claims[name].excess == max(
            expected[u] - expected[v] for u, v in pairs if rows[u]["a"] == rows[v]["a"]
        )
    confirmed(result)


@pytest.mark.parametrize("method", literal.ON_SCORES)
def test_a_lottery_may_be_drawn_from_a_mechanism_on_scores(method):
    scores = [Fraction(1, 2), Fraction(1, 2), Fraction(1, 5), 1, 0]
    rows = [{"a": u % 2, "r": u // 3, "t": 1 + u // 2, "p": str(p)} for u, p in enumerate(scores)]
    rules = {"size": 2, "tickets": "t", "rank": ["r"]}
    model = hat.model(rows, hired=rules | {"from": "team"})
    model.classifier("screen", scores="p")
    literal.add_team(model, method, 3)
    expected = Counter()
    for team, p in literal.cohorts(method, range(5), scores, 3).items():
        expected.update({seated: p * q for seated, q in hat.cohorts(rows, rules, team).items()})
    assert values(model, "hired") == hat.chances(expected, 5)


def test_rates_among_a_shortlist_allow_for_the_cohort_drawn_from_it():
    rows = [{"a": a, "r": r} for a, r in [(0, 0), (0, 1), (1, 2)]]
    claims = {"fair": {"outcome": "hired", "kind": "parity", "groups": ["a"], "among": "shortlist"}}
    model = hat.model(rows, claims, shortlist={"size": 2}, hired={"size": 1, "rank": ["r"], "from": "shortlist"})
    claim = literal.verified(model)
    assert [each["rate"] for each in claim.rates["groups"]] == [Fraction(1, 4), 1]
    assert claim.figures["cohorts"]["hired"]["chances"] == {"1": 0, "2": Fraction(1, 3), "3": Fraction(2, 3)}


def test_with_fewer_people_than_seats_all_get_one_and_no_tickets_is_no_chance():
    rows = [{"a": a, "t": t} for a, t in [(0, 1), (0, 5), (1, 0)]]
    claim = literal.verified(
        hat.model(rows, {"fair": {"outcome": "x", "metric": "alike"}}, x={"size": 9, "tickets": "t"})
    )
    assert (claim.verdict, claim.chances) == ("proved", {"1": 1, "2": 1, "3": 0})
    assert any("'3' has no chance in lottery x" in each for each in claim._finding.notices)


@pytest.mark.parametrize("seed", ["a", "b", "c"])
def test_top_k_draws_the_same_people_as_a_lottery_with_a_rank(seed):
    rows = [{"a": u % 2, "r": u % 3} for u in range(30)]
    lottery, top_k = (
        hat.model(rows, x={"size": 14, "rank": ["r"], "mechanism": each}) for each in ("lottery", "top_k")
    )
    draws = [
        faircert.draw(each, "x", seed=seed, allow_unfair=True, order=order).selected
        for each in (lottery, top_k)
        for order in (False, True)
    ]
    assert all(each == draws[0] for each in draws)


@pytest.mark.parametrize(
    ("rules", "message"),
    [
        ({"tickets": "t - 2"}, r"tickets: a negative number of tickets, -1, .* row 1"),
        ({"tickets": "gap"}, r"tickets: column 'gap' has no value for row 2"),
        ({"rounds": [{"size": 1}]}, r"rounds: the rounds' sizes add up to 1, and the cohort's size is 2"),
        ({"rounds": [{"size": 3}, {"size": -1}]}, r"rounds: entry 2: size: a round cannot have -1 seats"),
        ({"together": ["home"]}, r"together: a party of 3 is larger than the cohort's size of 2 for row 1"),
        ({"from": "x"}, r"cohorts.x: from: the cohorts form a cycle: x from x"),
        ({"from": "y"}, r"from: the cohorts form a cycle: x from y from x"),
        ({"from": "panle"}, r"from: unknown cohort 'panle'. Did you mean 'panel'"),
        ({"from": "panel"}, r"from: cohort panel asks whether a fair way to select exists"),
        ({"seated": "a"}, r"takes no seated"),
        ({"mechanism": "top_k", "rank": ["t"], "tickets": "t"}, r"top_k takes no tickets"),
    ],
)
def test_bad_rules_name_the_row_or_the_key(rules, message):
    rows = [{"a": u % 2, "t": u + 1, "gap": "" if u == 1 else 1, "home": u // 3} for u in range(4)]
    model = hat.model(rows, x={"size": 2, **rules}, y={"size": 1, "from": "x"})
    model.cohort("panel", 2)
    with pytest.raises(faircert.InputError, match=message):
        faircert.check(model)
