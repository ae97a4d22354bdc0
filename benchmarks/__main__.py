"""Run faircert beside each baseline, and print one Markdown table. Exits with 1 if any answers disagree."""

import argparse
import importlib
import os
import pkgutil
import platform
import sys
import tempfile
from pathlib import Path

from benchmarks.harness import HEADER, Settings, Skipped


def suites():
    names = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]) if not module.ispkg]
    return [name for name in names if name != "harness" and not name.startswith("_")]


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("suites", nargs="*", metavar="SUITE", help=f"any of {', '.join(suites())} (default: all)")
    parser.add_argument(
        "--data",
        type=Path,
        default=os.environ.get("FAIRCERT_DATA"),
        metavar="DIR",
        help="the folder of public data sets (default: $FAIRCERT_DATA)",
    )
    parser.add_argument("--quick", action="store_true", help="use small sizes, and judge no targets")
    arguments = parser.parse_args()
    if unknown := set(arguments.suites) - set(suites()):
        parser.error(f"no suite is named {min(unknown)}; choose from {', '.join(suites())}")
    return arguments


def print_row(cells):
    print(f"| {' | '.join(cells)} |", flush=True)


def main():
    arguments = parse_arguments()
    data = arguments.data and arguments.data.resolve()
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}\n")
    print_row(HEADER)
    print_row(["---"] * len(HEADER))
    skipped, disagreed = [], False
    for name in arguments.suites or suites():
        with tempfile.TemporaryDirectory() as scratch:
            try:
                suite = importlib.import_module(f"benchmarks.{name}")
                for row in suite.run(Settings(Path(scratch), data, arguments.quick)):
                    print_row(row.cells(judged=not arguments.quick))
                    disagreed |= row.agree is not None and not row.agree
            except Skipped as reason:
                skipped.append(f"Skipped {name}: {reason}.")
            except ModuleNotFoundError as error:
                skipped.append(f"Skipped {name}: it needs the package that provides {error.name}.")
    for line in skipped:
        print(f"\n{line}")
    return int(disagreed)


if __name__ == "__main__":
    sys.exit(main())
