"""What every suite shares: timing, and the rows of the table.

A suite is a module of this package with a function `run(settings)` that yields `Row`s.
"""

import json
import math
import subprocess
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

HEADER = ("Work", "faircert", "Baseline", "Its time", "Ratio", "Target", "Peak memory", "Answers agree")

# A child's peak memory starts at its parent's, so a small process stands between the suite and what it measures.
_LAUNCHER = """
import json, resource, subprocess, sys, time
start = time.perf_counter()
done = subprocess.run(sys.argv[1:], capture_output=True, encoding="utf-8")
seconds = time.perf_counter() - start
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(json.dumps([seconds, peak, done.returncode, done.stdout, done.stderr]))
"""


class Skipped(Exception):
    """A suite lacks a data set or a peer. The message says which."""


@dataclass(frozen=True)
class Settings:
    scratch: Path
    """An empty folder, removed afterwards."""
    data: Path | None = None
    quick: bool = False
    """Small sizes, to see that everything runs. Targets are not judged."""

    def data_file(self, name):
        if self.data is None or not (self.data / name).exists():
            raise Skipped(f"it needs {name} in the folder given by --data")
        return self.data / name


@dataclass(frozen=True)
class Timing:
    seconds: float
    value: Any = None
    """What the function returned, or what the process printed."""
    peak_bytes: int | None = None


@dataclass(frozen=True)
class Row:
    """The ratio is the baseline's time over faircert's or, with `at_most`, the other way up."""

    work: str
    ours: Timing
    baseline: str
    theirs: Timing
    agree: bool | None = field(kw_only=True)
    """None where the two answer different questions and there is nothing else to compare with."""
    at_least: float | None = field(default=None, kw_only=True)
    at_most: float | None = field(default=None, kw_only=True)
    most_bytes: float | None = field(default=None, kw_only=True)

    def cells(self, *, judged=True):
        speedup, peak = self.theirs.seconds / self.ours.seconds, self.ours.peak_bytes
        is_faster, targets = self.at_most is None and speedup >= 1, []
        if self.at_least is not None:
            targets.append((f"{self.at_least:,g}× faster", speedup >= self.at_least))
        if self.at_most is not None:
            targets.append((f"at most {self.at_most:,g}×", 1 / speedup <= self.at_most))
        if self.most_bytes is not None:
            targets.append((f"under {_size(self.most_bytes)}", peak < self.most_bytes))
        return (
            self.work,
            _duration(self.ours.seconds),
            self.baseline,
            _duration(self.theirs.seconds),
            f"{_rounded(speedup)}× faster" if is_faster else f"{_rounded(1 / speedup)}× the time",
            "; ".join(text + (": met" if met else ": **missed**") * judged for text, met in targets),
            "" if peak is None else _size(peak),
            {True: "yes", False: "**no**", None: ""}[self.agree],
        )


def _rounded(number):
    return f"{number:,.{max(0, 1 - math.floor(math.log10(number)))}f}"


def _duration(seconds):
    return f"{_rounded(seconds * 1000)} ms" if seconds < 1 else f"{_rounded(seconds)} s"


def _size(count):
    return f"{count / 1e6:.0f} MB" if count < 1e9 else f"{count / 1e9:.1f} GB"


def in_process(function, *, repeats=1):
    """The fastest of several calls. Build the model inside `function`, or later calls will find its work cached."""
    timings = []
    for _ in range(repeats):
        start = time.perf_counter()
        value = function()
        timings.append(Timing(time.perf_counter() - start, value))
    return min(timings, key=lambda timing: timing.seconds)


def whole_process(*arguments, repeats=1, exits=(0,)):
    """The fastest of several runs of `python ARGUMENTS`, with its peak memory and its standard output."""
    timings = []
    for _ in range(repeats):
        line = [sys.executable, "-c", _LAUNCHER, sys.executable, *map(str, arguments)]
        seconds, peak, code, output, errors = json.loads(subprocess.check_output(line))
        if code not in exits:
            raise RuntimeError(f"python {' '.join(map(str, arguments))} exited with {code}:\n{errors}")
        timings.append(Timing(seconds, output, peak))
    return min(timings, key=lambda timing: timing.seconds)


def faircert_process(*arguments, repeats=1):
    """Time `faircert ARGUMENTS --json` as a whole process. The value is the result, parsed."""
    timing = whole_process("-m", "faircert", *arguments, "--json", repeats=repeats, exits=(0, 1, 3))
    return Timing(timing.seconds, json.loads(timing.value), timing.peak_bytes)


def in_turns(*sides, rounds):
    """The fastest timing of each side. They take turns, so that a slow spell of the machine falls on all."""
    timings = zip(*([side() for side in sides] for _ in range(rounds)), strict=True)
    return [min(each, key=lambda timing: timing.seconds) for each in timings]


def geometric_mean(timings):
    """One timing for many, such that the ratio of two is the geometric mean of the ratios."""
    return Timing(math.exp(math.fsum(math.log(timing.seconds) for timing in timings) / len(timings)))
