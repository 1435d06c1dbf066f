"""Identifiers that repeat: as the group where the label hardly varies within one, and else as a category."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


def customers(seed=0, count=400, rows=8, flipped=0.0):
    """Each customer's rows are alike, and the label is noise."""
    rng = np.random.default_rng(seed)
    who = rng.permutation(np.repeat(np.arange(count), rows))
    X = pd.DataFrame(rng.normal(size=(count, 4))[who] + rng.normal(0, 0.02, (len(who), 4))).add_prefix("x")
    positive = (rng.random(count) < 0.2)[who]
    wrong = rng.random(len(who)) < flipped
    return X, (positive ^ wrong).astype(int), who


def shops(seed, first=0, rows=3000):
    """The risk lies in the shop alone, which its position gives away."""
    rng = np.random.default_rng(seed)
    shop = rng.integers(30, size=rows)
    risk = np.tile([0.5, 0.02, 0.02], 10)
    position = np.random.default_rng(first).normal(size=30)
    X = pd.DataFrame({"shop_id": first + shop, "position": position[shop], "x": rng.normal(size=rows)})
    return X, (rng.random(rows) < risk[shop]).astype(int)


def dataset(X, y, **roles):
    return make_dataset(table_from(X), Roles(y, **roles))


@pytest.mark.parametrize("rows", [2, 8, 60])
@pytest.mark.parametrize(
    ("name", "spelling"), [("customer_id", int), ("Patient", int), ("ref", "K-{}".format)]
)
def test_an_identifier_with_one_label_is_the_group_and_no_feature(name, spelling, rows):
    X, y, who = customers(rows=rows)
    if (name, rows) == ("ref", 60):
        name = "customer ref"
    data = dataset(X.assign(**{name: list(map(spelling, who))}), y)
    assert (data.group, name in data.dropped) == (name, True)
    assert pd.factorize(data.groups)[0].tolist() == pd.factorize(who)[0].tolist()


@pytest.mark.parametrize("roles", [{}, {"drop": ["who"]}])
def test_it_is_found_without_a_telling_name_with_some_wrong_labels_and_when_dropped(roles):
    X, y, who = customers(flipped=0.02)
    assert dataset(X.assign(who=who), y, **roles).group == "who"


def test_ids_that_were_given_out_by_label_are_found_by_name():
    X, y, who = customers()
    assert dataset(X.assign(patient_no=who + 1000 * y), y).group == "patient_no"


def test_it_is_joined_with_a_given_group_that_cuts_across_it():
    X, y, who = customers()
    visit = 2 * who + np.arange(len(y)) % 2
    data = dataset(X.assign(visit=visit, customer_id=who), y, group="visit")
    assert (data.group, len(set(data.groups))) == ("visit and customer_id", 400)


def test_a_measurement_that_settles_the_label_and_a_copied_table_have_no_group():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"age": rng.integers(18, 90, 1000), "income": rng.integers(10**6, size=1000)})
    assert dataset(X, X["age"] > 75).group is None
    assert dataset(pd.concat([X, X]), np.tile(rng.random(1000) < 0.2, 2)).group is None


@pytest.mark.slow
def test_the_claim_for_customers_is_chance_and_the_summary_says_how_to_overrule_it(cli):
    X, y, who = customers()
    X.assign(customer_id=who, label=y).to_csv("t.csv", index=False)
    quick = ["--trials", 2, "--classifiers", "knn", "--jobs", 0, "--no-tracking"]
    summary = cli("tune", "t.csv", *quick, "--out", "grouped").stdout
    assert "hardly varies within 'customer_id'" in summary
    overrule = summary.partition("overrule this with ")[2].splitlines()[0].split()
    cli("tune", "t.csv", *quick, *overrule, "--out", "overruled")
    grouped = json.loads(Path("grouped/result.json").read_text())
    overruled = json.loads(Path("overruled/result.json").read_text())
    assert (grouped["data"]["group"], overruled["data"]["group"]) == ("customer_id", None)
    assert grouped["estimate"]["g_mean"]["value"] < 0.58 < 0.9 < overruled["estimate"]["g_mean"]["value"]
    assert overruled["unseen"]["customer_id"]["g_mean"]["value"] < 0.58


@pytest.mark.slow
@pytest.mark.parametrize("ordered", [False, True])
def test_a_shop_is_a_category_with_an_estimate_for_known_shops_and_one_for_new(search, measured, ordered):
    X, y = shops(0)
    roles = {"order_by": np.arange(len(y))} if ordered else {}
    run = search(X, y, methods=("none",), classifiers=("random_forest",), trials=1, **roles)
    assert (run.result["data"]["group"], run.result["data"]["categorical"]) == (None, ["shop_id"])
    new = [shops(seed, first=100 * seed) for seed in range(1, 11)]
    new = pd.concat([X for X, _ in new]), np.concatenate([y for _, y in new])
    known = run.result["estimate"]["g_mean"]
    unseen = run.result["unseen"]["shop_id"]["g_mean"]
    assert measured(run.model, *shops(1))["g_mean"] == pytest.approx(known["value"], abs=0.04)
    assert unseen["low"] < measured(run.model, *new)["g_mean"] < unseen["high"] < known["low"]


def test_the_summary_and_the_report_tell_the_estimate_for_new_shops(cli):
    X, y = shops(0)
    X.assign(label=y).to_csv("t.csv", index=False)
    summary = cli("tune", "t.csv", "--trials", 1, "--jobs", 0, "--no-tracking", "--out", "run").stdout
    value = json.loads(Path("run/result.json").read_text())["unseen"]["shop_id"]["g_mean"]["value"]
    for text in (summary, Path("run/report.html").read_text()):
        assert f"shop_id never seen in training, expect G-mean {value:.3f}" in text
