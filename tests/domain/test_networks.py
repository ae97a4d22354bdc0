"""Small random networks against enumeration through ONNX Runtime and scikit-learn."""

import itertools

import numpy as np
import pandas as pd
import pytest
from domain.trained_predictors import network, random_layers, run_network
from gmpy2 import mpq
from second_checker import confirmed
from sklearn.compose import make_column_transformer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sweeps import seeds

import faircert
from faircert.api.recheck import recheck_model
from faircert.checker.domain.network_bounds import Bounds
from faircert.model.domain.network_flips import as_network_flip
from faircert.search.domain import network_boxes

COLUMNS = {"a": (-3, 3, 0.5), "sex": (0, 1, 1), "b": (-2, 2, 0.25), "c": (-1, 1, 1)}
GRID = np.stack(np.meshgrid(*(np.arange(a, b + s / 2, s) for a, b, s in COLUMNS.values()), indexing="ij"), axis=-1)


def flip(tmp_path, seed, change=("sex",), columns=COLUMNS, output="probability", **keys):
    """A model, and the network's value at each point of the grid."""
    layers = random_layers(seed, 4, 5, 4, 1)
    layers[-1][1][:] -= np.median(run_network(network(layers, ""), GRID.reshape(-1, 4))) + 0.01
    (tmp_path / "net.onnx").write_bytes(network(layers))
    values = run_network(network(layers, "Sigmoid" * (output == "probability")), GRID.reshape(-1, 4))
    model = faircert.Model()
    model.domain(columns)
    model.predictor("net", tmp_path / "net.onnx", inputs=list(COLUMNS), output=output)
    outcome = None if "score" in keys else model.classifier("yes", scores="net > 0.5")
    model.claim("it", outcome, kind="flip", change=list(change), **keys)
    return model, values.reshape(GRID.shape[:-1]).astype(float)


def gaps(values, change=("sex",)):
    axes = tuple(map(list(COLUMNS).index, change))
    return np.maximum(values.max(axes, keepdims=True) - values, values - values.min(axes, keepdims=True))


@pytest.fixture
def boxes_first(monkeypatch):
    monkeypatch.setattr(network_boxes, "_FIRST_TURN_SECONDS", 0)
    monkeypatch.setattr(network_boxes, "_FEW_BOXES", 0)


@pytest.mark.parametrize("seed", seeds(2, 3))
@pytest.mark.parametrize("change", [("sex",), ("sex", "c")])
def test_the_share_of_flipped_decisions_is_exact(tmp_path, seed, change):
    model, values = flip(tmp_path, seed, change, share=True)
    figures = confirmed(faircert.check(model)).claims["it"].figures
    assert float(figures["share"]) == float(figures["share_bound"])
    assert float(figures["share"]) == pytest.approx(gaps(1.0 * (values > 0.5), change).mean(), abs=1e-12)


@pytest.mark.parametrize("seed", seeds(2, 3))
@pytest.mark.parametrize("output", ["probability", "margin"])
def test_the_largest_gap_and_its_share(tmp_path, seed, output, boxes_first):
    model, values = flip(tmp_path, seed, output=output, score="1 - 2 * net", tolerance=0.01, share=True)
    claim = confirmed(faircert.check(model)).claims["it"]
    assert claim._proof.network_bound and claim._proof.network_share
    assert [claim.excess, claim.excess_bound] == pytest.approx([2 * gaps(values).max() - 0.01] * 2, rel=1e-4, abs=1e-4)
    assert float(claim.figures["share"]) == pytest.approx((2 * gaps(values) > 0.01).mean(), abs=1e-12)


@pytest.mark.parametrize("seed", seeds(2, 3))
@pytest.mark.parametrize("score", [{}, {"score": "net"}, {"score": "net", "output": "margin"}])
def test_bounds_hold_on_any_box(tmp_path, seed, score):
    model, values = flip(tmp_path, seed, **score)
    values = values if score else 1.0 * (values > 0.5)
    bounds = Bounds(as_network_flip(model._system.questions[0]))
    low, high = np.sort(np.random.default_rng(seed).integers(bounds.counts, size=(2, 300, 3)), axis=0)
    for least, most, found in zip(low, high, bounds.excesses(low, high)[0], strict=True):
        a, b, c = map(slice, least, most + 1)
        difference = values[a, 0, b, c] - values[a, 1, b, c]
        assert -found[1, 0] - 1e-5 <= difference.min() and difference.max() <= found[0, 1] + 1e-5


@pytest.mark.parametrize("seed", seeds(12, 12))
def test_rounding_is_covered_in_badly_scaled_networks(tmp_path, seed):
    """Neurons of very different sizes, in pairs that nearly cancel. On a single point only rounding is left."""
    random = np.random.default_rng(seed)
    layers = random_layers(seed, 4, *[4] * random.choice([0, 1, 2, 8]), 1)
    for (weights, biases), (later, _) in itertools.pairwise(layers):
        weights[:, 1], biases[1], later[1] = weights[:, 0], biases[0] * (1 + 1e-6), -later[0]
        factors = np.repeat(10.0 ** random.integers(-3, 4, size=2), 2) * [1, 1, 1, 1e-30 if seed % 2 else 1]
        weights *= factors
        biases *= factors
        later /= np.maximum(factors, 1e-3)[:, None]
    (tmp_path / "net.onnx").write_bytes(network(layers))
    model = faircert.Model()
    model.domain(a=(-1000, 1000), sex=[0, 1], b=(1, 2, 1e-9), c=[0.1, 7, -3])
    model.predictor("net", tmp_path / "net.onnx", inputs=list(COLUMNS), output="margin")
    model.claim("it", None, kind="flip", change=["sex"], score="net")
    claim = model._system.questions[0]
    shape, predictor = as_network_flip(claim), claim.parts.predictors["net"]
    bounds = Bounds(shape)
    low = random.integers(bounds.counts, size=(60, 3))
    high = np.minimum(low + random.choice([0, 0, 0, 1, 2**20, 2**39], size=low.shape), bounds.counts - 1)
    gaps, copies = bounds.excesses(low, high)
    for box, ends in enumerate(zip(low.tolist(), high.tolist(), strict=True)):
        for a, b, c in itertools.product(*zip(*ends, strict=True)):
            a, b, c = -1000 + mpq(2000 * a, 2**40), 1 + mpq(b, 10**9), [mpq(1, 10), mpq(7), mpq(-3)][c]
            margins = [predictor.margin([a, mpq(sex), b, c]) for sex in (0, 1)]
            assert -mpq(gaps[box, 1, 0]) <= margins[0] - margins[1] <= mpq(gaps[box, 0, 1])
            for margin, (least, most) in zip(margins, (copy.ranges[-1] for copy in copies), strict=True):
                assert mpq(least[box, 0]) <= margin <= mpq(most[box, 0])


def test_a_proof_on_a_continuous_domain_and_its_forgeries(tmp_path, boxes_first):
    columns = COLUMNS | {"a": (-3, 3), "b": (-2, 2)}
    worst = gaps(flip(tmp_path, 1, score="net")[1]).max()
    model, _ = flip(tmp_path, 1, columns=columns, score="net", tolerance=round(worst + 0.05, 3))
    result = confirmed(faircert.check(model))
    levels = result.certificate["answers"][0]["proof"]["network_bound"]["levels"]
    assert result.verdict == "proved" and len(levels) > 2
    for forged in (["."], ["?"], ["!"], levels[:-1], ["z", ".."], [*levels[:-1], levels[-1].replace(".", "?", 1)]):
        certificate = result.certificate
        certificate["answers"][0]["proof"]["network_bound"]["levels"] = forged
        with pytest.raises(faircert.Rejected, match="network"):
            faircert.verify(model, certificate)
        with pytest.raises(faircert.Rejected, match="network"):
            recheck_model(model, model._system, certificate, ["it"], True)


@pytest.mark.filterwarnings("ignore")
def test_a_pipeline_with_categories():
    grid = pd.DataFrame(itertools.product(range(20, 61), "xyz", "fm"), columns=["age", "town", "sex"])
    labels = grid.age + 9 * (grid.town == "y") + 6 * (grid.sex == "m") > 45
    steps = make_column_transformer((StandardScaler(), ["age"]), (OneHotEncoder(), ["town", "sex"]))
    pipeline = make_pipeline(steps, MLPClassifier((4,), solver="lbfgs", alpha=1, random_state=0)).fit(grid, labels)
    model = faircert.Model()
    model.domain(grid)
    model.predictor("net", pipeline)
    model.claim("it", model.classifier("yes", scores="net >= 0.5"), kind="flip", change=["sex"], share=True)
    claim = confirmed(faircert.check(model)).claims["it"]
    flipped = np.ptp(1 * pipeline.predict(grid).reshape(-1, 2), axis=1)
    assert claim._proof.network_share
    assert claim.figures["share"] == claim.figures["share_bound"] == mpq(int(flipped.sum()), len(flipped)) > 0


def test_ties_are_left_to_exact_arithmetic(tmp_path):
    (tmp_path / "net.onnx").write_bytes(network([([[1], [1]], [-3])]))
    model = faircert.Model()
    model.domain(x=(0, 9, 1), sex=[0, 1])
    model.predictor("net", tmp_path / "net.onnx", inputs=["x", "sex"])
    model.claim("it", model.classifier("yes", scores="net > 0.5"), kind="flip", change=["sex"], share=True)
    figures = confirmed(faircert.check(model)).claims["it"].figures
    assert figures["share"] == figures["share_bound"] == mpq(1, 10)
