"""Whether the estimate of the calibration holds for the saved model, on tables from known distributions."""

import warnings

import click
import numpy as np
import pandas as pd
from peers_report import markdown
from scipy.special import logit
from sklearn.linear_model import LogisticRegression
from tables import KINDS, draw

import autoimb

MEASURES = ("brier", "observed_to_expected", "calibration_slope", "npv")
USUAL_KINDS = ("20 positives", "200 positives", "tied scores", "groups", "time order", "outbreaks", "drift")


def truth(case, model):
    """What a fitted model delivers on the case's future, by measure."""
    futures = [case.future() for _ in range(min(case.replays, 10))]
    said = pd.concat([model.model_.predict_frame(X) for X, _ in futures])
    y = np.concatenate([labels for _, labels in futures])
    p = said["probability"].to_numpy()
    passed = said["prediction"].to_numpy() == 0
    share = y.mean() if case.share is None else case.share
    weight = np.where(y == 1, share / y.mean(), (1 - share) / (1 - y.mean()))
    return {
        "brier": np.average((p - y) ** 2, weights=weight),
        "observed_to_expected": share / np.average(p, weights=weight),
        "calibration_slope": LogisticRegression(C=1e9).fit(logit(p)[:, None], y, weight).coef_[0, 0],
        "npv": np.average(y[passed] == 0, weights=weight[passed]),
    }


def outcome(kind, seed, **settings):
    """Per measure: the estimate with its interval, and the truth."""
    case = draw(kind, seed)
    with warnings.catch_warnings(action="ignore"):
        model = autoimb.AutoImbClassifier(n_jobs=0, random_state=seed, **settings)
        model.fit(case.X, case.y, order_by=case.order_by)
        delivered = truth(case, model)
    claim = case.claim(model)
    claimed = [name for name in MEASURES if name in claim]
    return [{"kind": kind, "measure": name, "truth": delivered[name], **claim[name]} for name in claimed]


@click.command(help=__doc__)
@click.option("--kind", "kinds", multiple=True, type=click.Choice(list(KINDS)), default=USUAL_KINDS)
@click.option("--tables", default=20, show_default=True, help="Tables of each kind.")
@click.option("--first-seed", default=0, show_default=True)
@click.option("--trials", default=20, show_default=True, help="Trials of each search.")
@click.option("--methods", help="By default, all.")
@click.option("--classifiers", help="By default, all.")
def main(kinds, tables, first_seed, trials, **chosen):
    settings = {name: names for name, names in chosen.items() if names}
    rows = []
    for kind in kinds:
        for seed in range(first_seed, first_seed + tables):
            rows += outcome(kind, seed, n_trials=trials, **settings)
    rows = pd.DataFrame(rows).eval("covered = low <= truth <= high")
    by_cell = rows.groupby(["kind", "measure"], sort=False)
    found = by_cell[["value", "low", "high", "truth"]].median().assign(covered=by_cell["covered"].mean())
    cell = "{0.value:.3f} ({0.low:.3f} to {0.high:.3f}), {0.truth:.3f}, {0.covered:.0%}"
    click.echo("Each cell: the median estimate with its interval, the median truth, the coverage.\n")
    click.echo(markdown(found.apply(cell.format, axis=1).unstack()[list(MEASURES)].reset_index()))


if __name__ == "__main__":
    main()
