"""Design and universal questions against the direct z3 encoding, wide gates, and start-up."""

import random
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from fractions import Fraction
from functools import partial

import faircert
from benchmarks.harness import Row, Timing, faircert_process, geometric_mean, in_process, whole_process
from faircert.solvers.smt import Solver

# People (None: every population), classifiers, how they combine, and whether the bounds make the design fair.
INSTANCES = [
    (None, 2, "or", True),
    (None, 6, "or", True),
    (None, 12, "and", True),
    (None, 4, "slot", False),
    (2, 8, "or", True),
    (2, 12, "slot", False),
    (10, 3, "and", True),
    (10, 6, "slot", False),
    (20, 2, "or", True),
    (30, 12, "and", False),
    (50, 4, "or", False),
    (50, 3, "slot", True),
    (100, 2, "and", True),
    (100, 12, "or", False),
]


def design(people, count, shape, fair):
    rng = random.Random(count)
    model = faircert.Model(people and [{"merit": Fraction(n, 1000)} for n in rng.sample(range(1000), people)])
    model.metric("merit", columns=people and {"merit": 1})
    bounds = {"or": {"min": 0.5}, "and": {"max": 0.5}, "slot": {"max": 0.3, "stretch": 0.7}}[shape] if fair else {}
    parts = [model.classifier(f"c{index}", metric="merit", **bounds) for index in range(count)]
    if shape == "slot":
        outcome = model.slot("slot", parts, tie_break="uniform")["c0"]
    else:
        outcome = faircert.at_least(1 if shape == "or" else count, *parts)
    model.claim("claim", outcome, metric="merit")
    return model


def direct(script, seconds):
    """The faster of z3's two engines, side by side. It gives only a verdict, where faircert gives the excess too."""

    def engine(solver, push):
        solver.check_once("(check-sat)", push=push, seconds=60)
        start = time.perf_counter()
        answer = solver.check_once(script, push=push, seconds=seconds)
        verdict = answer and {"sat": "refuted", "unsat": "proved"}.get(answer.status)
        return Timing(time.perf_counter() - start if verdict else seconds, verdict)

    # Leaving the block ends the solvers first, and with them the slower thread.
    with ThreadPoolExecutor(2) as pool, Solver() as plain, Solver() as pushed:
        for future in as_completed([pool.submit(engine, plain, False), pool.submit(engine, pushed, True)]):
            if future.result().value:
                break
    return future.result()


def against_z3(settings):
    hard = []
    for instance in INSTANCES[:4] if settings.quick else INSTANCES:
        ours = in_process(partial(lambda *each: faircert.check(design(*each)).verdict, *instance), repeats=3)
        theirs = direct(faircert.export(design(*instance)), 2 if settings.quick else 60)
        hard += [(ours, theirs)] * (theirs.seconds > 1)
        people, count, shape, _ = instance
        work = f"{shape.upper() if shape != 'slot' else 'Slot'} of {count}, {people or 'any'} people, {ours.value}"
        yield Row(
            work,
            ours,
            "z3" if theirs.value else "z3 (timed out)",
            theirs,
            agree=theirs.value and theirs.value == ours.value,
        )
    ours, theirs = (geometric_mean(timings) for timings in zip(*hard, strict=True))
    yield Row(f"Geometric mean of the {len(hard)} that take z3 over 1 s", ours, "z3", theirs, agree=None, at_least=1000)


def wide(shape):
    rng = random.Random(0)
    model = faircert.Model()
    model.metric("merit")

    def part(name):
        low, high = (10, 90) if shape == "at_least" else (rng.randint(0, 30), rng.randint(40, 100))
        return model.classifier(name, metric="merit", min=Fraction(low, 100), max=Fraction(high, 100))

    if shape == "or":
        outcome = faircert.at_least(1, *(part(f"a{index}") & part(f"b{index}") for index in range(50)))
    elif shape == "slot":
        outcome = model.slot("slot", [part(f"t{index}") for index in range(12)], tie_break="uniform")["t0"]
    else:
        outcome = faircert.at_least(10, *(part(f"c{index}") for index in range(20)))
    model.claim("claim", outcome, metric="merit")
    return model


def run(settings):
    small = faircert_process("check", faircert.init("two-colleges", settings.scratch), repeats=5)
    numpy = whole_process("-c", "import numpy", repeats=5)
    yield Row("Start-up: a two-classifier model", small, "`import numpy`", numpy, agree=None, at_most=3)
    works = {"or": "An OR of 50 ANDs", "slot": "A 12-task uniform slot", "at_least": "`at_least(10, …)` of 20"}
    for shape, work in works.items():
        wide(shape).save(path := settings.scratch / f"{shape}.toml")
        ours = faircert_process("check", path, repeats=3)
        claim = ours.value["claims"]["claim"]
        if claim["evidence"] != "checked" or "stretch_bound" in claim:
            raise RuntimeError(f"{work}: the answer is not exact and checked")
        yield Row(work, ours, "two classifiers", small, agree=None, at_most=10)
    yield from against_z3(settings)
