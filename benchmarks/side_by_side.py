"""Running a few contenders on outer folds in a way that can be continued, and their means by table."""

import json
from functools import partial

import click
import joblib
import pandas as pd
from outer import on_own_cores, splits_of


def fold_options(command):
    options = [
        click.option(
            "--time", "budget", default=60.0, show_default=True, help="Seconds for autoimb's search."
        ),
        click.option("--seed", default=2026, show_default=True, help="Of the outer folds."),
        click.option("--outer", default=5, show_default=True, help="Into how many folds a table is cut."),
        click.option("--folds", default=5, show_default=True, help="Run only so many of them."),
        click.option(
            "--cores", default=joblib.cpu_count(), help="Jobs side by side.  [default: one per core]"
        ),
    ]
    for option in reversed(options):
        command = option(command)
    return command


def chosen_splits(tables, names, seed, outer, folds):
    splits = splits_of(tables, [seed], outer, folds)
    if absent := set(names) - {split.table for split in splits}:
        raise click.BadParameter(f"{tables} has no table {min(absent)}")
    return [split for split in splits if split.table in names or not names]


def scores_of(contenders, splits, out, cores):
    """`contenders` has, by name, a function from a split to rows of figures. What OUT holds is not rerun."""
    out.mkdir(parents=True, exist_ok=True)
    log = out / "jobs.jsonl"
    # A torn last line is a job to run again.
    finished = [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []
    log.write_text("".join(json.dumps(job) + "\n" for job in finished))
    done = [job["job"] for job in finished]
    jobs = [(split, name) for split in splits for name in contenders if [split.name, name] not in done]
    with log.open("a", buffering=1) as lines:
        for number, job in enumerate(on_own_cores(partial(_run, contenders), jobs, cores), start=1):
            lines.write(json.dumps(job) + "\n")
            finished.append(job)
            click.echo(f"{number}/{len(jobs)} {job['job']}", err=True)
    scores = pd.DataFrame([row for job in finished for row in job["rows"]])
    scores.round(4).to_csv(out / "scores.csv", index=False)
    return scores


def _run(contenders, job):
    split, name = job
    return {"job": [split.name, name], "rows": [split.key | row for row in contenders[name](split)]}


def print_means(scores, figures):
    """Over the folds that every contender has finished."""
    for figure in figures:
        by_fold = scores.pivot_table(figure, ["table", "seed", "fold"], "name").dropna()
        by_table = by_fold.groupby("table").mean()
        by_table.loc["mean"] = by_table.mean()
        click.echo(f"\n{figure}\n{by_table.round(4).to_string()}")
