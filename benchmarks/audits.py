"""Audits and design questions on large tables, from CSV to verdict."""

import gzip
import itertools
import os
import time
from fractions import Fraction
from unittest import mock

import numpy as np
import polars
from scipy.spatial.distance import cdist

from benchmarks.harness import Row, Timing, faircert_process, in_turns

PLACES = 6
CDIST_NAMES = {"l1": "cityblock", "l2": "euclidean", "max": "chebyshev"}
BASELINE = "`cdist`"
DESIGN = """
[classifiers.a]
metric = "merit"
min = 0.5

[classifiers.b]
metric = "merit"
min = 0.5
"""
FREE = DESIGN.replace("min = 0.5", "") + '[classifiers.second]\nscores = "0.3 + 0.2 * x1"\n'
SLOT = """
[classifiers.second]
scores = "0.3 + 0.2 * x0"

[classifiers.third]
scores = "0.6 - 0.1 * x1"

[slots.slot]
tasks = ["known", "second", "third"]
tie_break = "uniform"
"""
KINDS = ("smooth and fair", "smooth and unfair", "noisy")
ADULT = "age workclass fnlwgt education years marital occupation relationship race sex gain loss hours country income"
SAMPLED_PAIRS, ROUNDS = 2**26, 5


class Table:
    """People spread evenly over a cube whose longest diagonal has length 1, with wavy scores of a given top slope."""

    def __init__(self, folder, count, kind, *, columns=4, norm="l1"):
        rng = np.random.default_rng(7)
        self.folder, self.count, self.norm = folder, count, norm
        self.points = rng.random((count, columns)).round(PLACES)
        self.weight = round({"l1": 1 / columns, "l2": columns**-0.5, "max": 1}[norm], 4)
        slope = 1.3 if kind == "smooth and unfair" else 0.8
        waves = np.sin(4 * self.points + np.arange(columns)) / 4
        noise = rng.uniform(-0.05, 0.05, count) if kind == "noisy" else 0
        self.scores = (0.5 + slope * waves.mean(axis=1) + noise).round(2 * PLACES)
        self.names = [f"x{column}" for column in range(columns)]
        self.weighted = self.points * self.weight
        self.metric = f'columns = {inline(dict.fromkeys(self.names, self.weight))}\nnorm = "{norm}"'
        cells = {**dict(zip(self.names, self.points.T, strict=True)), "score": self.scores}
        polars.DataFrame(cells).write_csv(folder / "people.csv")

    def check(self, outcome="known", *, arguments=(), **keys):
        return faircert_process("check", self.model(outcome, **keys), *arguments)

    def model(self, outcome="known", *, stretch=1, sections=""):
        path = self.folder / "model.toml"
        path.write_text(
            '[people]\nfile = "people.csv"\n'
            f"[metrics.merit]\n{self.metric}\n"
            f'[classifiers.known]\nscores = "score"\n{sections}\n'
            f'[claims.fair]\noutcome = "{outcome}"\nmetric = "merit"\nstretch = {stretch}\n'
        )
        return path

    def distances(self, us, vs):
        return cdist(self.weighted[us], self.weighted[vs], CDIST_NAMES[self.norm])


class Adult(Table):
    """Each column counts for at most 0.07 of a distance. The scores are a boosted model's."""

    def __init__(self, settings, count):
        from sklearn.ensemble import HistGradientBoostingClassifier

        files = [settings.data_file(name) for name in ("adult.data.gz", "adult.test.gz")]
        lines = [line for file in files for line in gzip.decompress(file.read_bytes()).splitlines() if b"," in line]
        text = b"\n".join(lines[:count]).replace(b", ", b",").replace(b"?", b"other")
        table = polars.read_csv(text, has_header=False, new_columns=ADULT.split())
        is_rich, table = table["income"].str.starts_with(">"), table.drop("income")
        numbers, texts = table.select(polars.col(polars.Int64)), table.select(polars.col(polars.String))
        self.folder, self.count = settings.scratch, len(table)
        self.weights = {each.name: float(f"{0.07 / (each.max() - each.min()):.2g}") for each in numbers}
        self.costs = dict.fromkeys(texts.columns, 0.07)
        self.weighted = numbers.to_numpy(order="c") * list(self.weights.values())
        self.codes = texts.select(polars.all().rank("dense")).to_numpy(order="c").astype(float)
        inputs = np.hstack([self.weighted, self.codes])
        boosted = HistGradientBoostingClassifier(random_state=0).fit(inputs, is_rich)
        self.scores = boosted.predict_proba(inputs)[:, 1].round(PLACES)
        table.with_columns(score=self.scores).write_csv(self.folder / "people.csv")
        self.metric = f"columns = {inline(self.weights)}\ncategories = {inline(self.costs)}"

    def distances(self, us, vs):
        differing = cdist(self.codes[us], self.codes[vs], "hamming") * sum(self.costs.values())
        return cdist(self.weighted[us], self.weighted[vs], "cityblock") + differing


def inline(weights):
    return f"{{ {', '.join(f'{name} = {weight}' for name, weight in weights.items())} }}"


def claim_of(timing):
    return timing.value["claims"]["fair"]


def all_pairs(table, first_rows=()):
    """The worst excess that involves a sample of rows, and how long each unordered pair once would take."""
    rows, worst = np.array([*first_rows, *range(table.count)])[: 64 * (1 + SAMPLED_PAIRS // table.count // 64)], 0.0
    start = time.perf_counter()
    for first, second in itertools.product(range(0, len(rows), 64), range(0, table.count, 2048)):
        us, vs = rows[first : first + 64], slice(second, second + 2048)
        gaps = np.subtract.outer(table.scores[us], table.scores[vs])
        np.abs(gaps, out=gaps)
        gaps -= table.distances(us, vs)
        worst = max(worst, gaps.max())
    return Timing((time.perf_counter() - start) * table.count / 2 / len(rows), worst)


def beside_all_pairs(table, work, *, rounds=ROUNDS, **targets):
    """The sample includes faircert's worst pair, so it must reach the same excess, and nothing higher."""
    claim = claim_of(table.check())
    pair = [int(row) - 1 for row in claim.get("pair", [])]
    ours, theirs = in_turns(table.check, lambda: all_pairs(table, pair), rounds=rounds)
    agree = claim["evidence"] == "checked" and abs(Fraction(claim["excess"]) - theirs.value) < 1e-9
    return Row(work, ours, BASELINE, theirs, agree=agree, **targets)


def audits(settings, count):
    for kind in KINDS:
        work = f"Audit of {count:,} people, 4 columns, {kind}"
        yield (row := beside_all_pairs(Table(settings.scratch, count, kind), work, at_least=600, most_bytes=2e9))
    tenth = Table(settings.scratch, count // 10, kind).check()
    yield Row(work, row.ours, "faircert on a tenth as many", tenth, agree=None, at_most=20)
    work = f"Audit of {10 * count:,} people, 4 columns, {kind}"
    yield beside_all_pairs(Table(settings.scratch, 10 * count, kind), work, rounds=1)


def other_shapes(settings, count):
    for columns, norm, share, target in ((4, "l2", 5, 150), (4, "max", 5, 150), (8, "l1", 10, 40), (16, "l1", 10, 40)):
        for kind in KINDS:
            table = Table(settings.scratch, count // share, kind, columns=columns, norm=norm)
            work = f"Audit of {table.count:,} people, {columns} columns, {norm}, {kind}"
            yield beside_all_pairs(table, work, at_least=target)


def designs_and_slots(settings, count, columns):
    """The baseline only computes the distances and one difference of scores, which is less than these claims need."""
    table = Table(settings.scratch, count, "smooth and fair", columns=columns)
    theirs = all_pairs(table)
    for what, outcome, stretch, sections in (
        ("Design question", "known and (a or b)", 2, DESIGN),
        ("Design question", "known and (a or b)", 1, DESIGN),
        ("Design question", "known or (a and b)", 1, DESIGN),
        ("Design question", "a or b", 1, FREE),
        ("Design question", "(known or a) and (second or b)", 1, FREE),
        ("Whole slot", "slot", 1, SLOT),
    ):
        ours = table.check(outcome, stretch=stretch, sections=sections)
        claim = claim_of(ours)
        exact = claim["evidence"] == "checked" and claim["excess"] == claim["excess_bound"]
        work = f"{what} on {count:,} people, {columns} columns, `{outcome}`, {claim['verdict']}"
        yield Row(work, ours, BASELINE, theirs, agree=exact, at_least=1)


def clusters(settings, count):
    """Whole process, against worker processes on this machine."""
    from distributed import LocalCluster

    table = Table(settings.scratch, count, "smooth and fair", columns=16)
    (settings.scratch / "small").mkdir()
    small = Table(settings.scratch / "small", 2000, "smooth and fair")
    options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "threads_per_worker": 1}
    options |= {"scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"}, "preload": "faircert.pairs.sifting"}

    def on_workers(workers):
        # Dask writes its workers' settings to this process's environment, where they would slow every later command.
        with mock.patch.dict(os.environ):
            pool = LocalCluster(n_workers=workers, **options)
        with pool:
            # A worker's first task loads the code, which a cluster in use has done long before.
            small.check(arguments=("--scheduler", pool.scheduler_address))
            return table.check(arguments=("--scheduler", pool.scheduler_address))

    sides = table.check, lambda: on_workers(1), lambda: on_workers(2)
    local, one, two = in_turns(*sides, rounds=1 if settings.quick else 2)
    work = f"Audit of {count:,} people, 16 columns, on two one-core Dask workers"
    agree = claim_of(one) == claim_of(two) == claim_of(local)
    yield Row(work, two, "faircert on local threads", local, agree=agree, at_most=1.15)
    yield Row(work, two, "faircert on one worker", one, agree=agree, at_least=1.7)


def run(settings):
    count = 20_000 if settings.quick else 1_000_000
    yield from audits(settings, count)
    yield from other_shapes(settings, count)
    for columns, share in ((4, 10), (16, 20)):
        yield from designs_and_slots(settings, count // share, columns)
    yield from clusters(settings, count)
    table = Adult(settings, count // 10)
    yield beside_all_pairs(table, f"Audit of Adult, {table.count:,} people, 6 numeric and 8 text columns", at_least=40)
