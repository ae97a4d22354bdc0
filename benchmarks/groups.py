"""A parity claim and the `audit` command, beside pandas with Fairlearn's MetricFrame.

Run on its own, this module prints how closely some design questions are settled instead.
"""

import json
import time
from fractions import Fraction

import numpy as np
import polars as pl

import faircert
from benchmarks.harness import Row, Timing, faircert_process, in_process, in_turns, whole_process

MODEL = """
[people]
file = "people.csv"

[classifiers.screen]
scores = "score >= 0.5"

[claims.parity]
kind = "parity"
outcome = "screen"
groups = ["sex", "race", "age_band"]
"""

PEER = """
import json, sys
import pandas
from fairlearn.metrics import MetricFrame, selection_rate
people = pandas.read_csv(sys.argv[1])
passed = people.score >= 0.5
groups = people[["sex", "race", "age_band"]]
frame = MetricFrame(metrics=selection_rate, y_true=passed, y_pred=passed, sensitive_features=groups)
print(json.dumps([frame.difference(), sorted(frame.by_group)]))
"""


FUNNEL_PEER = """
import json, sys
import pandas
from fairlearn.metrics import MetricFrame, count, selection_rate
people = pandas.read_csv(sys.argv[1])
passed = people[["screen", "interview", "offer"]].eq("yes").cummin(axis=1)
steps = [(people, passed.offer), (people, passed.screen)]
steps += [(people[passed[a]], passed[b][passed[a]]) for a, b in (("screen", "interview"), ("interview", "offer"))]
tables = []
for groups in (["sex"], ["race"], ["sex", "race"]):
    for rows, selected in steps:
        metrics = {"count": count, "rate": selection_rate}
        frame = MetricFrame(metrics=metrics, y_true=selected, y_pred=selected, sensitive_features=rows[groups])
        tables.append(list(frame.by_group.rate / frame.by_group.rate.max()))
print(json.dumps(tables))
"""
STAGES = ("screen", "interview", "offer")


def write_people(path, count):
    rng = np.random.default_rng(0)
    columns = {
        "id": np.arange(count),
        "sex": rng.choice(["female", "male"], count),
        "race": rng.choice(["asian", "black", "hispanic", "white", "other"], count),
        "age_band": rng.choice(["18-24", "25-39", "40-59", "60+"], count),
        "score": rng.random(count).round(4),
    }
    pl.DataFrame(columns).write_csv(path)


def write_funnel(folder, count):
    """The same applicants twice: with a column for each stage, and with a row for each."""
    rng = np.random.default_rng(0)
    people = pl.read_csv(folder / "people.csv").select("id", "sex", "race")
    passed = np.minimum.accumulate(rng.random((len(STAGES), count)) < 0.7)
    wide = people.with_columns(**dict(zip(STAGES, np.where(passed, "yes", "no"), strict=True)))
    wide.write_csv(folder / "funnel.csv")
    people.rename({"id": "applicant"}).write_csv(folder / "applicants.csv")
    events = wide.unpivot(STAGES, index="id", variable_name="stage", value_name="result").rename({"id": "applicant"})
    events.sample(fraction=1, shuffle=True, seed=0).write_csv(folder / "events.csv")


def impact_ratios(result):
    return [
        [float(Fraction(entry["ratio"])) for entry in step["rates"]["groups"]]
        for claim in result["claims"].values()
        for step in (claim, *claim["stages"])
    ]


def run(settings):
    count, repeats = (10_000, 1) if settings.quick else (1_000_000, 3)
    folder = settings.scratch
    write_people(table := folder / "people.csv", count)
    (model := folder / "parity.toml").write_text(MODEL)
    sides = lambda: faircert_process("check", model), lambda: whole_process("-c", PEER, table)
    ours, theirs = in_turns(*sides, rounds=repeats)
    claim, (gap, rates) = ours.value["claims"]["parity"], json.loads(theirs.value)
    exact = [claim["excess"], *sorted((entry["rate"] for entry in claim["rates"]["groups"]), key=Fraction)]
    agree = np.allclose([float(Fraction(each)) for each in exact], [gap, *rates], rtol=0, atol=1e-12)
    peer = "pandas and Fairlearn"
    yield Row(f"Parity over three columns, {count:,} rows", ours, peer, theirs, agree=agree, at_least=20)

    size, seconds = (4, 1) if settings.quick else (20, 5)
    ours = in_process(lambda: faircert.check(design(size, {"metric": "m"}), timeout=seconds).claims["c"])
    low, high = float(ours.value.excess), float(ours.value.excess_bound)
    work = f"Design with parity and a metric, 2 × {size} people: bounds {low:.5f} and {high:.5f}"
    is_close = None if settings.quick else high <= 1.01 * low
    yield Row(work, ours, "10 s, for bounds within 1%", Timing(10), agree=is_close, at_most=1)

    write_funnel(folder, count)
    groups = "--groups", "sex", "race"
    wide = faircert_process("audit", folder / "funnel.csv", "--outcome", *STAGES, *groups, repeats=repeats)
    stages = [f"{stage}: stage == '{stage}' and result == 'yes'" for stage in STAGES]
    merging = "--join", folder / "applicants.csv", "--one-per", "applicant"
    long = faircert_process("audit", folder / "events.csv", *merging, "--outcome", *stages, *groups, repeats=repeats)
    work, agree = f"`audit` of {3 * count:,} events, joined", impact_ratios(long.value) == impact_ratios(wide.value)
    yield Row(work, long, "a row for each applicant", wide, agree=agree, at_most=4, most_bytes=2e9)
    theirs = whole_process("-c", FUNNEL_PEER, folder / "funnel.csv")
    agree = np.allclose(*map(np.concatenate, (impact_ratios(wide.value), json.loads(theirs.value))), rtol=0, atol=1e-12)
    yield Row(f"`audit` of {count:,} rows, 3 stages, 2 group columns", wide, peer, theirs, agree=agree, at_least=30)


def design(size, promises, *, weight=1, tolerance=0):
    """The OR of two classifiers that promise parity, on two groups of this size."""
    rng = np.random.default_rng(0)
    people = {"g": np.repeat([0, 1], size), "x": rng.random(2 * size).round(4), "w": rng.integers(1, 31, 2 * size)}
    model = faircert.Model(people, weight=weight)
    model.metric("m", columns={"x": 1})
    first, second = (model.classifier(name, parity={"groups": ["g"]}, **promises) for name in "ab")
    model.claim("c", first | second, kind="parity", groups=["g"], tolerance=tolerance)
    return model


def print_designs():
    fair = {"metric": "m"}
    designs = {
        "2 × 20": design(20, {}),
        "2 × 20, tolerance 0.5": design(20, {}, tolerance=0.5),
        "2 × 20, weights from 1 to 30": design(20, {}, weight="w"),
        "2 × 4, also fair under a metric": design(4, fair),
        "2 × 20, also fair under a metric": design(20, fair),
        "2 × 20, also fair under a metric, tolerance 0.05": design(20, fair, tolerance=0.05),
        "2 × 2,000": design(2000, {}),
        "2 × 1,500, also fair under a metric": design(1500, fair),
    }
    for name, model in designs.items():
        start = time.process_time()
        found = faircert.check(model).claims["c"]
        bounds = f"{float(found.excess):.6g} | {float(found.excess_bound):.6g}"
        print(f"| {name} | {found.verdict} | {bounds} | {time.process_time() - start:.1f} s |", flush=True)


if __name__ == "__main__":
    print_designs()
