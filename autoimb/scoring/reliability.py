"""Whether probabilities mean what they say, and what acting on them is worth.

The measures are those of Van Calster and others (2019), and the decision curve is Vickers and Elkin's (2006).
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from autoimb.arrays import Floats, Ints, Rng
from autoimb.scoring.calibration import logistic_lines
from autoimb.scoring.intervals import DRAWS, TAILS, Bounds
from autoimb.scoring.metrics import divide
from autoimb.scoring.tally import Levels, Tally, log_odds

CALIBRATION = ("brier", "observed_to_expected", "calibration_slope")
STEEPEST = 10.0
"""A draw's slope is capped here. Where the classes do not overlap, it would have no end."""
_LEAST_SPREAD = 1e-9
"""Log-odds that vary less are all the same, and have no slope."""

Figures = dict[str, Floats]
"""The measures of CALIBRATION, `observed` by bin and `net_benefit` by threshold. Any axis of draws comes
first, and what is undefined is NaN."""


@dataclass(frozen=True, kw_only=True)
class CalibrationPoint:
    share: float
    """Of the rows, those in this bin."""
    predicted: float
    observed: float
    low: float
    high: float


@dataclass(frozen=True, kw_only=True)
class DecisionPoint:
    """Net benefit is in true positives per row. That of flagging no row is 0."""

    threshold: float
    net_benefit: float
    low: float
    high: float
    treat_all: float


@dataclass(frozen=True, kw_only=True)
class Reliability:
    measures: dict[str, Bounds]
    """Without those that the rows leave undefined."""
    calibration_curve: list[CalibrationPoint]
    decision_curve: list[DecisionPoint]

    @classmethod
    def of(cls, tally: Tally, levels: Levels, values: Figures, spreads: Sequence[Figures]) -> Self:
        """Each interval holds its value, and the middle 95% of each of the `spreads` that has draws of it."""
        lows, highs = _ends(values, spreads)
        measures = {
            name: Bounds(float(values[name]), low=float(lows[name]), high=float(highs[name]))
            for name in CALIBRATION
            if np.isfinite(values[name])
        }
        in_bin = levels.by_bin(tally.weight).sum(axis=0)
        expected = levels.by_bin(tally.expected).sum(axis=0)
        calibration_curve = [
            CalibrationPoint(
                share=float(in_bin[i] / in_bin.sum()),
                predicted=float(expected[i] / in_bin[i]),
                observed=float(values["observed"][i]),
                low=float(lows["observed"][i]),
                high=float(highs["observed"][i]),
            )
            for i in np.flatnonzero(in_bin)
        ]
        treat_all = net_benefit(tally.totals[:, None], tally.totals.sum(), levels.thresholds)
        decision_curve = [
            DecisionPoint(
                threshold=float(threshold),
                net_benefit=float(values["net_benefit"][i]),
                low=float(lows["net_benefit"][i]),
                high=float(highs["net_benefit"][i]),
                treat_all=float(treat_all[i]),
            )
            for i, threshold in enumerate(levels.thresholds)
        ]
        return cls(measures=measures, calibration_curve=calibration_curve, decision_curve=decision_curve)


def risk(probabilities: Floats) -> Floats:
    """From rows by score columns: the probability of not being the first class."""
    if probabilities.shape[1] == 1:
        return probabilities[:, 0]
    return np.asarray(probabilities[:, 1:].sum(axis=1) / probabilities.sum(axis=1))


def figures(tally: Tally, levels: Levels) -> Figures:
    """Of one tally, or of each of its draws."""
    total = tally.totals.sum(axis=-1)
    positives = tally.totals[..., 1]
    expected = tally.expected.sum(axis=-1)
    squared_error = tally.squares.sum(axis=(-2, -1)) - 2 * expected[..., 1] + positives
    return {
        "brier": np.maximum(squared_error, 0) / total,
        "observed_to_expected": positives / expected.sum(axis=-1),
        "calibration_slope": _tallied_slope(tally),
        "observed": _share_positive(levels.by_bin(tally.weight)),
        "net_benefit": net_benefit(levels.flagged(tally.weight), total[..., None], levels.thresholds),
    }


def counted_figures(tally: Tally, levels: Levels, cases: Floats, rng: Rng) -> Figures:
    """Draws of the figures, as far as the number of each class's `cases` leaves them open.

    No bootstrap draw has a positive in a bin that had none, so an interval is never narrower than these.
    """
    totals = tally.totals[:, None]
    # A class without rows would have had cases as heavy as the other's.
    per_case = np.where(cases > 0, divide(tally.totals, cases), totals.sum() / cases.sum())[:, None]

    def counted(weight: Floats) -> Floats:
        """Jeffreys' prior adds half a case."""
        return np.asarray(rng.gamma(weight / per_case + 0.5, size=(DRAWS, *weight.shape)) * per_case)

    mean_probability = tally.expected.sum() / totals.sum()
    unseen_misses = counted(np.zeros((2, 1)))[:, 1, 0] / totals.sum()
    flagged = levels.flagged(tally.weight)
    # Where no row is flagged, the benefit is known to be 0.
    drawn_flagged = counted(flagged) * flagged.any(axis=0)
    benefit = net_benefit(drawn_flagged, totals.sum(), levels.thresholds)
    return {
        "brier": np.minimum(figures(tally, levels)["brier"] + unseen_misses, 1),
        "observed_to_expected": _share_positive(counted(totals))[:, 0] / mean_probability,
        "observed": _share_positive(counted(levels.by_bin(tally.weight))),
        "net_benefit": np.minimum(benefit, 1),
    }


def net_benefit(flagged: Floats, total: Floats, thresholds: Floats) -> Floats:
    """`flagged` is the weight that each threshold flags, as classes by thresholds.

    Who acts from a probability t holds a false alarm to cost t / (1 − t) of what a true one gains.
    """
    return np.asarray((flagged[..., 1, :] - flagged[..., 0, :] * thresholds / (1 - thresholds)) / total)


def calibration_slope(p: Floats, y: Ints, weight: Floats) -> float:
    """Of a logistic regression of the label on the log-odds. NaN unless the classes overlap in those."""
    x = log_odds(p)
    negatives = x[y == 0]
    positives = x[y == 1]
    if not (len(negatives) and len(positives)):
        return np.nan
    if negatives.max() <= positives.min() or positives.max() <= negatives.min():
        return np.nan
    return float(_slopes(x[None], y, weight[None])[0])


def _tallied_slope(tally: Tally) -> Floats:
    """The rows of one class at one level count as a single row at their mean."""
    n_levels = tally.weight.shape[-1]
    if not tally.totals.all():
        return np.full(tally.totals.shape[:-1], np.nan)
    x = divide(tally.log_odds, tally.weight).reshape(-1, 2 * n_levels)
    weight = tally.weight.reshape(-1, 2 * n_levels)
    used = weight.any(axis=0)
    slopes = _slopes(x[:, used], np.repeat([0, 1], n_levels)[used], weight[:, used])
    capped = np.clip(slopes, -STEEPEST, STEEPEST).reshape(tally.totals.shape[:-1])
    has_positives_so_far = tally.weight[..., 1, :].cumsum(axis=-1) > 0
    overlaps = np.any(has_positives_so_far & (tally.weight[..., 0, :] > 0), axis=-1)
    return np.where(overlaps, capped, STEEPEST)


def _slopes(x: Floats, y: Ints, weight: Floats) -> Floats:
    """One for each line of `x` and of `weight`."""
    # The fit ends at a fixed gain in the loss, so the weights must not bring a scale of their own.
    weight = 100 * weight / np.minimum(weight @ y, weight @ (1 - y))[:, None]
    centred = x - np.average(x, axis=1, weights=weight, keepdims=True)
    spread = np.sqrt(np.average(centred**2, axis=1, weights=weight))
    varies = spread > _LEAST_SPREAD
    standard = centred / np.where(varies, spread, np.inf)[:, None]
    flat = np.column_stack([np.zeros(len(x)), np.log(weight @ y) - np.log(weight @ (1 - y))])
    lines = logistic_lines(standard, y.astype(float), weight, flat)
    return np.asarray(lines[:, 0] / np.where(varies, spread, np.nan))


def _share_positive(weight: Floats) -> Floats:
    """`weight` is classes by bins."""
    in_bin = weight.sum(axis=-2)
    return np.asarray(weight[..., 1, :] / np.where(in_bin > 0, in_bin, np.nan))


def _ends(values: Figures, spreads: Sequence[Mapping[str, Floats]]) -> tuple[Figures, Figures]:
    lows = dict(values)
    highs = dict(values)
    for spread in spreads:
        for name, draws in spread.items():
            low, high = np.percentile(np.where(np.isnan(draws), values[name], draws), TAILS, axis=0)
            lows[name] = np.minimum(lows[name], low)
            highs[name] = np.maximum(highs[name], high)
    return lows, highs
