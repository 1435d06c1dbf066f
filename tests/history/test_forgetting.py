"""What is remembered stays bounded, and all that new rows need stays in it."""

import re

import numpy as np
import pandas as pd
import pytest

import autoimb

pytestmark = pytest.mark.slow


def held(model):
    return sum(len(layer.rows) for layer in model.live.memory.layers())


def signals(model, rows, **given):
    return model.scored(rows, **given).rows.past.values


def test_memory_and_disk_stay_bounded_and_the_answers_exact(run, model, log):
    told = autoimb.load(run)
    follower = autoimb.load(run)
    replayed = signals(model, log.later)
    sizes = []
    counts = []
    for start in range(0, len(log.later), 800):
        rows = log.later.iloc[start : start + 800]
        np.testing.assert_array_equal(signals(follower, rows), replayed[start : start + 800])
        told.remember(rows.drop(columns="fraud"))
        told.remember(rows)
        sizes.append((run / "history.sqlite").stat().st_size)
        counts.append(max(held(told), held(follower)))
    half = len(sizes) // 2
    assert max(sizes[half:]) < 1.25 * max(sizes[:half])
    assert max(counts[half:]) < 1.25 * max(counts[:half])
    assert held(autoimb.load(run)) < len(log.later) / 2


def test_a_log_in_seasons_stays_bounded(model, log):
    told = model.with_store(None)
    counts = []
    for year in range(24):
        told.remember(log.month.assign(time=log.month.time + pd.Timedelta(days=365 * year)))
        counts.append(held(told))
    assert counts[-1] <= max(counts[:12])


@pytest.mark.parametrize("years", [1, 20])
@pytest.mark.parametrize("count", [1, 1000])
def test_wrong_dates_erase_nothing(run, model, log, count, years):
    first = log.month.iloc[:1000]
    wrong = first.iloc[:count].assign(time=first.time + pd.DateOffset(years=years))
    told = autoimb.load(run)
    for rows in (first.iloc[:600], wrong, first.iloc[600:]):
        assert told.remember(rows).new_rows == len(rows)
    rest = log.month.iloc[1000:]
    for each in (told, autoimb.load(run)):
        np.testing.assert_array_equal(signals(each, rest), signals(model, rest, history=first))


def test_dates_scattered_over_the_future_erase_nothing(run, model, log):
    wrong = log.month.iloc[:200].assign(time=pd.date_range("2030", periods=200, freq="60D"))
    told = autoimb.load(run)
    told.remember(pd.concat([wrong, log.month.iloc[:1000]]))
    rest = log.month.iloc[1000:]
    np.testing.assert_array_equal(signals(told, rest), signals(model, rest, history=log.month))


def test_rows_too_old_to_keep_are_reported(cli, run, log, saved):
    def remember(rows):
        done = cli("remember", run, saved(rows))
        new = re.search(r"remembered ([\d,]+) new row", done.stdout)[1]
        old = re.search(r"([\d,]+) rows \(too old", done.stderr)[1]
        return int(new.replace(",", "")), int(old.replace(",", ""))

    new, old = remember(log.later)
    assert new == held(autoimb.load(run))
    assert new + old == len(log.later)
    assert remember(log.later) == (0, old)
    assert remember(log.month.iloc[:5]) == (0, 5)


def test_rows_whose_past_is_forgotten_are_not_called_complete(model, log):
    told = model.with_store(None)
    told.remember(log.later)
    told.remember(log.training.iloc[:5])
    rows = log.later.iloc[::25]
    is_complete = (told.predict_frame(rows).history == "complete").to_numpy()
    assert is_complete[-1]
    assert not is_complete[0]
    replayed = signals(model, log.later)[::25]
    np.testing.assert_array_equal(signals(told, rows)[is_complete], replayed[is_complete])
    replay = told.predict_frame(rows, history=[log.training, log.later])
    assert set(replay.history) == {"complete"}
