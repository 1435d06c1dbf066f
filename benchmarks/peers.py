"""Held-out scores of autoimb and its peers, on the same outer folds, each on one core.

TABLES is a folder of CSV files, plain or gzipped, with the label last; the rarer label is positive. Run the
same command again to continue it. The tables and the plot in OUT cover what is finished.
"""

import json
import subprocess
import sys
from dataclasses import astuple
from pathlib import Path

import click
import field_peers
import joblib
import pandas as pd
from contenders import CONTENDERS
from field_peers import FIELD_PEERS
from fit import judge
from outer import on_own_cores, splits_of
from peers_report import write_report

DEFAULT = ("autoimb:15,60", "optuna_script:15", "flaml:15", "untuned:0")


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--run", "runs", multiple=True, default=DEFAULT, show_default=True, help="CONTENDER:BUDGETS.")
@click.option("--seed", "seeds", multiple=True, default=[2026], show_default=True, help="Of the outer folds.")
@click.option("--outer", default=5, show_default=True, help="Into how many outer folds a table is cut.")
@click.option("--folds", default=5, show_default=True, help="Run only so many of them.")
@click.option("--peers-python", default=sys.executable, help="A Python with AutoGluon, CatBoost and skrub.")
@click.option("--cores", default=joblib.cpu_count(), help="Searches side by side.  [default: one per core]")
def main(tables, out, runs, seeds, outer, folds, peers_python, cores):
    if unknown := [run for run in runs if run.partition(":")[0] not in CONTENDERS | FIELD_PEERS]:
        raise click.BadParameter(f"{unknown[0]} is none of {', '.join(CONTENDERS | FIELD_PEERS)}")
    out.mkdir(parents=True, exist_ok=True)
    log = out / "jobs.jsonl"
    finished = _finished(log)
    log.write_text("".join(json.dumps(job) + "\n" for job in finished))
    done = {part for job in finished for part in _parts(*job["job"])}
    jobs = [(split, run, peers_python) for split in splits_of(tables, seeds, outer, folds) for run in runs]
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
    if contender in CONTENDERS:
        return {"job": [split.name, run], "rows": judge(CONTENDERS[contender], split, budgets)}
    # AutoGluon needs older libraries than autoimb does.
    asked = json.dumps([contender, astuple(split), budgets], default=str)
    said = subprocess.check_output([python, field_peers.__file__], input=asked, text=True)
    return {"job": [split.name, run], "rows": json.loads(said.splitlines()[-1])}


if __name__ == "__main__":
    main()
