"""Held-out scores of autoimb and its peers, on the same outer folds, each on one core.

TABLES is a folder of CSV files, plain or gzipped, with the label last; the rarer label is positive.

If its index.csv gives each `name` a `time` column, `entities` (A|B) and a label's `delay`, it holds event
logs instead: rows in the order of time, with `positive` in the column `class`. A log's last quarter is
scored, and contenders learn from the earlier rows whose labels were known by then.

Run the same command again to continue it. The tables and the plot in OUT cover what is finished.
"""

import json
import subprocess
import sys
from dataclasses import astuple
from functools import partial
from pathlib import Path

import click
import event_peers
import field_peers
import joblib
import pandas as pd
from contenders import CONTENDERS, LOG_CONTENDERS
from event_peers import EVENT_PEERS
from field_peers import FIELD_PEERS
from fit import judge
from logs import LAST_CUT, LogSplit, holds_logs, log_splits_of
from outer import on_own_cores, splits_of
from peers_report import write_report

ON_TABLES = (*CONTENDERS, *FIELD_PEERS)
ON_LOGS = tuple(CONTENDERS | LOG_CONTENDERS | EVENT_PEERS)
DEFAULT_ON_TABLES = ("autoimb:15,60", "optuna_script:15", "flaml:15", "untuned:0")
DEFAULT_ON_LOGS = ("autoimb:60", "autoimb_told:60", "lightgbm:0", "lightgbm_windows:0")


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option(
    "--run",
    "runs",
    multiple=True,
    help=f"CONTENDER:BUDGETS.  [default: {' '.join(DEFAULT_ON_TABLES)}; logs: {' '.join(DEFAULT_ON_LOGS)}]",
)
@click.option("--table", "names", multiple=True, help="Run only this table or log. Repeatable.")
@click.option("--seed", "seeds", multiple=True, default=[2026], show_default=True, help="Of the outer folds.")
@click.option("--outer", default=5, show_default=True, help="Into how many outer folds a table is cut.")
@click.option("--folds", default=5, show_default=True, help="Run only so many of them.")
@click.option(
    "--positives",
    "shares",
    multiple=True,
    type=click.FloatRange(0, 0.5, min_open=True),
    help="Thin the training positives of the tables with 30,000 rows or more to this share. Repeatable.",
)
@click.option(
    "--cut",
    type=click.FloatRange(0, LAST_CUT, min_open=True),
    default=LAST_CUT,
    show_default=True,
    help="The share of a log that is the past. A third as many rows after it are scored.",
)
@click.option("--peers-python", default=sys.executable, help="A Python with the peers' libraries.")
@click.option("--cores", default=joblib.cpu_count(), help="Searches side by side.  [default: one per core]")
def main(tables, out, runs, names, seeds, outer, folds, shares, cut, peers_python, cores):
    if holds_logs(tables):
        splits = log_splits_of(tables, cut)
        known = ON_LOGS
        runs = runs or DEFAULT_ON_LOGS
    else:
        splits = splits_of(tables, seeds, outer, folds, shares)
        known = ON_TABLES
        runs = runs or DEFAULT_ON_TABLES
    if unknown := [run for run in runs if run.partition(":")[0] not in known]:
        raise click.BadParameter(f"{unknown[0]} is none of {', '.join(known)}")
    if absent := set(names) - {split.table for split in splits}:
        raise click.BadParameter(f"{tables} has no table {min(absent)}")
    if names:
        splits = [split for split in splits if split.table in names]

    out.mkdir(parents=True, exist_ok=True)
    log = out / "jobs.jsonl"
    finished = _finished(log)
    log.write_text("".join(json.dumps(job) + "\n" for job in finished))
    done = {part for job in finished for part in _parts(*job["job"])}
    jobs = [(split, run, peers_python) for split in splits for run in runs]
    jobs = [job for job in jobs if not _parts(job[0].name, job[1]) <= done]

    with log.open("a", buffering=1) as lines:
        for number, job in enumerate(on_own_cores(_run, jobs, cores), start=1):
            lines.write(json.dumps(job) + "\n")
            click.echo(f"{number}/{len(jobs)} {job['job']}", err=True)

    scores = pd.DataFrame([row for job in _finished(log) for row in job["rows"]])
    scores = scores.drop_duplicates(["table", "seed", "fold", "name", "budget"])
    scores.round(4).to_csv(out / "scores.csv", index=False)
    click.echo(write_report(scores, out))


def _parts(split, run):
    contender, _, budgets = run.partition(":")
    return {(split, contender, budget) for budget in budgets.split(",")}


def _finished(log):
    """A torn last line is a job to run again."""
    return [json.loads(line) for line in log.read_text().split("\n")[:-1]] if log.exists() else []


def _run(job):
    split, run, python = job
    contender, _, budgets = run.partition(":")
    budgets = sorted(map(float, budgets.split(",")))
    if isinstance(split, LogSplit) and contender in LOG_CONTENDERS:
        rows = judge(partial(LOG_CONTENDERS[contender], log=split.log), split, budgets)
    elif contender in CONTENDERS:
        rows = judge(CONTENDERS[contender], split, budgets)
    else:
        # AutoGluon needs older libraries than autoimb does.
        peers = event_peers if isinstance(split, LogSplit) else field_peers
        asked = json.dumps([contender, astuple(split), budgets], default=str)
        said = subprocess.check_output([python, peers.__file__], input=asked, text=True)
        rows = json.loads(said.splitlines()[-1])
    return {"job": [split.name, run], "rows": rows}


if __name__ == "__main__":
    main()
