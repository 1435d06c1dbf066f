"""Signals in words: a name for each, and a sentence for each of its values."""

import math
import re
from collections.abc import Callable

from autoimb.schema.naming import name_words
from autoimb.schema.past import Signal
from autoimb.schema.ranges import number
from autoimb.schema.times import span

_NOT_THE_NOUN = re.compile("id|uid|uuid|no|nr|nbr|num|number|key|ref|name")


def noun(column: str) -> str:
    """What a value of the column stands for: `card` for CARD_ID."""
    words = [word for word in name_words(column) if not _NOT_THE_NOUN.fullmatch(word)]
    return " ".join(words) or column


def name(signal: Signal) -> str:
    """Different signals have different names."""
    owner = _scope(signal, str) or "the log"
    column = signal.column
    within = f" in the last {signal.window}" if signal.window else ""
    return {
        "since": f"time since the last row of {owner}",
        "rows": f"earlier rows of {owner}{within}",
        "change": f"change in {column} since the last row of {owner}",
        "deviation": f"z-score of {column} for {owner}",
        "ratio": f"{column} over the usual of {owner}",
        "recent mean": f"mean {column} in the last rows of {owner}",
        "mean": f"mean {column} of {owner}{within}",
        "trend": f"recent less usual {column} of {owner}",
        "familiarity": f"share of the earlier rows of {owner} with this {column}",
        "rate": f"rate of known positives of {owner}{within}",
        "last label": f"last known label of {owner}",
        "since positive": f"time since the last known positive of {owner}",
    }[signal.kind]


def value_text(signal: Signal, value: float) -> str:
    """The value alone, as on the axis of a chart."""
    match signal.kind:
        case "since" | "since positive":
            return _duration(value, str(signal.unit))
        case "familiarity":
            return "under 1%" if 0 < value < 0.01 else f"{value:.0%}"
        case "deviation":
            return f"{'-' if value <= -0.05 else ''}{_tenths(abs(value))}"
        case "ratio" | "rate":
            return f"{_rough(value)}×"
        case "last label":
            return "positive" if value else "negative"
        case "rows":
            return f"{value:,.0f}"
    return number(float(f"{value:.3g}"))


def sentence(signal: Signal, value: float) -> str:
    """A reason. It holds no time of a row and no ID."""
    this = f"this {_scope(signal, noun)}" if signal.scope else "the whole log"
    if math.isnan(value):
        return _without_value(signal, this)
    return _unremarkable(signal, value, this) or _with_value(signal, value, this)


def _scope(signal: Signal, called: Callable[[str], str]) -> str | None:
    """Whose earlier rows it is about."""
    if not signal.scope:
        return None
    scope = called(signal.scope)
    if signal.paired:
        pair = f"{scope} and {called(signal.paired)}"
        return f"{pair} in swapped roles" if signal.role else pair
    return f"{scope} as {called(signal.role)}" if signal.role else scope


def _unremarkable(signal: Signal, value: float, this: str) -> str | None:
    """For a value that would read as "1 times the usual" or "up by 0"."""
    column = signal.column
    match signal.kind:
        case "rows" if value == 0:
            return f"no rows of {this} {_within(signal)}"
        case "change" if value == 0:
            return f"{column} is the same as in the last row of {this}"
        case "deviation" if _tenths(abs(value)) == "0":
            return f"{column} is close to {this}'s usual"
        case "ratio" if _rough(value) == "1":
            return f"{column} is close to {this}'s usual"
        case "trend" if value == 0:
            return f"{column} has lately been at {this}'s usual"
        case "familiarity" if value == 0:
            return f"none of {this}'s earlier rows had this {noun(str(column))}"
        case "rate" if _rough(value) == "1":
            return f"the labels of {this} {_labelled_period(signal)} point to the usual risk"
    return None


def _with_value(signal: Signal, value: float, this: str) -> str:
    text = value_text(signal, value)
    column = signal.column
    within = _within(signal)
    side = "above" if value > 0 else "below"
    match signal.kind:
        case "since":
            return f"{text} since the last row of {this}"
        case "rows":
            return f"{text} {'row' if value == 1 else 'rows'} of {this} {within}"
        case "change":
            moved = f"is {'up' if value > 0 else 'down'} by {value_text(signal, abs(value))}"
            return f"{column} {moved} since the last row of {this}"
        case "deviation":
            size = _tenths(abs(value))
            unit = "standard deviation" if size == "1" else "standard deviations"
            return f"{column} is {size} {unit} {side} {this}'s usual"
        case "ratio":
            return f"{column} is {_rough(value)} times {this}'s usual"
        case "recent mean":
            return f"{column} averaged {text} in the last few rows of {this}"
        case "mean":
            return f"{column} averaged {text} for {this} {within}"
        case "trend":
            return f"{column} has lately been {side} {this}'s usual, by {value_text(signal, abs(value))}"
        case "familiarity":
            return f"{text} of {this}'s earlier rows had this {noun(str(column))}"
        case "rate":
            period = _labelled_period(signal)
            return f"the labels of {this} {period} point to {_rough(value)} times the usual risk"
        case "last label":
            return f"the last known label of {this} is {text}"
        case "since positive":
            return f"{text} since the last known positive of {this}"


def _without_value(signal: Signal, this: str) -> str:
    match signal.kind:
        case "since" | "familiarity":
            return f"no earlier row of {this}"
        case "last label":
            return f"no known label of {this}"
        case "since positive":
            return f"no known positive of {this}"
    return f"{signal.column} has nothing to compare with in the past of {this}"


def _within(signal: Signal) -> str:
    return f"in the last {signal.window}" if signal.window else "so far"


def _labelled_period(signal: Signal) -> str:
    return f"in their latest {signal.window}" if signal.window else "so far"


def _duration(length: float, unit: str) -> str:
    if unit != "seconds":
        return f"{span(length, None)} of {unit}"
    if length < 0.001:
        return "under a millisecond"
    text = span(length, unit)
    return "1 second" if text == "1 seconds" else text


def _rough(value: float) -> str:
    """Two digits, or all of the whole part."""
    return f"{value:,.0f}" if abs(value) >= 10 else number(float(f"{value:.2g}"))


def _tenths(value: float) -> str:
    return _rough(round(value, 1))
