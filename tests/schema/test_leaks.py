import numpy as np
import pandas as pd
import pytest

from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.leaks import giveaways
from autoimb.schema.roles import Roles

ROW = np.arange(4000)
Y = (ROW < 119).astype(int)


def named(column, y=Y, **roles):
    """The rows that the column marks and the positives among them, if it gives the label away."""
    frame = pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(y)), "column": column})
    dataset = make_dataset(table_from(frame), Roles(y, scored=False, **roles))
    return [(leak.marked, leak.hits) for leak in giveaways(dataset.rows, dataset.y)]


def marked(positives, negatives):
    return (positives > ROW) | (len(ROW) - negatives <= ROW)


@pytest.mark.parametrize(
    ("filled", "otherwise"),
    [
        (5 + ROW / 7, np.nan),
        (5 + ROW / 7, 0),
        (np.nan, 5 + ROW / 7),
        ("yes", "no"),
        ("refunded", np.array(["open", "sent", "paid"])[ROW % 3]),
    ],
    ids=["amount", "amount or 0", "gap", "flag", "status"],
)
def test_a_mark_on_most_positives_and_a_few_negatives_is_named(filled, otherwise):
    assert named(np.where(marked(102, 10), filled, otherwise)) == [(112, 102)]


@pytest.mark.parametrize(("positives", "negatives"), [(102, 200), (30, 10)])
def test_a_flag_with_many_false_alarms_or_little_recall_is_an_honest_sign(positives, negatives):
    assert named(marked(positives, negatives).astype(int)) == []


def test_a_strong_measurement_is_an_honest_sign():
    assert named(np.random.default_rng(1).normal(size=len(Y)) + 4 * Y) == []


def test_a_reason_that_only_positives_have_is_named():
    reasons = np.char.add("reason ", (ROW % 30).astype(str))
    assert named(np.where(marked(110, 2), reasons, ""), categorical=["column"]) == [(112, 110)]


def test_a_free_text_that_only_positives_have_is_named():
    reasons = [f"left after {row} days since it was too slow" for row in ROW]
    column = np.where(marked(110, 2), reasons, "")
    assert named(column, text=["column"]) == [(112, 110)]
    assert named(reasons, text=["column"]) == []


def test_a_code_of_which_some_values_are_pure_by_luck_is_an_honest_sign():
    rng = np.random.default_rng(0)
    code = rng.integers(80, size=2000)
    y = (rng.random(2000) < np.where(code < 10, 0.93, 0.01)).astype(int)
    assert (pd.Series(y).groupby(code).mean() == 1).any()
    assert named(code, y, categorical=["column"]) == []
