"""The geometry of a small chart: values in, SVG coordinates out. The template does the drawing."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from math import ceil, floor, log, log10

from scipy.special import logit

# Small enough that the text stays legible when the chart shrinks to a phone's width.
WIDTH, HEIGHT = 340, 236
LEFT, RIGHT, TOP, BOTTOM = 54, 326, 10, 196

_ODDS_TICKS = (
    0.5,
    0.1,
    0.9,
    0.01,
    0.99,
    0.001,
    0.999,
    0.0001,
    0.05,
    0.02,
    0.2,
    0.3,
    0.7,
    0.005,
    0.4,
    0.6,
    0.002,
)


@dataclass(frozen=True)
class Axis:
    title: str
    low: float
    high: float
    ticks: Sequence[float]
    stretch: Callable[[float], float] = float

    def share(self, value: float) -> float:
        """How far along the axis a value lies. One beyond an end lies at that end."""
        low, high = self.stretch(self.low), self.stretch(self.high)
        return (self.stretch(min(max(value, self.low), self.high)) - low) / (high - low)


@dataclass(frozen=True)
class Series:
    name: str
    points: Sequence[tuple[float, float]]
    colour: str
    """A CSS class."""
    line: bool = True
    dots: bool = False
    hints: Sequence[str] = ()


@dataclass(frozen=True)
class Chart:
    title: str
    x: Axis
    y: Axis
    series: Sequence[Series]
    caption: str = ""
    box: tuple[int, ...] = field(default=(WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM), init=False)

    def across(self, x: float) -> float:
        return round(LEFT + self.x.share(x) * (RIGHT - LEFT), 1)

    def down(self, y: float) -> float:
        return round(BOTTOM - self.y.share(y) * (BOTTOM - TOP), 1)

    def place(self, series: Series) -> list[tuple[float, float]]:
        return [(self.across(x), self.down(y)) for x, y in series.points]

    def path(self, series: Series) -> str:
        return " ".join(f"{x},{y}" for x, y in self.place(series))


def linear(title: str, values: Iterable[float], *, whole: bool = False) -> Axis:
    """An axis over the values, from one round number to another."""
    low, *_, high = sorted([*values] * 2)
    if high - low < 1e-4 * max(1, abs(high)):
        margin = 1 if whole else 0.01 * max(1, abs(high))
        low, high = low - margin, (high + margin if whole or high != 1 else high)
    unit = 10.0 ** floor(log10((high - low) / 5))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times * 5.001 >= high - low)
    step = max(step, 1) if whole else step
    first, last = floor(low / step + 1e-9), ceil(high / step - 1e-9)
    ticks = [round(n * step, 12) for n in range(first, last + 1)]
    return Axis(title, ticks[0], ticks[-1], ticks)


def logarithmic(title: str, values: Sequence[float]) -> Axis:
    first, last = floor(log10(min(values))), ceil(log10(max(values)))
    last = max(last, first + 1)
    ticks = [10.0**power for power in range(first, last + 1, ceil((last - first) / 5))]
    return Axis(title, 10.0**first, 10.0**last, ticks, log)


def odds(title: str, values: Sequence[float]) -> Axis:
    """Probabilities on the logit scale, since a rare class's useful thresholds crowd near 0."""
    low = min(max(min(values), 1e-5), 0.1)
    high = max(min(max(values), 0.999), min(10 * low, 0.5))
    bare, ticks = Axis(title, low, high, (), logit), list[float]()
    for tick in _ODDS_TICKS:
        if low <= tick <= high and all(abs(bare.share(tick) - bare.share(t)) > 0.13 for t in ticks):
            ticks.append(tick)
    return Axis(title, low, high, ticks, logit)
