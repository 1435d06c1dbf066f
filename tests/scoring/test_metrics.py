import numpy as np
import pytest
from imblearn.metrics import geometric_mean_score
from sklearn import metrics as reference

from autoimb.errors import InputError
from autoimb.scoring.goal import Metric
from autoimb.scoring.metrics import confusion, ranking


@pytest.mark.parametrize("n_classes", [2, 4])
@pytest.mark.parametrize("seed", range(5))
def test_measures_match_scikit_learn(seed, n_classes):
    rng = np.random.default_rng(seed)
    y = rng.integers(n_classes, size=200)
    weight = rng.uniform(0.5, 3, 200)
    said = np.where(rng.random(200) < 0.6, y, rng.integers(n_classes, size=200))
    found = Metric().measures(confusion(y, said, n_classes, weight))

    weighted = {"sample_weight": weight}
    averaged = weighted | {"average": "binary" if n_classes == 2 else "macro"}
    assert found["g_mean"] == pytest.approx(geometric_mean_score(y, said, **weighted))
    assert found["sensitivity"] == pytest.approx(reference.recall_score(y, said, **averaged))
    assert found["precision"] == pytest.approx(reference.precision_score(y, said, **averaged))
    assert found["f_value"] == pytest.approx(reference.f1_score(y, said, **averaged))
    assert found["mcc"] == pytest.approx(reference.matthews_corrcoef(y, said, **weighted))
    assert found["balanced_accuracy"] == pytest.approx(reference.balanced_accuracy_score(y, said, **weighted))
    assert found["flagged"] == pytest.approx(np.average(said != 0, weights=weight))


@pytest.mark.parametrize("seed", range(5))
def test_areas_match_scikit_learn_with_ties_and_stacked_weights(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=150)
    score = (y + rng.normal(size=150)).round(1)
    weights = rng.poisson(1, (3, 150)).astype(float)
    found = ranking(score, y, weights)
    for weight, roc, pr in zip(weights, found["roc_auc"], found["pr_auc"], strict=True):
        assert roc == pytest.approx(reference.roc_auc_score(y, score, sample_weight=weight))
        assert pr == pytest.approx(reference.average_precision_score(y, score, sample_weight=weight))


def test_always_answering_majority_scores_zero():
    found = Metric().measures(np.array([[90.0, 0], [10, 0]]))
    for name in ("g_mean", "precision", "f_value", "mcc"):
        assert found[name] == 0
    assert found["specificity"] == 1


def test_costs():
    found = Metric.parse("cost:5").measures(np.array([[80.0, 10], [2, 8]]))
    assert found["cost"] == pytest.approx((5 * 2 + 10) / 100)
    assert found["savings"] == pytest.approx(1 - 20 / 50)


def test_any_recall_at_the_least_precision_beats_any_below_it():
    metric = Metric.parse("recall-at-precision:0.8")
    careful, close, far = metric.of(np.array([[[90.0, 0], [9, 1]], [[87, 3], [0, 10]], [[50, 40], [0, 10]]]))
    assert careful == pytest.approx(0.1)
    assert careful > close > far


@pytest.mark.parametrize(
    "text", ["accuracy", "cost", "cost:-1", "cost:nan", "recall-at-precision:80", "mcc:1"]
)
def test_a_bad_metric_is_refused(text):
    with pytest.raises(InputError, match="metric"):
        Metric.parse(text)
