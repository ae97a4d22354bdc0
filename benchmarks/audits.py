"""Audits and design questions on large tables, from CSV to verdict."""

import itertools
import time
from fractions import Fraction

import numpy as np
import polars
from scipy.spatial.distance import cdist

from benchmarks.harness import Row, Timing, faircert_process

PLACES = 6
CDIST_NAMES = {"l1": "cityblock", "l2": "euclidean", "max": "chebyshev"}
BASELINE = "blocked all-pairs `cdist`, extrapolated"
DESIGN = """
[classifiers.a]
metric = "merit"
min = 0.5

[classifiers.b]
metric = "merit"
min = 0.5
"""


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
        cells = {**dict(zip(self.names, self.points.T, strict=True)), "score": self.scores}
        polars.DataFrame(cells).write_csv(folder / "people.csv")

    def check(self, outcome="known", *, arguments=(), **keys):
        return faircert_process("check", self.model(outcome, **keys), *arguments)

    def model(self, outcome="known", *, stretch=1, sections=""):
        weights = ", ".join(f"{name} = {self.weight}" for name in self.names)
        path = self.folder / "model.toml"
        path.write_text(
            '[people]\nfile = "people.csv"\n'
            f'[metrics.merit]\ncolumns = {{ {weights} }}\nnorm = "{self.norm}"\n'
            f'[classifiers.known]\nscores = "score"\n{sections}\n'
            f'[claims.fair]\noutcome = "{outcome}"\nmetric = "merit"\nstretch = {stretch}\n'
        )
        return path

    def all_pairs(self, rows):
        """The worst excess that involves one of these rows, and how long each unordered pair once would take."""
        points, worst = self.points * self.weight, 0.0
        start = time.perf_counter()
        for first, second in itertools.product(range(0, len(rows), 64), range(0, self.count, 2048)):
            us, vs = rows[first : first + 64], slice(second, second + 2048)
            gaps = np.subtract.outer(self.scores[us], self.scores[vs])
            np.abs(gaps, out=gaps)
            gaps -= cdist(points[us], points[vs], CDIST_NAMES[self.norm])
            worst = max(worst, gaps.max())
        return Timing((time.perf_counter() - start) * self.count / 2 / len(rows), worst)


def claim_of(timing):
    return timing.value["claims"]["fair"]


def beside_all_pairs(table, work, **targets):
    """The sample includes faircert's worst pair, so it must reach the same excess, and nothing higher."""
    ours = table.check()
    claim = claim_of(ours)
    rows = np.array([*(int(row) - 1 for row in claim.get("pair", [])), *range(1024)])[: min(1024, table.count)]
    theirs = table.all_pairs(rows)
    agree = claim["evidence"] == "checked" and abs(Fraction(claim["excess"]) - theirs.value) < 1e-9
    return Row(work, ours, BASELINE, theirs, agree=agree, **targets)


def audits(settings, count):
    for kind in ("smooth and fair", "smooth and unfair", "noisy"):
        work = f"Audit of {count:,} people, 4 columns, {kind}"
        row = beside_all_pairs(Table(settings.scratch, count, kind), work, at_least=200, most_bytes=2e9)
        yield row
        tenth = Table(settings.scratch, count // 10, kind).check()
        yield Row(work, row.ours, "faircert on a tenth as many", tenth, agree=None, at_most=20)


def other_shapes(settings, count):
    for columns, norm, share in ((4, "l2", 5), (4, "max", 5), (8, "l1", 10), (16, "l1", 10)):
        for kind in ("smooth and fair", "smooth and unfair", "noisy"):
            table = Table(settings.scratch, count // share, kind, columns=columns, norm=norm)
            yield beside_all_pairs(table, f"Audit of {table.count:,} people, {columns} columns, {norm}, {kind}")


def designs(settings, count):
    table = Table(settings.scratch, count, "smooth and fair")
    audit = table.check()
    for outcome, stretch, verdict in (
        ("known and (a or b)", 2, "proved"),
        ("known and (a or b)", 1, "refuted"),
        ("known or (a and b)", 1, "refuted"),
    ):
        ours = table.check(outcome, stretch=stretch, sections=DESIGN)
        claim = claim_of(ours)
        exact = claim["evidence"] == "checked" and claim["excess"] == claim["excess_bound"]
        work = f"Design question on {count:,} people, `{outcome}`, {verdict}"
        yield Row(work, ours, "faircert's audit", audit, agree=exact and claim["verdict"] == verdict, at_most=10)


def clusters(settings, count):
    """Whole process, against worker processes on this machine."""
    import dask
    from distributed import LocalCluster

    dask.config.set({"distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None})
    table = Table(settings.scratch, count, "noisy", columns=8)
    local = table.check()
    for workers in (1, 2):
        options = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": None, "threads_per_worker": 1}
        with LocalCluster(n_workers=workers, scheduler_kwargs={"dashboard_address": "127.0.0.1:0"}, **options) as pool:
            ours = table.check(arguments=("--scheduler", pool.scheduler_address))
        work = f"Audit of {count:,} people, 8 columns, noisy, Dask workers: {workers}"
        yield Row(work, ours, "faircert on local threads", local, agree=claim_of(ours) == claim_of(local))


def run(settings):
    count = 20_000 if settings.quick else 1_000_000
    yield from audits(settings, count)
    yield from designs(settings, count // 10)
    yield from other_shapes(settings, count)
    yield from clusters(settings, count // 5)
