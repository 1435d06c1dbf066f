"""Kinds of tables whose rows are related: in time, by an entity, or as copies. No search is told how.

All have ordinary columns that tell too, so that a model which ignores the relation has a G-mean near 0.7.
"""

import numpy as np
import pandas as pd
from case import FRESH, Case, by_class, measurements
from scipy.spatial.distance import cdist

START = pd.Timestamp("2024-01-01")
APART = 0.7
REPLAYS = 40
"""One following period has too few positives to tell the truth to 0.01."""


def _measured(rows, y):
    """For each label, a row from `rows(label, count)`."""
    parts = [rows(label, np.sum(y == label)).set_axis(np.flatnonzero(y == label)) for label in (0, 1)]
    return pd.concat(parts).sort_index()


def _log(X, y, days):
    """The rows in the order of their `days`, which become a column of dates and times."""
    order = np.argsort(days)
    X = X.assign(time=START + pd.to_timedelta(np.floor(days * 86_400), unit="s"))
    return X.iloc[order].reset_index(drop=True), y[order]


def _in_time(period, days):
    """The table is `period(0, days)`. What follows it is a third as long."""
    X, y = period(0, days)
    return Case(X=X, y=y, future=lambda: period(days, days // 3), replays=REPLAYS)


def bursts(rng):
    """500 cards pay at random. Every other day or so, one of them has four frauds."""
    rows = measurements(rng, APART)

    def period(first, days):
        payments = 30 * days
        thefts = days // 2
        y = np.repeat([0, 1], [payments, 4 * thefts])
        cards = np.concatenate([rng.integers(500, size=payments), rng.integers(500, size=thefts).repeat(4)])
        day = np.concatenate([rng.integers(days, size=payments), rng.integers(days, size=thefts).repeat(4)])
        X = _measured(rows, y).assign(card=[f"C{card:03}" for card in cards])
        return _log(X, y, first + day + rng.random(len(y)))

    return _in_time(period, days=96)


def outbreaks(rng):
    """The risk is high on one day in twelve, at random."""
    rows = measurements(rng, APART)

    def period(first, days):
        risk = np.full(days, 0.025)
        risk[rng.choice(days, days // 12, replace=False)] = 0.6
        day = rng.integers(days, size=24 * days)
        y = rng.binomial(1, risk[day])
        return _log(_measured(rows, y), y, first + day + rng.random(len(y)))

    return _in_time(period, days=144)


def drift(rng):
    """Over the table's year, the signal turns from one column to another, and three columns' means move."""
    distance = rng.uniform(1.5, 2.0)

    def period(first, days):
        when = first + days * rng.random(9 * days)
        years = when / 360
        y = rng.binomial(1, 0.07, len(when))
        X = rng.normal(size=(len(y), 6))
        X[:, 0] += y * distance * np.cos(years * np.pi / 2)
        X[:, 1] += y * distance * np.sin(years * np.pi / 2)
        X[:, :3] += np.outer(years, [0.3, -0.3, 1.0])
        return _log(pd.DataFrame(X.round(4)).add_prefix("x"), y, when)

    return _in_time(period, days=360)


def late_labels(rng):
    """The risk is constant, but a positive is reported 5 to 45 days late, so the last weeks look clean."""
    rows = measurements(rng, APART)
    table_days = 150

    def period(first, days):
        when = first + days * rng.random(24 * days)
        y = rng.binomial(1, 0.075, len(when))
        X = _measured(rows, y)
        if first < table_days:
            reported = when + rng.uniform(5, 45, len(y))
            y = np.where(reported < table_days, y, 0)
        return _log(X, y, when)

    return _in_time(period, table_days)


def entities(returning):
    """400 customers with eight similar rows. One in ten is risky, and 65% of its rows are positive."""

    def case(rng):
        rows = measurements(rng)

        def customers(first, count):
            """Their usual measurements with their names, and the risk of each."""
            risky = rng.permutation(np.arange(count) < count // 10).astype(int)
            names = [f"K{number:05}" for number in range(first, first + count)]
            return _measured(rows, risky).assign(customer=names), 0.65 * risky

        def visits(traits, risk, each):
            who = rng.permutation(np.repeat(np.arange(len(risk)), each))
            X = traits.iloc[who].reset_index(drop=True)
            numbers = X.columns.drop("customer")
            X[numbers] = (X[numbers] + rng.normal(0, 0.1, X[numbers].shape)).round(4)
            return X, rng.binomial(1, risk[who])

        known = customers(0, 400)
        X, y = visits(*known, each=8)
        if returning:
            return Case(X=X, y=y, future=lambda: visits(*known, each=50))
        return Case(X=X, y=y, future=lambda: visits(*customers(400, 2 * FRESH), each=1), unseen="customer")

    return case


def near_copies(rng):
    """Spam from 25 templates, each time with two of twelve words changed. New spam has new templates."""
    rows = measurements(rng, APART)
    syllables = [consonant + vowel for consonant in "bdfgklmnpr" for vowel in "aeiou"]
    vocabulary = np.array([first + second for first in syllables for second in syllables])

    def messages(label, count, copies=1):
        words = rng.choice(vocabulary, (count // copies, 12)).repeat(copies, axis=0)
        changed = rng.integers(12, size=(count, 2))
        np.put_along_axis(words, changed, rng.choice(vocabulary, changed.shape), axis=1)
        return rows(label, count).assign(message=[" ".join(line) for line in words.tolist()])

    y = np.repeat([0, 1], [2200, 200])
    X = pd.concat([messages(0, 2200), messages(1, 200, copies=8)])
    order = rng.permutation(len(y))
    return Case(X=X.iloc[order].reset_index(drop=True), y=y[order], future=by_class(messages), share=y.mean())


def oversampled(rng):
    """100 positives in 2,000 rows, which SMOTE has brought level with the negatives. No row is marked."""
    rows = measurements(rng, APART)
    negatives = rows(0, 1900)
    positives = rows(1, 100)
    points = positives.to_numpy()
    neighbours = cdist(points, points).argsort(axis=1)[:, 1:6]
    origins = rng.integers(len(points), size=len(negatives) - len(positives))
    partners = neighbours[origins, rng.integers(5, size=len(origins))]
    synthetic = points[origins] + rng.random((len(origins), 1)) * (points[partners] - points[origins])

    X = pd.concat([negatives, positives, pd.DataFrame(synthetic.round(4), columns=positives.columns)])
    y = np.repeat([0, 1], len(negatives))
    order = rng.permutation(len(y))
    return Case(X=X.iloc[order].reset_index(drop=True), y=y[order], future=by_class(rows), share=0.05)
