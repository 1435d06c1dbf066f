"""What a table's size decides, and that a policy reaches the plan."""

from math import inf

import numpy as np
import pandas as pd
import pytest

from autoimb.features.encoder import EncodingPolicy
from autoimb.features.featurizer import FeaturePolicy
from autoimb.folds.policy import ForwardPolicy
from autoimb.folds.sizes import SizePolicy
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import make_plan
from autoimb.search.policy import Policy
from autoimb.search.settings import Settings
from autoimb.search.space import BASELINE
from autoimb.tuning import Destination, tune

SAMPLED = Policy(sizes=SizePolicy(large_rows=500, sample_rows=(150, 400), validation_rows=300))


def decide(*counts, can_repeat=True, needs_precision=False):
    return SizePolicy().decide(np.array(counts), can_repeat=can_repeat, needs_precision=needs_precision)


def plan_of(X, y, policy=Policy(), **roles):
    settings = Settings(jobs=0, trials=3, methods=("none",), classifiers=("logistic",), blend=False)
    return make_plan(make_dataset(table_from(X), Roles(y, **roles)), settings, load_registry(), policy)


def test_a_small_table_limits_its_candidates_only_if_its_folds_can_be_repeated():
    assert decide(900, 100).candidates(inf) == 130
    assert decide(900, 100).candidates(20) == 20
    assert decide(900, 100, can_repeat=False).candidates(inf) == inf


def test_a_large_table_samples_only_its_large_classes():
    quotas = decide(1_000_000, 9_000).training_quotas
    assert quotas[:, 0].tolist() == [18_000, 50_000, 200_000, 1_000_000]
    assert set(quotas[:, 1]) == {9_000}


def test_a_large_table_keeps_trials_back_for_its_finalists():
    assert [decide(99_000, 1000).candidates(limit) for limit in (3, 100, inf)] == [2, 94, inf]


def test_precision_is_measured_on_more_rows():
    assert decide(500_000, 1000).validation_quota.tolist() == [40_000, 1000]
    assert decide(500_000, 1000, needs_precision=True).validation_quota.tolist() == [120_000, 1000]


def test_a_large_table_that_a_sample_would_hardly_shrink_has_one_stage():
    sizing = decide(17_000, 17_000)
    assert not sizing.sampled
    assert sizing.repeats == 1


def test_a_small_tables_second_stage_validates_every_row_five_times(blobs):
    plan = plan_of(*blobs())
    once, repeated = plan.stages
    validated = np.concatenate([plan.folds.splits[fold].valid for fold in repeated.splits])
    assert set(np.bincount(validated)) == {5}
    assert once.rows.all()
    assert repeated.rows.all()


def test_a_large_tables_stages_lie_within_each_other(blobs):
    small, medium, whole = plan_of(*blobs((950, 50)), SAMPLED).stages
    assert [stage.n_rows for stage in (small, medium, whole)] == [200, 450, 1000]
    assert medium.rows[small.rows].all()


@pytest.mark.parametrize("n_folds", [3, 5])
def test_the_policy_sets_the_folds_that_hold_out_entities(n_folds):
    rng = np.random.default_rng(0)
    shop = rng.integers(150, size=3000)
    y = (rng.random(3000) < np.where(shop < 30, 0.5, 0.02)).astype(int)
    X = pd.DataFrame({"x": rng.normal(y), "shop_id": [f"S{n}" for n in shop]})
    (variant,) = plan_of(X, y, Policy(sizes=SizePolicy(entity_folds=n_folds))).folds.unseen.values()
    assert len(variant.scored) == n_folds


def test_the_policy_sets_where_forward_validation_starts(blobs):
    X, y = blobs((900, 100))
    plan = plan_of(X, y, Policy(forward=ForwardPolicy(first_origin=0.3)), order_by=np.arange(len(y)))
    assert plan.folds.validation.rows.min() == pytest.approx(300, abs=50)


def test_the_policy_is_part_of_a_trials_code(blobs):
    X, y = blobs()
    other = Policy(features=FeaturePolicy(encoding=EncodingPolicy(knots=33)))
    assert plan_of(X, y).code(BASELINE) == plan_of(X, y).code(BASELINE)
    assert plan_of(X, y).code(BASELINE) != plan_of(X, y, other).code(BASELINE)


def test_a_run_resumes_under_a_policy_with_fewer_stages(blobs, tmp_path):
    X, y = blobs((950, 50))
    first = tune(plan_of(X, y, SAMPLED), Destination(tmp_path / "run"))
    resumed = tune(plan_of(X, y), Destination(tmp_path / "run", resume=True))
    assert [trial.stage for trial in first.trials] == [0, 0, 2]
    assert [trial.stage for trial in resumed.trials] == [0, 0, 1]
    assert {trial.train_rows for trial in resumed.trials} == {800}
