"""The starter models and the library of proofs."""

from __future__ import annotations

from pathlib import Path
from typing import Literal


def shipped_folder(name: Literal["models", "proofs"]) -> Path:
    """Inside the package when it came from a wheel, and beside it in a checkout."""
    package = Path(__file__).resolve().parent.parent
    return package / name if (package / name).is_dir() else package.parent / name
