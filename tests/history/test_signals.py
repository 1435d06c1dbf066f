"""Each signal against plain loops over the log."""

import math
from dataclasses import replace
from statistics import fmean, pstdev

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from autoimb import AutoImbClassifier

DELAY = pd.Timedelta(days=2).total_seconds()


def mean(rows, column):
    values = [row[column] for row in rows if row[column] is not None]
    return fmean(values) if values else math.nan


class Loops:
    """What one row knows. Only the windows and the constants of smoothing come from the fitted history."""

    def __init__(self, history, rows, row, signal):
        self.history = history
        self.rows = rows
        self.row = row
        self.signal = signal
        self.column = signal.column
        self.now = math.nan if row.get(self.column) is None else row[self.column]

    def seconds(self, windows, words):
        clock = self.history.reader.clock
        ticks = next(w for w in windows if clock.words(w) == words) if words else windows[-1]
        return round(ticks * clock.tick, 6)

    def own(self):
        signal = self.signal
        asked = [name for name in (signal.scope, signal.paired) if name]
        filed = [signal.role, signal.scope][: len(asked)] if signal.role else asked
        wanted = [self.row[name] for name in asked]
        return [row for row in self.rows if None not in wanted and [row[name] for name in filed] == wanted]

    @property
    def activity(self):
        reader = self.history.reader
        return next(each for each in self.history.activities if self.signal in each.signals(reader))

    @property
    def spread(self):
        place = self.history.reader.number_columns.index(self.column)
        return self.activity.spreads[self.activity.numbers.tolist().index(place)]

    def earlier(self):
        width = self.seconds(self.activity.windows, self.signal.window)
        return [row for row in self.own() if 0 < self.row["time"] - row["time"] <= width]

    def last(self, count):
        """With all that are simultaneous with the oldest of them."""
        earlier = self.earlier()
        return [row for row in earlier if row["time"] >= earlier[-count:][0]["time"]]

    def known(self):
        outcomes = self.history.outcomes
        scope = outcomes.signals(self.history.reader).index(self.signal) % len(outcomes.scopes)
        width = self.seconds(outcomes.windows[:, scope], self.signal.window)
        due = [row for row in self.own() if 0 <= self.row["time"] - DELAY - row["time"] < width]
        return [row for row in due if row["fraud"] is not None]

    def age(self, rows):
        return self.row["time"] - rows[-1]["time"] if rows else math.nan

    def since(self):
        return self.age(self.earlier())

    def count(self):
        return len(self.earlier())

    def familiarity(self):
        alike = [row[self.column] == self.row[self.column] for row in self.earlier()]
        return fmean(alike) if alike else math.nan

    def mean(self):
        return mean(self.earlier(), self.column)

    def change(self):
        return self.now - mean(self.last(1), self.column)

    def recent_mean(self):
        return mean(self.last(3), self.column)

    def trend(self):
        return mean(self.last(8), self.column) - self.mean()

    def ratio(self):
        return self.now / self.mean()

    def deviation(self):
        values = [row[self.column] for row in self.earlier() if row[self.column] is not None]
        return (self.now - fmean(values)) / (pstdev(values) + 0.1 * self.spread) if values else math.nan

    def rate(self):
        labels = [row["fraud"] for row in self.known()]
        usual = self.history.outcomes.usual_rate
        prior = self.history.outcomes.prior_rows
        return (sum(labels) + prior * usual) / (len(labels) + prior) / usual

    def last_label(self):
        known = self.known()
        return max((row["fraud"] for row in known if row["time"] == known[-1]["time"]), default=math.nan)

    def since_positive(self):
        return self.age([row for row in self.known() if row["fraud"]])


KINDS = {
    "since": Loops.since,
    "rows": Loops.count,
    "familiarity": Loops.familiarity,
    "mean": Loops.mean,
    "change": Loops.change,
    "recent mean": Loops.recent_mean,
    "trend": Loops.trend,
    "ratio": Loops.ratio,
    "deviation": Loops.deviation,
    "rate": Loops.rate,
    "last label": Loops.last_label,
    "since positive": Loops.since_positive,
}


@pytest.fixture(scope="module")
def case(payments):
    """Two entities, ties within each, unlabelled rows, a silent week, and rows that outlive the memory."""
    rng = np.random.default_rng(1)
    log = payments(100, per_day=20, cards=25, seed=1)
    log["time"] = log.time.dt.floor("6h")
    log["amount"] = 20 + log.amount**0.5 * 10
    log["terminal"] = pd.Series(rng.integers(0, 12, len(log))).map("T{}".format).mask(log.noise > 2)
    log["fraud"] = log.fraud.astype("Int64").mask(rng.random(len(log)) < 0.1)
    day = (log.time - log.time.min()).dt.days
    training = log[day < 45]
    later = log[(day >= 45) & ~day.between(60, 66)].copy()
    later.loc[later.index[::50], "card_id"] = np.arange(len(later.index[::50])) // 2
    estimator = AutoImbClassifier(
        n_trials=1,
        n_jobs=0,
        folds=2,
        classifiers=["logistic"],
        entity=["card_id", "terminal"],
        label_delay="2d",
    )
    model = estimator.fit(training.drop(columns="fraud"), training.fraud).model_

    whole = pd.concat([training, later])
    return model, whole, records(whole), model.scored(whole).rows.past


def records(log):
    plain = log.assign(time=(log.time - log.time.min()).dt.total_seconds()).astype(object)
    return plain.where(plain.notna(), None).to_dict("records")


@pytest.mark.parametrize("kind", KINDS)
def test_a_signal_is_what_loops_over_the_log_give(case, kind):
    model, _, rows, past = case
    places = [place for place, signal in enumerate(past.signals) if signal.kind == kind]
    if not places:
        pytest.skip("this log's history has no such signal")
    for place in places:
        signal = past.signals[place]
        loops = [Loops(model.history, rows, row, signal) for row in rows[::13]]
        # Sums are kept in steps of a small share of the spread.
        error = 0 if signal.column is None or kind == "familiarity" else 1e-3
        unit = loops[0].spread if error and kind not in ("ratio", "deviation") else 1
        np.testing.assert_allclose(
            past.values[::13, place],
            list(map(KINDS[kind], loops)),
            rtol=1e-6 + 2 * error,
            atol=2 * error * unit,
            err_msg=str(signal),
        )


def test_the_log_has_most_kinds_of_signal(case):
    *_, past = case
    assert len({signal.kind for signal in past.signals} & set(KINDS)) >= 9


def test_new_rows_get_the_past_that_training_rows_would(case):
    """With no training events at all, the whole log is new to the model."""
    model, whole, _, past = case
    history = replace(model.history, events=model.history.events[:0])
    blank = replace(model, history=history, live=None)
    np.testing.assert_array_equal(blank.scored(whole).rows.past.values, past.values)


def transfers(seed, *, same_accounts=True, spelt="{}".format):
    """An account that has been paid by a fraud passes the money on. Some accounts are far busier."""
    rng = np.random.default_rng(seed)
    count = 4000
    activity = rng.lognormal(0, 1, (2, 300))
    payer, payee = (
        rng.choice(300, count, p=own / own.sum()) for own in activity[[0, int(not same_accounts)]]
    )
    day = np.sort(rng.integers(0, 200, count))
    fraud = rng.random(count) < 0.03
    for row in range(count):
        paid = fraud & (payee == payer[row]) & (day <= day[row] - 2) & (day > day[row] - 8)
        fraud[row] |= paid.any() and rng.random() < 0.6
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(day, "D"),
            "payer_id": pd.Series(payer).map(spelt).mask(rng.random(count) < 0.02),
            "payee_id": pd.Series(payee).map(spelt),
            "noise": rng.normal(size=count).round(3),
            "fraud": fraud.astype(int),
        }
    )


def fitted(log, entities):
    estimator = AutoImbClassifier(
        n_trials=1, n_jobs=0, folds=2, classifiers=["logistic"], entity=entities, label_delay="2d"
    )
    return estimator.fit(log.drop(columns="fraud"), log.fraud, order_by="time").model_


def assert_as_loops_give(model, log, wanted):
    past = model.scored(log).rows.past
    rows = records(log)
    places = [place for place, signal in enumerate(past.signals) if wanted(signal)]
    assert places
    for place in places:
        signal = past.signals[place]
        expected = [KINDS[signal.kind](Loops(model.history, rows, row, signal)) for row in rows[::97]]
        np.testing.assert_allclose(past.values[::97, place], expected, rtol=1e-6, err_msg=str(signal))


@pytest.mark.slow
@pytest.mark.parametrize("spelt", ["{}".format, "ACC-{:04}".format])
def test_an_id_is_followed_from_one_role_into_the_other(spelt):
    log = transfers(0, spelt=spelt)
    model = fitted(log[:3000], ["payer_id", "payee_id"])
    assert_as_loops_give(model, log, lambda signal: signal.role)
    later = log[3000:]
    # Without the roles, nothing but a payer's own earlier frauds would tell.
    assert roc_auc_score(later.fraud, model.predict_proba(later)[:, 1]) > 0.8


@pytest.mark.slow
def test_two_columns_that_are_only_numbered_alike_have_no_roles():
    model = fitted(transfers(0, same_accounts=False), ["payer_id", "payee_id"])
    assert not any(signal.role for signal in model.history.signals)


@pytest.mark.slow
def test_a_pair_with_a_risk_of_its_own_gets_its_rate():
    rng = np.random.default_rng(2)
    customer = rng.integers(0, 40, 4000)
    product = rng.integers(0, 12, 4000)
    log = pd.DataFrame(
        {
            "time": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.sort(rng.integers(0, 200, 4000)), "D"),
            "customer": pd.Series(customer).map("C{}".format),
            "product": pd.Series(product).map("P{}".format),
            "noise": rng.normal(size=4000).round(3),
            "fraud": ((product == customer % 12) & (rng.random(4000) < 0.8)).astype(int),
        }
    )
    model = fitted(log[:3000], ["customer", "product"])
    assert_as_loops_give(model, log, lambda signal: signal.paired)
    assert roc_auc_score(log.fraud[3000:], model.predict_proba(log[3000:])[:, 1]) > 0.9
