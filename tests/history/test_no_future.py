"""A row's answer depends on earlier rows and on labels that are due, and on nothing else."""

import io

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.read import delimited

pytestmark = pytest.mark.slow

SEEDS = range(4)


def answer(model, rows, row):
    """The row's signals and probability. The signals show what the classifier may have given no weight."""
    scored = model.scored(rows)
    place = rows.index.get_loc(row)
    return np.r_[scored.rows.past.values[place], scored.probabilities[place]]


def same(first, second):
    return np.array_equal(first, second, equal_nan=True)


def same_in_another_table(first, second):
    """The last digit of a linear classifier's sum depends on the row's place in its table."""
    return same(first[:-1], second[:-1]) and first[-1] == pytest.approx(second[-1], rel=1e-12, abs=0)


def chosen(month, seed):
    rng = np.random.default_rng(seed)
    row = rng.choice(month.dropna().index[300:-300])
    return row, month.time[row], rng


def scrambled(rows, which, card, rng):
    """These rows get other amounts and labels, and many of them go to the card."""
    rows = rows.copy()
    rows.loc[which, "amount"] = rng.uniform(1, 5000, which.sum()).round(2)
    rows.loc[which, "fraud"] = 1 - rows.fraud[which]
    rows.loc[which & (rng.random(len(rows)) < 0.5), "card_id"] = card
    return rows


@pytest.mark.parametrize("seed", SEEDS)
def test_later_and_simultaneous_rows_do_not_count(model, log, seed):
    row, time, rng = chosen(log.month, seed)
    companions = log.month.loc[[row] * 3].assign(amount=[1.0, 2.0, 3.0]).set_axis([-1, -2, -3])
    month = pd.concat([companions, log.month])
    unseen = (month.time >= time) & (month.index != row)
    expected = answer(model, month, row)
    assert same_in_another_table(answer(model, month[~unseen], row), expected)
    assert same(answer(model, scrambled(month, unseen, month.card_id[row], rng), row), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_remembered_later_rows_do_not_count(model, log, seed):
    row, time, rng = chosen(log.month, seed)
    told = model.with_store(None)
    unseen = (log.month.time >= time) & (log.month.index != row)
    told.remember(scrambled(log.month, unseen, log.month.card_id[row], rng))
    assert same_in_another_table(answer(told, log.month.loc[[row]], row), answer(model, log.month, row))


@pytest.mark.parametrize("seed", SEEDS)
def test_young_labels_do_not_count(model, tuned, log, seed):
    month = log.month
    row, time, _ = chosen(month, seed)
    young = month.time > time - tuned.delay
    expected = answer(model, month, row)
    assert same(answer(model, month.assign(fraud=month.fraud ^ young), row), expected)
    assert same(answer(model, month.assign(fraud=month.fraud.mask(young)), row), expected)


@pytest.mark.parametrize("seed", SEEDS)
def test_earlier_rows_and_due_labels_do_count(model, tuned, log, seed):
    month = log.month
    row, time, _ = chosen(month, seed)
    own = (month.card_id == month.card_id[row]).fillna(False)
    dearer = month.assign(amount=month.amount.mask(own & (month.time < time), month.amount * 3))
    flipped = month.assign(fraud=month.fraud ^ (month.time <= time - tuned.delay))
    probability = answer(model, month, row)[-1]
    assert answer(model, dearer, row)[-1] != probability
    assert answer(model, flipped, row)[-1] != probability


@pytest.mark.parametrize(("younger_by", "counts"), [("0s", True), ("1s", False), ("-1s", True)])
@pytest.mark.parametrize("seed", [0, 1])
def test_a_label_counts_from_the_moment_that_it_is_due(model, tuned, log, seed, younger_by, counts):
    row, time, _ = chosen(log.month, seed)
    extra = log.month.loc[[row]].assign(time=time - tuned.delay + pd.Timedelta(younger_by)).set_axis([-1])
    negative, positive = (answer(model, pd.concat([log.month, extra.assign(fraud=y)]), row) for y in (0, 1))
    assert (negative[-1] != positive[-1]) == counts


def test_without_a_delay_no_label_counts(undelayed, log):
    model = autoimb.load(undelayed.folder).with_store(None)
    expected = model.predict_proba(log.month.drop(columns="fraud"))
    flipped = log.month.assign(fraud=1 - log.month.fraud)
    assert same(model.predict_proba(flipped), expected)
    assert model.remember(flipped).new_labels == 0
    assert same(model.predict_proba(log.month), expected)


@pytest.mark.parametrize("seed", [0, 1])
def test_the_order_of_the_rows_does_not_count(model, log, seed):
    twins = log.month.iloc[::40].assign(fraud=1)
    month = pd.concat([log.month, twins], ignore_index=True)
    shuffled = model.predict_frame(month.sample(frac=1, random_state=seed))
    pd.testing.assert_frame_equal(shuffled.sort_index(), model.predict_frame(month), rtol=1e-12, atol=0)


def test_trees_give_the_same_probability_to_the_last_digit(search, log):
    X = log.training.drop(columns="fraud")
    given = {"label_delay": "2d", "trials": 1, "folds": 2, "classifiers": ("lightgbm",)}
    trees = search(X, log.training.fraud, **given).model
    for seed in SEEDS:
        row, time, _ = chosen(log.month, seed)
        needed = log.month[(log.month.time < time) | (log.month.index == row)]
        needed = needed.assign(fraud=needed.fraud.where(needed.time <= time - pd.Timedelta(days=2)))
        shuffled = needed.sample(frac=1, random_state=seed)
        assert same(answer(trees, shuffled, row), answer(trees, log.month, row))


def test_a_shuffled_file_in_many_parts_gives_the_same_answers(cli, tuned, log, saved, monkeypatch):
    def predicted(rows):
        done = cli("predict", tuned.folder, saved(rows))
        return pd.read_csv(io.StringIO(done.stdout)).set_axis(rows.index).sort_index()

    month = pd.concat([log.month, log.month.iloc[::40]], ignore_index=True)
    whole = predicted(month)
    monkeypatch.setattr(delimited, "PART_LENGTH", 8000)
    pd.testing.assert_frame_equal(predicted(month.sample(frac=1, random_state=0)), whole, rtol=1e-12, atol=0)
