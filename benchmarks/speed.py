"""Every command and its Python twin beside a plain script, and then the cases that have a target.

Run it again with the same LOG to continue. CASES picks some by the start of their names. It needs skrub.
"""

import compileall
import json
import tempfile
import warnings
from contextlib import chdir
from functools import partial
from pathlib import Path

import click
import pandas as pd
from peers_report import markdown
from speed_logs import LOG_ROWS, every_log_command
from speed_tables import SHAPES, draw, save
from speed_targets import TARGETS, first_trial
from timing import command, script, seconds

import autoimb
from autoimb.workers import launch

TRIALS = 3


def plain_seconds(*words):
    """Of the whole script, and of its work in memory. None if it ran out of memory."""
    try:
        found = script(*words)
    except click.ClickException as error:
        if "MemoryError" not in error.message:
            raise
        return None, None
    return found.seconds, float(found.printed.split()[-1])


def beside(ours, theirs):
    ratio = f"{ours / theirs:.2f}×" if theirs else "no script"
    return f"{ours:.{2 if ours >= 0.1 else 3}f} ({ratio})"


def cells(done, cases, at):
    """Commands by cases. Each row of a case has autoimb's seconds at this place, and then the script's."""
    found = {
        name.partition(": ")[2]: {row[0]: beside(*row[at : at + 2]) for row in done[name] if row[at]}
        for name in cases
        if name in done
    }
    return pd.DataFrame(found).fillna("")


def every_command(shape, mixed):
    """Rows of a command, its seconds, the script's, and both again for the work in memory."""
    table = draw(*SHAPES[shape], mixed=mixed)
    file = save(table, Path("table.csv"))
    X = table.drop(columns="label")
    y = table.label
    estimator = autoimb.AutoImbClassifier(n_trials=TRIALS)
    quiet = "--no-tracking"
    two = ["--methods", "none,smote", "--set", "k=3", "--classifier", "logistic", "--repeats", 1, quiet]
    cases = {
        "tune": ([file, "--trials", TRIALS, "--out", "run", quiet], lambda: estimator.fit(X, y)),
        "refit": (["run", file, quiet], lambda: estimator.model_.refit(X, y)),
        "rebuild": (["run", file], None),
        "predict": (["run", file, "-o", "out.csv"], lambda: estimator.predict_proba(X)),
        "evaluate": (["run", file, quiet], lambda: estimator.model_.evaluate(X, y)),
        "threshold": (["run"], lambda: estimator.model_.thresholds()),
        "resample": (
            [file, "--method", "smote", "--set", "k=3", "-o", "out.csv"],
            lambda: autoimb.Resampler("smote", k=3).fit_resample(X, y),
        ),
        "compare": ([file, *two], None),
    }
    if y.max() > 1:
        del cases["threshold"], cases["compare"]
    # So that the first fit pays for its workers' imports, as a program's first does.
    launch.stop()
    for name, (words, twin) in cases.items():
        # Rebuilding stands beside the same script as refitting.
        if name == "tune":
            whole, inner = plain_seconds(name, file, TRIALS)
        elif name != "rebuild":
            whole, inner = plain_seconds(name, file)
        yield name, command(name, *words).seconds, whole, twin and seconds(twin), inner
        if name == "tune":
            yield "tune again", None, None, seconds(twin), inner


@click.command(help=__doc__)
@click.argument("log", type=click.Path(path_type=Path))
@click.argument("picked", metavar="[CASES]...", nargs=-1)
@click.option(
    "--before", metavar="PYTHON", help="A Python with an earlier autoimb, to compare the start-up with."
)
def main(log, picked, before):
    warnings.simplefilter("ignore")
    # An installed package is compiled, and a clone may not be.
    compileall.compile_dir(Path(autoimb.__file__).parent, quiet=1)
    grid = {}
    for shape in SHAPES:
        grid[f"table: {shape}"] = partial(every_command, shape, mixed=False)
        grid[f"table: {shape}, mixed"] = partial(every_command, shape, mixed=True)
    logs = {f"log: {rows:,} rows": partial(every_log_command, rows) for rows in LOG_ROWS}
    cases = {case.__name__: case for case in TARGETS} | grid | logs
    if before:
        cases["first_trial"] = partial(first_trial, before)
    done = json.loads(log.read_text()) if log.exists() else {}
    for name, case in cases.items():
        if name in done or not name.startswith(picked or ""):
            continue
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            done[name] = list(case())
        log.write_text(json.dumps(done, indent=1))
        click.echo(f"{name}: {done[name]}", err=True)

    if targets := [row for name, rows in done.items() if name not in grid | logs for row in rows]:
        found = pd.DataFrame(targets, columns=["Case", "autoimb", "Baseline", "Unit"])
        click.echo(markdown(found.assign(Ratio=found.autoimb / found.Baseline).round(2).fillna("")) + "\n")
    for door, at in (("Command line", 1), ("Python", 3)):
        for table in (cells(done, grid, at).T, cells(done, logs, at)):
            if not table.empty:
                click.echo(markdown(table.reset_index(names=door)) + "\n")


if __name__ == "__main__":
    main()
