"""How often reasons name both columns of an interaction, and what they cost beside plain `predict`."""

import tempfile
from pathlib import Path

import click
import numpy as np
import pandas as pd
from peers_report import markdown
from timing import command, seconds

import autoimb


def both_high(a, b, rng):
    return a, b, (a > 0.8) & (b > 0.8)


def one_rare_one_common(a, b, rng):
    return a, b, (a > 1.4) & (b > 0)


def opposite_signs(a, b, rng):
    return a, b, a * b < -1.5


def flags_disagree(a, b, rng):
    is_risky = rng.random(len(a)) < 0.08
    return (a > 0.4) * 1, ((a > 0.4) ^ is_risky) * 1, is_risky


def pair_of_categories(a, b, rng):
    a, b = rng.integers(8, size=(2, len(a)))
    return np.char.mod("k%d", a), np.char.mod("k%d", b), (a == b) & (a > 2)


def high_for_its_kind(a, b, rng):
    kind = rng.integers(4, size=len(a))
    return np.char.mod("k%d", kind), (b + 2 * kind).round(3), b > 1.4


def high_or_low_by_flag(a, b, rng):
    return (a > 0) * 1, b, np.where(a > 0, b, -b) > 1.3


# From two standard normal columns, each makes the columns a and b, and says which rows they make risky.
INTERACTIONS = [
    both_high,
    one_rare_one_common,
    opposite_signs,
    flags_disagree,
    pair_of_categories,
    high_for_its_kind,
    high_or_low_by_flag,
]


def interaction_table(interaction, rows, columns, seed):
    """X, y, and the rows that the interaction makes risky. Four other columns have effects of their own."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns - 2)).round(3)).add_prefix("x")
    X["a"], X["b"], is_risky = interaction(*rng.normal(size=(2, rows)).round(3), rng)
    log_odds = -4.5 + 4.5 * is_risky + 0.6 * X.iloc[:, :4].sum(axis=1)
    return X, (rng.logistic(size=rows) < log_odds) * 1, is_risky


@click.group(help=__doc__)
def main():
    pass


@main.command()
@click.option("--rows", default=10_000, show_default=True)
@click.option("--columns", default=20, show_default=True)
@click.option("--trials", default=1, show_default=True)
@click.option("--classifiers", default="gradient_boosting", show_default=True)
@click.option("--seed", default=0, show_default=True)
@click.option("--in-order", is_flag=True, help="A model in time order has one fold.")
def pairs(rows, columns, trials, classifiers, seed, in_order):
    """Of the flagged new rows that an interaction makes risky, the share whose reasons have both columns."""
    found = []
    for interaction in INTERACTIONS:
        X, y, _ = interaction_table(interaction, rows, columns, seed)
        search = {"n_trials": trials, "classifiers": classifiers.split(","), "methods": ["none"], "n_jobs": 0}
        order = {"order_by": np.arange(rows)} if in_order else {}
        model = autoimb.AutoImbClassifier(**search).fit(X, y, **order).model_
        X, _, is_risky = interaction_table(interaction, rows, columns, seed + 1)
        said = model.predict_frame(X[is_risky], reasons=3).query("prediction == 1")
        named = said.filter(like="reason_").map(lambda text: text.partition("=")[0]).isin(["a", "b"])
        shares = {f"in the first {n}": named.iloc[:, :n].sum(axis=1).eq(2).mean() for n in (2, 3)}
        found.append({"interaction": interaction.__name__.replace("_", " "), "rows": len(said), **shares})
    click.echo(markdown(pd.DataFrame(found).round(2)))


@main.command()
@click.argument("tables", nargs=-1, type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--trials", default=5, show_default=True)
@click.option("--order-by", help="A model in time order has one fold, so its predictions are the cheapest.")
def speed(tables, trials, order_by):
    """Each of TABLES is a CSV file with the label last. It is tuned briefly, and then predicted whole."""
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
