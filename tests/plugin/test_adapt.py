import numpy as np
import pytest
from imblearn.combine import SMOTETomek
from imblearn.over_sampling import SMOTE
from imblearn.under_sampling import EditedNearestNeighbours, RandomUnderSampler

from autoimb import RATIO, InputError, Int, Resampler, adapt, check_method
from autoimb.errors import MethodError
from autoimb.plugin import calls

y = np.repeat([0, 1], [100, 28])
X = np.random.default_rng(0).normal(size=(128, 3)) + y[:, None]
SPACE = {"k_neighbors": Int(1, 10, default=5, below="n_minority"), "ratio": RATIO}


def counts(method, **params):
    return list(np.bincount(Resampler(method, **params).fit_resample(X, y)[1]))


@pytest.mark.parametrize("sampler", [SMOTE, SMOTE(random_state=7), lambda k_neighbors: SMOTE(k_neighbors=1)])
def test_a_class_an_object_or_a_function_becomes_a_seeded_sampler(sampler):
    method = adapt("theirs", sampler, SPACE)
    check_method(method)
    first, other = (Resampler(method, random_state=seed).fit_resample(X, y)[0] for seed in (0, 1))
    assert not np.array_equal(first, other)


def test_parameters_reach_a_copy_of_the_object():
    original = SMOTE()
    method = adapt("theirs", original, SPACE)
    near, far = (Resampler(method, k_neighbors=k).fit_resample(X, y)[0] for k in (1, 10))
    assert not np.array_equal(near, far)
    assert vars(original) == vars(SMOTE())


def test_a_nested_sampler_is_seeded_too():
    method = adapt("theirs", SMOTETomek(smote=SMOTE()))
    assert np.array_equal(*(Resampler(method).fit_resample(X, y)[0] for _ in range(2)))


@pytest.mark.parametrize(
    ("sampler", "ratio", "after"),
    [
        (SMOTE, 0.29, [100, 29]),
        (SMOTE, 0.28, [100, 28]),
        (SMOTE, 0.0, [100, 28]),
        (RandomUnderSampler, 0.5, [56, 28]),
        (RandomUnderSampler, 0.1, [100, 28]),
    ],
)
def test_ratio_means_what_it_means_for_a_built_in(sampler, ratio, after):
    assert counts(adapt("theirs", sampler, {"ratio": RATIO}), ratio=ratio) == after


class Copier:
    """Has the `proportion` of smote_variants, and no get_params."""

    def __init__(self):
        self.proportion = 1.0
        self.random_state = None

    def fit_resample(self, X, y):
        count = int(self.proportion * (np.sum(y == 0) - np.sum(y == 1)))
        rows = np.r_[: len(y), np.random.default_rng(self.random_state).choice(np.flatnonzero(y), count)]
        return X[rows], y[rows]


def test_ratio_becomes_a_proportion_of_the_gap():
    method = adapt("theirs", Copier(), {"ratio": RATIO})
    check_method(method)
    assert [counts(method, ratio=n / 100)[1] for n in range(28, 101)] == list(range(28, 101))


def test_a_cleaner_spares_the_positive_class_even_when_it_is_the_larger():
    method = adapt("theirs", EditedNearestNeighbours(kind_sel="mode"))
    _, labels = calls.resample(method, X, 1 - y, np.random.default_rng(0), {})
    assert np.sum(labels == 1) == 100
    assert np.sum(labels == 0) < 28


def test_misuse_says_what_to_change():
    with pytest.raises(InputError, match="fit_resample"):
        adapt("theirs", "SMOTE")
    with pytest.raises(MethodError, match="take ratio out"):
        counts(adapt("theirs", EditedNearestNeighbours, {"ratio": RATIO}))
    with pytest.raises(MethodError, match="SMOTE has no parameter k"):
        counts(adapt("theirs", SMOTE(), {"k": Int(1, 5, default=3)}))
