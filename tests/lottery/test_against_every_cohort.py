"""Random small models, against a floating-point LP over every valid cohort of people, which uses none of faircert."""

import itertools
import math
import random

import numpy as np
import pytest
from scipy.optimize import linprog
from second_checker import confirmed
from support import load
from sweeps import LEAST

import faircert
from faircert.search.lottery.rounding import Rounding

NEAR = 1e-7

SEEDS = max(64, LEAST)


class Case:
    def __init__(self, seed):
        rng = self.rng = random.Random(seed)
        self.count = rng.randint(4, 8)
        self.size = rng.randint(1, self.count - 1)
        self.columns = {name: np.array([rng.randrange(2) for _ in range(self.count)]) for name in "abcd"}
        self.columns |= {name: np.array([rng.randrange(4) for _ in range(self.count)]) for name in "xyh"}
        self.columns["g"] = np.array([0, 1, *(rng.randrange(3) for _ in range(self.count - 2))])
        self.columns["w"] = np.array([rng.choice([1, 1, 3]) for _ in range(self.count)])
        self.cohorts = np.array([c for c in itertools.product((0, 1), repeat=self.count) if sum(c) == self.size])
        self.open, self.cap = np.ones(self.count, dtype=bool), 1
        keys = [
            key() for bit, key in enumerate([self.eligible, self.seated, self.together, self.capped]) if seed >> bit & 1
        ]
        self.rows, self.limits, self.keeps = [], [], {}
        self.objective = rng.choice(["maximin", "leximin", "utility"])
        quotas = [self.quota(name) for name in "abcd"[: rng.choice([0, 1, 2, 3, 4, 4])]]
        quotas += [self.households()] if rng.random() < 0.2 else []
        people = (", ".join(f"{k} = {v[p]}" for k, v in self.columns.items()) for p in range(self.count))
        kinds = rng.choices(
            [self.individual, self.parity, self.subgroups, self.impact], [4, 1, 1, 1], k=rng.choice([0, 1, 1, 2])
        )
        self.text = "\n".join(
            [
                f'[people]\nweight = "w"\nrows = [{", ".join("{" + row + "}" for row in people)}]',
                '[classifiers.old]\nscores = "x / 5"',
                f'[cohorts.team]\nsize = {self.size}\nquotas = [{", ".join(quotas)}]\nobjective = "{self.objective}"',
                *keys,
                'utility = "x - y"' * (self.objective == "utility"),
                *(f'[claims.c{n}]\noutcome = "team"\n{kind(n)}' for n, kind in enumerate(kinds)),
            ]
        )

    def eligible(self):
        barred = self.rng.sample(range(2, self.count), min(2, self.count - self.size))
        self.columns["ok"] = np.isin(range(self.count), barred, invert=True).astype(int)
        self.open[barred] = False
        self.cohorts = self.cohorts[~self.cohorts[:, barred].any(axis=1)]
        return 'eligible = "ok"'

    def seated(self):
        kept = [p for p in range(2, self.count) if self.open[p]][: self.rng.randint(1, min(2, self.size))]
        self.columns["kept"] = np.isin(range(self.count), kept).astype(int)
        self.open[kept] = False
        self.cohorts = self.cohorts[self.cohorts[:, kept].all(axis=1)]
        return 'seated = "kept"'

    def together(self):
        order, party = self.rng.sample(range(self.count), self.count), np.arange(self.count)
        width = min(self.size, self.rng.choice([2, 2, 3]))
        for members in (order[:width], order[width : 2 * width]):
            party[members] = members[0]
            self.cohorts = self.cohorts[np.ptp(self.cohorts[:, members], axis=1) == 0]
        self.columns["party"] = party
        return 'together = ["party"]'

    def capped(self):
        self.cap = self.rng.choice([0.5, 0.75, 0.9])
        return f"max_chance = {self.cap}"

    def quota(self, name):
        totals = self.cohorts @ self.columns[name]
        low = int(self.rng.choice([*totals] or [0]))
        high = low + self.rng.choice([0, 1, 1, 9])
        self.keeps[f"{name} == 1"] = (low <= totals) & (totals <= high)
        return f'{{ who = "{name} == 1", min = {low}, max = {high} }}'

    def households(self):
        for value in set(self.columns["h"]):
            self.keeps[f"h == '{value}'"] = self.cohorts @ (self.columns["h"] == value) <= 1
        return '{ per = ["h"], max = 1 }'

    def individual(self, number):
        rng, x, y = self.rng, self.columns["x"], self.columns["y"]
        norm, weight = rng.choice(["l1", "l2", "max"]), rng.choice([0, 0.1, 0.3])
        stretch, tolerance, first = rng.choice([1, 0.5, 2]), rng.choice([0, 0, 0.1, 0.5]), rng.choice([0, 0, 1])
        join = {"l1": lambda a, b: a + b, "l2": math.hypot, "max": max}[norm]
        about = [p for p in range(self.count) if self.open[p] and (not first or self.columns["g"][p] < 2)]
        for u, v in itertools.permutations(about, 2):
            self.rows.append(np.eye(self.count)[u] - np.eye(self.count)[v])
            self.limits.append(stretch * min(1, join(weight * abs(x[u] - x[v]), 0.2 * (y[u] != y[v]))) + tolerance)
        return (
            f'metric = "m{number}"\nstretch = {stretch}\ntolerance = {tolerance}\n'
            + 'where = "g < 2"\n' * first
            + f'[metrics.m{number}]\ncolumns = {{ x = {weight} }}\ncategories = {{ y = 0.2 }}\nnorm = "{norm}"'
        )

    def rates(self):
        weights = [self.open * self.columns["w"] * (self.columns["g"] == value) for value in set(self.columns["g"])]
        return [each / each.sum() for each in weights if each.any()]

    def parity(self, _):
        key, factor, tolerance = self.rng.choice([("min_ratio = 0.8", 0.8, 0), ("tolerance = 0.1", 1, 0.1)])
        for high, low in itertools.permutations(self.rates(), 2):
            self.rows.append(factor * high - low)
            self.limits.append(tolerance)
        return f'kind = "parity"\ngroups = ["g"]\n{key}'

    def subgroups(self, _):
        g, a, w = (self.columns[name] for name in "gaw")
        sets = [(g == value) & among & self.open for value in set(g) for among in (True, a == 0, a == 1)]
        for high, low in itertools.permutations([w * each / (w @ each) for each in sets if each.any()], 2):
            self.rows.append(0.9 * high - low)
            self.limits.append(0)
        return 'kind = "parity"\ngroups = ["g"]\nsubgroups = ["a"]\nmin_ratio = 0.9'

    def impact(self, _):
        for rate in self.rates():
            self.rows.append(-rate)
            self.limits.append(-rate @ self.columns["x"] / 5)
        return 'kind = "preferred_impact"\ngroups = ["g"]\nbaseline = "old"'

    def valid(self, quotas):
        return self.cohorts[np.all([np.ones(len(self.cohorts), dtype=bool), *(self.keeps[q] for q in quotas)], axis=0)]

    def least(self, costs, rows=(), limits=(), excess=None):
        """Costs and rows are over everyone's chances, then the excess, then one more variable."""
        cohorts = self.valid(self.keeps)
        mix = np.block([[cohorts.T, np.zeros((self.count, 2))], [np.zeros((2, len(cohorts))), np.eye(2)]])
        caps = np.eye(self.count, self.count + 2)[self.open]
        rows = np.array([*caps, *([*row, -1, 0] for row in self.rows), *rows]) @ mix
        bounds = [*[(0, 1)] * len(cohorts), (0, excess), (0, None)]
        ones = [[1] * len(cohorts) + [0, 0]]
        return linprog(
            np.array(costs) @ mix, rows, [*[self.cap] * len(caps), *self.limits, *limits], ones, [1], bounds
        ).fun

    def leximin(self, excess, utility):
        """The chances in rising order, among the lotteries that have at least this expected utility."""
        unit, levels, worth = np.eye(self.count + 2), {}, self.columns["x"] - self.columns["y"]
        while rest := [p for p in range(self.count) if p not in levels]:
            rows = [[*-worth, 0, 0], *(-unit[p] for p in levels)]
            limits = [-utility, *(1e-10 - level for level in levels.values())]
            level = -self.least(-unit[-1], rows + [unit[-1] - unit[p] for p in rest], limits + [0] * len(rest), excess)
            yield level
            rows, limits = rows + [-unit[p] for p in rest], limits + [1e-10 - level] * len(rest)
            levels[max(rest, key=lambda p: self.least(-unit[p], rows, limits, excess))] = level


def compare(case, folder):
    model = load(folder, case.text)
    whole = faircert.check(model)
    result = whole.claims["c0" if "claims" in case.text else "team"]
    assert result.evidence == "checked"
    assert faircert.verify(model, whole.certificate).to_dict()["claims"] == whole.to_dict()["claims"]
    confirmed(whole)
    if not len(valid := case.valid(case.keeps)):
        named = [quota.partition(" with ")[2] for quota in result.conflict if " with " in quota]
        assert result.verdict == "refuted" and result.excess is None and not len(case.valid(named))
        assert all(len(case.valid(set(named) - {spared})) for spared in named)
        return "conflict"
    if (excess := case.least([0] * case.count + [1, 0])) is None:
        assert result.verdict == "refuted" and result.conflict == [f"max_chance = {case.cap}"]
        return "cap"
    assert result.verdict == ("refuted" if excess > NEAR else "proved")
    assert [result.excess, result.excess_bound] == pytest.approx([excess] * 2, abs=NEAR)
    assert result.excess_bound - result.excess <= (1e-9 if "l2" in case.text else 0)
    assert result.figures["optimal"] or "l2" in case.text
    chances = np.array(list(map(float, result.chances.values())))
    assert case.least([0] * (case.count + 2), np.eye(case.count, case.count + 2), chances + 1e-9) is not None
    assert result.figures["lowest_possible_chance"] == pytest.approx(chances[valid.any(axis=0)].min())
    best, worth = -99, case.columns["x"] - case.columns["y"]
    if case.objective == "utility":
        best = -case.least([*-worth, 0, 0], excess=excess + 1e-10)
        assert chances @ worth == pytest.approx(best, abs=1e-6)
    for chance, level in zip(sorted(chances), case.leximin(excess + 1e-10, best - 1e-9), strict=True):
        assert chance == pytest.approx(level, abs=1e-5)
        if level > 1e-5 and case.objective != "leximin":
            break
    drawn = faircert.draw(model, "team", seed="1", certificate=whole.certificate, allow_unfair=True)
    assert [int(str(p + 1) in drawn.selected) for p in range(case.count)] in valid.tolist()
    confirmed(drawn)
    return result.verdict


def test_random_models(tmp_path):
    """A seed's last four bits say which of `eligible`, `seated`, `together` and `max_chance` the cohort has."""
    assert {compare(Case(seed), tmp_path) for seed in range(SEEDS)} == {"proved", "refuted", "conflict", "cap"}


def test_column_generation_alone_gives_the_same_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(Rounding, "lottery", lambda _: None)
    seeds = range(SEEDS, SEEDS + SEEDS // 2)
    assert {compare(Case(seed), tmp_path) for seed in seeds} == {"proved", "refuted", "conflict", "cap"}
