"""LightGBM's text format. A row goes left when x ≤ the threshold, or when its category is in the split's set."""

from __future__ import annotations

import json
import math
import re
from collections.abc import Iterator
from functools import partial

from faircert.core.columns import plain_number
from faircert.core.errors import InputError, quoted
from faircert.core.numbers import to_number
from faircert.files.domain.predictor_format import (
    Number,
    Split,
    StoredInput,
    StoredPredictor,
    StoredTest,
    TreeBuilder,
    category_keys,
    damaged,
    not_modelled,
    numeric_split,
    require_within_limits,
    with_own_route,
)
from faircert.model.domain.predictor_links import Link

_OBJECTIVES: dict[Link, str] = {
    "logistic": "binary cross_entropy",
    "exp": "poisson gamma tweedie",
    "identity": "regression regression_l1 huber fair quantile mape lambdarank rank_xendcg custom",
}
_ZERO = 1.0000000180025095e-35
"""LightGBM reads every number up to this size as 0."""
_ZEROS = (math.nextafter(-_ZERO, -1), _ZERO)
_CATEGORICAL, _DEFAULT_LEFT, _ZERO_IS_MISSING, _NAN_IS_MISSING = 1, 2, 4, 8
_NAME_THEM = "Name exactly the frame's categorical columns in categorical_feature, or train on their codes."


def read_lightgbm(text: str) -> StoredPredictor:
    body, _, rest = text.partition("\nend of trees")
    if "\nend of parameters" not in rest:
        raise damaged("it ends before LightGBM's last lines")
    header, *trees = map(_fields, body.split("\nTree="))
    if len(trees) != len(header["tree_sizes"].split()):
        raise damaged("some trees are absent")
    require_within_limits(len(trees), sum(2 * int(tree["num_leaves"]) - 1 for tree in trees))
    objective, *options = header.get("objective", "custom").split()
    link = next((link for link, names in _OBJECTIVES.items() if objective in names.split()), None)
    if link is None or int(header["num_tree_per_iteration"]) > 1:
        raise not_modelled(f"LightGBM's objective {quoted(objective)}", "Use binary, or a regression with one output.")
    if "sqrt" in options:
        raise not_modelled("LightGBM's option reg_sqrt")
    if any(tree.get("is_linear", "0") != "0" for tree in trees):
        raise not_modelled("LightGBM's option linear_tree")
    slope: Number = next((float(each.partition(":")[2]) for each in options if each.startswith("sigmoid:")), 1.0)
    if "average_output" in header:
        slope = str(to_number(slope) / len(trees))
    inputs, names = _inputs(header, rest)
    builder = TreeBuilder()
    for tree in trees:
        builder.add(_nodes(tree, inputs, names))
    return StoredPredictor(
        faircert_predictor=1,
        source="LightGBM",
        bits=64,
        link=link,
        slope=slope,
        inputs=inputs,
        tests=list(builder.tests),
        trees=builder.trees,
    )


def _fields(block: str) -> dict[str, str]:
    return {key: value for key, _, value in (line.partition("=") for line in block.split("\n"))}


def _inputs(header: dict[str, str], rest: str) -> tuple[list[StoredInput], dict[int, list[str]]]:
    """The inputs, and the categories of those that were categorical columns of a pandas frame."""
    names = header["feature_names"].split(" ")
    inputs = [StoredInput("" if name == f"Column_{position}" else name) for position, name in enumerate(names)]
    columns, positions = _categories(rest)
    if not columns:
        return inputs, {}
    # The file does not say which columns these lists belong to, unless they are exactly the categorical inputs.
    seen = header["feature_infos"].split(" ")
    if len(positions) != len(columns) or not all(map(partial(_fits, seen), positions, map(len, columns))):
        raise InputError(
            "the file does not say which inputs its pandas categories belong to, as happens with ordered categories",
            _NAME_THEM,
        )
    for position in positions:
        inputs[position].numeric = False
    return inputs, {at: category_keys(names[at], each) for at, each in zip(positions, columns, strict=True)}


def _categories(rest: str) -> tuple[list[list[object]], list[int]]:
    """Those of each categorical column of the frame, in order, and the inputs that the trees treat as categorical."""
    listed = re.search(r"^pandas_categorical:(.*)", rest, re.MULTILINE)
    declared = re.search(r"^\[categorical_feature: ([\d,]+)\]", rest, re.MULTILINE)
    columns = (json.loads(listed[1]) if listed else None) or []
    return columns, sorted(map(int, declared[1].split(","))) if declared else []


def doubts(text: str) -> Iterator[str]:
    """For a file that `read_lightgbm` accepts, a notice if its pandas categories fit other inputs as well.

    Only categories that are numbers can be misplaced in silence: text is refused by a numeric input, and its absence
    from a categorical one is noticed.
    """
    body, _, rest = text.partition("\nend of trees")
    header, (columns, positions) = _fields(body.partition("\nTree=")[0]), _categories(rest)
    if all(plain_number(str(each)) is None for categories in columns for each in categories):
        return
    names, seen = (header[key].split(" ") for key in ("feature_names", "feature_infos"))

    # A numeric input is recorded as [least:most], and a categorical one as its codes and -1.
    marks = [set(each[1:-1].split(":")) if each.startswith("[") else set(each.split(":")) - {"-1"} for each in seen]
    # The lists are in the order of the inputs. For each way to place those so far: the next input, and one undeclared.
    ways = {(0, -1)}
    for categories in columns:
        codes = {"none", *map(str, range(len(categories)))}
        places = [at for at, own in enumerate(marks) if own <= codes]
        firsts = {other >= 0: (start, other) for start, other in sorted(ways, reverse=True)}.values()
        ways = {(at + 1, other if at in positions else at) for start, other in firsts for at in places if at >= start}
    if (other := max((other for _, other in ways), default=-1)) >= 0:
        yield (
            "LightGBM does not record which inputs were pandas categories, and they are taken to be exactly "
            f"{', '.join(quoted(names[at]) for at in positions)}. If {quoted(names[other])} or any other input was "
            f"one, the model is misread and no verdict on it holds. {_NAME_THEM}"
        )


def _fits(seen: list[str], position: int, count: int) -> bool:
    """Whether an input's codes in training were those of so many categories, and no numeric input's fit them better."""
    codes, expected = set(map(int, re.findall(r"-?\d+", seen[position]))) - {-1}, set(range(count))
    return codes == expected or (codes < expected and (not codes or f"[0:{count - 1}]" not in seen))


def _nodes(tree: dict[str, str], inputs: list[StoredInput], names: dict[int, list[str]]) -> list[Split | float]:
    def whole(key: str) -> list[int]:
        return list(map(int, tree.get(key, "").split()))

    leaves = list(map(float, tree["leaf_value"].split()))
    count = int(tree["num_leaves"]) - 1
    lefts, rights = ([c if c >= 0 else count + ~c for c in whole(f"{side}_child")] for side in ("left", "right"))
    starts, words = whole("cat_boundaries"), whole("cat_threshold")
    nodes: list[Split | float] = [*[0.0] * count, *leaves]
    thresholds = map(float, tree.get("threshold", "").split())
    splits = zip(range(count), whole("split_feature"), thresholds, whole("decision_type"), lefts, rights, strict=True)
    for node, input, threshold, kind, left, right in splits:
        if kind & _CATEGORICAL:
            bits = words[starts[int(threshold)] : starts[int(threshold) + 1]]
            codes = [32 * place + bit for place, word in enumerate(bits) for bit in range(32) if word >> bit & 1]
            inputs[input].whole = input not in names
            keys = tuple(names[input][code] if input in names else str(code) for code in codes)
            nodes[node] = StoredTest(input, False, among=keys), left, right
            continue
        if -_ZERO <= threshold < _ZERO:
            threshold = _ZEROS[threshold >= 0]
        zero_left = threshold >= 0
        missing_left = bool(kind & _DEFAULT_LEFT) if kind & (_ZERO_IS_MISSING | _NAN_IS_MISSING) else zero_left
        split = numeric_split(input, threshold, missing_left, left, right)
        if kind & _ZERO_IS_MISSING and missing_left != zero_left:
            split = with_own_route(nodes, split, _ZEROS, left if missing_left else right)
        nodes[node] = split
    return nodes
