import subprocess
import sys

import numpy as np
import pandas as pd
import polars as pl
import pytest
from fairlearn.postprocessing import ThresholdOptimizer
from fairlearn.reductions import DemographicParity, ExponentiatedGradient
from scipy import sparse
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC
from support import DATA, command, needs_data

import faircert
from faircert import InputError
from faircert.learn import PreferenceClassifier, scores

RANDOM = np.random.default_rng(0)
Z = RANDOM.integers(2, size=200)
X = RANDOM.normal(size=(200, 2)) + Z[:, None]
Y = (X.sum(axis=1) + RANDOM.logistic(size=200) > 1).astype(int)
LOGISTIC = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, Y)


@pytest.mark.parametrize("how", [{}, {"threshold": 0.5, "randomized": True}])
def test_the_caller_must_say_how_the_estimator_decides(how):
    with pytest.raises(InputError, match="exactly one of"):
        scores(LOGISTIC, X, **how)


def test_probabilities_and_thresholds():
    assert (scores(LOGISTIC, X, randomized=True) == LOGISTIC.predict_proba(X)[:, 1]).all()
    assert (scores(LOGISTIC, X, threshold=0.7) == FixedThresholdClassifier(LOGISTIC, threshold=0.7).predict(X)).all()
    assert scores(LOGISTIC, X, threshold=0).all()


@pytest.mark.parametrize("form", [np.array, pd.DataFrame, pl.DataFrame, sparse.csr_array, np.ndarray.tolist])
def test_twins_get_the_same_score_to_the_last_bit(form):
    wide = np.random.default_rng(0).normal(size=(21, 50))
    estimator = LogisticRegression().fit(form(wide), wide[:, 0] > 0)
    for last in range(21):
        twins = np.vstack([wide, wide, wide[last]])
        chances = scores(estimator, form(twins), randomized=True)
        assert (chances[21:] == [*chances[:21], chances[last]]).all()
        assert chances == pytest.approx(estimator.predict_proba(form(twins))[:, 1], abs=1e-12)


def test_twins_in_different_groups_keep_their_own_scores():
    twins, groups = np.zeros((2, 2)), [0, 1]
    classifier = PreferenceClassifier("none").fit(X, Y, sensitive_features=Z)
    first, second = scores(classifier, twins, randomized=True, sensitive_features=groups)
    assert first != second


def test_predict_and_a_threshold_of_one_half_differ_on_ties():
    forest = RandomForestClassifier(2, random_state=0).fit(X, Y)
    assert (scores(forest, X, threshold="predict") == forest.predict(X)).all()
    assert (scores(forest, X, threshold=0.5) - forest.predict(X) == (forest.predict_proba(X)[:, 1] == 0.5)).all()


def test_estimators_without_probabilities():
    svm, regressor = LinearSVC().fit(X, Y), LinearRegression().fit(X, X[:, 0] * 10)
    assert (scores(svm, X, threshold=0) == svm.predict(X)).all()
    assert (scores(svm, X, threshold=0, pos_label=0) == 1 - svm.predict(X)).all()
    assert (scores(regressor, X, threshold=5) == (X[:, 0] >= 0.5)).all()
    with pytest.raises(InputError, match="gives no probabilities"):
        scores(svm, X, randomized=True)
    with pytest.raises(InputError, match="one class for each row"):
        scores(regressor, X, threshold="predict")


def test_words_as_labels_need_the_positive_one_named():
    named = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, np.where(Y, "approved", "denied"))
    with pytest.raises(InputError, match="which class means yes"):
        scores(named, X, randomized=True)
    assert scores(named, X, randomized=True, pos_label="approved") == pytest.approx(
        scores(LOGISTIC, X, randomized=True)
    )


def test_a_search_stands_for_its_best_estimator():
    search = GridSearchCV(LOGISTIC, {"logisticregression__C": [0.01, 1]}, cv=2).fit(X, Y)
    assert (scores(search, X, randomized=True) == search.predict_proba(X)[:, 1]).all()


def test_groups_reach_the_last_step_of_a_pipeline():
    pipeline = make_pipeline(StandardScaler(), PreferenceClassifier())
    pipeline.fit(X, Y, preferenceclassifier__sensitive_features=Z)
    expected = pipeline.predict(X, sensitive_features=Z)
    assert (scores(pipeline, X, threshold="predict", sensitive_features=Z) == expected).all()
    with pytest.raises(InputError, match="Pass sensitive_features"):
        scores(pipeline, X, threshold="predict")


@pytest.mark.parametrize(
    ("predictor", "groups"),
    [
        (ThresholdOptimizer(estimator=LogisticRegression(), constraints="equalized_odds"), {"sensitive_features": Z}),
        (ExponentiatedGradient(LogisticRegression(), DemographicParity(), max_iter=6), {}),
    ],
)
@pytest.mark.filterwarnings("ignore:::fairlearn")
def test_fairlearn_chances_are_the_frequencies_of_its_draws(predictor, groups):
    predictor.fit(X, Y, sensitive_features=Z)
    chances = scores(predictor, X, randomized=True, sensitive_features=Z)
    repeated = {key: np.tile(value, 400) for key, value in groups.items()}
    draws = predictor.predict(np.tile(X, (400, 1)), random_state=0, **repeated).reshape(400, -1)
    assert ((chances > 0.1) & (chances < 0.9)).any()
    assert chances == pytest.approx(draws.mean(axis=0), abs=0.1)
    with pytest.raises(InputError, match="is random"):
        scores(predictor, X, threshold="predict", sensitive_features=Z)


@pytest.mark.parametrize("threshold", [50, -0.1, float("nan"), True, "0.5"])
def test_bad_thresholds(threshold):
    with pytest.raises(InputError, match="threshold"):
        scores(LOGISTIC, X, threshold=threshold)


def test_an_estimator_must_be_fitted():
    with pytest.raises(NotFittedError):
        scores(make_pipeline(StandardScaler(), LogisticRegression()), X, randomized=True)


def test_a_missing_extra_is_named():
    code = "import sys; sys.modules['sklearn'] = None; import faircert.learn"
    assert "faircert[learn]" in subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stderr


@needs_data
def test_two_credit_models_under_and_agree_with_all_pairs(tmp_path):
    people = pd.read_csv(DATA / "german-credit.csv")
    weights = {"duration": 0.02, "credit-amount": 0.0001, "age": 0.01}
    features = people[list(weights)]
    logistic = make_pipeline(StandardScaler(), LogisticRegression()).fit(features, people["class-label"])
    forest = RandomForestClassifier(10, max_depth=3, random_state=0).fit(features, people["class-label"])
    model = faircert.Model(people)
    model.metric("risk", columns=weights)
    first = model.classifier("first", scores=scores(logistic, features, randomized=True))
    second = model.classifier("second", scores=scores(forest, features, threshold=0.6))
    model.claim("loan", first & second, metric="risk")

    chances = logistic.predict_proba(features)[:, 1] * (forest.predict_proba(features)[:, 1] >= 0.6)
    points = features.to_numpy() * list(weights.values())
    distances = np.minimum(np.abs(points[:, None] - points).sum(axis=2), 1)
    excess = faircert.check(model).claims["loan"].excess
    assert float(excess) == pytest.approx((chances[:, None] - chances - distances).max(), abs=1e-12)
    model.save(tmp_path / "credit.toml")
    assert str(excess) in command("check", tmp_path / "credit.toml", "--json").stdout


def test_a_random_guess_gives_its_probability_and_not_a_draw():
    guess = DummyClassifier(strategy="stratified").fit(X, Y)
    assert scores(guess, X, randomized=True).tolist() == [Y.mean()] * len(Y)
