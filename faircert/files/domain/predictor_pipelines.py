"""scikit-learn's preprocessing, as what each of its output columns makes of one raw input.

Steps are matched by their exact type, since a subclass or an unknown step could compute anything.
"""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse
from sklearn import preprocessing
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.pipeline import Pipeline

from faircert.core.errors import quoted
from faircert.core.exact import Floats
from faircert.files.domain.predictor_format import StoredInput, category_keys, not_modelled

Step = tuple[Callable[[Any, Any], Any], float]
"""An operation with a constant. Each keeps the order of numbers, in floats too."""


def to_single(numbers: Any, _: float = 0.0) -> Any:
    """An operation in float32 is the one in float64 and then this: rounding twice does no harm at these widths."""
    with np.errstate(over="ignore"):
        return np.float32(numbers).astype(np.float64)


@dataclass(frozen=True, eq=False)
class Raw:
    """An input, with `fill` in place of a missing cell, after some scaling."""

    input: int
    steps: tuple[Step, ...] = ()
    fill: Any = math.nan
    """Already scaled."""
    sparse: bool = False
    dense_steps: int = 0
    """How many of the steps came before it was stored in a sparse matrix, which leaves its zeros out."""
    stores_zeros: bool = False
    """Whether an imputer wrote zeros into that matrix, which are then not left out."""
    single: bool = False
    """Whether the input is given as float32."""
    fitted_single: bool = False
    """Whether a scaler records that it was fitted on float32."""

    def scaled(self, numbers: Any) -> Any:
        numbers = to_single(numbers) if self.single else numbers
        for operation, constant in self.steps:
            numbers = operation(numbers, constant)
        return numbers


@dataclass(frozen=True, eq=False)
class Encoded:
    """A number for each of an input's categories, then for any other value, then for a missing cell."""

    input: int
    keys: Sequence[str]
    values: Floats
    sparse: bool = False
    stores_zeros: bool = False
    single: bool = False
    """Whether it is float32, as an imputer's indicator beside float32 columns is."""
    fitted_single: bool = False


Derived = Raw | Encoded
_ONLY_NAN = "Use NaN for every missing cell, as frame.fillna(numpy.nan) does, and fit again."


def steps_of(estimator: Any) -> list[Any]:
    """What is applied in turn, with pipelines, frozen estimators and parameter searches opened up."""
    if isinstance(estimator, Pipeline) and not _overrides_prediction(type(estimator)):
        # imbalanced-learn's samplers act only in training.
        return [each for _, step in estimator.steps if not hasattr(step, "fit_resample") for each in steps_of(step)]
    if type(estimator) is FrozenEstimator:
        return steps_of(estimator.estimator)
    if hasattr(estimator, "best_estimator_"):
        return steps_of(estimator.best_estimator_)
    if type(estimator).__name__ == "GridSearch" and hasattr(estimator, "best_idx_"):  # Fairlearn's
        return steps_of(estimator.predictors_[estimator.best_idx_])
    return [] if estimator is None or (isinstance(estimator, str) and estimator == "passthrough") else [estimator]


def _overrides_prediction(pipeline: type) -> bool:
    own = [vars(kind) for kind in pipeline.__mro__ if not kind.__module__.startswith(("sklearn.", "imblearn."))]
    return any(name.startswith(("predict", "transform", "decision_function")) for names in own for name in names)


def transformed(steps: Sequence[Any], columns: list[Derived], inputs: list[StoredInput]) -> list[Derived]:
    """The columns after these steps. Records in `inputs` the values that a step refuses."""
    for step in steps:
        kind = type(step)
        if kind in _SCALERS:
            _refuse(step, clip=getattr(step, "clip", False))
            columns = _scaled(step, columns)
        elif kind in (preprocessing.OneHotEncoder, preprocessing.OrdinalEncoder, preprocessing.TargetEncoder):
            columns = _encoded(step, columns, inputs)
        elif kind is SimpleImputer:
            columns = _imputed(step, columns)
        elif kind is ColumnTransformer:
            columns = _side_by_side(step, columns, inputs)
        elif kind is preprocessing.FunctionTransformer:
            # A fitted ColumnTransformer holds its "passthrough" in this form.
            _refuse(step, func=step.func)
        elif isinstance(step, SelectorMixin) and kind.__module__.startswith("sklearn."):
            columns = [columns[position] for position in step.get_support(indices=True)]
        else:
            remedy = "Use scalers, SimpleImputer, encoders and feature selectors, and write other steps as formulas."
            raise not_modelled(f"the step {kind.__name__}", remedy)
    return columns


def _refuse(step: Any, **options: Any) -> None:
    for option, value in options.items():
        if value:
            raise not_modelled(f"a {type(step).__name__} with {option}", "Fit it without that option.")


_SCALERS: dict[type, Callable[[Any], list[tuple[Any, Any]]]] = {
    preprocessing.StandardScaler: lambda s: (
        [(operator.sub, s.mean_)] * s.with_mean + [(operator.truediv, s.scale_)] * s.with_std
    ),
    preprocessing.RobustScaler: lambda s: (
        [(operator.sub, s.center_)] * s.with_centering + [(operator.truediv, s.scale_)] * s.with_scaling
    ),
    preprocessing.MaxAbsScaler: lambda s: [(operator.truediv, s.scale_)],
    preprocessing.MinMaxScaler: lambda s: [(operator.mul, s.scale_), (operator.add, s.min_)],
}


def _are_single(columns: list[Derived]) -> bool:
    """One float64 column makes the whole array float64."""
    return all(
        each.single and (isinstance(each, Encoded) or not each.steps or each.steps[-1][0] is to_single)
        for each in columns
    )


def _scaled(step: Any, columns: list[Derived]) -> list[Derived]:
    operations, single, results = _SCALERS[type(step)](step), _are_single(columns), list[Derived]()
    fitted_single = any(constants.dtype == np.float32 for _, constants in operations)
    for position, column in enumerate(columns):
        own: list[Step] = []
        for operation, constants in operations:
            if not math.isfinite(constant := constants[position]):
                raise not_modelled("a scaler that was fitted on an empty column", "Leave the column out.")
            if column.sparse and operation is operator.truediv:
                # scikit-learn multiplies a sparse matrix by the reciprocal.
                operation, constant = operator.mul, 1 / constant
            elif single and type(step) is preprocessing.StandardScaler:
                constant = to_single(constant)
            own += [(operation, float(constant)), *[(to_single, 0.0)] * single]
        column = replace(column, fitted_single=column.fitted_single or fitted_single)
        for operation, constant in own:
            if isinstance(column, Raw):
                column = replace(
                    column, steps=(*column.steps, (operation, constant)), fill=operation(column.fill, constant)
                )
            elif column.values.dtype == np.float64:
                column = replace(column, values=operation(column.values, constant))
            else:
                raise not_modelled(f"scaling after an encoder with dtype {column.values.dtype}", "Use float64.")
        results.append(column)
    return results


def _imputed(step: Any, columns: list[Derived]) -> list[Derived]:
    if not pd.isna(step.missing_values):
        raise not_modelled(f"a SimpleImputer with missing_values={quoted(step.missing_values)}", "Use NaN.")
    results, single = list[Derived](), _are_single(columns)
    for column, fill in zip(columns, step.statistics_, strict=True):
        if fill is None:
            raise not_modelled("None as a value that SimpleImputer does not fill in", _ONLY_NAN)
        if pd.isna(fill):  # The column was empty, and is dropped.
            continue
        if isinstance(column, Encoded) and (gaps := np.isnan(column.values)).any():
            column = replace(column, values=np.where(gaps, float(fill), column.values))
        elif isinstance(column, Raw) and pd.isna(column.fill):
            column = replace(column, fill=to_single(fill) if single and isinstance(fill, float) else fill)
        else:
            results.append(column)
            continue
        results.append(replace(column, stores_zeros=column.sparse and fill == 0))
    for column in (columns[position] for position in (step.indicator_.features_ if step.add_indicator else ())):
        if isinstance(column, Encoded):
            results.append(replace(column, values=np.isnan(column.values).astype(np.float64)))
        else:
            values = np.array([0.0, pd.isna(column.fill)])
            results.append(Encoded(column.input, [], values, column.sparse, single=single))
    return results


def _encoded(step: Any, columns: list[Derived], inputs: list[StoredInput]) -> list[Derived]:
    """An encoder is a table, which is read by asking it: for each category, an unseen one and a missing cell."""
    names = getattr(step, "feature_names_in_", range(len(columns)))
    usual = [categories[:1] for categories in step.categories_]

    def ask(position: int, cells: Any) -> Any:
        probes = [cells if at == position else np.repeat(each, len(cells)) for at, each in enumerate(usual)]
        frame = pd.DataFrame(
            {name: pd.Series(each, dtype=each.dtype) for name, each in zip(names, probes, strict=True)}
        )
        with warnings.catch_warnings(action="ignore"):
            answer = step.transform(frame)
        answer = answer.toarray() if issparse(answer) else np.asarray(answer)
        return answer if answer.dtype.kind == "f" else answer.astype(np.float64)

    def try_one(position: int, cell: Any, dtype: Any) -> Any:
        try:
            return ask(position, np.array([cell], dtype=dtype))[0]
        except ValueError:
            return None

    def of_raw(position: int, column: Raw, categories: Any) -> tuple[Sequence[str], Any]:
        input = inputs[column.input]
        name = quoted(input.name or column.input)
        gaps, known = categories[pd.isna(categories)], categories[~pd.isna(categories)]
        if len(gaps) and not pd.isna(column.fill):
            raise not_modelled(f"the value {gaps[0]} in {name}, which SimpleImputer does not fill in", _ONLY_NAN)
        if len(gaps) > 1 or not len(known):
            raise not_modelled(f"the missing values of {name}", _ONLY_NAN)
        keys, table = category_keys(input.name, known), ask(position, known)
        dtype = np.float64 if categories.dtype.kind in "biuf" else object
        unseen = try_one(position, 2.0 * abs(float(known.max())) + 2 if dtype is np.float64 else " unseen ", dtype)
        missing = try_one(position, gaps[0] if len(gaps) else column.fill, dtype)
        if unseen is None:
            input.allowed = keys if input.allowed is None else [key for key in keys if key in input.allowed]
            unseen = np.sort(table, axis=0)[(len(table) - 1) // 2]
        input.may_be_missing &= missing is not None
        return keys, np.vstack([table, unseen, unseen if missing is None else missing])

    sparse = bool(getattr(step, "sparse_output", False))
    results: list[Derived] = [Encoded(0, [], np.full(2, value), sparse) for value in ask(0, usual[0])[0]]
    for position, (column, categories) in enumerate(zip(columns, step.categories_, strict=True)):
        if isinstance(column, Raw) and not column.steps:
            keys, table = of_raw(position, column, categories)
        elif isinstance(column, Encoded) and getattr(step, "handle_unknown", None) != "error":
            keys, table = column.keys, ask(position, column.values)
        else:
            name = quoted(inputs[column.input].name or column.input)
            raise not_modelled(f"encoding {name} after it was changed", "Encode it first.")
        for output in np.flatnonzero(~((table == table[0]) | (np.isnan(table) & np.isnan(table[0]))).all(axis=0)):
            results[output] = Encoded(column.input, keys, table[:, output], sparse)
    return results


def _side_by_side(step: Any, columns: list[Derived], inputs: list[StoredInput]) -> list[Derived]:
    _refuse(step, transformer_weights=step.transformer_weights)
    results: list[Derived] = []
    for _, transformer, chosen in step.transformers_:
        if transformer != "drop" and (given := [columns[position] for position in _positions(step, chosen)]):
            results += transformed(steps_of(transformer), given, inputs)
    results = [replace(each, dense_steps=len(each.steps)) if isinstance(each, Raw) else each for each in results]
    return [replace(column, sparse=bool(step.sparse_output_)) for column in results]


def _positions(step: Any, columns: Any) -> list[int]:
    """Of columns chosen by names, positions, a mask or a slice."""
    names = list(getattr(step, "feature_names_in_", []))
    if isinstance(columns, slice):
        start = names.index(columns.start) if isinstance(columns.start, str) else columns.start
        stop = names.index(columns.stop) + 1 if isinstance(columns.stop, str) else columns.stop
        return list(range(step.n_features_in_)[start : stop : columns.step])
    keys = np.atleast_1d(columns).tolist()
    if all(isinstance(key, str) for key in keys):
        return [names.index(key) for key in keys]
    return list(np.arange(step.n_features_in_)[keys])
