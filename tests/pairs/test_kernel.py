"""The compiled kernel against a look at every pair, on near ties that single precision cannot tell apart."""

import ctypes
import random
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from gmpy2 import mpq
from sweeps import seeds

import faircert
from faircert.checker.individual.sweep import sweep
from faircert.pairs import counts, kernel, sifting, walk
from faircert.pairs.difference import Difference
from faircert.pairs.kernel import Kernel

pytestmark = pytest.mark.skipif(not kernel.compiled(), reason="not compiled: run `python hatch_build.py`")
UNIT = 10**10
SCORES = [
    "clip(x0 + dust, 0, 1)",
    "clip(0.6 * x0 + 0.8 * last + dust, 0, 1)",
    "clip(x0 - last + 0.3 + dust, 0, 1)",
    "clip(3 * x0 * (1 - x0) + last * last, 0, 1)",
    "clip(0.5 * x0 + 0.1 * (team == 0) + dust, 0, 1)",
    "clip(0.25 * (x0 > 0.2) + dust, 0, 1)",
    "x0 > 0.2",
    "noise + dust",
    "0.5 + dust",
]


@pytest.fixture(params=["tree", "grid"])
def layout(request, monkeypatch):
    """Sends small tables through one of the kernel's layouts, however many ties they have."""
    monkeypatch.setattr(sifting, "FEWEST_TYPES", 0)
    monkeypatch.setattr("faircert.pairs.tree.FEW", 4)
    monkeypatch.setattr(kernel, "_TIES_PER_PERSON", 2000)
    monkeypatch.setattr(kernel, "_PROBES", 1)
    monkeypatch.setattr(walk, "root", None)
    on_grid = request.param == "grid"
    monkeypatch.setattr(kernel, "Kernel", lambda *given, **keys: Kernel(*given, **keys | {"on_grid": on_grid}))
    return on_grid


def random_claim(seed, add_outcome=None):
    rng, draw = random.Random(seed), np.random.default_rng(seed)
    count, axes, steps = rng.randrange(200, 500), rng.choice([1, 2, 2, 3, 5, 12]), rng.choice([3, 20, 10**4])
    points = draw.integers(steps, size=(axes, count)) * (UNIT // 2 // steps) + draw.integers(3, size=(axes, count))
    points[:, : rng.choice([0, 0, 5])] += 3 * UNIT
    whole = {f"x{axis}": row for axis, row in enumerate(points)} | {"last": points[-1]}
    whole |= {"dust": draw.integers(4, size=count), "noise": draw.integers(9, size=count) * UNIT // 10}
    table = {name: [f"{cell}e-10" for cell in cells] for name, cells in whole.items()}
    model = faircert.Model({**table, "team": draw.integers(4, size=count)})
    metric = model.metric(
        "m",
        columns=dict.fromkeys(list(whole)[:axes], rng.choice([1, 1, 1, 0.1, 3])),
        norm=rng.choice(["l1", "l2", "max"]),
        **({"categories": {"team": rng.choice([0.1, 1])}} if rng.random() < 0.4 else {}),
    )
    outcome = add_outcome(model, rng) if add_outcome else model.classifier("k", scores=rng.choice(SCORES))
    model.claim("fair", outcome, metric=metric, stretch=rng.choice([1, 1, 0.5, 2]), tolerance=rng.choice([0, 0, 0.1]))
    return model._system.questions[0]


def all_excesses(claim, chances):
    """In double precision, by ordered pair."""
    everyone, ((metric, rate),) = np.arange(len(claim.rows)), claim.lipschitz.rates.items()
    terms = [np.abs(np.subtract.outer(x := column.floats(), x)) for column in metric.coordinates]
    terms += [(codes[:, None] != codes) * float(cost) for codes, cost in metric.categories]
    lengths = np.linalg.norm(terms, {"l1": 1, "l2": 2, "max": np.inf}[metric.norm], axis=0)
    values = chances.spread(len(everyone)).floats()
    return np.subtract.outer(values, values) - float(rate) * np.minimum(lengths, 1) - float(claim.lipschitz.tolerance)


def assert_exact(claim, events):
    """Excesses here differ by far more than double precision's error, or not at all."""
    worst, truth = sweep(claim, None), max(0, *(all_excesses(claim, chances).max() for chances in events))
    assert abs(float(worst.excess) - truth) < 1e-14
    if worst.pair:
        gap = max(abs(chances.at(worst.pair[0]) - chances.at(worst.pair[1])) for chances in events)
        assert gap - claim.lipschitz.between(*worst.pair) == worst.excess


@pytest.mark.parametrize("seed", seeds(24, 36))
def test_audit(seed, layout):
    claim = random_claim(seed)
    assert_exact(claim, [claim.event().chances()])


@pytest.mark.parametrize("seed", range(6))
def test_audit_of_a_whole_slot(seed, layout):
    def add_slot(model, rng):
        tasks = [model.classifier(name, scores=rng.choice(SCORES)) for name in "abc"]
        return model.slot("slot", tasks, randomize={"a": 0.5, "b": 0.25, "c": 0.25})

    claim = random_claim(seed, add_slot)
    assert_exact(claim, [circuit.chances() for circuit in claim.events.values()])


@pytest.mark.parametrize("seed", range(15))
def test_each_leaf_keeps_its_worst_pair_at_a_cutoff_that_it_only_just_reaches(seed, layout):
    claim = random_claim(seed)
    problem = Difference(chances := claim.event().chances(), chances, claim.lipschitz, claim.rows)
    tree, values, (ruler,) = problem.tree, problem.upper.values, problem.tree.space.rulers
    upper, everyone = np.minimum(values + 0.2, 1), np.arange(len(values))
    estimates = np.subtract.outer(upper, values) - ruler.weight * tree.lengths(everyone[:, None], everyone[None])[0]
    filtered = kernel.Kernel(tree, upper, values, on_grid=layout)
    for leaf, positions in enumerate(filtered.positions):
        found = filtered.survivors(np.array([leaf]), best := estimates[positions].max())
        assert estimates[found.us, found.vs].max() == best


@pytest.fixture(scope="module", params=["none", "avx512", "avx"])
def library_without(request, tmp_path_factory):
    """The kernel as it runs on a processor that lacks the instruction sets whose names start so."""
    if not shutil.which("cc"):
        pytest.skip("no C compiler")
    lacking = f'__builtin_strncmp(name, "{request.param}", {len(request.param)})'
    macro = f"-D__builtin_cpu_supports(name)=(__builtin_cpu_supports(name) && {lacking})"
    source, path = Path(kernel.__file__).with_suffix(".c"), tmp_path_factory.mktemp("kernel") / "kernel.so"
    subprocess.run([shutil.which("cc"), "-O3", "-fPIC", "-shared", macro, source, "-o", path, "-lm"], check=True)
    return ctypes.CDLL(str(path))


@pytest.mark.parametrize("norm", ["l1", "l2", "max"])
def test_each_instruction_set_passes_every_pair_that_reaches_a_cutoff(library_without, norm, layout, monkeypatch):
    """So few pairs reach it that none is passed only because of another in its leaves."""
    monkeypatch.setattr(kernel, "library_beside", lambda _: library_without)
    monkeypatch.setattr(kernel, "compiled", kernel.compiled.__wrapped__)
    model = faircert.Model(dict(zip("abcdefs", np.random.default_rng(0).random((7, 2048)).round(9), strict=True)))
    metric = model.metric("m", columns=dict.fromkeys("abcdef", 0.15), norm=norm)
    model.claim("fair", model.classifier("k", scores="s / 10"), metric=metric)
    claim = model._system.questions[0]
    problem = Difference(chances := claim.event().chances(), chances, claim.lipschitz, claim.rows)
    excesses, people, values = all_excesses(claim, chances), problem.tree.people, problem.upper.values
    np.fill_diagonal(excesses, -1)
    cutoff, filtered = np.quantile(excesses, 0.998), kernel.Kernel(problem.tree, values, values)
    passed = np.zeros(excesses.shape, dtype=bool)
    for lot in filtered.all_reaching(np.arange(filtered.leaves), cutoff):
        passed[people[lot.us], people[lot.vs]] = True
    assert passed[excesses >= cutoff].all()
    assert not passed[excesses < cutoff - 2 * filtered.error].any()


@pytest.mark.parametrize("seed", range(15))
def test_no_pair_is_left_out_at_exactly_the_shortest_distance(seed, layout):
    claim = random_claim(seed)
    tree = Difference(chances := claim.event().chances(), chances, claim.lipschitz, claim.rows).tree
    everyone, (ruler,) = np.arange(len(tree.people)), tree.space.rulers
    lengths = tree.lengths(everyone[:, None], everyone[None])[0]
    shortest = np.quantile(lengths[ruler.weight * lengths < 1], 0.7, method="nearest")
    filtered = kernel.Kernel(tree, np.ones(len(everyone)), np.zeros(len(everyone)), shortest=shortest)
    passed = np.zeros((tree.people.max() + 1,) * 2, dtype=bool)
    for lot in filtered.all_reaching(np.arange(filtered.leaves), 0):
        passed[tree.people[lot.us], tree.people[lot.vs]] = True
    passed = passed[tree.people][:, tree.people]
    assert passed[(lengths >= shortest) & (ruler.weight * lengths <= 1)].all()
    assert not passed[lengths < shortest - 0.005].any()


@pytest.mark.parametrize("seed", seeds(10, 24))
def test_people_in_a_broken_pair_are_counted(seed, layout, monkeypatch):
    monkeypatch.setattr(counts, "_FEWEST_SCREENED", 0)
    claim = random_claim(seed)
    problem = Difference(chances := claim.event().chances(), chances, claim.lipschitz, claim.rows)
    marks, is_broken = counts.Marks(problem, 2**40, 1), all_excesses(claim, chances) > 1e-14
    assert marks.is_complete
    assert np.array_equal(marks.of_rows, is_broken.any(axis=0) | is_broken.any(axis=1))


def test_too_many_ties_are_left_to_the_walk(monkeypatch):
    x, y = np.random.default_rng(1).random((2, 3000)) / 2
    model = faircert.Model({"x": x, "y": y})
    model.claim("fair", model.classifier("k", scores="x + y"), metric=model.metric("m", columns={"x": 1, "y": 1}))
    outcomes = []
    monkeypatch.setattr(walk, "sift", lambda *given: outcomes.append(sifting.sift(*given)) or outcomes[-1])
    assert sweep(model._system.questions[0], None).excess == mpq(0)
    assert [is_final for _, is_final in outcomes] == [False]


@pytest.mark.parametrize("seed", range(6))
def test_results_are_the_same_without_it(seed, monkeypatch):
    draw = np.random.default_rng(seed)
    table = {name: draw.random(2000).round(6) for name in "abcdefgh"[: 3 + seed] + "s"}

    def result():
        model = faircert.Model(table)
        metric = model.metric("m", columns=dict.fromkeys(list(table)[:-1], 1), norm=["l1", "l2", "max"][seed % 3])
        model.claim("fair", model.classifier("k", scores="s"), metric=metric)
        return faircert.check(model).to_dict()

    with_kernel = result()
    monkeypatch.setattr(kernel, "compiled", lambda: None)
    assert result() == with_kernel


@pytest.mark.parametrize("power", [20, 30, 31, 43])
def test_a_huge_stretch_on_a_tiny_column_hides_no_pair(power):
    places, scores = [*range(1200), 600], [*(place % 2 / 2 for place in range(1200)), 0.1]
    model = faircert.Model({"x": places, "score": scores})
    metric = model.metric("m", columns={"x": f"1e-{power}"})
    model.claim("fair", model.classifier("k", scores="score"), metric=metric, stretch=f"1e{power}")
    assert sweep(model._system.questions[0], None).excess == mpq(1, 10)
