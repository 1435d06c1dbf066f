"""Pictures of a comparison."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from autoimb.output.pictures import COLOURS, picture
from autoimb.read.spelling import short


def draw_comparison(scores: Any, measures: Mapping[str, str], path: Path) -> None:
    """From a comparison's frame: a line of panels per table, and a panel per measure."""
    tables, methods = (list(scores[key].unique()) for key in ("table", "method"))
    with picture(path, 11, len(tables) * (0.45 + 0.17 * len(methods)) + 0.8) as figure:
        grid = figure.subplots(len(tables), len(measures), sharey=True, squeeze=False)
        for table, panels in zip(tables, grid, strict=True):
            for panel, measure in zip(panels, measures, strict=True):
                means, sds = (scores[name][scores["table"] == table] for name in (measure, f"{measure}_sd"))
                for place, (mean, spread) in enumerate(zip(means, sds.fillna(0), strict=True)):
                    colour = COLOURS[int(mean == means.max())]
                    panel.errorbar(mean, place, xerr=spread, fmt="o", ms=4, lw=1.2, color=colour)
                panel.locator_params(axis="x", nbins=4)
                panel.grid(axis="y", color="0.92")
            panels[0].set_ylabel(short(Path(table).stem, 8 + 2 * len(methods)), fontweight="bold")
        for panel, label in zip(grid[0], measures.values(), strict=True):
            panel.set_title(label)
        grid[0, 0].set(ylim=(len(methods) - 0.4, -0.6), yticks=range(len(methods)), yticklabels=methods)
        note = "Mean and standard deviation over the repeats; the best is orange. The scales differ."
        figure.supxlabel(note, fontsize=9)


def alike(ranks: list[float], difference: float) -> list[tuple[int, int]]:
    """The first and last place of each longest run of rising ranks that lie within the difference."""
    ends = np.searchsorted(ranks, np.add(ranks, difference), side="right") - 1
    return [(i, int(end)) for i, end in enumerate(ends) if end > max(i, ends[i - 1] if i else 0)]


def draw_ranks(ranks: Mapping[str, float], difference: float, tables: int, path: Path) -> None:
    """A critical-difference diagram of rising mean ranks."""
    values, count, half = list(ranks.values()), len(ranks), (len(ranks) + 1) // 2
    bars = alike(values, difference)
    depth = 1 + 0.5 * len(bars)
    with picture(path, 9, 1.3 + 0.22 * (depth + half)) as figure:
        panel = figure.subplots()
        for place, (name, rank) in enumerate(ranks.items()):
            left = place < half
            x, y = (1 if left else count), depth + (place if left else count - 1 - place)
            panel.plot([rank, rank, x], [0, y, y], color="0.35", lw=0.8, clip_on=False)
            style = {"textcoords": "offset points", "ha": "right" if left else "left", "va": "center"}
            panel.annotate(
                f"{short(name, 40)}  {rank:.2f}" if left else f"{rank:.2f}  {short(name, 40)}",
                (x, y),
                (-5 if left else 5, 0),
                **style,
            )
        for row, (first, last) in enumerate(bars, 1):
            panel.plot([values[first], values[last]], [0.5 * row] * 2, color=COLOURS[0], lw=3, clip_on=False)
        panel.set(xlim=(1, count), ylim=(depth + half - 0.5, 0), xticks=range(1, count + 1), yticks=[])
        panel.set_title(f"Mean rank by G-mean on {tables} tables; 1 is best")
        panel.xaxis.tick_top()
        panel.spines[["left", "bottom"]].set_visible(False)
        panel.spines["top"].set_visible(True)
        note = f"A bar joins methods within the critical difference of {difference:.2f} (Nemenyi, 5%)."
        figure.supxlabel(note, fontsize=9)
