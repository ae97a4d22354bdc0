"""The optional C code, which hatch_build.py compiles when faircert is installed."""

from __future__ import annotations

import ctypes
import hashlib
from pathlib import Path


def library_beside(module: str) -> ctypes.CDLL | None:
    """What was built from the C file named like this module. None if nothing was, or if the source has changed."""
    source = Path(module).with_suffix(".c")
    try:
        return ctypes.CDLL(str(source.with_name(f"kernel-{hashlib.sha256(source.read_bytes()).hexdigest()[:12]}.so")))
    except OSError:
        return None
