"""Pictures of a resampling and of a comparison. matplotlib is imported only when one is drawn."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.files import atomic

FORMATS = (".png", ".svg", ".pdf")

# Okabe and Ito's colours, which stay apart under colour blindness.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#B8A800")
_CJK_FONTS = ("Noto Sans CJK", "Microsoft YaHei", "PingFang SC", "WenQuanYi")
_MOST_POINTS = 5_000


@dataclass(frozen=True)
class Change:
    """A table before and after a sampler, in one or two dimensions."""

    method: str
    classes: Sequence[str]
    axes: Sequence[str]
    points: Floats
    y: Ints
    """`points` and `y` hold the table's rows, then the new ones."""
    kept: Mask
    boundary: Mask | None
    """`kept` and `boundary` are per row of the table."""


def draw_change(change: Change, path: Path) -> None:
    with picture(path, 11, 5.2) as figure:
        before, after = figure.subplots(1, 2, sharex=True, sharey=True)
        marks = _before(before, change) | draw_after(after, change)
        before.set_ylabel(_short(change.axes[1], 60) if len(change.axes) > 1 else "")
        for panel in (before, after):
            panel.set_xlabel(_short(change.axes[0], 60))
        add_legend(figure, marks)


def draw_comparison(scores: Any, measures: Mapping[str, str], path: Path) -> None:
    """From a comparison's frame: a line of panels per table, and a panel per measure."""
    tables, methods = (list(scores[key].unique()) for key in ("table", "method"))
    with picture(path, 11, len(tables) * (0.45 + 0.17 * len(methods)) + 0.8) as figure:
        grid = figure.subplots(len(tables), len(measures), sharey=True, squeeze=False)
        for table, panels in zip(tables, grid, strict=True):
            for panel, measure in zip(panels, measures, strict=True):
                means, sds = (scores[name][scores["table"] == table] for name in (measure, f"{measure}_sd"))
                for place, (mean, spread) in enumerate(zip(means, sds.fillna(0), strict=True)):
                    colour = _COLOURS[int(mean == means.max())]
                    panel.errorbar(mean, place, xerr=spread, fmt="o", ms=4, lw=1.2, color=colour)
                panel.locator_params(axis="x", nbins=4)
                panel.grid(axis="y", color="0.92")
            panels[0].set_ylabel(_short(Path(table).stem, 8 + 2 * len(methods)), fontweight="bold")
        for panel, label in zip(grid[0], measures.values(), strict=True):
            panel.set_title(label)
        grid[0, 0].set(ylim=(len(methods) - 0.4, -0.6), yticks=range(len(methods)), yticklabels=methods)
        note = "Mean and standard deviation over the repeats; the best is orange. The scales differ."
        figure.supxlabel(note, fontsize=9)


def _before(panel: Any, change: Change) -> dict[str, Any]:
    real = np.arange(len(change.y)) < len(change.kept)
    marks = _by_class(panel, change, real, 1.0)
    if change.boundary is not None:
        ringed = np.flatnonzero(change.boundary)
        marks["boundary row"] = _scatter(panel, change, ringed, s=60, fc="none", ec="0.3", lw=0.6, zorder=0)
    panel.set_title(f"Before: {_counts(change, real)}")
    return marks


def draw_after(panel: Any, change: Change, scale: float = 1.0) -> dict[str, Any]:
    made = np.arange(len(change.y)) >= len(change.kept)
    kept = np.r_[change.kept, np.zeros(made.sum(), dtype=bool)]
    marks = _by_class(panel, change, kept, scale)
    for c in np.unique(change.y[made]):
        # With two classes there is a colour to spare, which sets new rows apart from real ones.
        colour = _COLOURS[2 if len(change.classes) == 2 and c else c % len(_COLOURS)]
        rows = np.flatnonzero(made & (change.y == c))
        # Larger than a dot, so that a copy shows around its original.
        style = {"s": 50 * scale, "marker": "+", "color": colour, "lw": 0.8, "zorder": 2}
        marks[f"new {_short(change.classes[c], 24)}"] = _scatter(panel, change, rows, **style)
    if not change.kept.all():
        style = {"s": 22 * scale, "marker": "x", "color": "0.55", "lw": 0.7, "zorder": 0}
        marks["removed"] = _scatter(panel, change, np.flatnonzero(~change.kept), **style)
    panel.set_title(f"{change.method}: {_counts(change, kept | made)}")
    return marks


def _by_class(panel: Any, change: Change, rows: Mask, scale: float) -> dict[str, Any]:
    marks = {}
    for c, label in enumerate(change.classes):
        style = {"color": _COLOURS[c % len(_COLOURS)], "ec": "white", "lw": 0.3, "zorder": 3 if c else 1}
        members = np.flatnonzero(rows & (change.y == c))
        marks[f"class {_short(label, 24)}"] = _scatter(panel, change, members, s=22 * scale, **style)
    return marks


def _scatter(panel: Any, change: Change, rows: Ints, **style: Any) -> Any:
    # More points than this are a blot, and slow to draw.
    rows = rows[:: max(1, -(-len(rows) // _MOST_POINTS))]
    style["s"] *= np.clip(800 / len(change.kept), 0.35, 1)
    if change.points.shape[1] > 1:
        return panel.scatter(*change.points[rows].T, **style)
    panel.set_yticks([])
    # The golden ratio spreads the rows evenly over their class's band, the same way in both panels.
    return panel.scatter(change.points[rows, 0], change.y[rows] + 0.7 * (rows * 0.618034 % 1), **style)


def add_legend(figure: Any, marks: Mapping[str, Any]) -> None:
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=min(len(marks), 6), frameon=False)


def _counts(change: Change, rows: Mask) -> str:
    return _short(" / ".join(f"{n:,}" for n in np.bincount(change.y[rows])), 45)


def _short(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


@contextmanager
def picture(path: Path, width: float, height: float) -> Iterator[Any]:
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    fonts = ["DejaVu Sans", *sorted(name for name in get_font_names() if name.startswith(_CJK_FONTS))]
    style: Any = {"font.family": fonts, "font.size": 9, "axes.spines.top": False, "axes.spines.right": False}
    # A column named "$a$" is text, not a formula.
    style |= {"text.parse_math": False, "text.usetex": False}
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with atomic(path) as temporary:
            figure.savefig(temporary, dpi=min(110, 20_000 / height))
