"""Where rows or labels are missing, the cautious part answers and the user is told."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.model.model import fold_probabilities
from autoimb.scoring.decision import pooled

pytestmark = pytest.mark.slow


def days(rows):
    return (rows.time - rows.time.min().floor("D")).dt.days


def cautious_answers(model, rows):
    """From the cells alone."""
    (part,) = [part for part in model.cautious if part.column is None]
    plain = model.schema.rows(model.schema.table(rows))
    return pooled(fold_probabilities(part.folds, part.decision, plain))[:, 0]


HOLES = {
    "the weeks since training": (lambda rows: rows[days(rows) == 25], "missing rows"),
    "a thin sample": (lambda rows: rows.iloc[::10], "missing rows"),
    "no labels": (lambda rows: rows.drop(columns="fraud"), "missing labels"),
    "only positive labels": (
        lambda rows: rows.assign(fraud=rows.fraud.where(rows.fraud == 1)),
        "missing labels",
    ),
    "no times": (lambda rows: rows.assign(time=pd.NaT), "missing rows"),
}


@pytest.mark.parametrize("hole", HOLES)
def test_the_cautious_part_answers_in_a_hole(model, log, hole):
    make, text = HOLES[hole]
    rows = make(log.month)
    answers = model.predict_frame(rows)
    late = rows.index[days(log.month)[rows.index] >= 15]
    assert set(answers.history[late]) == {text}
    np.testing.assert_allclose(answers.probability[late], cautious_answers(model, rows.loc[late]), rtol=1e-6)


@pytest.mark.parametrize("hole", HOLES)
def test_the_user_is_told_of_a_hole(cli, tuned, model, log, saved, hole):
    make, text = HOLES[hole]
    rows = make(log.month)
    done = cli("predict", tuned.folder, saved(rows))
    count = (pd.read_csv(io.StringIO(done.stdout)).history == text).sum()
    sentence = f"The cautious part answered {count:,} of {len(rows):,} rows"
    assert f"History: {sentence}" in done.stderr
    for method in (model.predict, model.predict_proba):
        with pytest.warns(UserWarning, match=sentence):
            method(rows)


def test_evaluate_tells_of_a_hole(cli, tuned, log, saved):
    done = cli("evaluate", tuned.folder, saved(log.month.iloc[800:]), "--no-tracking")
    assert "The cautious part answered" in done.stdout


def test_a_complete_log_raises_no_alarm(cli, tuned, model, log, saved):
    assert set(model.predict_frame(log.later).history) == {"complete"}
    assert set(model.predict_frame(log.training).history) == {"complete"}
    assert "cautious" not in cli("predict", tuned.folder, saved(log.month)).stderr
    with warnings.catch_warnings(action="error"):
        model.predict(log.month)


def test_a_model_that_uses_no_labels_misses_none(undelayed, log):
    answers = autoimb.load(undelayed.folder).predict_frame(log.month.drop(columns="fraud"))
    assert set(answers.history) == {"complete"}


def test_it_recovers_after_a_hole(model, log):
    day = days(log.later)
    rows = log.later[(day < 70) & ~day.between(10, 29)]
    history = model.predict_frame(rows).history
    assert set(history[day < 10]) == {"complete"}
    assert set(history[day == 30]) == {"missing rows"}
    assert set(history[day >= 50]) == {"complete"}


def test_it_recovers_once_the_hole_is_filled(model, log):
    told = model.with_store(None)
    earlier = log.month.iloc[:-1]
    last = log.month.iloc[-1:]
    assert told.predict_frame(last).history.item() == "missing rows"
    told.remember(earlier.drop(columns="fraud"))
    assert told.predict_frame(last).history.item() == "missing labels"
    told.remember(earlier)
    assert told.predict_frame(last).history.item() == "complete"


@pytest.mark.parametrize("column", ["time", "card_id"])
def test_rows_without_a_column_of_history_are_answered_cautiously(featureless, log, column):
    rows = log.month.drop(columns=column)
    with pytest.warns(UserWarning, match=f"columns .*'{column}'"):
        probabilities = featureless.predict_proba(rows)[:, 1]
    np.testing.assert_allclose(probabilities, cautious_answers(featureless, rows), rtol=1e-6)
    with pytest.raises(autoimb.InputError, match=f"History needs '{column}',"):
        featureless.remember(rows)


@pytest.mark.parametrize("column", ["time", "card_id"])
def test_a_column_that_the_cautious_part_needs_too_is_required(model, log, column):
    with pytest.raises(autoimb.InputError, match=column):
        model.predict_frame(log.month.drop(columns=column))


def test_a_day_on_which_the_shop_always_closes_is_no_hole(payments):
    log = payments(100, per_day=150)
    log = log[log.time.dt.day_of_week != 6]
    log = log.assign(
        time=log.time + pd.to_timedelta(np.random.default_rng(0).integers(3600, size=len(log)), "s")
    )
    training = log[days(log) < 70]
    later = log[days(log) >= 70]
    estimator = autoimb.AutoImbClassifier(n_trials=1, n_jobs=0, folds=2, entity=["card_id"])
    model = estimator.fit(training.drop(columns="fraud"), training.fraud, order_by="time").model_

    assert set(model.predict_frame(later)["history"]) == {"complete"}
    after_an_outage = later[~days(later).between(5, 14)]
    assert "missing rows" in set(model.predict_frame(after_an_outage)["history"])
