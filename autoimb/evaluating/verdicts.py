"""Whether a measured figure is what the run expected."""

import numpy as np

from autoimb.runs.evaluation import RANKING, Verdict
from autoimb.runs.records import Interval, Result

_NEAR = 0.01
"""A difference below this share of a figure is agreement, however many rows make it sure."""
_WITHIN_A_CLASS = ("sensitivity", "specificity")
_FEWEST_RANKED = 10
"""With fewer rows of a class, the bootstrap's interval of an area under a curve is too narrow."""


def expectation(result: Result, cautious_share: float) -> dict[str, Interval]:
    """What the run expects if this share of the rows lacks its history: its two estimates, mixed."""
    if not (cautious_share and result.history and result.history.without):
        return result.estimate

    def mixed(usual: float, cautious: float) -> float:
        return (1 - cautious_share) * usual + cautious_share * cautious

    expected = {}
    for name, usual in result.estimate.items():
        cautious = result.history.without[name]
        expected[name] = Interval(
            value=mixed(usual.value, cautious.value),
            low=mixed(usual.low, cautious.low),
            high=mixed(usual.high, cautious.high),
        )
    return expected


def verdicts(measured: dict[str, Interval], expected: dict[str, Interval], fewest: int) -> dict[str, Verdict]:
    """Of the measures that can be judged on rows whose smallest class has `fewest`."""
    names = [name for name in measured if name in expected]
    if fewest < _FEWEST_RANKED:
        names = [name for name in names if name not in RANKING]
    if not fewest:
        # The others depend on the mix of classes: without a positive, the best model has a precision of 0.
        names = [name for name in names if name in _WITHIN_A_CLASS]
    return {name: _verdict(measured[name], expected[name]) for name in names}


def agrees(found: dict[str, Verdict], decisive: list[str], fewest: int) -> bool:
    """Whether nothing in the verdicts speaks against the run.

    A better ranking agrees, as the saved model often beats the folds' models, which gave the estimate.
    """
    if any(found.get(name) == "lower" for name in [*decisive, *RANKING]):
        return False
    if not fewest:
        # A better rate of one class agrees, since no row shows what it has cost the missing class.
        return True
    return not any(found.get(name) == "higher" for name in decisive)


def _verdict(measured: Interval, expected: Interval) -> Verdict:
    """Their difference is as noisy as the halves of the intervals that face each other (Newcombe)."""
    lower, higher = sorted([measured, expected], key=lambda interval: interval.value)
    noise = np.hypot(lower.high - lower.value, higher.value - higher.low)
    if higher.value - lower.value <= max(noise, _NEAR * abs(expected.value)):
        return "as expected"
    return "higher" if higher is measured else "lower"
