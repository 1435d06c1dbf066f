"""Calibration, PSI and the axes of effects, as a run's user meets them."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit
from scipy.stats import entropy
from sklearn.linear_model import LogisticRegression

import autoimb
from autoimb.evaluating.evaluate import evaluate
from autoimb.output import calibration
from autoimb.output.evaluation import summary
from autoimb.output.report import effect_charts, render_evaluation, render_report
from autoimb.output.summary import expectation
from autoimb.output.tracking.entries import evaluation_entry, result_entry
from autoimb.results.operating import estimated
from autoimb.runs.diagnostics import Effect, Step
from autoimb.runs.folder import RunFolder

pytestmark = pytest.mark.slow


def table(n, seed, steeper=1.0, shift=0.0):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(
        {
            "x": rng.normal(size=n),
            "income": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(10, 1, n)),
            "calls": rng.negative_binomial(0.4, 0.1, n),
            "plan": rng.choice(["free", "plus", "pro"], n, p=[0.6, 0.3, 0.1]),
        }
    )
    z = 1.3 * X.x + 0.1 * X.calls
    return X.assign(y=rng.binomial(1, expit(steeper * z + shift - 3)))


def fitted(rows, **given):
    settings = {"n_trials": 1, "n_jobs": 0, "methods": "none", "classifiers": "logistic", "out": None}
    return autoimb.AutoImbClassifier(**settings | given).fit(rows.drop(columns="y"), rows.y).model_


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return fitted(table(4000, 0), out=tmp_path_factory.mktemp("calibration") / "run")


def evaluated(model, rows):
    return evaluate(model, model.result, model.schema.table(rows), y="y")


@pytest.mark.parametrize(
    ("change", "faults"),
    [
        ({}, []),
        ({"shift": -0.7}, ["too high"]),
        ({"shift": 0.7}, ["too low"]),
        ({"steeper": 0.5, "shift": 0.65}, ["too extreme"]),
        ({"steeper": 1.6, "shift": -0.9}, ["too moderate"]),
    ],
)
def test_it_says_what_is_wrong_with_the_probabilities(model, change, faults):
    found = evaluated(model, table(8000, 1, **change))
    assert found.miscalibration == faults
    words = f"The probabilities are {faults[0]}" if faults else "The probabilities hold"
    assert words in "\n".join(summary(found, model.result))
    assert words in render_evaluation(found, model.result)


def test_the_summary_of_a_run_has_the_calibration(model):
    slope = model.estimate["calibration_slope"]["value"]
    assert f", calibration slope {slope:.3f} (" in "\n".join(expectation(model.result))


def test_a_few_rows_do_not_pass_for_proof(model):
    (said,) = calibration.verdicts(evaluated(model, table(80, 1)), model.result)
    assert "too few" in said


@pytest.mark.filterwarnings("ignore:This model does no better")
def test_the_estimate_is_not_that_of_the_rows_that_were_calibrated_on():
    rows = table(1500, 0, steeper=0)
    slope = fitted(rows).estimate.get("calibration_slope")
    assert slope is None or slope["low"] < 0


def test_the_estimate_allows_for_the_vote_of_unsteady_folds():
    model = fitted(table(2900, 0, shift=1.5), classifiers="tree")
    new = table(40_000, 1, shift=1.5)
    truth = LogisticRegression(C=1e9).fit(logit(model.predict_proba(new)[:, 1:]), new.y).coef_[0, 0]
    of_one_fold = estimated(model.result, replace(model.evidence, votes=None)).estimate["calibration_slope"]
    slope = model.estimate["calibration_slope"]
    assert slope["low"] < truth < slope["high"]
    assert slope["value"] > of_one_fold.value + 0.05


def test_the_luck_of_an_earlier_search_flattens_the_slope_and_raises_the_brier_score(model):
    lucky = estimated(model.result, replace(model.evidence, optimism=0.1)).estimate
    assert lucky["calibration_slope"].value < 0.8
    assert lucky["brier"].value > 1.05 * model.estimate["brier"]["value"]


def test_another_threshold_moves_the_npv_alone(model):
    moved = model.choose_threshold("specificity-at-recall:0.97").estimate
    assert moved["npv"]["value"] > model.estimate["npv"]["value"] + 0.005
    assert moved["brier"] == model.estimate["brier"]


def test_a_result_without_calibration_is_still_shown_and_evaluated(model):
    estimate = {
        name: each for name, each in model.result.estimate.items() if name not in calibration.MEASURES
    }
    diagnostics = replace(model.result.diagnostics, calibration_curve=[], decision_curve=[])
    old = replace(model, result=replace(model.result, estimate=estimate, diagnostics=diagnostics))
    found = evaluated(old, table(1000, 1))
    assert calibration.expected_lines(old.result) == []
    assert "<h4>Calibration</h4>" in render_report(old.result, RunFolder(model.folder).records())
    assert "Decision curve" in render_evaluation(found, old.result)
    assert re.search(r"Brier score +0\.\d+ \(.*\) +-$", "\n".join(summary(found, old.result)), re.MULTILINE)


def test_the_psi_is_the_symmetric_divergence_over_the_documented_bins(model):
    old = table(4000, 0)
    new = table(3000, 1).eval("income = 2 * income")
    new.loc[:900, "income"] = np.nan
    new.loc[:300, "plan"] = "pro"
    cuts = np.quantile(old.income.dropna(), np.arange(0.05, 1, 0.1), method="higher")

    def divergence(bins):
        was, now = (bins(rows).value_counts(normalize=True, dropna=False).sort_index() for rows in (old, new))
        return entropy(was, now) + entropy(now, was)

    found = evaluated(model, new)
    income = divergence(lambda rows: pd.cut(rows.income, [-np.inf, *cuts, np.inf]))
    assert found.psi["income"] == pytest.approx(income, rel=0.01)
    assert found.psi["plan"] == pytest.approx(divergence(lambda rows: rows.plan))
    assert model.psi(new.drop(columns="y")) == found.psi
    assert list(found.psi)[:2] == ["income", "plan"]
    assert found.drift[0].endswith(f"(PSI {found.psi['income']:.2f}).")


def test_a_category_that_was_never_seen_gives_a_large_but_finite_psi(model):
    found = evaluated(model, table(1000, 1).assign(plan="secret-4711"))
    assert 5 < found.psi["plan"] < 20
    assert "secret" not in render_evaluation(found, model.result)


def test_mlflow_gets_the_measures_and_the_psi(model):
    found = evaluated(model, table(1000, 1))
    metrics = evaluation_entry(found, model.result, "parent").metrics
    assert metrics["measured_brier_high"] == found.measured["brier"].high
    assert metrics["psi_income"] == found.psi["income"]
    assert result_entry(model.result).metrics["estimate_npv"] == model.estimate["npv"]["value"]


def test_a_count_stands_on_an_axis_at_the_medians_of_its_ranges(search):
    rows = table(3000, 0)
    effects = search(rows.drop(columns="y"), rows.y, trials=1, out="run").result["diagnostics"]["effects"]
    (calls,) = (effect for effect in effects if effect["column"] == "calls")
    for step in calls["steps"]:
        ends = [float(end) for end in step["values"].split(" to ")]
        inside = rows.calls[rows.calls.between(ends[0], ends[-1])]
        assert step["median"] == pytest.approx(inside.median(), abs=0.5)


@pytest.mark.parametrize(
    ("medians", "is_even"),
    [([20, 30, 40, 50], True), ([0, 1, 2, 10, 300], False), ([-9e6, -300, -5, 0, 2], False)],
)
def test_a_skewed_axis_is_log_like_and_gaps_stand_apart(medians, is_even):
    steps = [Step(values="", share=0.1, predicted=0.1, observed=0.2, median=at) for at in [*medians, None]]
    chart = effect_charts.numeric(Effect("amount", "value", steps))
    across = [x for x, _ in chart.place(chart.series[0])]
    assert ("log scale" not in chart.x.title) == is_even
    assert np.diff(across).min() > 10
    assert len(chart.path(chart.series[0]).split()) == len(medians)
    assert len(chart.x.ticks) >= 3
