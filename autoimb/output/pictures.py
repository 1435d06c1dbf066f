"""Pictures of a resampling, and the style of all pictures. matplotlib is imported only when one is drawn."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from math import ceil
from pathlib import Path
from typing import Any

import numpy as np

from autoimb.arrays import Floats, Ints, Mask
from autoimb.files import atomic
from autoimb.read.spelling import short

FORMATS = (".png", ".svg", ".pdf")

# Okabe and Ito's colours, which stay apart under colour blindness.
BLUE = "#0072B2"
ORANGE = "#D55E00"
_GREEN = "#009E73"
_COLOURS = (BLUE, ORANGE, _GREEN, "#CC79A7", "#E69F00", "#56B4E9", "#B8A800")
_CJK_FONTS = ("Noto Sans CJK", "Microsoft YaHei", "PingFang SC", "WenQuanYi")
_MAX_POINTS = 5_000
"""More points than this in one scatter are a blot, and slow to draw."""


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
    with picture(path, width=11, height=5.2) as figure:
        before, after = figure.subplots(1, 2, sharex=True, sharey=True)
        marks = _draw_before(before, change) | draw_after(after, change)
        before.set_ylabel(short(change.axes[1], 60) if len(change.axes) > 1 else "")
        for panel in (before, after):
            panel.set_xlabel(short(change.axes[0], 60))
        add_legend(figure, marks)


def _draw_before(panel: Any, change: Change) -> dict[str, Any]:
    real = np.arange(len(change.y)) < len(change.kept)
    marks = _by_class(panel, change, real, scale=1.0)
    if change.boundary is not None:
        ringed = np.flatnonzero(change.boundary)
        marks["boundary row"] = _scatter(panel, change, ringed, s=60, fc="none", ec="0.3", lw=0.6, zorder=0)
    panel.set_title(f"Before: {_counts(change, real)}")
    return marks


def draw_after(panel: Any, change: Change, scale: float = 1.0) -> dict[str, Any]:
    """Draws the table as the sampler left it. Gives the marks for the legend, by their labels."""
    new = np.arange(len(change.y)) >= len(change.kept)
    kept = np.r_[change.kept, np.zeros(new.sum(), dtype=bool)]
    marks = _by_class(panel, change, kept, scale)
    for code in np.unique(change.y[new]):
        # With two classes there is a colour to spare, which sets new rows apart from real ones.
        colour = _GREEN if len(change.classes) == 2 and code == 1 else _class_colour(code)
        rows = np.flatnonzero(new & (change.y == code))
        # Larger than a dot, so that a copy shows around its original.
        style = {"s": 50 * scale, "marker": "+", "color": colour, "lw": 0.8, "zorder": 2}
        marks[f"new {short(change.classes[code], 24)}"] = _scatter(panel, change, rows, **style)
    if not change.kept.all():
        style = {"s": 22 * scale, "marker": "x", "color": "0.55", "lw": 0.7, "zorder": 0}
        marks["removed"] = _scatter(panel, change, np.flatnonzero(~change.kept), **style)
    panel.set_title(f"{change.method}: {_counts(change, kept | new)}")
    return marks


def _by_class(panel: Any, change: Change, rows: Mask, scale: float) -> dict[str, Any]:
    marks = {}
    for code, label in enumerate(change.classes):
        # The first class is the common one, and would hide the others.
        zorder = 1 if code == 0 else 3
        style = {"s": 22 * scale, "color": _class_colour(code), "ec": "white", "lw": 0.3, "zorder": zorder}
        members = np.flatnonzero(rows & (change.y == code))
        marks[f"class {short(label, 24)}"] = _scatter(panel, change, members, **style)
    return marks


def _class_colour(code: int) -> str:
    return _COLOURS[code % len(_COLOURS)]


def _scatter(panel: Any, change: Change, rows: Ints, **style: Any) -> Any:
    stride = max(1, ceil(len(rows) / _MAX_POINTS))
    rows = rows[::stride]
    # A larger table gets smaller marks.
    style["s"] *= np.clip(800 / len(change.kept), 0.35, 1)
    if change.points.shape[1] > 1:
        return panel.scatter(*change.points[rows].T, **style)
    panel.set_yticks([])
    # The golden ratio spreads the rows evenly over their class's band, the same way in both panels.
    jitter = 0.7 * (rows * 0.618034 % 1)
    return panel.scatter(change.points[rows, 0], change.y[rows] + jitter, **style)


def add_legend(figure: Any, marks: Mapping[str, Any]) -> None:
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=min(len(marks), 6), frameon=False)


def _counts(change: Change, rows: Mask) -> str:
    return short(" / ".join(f"{n:,}" for n in np.bincount(change.y[rows])), 45)


@contextmanager
def picture(path: Path, width: float, height: float) -> Iterator[Any]:
    """A figure of so many inches, which is saved when the block ends."""
    import matplotlib
    from matplotlib.figure import Figure
    from matplotlib.font_manager import get_font_names

    cjk_fonts = sorted(name for name in get_font_names() if name.startswith(_CJK_FONTS))
    style: Any = {
        "font.family": ["DejaVu Sans", *cjk_fonts],
        "font.size": 9,
        "axes.spines.top": False,
        "axes.spines.right": False,
        # A column named "$a$" is text, not a formula.
        "text.parse_math": False,
        "text.usetex": False,
    }
    with matplotlib.rc_context(style):
        figure = Figure(figsize=(width, height), layout="constrained")
        yield figure
        with atomic(path) as temporary:
            figure.savefig(temporary, dpi=min(110, 20_000 / height))
