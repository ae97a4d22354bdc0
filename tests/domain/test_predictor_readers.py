"""Each reader against its own library: on and beside every threshold, with missing cells and unseen categories."""

import gzip
import json
import pickle
import warnings
from fractions import Fraction
from functools import partial
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost
from domain.trained_predictors import applicants, network, probes, random_layers, read, run_network
from gmpy2 import mpq
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.compose import make_column_transformer
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline

import faircert
from faircert import InputError
from faircert.core.numbers import to_fraction, to_number
from faircert.files.domain.predictors import parse_predictor, predictor_keys
from faircert.files.tables import table_from_frame
from faircert.learn import save_predictor
from faircert.model.domain.predictor_columns import predict
from faircert.model.domain.predictor_links import link_bounds
from faircert.model.domain.predictors import Below, Network
from faircert.model.people import People
from faircert.recheck.predictors import Predictor

pytestmark = pytest.mark.filterwarnings("ignore")
FRAME, Y = applicants()
COMPLETE = applicants(gaps=False)[0]
NUMBERS = ["age", "net pay"]
UNSEEN = [("town", "york"), ("grade", 40), ("net pay", 0.0), ("net pay", 1e-36), ("net pay", -1e-36)]
XGB = {"n_estimators": 4, "max_depth": 3, "n_jobs": 1}
LGB = {"n_estimators": 4, "num_leaves": 7, "n_jobs": 1, "verbose": -1, "min_child_samples": 5, "min_data_per_group": 5}


def agrees(text, frame, library, extra=(), **keys):
    """One row at a time and on a whole table, the value is within `rounding` of the library's."""
    predictor = read(text, **keys)
    rows = probes(predictor, frame, extra)
    cells = [
        [None if pd.isna(cell) else cell if isinstance(cell, str) else to_number(cell) for cell in row]
        for row in rows.itertuples(index=False)
    ]
    accepted = [not any(map(lambda input, cell: input.objection(cell), predictor.inputs, row)) for row in cells]
    for row in np.flatnonzero(~np.array(accepted))[-20::3]:
        with pytest.raises(ValueError):
            library(rows.iloc[[row]])
    rows, cells = rows[accepted], [row for row, kept in zip(cells, accepted, strict=True) if kept]
    assert len(rows) >= 40
    margins = [predictor.margin(row) for row in cells]
    values = np.array([link_bounds(predictor.link, margin)[0] for margin in margins], dtype=float)
    table = table_from_frame(rows.set_axis(predictor.formulas, axis=1))
    people = People(table, np.arange(len(rows)), id_column=None, derived={}, missing=(), warn=print)
    column = predict(predictor, print, people).column
    errors, rounding = np.abs(values - library(rows)), float(predictor.rounding(column.ranges))
    assert errors.max() <= rounding < np.ptp(values) / 10
    for row, error in zip(cells[:50] if isinstance(predictor.body, Network) else (), errors, strict=False):
        assert error <= predictor.rounding([(x, x) for x in predictor.body.feature_values(row)])
    assert column.margins(np.arange(len(rows))).tolist() == margins
    assert np.abs(column.numbers[0].floats() - values).max() <= 0.51e-10
    second = second_reading(text, predictor, keys)
    for row, margin, value in list(zip(cells, margins, column.numbers[0].tolist(), strict=True))[::3]:
        plain = [to_fraction(cell) if isinstance(cell, mpq) else cell for cell in row]
        assert (second.margin(plain), Fraction(second.value(plain))) == (margin, value)
    return predictor


def second_reading(text, first, keys):
    """Certificates name nodes by their numbers, so both checkers must number them alike."""
    plain = parse_predictor(text if isinstance(text, bytes) else text.encode(), Path()).text
    second = Predictor({"inputs": first.formulas, **keys}, plain, lambda _: None, ())
    for mine, theirs in zip(getattr(first.body, "trees", ()), second.trees, strict=True):
        assert [mine.test, mine.yes, mine.no] == list(map(list, (theirs.test, theirs.yes, theirs.no)))
    for mine, theirs in zip(getattr(first.body, "tests", ()), second.tests, strict=False):
        assert not isinstance(mine, Below) or (mine.threshold, mine.inclusive) == (theirs.threshold, theirs.inclusive)
    return second


def saved(estimator, **keys):
    return predictor_keys(estimator, **keys)["contents"]


def prediction(estimator):
    return (
        (lambda rows: estimator.predict_proba(rows)[:, 1]) if hasattr(estimator, "predict_proba") else estimator.predict
    )


def as_categories(frame):
    return frame.assign(town=frame.town.astype(object).astype("category"), grade=frame.grade.astype("category"))


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "binary:logistic"},
        {"objective": "binary:logitraw", "base_score": 0.3},
        {"objective": "reg:logistic", "tree_method": "exact", "gamma": 2},
        {"objective": "reg:squarederror", "booster": "dart", "rate_drop": 0.5},
        {"objective": "reg:absoluteerror", "num_parallel_tree": 2, "subsample": 0.5},
        {"objective": "reg:pseudohubererror"},
        {"objective": "reg:squaredlogerror"},
        {"objective": "reg:quantileerror", "quantile_alpha": 0.4},
        {"objective": "count:poisson"},
        {"objective": "reg:tweedie"},
        {"objective": "rank:pairwise"},
    ],
    ids=lambda options: options["objective"],
)
def test_xgboost(options):
    frame = FRAME[NUMBERS]
    labels = Y * frame.age.fillna(9) if "error" in options["objective"] else Y
    booster = xgboost.train({"max_depth": 3, "nthread": 1} | options, xgboost.DMatrix(frame, labels), 4)
    text = bytes(booster.save_raw("json"))
    agrees(text, frame, lambda rows: booster.predict(xgboost.DMatrix(rows)))
    agrees(text, frame, lambda rows: booster.predict(xgboost.DMatrix(rows), output_margin=True), output="margin")


@pytest.mark.parametrize("one_hot_up_to", [1, 10])
def test_xgboost_categories_by_name(one_hot_up_to):
    model = xgboost.XGBClassifier(**XGB, enable_categorical=True, max_cat_to_onehot=one_hot_up_to)
    text = bytes(model.fit(as_categories(FRAME), Y).get_booster().save_raw("json"))
    agrees(text, FRAME, lambda rows: model.predict_proba(as_categories(rows))[:, 1], UNSEEN)


def test_categories_by_code():
    frame = FRAME.assign(town=FRAME.town.astype("category").cat.codes.replace(-1, np.nan), grade=FRAME.grade * 3)
    odd = [("town", -1.0), ("town", 5.0), ("grade", 3000), ("grade", 31)]
    first = xgboost.XGBClassifier(**XGB, enable_categorical=True, feature_types=list("qqcc")).fit(frame.to_numpy(), Y)
    second = lightgbm.LGBMClassifier(**LGB).fit(frame.to_numpy(), Y, categorical_feature=[2, 3])
    for model in (first, second):
        predictor = agrees(
            saved(model), frame, lambda rows, model=model: model.predict_proba(rows.to_numpy())[:, 1], odd
        )
        assert "whole number" in str([input.objection(mpq(1, 2)) for input in predictor.inputs])


def test_xgboost_early_stopping():
    frame = FRAME[NUMBERS]
    model = xgboost.XGBClassifier(**XGB | {"n_estimators": 50}, early_stopping_rounds=3, learning_rate=1)
    model.fit(frame[:200], Y[:200], eval_set=[(frame[200:], Y[200:])], verbose=False)
    text = bytes(model.get_booster().save_raw("json"))
    assert f"the best {model.best_iteration + 1} of" in agrees(text, frame, prediction(model)).source
    assert "all" in agrees(text, frame, model.get_booster().inplace_predict, trees="all").source


@pytest.mark.parametrize(
    "options",
    [
        {"objective": "binary", "sigmoid": 0.7},
        {"objective": "binary", "boosting_type": "rf", "subsample": 0.6, "subsample_freq": 1},
        {"objective": "cross_entropy", "zero_as_missing": True},
        {"objective": "regression", "use_missing": False},
        {"objective": "huber", "boosting_type": "dart"},
        {"objective": "poisson"},
    ],
    ids=lambda options: options["objective"],
)
@pytest.mark.parametrize("frame", [FRAME, COMPLETE], ids=["gaps", "complete"])
def test_lightgbm(options, frame):
    booster = lightgbm.LGBMRegressor(**LGB, **options).fit(as_categories(frame), Y).booster_
    text = booster.model_to_string().replace("\n", "\r\n")
    agrees(text, frame, lambda rows: booster.predict(as_categories(rows)), UNSEEN)
    agrees(text, frame, lambda rows: booster.predict(as_categories(rows), raw_score=True), UNSEEN, output="margin")


ESTIMATORS = [
    tree.DecisionTreeClassifier(random_state=0, max_depth=5),
    ensemble.RandomForestClassifier(3, max_depth=3, random_state=0),
    ensemble.ExtraTreesRegressor(3, max_depth=3, random_state=0),
    ensemble.GradientBoostingClassifier(n_estimators=3),
    ensemble.GradientBoostingClassifier(n_estimators=3, loss="exponential"),
    ensemble.GradientBoostingRegressor(n_estimators=3, init="zero"),
    ensemble.HistGradientBoostingClassifier(max_iter=3, max_depth=3),
    ensemble.HistGradientBoostingRegressor(max_iter=3, max_depth=3, loss="poisson"),
    xgboost.XGBClassifier(**XGB),
    lightgbm.LGBMClassifier(**LGB),
    linear_model.LogisticRegression(),
    linear_model.Ridge(),
    linear_model.PoissonRegressor(),
    MLPClassifier((4, 3), max_iter=20, random_state=0),
    MLPRegressor(hidden_layer_sizes=(3,), activation="identity", max_iter=5, random_state=0),
]
ONE_HOT = partial(preprocessing.OneHotEncoder, sparse_output=False)
PREPROCESSING = {
    "usual": lambda: [
        make_column_transformer(
            (make_pipeline(SimpleImputer(add_indicator=True), preprocessing.StandardScaler()), NUMBERS),
            (ONE_HOT(handle_unknown="ignore"), ["town", "grade"]),
        )
    ],
    "strict": lambda: [
        make_column_transformer(
            (make_pipeline(SimpleImputer(strategy="most_frequent"), ONE_HOT(drop="first")), ["town"]),
            (preprocessing.OrdinalEncoder(), ["grade"]),
            remainder=make_pipeline(preprocessing.RobustScaler(), SimpleImputer(strategy="median")),
        ),
        preprocessing.MinMaxScaler(),
    ],
    "pooled": lambda: [
        make_column_transformer(
            (ONE_HOT(min_frequency=20, handle_unknown="infrequent_if_exist"), [2]),
            (preprocessing.TargetEncoder(), [3]),
            (SimpleImputer(strategy="constant", fill_value=-1), slice(0, 2)),
        ),
        SelectKBest(k=7),
        preprocessing.MaxAbsScaler(),
    ],
}


@pytest.mark.parametrize(("position", "estimator"), list(enumerate(ESTIMATORS)), ids=lambda each: type(each).__name__)
def test_pipelines(position, estimator):
    for name in ("usual", ("strict", "pooled")[position % 2]):
        pipeline = make_pipeline(*PREPROCESSING[name](), estimator).fit(FRAME, Y)
        agrees(saved(pipeline), FRAME, prediction(pipeline), UNSEEN)


@pytest.mark.parametrize("position", [0, 2, 3, 6, 10], ids=lambda position: type(ESTIMATORS[position]).__name__)
def test_estimators_alone(position):
    frame = (COMPLETE if position in (3, 10) else FRAME)[NUMBERS]
    estimator = ESTIMATORS[position].fit(frame, Y)
    agrees(saved(estimator), frame, prediction(estimator))


def test_a_tree_too_large_to_number_in_a_byte():
    frame = pd.DataFrame(np.random.default_rng(0).integers(12, size=(300, 3)), columns=list("abc"), dtype=float)
    estimator = tree.DecisionTreeRegressor(random_state=0).fit(frame, np.arange(300) / 7)
    assert len(agrees(saved(estimator), frame, estimator.predict).body.trees[0].test) > 256


def test_histogram_boosting_with_its_own_categories():
    model = ensemble.HistGradientBoostingClassifier(max_iter=4, max_depth=3, min_samples_leaf=5)
    agrees(
        saved(model.fit(as_categories(FRAME), Y)), FRAME, lambda rows: prediction(model)(as_categories(rows)), UNSEEN
    )


@pytest.mark.parametrize("gaps", [{"unknown_value": np.nan}, {"unknown_value": -1, "encoded_missing_value": -2}])
def test_histogram_boosting_on_codes(gaps):
    encoder = preprocessing.OrdinalEncoder(handle_unknown="use_encoded_value", **gaps)
    model = ensemble.HistGradientBoostingClassifier(max_iter=4, min_samples_leaf=5, categorical_features=[0, 1])
    pipeline = make_pipeline(make_column_transformer((encoder, ["town", "grade"]), remainder="passthrough"), model)
    agrees(saved(pipeline.fit(FRAME, Y)), FRAME, prediction(pipeline), UNSEEN)


@pytest.mark.parametrize("strategy", ["constant", "most_frequent"])
@pytest.mark.parametrize("gaps", [30, 250])
def test_none_slips_past_an_imputer(strategy, gaps):
    towns = np.where(np.arange(len(Y)) < gaps, None, COMPLETE.town.to_numpy(object))[:, None]
    pipeline = make_pipeline(SimpleImputer(strategy=strategy), ONE_HOT(), linear_model.Ridge()).fit(towns, Y)
    with pytest.raises(InputError, match=r"None .* SimpleImputer does not fill in"):
        saved(pipeline)


def test_zeros_that_are_imputed_into_a_sparse_matrix():
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["town", "grade"]), remainder="passthrough", sparse_threshold=1)
    steps = columns, SimpleImputer(strategy="constant")
    pipeline = make_pipeline(*steps, ESTIMATORS[10]).fit(FRAME, Y)
    agrees(saved(pipeline), FRAME, prediction(pipeline), UNSEEN)
    with pytest.raises(InputError, match="imputed into a sparse matrix"):
        saved(make_pipeline(*steps, ESTIMATORS[8]).fit(FRAME, Y))


def test_lightgbm_categories_that_belong_to_another_input():
    frame = pd.DataFrame({"code": Y + 1, "grade": pd.Categorical(FRAME.grade // 10, ordered=True)})
    with pytest.raises(InputError, match="which inputs its pandas categories belong to"):
        saved(lightgbm.LGBMClassifier(**LGB).fit(frame, Y, categorical_feature=["code"]))


@pytest.mark.parametrize("over", ["people", "domain"])
@pytest.mark.parametrize(
    ("other", "notices"),
    [
        (pd.Categorical(Y + 1, [1, 2, 3], ordered=True), 1),
        (pd.Categorical(Y + 1, [1, 2, 3]), 1),
        (pd.Categorical(Y * 0 + 1, [1, 2, 3]), 1),
        (Y * 3, 0),
    ],
    ids=["ordered", "undeclared", "never split on", "too large for a code"],
)
def test_lightgbm_categories_that_fit_another_input_are_noticed(other, notices, over, tmp_path):
    code = FRAME.grade // 10 - 1
    frame = pd.DataFrame({"code": code if notices else pd.Categorical(code + 1), "other": other})
    trained = lightgbm.LGBMClassifier(**LGB).fit(frame, code == 1, categorical_feature=["code"])
    trained.booster_.save_model(tmp_path / "risk.txt")
    model = faircert.Model({"code": [1, 2], "other": [1, 2]} if over == "people" else None)
    model.domain({"code": [1, 2], "other": [1, 2]})
    model.predictor("risk", tmp_path / "risk.txt")
    model.claim("it", None, kind="flip", score="risk", change=["code"], over=over)
    assert any("If 'other' or any other input" in each for each in faircert.check(model).notices) == notices
    with warnings.catch_warnings(record=True, action="always") as caught:
        saved(trained)
    assert sum("If 'other' or any other input" in str(each.message) for each in caught) == notices


def float32_applicants(seed):
    random = np.random.default_rng(seed)
    cells = {"sex": random.integers(2, size=201), "age": random.integers(18, 30, 201), "rate": random.random(201)}
    frame = pd.DataFrame(cells).round(1).astype(np.float32)
    return frame, (frame.sex + frame.age % 3 + 3 * frame.rate + random.normal(size=201) > 3).astype(int)


def largest_error(text, frame, library, **keys):
    """Beyond `rounding`, with each cell read as a table's is."""
    predictor = read(text, **keys)
    rows = [
        [None if x == "nan" else to_number(x) for x in row]
        for row in zip(*(frame[c].to_numpy().astype(str) for c in frame), strict=True)
    ]
    ranges = [(-mpq(99), mpq(99))] * len(getattr(predictor.body, "features", ()))
    values = np.array([link_bounds(predictor.link, predictor.margin(row))[0] for row in rows], dtype=float)
    return np.abs(values - library(frame)).max() - predictor.rounding(ranges)


SCALERS = [
    preprocessing.StandardScaler,
    preprocessing.MinMaxScaler,
    preprocessing.RobustScaler,
    preprocessing.MaxAbsScaler,
]


@pytest.mark.parametrize("dtypes", [np.float32, {"age": np.int64}, np.float64], ids=["float32", "mixed", "float64"])
@pytest.mark.parametrize("scaler", SCALERS)
def test_xgboost_after_a_scaler_is_read_as_it_was_fitted(scaler, dtypes):
    frame, labels = float32_applicants(1)
    frame = frame.astype(dtypes).round(1)
    pipeline = make_pipeline(scaler(), xgboost.XGBClassifier(**XGB)).fit(frame, labels)
    assert largest_error(text := saved(pipeline), frame, prediction(pipeline)) <= 0
    assert dtypes is not np.float64 or "float32" not in text


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_long_decimals_that_may_have_been_float32_give_a_warning(dtype):
    frame = pd.DataFrame(np.random.default_rng(0).normal(5, size=(len(Y), 2)), columns=["a", "b"], dtype=dtype)
    pipeline = make_pipeline(preprocessing.StandardScaler(), xgboost.XGBClassifier(**XGB)).fit(frame, Y)
    with warnings.catch_warnings(record=True, action="always") as caught:
        saved(pipeline)
    assert any("float32 columns" in str(each.message) for each in caught) == (dtype == "float32")


@pytest.mark.parametrize(
    ("scaler", "position"), [*zip(SCALERS, [8, 0, 6, 9], strict=True), (SCALERS[0], 10), (None, 6), (None, 9)]
)
def test_a_model_fitted_on_float64_may_be_given_float32(scaler, position, tmp_path):
    frame, labels = float32_applicants(position)
    frame.loc[::9, "rate"] = np.nan if scaler else 0.5
    steps = [SimpleImputer(add_indicator=True), scaler()] if scaler else []
    pipeline = make_pipeline(*steps, ESTIMATORS[position]).fit(frame.astype(float).round(1), labels)
    save_predictor(pipeline, tmp_path / "risk.json", dtype="float32")
    text = (tmp_path / "risk.json").read_text()
    (model := faircert.Model()).predictor("risk", pipeline, dtype="float32")
    assert model._document["predictors"]["risk"]["contents"] == text
    rows = probes(read(text), frame.astype(float))
    rows = rows if scaler else rows.dropna()
    # The library gets the float32 nearest to each cell.
    assert largest_error(text, rows, lambda rows: prediction(pipeline)(rows.astype(np.float32))) <= 0


@pytest.mark.parametrize("over", ["people", "domain"])
@pytest.mark.parametrize(("towns", "notices"), [([0, 1], 1), (["ayr", "bath", "cork", "deal", "york"], 0)])
def test_codes_in_place_of_categories_are_noticed(over, towns, notices):
    trained = lightgbm.LGBMClassifier(**LGB).fit(as_categories(COMPLETE)[["town", "grade"]], Y)
    model = faircert.Model({"town": towns, "grade": [10] * len(towns)} if over == "people" else None)
    model.domain({"grade": [10, 20, 30]} | ({"town": towns} if over == "domain" else {}))
    model.predictor("risk", trained)
    model.claim("it", None, kind="flip", score="risk", change=["grade"], over=over)
    assert sum("every value given for 'town' alike" in each for each in faircert.check(model).notices) == notices


@pytest.mark.parametrize("position", [8, 9], ids=["xgboost", "lightgbm"])
def test_zeros_of_a_sparse_matrix(position):
    encoder = preprocessing.OneHotEncoder(handle_unknown="ignore")
    steps = make_column_transformer((encoder, ["town", "grade"]), remainder="passthrough", sparse_threshold=1)
    # LightGBM's threshold just below 0 is decided otherwise in a sparse matrix, at that one float.
    frame = FRAME.assign(**{"net pay": FRAME["net pay"].abs()}) if position == 9 else FRAME
    pipeline = make_pipeline(steps, preprocessing.MaxAbsScaler(), ESTIMATORS[position]).fit(frame, Y)
    agrees(saved(pipeline), frame, prediction(pipeline), UNSEEN)


@pytest.mark.parametrize("position", [1, 6, 9, 10, 13], ids=lambda position: type(ESTIMATORS[position]).__name__)
def test_the_first_class_may_mean_yes(position):
    frame = COMPLETE[NUMBERS]
    estimator = ESTIMATORS[position].fit(frame, np.where(Y, "denied", "approved"))
    agrees(saved(estimator, pos_label="approved"), frame, lambda rows: estimator.predict_proba(rows)[:, 0])
    with pytest.raises(InputError, match="which class means yes"):
        saved(estimator)


def test_a_classifier_without_probabilities_gives_only_its_margin():
    estimator = svm.LinearSVC().fit(COMPLETE[NUMBERS], Y)
    agrees(saved(estimator), COMPLETE[NUMBERS], estimator.decision_function, output="margin")
    with pytest.raises(InputError, match="gives no probability"):
        read(saved(estimator))


@pytest.mark.parametrize("style", ["Gemm", "transposed", "MatMul"])
@pytest.mark.parametrize(("end", "outputs"), [("Sigmoid", 1), ("Softmax", 2), ("", 1), ("Relu", 1)])
def test_onnx(style, end, outputs):
    data, frame = network(random_layers(3, 2, 5, 4, outputs), end, style), COMPLETE[NUMBERS] - [40, 0]

    def library(rows):
        if rows.isna().any(axis=None):
            raise ValueError("a network makes nothing of a missing cell")
        return run_network(data, rows)

    agrees(data, frame, library)


@pytest.mark.parametrize("at_most", [0.1, 1.0, -1.0, 0.0, 25 - 2**-48, 2**-1074, -(2**-1022)])
def test_a_threshold_parts_the_reals_as_rounding_does(at_most):
    test = Below(0, at_most, False)
    for x in (test.threshold + offset * mpq(1, 2**1200) for offset in (-1, 0, 1)):
        assert test.holds(x) == (int(x.numerator) / int(x.denominator) <= at_most)


def fitted(estimator, labels=Y):
    return lambda: saved(estimator.fit(COMPLETE[NUMBERS], labels))


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (fitted(xgboost.XGBClassifier(**XGB, objective="binary:hinge")), "binary:hinge"),
        (fitted(xgboost.XGBRegressor(n_estimators=2, booster="gblinear")), "gblinear"),
        (fitted(xgboost.XGBRegressor(**XGB, missing=-1)), "missing=-1"),
        (fitted(xgboost.XGBRegressor(**XGB), np.column_stack([Y, Y])), "several outputs"),
        (fitted(lightgbm.LGBMRegressor(**LGB, linear_tree=True)), "linear_tree"),
        (fitted(lightgbm.LGBMRegressor(**LGB, reg_sqrt=True)), "reg_sqrt"),
        (fitted(lightgbm.LGBMRegressor(**LGB, objective="cross_entropy_lambda")), "cross_entropy_lambda"),
        (fitted(linear_model.LogisticRegression(), COMPLETE.grade), "more than two classes"),
        (fitted(MLPClassifier((2,), "tanh", max_iter=1)), "tanh"),
        (fitted(svm.SVC()), "SVC"),
        (fitted(make_pipeline(preprocessing.PolynomialFeatures(), linear_model.Ridge())), "PolynomialFeatures"),
        (fitted(make_pipeline(preprocessing.FunctionTransformer(np.abs), linear_model.Ridge())), "with func"),
        (lambda: network(random_layers(0, 2, 1), "Tanh"), "Tanh"),
        (lambda: network(random_layers(0, 2, 3), "Softmax"), "3 classes"),
        (fitted(xgboost.XGBClassifier(**XGB, base_score=1e-8)), "base_score"),
        (lambda: pickle.dumps([]), "pickle"),
        (lambda: gzip.compress(b"{}"), "gzip"),
        (lambda: bytes(ESTIMATORS[8].fit(FRAME[NUMBERS], Y).get_booster().save_raw("ubj")), "binary formats"),
        (lambda: "age,sex", "not a trained model"),
    ],
)
def test_what_is_not_modelled_is_refused_by_name(text, named):
    with pytest.raises(InputError, match=named):
        read(text())


def test_files_that_are_cut_short():
    frame = COMPLETE[NUMBERS]
    texts = [
        bytes(ESTIMATORS[8].fit(frame, Y).get_booster().save_raw("json")),
        ESTIMATORS[9].fit(frame, Y).booster_.model_to_string().partition("end of parameters")[0],
        saved(ESTIMATORS[0].fit(frame, Y)).strip(),
        network(random_layers(0, 2, 3, 1)),
    ]
    for text in texts:
        for end in range(8, len(text), len(text) // 40):
            with pytest.raises(InputError, match="cut short"):
                read(text[:end])


@pytest.mark.parametrize(("key", "value"), [("left_children", 0), ("right_children", 99), ("split_indices", 7)])
def test_a_damaged_tree(key, value):
    document = json.loads(ESTIMATORS[8].fit(FRAME[NUMBERS], Y).get_booster().save_raw("json"))
    document["learner"]["gradient_booster"]["model"]["trees"][0][key][1] = value
    with pytest.raises(InputError, match="damaged"):
        read(json.dumps(document))


@pytest.mark.parametrize(
    ("inputs", "sexes", "warning"),
    [
        (["age", "col('net income')", {"one_hot": "sex"}], ["F", "M"], None),
        (["age + 0", "2 * col('net income')", 0, {"one_hot": "sex", "values": ["M"]}], ["F", "M"], None),
        (["col('net income')", "age", {"one_hot": "sex"}], ["F", "M"], "number 1 looks like 'net income'"),
        (["age", "col('net income')", {"one_hot": "sex"}], ["M", "F"], "looks like 'sex_M', but the file has 'sex_F'"),
        (None, ["F", "M"], 'one_hot = "sex"'),
    ],
)
def test_inputs_that_contradict_the_stored_names(inputs, sexes, warning):
    frame = pd.DataFrame({"age": range(40), "sex": ["F", "M"] * 20, "net income": range(40, 0, -1)})
    trained = linear_model.LogisticRegression().fit(pd.get_dummies(frame, dtype=int), frame.sex == "M")
    model = faircert.Model()
    model.domain({"age": {"values": [1, 2]}, "net income": {"values": [1, 2]}, "sex": {"values": sexes}})
    model.predictor("risk", trained, inputs=inputs)
    model.claim("blind", model.classifier("approve", scores="risk >= 0.5"), kind="flip", change=["sex"])
    if warning:
        with pytest.raises(InputError, match=warning):
            faircert.check(model, strict=True)
    else:
        assert faircert.check(model, strict=True).verdict == "refuted"
