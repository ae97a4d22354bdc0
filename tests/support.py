"""What tests of every kind share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import faircert

ROOT = Path(__file__).resolve().parent.parent
DATA = Path(os.environ.get("FAIRCERT_DATA", ROOT / "data"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="FAIRCERT_DATA does not name the folder of public data sets")


def write(folder, text, name="model.toml"):
    path = folder / name
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def load(folder, text):
    return faircert.load(write(folder, text))


def command(*arguments, **options):
    """Run the command line in a process of its own."""
    line = [sys.executable, "-m", "faircert", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, encoding="utf-8", timeout=300, check=False, **options)
