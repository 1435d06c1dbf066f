"""Which column is the time of the rows, and whether it makes a difference."""

from datetime import timedelta

import numpy as np
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.read.typed import table_from
from autoimb.relations.examine import examined
from autoimb.relations.late_labels import LateLabelPolicy, lasting_likeness, unfinished_end
from autoimb.relations.policy import RelationPolicy
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

START = pd.Timestamp("2024-01-01")
LATE_LABELS = LateLabelPolicy()


def outbreaks(seed=0, rows=3000, days=120):
    """The risk is high on one day in twelve. Gives the rows in order, their labels and their days."""
    rng = np.random.default_rng(seed)
    day = np.sort(rng.uniform(0, days, rows))
    y = (rng.random(rows) < np.where(rng.random(days) < 1 / 12, 0.6, 0.02)[day.astype(int)]).astype(int)
    return pd.DataFrame({"x": rng.normal(y).round(3)}), y, day


def dates(day):
    return START + pd.to_timedelta(np.round(day * 86_400), "s")


def understood(X, y, **roles):
    return examined(make_dataset(table_from(X), Roles(y, **roles)), 5, 0)


@pytest.mark.parametrize("shuffled", [False, True])
@pytest.mark.parametrize(
    ("name", "spelt"),
    [
        ("wann", dates),
        ("paid", lambda day: dates(day).strftime("%d/%m/%Y %H:%M")),
        ("created_time", lambda day: (1.7e9 + day * 86_400).astype(int)),
        ("step", lambda day: day.astype(int)),
        ("day", lambda day: day.astype(int)),
    ],
)
def test_the_time_is_found_however_it_is_written_and_sorted(name, spelt, shuffled):
    X, y, day = outbreaks()
    order = np.random.default_rng(1).permutation(len(y)) if shuffled else np.arange(len(y))
    assert understood(X.assign(**{name: spelt(day)}).iloc[order], y[order]).order_by == name


def test_a_dropped_date_and_a_serial_number_still_order_the_rows():
    X, y, day = outbreaks()
    X = X.assign(wave=np.sin(day).round(3), swell=np.cos(day / 7).round(3))
    assert understood(X.assign(at=dates(day)), y, drop=["at"]).order_by == "at"
    assert understood(X.assign(event_id=np.arange(len(y)) * 3), y).order_by == "event_id"


@pytest.mark.slow
def test_a_serial_id_is_the_time_where_a_positive_row_brings_another():
    """A stay is positive if the patient comes back, so at random the number of stays gives it away."""
    rng = np.random.default_rng(0)
    stays = rng.geometric(0.8, 60_000)
    patient = rng.permutation(np.repeat(np.arange(60_000), stays))
    y = pd.Series(patient).duplicated(keep="last").to_numpy() & (rng.random(len(patient)) < 0.3)
    X = pd.DataFrame({"stay_id": np.arange(len(y)) * 7, "patient": patient, "x": rng.normal(y)})
    assert understood(X, y).order_by == "stay_id"
    shuffled = rng.permutation(len(y))
    assert understood(X.iloc[shuffled].assign(stay_id=np.arange(len(y)) * 7), y[shuffled]).order_by is None


def test_a_few_rows_without_a_time_train_and_are_never_validated():
    X, y, day = outbreaks()
    data = understood(X.assign(at=dates(day).where(np.arange(len(y)) % 100 > 0)), y)
    assert (data.timeline.values[::100] == data.timeline.values.min()).all()


def test_no_order_and_order_by_overrule_it():
    X, y, day = outbreaks()
    X = X.assign(at=dates(day), turn=np.random.default_rng(0).random(len(y)))
    assert understood(X, y, no_order=True).order_by is None
    assert understood(X, y, order_by="turn").order_by == "turn"


@pytest.mark.parametrize("name", ["birth_date", "DOB", "signup_date", "account_opened", "member since"])
def test_a_date_of_the_person_is_not_the_time_of_the_row(name):
    X, y, day = outbreaks()
    assert understood(X.assign(**{name: dates(day)}), y).order_by is None


def test_dates_that_cover_a_lifetime_are_no_time_whatever_they_are_called():
    rng = np.random.default_rng(0)
    age = rng.integers(18 * 365, 90 * 365, 3000)
    y = (rng.random(3000) < (age / 36_500) ** 4).astype(int)
    assert understood(pd.DataFrame({"syntynyt": dates(-age), "x": rng.normal(y)}), y).possible_times == []


def test_a_short_delay_keeps_an_end_that_looks_unfinished():
    X, y, day = outbreaks()
    y = (np.random.default_rng(1).random(len(y)) < 0.2 * np.clip((110 - day) / 30, 0, 1)).astype(int)
    assert "labels still to come" in understood(X.assign(at=dates(day)), y).left_out
    assert understood(X.assign(at=dates(day)), y, label_delay=0).left_out == {}


def test_a_file_that_is_sorted_by_a_measurement_or_by_its_label_has_no_time():
    rng = np.random.default_rng(0)
    age = np.sort(rng.integers(18, 90, 3000))
    y = (rng.random(3000) < (age / 100) ** 4).astype(int)
    assert understood(pd.DataFrame({"age": age, "x": rng.normal(y)}), y).order_by is None
    y = np.sort(y)
    assert understood(pd.DataFrame({"id": np.arange(3000), "x": rng.normal(y)}), y).order_by is None


def test_a_time_that_makes_no_difference_mostly_keeps_the_random_folds():
    found = []
    for seed in range(10):
        X, y, day = outbreaks(seed)
        found.append(understood(X.assign(at=dates(np.random.default_rng(seed).permutation(day))), y))
    assert sum(data.order_by is None and data.harmless_time.column == "at" for data in found) >= 8


@pytest.mark.parametrize(
    ("span", "days"),
    [
        ("7d", 7),
        ("12h", 0.5),
        ("90s", 90 / 86_400),
        ("30 min", 1 / 48),
        ("2w", 14),
        ("7 days", 7),
        ("1 hour", 1 / 24),
        (3, 3),
        ("0", 0),
        (timedelta(hours=6), 0.25),
    ],
)
def test_a_label_delay_is_read_in_the_units_of_the_time(span, days):
    X, y, day = outbreaks()
    assert understood(X.assign(at=dates(day)), y, label_delay=span).timeline.delay == pytest.approx(days)


def test_a_span_is_placed_on_unix_times():
    X, y, day = outbreaks()
    X = X.assign(timestamp=((1.7e9 + day * 86_400) * 1000).astype(int))
    assert understood(X, y, label_delay="2h").timeline.delay == pytest.approx(7_200_000)


@pytest.mark.parametrize(
    ("roles", "message"),
    [
        ({"label_delay": "soon"}, "takes a span such as"),
        ({"label_delay": "-1d"}, "takes a span such as"),
        ({"label_delay": "3m"}, "takes a span such as"),
        ({"label_delay": float("nan")}, "takes a span such as"),
        ({"label_delay": "7d"}, "holds plain numbers"),
        ({"label_delay": 7, "drop": ["x"], "no_order": True}, "leave out --order-by and --label-delay"),
        ({"order_by": "step", "no_order": True}, "leave out --order-by and --label-delay"),
    ],
)
def test_a_delay_that_cannot_be_followed_is_refused(roles, message):
    X, y, day = outbreaks()
    with pytest.raises(InputError, match=message):
        understood(X.assign(step=day.astype(int)), y, **roles)


def test_a_delay_without_a_time_asks_for_one():
    X, y, _ = outbreaks()
    with pytest.raises(InputError, match="name it with --order-by"):
        understood(X, y, label_delay="7d")


def test_an_unfinished_end_is_found_and_a_steady_or_seasonal_risk_has_none():
    late = []
    steady = []
    seasonal = []
    for seed in range(100):
        rng = np.random.default_rng(seed)
        day = rng.uniform(0, 200, 5000)
        rare = rng.random(5000) < 0.06
        late.append(unfinished_end(day, rare & (day + rng.uniform(5, 45, 5000) < 200), LATE_LABELS))
        steady.append(unfinished_end(day, rare, LATE_LABELS))
        seasonal.append(unfinished_end(day, rare & (day % 50 < 25), LATE_LABELS))
    assert np.mean(np.array(late) > 25) > 0.9
    assert np.median(late) == pytest.approx(50, abs=10)
    assert np.count_nonzero(steady) <= 1
    assert np.count_nonzero(seasonal) <= 5


@pytest.mark.parametrize("length", [2, 10])
def test_the_gap_follows_how_long_an_entitys_labels_stay_alike(length):
    rng = np.random.default_rng(0)
    card = rng.integers(200, size=60_000)
    day = rng.uniform(0, 300, 60_000)
    stolen = rng.uniform(0, 300, 200)[card]
    in_episode = (stolen < day) & (day < stolen + length)
    assert length / 4 < lasting_likeness(day, card, in_episode, LATE_LABELS) < 1.5 * length
    always_risky = rng.random(60_000) < np.where(card < 20, 0.3, 0.01)
    assert lasting_likeness(day, card, always_risky, LATE_LABELS) == 0


def test_a_policy_and_its_sections_decide_what_is_found():
    X, _, day = outbreaks()
    y = (np.random.default_rng(1).random(len(X)) < 0.2 * np.clip((110 - day) / 30, 0, 1)).astype(int)
    dataset = make_dataset(table_from(X.assign(at=dates(day))), Roles(y))
    assert examined(dataset, 5, 0, RelationPolicy()).left_out
    assert examined(dataset, 5, 0, RelationPolicy(max_times_tried=0)).order_by is None
    never_late = RelationPolicy(late_labels=LateLabelPolicy(min_deviance=np.inf))
    assert not examined(dataset, 5, 0, never_late).left_out
