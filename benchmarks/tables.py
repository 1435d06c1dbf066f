"""Kinds of tables whose truth is known. Each is a function of a random generator that gives a `Case`."""

from dataclasses import replace

import numpy as np
import pandas as pd
import related_tables
from case import Case, by_class, measurements
from scipy.special import expit


def _drawn(rows, positives, negatives, rng):
    """A table from `rows(label, count)`, in random order."""
    y = np.repeat([1, 0], [positives, negatives])
    order = rng.permutation(positives + negatives)
    X = pd.concat([rows(1, positives), rows(0, negatives)]).iloc[order].reset_index(drop=True)
    return Case(X=X, y=y[order], future=by_class(rows), share=y.mean())


def continuous(positives, negatives, apart=1.0):
    def case(rng):
        return _drawn(measurements(rng, apart), positives, negatives, rng)

    return case


def few_distinct_rows(rng):
    """Four 0/1 columns."""
    rates = rng.uniform(0.3, 0.7, 4)
    rates = rates, expit(np.log(rates / (1 - rates)) + rng.uniform(0.3, 1.5, 4))

    def rows(label, count):
        return pd.DataFrame((rng.random((count, 4)) < rates[label]).astype(int)).add_prefix("x")

    return _drawn(rows, 100, 900, rng)


def tied_scores(rng):
    """Only a grade of three levels tells, beside columns of noise. Trees give whole grades one score."""
    shares = [0.6, 0.3, 0.1], rng.dirichlet([4, 6, 10])

    def rows(label, count):
        noise = pd.DataFrame(rng.normal(size=(count, 2)).round(4)).add_prefix("x")
        return noise.assign(grade=rng.choice(["a", "b", "c"], count, p=shares[label]))

    return _drawn(rows, 100, 700, rng)


def copies(rng):
    """Every row is there one to three times."""
    case = continuous(60, 340)(rng)
    rows = rng.permutation(np.repeat(np.arange(len(case.y)), rng.integers(1, 4, len(case.y))))
    return replace(case, X=case.X.iloc[rows].reset_index(drop=True), y=case.y[rows])


def groups(rng):
    """250 customers with four similar rows and one label each. The search is not told of them."""
    rows = measurements(rng)
    customers = _drawn(rows, 50, 200, rng)

    def visits(X):
        return (X + rng.normal(0, 0.1, X.shape)).round(4)

    def new_customers(label, count):
        return visits(rows(label, count))

    who = rng.permutation(np.repeat(np.arange(250), 4))
    X = visits(customers.X.iloc[who].reset_index(drop=True)).assign(customer_id=who)
    return replace(customers, X=X, y=customers.y[who], future=by_class(new_customers))


def time_order(rng):
    """The rows have an order but do not drift. The saved model is then one fit to all of them."""
    case = continuous(150, 850)(rng)
    return replace(case, X=case.X.assign(day=np.arange(1000)), order_by="day")


def noise(rng):
    def rows(label, count):
        return pd.DataFrame(rng.normal(size=(count, 10)).round(4)).add_prefix("x")

    return _drawn(rows, 100, 900, rng)


def codes_and_words(lean):
    """Shops, numbered products, moments and remarks. With a `lean` of 0 they are all noise."""

    def case(rng):
        common = 1 / np.arange(1, 301)
        risks = rng.normal(size=(3, 300))

        def drawn(kind, label, size):
            chances = common ** (0.3, 0.3, 1)[kind] * np.exp(lean * label * risks[kind] / (1, 1, 3)[kind])
            return rng.choice(300, size, p=chances / chances.sum())

        def rows(label, count):
            minutes = pd.to_timedelta(rng.integers(500_000, size=count), "min")
            remarks = [
                " ".join(f"w{chr(97 + n % 26)}{chr(97 + n // 26)}" for n in words)
                for words in drawn(2, label, (count, 8))
            ]
            cells = {
                "outlet": [f"S{n}" for n in drawn(0, label, count)],
                "article": 7 * drawn(1, label, count),
            }
            return pd.DataFrame(cells | {"at": pd.Timestamp("2024-01-01") + minutes, "remark": remarks})

        return _drawn(rows, 150, 1350, rng)

    return case


KINDS = {
    "20 positives": continuous(20, 380),
    "200 positives": continuous(200, 1000),
    "2,000 positives": continuous(2000, 6000),
    "few distinct rows": few_distinct_rows,
    "tied scores": tied_scores,
    "copies": copies,
    "groups": groups,
    "time order": time_order,
    "noise": noise,
    "noise of codes and words": codes_and_words(0),
    "codes and words": codes_and_words(1),
    "sampled, 300 positives in 100,000": continuous(300, 99_700),
    "sampled, 20 positives in 200,000": continuous(20, 199_980, apart=2),
    "bursts": related_tables.bursts,
    "outbreaks": related_tables.outbreaks,
    "drift": related_tables.drift,
    "late labels": related_tables.late_labels,
    "new entities": related_tables.entities(returning=False),
    "known entities": related_tables.entities(returning=True),
    "near copies": related_tables.near_copies,
    "oversampled": related_tables.oversampled,
}


def draw(kind, seed):
    """The case of a kind and a seed."""
    # These two ask different questions of one table.
    stream = "new entities" if kind == "known entities" else kind
    return KINDS[kind](np.random.default_rng([seed, *stream.encode()]))
