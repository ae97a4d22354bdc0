"""Train the five variants on repeated splits of four data sets, and print their test results as Markdown."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.evaluation import datasets
from benchmarks.evaluation.figure import save_figure
from benchmarks.evaluation.trials import VARIANTS, one_rule_accuracy, trials


def parse_arguments():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.evaluation", description=__doc__)
    parser.add_argument("data", type=Path, metavar="DIR", help="the folder of public data sets")
    parser.add_argument("--splits", type=int, default=20, help="how many random splits (default: 20)")
    parser.add_argument("--margins", type=float, nargs="+", default=[0.02, 0.05], help="to try besides 0")
    parser.add_argument("--only", choices=datasets.DATA_SETS, help="one data set (default: all)")
    parser.add_argument("--plot", type=Path, metavar="FILE.png", help="where to write the plot")
    arguments = parser.parse_args()
    arguments.names = [arguments.only] if arguments.only else list(datasets.DATA_SETS)
    for name in arguments.names:
        for file in datasets.DATA_SETS[name][1]:
            if not (arguments.data / file).is_file():
                parser.error(f"{arguments.data} has no file {file}")
    if arguments.splits < 1 or not all(0 < margin < 1 for margin in arguments.margins):
        parser.error("give at least one split, and margins between 0 and 1")
    return arguments


def print_table(groups, table):
    header = ["Variant", "Margin", "Accuracy", *groups, "Treatment held", "Impact held", "Beat parity"]
    lines = [header, ["---"] * len(header)]
    for criterion, variant in VARIANTS.items():
        for margin, rows in table[table["criterion"] == criterion].groupby("margin"):
            mean = rows.mean(numeric_only=True)
            benefits = [f"{mean[f'own_{group}']:.2f} ({mean[f'other_{group}']:.2f})" for group in (0, 1)]
            counts = [f"{rows[column].sum()}/{len(rows)}" for column in ("treatment", "impact", "beat_parity")]
            lines.append([variant, f"{margin:g}", f"{mean['accuracy']:.3f}", *benefits, *counts])
    print("\n".join(f"| {' | '.join(cells)} |" for cells in lines), end="\n\n", flush=True)


def main():
    arguments, results = parse_arguments(), {}
    for name in arguments.names:
        sample = datasets.read(name, arguments.data.joinpath)
        one_rule = one_rule_accuracy(sample, arguments.splits)
        print(f"### {name}\n\n{len(sample.labels):,} rows. One rule for all has accuracy {one_rule:.3f}.\n")
        results[name] = np.unique(sample.groups), trials(sample, arguments.splits, [0, *arguments.margins])
        print_table(*results[name])
    if arguments.plot:
        save_figure(results, arguments.plot)


if __name__ == "__main__":
    main()
