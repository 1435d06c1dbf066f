from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.folds.making import make_folds
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles


def folds_of(X, y, seed=0, **roles):
    folds = make_folds(make_dataset(table_from(X), Roles(y, **roles)), 5, seed)
    splits = [(folds.splits[f].train, folds.splits[f].valid) for f in folds.scored]
    return SimpleNamespace(splits=splits, notes=folds.notes, units=folds.units)


@pytest.mark.parametrize("counts", [(270, 30), (101, 7), (200, 33, 11)])
def test_every_row_is_validated_once_and_classes_are_spread_evenly(blobs, counts):
    X, y = blobs(counts)
    splits = folds_of(X, y).splits
    assert sorted(np.concatenate([valid for _, valid in splits])) == list(range(len(y)))
    assert all(sorted([*train, *valid]) == list(range(len(y))) for train, valid in splits)
    assert np.ptp([np.bincount(y[valid]) for _, valid in splits], axis=0).max() <= 1


def test_folds_shrink_to_the_positives(blobs):
    folds = folds_of(*blobs((100, 3)))
    assert len(folds.splits) == 3
    assert "Using 3 folds" in folds.notes[0]


@pytest.mark.parametrize("seed", range(5))
def test_groups_and_copies_never_cross_a_split(blobs, seed):
    X, y = blobs(seed=seed)
    origin = np.r_[np.arange(len(y)), np.flatnonzero(y)[:10]]
    groups = np.random.default_rng(seed).integers(120, size=len(origin))
    for train, valid in folds_of(X.iloc[origin], y[origin], seed, group=groups).splits:
        assert not set(groups[train]) & set(groups[valid])
        assert not set(origin[train]) & set(origin[valid])


def test_equal_rows_of_a_table_with_few_possible_rows_are_not_copies():
    X = pd.DataFrame(np.random.default_rng(0).integers(2, size=(400, 3)), columns=list("abc"))
    folds = folds_of(X, X.all(axis=1).astype(int))
    assert (len(folds.splits), folds.notes) == (5, [])


def test_copies_do_not_count_as_examples(blobs):
    X, y = blobs((100, 2))
    rows = np.r_[np.arange(len(y)), np.repeat(np.flatnonzero(y), 20)]
    with pytest.raises(InputError, match="only 2 distinct rows"):
        folds_of(X.iloc[rows], y[rows])


@pytest.mark.parametrize("seed", range(5))
def test_in_time_order_validation_is_strictly_later_and_of_other_groups(blobs, seed):
    X, y = blobs(seed=seed)
    day, groups = np.random.default_rng(seed).integers([[40], [200]], size=(2, len(y)))
    splits = folds_of(X, y, order_by=day, group=groups).splits
    assert len(splits) >= 3
    for train, valid in splits:
        assert day[train].max() < day[valid].min()
        assert not set(groups[train]) & set(groups[valid])


@pytest.mark.parametrize("order", [lambda y: np.zeros(len(y)), lambda y: y, lambda y: -y])
def test_an_order_that_cannot_be_validated_is_refused(blobs, order):
    X, y = blobs()
    with pytest.raises(InputError, match="--order-by"):
        folds_of(X, y, order_by=order(y))


@pytest.mark.parametrize("columns", ["measurements", "12 flags", "4 flags"])
@pytest.mark.parametrize("copied", ["all", "minority"])
def test_copies_of_any_class_and_any_kind_of_table_share_a_unit(blobs, columns, copied):
    X, y = blobs((240, 60), shift=0, columns=12)
    X = X if columns == "measurements" else (X > 0).iloc[:, : int(columns.split()[0])]
    rows = np.r_[np.arange(len(y)), np.flatnonzero(y | (copied == "all"))]
    units = folds_of(X.iloc[rows], y[rows]).units
    assert (np.bincount(units)[units][len(y) :] >= 2).all()
    assert units.max() > 0.9 * len(y)


def test_a_very_common_majority_row_is_spread_over_the_folds(blobs):
    X, y = blobs()
    rows = np.r_[np.arange(len(y)), np.repeat(np.argmin(y), 200)]
    assert np.ptp([len(valid) for _, valid in folds_of(X.iloc[rows], y[rows]).splits]) <= 2


def test_dummy_coded_categories_are_not_copies():
    rng = np.random.default_rng(0)
    X = pd.get_dummies(pd.DataFrame(rng.choice(list("abcdefghij"), (3000, 2))))
    assert folds_of(X, (rng.random(3000) < 0.05 + 0.3 * X["0_a"]).astype(int)).notes == []
