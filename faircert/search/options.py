"""What the caller may choose about a search."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from gmpy2 import mpq

Engine = Literal["auto", "smt"]

PRECISION = mpq(1, 10**10)
"""Where no exact method applies, a search ends when its two bounds are this close."""
OUT_OF_TIME = "time ran out; allow more with --timeout"


@dataclass(frozen=True)
class Options:
    engine: Engine = "auto"
