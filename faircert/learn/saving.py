"""A fitted estimator as a file for `[predictors]`."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from faircert.files.domain.predictor_estimators import read_estimator
from faircert.files.output import write_files


def save_predictor(
    estimator: Any, path: str | os.PathLike[str], *, pos_label: Any = None, dtype: str | None = None
) -> None:
    """Write a fitted estimator or pipeline as JSON, which faircert reads with neither scikit-learn nor a pickle.

    `pos_label` is the class whose probability it gives; it may be left out if the classes are 0 and 1, or -1 and 1.
    `dtype`, "float32" or "float64", is that of the columns that you predict on. It is float64 unless the estimator
    shows that it was fitted on float32.
    Raises `InputError`, naming the step or option, if the file could not say exactly what the estimator computes.
    """
    write_files({Path(path): read_estimator(estimator, pos_label, dtype).text()})
