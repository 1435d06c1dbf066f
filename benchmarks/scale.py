"""Time, memory and quality of `autoimb tune` at its defaults on large synthetic tables.

Both classes are unit Gaussians whose centres lie 3.5 apart, so no model can beat a G-mean of Φ(1.75).
"""

import json
import tempfile
from contextlib import chdir
from pathlib import Path

import click
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import csv
from scipy.special import ndtr
from timing import command

import autoimb

DISTANCE = 3.5
INFORMATIVE = 10
SHAPES = ("100000x30", "300000x30", "1000000x30", "2000x5000")


def draw(rows, columns, share, seed):
    rng = np.random.default_rng(seed)
    y = (rng.permutation(rows) < share * rows).astype(int)
    X = rng.normal(size=(rows, columns))
    X[:, :INFORMATIVE] += y[:, None] * DISTANCE / INFORMATIVE**0.5
    return pd.DataFrame(X.round(5)).add_prefix("x").assign(label=y)


@click.command(help=__doc__)
@click.argument("shapes", nargs=-1)
def main(shapes):
    click.echo(f"The best possible G-mean is {ndtr(DISTANCE / 2):.3f}.\n")
    click.echo(
        "| table | positives | seconds | GiB | trials | G-mean on new rows | estimate | predict: s | GiB |"
    )
    click.echo("|---" * 9 + "|")
    for shape in shapes or SHAPES:
        rows, columns = map(int, shape.split("x"))
        share = max(0.003, 100 / rows)
        with tempfile.TemporaryDirectory() as name, chdir(folder := Path(name)):
            csv.write_csv(pa.table(draw(rows, columns, share, seed=0)), folder / "table.csv")
            tuning = command("tune", "table.csv", "--out", "run", memory=True)
            predicting = command("predict", "run", "table.csv", "-o", "predictions.csv", memory=True)
            result = json.loads((folder / "run/result.json").read_text())
            new = draw(min(100_000, 20_000_000 // columns), columns, 0.5, seed=1)
            right = autoimb.load(folder / "run").predict(new).astype(int) == new["label"]
        g_means = right.groupby(new["label"]).mean().prod() ** 0.5, result["estimate"]["g_mean"]["value"]
        cells = [f"{rows:,} × {columns:,}", f"{share:.1%}", f"{tuning.seconds:.0f}", f"{tuning.gib:.2f}"]
        cells += [str(sum(result["trials"].values())), *(f"{g_mean:.3f}" for g_mean in g_means)]
        click.echo(f"| {' | '.join(cells)} | {predicting.seconds:.0f} | {predicting.gib:.2f} |")


if __name__ == "__main__":
    main()
