"""A trained model and the preprocessing before it, as one predictor of the raw inputs."""

from __future__ import annotations

import math
import operator
import warnings
from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np
import pandas as pd

from faircert.core.columns import cell_text, value_key
from faircert.core.errors import quoted
from faircert.core.numbers import ONE, ZERO, to_number
from faircert.files.domain.predictor_format import (
    Number,
    Split,
    StoredFeature,
    StoredInput,
    StoredLayer,
    StoredPredictor,
    StoredTest,
    TreeBuilder,
    last_passing,
    not_modelled,
    numeric_split,
    with_own_route,
)
from faircert.files.domain.predictor_pipelines import Derived, Encoded, Raw, to_single


def folded(model: StoredPredictor, columns: Sequence[Derived], inputs: list[StoredInput]) -> StoredPredictor:
    """`model` takes `columns`. Of `inputs`, none is numeric yet; this records what the model asks of each."""
    for column, taken in zip(columns, model.inputs, strict=True):
        _restrict(inputs[column.input], column, taken)
    if model.layers:
        tests, features, first = _first_layer(columns)
        return msgspec.structs.replace(
            model, inputs=inputs, tests=tests, features=features, layers=[first, *model.layers]
        )
    builder = _trees(model, columns, zeros_are_missing=model.source == "XGBoost")
    return msgspec.structs.replace(model, inputs=inputs, tests=list(builder.tests), trees=builder.trees)


def as_fitted(model: StoredPredictor, wide: list[Derived], narrow: list[Derived], at_values: bool) -> list[Derived]:
    """Each column as it was in training, given what the steps make of float64 inputs and of float32 ones.

    StandardScaler keeps no record of that. But where trees split `at_values` seen in training, the thresholds do: short
    decimals land exactly on them in the right arithmetic, and a last bit off, perhaps on the wrong side, in another.
    """
    limits: dict[int, list[float]] = {}
    for test in model.tests if at_values else ():
        if test.at_most is not None:
            limits.setdefault(test.input, []).append(test.at_most)
    columns = [b if a.fitted_single else a for a, b in zip(wide, narrow, strict=True)]
    may_be_single = []
    for at, own in limits.items():
        if (column := wide[at]).fitted_single or not (column.steps if isinstance(column, Raw) else narrow[at].single):
            continue
        best = _landings(column, own)
        # In the second reading the input is float32, and a wider column beside it makes the scaler work in float64.
        for reading in (narrow[at], replace(column, single=True)):
            if (found := _landings(reading, own)) > best and 2 * len(found) >= len(own):
                columns[at], best = reading, found
        if 2 * len(best) < len(own):
            may_be_single.append(len(_landings(narrow[at], own, short=False)) == len(own))
    if may_be_single and all(may_be_single):
        warnings.warn(
            "the scaler does not record whether it is given float32 columns, and XGBoost splits some rows otherwise if "
            'so. They are taken to be float64: say which with save_predictor(…, dtype="float32") or "float64"',
            stacklevel=4,
        )
    return columns


def _landings(column: Derived, limits: list[float], short: bool = True) -> set[float]:
    """The thresholds just above these limits on which some input lands. A short one is whole, or has four digits."""
    if isinstance(column, Raw):
        inputs = np.nan_to_num(_last_inputs(column, limits), posinf=0, neginf=0)
        places = max(0, 3 - int(math.log10(max(1, *abs(inputs)))))
        values = column.scaled(inputs.round(places) if short else np.nextafter(inputs, np.inf))
    else:
        values = column.values
    return set(to_single(values).tolist()) & set(to_single(np.nextafter(limits, np.inf)).tolist())


def _restrict(input: StoredInput, column: Derived, taken: StoredInput) -> None:
    is_plain = isinstance(column, Raw) and not column.steps
    if not is_plain and (not taken.numeric or (taken.whole and not _are_codes(column))):
        raise not_modelled(f"the categories of {quoted(input.name)} after this preprocessing", "Use OrdinalEncoder.")
    if isinstance(column, Raw):
        input.numeric |= taken.numeric
        input.whole |= taken.whole
        input.may_be_missing &= taken.may_be_missing or not pd.isna(column.fill)
        input.allowed = input.allowed if taken.allowed is None else taken.allowed
    elif not taken.may_be_missing:
        input.may_be_missing &= not math.isnan(column.values[-1])
        if math.isnan(column.values[-2]):
            input.allowed = [key for key in column.keys if input.allowed is None or key in input.allowed]


def _are_codes(column: Derived) -> bool:
    return isinstance(column, Encoded) and not (column.values % 1 > 0).any()


def _first_layer(columns: Sequence[Derived]) -> tuple[list[StoredTest], list[StoredFeature], StoredLayer]:
    """Each column is a constant plus multiples of an input's number, or of tests on it."""
    tests: dict[StoredTest, int] = {}
    features: dict[StoredFeature, int] = {}

    def position(feature: StoredTest | int) -> int:
        if isinstance(feature, int):
            return features.setdefault(StoredFeature(input=feature), len(features))
        return features.setdefault(StoredFeature(test=tests.setdefault(feature, len(tests))), len(features))

    rows: list[list[Number] | dict[int, Number]] = []
    biases: list[Number] = []
    for column in columns:
        weights = {}
        if isinstance(column, Raw):
            slope, bias, missing = ONE, ZERO, column.fill
            for operation, constant in column.steps:
                bias = operation(bias, to_number(constant))
                slope = (
                    operation(slope, to_number(constant)) if operation in (operator.mul, operator.truediv) else slope
                )
            weights[position(int(column.input))] = slope
        else:
            *values, other, missing = column.values
            other = 0.0 if math.isnan(other) else other
            bias = to_number(other)
            for key, value in zip(column.keys, values, strict=True):
                if value != other:
                    weights[position(StoredTest(column.input, False, among=(key,)))] = to_number(value) - bias
        if not math.isnan(missing) and to_number(missing) != bias:
            weights[position(StoredTest(column.input, True))] = to_number(missing) - bias
        rows.append({at: str(weight) for at, weight in weights.items()})
        biases.append(str(bias))
    return list(tests), list(features), StoredLayer(rows, biases)


def _trees(model: StoredPredictor, columns: Sequence[Derived], zeros_are_missing: bool) -> TreeBuilder:
    """XGBoost takes the zeros that a sparse matrix leaves out for missing cells."""
    by_column: dict[int, list[StoredTest]] = {}
    for test in model.tests:
        by_column.setdefault(test.input, []).append(test)
    pulled: dict[StoredTest, Split] = {}
    zeros: dict[int, tuple[float, float]] = {}
    for position, tests in by_column.items():
        column = columns[position]
        skips_zeros = zeros_are_missing and column.sparse
        if skips_zeros and column.stores_zeros:
            raise not_modelled("zeros that are imputed into a sparse matrix for XGBoost", "Impute before encoding.")
        if isinstance(column, Encoded):
            pulled |= {test: _on_categories(test, column, skips_zeros) for test in tests}
            continue
        lasts = _last_inputs(column, [test.at_most or 0 for test in tests])
        if skips_zeros:
            stored = replace(column, steps=column.steps[: column.dense_steps])
            below_zero, up_to_zero = _last_inputs(stored, [-math.ulp(0), 0])
            zeros[position] = below_zero, up_to_zero
        for test, last in zip(tests, lasts, strict=True):
            missing = test.missing if skips_zeros and column.fill == 0 else _holds(test, column.fill)
            if test.at_most is None:
                pulled[test] = StoredTest(column.input, missing, among=test.among), 1, 0
            else:
                pulled[test] = numeric_split(column.input, last, missing, 1, 0)
    builder = TreeBuilder()
    for tree in model.trees:
        nodes: list[Split | float] = list(tree.value)
        for node, (index, yes, no) in enumerate(zip(tree.test, tree.yes, tree.no, strict=True)):
            if index >= 0:
                test = model.tests[index]
                split = pulled[test][0], (no, yes)[pulled[test][1]], (no, yes)[pulled[test][2]]
                if test.input in zeros and _holds(test, 0.0) != test.missing:
                    split = with_own_route(nodes, split, zeros[test.input], yes if test.missing else no)
                nodes[node] = split
        builder.add(nodes, tree.weight)
    return builder


def _last_inputs(column: Raw, limits: list[float]) -> list[float]:
    """For each limit, the largest float that the scalers take to at most it."""
    bounds = np.array(limits, dtype=np.float64)
    lasts = last_passing(lambda x: column.scaled(x) <= bounds, len(bounds)) if column.steps or column.single else bounds
    return list(lasts.tolist())


def _holds(test: StoredTest, cell: object) -> bool:
    if pd.isna(cell):
        return test.missing
    return value_key(cell_text(cell)) in test.among if test.at_most is None else float(cell) <= test.at_most  # type: ignore[arg-type]


def _on_categories(test: StoredTest, column: Encoded, skips_zeros: bool) -> Split:
    """A split whose children are 1 where the original test holds, and 0 where it does not."""
    distinct, places = np.unique(column.values, return_inverse=True)
    answers = [_holds(test, math.nan if skips_zeros and not value else value) for value in distinct.tolist()]
    *known, other, missing = (answers[place] for place in places)
    keys = tuple(key for key, holds in zip(column.keys, known, strict=True) if holds != other)
    return StoredTest(column.input, missing != other, among=keys), int(not other), int(other)
