"""PermuteThenClassify at 5,000 people: everyone's chance with a proved error, and the audit of those chances."""

from fractions import Fraction

import numpy as np

from benchmarks.harness import Row, faircert_process, in_process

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


def run(settings):
    people = 300 if settings.quick else 5000
    yield compare(settings.scratch, people, people // 10, places=2)
    yield compare(settings.scratch, people, people // 2, places=15)
