"""A model in ONNX Runtime beside `predict_proba`, for one row and for a batch.

Each of TABLES is a CSV file with the label last. It is tuned with the default classifiers, without words or
history. Both sides start from the same frame, but ONNX Runtime's inputs are made before the clock starts.
Both have one thread for the row, and all cores for the batch.
"""

import tempfile
from pathlib import Path

import click
import numpy as np
import onnxruntime
import pandas as pd
from peers_report import markdown
from timing import command, seconds

import autoimb
from autoimb.exporting.source import Source


def milliseconds(calls, repeats):
    """The median of each call. They take turns, so that a busy moment slows all alike."""
    times = [[seconds(call) for call in calls] for _ in range(repeats + 1)]
    return 1000 * np.median(times[1:], axis=0)


def side_by_side(model, session, X, repeats):
    cells = Source(model, model.schema.table(X)).cells().values()
    feed = {own.name: column[:, None] for own, column in zip(session.get_inputs(), cells, strict=True)}
    return milliseconds([lambda: model.predict_proba(X), lambda: session.run(None, feed)], repeats)


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--trials", default=40, show_default=True)
@click.option("--batch", default=2000, show_default=True, help="Rows in the batch.")
@click.option("--classifiers", help="Search only these.")
def main(tables, trials, batch, classifiers):
    rows = []
    for table in tables:
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder, "run")
            out = Path(folder, "model.onnx")
            options = ["--no-history", "--no-features", "words", "--no-tracking", "--out", run]
            if classifiers:
                options += ["--classifiers", classifiers]
            command("tune", table, "--trials", trials, *options)
            exporting = seconds(command, "export", run, table, "-o", out)
            model = autoimb.load(run)
            session = onnxruntime.InferenceSession(out)
            one_thread = onnxruntime.SessionOptions()
            one_thread.intra_op_num_threads = 1
            single = onnxruntime.InferenceSession(out, one_thread)
            megabytes = out.stat().st_size / 1e6
        X = pd.read_csv(table, low_memory=False)
        python_row, onnx_row = side_by_side(model, single, X[:1], repeats=200)
        many = X.sample(batch, replace=True, random_state=0)
        python_batch, onnx_batch = side_by_side(model, session, many, repeats=3)
        members = [type(member.classifiers[0]).__name__ for member in model.folds[0]]
        rows.append(
            {
                "table": table.name,
                "members": " ".join(members),
                "MB": megabytes,
                "export, s": exporting,
                "row in Python, ms": python_row,
                "row in ONNX, ms": onnx_row,
                "ratio": onnx_row / python_row,
                "batch in Python, ms": python_batch,
                "batch in ONNX, ms": onnx_batch,
            }
        )
    click.echo(markdown(pd.DataFrame(rows).round(3)))


if __name__ == "__main__":
    main()
