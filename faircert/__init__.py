"""Prove that a system of classifiers is fair, or find fair parts that break it."""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from faircert.files.model import Expression, Model, at_least, load, runs
from faircert.model.errors import InputError, Rejected
from faircert.results import ClaimResult, Result
from faircert.verdicts import check, export, verify

if TYPE_CHECKING:
    from faircert.files.json_schema import json_schema
    from faircert.files.starters import examples, init

_ON_DEMAND = {
    "faircert.files.json_schema": ("json_schema",),
    "faircert.files.starters": ("examples", "init"),
}
"""Imported at first use, to keep start-up short."""

__all__ = [
    "ClaimResult",
    "Expression",
    "InputError",
    "Model",
    "Rejected",
    "Result",
    "at_least",
    "check",
    "examples",
    "export",
    "init",
    "json_schema",
    "load",
    "runs",
    "verify",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _ON_DEMAND.items():
            if name in names:
                return getattr(importlib.import_module(module), name)
        raise AttributeError(f"module 'faircert' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
