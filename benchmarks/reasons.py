"""What `predict --reasons 3` costs beside plain `predict`, file to file and in Python.

Each of TABLES is a CSV file with the label last. It is tuned for a few trials, and then predicted whole.
"""

import tempfile
from pathlib import Path

import click
import pandas as pd
from peers_report import markdown
from timing import command, seconds

import autoimb


@click.command(help=__doc__)
@click.argument("tables", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--trials", default=5, show_default=True)
@click.option("--order-by", help="A model in time order has one fold, so its predictions are the cheapest.")
def main(tables, trials, order_by):
    rows = []
    for table in tables:
        with tempfile.TemporaryDirectory() as folder:
            run = Path(folder, "run")
            out = Path(folder, "out.csv")
            X = pd.read_csv(table, low_memory=False)
            order = ["--order-by", order_by] if order_by else []
            command("tune", table, "--trials", trials, "--no-tracking", "--out", run, *order)
            plain = seconds(command, "predict", run, table, "-o", out)
            explained = seconds(command, "predict", run, table, "-o", out, "--reasons", 3)
            model = autoimb.load(run)
            model.predict_frame(X[:10])
            quick = seconds(model.predict_frame, X)
            slow = seconds(model.predict_frame, X, reasons=3)
        figures = {
            "predict, s": plain,
            "ratio": explained / plain,
            "in Python, s": quick,
            "ratio there": slow / quick,
        }
        rows.append({"table": table.name, "rows": len(X), "members": len(model.folds[0]), **figures})
    click.echo(markdown(pd.DataFrame(rows).round(2)))


if __name__ == "__main__":
    main()
