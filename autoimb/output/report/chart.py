"""The geometry of a small chart: values in, SVG coordinates out. The template does the drawing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import asinh, ceil, floor, isnan, log, log10

from scipy.special import logit


@dataclass(frozen=True, kw_only=True)
class Frame:
    """The size of a chart, and the edges of the area that is plotted on."""

    width: int
    height: int
    left: int
    right: int
    top: int
    bottom: int


# Small enough that the text stays legible when the chart shrinks to a phone's width.
FRAME = Frame(width=340, height=236, left=54, right=326, top=10, bottom=196)
COLOURS = ("blue", "orange", "green", "purple")
"""CSS classes for the series of one chart."""

_MAIN_ODDS_TICKS = (0.5, 0.1, 0.9, 0.01, 0.99, 0.001, 0.999, 0.0001)
_SPARE_ODDS_TICKS = (0.05, 0.02, 0.2, 0.3, 0.7, 0.005, 0.4, 0.6, 0.002)
_MIN_TICK_GAP = 0.16
"""As a share of the axis. Closer labels would overlap."""
_BESIDE_APART = 0.84
"""The share of an axis that is left for the numbers, if its end is for the rows that have none."""
_VERY_RARE = 0.02
"""A class with a smaller share of the rows gets logarithmic axes."""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float]
    stretch: Callable[[float], float] = float
    spelling: Callable[[float], str] = "{:g}".format
    apart: str = ""
    """The label of a place past the numbers, at which NaN lies."""

    def share(self, value: float) -> float:
        """How far along the axis a value lies. One beyond an end lies at that end."""
        if isnan(value):
            return 1.0
        clipped = min(max(value, self.low), self.high)
        start = self.stretch(self.low)
        end = self.stretch(self.high)
        along = (self.stretch(clipped) - start) / (end - start)
        return along * _BESIDE_APART if self.apart else along


@dataclass(frozen=True, kw_only=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    colour: str
    """A CSS class."""
    line: bool = True
    dots: bool = False
    hints: Sequence[str] = ()
    """The tooltip of each dot."""
    intervals: Sequence[tuple[float, float]] = ()
    """The lower and the upper end of a bar through each point."""


@dataclass(frozen=True, kw_only=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    caption: str = ""

    def across(self, x: float) -> float:
        return round(FRAME.left + self.x.share(x) * (FRAME.right - FRAME.left), 1)

    def down(self, y: float) -> float:
        return round(FRAME.bottom - self.y.share(y) * (FRAME.bottom - FRAME.top), 1)

    def place(self, series: Series) -> list[tuple[float, float]]:
        return [(self.across(x), self.down(y)) for x, y in series.points]

    def path(self, series: Series) -> str:
        """No line leads to a point that lies apart."""
        return " ".join(f"{self.across(x)},{self.down(y)}" for x, y in series.points if not isnan(x))

    def bars(self, series: Series) -> list[tuple[float, float, float]]:
        """Where each interval stands, and its two ends."""
        pairs = zip(series.points, series.intervals, strict=False)
        return [(self.across(x), self.down(low), self.down(high)) for (x, _), (low, high) in pairs]


def linear(title: str, values: Iterable[float], *, whole: bool = False) -> Axis:
    """An axis over the values, from one round number to another."""
    low, high = _extent(list(values), whole)
    step = _round_step(high - low)
    if whole:
        step = max(step, 1)
    # A value that is a rounding error past a tick does not get a tick of its own.
    first = floor(low / step + 1e-9)
    last = ceil(high / step - 1e-9)
    ticks = [round(n * step, 12) for n in range(first, last + 1)]
    return Axis(title, ticks[0], ticks[-1], ticks)


def _extent(values: Sequence[float], whole: bool) -> tuple[float, float]:
    """The least and the greatest value, moved apart if they are nearly the same."""
    low = min(values)
    high = max(values)
    scale = max(1, abs(high))
    if high - low >= 1e-4 * scale:
        return low, high
    if whole:
        return low - 1, high + 1
    margin = 0.01 * scale
    if high == 1:
        # A perfect score has nothing above it.
        return low - margin, high
    return low - margin, high + margin


def _round_step(length: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that covers the length in five steps."""
    unit = 10.0 ** floor(log10(length / 5))
    return next(unit * times for times in (1, 2, 5, 10) if unit * times * 5.001 >= length)


def logarithmic(title: str, values: Sequence[float]) -> Axis:
    """An axis over the values, from one power of ten to another."""
    first = floor(log10(min(values)))
    last = max(ceil(log10(max(values))), first + 1)
    step = ceil((last - first) / 5)
    ticks = [10.0**power for power in range(first, last + 1, step)]
    return Axis(title, 10.0**first, 10.0**last, ticks, stretch=log)


def odds(title: str, values: Sequence[float]) -> Axis:
    """Probabilities on the logit scale, since a rare class's useful thresholds crowd near 0."""
    low = min(max(min(values), 1e-5), 0.1)
    least_high = min(10 * low, 0.5)
    high = max(min(max(values), 0.999), least_high)
    axis = Axis(title, low, high, ticks=(), stretch=logit)
    return _with_ticks(axis, [*_MAIN_ODDS_TICKS, *_SPARE_ODDS_TICKS])


def log_like(title: str, values: Sequence[float], unit: float) -> Axis:
    """Logarithmic from about `unit` on and even below it, so that it has room for 0 and negative values."""
    axis = Axis(title, min(values), max(values), (), stretch=lambda x: asinh(x / unit), spelling=compact)
    powers = range(floor(log10(unit)), floor(log10(max(map(abs, values)))) + 1)
    sizes = [times * 10.0**power for times in (1, 3, 2, 5) for power in reversed(powers)]
    return _with_ticks(axis, [0, *(sign * size for size in sizes for sign in (1, -1))])


def share_axis(title: str, values: list[float], class_share: float) -> Axis:
    if class_share >= _VERY_RARE:
        return linear(title, [0, *values])
    # The shares of a very rare class would all lie on the edge of a linear axis. Zero has no logarithm.
    least = class_share / 30
    return logarithmic(f"{title} (log scale)", [max(value, least) for value in values])


def compact(value: float) -> str:
    """Such as 2.5M. Four digits stay as they are, since they may be a year."""
    for size, letter in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if abs(value) >= max(size, 10_000):
            return f"{value / size:g}{letter}"
    return f"{value:g}"


def _with_ticks(axis: Axis, candidates: Sequence[float]) -> Axis:
    """The candidates come in order of preference, and each is taken if there is room for it."""
    ticks: list[float] = []
    for tick in candidates:
        has_room = all(abs(axis.share(tick) - axis.share(other)) > _MIN_TICK_GAP for other in ticks)
        if axis.low <= tick <= axis.high and has_room:
            ticks.append(tick)
    return replace(axis, ticks=ticks)
