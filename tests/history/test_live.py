"""A live model gives the answers that a replay of the whole log does."""

import io
import json
import pickle
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb import AutoImbClassifier, InputError
from autoimb.history import memory
from autoimb.history.store import Store

pytestmark = pytest.mark.slow


def signals(model, rows, **given):
    return model.scored(rows, **given).rows.past.values


def assert_knows(told, model, earlier, rows):
    """`told` gives the rows the past that a replay of the `earlier` ones does."""
    np.testing.assert_array_equal(signals(told, rows), signals(model, rows, history=earlier))


def as_request(row):
    event = {name: None if pd.isna(value) else value for name, value in row.items() if name != "fraud"}
    return [event | {"time": row["time"].isoformat()}]


def printed(done):
    assert done.exit_code == 0, done.stderr
    return pd.read_csv(io.StringIO(done.stdout))


@pytest.fixture
def halves(log):
    return log.month.iloc[:800], log.month.iloc[800:]


@pytest.mark.parametrize("has_store", [True, False])
def test_events_one_by_one_get_the_answers_of_the_batch(model, tuned, run, log, monkeypatch, has_store):
    monkeypatch.setattr(memory, "_FEWEST_FRESH", 25)
    monkeypatch.setattr(memory, "_FEWEST_CONDENSED", 40)
    rewrites = []
    rewrite = Store.rewrite
    monkeypatch.setattr(Store, "rewrite", lambda *args: rewrites.append(rewrite(*args)))
    live = autoimb.load(run) if has_store else model.with_store(None)
    rows = log.month.iloc[:120]

    answers = []
    unlabelled = rows
    for row in rows.to_dict("records"):
        is_due = unlabelled.time <= row["time"] - tuned.delay
        if is_due.any():
            live.remember(unlabelled[is_due].drop(columns="fraud"), unlabelled.fraud[is_due])
            unlabelled = unlabelled[~is_due]
        answers.append(live.predict_frame(as_request(row), remember=True))

    batch = model.predict_frame(rows).reset_index(drop=True)
    # The classifier's own sums may differ in the last digit between one row and many.
    pd.testing.assert_frame_equal(pd.concat(answers, ignore_index=True), batch, rtol=1e-12, atol=0)
    assert_knows(live, model, pd.concat([rows.drop(unlabelled.index), unlabelled.assign(fraud=None)]), rows)
    assert len(unlabelled) < 100
    assert len(live.live.memory.layers()[0].rows) > len(log.training)
    assert bool(rewrites) == has_store


def test_a_file_a_frame_and_dicts_hold_the_same_events(cli, run, model, halves, saved):
    first, second = halves
    cli("remember", run, saved(first))
    told = autoimb.load(run)
    forms = [
        first,
        first.astype({"card_id": float}),
        first.astype({"card_id": "string", "time": str}),
        first[first.columns[::-1]].assign(comment="none"),
        [as_request(row)[0] for row in first.to_dict("records")],
    ]
    assert [told.remember(form).new_rows for form in forms] == [0] * len(forms)
    assert_knows(told, model, first, second.astype({"card_id": float}))


@pytest.mark.parametrize("ids", [[4_000_123_412_341_234, 4_000_123_412_341_235], ["1" * 32, "1" * 31 + "2"]])
def test_long_ids_stay_apart(model, log, ids):
    rows = log.month.iloc[[0, 50, 100]].assign(card_id=[ids[0], ids[1], ids[0]])
    past = model.scored(rows).rows.past
    since = past.values[:, [signal.kind for signal in past.signals].index("since")]
    assert np.isnan(since).tolist() == [True, True, False]


def test_predict_replays_history_files_and_remembers_nothing(cli, run, model, log, saved):
    month = log.month
    files = "--history", saved(month.iloc[400:800], "b.csv"), "--history", saved(month.iloc[:500], "a.csv")
    answers = printed(cli("predict", run, saved(month.iloc[800:]), *files))
    np.testing.assert_allclose(answers.probability, model.predict_proba(month)[800:, 1], atol=1e-6)
    assert set(answers.history) == {"complete"}
    assert not (run / "history.sqlite").exists()


def test_the_top_rows_keep_their_history(cli, tuned, log, saved):
    file = saved(log.month)
    every = printed(cli("predict", tuned.folder, file, "--reasons", 2))
    top = printed(cli("predict", tuned.folder, file, "--reasons", 2, "--top", 20))
    assert top.probability.tolist() == every.probability.nlargest(20).tolist()
    assert len(top.merge(every)) == 20


def test_evaluate_replays_history_files(cli, tuned, model, log, halves, saved):
    first, second = halves
    options = "--history", saved(first, "first.csv"), "--json", "--no-tracking"
    evaluation = json.loads(cli("evaluate", tuned.folder, saved(second), *options).stdout)
    expected = pd.crosstab(second.fraud.to_numpy(), model.predict(log.month)[800:]).to_numpy().tolist()
    assert evaluation["confusion"] == expected
    assert model.evaluate(second, history=first)["confusion"] == expected
    assert model.evaluate(second)["confusion"] != expected


def test_remembering_twice_is_as_once(cli, run, model, halves, saved):
    first, second = halves
    assert "800 new rows and 800 new labels" in cli("remember", run, saved(first)).stdout
    stored = (run / "history.sqlite").read_bytes()
    assert "0 new rows and 0 new labels" in cli("remember", run, saved(first.iloc[::-1])).stdout
    assert (run / "history.sqlite").read_bytes() == stored
    assert_knows(autoimb.load(run), model, first, second)


def test_the_training_file_is_known_already(cli, run, log):
    assert "remembered 0 new rows and 0 new labels" in cli("remember", run, log.file).stdout


def test_equal_rows_of_one_table_are_separate_events(model, log):
    told = model.with_store(None)
    thrice = log.month.iloc[[0, 0, 0]]
    assert told.remember(thrice).new_rows == 3
    assert told.remember(thrice).new_rows == 0


def test_a_later_export_brings_the_labels(cli, run, model, halves, saved):
    first, second = halves
    cli("remember", run, saved(first.drop(columns="fraud")))
    done = cli("remember", run, saved(first.rename(columns={"fraud": "outcome"})), "--target", "outcome")
    assert "0 new rows and 800 new labels" in done.stdout
    cli("remember", run, saved(first.drop(columns="fraud")))
    assert_knows(autoimb.load(run), model, first, second)


@pytest.mark.parametrize("count", [100, 800])
def test_the_last_label_holds(run, model, log, count):
    """Few events are still fresh when they are corrected, and many have settled."""
    first = log.month.iloc[:count]
    following = log.month.iloc[count : count + 200]
    told = autoimb.load(run)
    follower = autoimb.load(run)
    for rows in [first, first.assign(fraud=first.fraud ^ (first.index % 5 == 0)), first]:
        assert told.remember(rows).new_labels in (count, count // 5)
        for each in (told, follower, autoimb.load(run)):
            assert_knows(each, model, rows, following)


def test_a_training_label_can_be_corrected(run, model, log):
    corrected = log.training.iloc[-100:].assign(fraud=1)
    rows = log.month.iloc[:200]
    autoimb.load(run).remember(corrected)
    assert_knows(autoimb.load(run), model, corrected, rows)
    assert not np.array_equal(autoimb.load(run).predict_proba(rows), model.predict_proba(rows))


def test_a_bad_row_keeps_the_whole_file_out(cli, run, log, saved):
    rows = log.month.astype({"fraud": str})
    rows.loc[rows.index[-1], "fraud"] = "maybe"
    done = cli("remember", run, saved(rows))
    assert done.exit_code == 2
    assert "'maybe'" in done.stderr
    assert autoimb.load(run).remember(log.month).new_rows == len(log.month)


def test_rows_without_a_time_are_reported(cli, run, log, saved):
    rows = log.month.iloc[:10]
    done = cli("remember", run, saved(rows.assign(time=rows.time.mask(np.arange(10) < 3))))
    assert "7 new rows" in done.stdout
    assert "3 rows (no usable time)" in done.stderr


def test_labels_that_a_model_cannot_use_are_reported(cli, undelayed, log, saved, tmp_path):
    run = shutil.copytree(undelayed.folder, tmp_path / "run")
    assert "--label-delay" in cli("remember", run, saved(log.month)).stderr


def test_no_rows_give_no_answers(cli, run, log, saved):
    told = autoimb.load(run)
    assert told.remember(log.month.iloc[:0]).rows == 0
    assert len(told.predict_frame(log.month.iloc[:0], remember=True, history=log.month.iloc[:0])) == 0
    assert len(printed(cli("predict", run, saved(log.month.iloc[:0])))) == 0


def test_a_model_without_history_says_so(cli, one_trial, log, tmp_path):
    one_trial(log.file, "--target", "fraud", "--no-history", "--out", "plain")
    for arguments in [("remember",), ("predict", "--history", log.file), ("evaluate", "--history", log.file)]:
        done = cli(*arguments, "plain", log.file)
        assert (done.exit_code, done.stdout) == (2, "")
        assert "uses no history" in done.stderr
    plain = autoimb.load("plain")
    assert plain.result.history is None
    assert "history" not in plain.predict_frame(log.month)
    with pytest.raises(InputError, match="uses no history"):
        plain.predict_frame(log.month, remember=True)


@pytest.mark.parametrize("out", [None, "run"])
def test_a_pickled_estimator_keeps_what_it_remembered(log, halves, out):
    first, second = halves
    estimator = AutoImbClassifier(
        n_trials=1, n_jobs=0, folds=2, classifiers=["logistic"], label_delay="2d", out=out
    )
    estimator.fit(log.training.drop(columns="fraud"), log.training.fraud)
    expected = estimator.model_.predict_proba(second, history=first)
    estimator.model_.remember(first.iloc[:700])
    estimator.model_.remember(first.iloc[700:])
    pickled = pickle.dumps(estimator)
    if out:
        np.testing.assert_array_equal(autoimb.load(out).predict_proba(second), expected)
        shutil.rmtree(out)
    np.testing.assert_array_equal(pickle.loads(pickled).model_.predict_proba(second), expected)


@pytest.mark.parametrize("has_store", [True, False])
def test_threads_lose_nothing(model, run, log, has_store):
    told = autoimb.load(run) if has_store else model.with_store(None)
    rows = log.month
    start = threading.Barrier(4)

    def work(thread):
        start.wait()
        new_rows = 0
        for piece in range(thread, 40, 4):
            new_rows += told.remember(rows.iloc[piece::40]).new_rows
            told.predict_frame(rows.iloc[piece::40], remember=True)
        return new_rows

    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(work, range(4))) == len(rows)
    assert_knows(told, model, rows, log.later.iloc[len(rows) :][:100])
