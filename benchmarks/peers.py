"""Held-out G-mean of autoimb and its peers, on the same outer folds, each on one core.

TABLES is a folder of CSV files with the label last; the rarer label is positive. Run the same command again
to continue it. The table and the plot in OUT cover what is finished.
"""

import json
import multiprocessing
import os
import warnings
from pathlib import Path

import click
import joblib
import pandas as pd
import psutil
from contenders import CONTENDERS, g_mean
from peers_report import write_report
from sklearn.model_selection import StratifiedKFold

OUTER_FOLDS = 5
DEFAULT = ("autoimb:5,15,60", "optuna_script:5,15,30", "flaml:15", "untuned:0")


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--run", "runs", multiple=True, default=DEFAULT, show_default=True, help="CONTENDER:BUDGETS.")
@click.option("--seed", "seeds", multiple=True, default=[2026], show_default=True, help="Of the outer folds.")
@click.option("--folds", default=OUTER_FOLDS, show_default=True, help="Run only so many of the outer folds.")
@click.option("--cores", default=joblib.cpu_count(), help="Searches side by side.  [default: one per core]")
def main(tables, out, runs, seeds, folds, cores):
    if unknown := [run for run in runs if run.partition(":")[0] not in CONTENDERS]:
        raise click.BadParameter(f"{unknown[0]} is none of {', '.join(CONTENDERS)}")
    out.mkdir(parents=True, exist_ok=True)
    log = out / "jobs.jsonl"
    jobs = [
        (file, seed, fold, run)
        for seed in seeds
        for fold in range(folds)
        for file in sorted(tables.glob("*.csv"))
        for run in runs
    ]
    finished = _finished(log)
    log.write_text("".join(json.dumps(job) + "\n" for job in finished))
    done = {part for job in finished for part in _parts(*job["job"])}
    jobs = [job for job in jobs if not _parts(job[0].stem, *job[1:]) <= done]

    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")
    with (
        context.Pool(cores, _take_a_core, [context.Value("i", 0)]) as pool,
        log.open("a", buffering=1) as lines,
    ):
        for number, job in enumerate(pool.imap_unordered(_run, jobs), start=1):
            lines.write(json.dumps(job) + "\n")
            click.echo(f"{number}/{len(jobs)} {job['job']}", err=True)

    scores = pd.DataFrame([row for job in _finished(log) for row in job["rows"]])
    scores = scores.drop_duplicates(["table", "seed", "fold", "name", "budget"])
    scores.round(4).to_csv(out / "scores.csv", index=False)
    click.echo(write_report(scores, out))


def _parts(table, seed, fold, run):
    contender, _, budgets = run.partition(":")
    return {(table, seed, fold, contender, budget) for budget in budgets.split(",")}


def _finished(log):
    """A torn last line is a job to run again."""
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []


def _take_a_core(taken):
    """A search and every process that it starts share one core."""
    with taken.get_lock():
        index, taken.value = taken.value, taken.value + 1
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        cores = process.cpu_affinity()
        process.cpu_affinity([cores[index % len(cores)]])


def _run(job):
    warnings.simplefilter("ignore")
    file, seed, fold, run = job
    table = pd.read_csv(file)
    X, labels = table.iloc[:, :-1], table.iloc[:, -1]
    y = (labels == labels.value_counts().idxmin()).to_numpy(dtype=int)
    train, test = list(StratifiedKFold(OUTER_FOLDS, shuffle=True, random_state=seed).split(X, y))[fold]
    contender, _, budgets = run.partition(":")
    fits = CONTENDERS[contender](
        X.iloc[train].reset_index(drop=True), y[train], sorted(map(float, budgets.split(",")))
    )
    rows = [
        {"table": file.stem, "seed": seed, "fold": fold, "g_mean": g_mean(y[test], fit.predict(X.iloc[test]))}
        | {name: value for name, value in vars(fit).items() if name != "predict"}
        for fit in fits
    ]
    return {"job": [file.stem, seed, fold, run], "rows": rows}


if __name__ == "__main__":
    main()
