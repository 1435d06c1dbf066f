"""Whether a measured figure is what the run expected."""

import numpy as np

from autoimb.runs.evaluation import RANKING, Miscalibration, Verdict
from autoimb.runs.records import Interval, Result

_NEAR = 0.01
"""A difference below this share of a figure is agreement, however many rows make it sure."""
_WITHIN_A_CLASS = ("sensitivity", "specificity")
_FEWEST_RANKED = 10
"""With fewer rows of a class, the bootstrap's interval of an area or of a slope is too narrow."""
_WELL_CALIBRATED = 1.1
"""A ratio or a slope within this factor of 1 is no fault, however many rows make it sure."""


def expectation(result: Result, cautious_share: float) -> dict[str, Interval]:
    """What the run expects if this share of the rows lacks its history: its two estimates, mixed."""
    if not (cautious_share and result.history and result.history.without):
        return result.estimate

    def mixed(usual: float, cautious: float) -> float:
        return (1 - cautious_share) * usual + cautious_share * cautious

    expected = {}
    for name, usual in result.estimate.items():
        cautious = result.history.without.get(name, usual)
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
        names = [name for name in names if name not in (*RANKING, "calibration_slope")]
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


def miscalibration(measured: dict[str, Interval], fewest: int) -> list[Miscalibration]:
    """On rows whose smallest class has `fewest`. Those that lack a class may have been picked by it."""
    found: list[Miscalibration] = []
    if fewest and (side := _side_of_one(measured["observed_to_expected"])):
        found.append("too low" if side > 0 else "too high")
    slope = measured.get("calibration_slope")
    if fewest >= _FEWEST_RANKED and slope and (side := _side_of_one(slope)):
        found.append("too moderate" if side > 0 else "too extreme")
    return found


def _side_of_one(measured: Interval) -> int:
    """1 if it is clearly above, -1 if it is clearly below, and else 0."""
    if measured.low > 1 and measured.value > _WELL_CALIBRATED:
        return 1
    if measured.high < 1 and measured.value < 1 / _WELL_CALIBRATED:
        return -1
    return 0


def _verdict(measured: Interval, expected: Interval) -> Verdict:
    """Their difference is as noisy as the halves of the intervals that face each other (Newcombe)."""
    lower, higher = sorted([measured, expected], key=lambda interval: interval.value)
    noise = np.hypot(lower.high - lower.value, higher.value - higher.low)
    if higher.value - lower.value <= max(noise, _NEAR * abs(expected.value)):
        return "as expected"
    return "higher" if higher is measured else "lower"
