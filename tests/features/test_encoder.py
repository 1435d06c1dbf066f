import numpy as np
import pytest
from sklearn.feature_selection import f_classif
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from autoimb.features.columns import Columns
from autoimb.features.encoder import SCALINGS, Encoder

MAX_CATEGORIES = 32


def rows_of(numbers=None, categories=None):
    size = len(categories if numbers is None else numbers)
    return Columns.plain(
        np.empty((size, 0)) if numbers is None else numbers,
        np.empty((size, 0), int) if categories is None else categories,
    )


def numeric(numbers):
    return rows_of(numbers=np.asarray(numbers, dtype=float))


def test_numbers_are_imputed_and_scaled_by_the_training_rows_with_an_indicator():
    rng = np.random.default_rng(0)
    train = rng.exponential(size=(50, 3))
    new = 10 + rng.normal(size=(9, 3))
    train[::7, 1] = new[0, 1] = new[1, 2] = np.nan
    encoded = Encoder.fit(numeric(train)).transform(numeric(new))
    expected = make_pipeline(SimpleImputer(strategy="median"), StandardScaler()).fit(train).transform(new)
    np.testing.assert_allclose(encoded, np.column_stack([expected, np.isnan(new[:, 1])]))


def test_quantile_scaling_keeps_the_order_and_tames_the_tail():
    values = np.sort(np.random.default_rng(0).lognormal(sigma=3, size=(500, 1)), axis=0)
    encoded = Encoder.fit(numeric(values), scaling="quantile").transform(numeric(values))[:, 0]
    assert (np.diff(encoded) > 0).all()
    assert np.abs(encoded).max() < 4


@pytest.mark.parametrize("scaling", SCALINGS)
def test_constant_empty_and_wild_columns_stay_finite(scaling):
    train = numeric([[0.1, np.nan, 1e300], [0.1, np.nan, -1e300], [0.1, np.nan, 2]])
    encoded = Encoder.fit(train, scaling=scaling).transform(numeric([[1e308, 5, 1], [0.1, np.nan, 1e300]]))
    assert np.isfinite(encoded.astype(np.float32)).all()


def test_width_is_bounded_and_an_unseen_category_is_all_zeros():
    codes = np.column_stack([np.arange(5000), np.arange(5000) % MAX_CATEGORIES])
    encoder = Encoder.fit(rows_of(categories=codes))
    encoded = encoder.transform(rows_of(categories=np.array([[4999, 3], [0, -1]])))
    assert encoded.shape == (2, MAX_CATEGORIES) == (2, encoder.width)
    assert encoded.sum(axis=1).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("telling", "fewest", "most"), [(5, 200, 200), (300, 1000, 1400), (1000, 3000, 3000)]
)
def test_of_a_wide_table_more_columns_are_kept_the_more_of_them_tell(telling, fewest, most):
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    numbers = rng.normal(size=(200, 3000)) * rng.lognormal(size=3000)
    numbers[:, -telling:] = y[:, None] + rng.normal(size=(200, telling))
    encoder = Encoder.fit(numeric(numbers), y=y)
    assert fewest <= (kept := encoder.transform(numeric(numbers)).shape[1]) <= most
    assert set(encoder.columns) == set(np.argsort(-f_classif(numbers, y)[0])[:kept])


@pytest.mark.parametrize("scaling", SCALINGS)
def test_decoding_undoes_encoding(scaling):
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((200, 2)) < 0.1, np.nan, rng.lognormal(size=(200, 2)))
    rows = rows_of(numbers=numbers, categories=rng.integers(5, size=(200, 2)))
    encoder = Encoder.fit(rows, scaling=scaling)
    found = encoder.decode(encoder.transform(rows), like=rows[np.zeros(200, int)])
    np.testing.assert_allclose(found.numbers, rows.numbers)
    np.testing.assert_array_equal(found.categories, rows.categories)
