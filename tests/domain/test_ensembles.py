"""Trained models over small domains, against every prediction of their own libraries."""

import random

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from domain.small_domains import enumerated, everyone, model_on, random_claim
from second_checker import confirmed
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sweeps import seeds

import faircert

CELLS = {
    "age": (range(30, 50, 5),),
    "pay": (range(4),),
    "debt": (range(2), None),
    "sex": (["f", "m"],),
    "town": (["a", "b"],),
}
PEOPLE = everyone(CELLS)
LEARNERS = [
    lambda seed: xgboost.XGBClassifier(n_estimators=8, max_depth=3, n_jobs=1, random_state=seed),
    lambda seed: lightgbm.LGBMClassifier(n_estimators=8, num_leaves=6, min_child_samples=5, n_jobs=1, verbose=-1),
    lambda seed: HistGradientBoostingClassifier(max_iter=6, max_depth=3, min_samples_leaf=5),
    lambda seed: RandomForestClassifier(4, max_depth=4, random_state=seed),
    lambda seed: LogisticRegression(),
    lambda seed: MLPClassifier((3,), solver="lbfgs", max_iter=30, random_state=seed),
]
pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")


def trained(seed, model, name, fed=None):
    """Adds a predictor to the model, and gives its library's probability for everyone."""
    frame, learner = pd.DataFrame(PEOPLE), LEARNERS[seed % len(LEARNERS)](seed)
    debt = "debt" if seed % len(LEARNERS) < 4 else "1 if is_missing(debt) else debt"
    inputs = {
        "age / 10": frame.age / 10,
        "pay": frame.pay,
        debt: frame.debt if debt == "debt" else frame.debt.fillna(1),
        "10 * pay / age": 10 * frame.pay / frame.age,
        "sex == 'm'": frame.sex == "m",
        **{f"town == '{town}'": frame.town == town for town in "ab"},
        **(fed or {}),
    }
    rows, chance = np.column_stack(list(inputs.values())).astype(float), np.random.default_rng(seed)
    signal = np.nan_to_num(rows - np.nanmean(rows, axis=0), nan=2) @ chance.normal(size=len(inputs))
    sample = chance.integers(len(rows), size=200)
    learner.fit(rows[sample], (signal + chance.logistic(size=len(rows)) > 0)[sample].astype(int))
    model.predictor(name, learner, inputs=list(inputs))
    return learner.predict_proba(rows)[:, 1].astype(float)


def agree(model, claim, values, **keys):
    model.claim("c", **claim, **keys)
    result = confirmed(faircert.check(model, timeout=40)).claims["c"]
    excess, share = enumerated(claim, PEOPLE, values, keys.get("tolerance", 0))
    assert (result.verdict, result.evidence) == ("refuted" if excess > 1e-6 else "proved", "checked")
    assert result.excess == pytest.approx(excess, abs=1e-6) and result.excess_bound - result.excess <= 1e-9
    if result.verdict == "refuted":
        u, v = (values[PEOPLE.index(person)] for person in result.people)
        assert u - v - keys.get("tolerance", 0) == pytest.approx(excess, abs=1e-6)
    if keys.get("share"):
        assert result.share == result.share_bound == share


def claim_for(seed):
    claim = random_claim(random.Random(seed), ["age", "pay", "debt"], ["sex", "town"])
    return (
        claim | {"within": {name: 5 if name == "age" else 1 for name in claim["within"]}}
        if "within" in claim
        else claim
    )


@pytest.mark.parametrize("seed", seeds(6, 6))
def test_a_probability_agrees_with_its_library(seed):
    model = model_on(CELLS)
    agree(model, claim_for(seed), trained(seed, model, "risk"), score="risk", tolerance=0.01 * (seed % 2))


@pytest.mark.parametrize("seed", seeds(2, 3))
def test_two_models_and_a_rule_agree_with_their_libraries(seed):
    model, claim = model_on(CELLS), claim_for(seed + 100)
    first = trained(seed, model, "first")
    second = trained(seed // 2 + 1, model, "second", {"first": first} if seed % 2 else None)
    model.classifier("screen", scores="first >= 0.41")
    model.classifier("review", scores="0.8 if second > 0.33 else 0.1")
    model.classifier("senior", scores="age >= 40 and pay > 2")
    senior = np.array([person["age"] >= 40 and person["pay"] > 2 for person in PEOPLE])
    values = np.where(senior, 1, (first >= 0.41) * np.where(second > 0.33, 0.8, 0.1))
    agree(
        model,
        claim,
        values,
        outcome="screen and review or senior",
        **{"share": True} if claim["kind"] == "flip" and seed % 4 == 0 else {},
    )


def test_monotone_constraints_are_proved_without_a_split():
    frame, model = pd.DataFrame(PEOPLE)[["age", "pay", "debt"]], model_on(CELLS)
    noise = np.random.default_rng(0).logistic(size=len(frame))
    learner = xgboost.XGBClassifier(n_estimators=20, max_depth=3, n_jobs=1, monotone_constraints=(0, 1, -1))
    model.predictor("risk", learner.fit(frame, frame.pay - frame.debt.fillna(1) + noise > 1))
    model.classifier("approve", scores="risk >= 0.3")
    model.claim("c", "approve", kind="monotone", rising=["pay"], falling=["debt"])
    result = confirmed(faircert.check(model))
    assert result.verdict == "proved"
    assert len(result.certificate["answers"][0]["proof"]["bounds"][0]["cases"]) == 1
