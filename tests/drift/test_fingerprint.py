from dataclasses import replace

import numpy as np
import pytest

from autoimb.drift.fingerprint import Fingerprint
from autoimb.schema.rows import Names, Rows


def rows_of(numbers):
    n_rows, n_columns = numbers.shape
    return Rows(
        names=Names(numbers=[f"x{i}" for i in range(n_columns)]),
        numbers=numbers.astype(float),
        dates=np.empty((n_rows, 0)),
        categories=np.empty((n_rows, 0), int),
        texts=np.empty((n_rows, 0), object),
        weight=np.ones(n_rows),
    )


def measurements(rng, n):
    return rng.normal(size=(n, 3))


def one_common_row(rng, n):
    return measurements(rng, n) * (rng.random((n, 1)) < 0.7)


def few_rows(rng, n):
    return rng.integers(3, size=(n, 3))


def some_thousand_rows(rng, n):
    return rng.integers(20, size=(n, 3))


def counts(rng, n):
    return rng.zipf(1.8, size=(n, 3))


KINDS = [measurements, one_common_row, few_rows, some_thousand_rows, counts]


def recognised(training, table, y=None):
    return Fingerprint.of(rows_of(training)).recognised(rows_of(table), y)


@pytest.mark.parametrize("make", KINDS)
@pytest.mark.parametrize("trained_on", [60, 2000])
def test_new_rows_are_kept_though_they_equal_training_rows(make, trained_on):
    rng = np.random.default_rng(0)
    for size in [1, 10, 100, 2000, 30_000] * 4:
        assert not recognised(make(rng, trained_on), make(rng, size)).any()


def test_new_rows_are_kept_if_all_are_of_the_kind_that_repeats():
    rng = np.random.default_rng(0)
    training = np.vstack([measurements(rng, 9000), rng.integers(12, size=(1000, 3))])
    assert not recognised(training, rng.integers(12, size=(1000, 3))).any()


@pytest.mark.parametrize("make", KINDS)
def test_the_training_table_is_found_between_new_rows(make):
    rng = np.random.default_rng(0)
    training = make(rng, 2000)
    found = recognised(training, np.vstack([make(rng, 100), training, make(rng, 500)]))
    assert np.flatnonzero(found).tolist() == list(range(100, 2100))


@pytest.mark.parametrize("make", [measurements, one_common_row, some_thousand_rows, counts])
def test_of_a_shuffled_table_the_new_rows_remain(make):
    rng = np.random.default_rng(0)
    training = make(rng, 2000)
    new = make(rng, 600)
    table = rng.permutation(np.vstack([training, new]))
    remaining = table[~recognised(training, table)]
    assert len(remaining) == pytest.approx(600, abs=2)
    assert len(set(map(tuple, remaining)) ^ set(map(tuple, new))) <= 2


def test_training_rows_that_a_table_has_twice_are_left_out_twice():
    rng = np.random.default_rng(0)
    training = measurements(rng, 1000)
    table = np.vstack([training[:600], training[400:], measurements(rng, 100)])
    assert np.flatnonzero(recognised(training, table)).tolist() == list(range(1200))


def test_a_common_row_is_left_out_in_proportion_and_from_each_class_alike():
    rng = np.random.default_rng(0)
    training = one_common_row(rng, 4000)
    table = np.vstack([training[:1000], one_common_row(rng, 1000)])
    y = np.arange(2000) // 1500
    common = ~table.any(axis=1)
    found = recognised(training, table, y)
    assert found[:1000][~common[:1000]].all()
    for label in (0, 1):
        assert found[common & (y == label)].mean() == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("copies", [1, 3])
def test_a_part_of_the_training_table_is_all_training_rows(copies):
    training = one_common_row(np.random.default_rng(0), 1000).repeat(copies, axis=0)
    assert recognised(training, training[::7]).all()


def test_every_kind_of_cell_counts_but_not_its_last_digits():
    rng = np.random.default_rng(0)
    rows = Rows(
        names=Names(numbers=["a", "b"], dates=["day"], categories=["kind"], texts=["remark"]),
        numbers=np.where(rng.random((300, 2)) < 0.1, np.nan, rng.normal(size=(300, 2))),
        dates=20_000 + rng.integers(10**6, size=(300, 1)) / 86400,
        categories=rng.integers(3, size=(300, 1)),
        texts=np.full((300, 1), "a word", object),
        weight=np.ones(300),
    )
    fingerprint = Fingerprint.of(rows)
    assert fingerprint.recognised(replace(rows, numbers=rows.numbers.astype("f4").astype(float))).all()
    for kind, more in {"numbers": 0.01, "dates": 1 / 86400, "categories": 1, "texts": "s"}.items():
        assert fingerprint.recognised(replace(rows, **{kind: getattr(rows, kind) + more})).mean() < 0.02


def test_it_takes_two_bytes_a_row():
    assert Fingerprint.of(rows_of(np.arange(200_000)[:, None])).steps.nbytes == 400_000
