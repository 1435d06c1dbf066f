"""What the benchmarks' figures rest on: the cut of a log, the peers' features, and the drawn tables."""

import importlib

import click
import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def benchmark(examples, monkeypatch):
    monkeypatch.syspath_prepend(examples.parent / "benchmarks")
    return importlib.import_module


@pytest.fixture
def split_at(benchmark, tmp_path):
    """A log of 200 days with two rows a day, whose labels take five days."""
    rng = np.random.default_rng(0)
    log = {
        "day": np.arange(200).repeat(2),
        "card": rng.integers(4, size=400),
        "amount": np.where(rng.random(400) < 0.1, np.nan, rng.random(400)),
        "class": rng.choice(["negative", "positive"], 400, p=[0.8, 0.2]),
    }
    pd.DataFrame(log).to_csv(tmp_path / "cards.csv", index=False)
    (tmp_path / "cards.owners.csv").write_text("card,age\n")
    (tmp_path / "index.csv").write_text("name,time,entities,delay\ncards,day,card,5\nabsent,day,card,5\n")

    def split(cut):
        (only,) = benchmark("logs").log_splits_of(tmp_path, cut)
        return only

    return split


@pytest.mark.parametrize(("cut", "last_learnt", "scored"), [(0.75, 145, (150, 199)), (0.6, 115, (120, 159))])
def test_a_log_is_cut_with_a_gap_for_the_delay(split_at, cut, last_learnt, scored):
    X, _, X_test, _ = split_at(cut).read()
    assert X.day.max() == last_learnt
    assert (X_test.day.min(), X_test.day.max()) == scored


def test_windows_see_earlier_rows_and_known_labels_only(benchmark, split_at):
    log = split_at(0.75).log
    features = benchmark("windows").window_features(log)
    rows = log.X.assign(label=log.y)
    month = 145 * 30 / 183
    expected = []
    for row in rows.itertuples():
        own = rows[rows.card == row.card]
        age = row.day - own.day
        recent = own[(age > 0) & (age <= month)]
        labelled = own[age.between(5, 5 + month)]
        expected.append([len(recent), recent.amount.mean(), labelled.label.mean()])
    np.testing.assert_allclose(features[["card_count2", "card_amount_mean2", "card_rate2"]], expected)


@pytest.mark.parametrize("kind", ["bursts", "outbreaks", "drift", "late labels"])
def test_the_future_of_a_log_follows_it_and_is_a_third_as_long(benchmark, kind):
    case = benchmark("tables").draw(kind, 0)
    past = case.X.time
    future = case.future()[0].time
    assert past.max() < future.min()
    assert (future.max() - future.min()) / (past.max() - past.min()) == pytest.approx(1 / 3, abs=0.01)


def test_new_and_known_entities_follow_the_same_table(benchmark):
    new = benchmark("tables").draw("new entities", 0)
    known = benchmark("tables").draw("known entities", 0)
    pd.testing.assert_frame_equal(new.X, known.X)
    assert not new.future()[0].customer.isin(new.X.customer).any()
    assert known.future()[0].customer.isin(known.X.customer).all()


def test_a_benchmark_can_vary_a_value_by_its_name(benchmark):
    vary = benchmark("vary")
    policy, registry = vary.varied(["selection.blend.max_members=2", "ratios.min_gain=4"])
    assert (policy.selection.blend.max_members, registry.blocks["ratios"].block.min_gain) == (2, 4)
    with pytest.raises(click.BadParameter, match="only min_values"):
        vary.varied(["ratios.gain=4"])
    with pytest.raises(click.BadParameter, match="no fixed value k"):
        vary.varied(["smote.k=4"])


@pytest.mark.slow
def test_a_varied_value_reaches_the_model(benchmark, examples):
    split = benchmark("outer").Split(examples / "haberman.csv", seed=1, outer=3, fold=0)
    held_out = benchmark("vary").held_out
    usual = held_out((split, (), 4))
    assert held_out((split, ("ratios.max_pairs=19",), 4))["ROC AUC"] == usual["ROC AUC"]
    assert held_out((split, ("selection.blend.max_members=1",), 4))["ROC AUC"] != usual["ROC AUC"]
