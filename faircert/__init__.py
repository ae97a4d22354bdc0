"""Prove that a system of classifiers is fair, or find fair parts that break it."""

from faircert.files.model import Expression, Model, at_least, load, runs
from faircert.model.errors import InputError, Rejected
from faircert.results import ClaimResult, Result
from faircert.verdicts import check, export, verify

__all__ = [
    "ClaimResult",
    "Expression",
    "InputError",
    "Model",
    "Rejected",
    "Result",
    "at_least",
    "check",
    "export",
    "load",
    "runs",
    "verify",
]
