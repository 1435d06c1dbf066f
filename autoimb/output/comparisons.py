"""Pictures of a comparison."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from autoimb.output.pictures import BLUE, ORANGE, picture
from autoimb.read.spelling import short


def draw_comparison(scores: Any, measures: Mapping[str, str], path: Path) -> None:
    """From a comparison's frame: a line of panels per table, and a panel per measure."""
    tables = list(scores["table"].unique())
    methods = list(scores["method"].unique())
    panel_height = 0.45 + 0.17 * len(methods)
    with picture(path, width=2.2 + 1.8 * len(measures), height=len(tables) * panel_height + 0.8) as figure:
        grid = figure.subplots(len(tables), len(measures), sharey=True, squeeze=False)
        for table, panels in zip(tables, grid, strict=True):
            rows = scores[scores["table"] == table]
            for panel, measure in zip(panels, measures, strict=True):
                _draw_means(panel, rows[measure], rows[f"{measure}_sd"].fillna(0))
            panels[0].set_ylabel(short(Path(table).stem, 8 + 2 * len(methods)), fontweight="bold")
        for panel, label in zip(grid[0], measures.values(), strict=True):
            panel.set_title(label)
        grid[0, 0].set(ylim=(len(methods) - 0.4, -0.6), yticks=range(len(methods)), yticklabels=methods)
        note = "Mean and standard deviation over the repeats; the best is orange. The scales differ."
        figure.supxlabel(note, fontsize=9)


def _draw_means(panel: Any, means: Any, deviations: Any) -> None:
    for place, (mean, deviation) in enumerate(zip(means, deviations, strict=True)):
        colour = ORANGE if mean == means.max() else BLUE
        panel.errorbar(mean, place, xerr=deviation, fmt="o", ms=4, lw=1.2, color=colour)
    # Steps of 2.5 would add a digit, and the labels would run together.
    panel.locator_params(axis="x", nbins=4, steps=[1, 2, 5, 10])
    panel.grid(axis="y", color="0.92")


def alike(ranks: list[float], difference: float) -> list[tuple[int, int]]:
    """The first and last index of each group of sorted ranks that lie within the critical difference.

    A group of one, or one inside an earlier group, is left out.
    """
    lasts = np.searchsorted(ranks, np.add(ranks, difference), side="right") - 1
    groups = []
    previous_last = 0
    for first, last in enumerate(lasts.tolist()):
        if last > first and last > previous_last:
            groups.append((first, last))
        previous_last = last
    return groups


def draw_ranks(ranks: Mapping[str, float], difference: float, tables: int, path: Path) -> None:
    """A critical-difference diagram. `ranks` are mean ranks, the best first."""
    values = list(ranks.values())
    count = len(ranks)
    n_left = (count + 1) // 2
    bars = alike(values, difference)
    # The y axis points down: first come the bars, and then the names.
    names_top = 1 + 0.5 * len(bars)
    with picture(path, width=9, height=1.3 + 0.22 * (names_top + n_left)) as figure:
        panel = figure.subplots()
        for place, (name, rank) in enumerate(ranks.items()):
            if place < n_left:
                label = f"{short(name, 40)}  {rank:.2f}"
                _label_rank(panel, rank, label, x=1, y=names_top + place, align="right")
            else:
                label = f"{rank:.2f}  {short(name, 40)}"
                _label_rank(panel, rank, label, x=count, y=names_top + count - 1 - place, align="left")
        for row, (first, last) in enumerate(bars, 1):
            y = 0.5 * row
            panel.plot([values[first], values[last]], [y, y], color=BLUE, lw=3, clip_on=False)
        panel.set(xlim=(1, count), ylim=(names_top + n_left - 0.5, 0), xticks=range(1, count + 1), yticks=[])
        panel.set_title(f"Mean rank by G-mean on {tables} tables; 1 is best")
        panel.xaxis.tick_top()
        panel.spines[["left", "bottom"]].set_visible(False)
        panel.spines["top"].set_visible(True)
        note = f"A bar joins methods within the critical difference of {difference:.2f} (Nemenyi, 5%)."
        figure.supxlabel(note, fontsize=9)


def _label_rank(panel: Any, rank: float, label: str, *, x: float, y: float, align: str) -> None:
    """A line down from the rank, and across to its label at (x, y)."""
    panel.plot([rank, rank, x], [0, y, y], color="0.35", lw=0.8, clip_on=False)
    offset = -5 if align == "right" else 5
    panel.annotate(label, (x, y), (offset, 0), textcoords="offset points", ha=align, va="center")
