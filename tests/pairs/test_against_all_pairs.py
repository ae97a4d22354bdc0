"""The sweep against an exact look at every pair, on tables built to be full of ties and near ties."""

import itertools
import random
from fractions import Fraction

import numpy as np
import pytest
from gmpy2 import mpq
from sweeps import seeds

import faircert
from faircert.checker.individual.gaps import Freedom, gap_bound
from faircert.checker.individual.sweep import design, sweep
from faircert.model.classifiers import Promised
from faircert.pairs import envelope, kernel, screen, ties, tree, walk

TINY = Fraction(1, 10**19)
SCORES = [
    "clip(x + y - 0.4, 0, 1)",
    "clip(x - 0.5 * y, 0, 1)",
    "clip(0.6 * x + 0.8 * y, 0, 1)",
    "clip(x, 0, 1)",
    "clip(x + y + dust, 0, 1)",
    "clip(x + dust, 0, 1)",
    "clip(abs(x - 0.2) + abs(y - 0.3), 0, 1)",
    "clip(x * y + 0.3 * z * z, 0, 1)",
    "clip(2 * x * (1 - x) + 0.2 * y, 0, 1)",
    "clip(x + 0.1 * (team == 'a'), 0, 1)",
    "clip(x + 0.25 * (y > 0.25), 0, 1)",
    "clip(x / (1 + abs(y)), 0, 1)",
    "x > 0.25",
    "team == 'a'",
    "noise",
    "0.5 + dust",
]


@pytest.fixture(autouse=True)
def deep_trees(monkeypatch):
    """Send a few dozen people down every path that a million take."""
    for module, name, value in [
        (tree, "FEW", 4),
        (tree, "LEAF", 3),
        (walk, "PEOPLE_PER_TASK", 16),
        (walk, "_BLOCKS_PER_TASK", 2),
        (walk, "BLOCKS_AT_ONCE", 32),
        (walk, "PAIRS_AT_ONCE", 512),
        (walk, "_LOCAL_STEPS", 0),
        (walk, "_DRAWS", 1),
        (screen, "STRIP", 7),
        (screen, "_CODES", 2),
        (ties, "FEWEST_TIES", 1),
        (envelope, "_SCOUTS", 2),
        (design, "_MANY_TYPES", 0),
        (design, "_STEPS", 16),
        (design, "_MOST_DISTANCES", 500),
    ]:
        monkeypatch.setattr(module, name, value)


@pytest.fixture(params=["blocks", "screen"])
def either_way(request, monkeypatch):
    cost = {"blocks": 0, "screen": np.inf}[request.param]
    monkeypatch.setattr(walk, "_cost_of_blocks", lambda problem, batch, cutoff: cost if len(batch.a) else 0)


def random_table(rng, count):
    draw = rng.choice(
        [
            lambda: Fraction(rng.randrange(5), 8),
            lambda: Fraction(rng.randrange(50), 100),
            lambda: Fraction(str(rng.random() / 2)),
            lambda: Fraction(str(rng.random() / 2)),
            lambda: Fraction(rng.randrange(3), 4) + rng.randrange(3) * TINY,
            lambda: Fraction(str(rng.random() / 2)) + rng.choice([0, 0, 0, 2, 10**15, 10**400]),
            lambda: Fraction(rng.randrange(1, 50), rng.randrange(50, 10**6 if rng.random() < 0.3 else 99)),
        ]
    )
    return [
        {
            "id": f"p{person}",
            **{column: str(draw()) for column in "xyz"},
            "team": rng.choice("aabc"),
            "noise": rng.randrange(101) / 100,
            "dust": str(rng.randrange(3) * TINY),
        }
        for person in range(count)
    ]


def add_metric(model, rng, name, count):
    if rng.random() < 0.12:
        pairs = rng.sample(list(itertools.combinations(range(2 * count // 3), 2)), count // 2)
        return model.metric(name, pairs=[[f"p{u}", f"p{v}", rng.randrange(11) / 10] for u, v in pairs])
    weight = rng.choice([1, 1, 1, 1, 0.5, 4, "1e-30", "1e40"])
    keys = {"columns": dict.fromkeys("xyz"[: rng.randint(1, 3)], weight), "norm": rng.choice(["l1", "l1", "l2", "max"])}
    if rng.random() < 0.3:
        keys["categories"] = {"team": rng.choice([0.1, 0.1, 1])}
    return model.metric(name, **keys)


def random_claim(rng, count, add_outcome):
    model = faircert.Model(random_table(rng, count))
    metrics = [add_metric(model, rng, name, count) for name in "mn"]
    model.claim(
        "fair",
        add_outcome(model, rng),
        metric=rng.choice(["m", "m", "m", dict.fromkeys(metrics, 0.5), {"m": 1, "n": 0.25}]),
        stretch=rng.choice([1, 1, 1, 1, 1, str(1 - TINY), 0.5, 2, 3, 0, "1e400"]),
        tolerance=rng.choice([0, 0, 0, str(TINY), 0.1, 0.25]),
        **({"where": "team != 'c'"} if rng.random() < 0.2 else {}),
    )
    return model._system.questions[0]


def all_distances(metric, count):
    everyone = np.arange(count)
    measures = metric.measure(everyone.repeat(count), np.tile(everyone, count)).tolist()
    flat = [metric.from_measure(measure) for measure in measures]
    return [flat[start : start + count] for start in range(0, count * count, count)]


def assert_sweep_is_exact(claim, gap):
    distances = [(weight, all_distances(metric, len(claim.people))) for metric, weight in claim.lipschitz.weights]

    def excess(u, v):
        distance = sum((weight * table[u][v] for weight, table in distances), mpq(0))
        return gap(u, v) - claim.lipschitz.stretch * distance - claim.lipschitz.tolerance

    worst = sweep(claim, None)
    assert worst.excess == max(0, *itertools.starmap(excess, itertools.permutations(claim.rows.tolist(), 2)))
    for incumbent in (worst.excess * mpq(1, 2), worst.excess) if worst.pair and len(claim.rows) < 30 else ():
        assert sweep(claim, None, incumbent=incumbent).excess == worst.excess
    assert (worst.pair is None) == (worst.excess == 0)
    if worst.pair:
        assert worst.pair[0] != worst.pair[1]
        assert excess(*worst.pair) == worst.excess
    return worst


@pytest.mark.parametrize("seed", seeds(48, 150))
def test_audit(seed, either_way):
    claim = random_claim(random.Random(seed), 40, lambda model, rng: model.classifier("k", scores=rng.choice(SCORES)))
    chances = claim.event().chances().spread(40).tolist()
    assert_sweep_is_exact(claim, lambda u, v: chances[u] - chances[v])


@pytest.mark.parametrize("seed", seeds(12, 40))
def test_audit_of_a_whole_slot(seed):
    def add_slot(model, rng):
        tasks = [model.classifier(name, scores=rng.choice(SCORES)) for name in "abc"]
        shares = {"a": 0.5, "b": 0.25, "c": 0.25}
        rules = [{"tie_break": "priority"}, {"tie_break": "uniform"}, {"randomize": shares}]
        return model.slot("slot", tasks, **rng.choice(rules))

    claim = random_claim(random.Random(seed), 30, add_slot)
    subsets = {tasks: circuit.chances().spread(30).tolist() for tasks, circuit in claim.events.items()}
    worst = assert_sweep_is_exact(claim, lambda u, v: max(abs(each[u] - each[v]) for each in subsets.values()))
    if worst.pair:
        (u, v), chances = worst.pair, subsets[worst.tasks]
        assert chances[u] - chances[v] - claim.lipschitz.between(u, v) == worst.excess


def carried_bounds(coin, count):
    """Each person's floor and ceiling, straight from their definition."""
    low, high = coin.low.spread(count).tolist(), coin.high.spread(count).tolist()
    if not (isinstance(coin, Promised) and coin.metric):
        return low, high, [[mpq(1)] * count] * count
    apart = [[coin.stretch * distance for distance in row] for row in all_distances(coin.metric.closure, count)]
    floors = [max(own - reach for own, reach in zip(low, row, strict=True)) for row in apart]
    return floors, [min(own + reach for own, reach in zip(high, row, strict=True)) for row in apart], apart


def add_design(model, rng):
    model.classifier("k", scores=rng.choice(SCORES))
    for name in "ab":
        floor = rng.choice([0, 0, 0.3, 0.5, 0.5, "0.5 * (team == 'a')", "clip(x, 0, 0.5)"])
        ceiling = rng.choice([1, 1, 0.7, "1 - noise / 2"])
        promise = {} if rng.random() < 0.05 else {"metric": rng.choice("mmmn"), "stretch": rng.choice([1, 1, 0.5, 3])}
        model.classifier(name, min=floor, max=ceiling, **promise)
    model.slot("s", ["a", "b", "k"], tie_break=rng.choice(["priority", "uniform", {"a": 1, "b": "1 + noise", "k": 2}]))
    return rng.choice(
        [
            *["k and (a or b)", "any(k, a, b)", "(k and a) or not b", "not k and a", "k and a or not k and b"],
            *["a or b", "a and b", "xor(k, a)", "xor(a, b)", "at_least(2, k, a, b)", "s.b", "any(runs(k, 2), a)"],
        ]
    )


@pytest.mark.parametrize("seed", seeds(36, 90))
def test_design(seed, monkeypatch):
    if seed % 4 == 0:
        monkeypatch.setattr(design, "MOST_COMBINATIONS", 1)
    if seed % 7 == 0:
        monkeypatch.setattr(tree, "FEW", 100)
    if seed % 3:
        monkeypatch.setattr(walk, "_cost_of_blocks", lambda problem, batch, cutoff: np.inf if len(batch.a) else 0)
    if seed % 6 == 1:
        monkeypatch.setattr(kernel, "compiled", lambda: None)
    assert_design_is_exact(random_claim(random.Random(seed), 12, add_design), 12)


def assert_design_is_exact(claim, count):
    circuit = claim.event()
    bounds = {name: carried_bounds(coin, count) for name, coin in circuit.coins.items()}

    def gap(u, v):
        freedoms = {name: Freedom(lo[u], hi[u], lo[v], hi[v], apart[u][v]) for name, (lo, hi, apart) in bounds.items()}
        return gap_bound(circuit, freedoms, None, mpq(-1))

    assert_sweep_is_exact(claim, gap)


@pytest.mark.parametrize(("grades", "weight", "stretch"), [([1, 1, 1], 1, 1), ([1, 2, 3], 0, 1), ([1, 2, 3], 1, 0)])
def test_design_in_which_nothing_tells_people_apart(grades, weight, stretch):
    model = faircert.Model({"grade": grades})
    metric = model.metric("m", columns={"grade": weight})
    model.classifier("a", **({"metric": metric} if stretch else {"min": 0.1}))
    model.claim("fair", "any(runs(a, 2))", metric=metric, stretch=stretch)
    assert sweep(model._system.questions[0], None).excess == (0 if stretch else mpq(81, 100))


@pytest.mark.parametrize("seed", seeds(6, 24))
def test_design_in_which_only_distance_matters(seed, either_way):
    """Distances are too fine to try them all, and crowd round the worst one."""
    rng = random.Random(seed)
    unit, norm = rng.choice([10**4, 10**7, 10**19]), ["l1", "max", "l2"][seed % 3]
    places = [Fraction(rng.randrange(5), 4) + Fraction(rng.randrange(9), unit) for _ in range(24)]
    model = faircert.Model({"x": list(map(str, places)), "y": [rng.choice([0, 0, 0.25]) for _ in places]})
    metric = model.metric("m", columns={"x": 1, "y": 1}, norm=norm)
    for name in "ab":
        model.classifier(name, metric=metric, max=rng.choice([1, 1, 0.75]))
    outcome, stretch = rng.choice(["a or b", "a and b", "xor(a, b)"]), rng.choice([1, 1, 1.5, 2])
    model.claim("fair", outcome, metric=metric, stretch=stretch, tolerance=rng.choice([0, 0.1, 0.25]))
    assert_design_is_exact(model._system.questions[0], len(places))


@pytest.mark.parametrize("seed", seeds(12, 40))
def test_bounds_carried_by_a_metric(seed, either_way):
    rng = random.Random(seed)
    model = faircert.Model(random_table(rng, 30))
    model.classifier("k", scores=rng.choice(SCORES))
    model.claim("fair", "k", metric=add_metric(model, rng, "m", 30))
    claim = model._system.questions[0]
    low = claim.parts["k"].scores
    high = (low + rng.choice([0, 0, mpq(TINY), mpq(1, 4), 1])).minimum(1)
    coin = Promised("a", low, high, claim.lipschitz.weights[0][0], rng.choice([mpq(1), mpq(1), mpq(1, 2), mpq(0)]))
    floors, ceilings, apart = carried_bounds(coin, 30)

    assert [coin.bounds(person) for person in range(30)] == list(zip(floors, ceilings, strict=True))
    for estimates, exact, side in zip(coin.estimated_bounds(np.arange(30)), (floors, ceilings), (1, -1), strict=True):
        for estimate, value in zip(np.broadcast_to(estimates, 30), exact, strict=True):
            assert -1e-15 <= side * float(value - mpq(estimate)) <= 1e-8
    clash = coin.conflict()
    assert (clash is not None) == any(floor > ceiling for floor, ceiling in zip(floors, ceilings, strict=True))
    if clash:
        assert low.at(clash[0]) - high.at(clash[1]) > apart[clash[0]][clash[1]]
