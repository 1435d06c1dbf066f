"""The calibration to expect on new rows.

On the rows that it was fitted to, a calibration is perfect by construction. So each draw's own calibration
is judged on the rows that the draw left out.
"""

import numpy as np

from autoimb.arrays import Floats, Ints
from autoimb.scoring.intervals import counted_totals, effective_cases
from autoimb.scoring.reliability import STEEPEST, Figures, Reliability, counted_figures, figures
from autoimb.scoring.tally import Levels, Tally
from autoimb.selection.ahead import ahead
from autoimb.selection.evidence import Evidence, Steadying


def expected_reliability(
    evidence: Evidence, left_out: Tally, levels: Levels, steadying: Steadying
) -> Reliability:
    """`left_out` has a tally for each draw."""
    rows = evidence.rows
    rare = np.minimum(rows.y, 1)
    totals = np.bincount(rare, rows.weight).astype(float)
    cases = effective_cases(rare, rows.weight, rows.units, 2)
    rng = np.random.default_rng([evidence.seed, 6])

    # The bootstrap's draws keep the table's class shares, which another table would not.
    n_draws = len(evidence.counts)
    drawn = figures(left_out.with_totals(counted_totals(totals, cases, rng)[:n_draws]), levels)
    mean = left_out.with_totals(totals).mean()
    values = figures(mean, levels)
    # In one fit to all draws together, the scatter of their calibrations would flatten the slope.
    values["calibration_slope"] = _median_slope(drawn["calibration_slope"])

    spreads = [drawn, counted_figures(mean, levels, cases, rng)]
    if rows.period is not None:
        spreads.append(_in_later_periods(values, figures(left_out, levels), rows.period))
    # The step from single folds to their vote is approximate, so an interval holds the figures of both.
    of_vote = [_steadied(spread, steadying) for spread in spreads]
    return Reliability.of(mean, levels, values | _steadied(values, steadying), [*spreads, *of_vote])


def _steadied(of_folds: Figures, steadying: Steadying) -> Figures:
    """The measures of the saved model, from those of single folds."""
    found = {
        "brier": np.maximum(of_folds["brier"] - steadying.squared_gap, 0),
        "observed_to_expected": of_folds["observed_to_expected"] * steadying.mean_ratio,
    }
    if "calibration_slope" in of_folds:
        slope = of_folds["calibration_slope"] * steadying.variance_ratio
        found["calibration_slope"] = np.clip(slope, -STEEPEST, STEEPEST)
    return found


def _in_later_periods(values: Figures, by_period: Figures, period: Ints) -> Figures:
    """Each draw of `by_period` has its periods' own share of positives."""
    drawn = {name: np.where(np.isnan(each), values[name], each) for name, each in by_period.items()}
    later = {name: ahead(values[name], each, period) for name, each in drawn.items()}
    ratio = "observed_to_expected"
    return {
        "brier": later["brier"].clip(0, 1),
        # Half as many positives are as likely as twice as many.
        ratio: np.exp(ahead(np.log(values[ratio]), np.log(drawn[ratio]), period)),
        "calibration_slope": later["calibration_slope"].clip(-STEEPEST, STEEPEST),
        "observed": later["observed"].clip(0, 1),
        "net_benefit": np.minimum(later["net_benefit"], 1),
    }


def _median_slope(draws: Floats) -> Floats:
    """NaN if most draws have none, as where the classes do not overlap."""
    if np.mean(np.abs(draws) < STEEPEST) <= 0.5:
        return np.asarray(np.nan)
    return np.asarray(np.nanmedian(draws))
