"""Whether the estimate holds: tune on tables from known distributions, and score the saved model on new rows.

Run the same command again to continue it. The table that it prints covers what is finished.
"""

import json
import multiprocessing
import os
import warnings
from pathlib import Path

import click
import joblib
import pandas as pd
from peers_report import markdown
from tables import KINDS, draw

import autoimb

MEASURES = ("g_mean", "sensitivity", "specificity", "precision")


def outcome(kind, seed, **settings):
    """Per measure: the estimate with its interval, and the truth."""
    case = draw(kind, seed)
    with warnings.catch_warnings(action="ignore"):
        model = autoimb.AutoImbClassifier(n_jobs=0, random_state=seed, **settings)
        model.fit(case.X, case.y, order_by=case.order_by)
        truth = case.truth(model)
    claim = case.claim(model)
    return [
        {"kind": kind, "seed": seed, "measure": name, "truth": truth[name], **claim[name]}
        for name in MEASURES
    ]


def summary(rows):
    """By kind and measure."""
    rows = pd.DataFrame(rows).eval(
        "error = value - truth\ncovered = low <= truth <= high\nwidth = high - low"
    )
    return rows.groupby(["kind", "measure"]).agg(
        tables=("error", "size"),
        error=("error", "mean"),
        noise=("error", "sem"),
        covered=("covered", "mean"),
        width=("width", "mean"),
    )


@click.command(help=__doc__)
@click.argument("out", type=click.Path(dir_okay=False, path_type=Path))
@click.option("--kind", "kinds", multiple=True, type=click.Choice(list(KINDS)), default=list(KINDS))
@click.option("--tables", default=40, show_default=True, help="Tables of each kind.")
@click.option("--first-seed", default=0, show_default=True)
@click.option("--trials", default=60, show_default=True, help="Trials of each search.")
def main(out, kinds, tables, first_seed, trials):
    out.touch()
    finished = [json.loads(line) for line in out.read_text().split("\n")[:-1]]
    out.write_text("".join(json.dumps(rows) + "\n" for rows in finished))
    done = {(rows[0]["kind"], rows[0]["seed"]) for rows in finished}
    jobs = [
        (k, s, trials) for s in range(first_seed, first_seed + tables) for k in kinds if (k, s) not in done
    ]
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    with (
        multiprocessing.get_context("spawn").Pool(joblib.cpu_count()) as pool,
        out.open("a", buffering=1) as lines,
    ):
        for rows in pool.imap_unordered(_run, jobs):
            finished.append(rows)
            lines.write(json.dumps(rows) + "\n")
    found = summary([row for rows in finished for row in rows])
    cells = found.apply(
        "{0.error:+.3f} ± {0.noise:.3f}, {0.covered:.0%}, {0.width:.2f}".format, axis=1
    ).unstack()
    table = cells[list(MEASURES)].assign(tables=found["tables"].groupby("kind").first())
    click.echo(
        "Each cell: the mean of estimate − truth with its standard error, the coverage, the mean width.\n"
    )
    click.echo(markdown(table.reindex([kind for kind in KINDS if kind in table.index]).reset_index()))


def _run(job):
    return outcome(job[0], job[1], n_trials=job[2])


if __name__ == "__main__":
    main()
