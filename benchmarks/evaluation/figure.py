"""Accuracy and group benefits with no margin: a column for each data set."""

import numpy as np
from matplotlib.figure import Figure

from benchmarks.evaluation.trials import VARIANTS

_COLOURS = ("#0072b2", "#d55e00")
_LABELS = ("Uncon-\nstrained", "Parity", "Treat-\nment", "Impact", "Both")


def save_figure(results, path):
    """`results` maps a data set's name to its groups and its trials."""
    figure = Figure(figsize=(3.3 * len(results), 5.4), layout="constrained")
    grid = figure.subplots(2, len(results), sharex=True, sharey="row", squeeze=False, height_ratios=[2, 3])
    for (top, bottom), (name, (groups, table)) in zip(grid.T, results.items(), strict=True):
        variants = table[table["margin"] == 0].groupby("criterion")
        means, spreads = (variants.agg(statistic).loc[list(VARIANTS)] for statistic in ("mean", "std"))
        _accuracy(top, means, spreads)
        _benefits(bottom, means, groups)
        top.set_title(name)
    for axes in grid.flat:
        axes.spines[["top", "right"]].set_visible(False)
        axes.grid(axis="y", color="0.9")
        axes.set_axisbelow(True)
    grid[0, 0].set_ylabel("Accuracy (± s.d.)")
    grid[1, 0].set_ylabel("Share who get a yes")
    figure.savefig(path, dpi=90)


def _accuracy(axes, means, spreads):
    axes.errorbar(range(len(means)), means["accuracy"], spreads["accuracy"], fmt="o", color="0.2", capsize=3)


def _benefits(axes, means, groups):
    places = np.arange(len(means))
    for index, (group, colour) in enumerate(zip(groups, _COLOURS, strict=True)):
        shifted = places + 0.38 * (index - 0.5)
        axes.bar(shifted, means[f"own_{index}"], 0.36, color=colour, alpha=0.75, label=f"{group}, own rule")
        label = "Under the other group's rule" if index else None
        axes.errorbar(shifted, means[f"other_{index}"], xerr=0.18, fmt="none", color="black", label=label)
    axes.set_xticks(places, _LABELS, fontsize=9)
    axes.set_ylim(0, 1)
    axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.18), frameon=False, fontsize=9)
