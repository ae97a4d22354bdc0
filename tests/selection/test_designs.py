"""Promised classifiers under the mechanisms, against a grid of classifiers and against z3."""

import csv
import itertools
import random
from fractions import Fraction

import pytest
from selection import literal

import faircert

QUARTERS = [Fraction(n, 4) for n in range(5)]


def design(method, size, x, arrivals=None, promise=None, claim=None, **columns):
    model = literal.people(x=x, **columns)
    model.classifier("screen", **{"metric": "x", **(promise or {})})
    literal.add_team(model, method, size, arrivals)
    model.claim("fair", "team", **{"metric": "x", **(claim or {})})
    return model


class Case:
    """A random design on three people, whose numbers are all quarters."""

    def __init__(self, method, seed):
        rng = random.Random(seed)
        self.method, self.size = method, rng.randint(1, 2)
        self.x, self.y = ([rng.choice(QUARTERS) for _ in range(3)] for _ in range(2))
        self.lows = [rng.choice([0, 0, QUARTERS[1], QUARTERS[2]]) for _ in range(3)]
        self.top, self.stretch = rng.choice(QUARTERS[3:]), rng.choice([1, 1, 2])
        self.arrivals = literal.random_arrivals(rng, 3, self.size) if seed % 3 == 0 else None
        self.rows = [0, 1] if seed % 4 == 0 else [0, 1, 2]
        self.claim = {
            "metric": rng.choice("xxy"),
            "stretch": rng.choice(QUARTERS[2:]),
            "tolerance": QUARTERS[seed % 5 == 0],
        }
        promise = {"min": "floor", "max": self.top, "stretch": self.stretch}
        claim = {**self.claim, "where": f"id < {len(self.rows)}"}
        self.model = design(method, self.size, self.x, self.arrivals, promise, claim, y=self.y, floor=self.lows)

    def allows(self, p):
        pairs = itertools.combinations(range(3), 2)
        orders = [order for order, _ in self.arrivals or [(range(3), 1)]]
        return (
            all(floor <= score <= self.top for floor, score in zip(self.lows, p, strict=True))
            and all(abs(p[u] - p[v]) <= self.stretch * abs(self.x[u] - self.x[v]) for u, v in pairs)
            and (self.method != "weighted_sampling" or all(any(p[u] for u in order) for order in orders))
        )

    def excess(self, p):
        chances, at = literal.chances(self.method, p, self.size, self.arrivals), getattr(self, self.claim["metric"])
        gaps = (
            chances[u] - chances[v] - self.claim["stretch"] * abs(at[u] - at[v]) - self.claim["tolerance"]
            for u, v in itertools.permutations(self.rows, 2)
        )
        return max(0, *gaps)


@pytest.mark.parametrize("method", literal.ON_SCORES)
def test_the_witness_attains_the_excess_and_no_classifier_on_a_grid_beats_it(method, tmp_path):
    for seed in range(16):
        case = Case(method, seed)
        result = faircert.check(case.model)
        claim = result.claims["fair"]
        assert faircert.verify(case.model, result.certificate).claims["fair"].figures == claim.figures
        on_grid = max(case.excess(p) for p in itertools.product(QUARTERS, repeat=3) if case.allows(p))
        assert on_grid <= claim.excess_bound <= claim.excess + Fraction(1, 10**9)
        assert claim.verdict != "unknown"
        if claim.verdict == "refuted":
            result.save_witness(tmp_path / "witness.csv")
            rows = list(csv.reader((tmp_path / "witness.csv").read_text().splitlines()))
            scores = [Fraction(row[-1]) for row in rows[1:]]
            assert case.allows(scores)
            assert case.excess(scores) == claim.excess
            assert list(claim.chances.values()) == literal.chances(method, scores, case.size, case.arrivals)
            assert claim.witness == {"screen": {u: scores[int(u)] for u in claim.pair}}


@pytest.mark.parametrize("method", literal.ON_SCORES)
@pytest.mark.parametrize("seed", [1, 2, 3])
def test_the_direct_encoding_agrees(method, seed):
    model = Case(method, seed).model
    auto, direct = literal.verified(model), literal.verified(model, engine="smt")
    assert auto.verdict == direct.verdict
    assert direct.excess <= auto.excess_bound
    assert auto.excess <= direct.excess_bound
    assert "(check-sat)" in faircert.export(model)


@pytest.mark.parametrize("norm", ["l1", "l2"])
@pytest.mark.usefixtures("brief_recheck")
def test_permute_then_classify_is_fair_for_every_fair_classifier(norm):
    rng = random.Random(0)
    model = literal.people(x=[rng.random() for _ in range(200)], y=[rng.random() for _ in range(200)])
    model.metric("both", columns={"x": 1, "y": 1}, norm=norm)
    model.classifier("screen", metric="both")
    model.claim("fair", literal.add_team(model, "permute_then_classify", 20), metric="both")
    result = literal.verified(model)
    assert (result.verdict, result.evidence, result.scope) == ("proved", "checked", "design")


@pytest.mark.parametrize(("stretch", "verdict"), [("15/32", "proved"), ("0.468", "refuted")])
def test_a_crowd_of_yeses_shrinks_every_gap(stretch, verdict):
    # Three others who each say yes half the time leave a factor of E[1 / (K + 1)] = 15/32.
    x = [0, 0.25, 0.5, 0.75, 1]
    result = literal.verified(design("permute_then_classify", 1, x, None, {"min": 0.5}, {"stretch": stretch}))
    assert (result.verdict, result.evidence) == (verdict, "checked")


def test_weighted_sampling_needs_weight():
    x = [Fraction(n, 40) for n in range(40)]
    light = design("weighted_sampling", 1, x)
    assert literal.verified(light).excess == literal.verified(light).excess_bound == Fraction(39, 40)
    assert "undefined" in faircert.check(light).warnings[0]
    heavy = design("weighted_sampling", 1, x, None, {"min": "1/40"})
    assert (literal.verified(heavy).verdict, faircert.check(heavy).warnings) == ("proved", [])


def test_weighted_sampling_can_be_worst_between_the_bounds():
    # The first person's share is 0.21 / 0.27 at a score of 0.21. Any higher, and it lifts six others off their floor.
    promise = {"min": "0.01 if id < 7 else 0", "max": "1 if id < 7 else 0"}
    claim = {"stretch": 0, "where": "id in (0, 7)"}
    worst = literal.verified(design("weighted_sampling", 1, [0, *[0.2] * 6, -1], None, promise, claim))
    assert worst.excess == worst.excess_bound == Fraction(21, 27)
    assert worst.witness == {"screen": {"0": Fraction(21, 100), "7": 0}}


def test_a_promise_on_listed_distances_follows_shortest_paths():
    model = literal.people(x=[0, 0, 0])
    model.metric("listed", pairs=[[0, 1, 0.1], [1, 2, 0.1], [0, 2, 0.9]])
    model.classifier("screen", metric="listed")
    model.claim("fair", literal.add_team(model, "permute_then_classify", 1), metric="x")
    result = literal.verified(model)
    assert result.excess == result.excess_bound == Fraction(19, 100)


def test_arrivals_that_treat_everyone_alike_are_fair():
    arrivals = [(pair, Fraction(1, 3)) for pair in itertools.combinations(range(3), 2)]
    assert literal.verified(design("permute_then_classify", 1, [0, 0.25, 0.5], arrivals)).verdict == "proved"


@pytest.mark.parametrize("method", ["permute_then_classify", "weighted_sampling"])
def test_a_promise_of_parity_counts(method):
    promise = {"min": 0.25, "parity": {"groups": ["g"]}}
    tied = design(method, 1, [0, 0.5], None, promise, {"stretch": 0}, g=["a", "b"])
    assert literal.verified(tied).verdict == "proved"
    loose = design(method, 1, [0, 0.5, 0.25], None, promise, {"stretch": 0}, g=["a", "a", "b"])
    assert literal.verified(loose).verdict == "refuted"


def test_a_narrow_breach_among_many_is_found():
    # Only a classifier that is sure of 39 others, and rejects the rest, passes the first pair's gap on undiminished.
    x = [0, *range(2, 199), 0.5]
    result = literal.verified(design("permute_then_classify", 40, x, None, None, {"stretch": 0.99, "where": "x < 1"}))
    assert result.excess == result.excess_bound == Fraction(1, 200)


def test_first_come_is_refuted_among_many():
    result = literal.verified(design("first_come", 5, [Fraction(n % 7, 7) for n in range(60)]))
    assert result.excess == result.excess_bound == 1


def test_no_time_gives_unknown():
    result = literal.verified(design("first_come", 1, [0, 0.5, 1]), timeout=1e-9)
    assert (result.verdict, result.excess, result.excess_bound) == ("unknown", 0, 1)


EMPTY = {}
HOSTILE = [
    {"bound": "gain"},
    {"bound": "cones"},
    {"bound": "ranges"},
    {"boxes": []},
    {"boxes": [EMPTY] * 6},
    {"boxes": [{"multipliers": [[0, "-9"]]}] * 6},
    {"boxes": [{"multipliers": [[-1, "9"]]}] * 6},
    {"boxes": [{"multipliers": [[0, "9"], [2, "9"]]}] * 6},
    {"boxes": [{"split": [3, "1/2", EMPTY, EMPTY]}] * 6},
    {"boxes": [{"split": [0, "-5", EMPTY, EMPTY]}] * 6},
    {"solver_bound": "0"},
]


@pytest.mark.parametrize("method", literal.ON_SCORES)
def test_no_forged_proof_of_an_unfair_design_is_accepted(method):
    model = design(method, 1, [0, 0.25, 0.5], None, None, {"stretch": 0.9})
    certificate = faircert.check(model).certificate
    for proof in HOSTILE:
        certificate["answers"][0] |= {"proof": proof, "result": {"verdict": "proved", "evidence": "checked"}}
        with pytest.raises(faircert.Rejected):
            faircert.verify(model, certificate)


@pytest.mark.parametrize(
    "proof",
    [
        {"scores": ["1", "0", "0"], "pair": ["0", "1"]},
        {"scores": ["0", "0", "0"], "pair": ["0", "1"]},
        {"scores": ["3/4", "1/2", "1/2"], "pair": ["0", "1"]},
        {"scores": ["3/4", "1/2"], "pair": ["0", "1"]},
        {"scores": [], "pair": ["0", "1"]},
        {"scores": ["1/2"] * 3, "pair": ["0", "nobody"]},
        {"pair": ["0", "1"]},
    ],
)
def test_no_forged_witness_against_a_fair_design_is_accepted(proof):
    model = design("weighted_sampling", 1, [0, 0.25, 0.5], None, {"min": 0.5})
    certificate = faircert.check(model).certificate
    certificate["answers"][0] |= {"proof": proof, "result": {"verdict": "refuted", "evidence": "checked"}}
    with pytest.raises(faircert.Rejected):
        faircert.verify(model, certificate)


def weighted_under_parity(highs, **promises):
    model = literal.people(p=[0, 1, 2, 3], g=list("aabb"), high=highs)
    model.classifier("screen", max="high", parity={"groups": ["g"]}, **promises)
    literal.add_team(model, "weighted_sampling", 2)
    model.claim("fair", "team", metric="p", tolerance=1)
    return model


def without_a_classifier(model, format):
    result = {"verdict": "proved", "evidence": "checked"}
    answers = [{"claims": ["fair"], "result": result, "proof": {}}]
    return {"format": format, "kind": "model", "inputs": model._system_under(format).digest, "answers": answers}


@pytest.mark.parametrize("format", [1, 2])
def test_a_parity_promise_that_leaves_no_weight_proves_nothing(format):
    model = weighted_under_parity([0, 0, 1, 1])
    with pytest.raises(faircert.InputError, match="forces it to score everyone 0"):
        faircert.check(model)
    with pytest.raises(faircert.Rejected, match="add up to more than 0"):
        faircert.verify(model, without_a_classifier(model, format))


def test_a_parity_promise_that_leaves_some_weight_needs_no_classifier_in_an_old_certificate():
    model = weighted_under_parity([0, 0.5, 1, 1])
    assert literal.verified(model).verdict == "proved"
    assert faircert.verify(model, without_a_classifier(model, 1)).verdict == "proved"


def test_the_checker_derives_the_bound_again_after_search(monkeypatch):
    from faircert.checker.selection import design

    model = literal.people(p=[0, 0.5, 1])
    model.classifier("screen", metric="p")
    literal.add_team(model, "permute_then_classify", 1)
    model.claim("fair", "team", metric="p")
    calls, by_gain = [], design.by_gain
    monkeypatch.setattr(design, "by_gain", lambda question: calls.append(question) or by_gain(question))
    assert faircert.check(model).verdict == "proved"
    assert len(calls) == 2
