"""The geometry of a small chart: values in, SVG coordinates out. The template does the drawing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from math import ceil, floor, log, log10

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
_MIN_TICK_GAP = 0.13
"""As a share of the axis. Closer labels would overlap."""


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float]
    stretch: Callable[[float], float] = float

    def share(self, value: float) -> float:
        """How far along the axis a value lies. One beyond an end lies at that end."""
        clipped = min(max(value, self.low), self.high)
        start = self.stretch(self.low)
        end = self.stretch(self.high)
        return (self.stretch(clipped) - start) / (end - start)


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
        return " ".join(f"{x},{y}" for x, y in self.place(series))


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
    ticks: list[float] = []
    # The candidates come in order of preference, and each is taken if there is room for it.
    for tick in (*_MAIN_ODDS_TICKS, *_SPARE_ODDS_TICKS):
        has_room = all(abs(axis.share(tick) - axis.share(other)) > _MIN_TICK_GAP for other in ticks)
        if low <= tick <= high and has_room:
            ticks.append(tick)
    return replace(axis, ticks=ticks)
