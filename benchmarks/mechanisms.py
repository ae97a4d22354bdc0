"""Mechanisms and lotteries at full size: everyone's chance with a proved error, and a claim on those chances."""

from fractions import Fraction
from itertools import combinations

import numpy as np

from benchmarks.harness import Row, Timing, faircert_process, in_process

MODEL = """
people.file = "people.csv"
metrics.merit.columns.p = 1
classifiers.screen.scores = "p"
cohorts.team = {{ size = {size}, mechanism = "permute_then_classify", classifier = "screen" }}
claims.fair = {{ outcome = "team", metric = "merit" }}
"""
ONE_IN = 50


def float_chance(scores, size, person):
    """The formula as it stands, from the distribution of the number of yeses among the others."""
    counts = np.ones(1)
    for score in np.delete(scores, person):
        counts = np.convolve(counts, [1 - score, score])
    yeses, own = np.arange(len(scores)), scores[person]
    after_yes, after_no = np.minimum(1, size / (yeses + 1)), np.maximum(0, size - yeses) / (len(scores) - yeses)
    return counts @ (own * after_yes + (1 - own) * after_no)


def compare(folder, people, size, places):
    scores = np.random.default_rng(0).random(people).round(places)
    (folder / "people.csv").write_text("\n".join(["p", *map(str, scores)]))
    (folder / "model.toml").write_text(MODEL.format(size=size))
    ours = faircert_process("check", folder / "model.toml")
    theirs = in_process(lambda: [float_chance(scores, size, person) for person in range(0, people, ONE_IN)])
    claim = ours.value["claims"]["fair"]
    chances = [float(Fraction(chance)) for chance in list(claim["chances"].values())[::ONE_IN]]
    return Row(
        f"PermuteThenClassify, {size:,} of {people:,} people, scores with {places} places",
        ours,
        f"the formula in floats, for one person in {ONE_IN}",
        theirs,
        agree=claim["verdict"] == "proved" and bool(np.allclose(chances, theirs.value, rtol=0, atol=1e-11)),
        at_most=10,
        most_bytes=2e9,
    )


def across_sizes(folder, counts):
    """Small pools get exact chances and large ones a proved error. The change must not make a small one the slower."""
    timings = {count: compare(folder, count, count // 2, 6).ours for count in counts}
    small, large = max(combinations(counts, 2), key=lambda two: timings[two[0]].seconds / timings[two[1]].seconds)
    work = f"PermuteThenClassify on {small:,}, the worst of {len(counts)} sizes beside a larger one"
    return Row(work, timings[small], f"{large:,} people", timings[large], agree=None, at_most=2)


VISAS = """
people.file = "visas.csv"
cohorts.visa = {{ size = {size}, mechanism = "lottery", rounds = [{rounds}], redraw = {redraw} }}
claims.fair = {{ kind = "parity", outcome = "visa", groups = ["masters"] }}
"""
AUDIT = """
people.file = "visas.csv"
classifiers.masters.scores = "masters"
claims.fair = { kind = "parity", outcome = "masters", groups = ["masters"] }
"""
RACE = """
people.file = "race.csv"
cohorts.start = {{ size = {size}, mechanism = "lottery", tickets = "tickets" }}
claims.fair = {{ kind = "parity", outcome = "start", groups = ["tickets"] }}
"""
SCHOOL = """
people.file = "school.csv"
cohorts.intake = {{ size = {size}, mechanism = "lottery", rank = ["tier"], together = ["family"], rounds = [{rounds}] }}
claims.fair = {{ kind = "parity", outcome = "intake", groups = ["reserve"] }}
"""


def checked(folder, model):
    (folder / "model.toml").write_text(model)
    return faircert_process("check", folder / "model.toml")


def error_of(timing):
    claim = timing.value["claims"]["fair"]
    return Fraction(claim.get("chances_error", 0)) if "chances" in claim else 1


def visas(folder, scale):
    masters, others, reserved, unreserved = (count // scale for count in (55_900, 137_017, 20_000, 65_000))
    (folder / "visas.csv").write_text("masters\n" + "1\n" * masters + "0\n" * others)
    audit, people = checked(folder, AUDIT), masters + others
    reserve, anyone = f'{{ who = "masters == 1", size = {reserved} }}', f"{{ size = {unreserved} }}"
    for label, rounds, redraw, expected in [
        (
            "reserve first",
            [reserve, anyone],
            "true",
            reserved + unreserved * (masters - reserved) / (people - reserved),
        ),
        ("reserve last", [anyone, reserve], "true", reserved + unreserved * masters / people),
        ("reserve first, one order", [reserve, anyone], "false", (reserved + unreserved) * masters / people),
    ]:
        ours = checked(folder, VISAS.format(size=reserved + unreserved, rounds=", ".join(rounds), redraw=redraw))
        seats = Fraction(ours.value["claims"]["fair"]["chances"]["1"]) * masters
        agree = abs(seats - expected) + error_of(ours) * masters < 0.5
        yield Row(
            f"Lottery of {people:,} with a {label}", ours, "a parity audit of the table", audit, agree=agree, at_most=5
        )


def race(folder, people, size, draws):
    """Simulation is timed on a few draws, and scaled to the number that gives each person's chance to 10⁻⁴."""
    rng = np.random.default_rng(0)
    tickets = rng.integers(1, 257, people)
    (folder / "race.csv").write_text("\n".join(["tickets", *map(str, tickets)]))
    ours = checked(folder, RACE.format(size=size))
    chances = np.array([float(Fraction(each)) for each in ours.value["claims"]["fair"]["chances"].values()])

    def simulate():
        winners = [np.argpartition(rng.exponential(size=people) / tickets, size)[:size] for _ in range(draws)]
        return np.bincount(np.concatenate(winners), minlength=people) / draws

    theirs, variances = in_process(simulate), chances * (1 - chances)
    agree = error_of(ours) <= 1e-9 and np.mean((theirs.value - chances) ** 2) < 1.3 * variances.mean() / draws
    scaled = Timing(theirs.seconds * variances.max() / 1e-8 / draws)
    work = f"Lottery of {people:,} with 1 to 256 tickets, {size} places, error under 1e-9"
    return Row(
        work, ours, "NumPy simulation to a standard error of 1e-4 (scaled)", scaled, agree=bool(agree), at_least=100
    )


def school(folder, scale):
    rng = np.random.default_rng(0)
    sizes = np.repeat([1, 2, 3], np.array([1100, 300, 100]) // scale)
    families = zip(sizes, rng.integers(4, size=len(sizes)), rng.random(len(sizes)) < 0.3, strict=True)
    rows = [
        f"{family},{tier},{reserve:d}" for family, (size, tier, reserve) in enumerate(families) for _ in range(size)
    ]
    (folder / "school.csv").write_text("\n".join(["family,tier,reserve", *rows]))
    rounds = f'{{ who = "reserve == 1", size = {50 // scale} }}, {{ size = {150 // scale} }}'
    ours = checked(folder, SCHOOL.format(size=200 // scale, rounds=rounds))
    seats = sum(map(Fraction, ours.value["claims"]["fair"].get("chances", {}).values()))
    agree = error_of(ours) <= 1e-6 and abs(seats - 200 // scale) < 0.01
    work = f"Lottery of {len(rows):,} children in {len(sizes):,} families, four tiers and a reserve, error under 1e-6"
    return Row(work, ours, "30 seconds", Timing(30), agree=agree, at_most=1)


def run(settings):
    yield across_sizes(settings.scratch, (20, 50) if settings.quick else (50, 100, 200, 400, 700, 1000, 1200, 2000))
    people, scale = (300, 10) if settings.quick else (5000, 1)
    yield compare(settings.scratch, people, people // 10, places=2)
    yield compare(settings.scratch, people, people // 2, places=15)
    yield from visas(settings.scratch, scale)
    yield race(settings.scratch, 10_000 // scale, 270 // scale, 2_000)
    yield school(settings.scratch, scale)
