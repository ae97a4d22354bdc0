"""Dependent coins, auctions and counted runs, against brute force over joint laws, orderings and bids."""

import itertools
import math
import random
from collections import Counter
from fractions import Fraction as F
from functools import cache

import pytest
from individual.random_models import holds, random_outcome, text
from second_checker import confirmed, second_opinion
from sweeps import seeds

import faircert

QUARTERS = [F(n, 4) for n in range(5)]
ATOMS = 8
"""With chances in quarters, every extreme joint law of three coins is in eighths."""


@cache
def laws_by_marginals(count):
    patterns, found = list(itertools.product((0, 1), repeat=count)), {}
    for atoms in itertools.combinations_with_replacement(patterns, ATOMS):
        marginals = tuple(F(sum(column), ATOMS) for column in zip(*atoms, strict=True))
        found.setdefault(marginals, []).append({each: F(n, ATOMS) for each, n in Counter(atoms).items()})
    return found


def laws(joint, chances):
    if joint == "any":
        return laws_by_marginals(len(chances))[chances]
    draws = Counter(tuple(int(F(2 * n + 1, 2 * ATOMS) < p) for p in chances) for n in range(ATOMS))
    return [{each: F(n, ATOMS) for each, n in draws.items()}]


class Case:
    """Three classifiers, of which the first few depend on each other, and an auction among them."""

    def __init__(self, seed, people=2, promised=0.0):
        rng = self.rng = random.Random(seed)
        self.people, self.joint = range(people), rng.choice(["shared", "any", "shared", "any", None])
        self.tied = rng.choice([2, 3]) if self.joint else 0
        self.xs = [rng.choice(QUARTERS[:3]) for _ in self.people]
        self.is_promised = {name: rng.random() < promised for name in "abc"}
        self.scores = {name: [rng.choice(QUARTERS) for _ in self.people] for name in "abc"}
        self.bounds = {name: (rng.choice(QUARTERS[:3]), rng.choice(QUARTERS[2:])) for name in "abc"}
        is_constant = rng.random() < 0.4
        self.bids = {name: [rng.randint(1, 3) for _ in self.people] for name in "abc"}
        self.bids = {name: each[:1] * people if is_constant else each for name, each in self.bids.items()}
        self.reserve, self.positions = rng.choice([0, 0, 2]), rng.choice([1, 1, 2])
        atoms = rng.choice([[*"abc"], [*"abc"], [*"abc", "ads.a", "ads.b"], ["ads.a", "ads.b", "ads.c"]])
        self.outcome, self.baseline = (random_outcome(rng, atoms, rng.randint(1, 2)) for _ in range(2))
        if rng.random() < 0.2:
            self.outcome = "ads.a"

    def model(self, *, universal=False):
        def column(name, values):
            for row, value in zip(rows, values, strict=True):
                row[name] = str(value)
            return name

        rows = [{"g": "fm"[u % 2], "h": str(u // 2)} for u in self.people]
        column("x", self.xs)
        scores = {name: each[0] if universal else column(f"p{name}", each) for name, each in self.scores.items()}
        bids = {name: each[0] if universal else column(f"b{name}", each) for name, each in self.bids.items()}
        model = faircert.Model(None if universal else rows)
        model.metric("m", columns=None if universal else {"x": 1})
        for name, (low, high) in self.bounds.items():
            keys = {"metric": "m", "min": low, "max": high} if self.is_promised[name] else {"scores": scores[name]}
            model.classifier(name, **keys)
        if self.joint:
            model.coins("tie", list("abc"[: self.tied]), joint=self.joint)
        model.slot("ads", list("abc"), bids=bids, reserve=self.reserve, positions=self.positions)
        return model

    def results(self, person, answers):
        """Each order of the lots is as likely. Returns each set of winners with its chance."""
        bidders = [name for name, yes in zip("abc", answers, strict=True) if yes]
        bidders = [name for name in bidders if self.bids[name][person] >= self.reserve]
        orders = [sorted(lots, key=lambda name: -self.bids[name][person]) for lots in itertools.permutations(bidders)]
        return {won: F(n, len(orders)) for won, n in Counter(frozenset(o[: self.positions]) for o in orders).items()}

    def chances(self, person, probabilities, outcomes):
        """The outcomes' chances under each joint law."""

        @cache
        def given(tied):
            totals = [F(0)] * len(outcomes)
            for rest in itertools.product((0, 1), repeat=3 - self.tied):
                weight = math.prod(p if yes else 1 - p for p, yes in zip(probabilities[self.tied :], rest, strict=True))
                for won, share in self.results(person, tied + rest).items():
                    truth = dict(zip("abc", tied + rest, strict=True)) | {f"ads.{n}": n in won for n in "abc"}
                    totals = [t + weight * share * bool(holds(o, truth)) for t, o in zip(totals, outcomes, strict=True)]
            return totals

        every = laws(self.joint, probabilities[: self.tied]) if self.joint else [{(): 1}]
        return {tuple(sum(q * given(t)[i] for t, q in law.items()) for i in range(len(outcomes))) for law in every}

    def ranges(self, person):
        """For each choice of probabilities on the grid, the least and greatest chance."""
        options = [
            [p for p in QUARTERS if low <= p <= high] if self.is_promised[name] else [self.scores[name][person]]
            for name, (low, high) in self.bounds.items()
        ]
        found = {each: self.chances(person, each, [self.outcome]) for each in itertools.product(*options)}
        return {each: (min(chances)[0], max(chances)[0]) for each, chances in found.items()}

    def excesses(self):
        ranges, worst = [self.ranges(u) for u in self.people], {}
        for u, v in itertools.permutations(self.people, 2):
            distance = abs(self.xs[u] - self.xs[v])
            worst[u, v] = max(
                ranges[u][ps][1] - ranges[v][qs][0] - distance
                for ps, qs in itertools.product(ranges[u], ranges[v])
                if all(abs(p - q) <= distance or not self.is_promised[n] for n, p, q in zip("abc", ps, qs, strict=True))
            )
        return worst


def answer(model, engine="auto"):
    result = faircert.check(model, engine=engine)
    assert result.verdict.upper() in str(result)
    if engine == "auto":
        assert faircert.verify(model, result.certificate).verdict == result.verdict
        confirmed(result)
    return result.claims["claim"]


@pytest.mark.parametrize("seed", seeds(9, 12))
def test_known_scores_have_the_worst_case_of_brute_force(seed):
    case = Case(seed, people=4)
    (model := case.model()).claim("claim", text(case.outcome), metric="m")
    claim, excesses = answer(model), case.excesses()
    assert (claim.excess, claim.excess_bound, claim.evidence) == (*[max(0, *excesses.values())] * 2, "checked")
    assert claim.affected == len({person for pair, excess in excesses.items() if excess > 0 for person in pair})


@pytest.mark.parametrize("seed", seeds(8, 12, also=[22]))
def test_promises_have_the_worst_case_of_brute_force(seed):
    case = Case(1000 + seed, promised=0.7)
    (model := case.model()).claim("claim", text(case.outcome), metric="m")
    claim, on_grid = answer(model), max(0, *case.excesses().values())
    assert claim.excess == claim.excess_bound and claim.evidence == "checked"
    # Under an unknown law the worst probabilities can lie between those of the grid.
    assert claim.excess >= on_grid if case.joint == "any" else claim.excess == on_grid
    if seed % 6 == 0:
        assert answer(model, "smt").excess == claim.excess


@pytest.mark.parametrize("seed", seeds(6, 12))
def test_the_least_stretch_is_what_close_pairs_feel(seed):
    case = Case(2000 + seed, promised=0.8)
    (model := case.model(universal=True)).claim("claim", text(case.outcome), metric="m", stretch="1/2")
    claim, tiny = answer(model), F(1, 10**9)
    case.xs = [0, tiny]
    case.scores, case.bids = ({name: each[:1] * 2 for name, each in part.items()} for part in (case.scores, case.bids))
    (close := case.model()).claim("claim", text(case.outcome), metric="m", stretch=0)
    felt = faircert.check(close).claims["claim"].excess / tiny
    assert claim.stretch_bound is None and claim.verdict == ("refuted" if claim.stretch > F(1, 2) else "proved")
    assert felt > 10**4 if claim.stretch == math.inf else claim.stretch - F(1, 10**6) <= felt <= claim.stretch


@pytest.mark.parametrize("seed", seeds(3, 6))
def test_rates_that_share_people_use_one_law_for_each(seed):
    case = Case(3000 + seed, people=4)
    both = [
        case.chances(u, tuple(each[u] for each in case.scores.values()), [case.outcome, case.baseline])
        for u in case.people
    ]
    sets = [{0, 2}, {1, 3}, {0}, {1}, {2}, {3}]
    parity = max(
        sum(max((F(u in high, len(high)) - F(u in low, len(low))) * p for p, _ in both[u]) for u in case.people)
        for high, low in itertools.permutations(sets, 2)
    )
    impact = max(sum(max(q - p for p, q in both[u]) for u in group) / 2 for group in sets[:2])
    for keys, expected in [
        ({"kind": "parity", "subgroups": ["h"]}, parity),
        ({"kind": "preferred_impact", "baseline": text(case.baseline)}, max(impact, 0)),
    ]:
        (model := case.model()).claim("claim", text(case.outcome), groups=["g"], **keys)
        claim = answer(model)
        assert (claim.excess, claim.excess_bound, claim.evidence) == (expected, expected, "checked")
        if seed % 6 == 0:
            assert answer(model, "smt").excess == expected


@pytest.mark.parametrize("seed", seeds(4, 4))
def test_a_whole_auction_is_compared_by_its_sets_of_winners(seed):
    case = Case(4000 + seed)
    case.joint, case.tied, case.xs = None, 0, [0, 0]
    (model := case.model()).claim("claim", "ads", metric="m")
    totals = [Counter(), Counter()]
    for u, answers in itertools.product(case.people, itertools.product((0, 1), repeat=3)):
        weight = math.prod(p[u] if yes else 1 - p[u] for p, yes in zip(case.scores.values(), answers, strict=True))
        totals[u].update({won: weight * share for won, share in case.results(u, answers).items()})
    assert answer(model).excess == sum((totals[0] - totals[1]).values())


def twins(**classifiers):
    model = faircert.Model([{"id": "ann", "n": 3, "g": "f"}, {"id": "bob", "n": 0, "g": "m"}])
    model.metric("m", columns={"n": 0})
    for name, keys in classifiers.items():
        model.classifier(name, **(keys if isinstance(keys, dict) else {"scores": keys}))
    return model


@pytest.mark.parametrize(
    ("outcome", "joint", "excess"),
    [
        ("any(runs(a, n))", None, F(7, 8)),
        ("all(runs(a, n))", None, F(7, 8)),
        ("at_least(2, b, runs(a, n + 1))", None, F(11, 16) * F(3, 4) + F(15, 16) / 4 - F(1, 8)),
        ("any(runs(a and b, n))", None, 1 - F(7, 8) ** 3),
        ("any(runs(a and b, n))", "shared", 1 - F(3, 4) ** 3),
        ("any(runs(a and b, n))", "any", 1 - F(3, 4) ** 3),
        ("all(b, runs(a, 1), runs(a or b, n))", "shared", F(1, 8) - F(1, 64)),
        ("any(runs(all(runs(a, 2)), n))", None, 1 - F(3, 4) ** 3),
        ("all(ads.a, runs(ads.a, n))", None, F(7, 16) - F(7, 16) ** 4),
    ],
)
def test_each_run_tosses_every_coin_afresh(outcome, joint, excess):
    model = twins(a="1/2", b="1/4")
    model.slot("ads", ["a", "b"], tie_break="uniform")
    if joint:
        model.coins("tie", ["a", "b"], joint=joint)
    model.claim("claim", outcome, metric="m")
    result = faircert.check(model)
    assert result.claims["claim"].excess == result.claims["claim"].excess_bound == excess
    assert second_opinion(result).confirmed or joint == "any"


def test_a_promised_classifier_run_more_often_for_one_person_peaks_inside():
    model = twins(a={"metric": "m"})
    model.claim("claim", "any(runs(a, 2 if n else 1))", metric="m")
    assert answer(model).excess == F(1, 4)


@pytest.mark.parametrize("joint", ["shared", "any"])
@pytest.mark.parametrize("k", [1, 2, 4])
@pytest.mark.parametrize("seed", range(2))
def test_closed_forms_agree_with_linear_programs(joint, k, seed):
    def excess(outcome):
        rng, model = random.Random(seed), faircert.Model([{"x": 0}, {"x": "0.1"}])
        model.metric("m", columns={"x": 1})
        for name in "abcd":
            low, stretch = F(rng.randint(0, 4), 20), rng.randint(0, 3)
            model.classifier(name, metric="m", min=low, max=low + F(rng.randint(0, 15), 20), stretch=stretch)
        model.coins("tie", list("abcd"), joint=joint)
        model.claim("claim", outcome, metric="m", stretch=0)
        return faircert.check(model).claims["claim"].excess

    assert excess(f"at_least({k}, a, b, c, d)") == excess(f"not at_least({5 - k}, not a, not b, not c, not d)")


@pytest.mark.parametrize(("joint", "stretch"), [("shared", 2), ("any", math.inf)])
def test_fifty_classifiers_have_the_stretch_of_the_steepest_that_can_lead(joint, stretch):
    model = faircert.Model()
    model.metric("m")
    parts = [model.classifier(f"c{n}", metric="m", min=F(n, 100), stretch=1 + n % 2) for n in range(50)]
    parts.append(model.classifier("never_first", metric="m", max="0.1", stretch=9))
    model.coins("tie", parts, joint=joint)
    model.claim("claim", faircert.at_least(1, *parts), metric="m")
    claim = faircert.check(model).claims["claim"]
    assert (claim.verdict, claim.evidence, claim.stretch) == ("refuted", "checked", stretch)
    model.claim("enough", faircert.at_least(1, *parts), metric="m", stretch=2)
    result = faircert.check(model, claims="enough")
    assert faircert.verify(model, result.certificate).claims["enough"].verdict == result.verdict


def test_two_tables_in_one_gate():
    model = twins(a="1/2", b="1/2", c="1/2", d="1/2")
    model.coins("one", ["a", "b"], joint="any")
    model.coins("two", ["c", "d"], joint="any")
    model.claim("claim", "(a and c) or (b and d)", metric="m")
    assert faircert.check(model).claims["claim"].excess == F(1, 2) - F(1, 4)


@pytest.mark.parametrize("kind", ["individual", "parity"])
@pytest.mark.parametrize(
    "law", [{"a": "1/2", "b": "1/4", "": "1/4"}, {"a": 1, "b": 1, "a,b": "-1/2", "": "-1/2"}, None]
)
def test_a_law_must_keep_the_classifiers_own_chances(kind, law):
    model = twins(a="1/2", b="1/2")
    model.coins("tie", ["a", "b"], joint="any")
    model.claim("claim", "a or b", kind=kind, **({"metric": "m"} if kind == "individual" else {"groups": ["g"]}))
    result = faircert.check(model)
    assert {"a": F(1, 2), "b": F(1, 2)} in result.claims["claim"].figures["joint_law"]["tie"].values()
    proof = (certificate := result.certificate)["answers"][0]["proof"]
    if kind == "individual":
        proof["witness"]["laws"] = {"tie": [{yes: str(q) for yes, q in law.items()}] * 2} if law else {}
    else:
        proof["laws"] = {"tie": {yes: [str(q)] * 2 for yes, q in law.items()}} if law else {}
    with pytest.raises(faircert.Rejected, match=r"law|distribution"):
        faircert.verify(model, certificate)


def test_parity_promises_do_not_survive_a_shared_number():
    model = faircert.Model([{"g": group} for group in "ffmm"])
    parts = [model.classifier(name, parity={"groups": ["g"]}) for name in "ab"]
    model.coins("tie", parts, joint="shared")
    model.claim("claim", "a or b", kind="parity", groups=["g"])
    assert answer(model).excess == F(1, 2)


@pytest.mark.parametrize(("score", "is_noticed"), [("1/2", True), (1, False)])
def test_a_proof_says_when_it_rests_on_independence(score, is_noticed):
    model = twins(a=score, b="1/2")
    model.claim("claim", "a or b", metric="m")
    result = faircert.check(model)
    assert result.verdict == "proved" and any("independent" in each for each in result.notices) == is_noticed


@pytest.mark.parametrize(("tolerance", "is_noticed"), [("0.49", True), ("0.5", False)])
def test_a_proof_of_parity_says_when_it_rests_on_independence(tolerance, is_noticed):
    model = twins(a="1/2", b="1/2")
    model.claim("claim", "a or b", kind="parity", groups=["g"], tolerance=tolerance)
    result = faircert.check(model)
    assert result.verdict == "proved" and any("independent" in each for each in result.notices) == is_noticed


def test_results_say_what_they_assumed_and_who_outbid_whom():
    model = twins(jobs="0.8", goods="0.8")
    model.coins("tie", ["jobs", "goods"], joint="shared")
    model.slot("ads", ["jobs", "goods"], bids={"jobs": 2, "goods": "n"})
    model.claim("claim", "ads.jobs", metric="m")
    result = faircert.check(model)
    assert "for ann, jobs bids 2 and is outbid by goods (3)" in " ".join(str(result).split())
    assert "jobs and goods compare their chances with one shared" in result.assumptions[0]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda model: model.coins("tie", ["a", "z"], joint="any"), "classifier"),
        (lambda model: model.coins("tie", ["a"], joint="any"), "at least two"),
        (lambda model: [model.coins(name, ["a", "b"], joint="any") for name in "xy"], "already listed"),
        (lambda model: model.slot("ads", ["a"], tie_break="uniform", positions=2), "for an auction"),
        (lambda model: model.slot("ads", ["a"], bids={"a": 1}, positions=0), "whole number"),
        (lambda model: model.outcome("more", "any(runs(a, n / 2))"), "whole number"),
        (lambda model: model.outcome("more", "any(runs(few, 2))"), "drawn once"),
        (lambda model: model.coins("tie", ["a", "b"], joint="shared"), "on which the cohort depends"),
    ],
)
def test_bad_input_is_named(change, message):
    model = twins(a="1/2", b="1/2")
    model.cohort("few", 1, mechanism="permute_then_classify", classifier="a")
    change(model)
    model.claim("claim", "few and b", metric="m")
    with pytest.raises(faircert.InputError, match=message):
        faircert.check(model)
