"""That the search learns, on problems whose optimum is known."""

import numpy as np
import pytest

import autoimb

pytestmark = pytest.mark.slow

OPTIMUM = np.array([0.8, 0.2, 0.65])
SPACE = {name: autoimb.Float(0, 1, default=0) for name in "abc"}


def spoil(X, y, rng, *, a, b, c):
    """The further from the optimum, the more a column of noise seems to tell."""
    distance = np.linalg.norm([a, b, c] - OPTIMUM)
    return X + np.outer(y, [0, 12 * distance, 0, 0]), y


@pytest.mark.parametrize("seed", range(2))
def test_late_trials_close_in_on_the_optimum_and_beat_random_draws(blobs, search, seed):
    plugins = [autoimb.Sampler("spoil", spoil, SPACE)]
    run = search(*blobs((900, 300)), plugins=plugins, methods=("spoil",), trials=160, folds=2, seed=seed)
    late = [np.linalg.norm([*trial.strategy.params.values()] - OPTIMUM) for trial in run.trials[-50:]]
    random = np.linalg.norm(np.random.default_rng(0).random((10_000, 3)) - OPTIMUM, axis=1)
    assert np.median(late) < 0.4 * np.median(random)


def test_late_trials_favour_the_method_that_works(blobs, search):
    def shuffled(X, y, rng):
        return X, rng.permutation(y)

    plugins = [autoimb.Sampler(f"useless{n}", shuffled) for n in range(7)]
    run = search(*blobs(), plugins=plugins, methods=("smote", *(p.name for p in plugins)), trials=80, folds=2)
    assert np.mean([trial.strategy.method == "smote" for trial in run.trials[-40:]]) > 0.4
