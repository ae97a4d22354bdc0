"""Chances with a proved error, against exact ones and against draws; and verdicts that allow for the error."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from second_checker import confirmed
from selection import hat, literal
from sweeps import seeds

import faircert
from faircert.model.cohorts import DrawRequest
from faircert.model.selection import stages
from faircert.model.selection.lotteries import arithmetic, bulk, chain, counts, integral

RESERVE, OPEN = {"who": "a == 1"}, {}


def pool_of(rows, rules):
    lottery = hat.model(rows, x=rules)._system.cohorts["x"]
    return lottery.pool(lottery.eligible)[0]


def assert_encloses(found, pool, most):
    exact = counts.by_counts(pool, chain.Budget(exact=True, unlimited=True))
    assert max(abs(a - b) for a, b in zip(found.by_type, exact.by_type, strict=True)) <= found.error <= most
    assert all(abs(a - b) <= 100 * found.error for a, b in zip(found.seats, exact.seats, strict=True))


def families(rng, count, sizes=(1, 1, 2, 3), tiers=2):
    homes = [{"a": rng.randint(0, 1), "r": rng.randrange(tiers), "home": home, "t": 1} for home in range(count)]
    return [home for home in homes for _ in range(rng.choice(sizes))]


@pytest.mark.parametrize("seed", seeds(10, 30))
def test_sums_in_floats_enclose_the_exact_chances(seed, monkeypatch):
    monkeypatch.setattr(bulk, "_LEAST_ROOM", 0)
    monkeypatch.setattr(bulk, "_FEWEST_TYPES", 2)
    rng = random.Random(seed)
    rows = families(rng, 14, rng.choice([(1, 1, 2, 3), (1, 2), (2, 3), (1,)]), rng.randint(1, 2))
    rounds = [RESERVE | {"size": rng.randint(1, 5)}, {"size": rng.randint(4, 9)}]
    rng.shuffle(rounds)
    rules = {"size": sum(each["size"] for each in rounds), "rounds": rounds, "together": ["home"], "rank": ["r"]}
    rules |= {"redraw": rng.random() < 0.3, "overflow": rng.random() < 0.3, "tickets": rng.choice(["1", "1 + a / 2"])}
    pool = pool_of(rows, rules)
    assert_encloses(counts.by_counts(pool, chain.Budget(exact=False)), pool, 1e-7)


@pytest.mark.parametrize("seed", seeds(10, 20))
def test_the_integral_encloses_the_exact_chances(seed):
    rng = random.Random(seed)
    rows = [row | {"t": rng.choice(["1", "7/2", "256"])} for row in families(rng, 14, (1,) if seed % 4 else (1, 2))]
    rules = {"size": rng.randint(4, 12), "tickets": "t", **rng.choice([{}, {"rank": ["r"]}])}
    if seed % 4 == 0:
        rules |= {"together": ["home"], "overflow": True}
    elif seed % 4 > 1:
        rounds = [RESERVE | {"size": 3}, {"who": "a == 0", "size": 1}][: seed % 4 - 1]
        rules["rounds"] = [*rounds, {"size": rules["size"] - sum(each["size"] for each in rounds)}]
    pool = pool_of(rows, rules)
    assert integral.applies(pool)
    assert_encloses(integral.by_integral(pool), pool, 1e-10)


def test_the_exponential_keeps_to_its_bound():
    x = np.concatenate([np.geomspace(1e-30, 64, 500), np.linspace(0.1, 64, 500)])
    assert (np.abs(arithmetic.expm1(x) / np.expm1(x) - 1) <= 24 * (1 + x) * 2.0**-53).all()


@pytest.mark.parametrize(
    ("rounds", "redraw", "seats"),
    [([20_000, 65_000], True, 33_495), ([65_000, 20_000], True, 38_835), ([20_000, 65_000], False, 24_630)],
)
def test_the_order_of_two_rounds_moves_thousands_of_seats(rounds, redraw, seats):
    model = faircert.Model({"a": (np.arange(192_917) < 55_900).astype(int)})
    rounds = [(RESERVE if size == 20_000 else OPEN) | {"size": size} for size in rounds]
    model.cohort("x", 85_000, mechanism="lottery", rounds=rounds, redraw=redraw)
    model.claim("fair", "x", kind="parity", groups=["a"])
    chances = model._system.cohorts["x"].known_chances
    assert round(chances.values.at(0) * 55_900) == seats and chances.error < 1e-8


def race(claim, **rules):
    rows = [{"t": 2 ** (u % 9), "a": u // 9 % 2, "ok": int(u >= 18)} for u in range(900)]
    model = hat.model(rows, {"fair": claim}, x={"size": 60, "tickets": "t", "eligible": "ok"}, **rules)
    model.metric("tickets", categories={"t": 1, "ok": 1})
    model.metric("near", columns={"t": 0.0001}, categories={"ok": 1})
    return model


@pytest.mark.parametrize(
    ("claim", "verdict"),
    [
        ({"outcome": "x", "metric": "tickets"}, "proved"),
        ({"outcome": "x or y", "metric": "tickets"}, "proved"),
        ({"outcome": "x and not z", "metric": "tickets"}, "proved"),
        ({"outcome": "x", "metric": "near"}, "refuted"),
        ({"outcome": "x", "kind": "parity", "groups": ["a"]}, "proved"),
        ({"outcome": "x or y", "kind": "parity", "groups": ["a"]}, "proved"),
        ({"outcome": "x", "kind": "parity", "groups": ["t"], "min_ratio": 0.8}, "refuted"),
        ({"outcome": "z", "among": "x", "kind": "parity", "groups": ["t"], "tolerance": 0.01}, "proved"),
        ({"outcome": "z", "among": "x", "kind": "parity", "groups": ["t"]}, "unknown"),
        ({"outcome": "x", "kind": "preferred_impact", "groups": ["a"], "baseline": "z"}, "proved"),
    ],
)
def test_verdicts_allow_for_the_error(claim, verdict, monkeypatch):
    monkeypatch.setattr("faircert.api.recheck.SECONDS", 0.05)
    found = literal.verified(race(claim, y={"size": 40, "tickets": "t + 1"}, z={"size": 30, "from": "x"}))
    assert found.verdict == verdict and 0 < found.figures["chances_error"] < 1e-7


@pytest.mark.parametrize("metric", ["tickets", "near"])
def test_the_second_checker_has_its_own_enclosure(metric):
    confirmed(faircert.check(race({"outcome": "x", "metric": metric})))


def test_a_claim_within_the_error_of_its_limit_is_unknown():
    chances = faircert.check(race({"outcome": "x", "metric": "tickets"})).claims["fair"].chances
    gap = max(chances.values()) - min(each for each in chances.values() if each)
    for claim in ({"metric": "tickets", "stretch": 0}, {"kind": "parity", "groups": ["t"]}):
        found = literal.verified(race({"outcome": "x", "where": "ok", "tolerance": gap, **claim}))
        assert found.verdict == "unknown" and "too close" in found.reason


def test_many_draws_agree_with_the_certified_chances(monkeypatch):
    monkeypatch.setattr(chain, "_MOST_EXACT_WORK", 0)
    rows = families(random.Random(0), 90)
    rounds = [RESERVE | {"size": 8}, {"size": 32}]
    lottery = hat.model(
        rows, x={"size": 40, "rounds": rounds, "together": ["home"], "tickets": "1 + a"}
    )._system.cohorts["x"]
    assert lottery.known_chances.error
    wins = np.bincount(
        [u for seed in range(600) for u in lottery.draw(DrawRequest(str(seed))).selected], minlength=len(rows)
    )
    for kind in np.unique(lottery.types):
        members = lottery.types == kind
        chance = float(lottery.known_chances.values.at(int(members.argmax())))
        assert abs(wins[members].mean() / 600 - chance) < 4 * math.sqrt(3 * chance * (1 - chance) / 600 / members.sum())


def test_a_large_shortlist_by_lot_and_then_a_ranking_is_exact():
    rows = [{"a": u % 2, "r": -u} for u in range(300)]
    model = hat.model(rows, x={"size": 30}, y={"size": 5, "rank": ["r"], "from": "x"})
    chances = model._system.cohorts["y"].known_chances.values
    for u in (0, 5, 40, 270, 274, 275, 299):
        ways = sum(math.comb(u, ahead) * math.comb(299 - u, 29 - ahead) for ahead in range(5))
        assert chances.at(u) == Fraction(ways, math.comb(300, 30))


def test_only_a_claim_with_confidence_rests_on_simulation(monkeypatch):
    monkeypatch.setattr("faircert.model.selection.simulation._MOST_DRAWS", 2000)
    monkeypatch.setattr("faircert.model.selection.lotteries.orders._MOST_PARTIES", 10)
    rows = [{"a": int(u % 5 == 0), "home": u // 2, "t": 1 + 9 * (u < 200)} for u in range(400)]
    rules = {"size": 150, "tickets": "t", "together": ["home"], "rounds": [RESERVE | {"size": 10}, {"size": 140}]}
    parity = {"outcome": "x", "kind": "parity", "groups": ["t"]}
    claims = {
        "plain": parity,
        "among": parity | {"among": "x"},
        "close": parity | {"confidence": 0.95, "tolerance": 0.1},
    }
    result = faircert.check(hat.model(rows, claims | {"far": claims["close"] | {"tolerance": 0.9}}, x=rules))
    assert (
        result.claims["plain"].verdict == "unknown" and "members of one party differ" in result.claims["plain"].reason
    )
    assert result.claims["among"].reason == result.claims["plain"].reason
    found = [(result.claims[name].verdict, result.claims[name].evidence) for name in ("close", "far")]
    assert found == [("refuted", "statistical"), ("proved", "statistical")]
    assert result.claims["far"].figures["simulated_draws"] == 2000


@pytest.mark.parametrize("reserved", [0, 60, 140])
def test_the_integral_and_the_sum_agree_beyond_exact_reach(reserved, monkeypatch):
    monkeypatch.setattr("faircert.files.context._SECONDS_FOR_A_WARNING", 0)
    rows = [{"a": int(u % 3 == 0), "t": 1 + 40 * (u % 12 == 0)} for u in range(900)]
    pool = pool_of(
        rows, {"size": 150, "tickets": "t", "rounds": [RESERVE | {"size": reserved}, {"size": 150 - reserved}]}
    )
    first, second = integral.by_integral(pool), counts.by_counts(pool, chain.Budget(exact=False))
    gap = max(abs(a - b) for a, b in zip(first.by_type, second.by_type, strict=True))
    assert gap <= first.error + second.error < 1e-7


@pytest.mark.parametrize("seed", seeds(3, 6))
@pytest.mark.parametrize("second", [{"tickets": "t", "rank": ["r"]}, {"rounds": [RESERVE | {"size": 1}, {"size": 2}]}])
def test_a_second_stage_in_floats_encloses_the_exact_chances(seed, second, monkeypatch):
    for name, value in [("_SMALL_SAMPLE", 0), ("_MOST_EXACT_WORK", 0), ("_NEGLIGIBLE", Fraction(1, 500))]:
        monkeypatch.setattr(stages, name, value)
    rng = random.Random(seed)
    rows = [{"a": u % 2, "r": int(rng.random() < 0.2), "t": rng.choice([0, 1, 1, 50, 10**9])} for u in range(14)]
    first, rules = {"size": rng.randint(5, 9)}, {"size": 3, "from": "x", **second}
    found, exact = (
        hat.model(rows, x=first, y=rules | {"exact": exact})._system.cohorts["y"].known_chances
        for exact in (False, True)
    )
    assert not exact.error
    assert 0 < found.error <= (1e-9 if "tickets" in second else 0.02)
    assert ((found.low <= exact.values) & (exact.values <= found.high)).all()


@pytest.mark.parametrize("seed", seeds(10, 20))
def test_a_ranking_of_a_ranked_cohort_agrees_with_the_sum_over_its_results(seed):
    rng = random.Random(seed)
    rows = [{"a": u % 2, "r": u % 3, "s": rng.randrange(4), "ok": int(rng.random() < 0.8)} for u in range(11)]
    second = {"size": rng.randint(1, 6), "from": "x", "rank": ["s"], "eligible": "ok"}
    cohort = hat.model(rows, x={"size": rng.randint(1, 12), "rank": ["r"]}, y=second)._system.cohorts["y"]
    assert cohort.known_chances.values.equals(stages.in_all([cohort]).values).all()
