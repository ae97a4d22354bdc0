"""Fitted scikit-learn, XGBoost and LightGBM objects as stored predictors. Classes are matched by their exact type."""

from __future__ import annotations

import json
import math
import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import issparse
from sklearn.base import is_classifier
from sklearn.utils import get_tags
from sklearn.utils.validation import check_is_fitted

from faircert.core.errors import InputError
from faircert.core.numbers import to_number
from faircert.files.domain.predictor_folding import as_fitted, folded
from faircert.files.domain.predictor_format import (
    Number,
    Split,
    StoredInput,
    StoredLayer,
    StoredPredictor,
    StoredTest,
    TreeBuilder,
    last_before_float32,
    not_modelled,
    numeric_split,
    spelled,
)
from faircert.files.domain.predictor_lightgbm import doubts, read_lightgbm
from faircert.files.domain.predictor_pipelines import Derived, Raw, steps_of, transformed
from faircert.files.domain.predictor_xgboost import read_xgboost
from faircert.model.domain.predictor_links import Link

_FORESTS = {
    f"{family}{task}"
    for family in ("DecisionTree", "ExtraTree", "RandomForest", "ExtraTrees")
    for task in ("Classifier", "Regressor")
}
_LOGISTIC = {"LogisticRegression", "LogisticRegressionCV", "LinearDiscriminantAnalysis"}
_LINEAR = _LOGISTIC | {
    *("SGDClassifier", "LinearSVC", "RidgeClassifier", "RidgeClassifierCV", "Perceptron"),
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV", "SGDRegressor"),
    *("HuberRegressor", "QuantileRegressor", "LinearSVR", "PoissonRegressor", "GammaRegressor", "TweedieRegressor"),
}
_LINKS: dict[str, tuple[Link, float]] = {
    "IdentityLink": ("identity", 1.0),
    "LogLink": ("exp", 1.0),
    "LogitLink": ("logistic", 1.0),
    "HalfLogitLink": ("logistic", 2.0),
}


def has_obvious_yes(classes: NDArray[Any]) -> bool:
    return classes.tolist() in ([0, 1], [-1, 1])


def yes_position(classes: NDArray[Any], pos_label: Any) -> int:
    """Which of the classes is the outcome in question. Sorted order is no guide: 'denied' follows 'approved'."""
    if pos_label is None and has_obvious_yes(classes):
        return 1
    if pos_label not in classes.tolist():
        cause = "it is unclear which class means yes" if pos_label is None else f"there is no class {pos_label!r}"
        raise InputError(cause, f"Set pos_label to one of {', '.join(map(repr, classes.tolist()[:20]))}.")
    return int(classes.tolist().index(pos_label))


def library_of(estimator: Any) -> str:
    return type(estimator).__module__.partition(".")[0]


def read_estimator(estimator: Any, pos_label: Any = None, dtype: str | None = None) -> StoredPredictor:
    """`dtype` is that of the numbers that it will be given. None is as in training, as far as the estimator shows."""
    if dtype not in (None, "float32", "float64"):
        raise InputError(f"the dtype is {dtype!r}", 'Give "float32" or "float64".')
    *steps, last = steps_of(estimator) or [estimator]
    model = _last_step(last, pos_label)
    first = [*steps, last][0]
    if steps or library_of(last) == "sklearn":
        names = getattr(first, "feature_names_in_", [""] * first.n_features_in_)
    elif dtype == "float32":
        names = [each.name for each in model.inputs]
    else:
        return model
    inputs = [StoredInput(str(name), numeric=False) for name in names]

    def given(single: bool) -> list[Derived]:
        return transformed(steps, [Raw(position, single=single) for position in range(len(inputs))], inputs)

    columns = given(dtype == "float32" and not model.layers)
    fitted_single = dtype is None and any(column.fitted_single for column in columns)
    at_values = dtype is None and library_of(last) == "xgboost" and getattr(last, "tree_method", None) != "exact"
    if model.layers:
        model.bits = 32 if fitted_single or dtype == "float32" else model.bits
    elif fitted_single or at_values:
        columns = as_fitted(model, columns, given(True), at_values)
    if getattr(last, "_preprocessor", None) is not None:
        # HistGradientBoosting encodes its categorical columns itself, and puts them first.
        encoder, chosen = last._preprocessor.named_transformers_["encoder"], last.is_categorical_
        categorical: list[Derived] = [columns[position] for position in np.flatnonzero(chosen)]
        columns = transformed([encoder], categorical, inputs) + [columns[at] for at in np.flatnonzero(~chosen)]
    stored = folded(model, columns, inputs)
    stored.source += " on float32 columns" * any(column.single for column in columns)
    return stored


def _last_step(estimator: Any, pos_label: Any) -> StoredPredictor:
    library, name = library_of(estimator), type(estimator).__name__
    is_known = name in _FORESTS | _LINEAR or name.startswith(("GradientBoosting", "HistGradientBoosting", "MLP"))
    if library not in ("xgboost", "lightgbm") and not (library == "sklearn" and is_known):
        remedy = "Use trees, a forest, gradient boosting, a linear model or an MLP, or audit it with learn.scores."
        raise not_modelled(f"the estimator {name}", remedy)
    classes = np.array([0, 1])
    if name != "Booster":
        check_is_fitted(estimator)
        classes = estimator.classes_ if is_classifier(estimator) else classes
    if getattr(estimator, "n_outputs_", 1) > 1 or (len(classes) != 2 and name not in _FORESTS):
        raise not_modelled(f"{name} with several outputs or more than two classes", "Train one model for each.")
    yes = yes_position(np.asarray(classes), pos_label)
    if name in _FORESTS:
        return _forest(estimator, yes if is_classifier(estimator) else 0)
    if library == "xgboost":
        if (missing := getattr(estimator, "missing", None)) is not None and not math.isnan(missing):
            raise not_modelled(f"XGBoost's option missing={missing}", "Use NaN for missing cells.")
        booster = estimator if name == "Booster" else estimator.get_booster()
        model = read_xgboost(json.loads(booster.save_raw("json")))
    elif library == "lightgbm":
        model = read_lightgbm(text := (estimator if name == "Booster" else estimator.booster_).model_to_string())
        for doubt in doubts(text):
            warnings.warn(doubt, stacklevel=4)
    else:
        read = _linear if name in _LINEAR else _perceptron if name.startswith("MLP") else _boosting
        model = read(estimator)
    if yes == 0 and model.link in ("logistic", None):
        model.base = str(-to_number(model.base)) if model.base else 0.0
        for tree in model.trees:
            tree.weight = str(-to_number(tree.weight))
        model.layers += [StoredLayer([[-1.0]], [0.0])] if model.layers else []
    elif yes == 0:
        raise InputError("only a logistic model can give the other class", "Leave pos_label out.")
    return model


def _stored(estimator: Any, link: Link | None, slope: float = 1.0, **parts: Any) -> StoredPredictor:
    may_be_missing = get_tags(estimator).input_tags.allow_nan
    parts.setdefault("bits", 64)
    return StoredPredictor(
        faircert_predictor=1,
        source=f"scikit-learn {type(estimator).__name__}",
        link=link,
        slope=slope,
        inputs=[StoredInput(may_be_missing=may_be_missing) for _ in range(estimator.n_features_in_)],
        **parts,
    )


def _add_tree(builder: TreeBuilder, tree: Any, output: int, weight: Number) -> None:
    """A row goes left when float32(x) ≤ the threshold."""
    lasts = last_before_float32(tree.threshold, inclusive=True)
    parts = tree.feature, lasts, tree.missing_go_to_left.astype(bool), tree.children_left, tree.children_right
    rows = zip(tree.value[:, 0, output].tolist(), *(part.tolist() for part in parts), strict=True)
    builder.add([value if split[-1] < 0 else numeric_split(*split) for value, *split in rows], weight)


def _forest(estimator: Any, output: int) -> StoredPredictor:
    builder, members = TreeBuilder(), getattr(estimator, "estimators_", [estimator])
    for member in members:
        _add_tree(builder, member.tree_, output, f"1/{len(members)}")
    return _stored(estimator, "identity", tests=list(builder.tests), trees=builder.trees)


def _boosting(estimator: Any) -> StoredPredictor:
    builder = TreeBuilder()
    if hasattr(estimator, "_predictors"):
        base = estimator._baseline_prediction
        for (tree,) in estimator._predictors:
            builder.add([_histogram_node(node, tree) for node in tree.nodes])
    elif estimator.init in (None, "zero"):
        base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))
        for (member,) in estimator.estimators_:
            _add_tree(builder, member.tree_, 0, float(estimator.learning_rate))
    else:
        raise not_modelled("gradient boosting with its own init")
    link = _LINKS[type(estimator._loss.link).__name__]
    return _stored(estimator, *link, tests=list(builder.tests), trees=builder.trees, base=float(base.item()))


def _histogram_node(node: Any, tree: Any) -> Split | float:
    if node["is_leaf"]:
        return float(node["value"])
    input, left, right = (int(node[field]) for field in ("feature_idx", "left", "right"))
    if not node["is_categorical"]:
        return numeric_split(input, float(node["num_threshold"]), bool(node["missing_go_to_left"]), left, right)
    words = tree.raw_left_cat_bitsets[node["bitset_idx"]].tolist()
    codes = tuple(str(code) for code in range(32 * len(words)) if words[code // 32] >> code % 32 & 1)
    return StoredTest(input, bool(node["missing_go_to_left"]), among=codes), left, right


def _linear(estimator: Any) -> StoredPredictor:
    name = type(estimator).__name__
    weights = np.atleast_2d(estimator.coef_.toarray() if issparse(estimator.coef_) else estimator.coef_)
    if len(weights) > 1:
        raise not_modelled(f"a {name} with several outputs", "Train one for each.")
    link: tuple[Link | None, float] = (None if is_classifier(estimator) else "identity", 1.0)
    if hasattr(estimator, "_base_loss"):
        link = _LINKS[type(estimator._base_loss.link).__name__]
    elif name in _LOGISTIC or (name == "SGDClassifier" and estimator.loss == "log_loss"):
        # Asked for a multinomial model of two classes, older versions of scikit-learn take the softmax of (-s, s).
        link = "logistic", 2.0 if getattr(estimator, "multi_class", None) == "multinomial" else 1.0
    layer = StoredLayer(spelled(weights), spelled(np.ravel(estimator.intercept_)))
    return _stored(estimator, *link, layers=[layer], bits=8 * weights.itemsize)


def _perceptron(estimator: Any) -> StoredPredictor:
    if estimator.activation not in ("relu", "identity"):
        raise not_modelled(f"an MLP with the activation {estimator.activation}", 'Use activation="relu".')
    layers = [
        StoredLayer(spelled(weights.T), spelled(biases), relu=estimator.activation == "relu")
        for weights, biases in zip(estimator.coefs_, estimator.intercepts_, strict=True)
    ]
    layers[-1].relu = False
    return _stored(estimator, estimator.out_activation_, layers=layers, bits=8 * estimator.coefs_[0].itemsize)
