"""What a change to one of autoimb's values does to held-out scores, against its defaults on the same folds.

Name a value as SECTION.FIELD=VALUE. The section is one of `Policy` in autoimb/search/policy.py, a block of
features, a method or a classifier, as in selection.blend.max_members=3, ratios.min_gain=4 or
features.encoding.max_categories=64. Searches have a number of trials, so both sides repeat exactly.
"""

import ast
import inspect
from dataclasses import fields, replace
from functools import partial
from pathlib import Path

import click
import joblib
import numpy as np
import pandas as pd
from outer import on_own_cores, splits_of
from peers_report import markdown
from sklearn.metrics import average_precision_score, recall_score, roc_auc_score

from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import make_plan
from autoimb.search.policy import Policy
from autoimb.search.settings import Settings
from autoimb.tuning import tune


def varied(changes):
    """The policy and the registry, with these changes."""
    policy = Policy()
    registry = load_registry()
    for change in changes:
        name, _, text = change.partition("=")
        section, *path = name.split(".")
        value = ast.literal_eval(text)
        if section in registry.blocks:
            provided = registry.blocks[section]
            registry.blocks[section] = replace(provided, block=_with(provided.block, path, value))
        elif section in registry.everything():
            known = registry.methods if section in registry.methods else registry.classifiers
            known[section] = _with_argument(known[section], ".".join(path), value)
        else:
            policy = _with(policy, [section, *path], value)
    return policy, registry


def _with(record, path, value):
    first, *rest = path
    names = [field.name for field in fields(record)]
    if first not in names:
        raise click.BadParameter(f"{type(record).__name__} has no {first}, only {', '.join(names)}.")
    return replace(record, **{first: _with(getattr(record, first), rest, value) if rest else value})


def _with_argument(method, name, value):
    if name in method.space or name not in inspect.signature(method.function).parameters:
        raise click.BadParameter(f"{method.name} has no fixed value {name}.")
    return replace(method, function=partial(method.function, **{name: value}))


def held_out(job):
    split, changes, trials = job
    X, y, X_test, y_test = split.read()
    policy, registry = varied(changes)
    dataset = make_dataset(table_from(X), Roles(y, no_order=True))
    plan = make_plan(dataset, Settings(trials=trials, jobs=0), registry, policy)
    said = tune(plan).finished.model.predict_frame(X_test)
    return {
        **split.key,
        "varied": bool(changes),
        "G-mean": np.prod(recall_score(y_test, said.prediction, average=None)) ** 0.5,
        "ROC AUC": roc_auc_score(y_test, said.probability),
        "PR AUC": average_precision_score(y_test, said.probability),
    }


@click.command(help=__doc__)
@click.argument("tables", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("changes", nargs=-1, required=True)
@click.option("--trials", default=20, show_default=True, help="Trials of each search.")
@click.option("--seed", "seeds", multiple=True, default=[1], show_default=True, help="Of the outer folds.")
@click.option("--outer", default=3, show_default=True, help="Into how many outer folds a table is cut.")
@click.option("--folds", default=3, show_default=True, help="Run only so many of them.")
@click.option("--cores", default=joblib.cpu_count(), help="Searches side by side.  [default: one per core]")
def main(tables, changes, trials, seeds, outer, folds, cores):
    # A wrong name fails here, and not in every job.
    varied(changes)
    jobs = [(split, own, trials) for split in splits_of(tables, seeds, outer, folds) for own in ((), changes)]
    scores = pd.DataFrame(on_own_cores(held_out, jobs, cores)).set_index(["varied", "table", "seed", "fold"])
    gains = (scores.loc[True] - scores.loc[False]).groupby("table").mean()
    gains = pd.concat([gains, gains.agg(["mean", "sem"])])
    click.echo("The gain over the defaults. The last lines are the mean and its standard error.\n")
    click.echo(markdown(gains.map("{:+.4f}".format).rename_axis("table").reset_index()))


if __name__ == "__main__":
    main()
