"""The saved model keeps its constraints, whatever it is made of."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb import AutoImbClassifier, Classifier, InputError, Output, StrategyClassifier
from autoimb.errors import MethodError
from autoimb.features.directions import direction_of
from autoimb.methods import gradient
from autoimb.methods.bounded import bounded_logistic
from autoimb.plugin.kinds import can_obey, takes_classifier
from autoimb.plugin.registry import load_registry

CONSTRAINED = {"increasing": ["debt", "branch", "opened", "late"], "decreasing": ["income"]}
FAR = [-1e300, -1e9, -99_999, -999, -99, 0, 999, 99_999, 1e9, 1e300]
SWEEPS = {
    "debt": (1, np.union1d(FAR, np.geomspace(5, 500, 25))),
    "income": (-1, np.union1d(FAR, np.geomspace(5, 500, 25))),
    "branch": (1, np.union1d(FAR, np.arange(20))),
    "opened": (
        1,
        ["1900-01-01", *pd.date_range("2019-12-01", periods=30, freq="29D").astype(str), "9999-12-31"],
    ),
    "late": (1, ["no", "yes"]),
}
BUILT_IN = [method for method in load_registry().everything().values() if method.provider == "autoimb"]
OBEYING = [method.name for method in BUILT_IN if method.kind == "classifier" and can_obey(method)]
ENSEMBLES = [method for method in BUILT_IN if method.kind == "ensemble"]


def loans(n=900, seed=0):
    """The truth goes against every constraint somewhere: through a ratio, a code, a weekday and a flag."""
    rng = np.random.default_rng(seed)
    income = rng.lognormal(4, 0.7, n)
    debt = income * rng.lognormal(0, 0.25, n)
    branch = rng.integers(20, size=n)
    opened = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(730, size=n), "D")
    late = rng.random(n) < 0.3
    kind = rng.choice(["car", "home", "card"], n)
    risk = 3 * np.log(debt / income) + np.sin(3 * np.log(income)) + 1.5 * (branch % 3 == 0)
    risk += 1.5 * (opened.day_of_week == 2) - late + (kind == "card") - 3
    X = pd.DataFrame(
        {
            "income": np.where(rng.random(n) < 0.05, np.nan, income.round(2)),
            "debt": debt.round(2),
            "branch": branch,
            "opened": opened.astype(str),
            "late": np.where(late, "yes", "no"),
            "kind": kind,
        }
    )
    return X, (rng.random(n) < expit(risk)).astype(int)


def broken(model, X, sweeps=SWEEPS):
    """The columns in which some row's risk moves the wrong way."""
    found = set()
    rows = X.head(25)
    for name, (direction, values) in sweeps.items():
        swept = pd.concat([rows.assign(**{name: value}) for value in values], ignore_index=True)
        risk = model.predict_proba(swept)[:, 1].reshape(len(values), -1)
        if np.min(direction * np.diff(risk, axis=0)) < -1e-12:
            found.add(name)
    return found


def printed_by(ran):
    assert ran.exit_code == 0, ran.output
    return ran.output


@pytest.mark.parametrize("scaling", ["standard", "quantile"])
@pytest.mark.parametrize("classifier", OBEYING)
def test_a_classifier_keeps_the_constraints_and_still_learns(classifier, scaling):
    X, y = loans()
    model = StrategyClassifier("smote", classifier, scaling=scaling, **CONSTRAINED).fit(X, y)
    assert not broken(model, X)
    X_new, y_new = loans(seed=1)
    assert roc_auc_score(y_new, model.predict_proba(X_new)[:, 1]) > 0.55


@pytest.mark.parametrize("classifier", OBEYING)
def test_a_free_classifier_breaks_them(classifier):
    X, y = loans()
    assert {"branch", "late"} <= broken(StrategyClassifier("smote", classifier).fit(X, y), X)


@pytest.mark.parametrize("ensemble", ENSEMBLES, ids=lambda method: method.name)
def test_an_ensemble_keeps_the_constraints(ensemble):
    X, y = loans()
    member = "tree" if takes_classifier(ensemble) else None
    assert not broken(StrategyClassifier(ensemble.name, member, **CONSTRAINED).fit(X, y), X)
    assert broken(StrategyClassifier(ensemble.name, member).fit(X, y), X)


@pytest.mark.parametrize("has_lightgbm", [True, False])
@pytest.mark.parametrize("splits", ["best", "random"])
def test_both_boosters_keep_the_constraints(monkeypatch, has_lightgbm, splits):
    monkeypatch.setattr(gradient, "has_lightgbm", lambda: has_lightgbm)
    X, y = loans()
    own = {"splits": splits, "rounds": 60, "leaves": 30, "min_leaf": 3}
    model = StrategyClassifier("none", "gradient_boosting", None, own, **CONSTRAINED).fit(X, y)
    assert not broken(model, X)


def test_the_direction_is_that_of_the_positive_class_even_if_it_is_the_larger():
    X, y = loans()
    model = StrategyClassifier(positive=1, increasing=["income"], decreasing=["debt"]).fit(X, 1 - y)
    assert not broken(model, X, {name: (-SWEEPS[name][0], SWEEPS[name][1]) for name in ("income", "debt")})
    assert roc_auc_score(1 - y, model.predict_proba(X)[:, 1]) > 0.62


def test_a_sentinel_in_a_constrained_column_counts_as_its_value():
    X, y = loans()
    X.loc[(y == 1) & (X.index % 3 == 0), "debt"] = -999
    sweep = {"debt": SWEEPS["debt"]}
    assert broken(StrategyClassifier().fit(X, y), X, sweep)
    assert not broken(StrategyClassifier(increasing=["debt"]).fit(X, y), X, sweep)


@dataclass
class Waves(autoimb.Block):
    name = "waves"
    kind: str = "number"

    def fit(self, rows, training):
        return self

    def outputs(self):
        return [Output("wave", ["income"], kind=self.kind)]

    def transform(self, rows):
        high = np.nan_to_num(np.sin(3 * np.log(rows.take(["income"]).clip(1e-9)))) > 0
        return (high[:, :0], sparse.csr_array(high * 1.0)) if self.kind == "terms" else high


@pytest.mark.parametrize("kind", ["number", "category", "code", "terms"])
def test_a_plugins_output_of_unknown_direction_is_left_out(kind):
    X, y = loans()
    model = StrategyClassifier("smote", "additive", plugins=[Waves(kind)], decreasing=["income"]).fit(X, y)
    assert not broken(model, X, {"income": SWEEPS["income"]})


@pytest.mark.parametrize(
    ("constraints", "expected"),
    [
        ({}, 0),
        ({"a": 1}, 1),
        ({"b": 1}, -1),
        ({"a": -1, "b": 1}, -1),
        ({"a": 1, "b": 1}, None),
        ({"c": 1}, None),
    ],
)
def test_an_output_gets_the_direction_that_suits_all_its_sources(constraints, expected):
    output = Output("made", ["a", "b", "c"], rises_with=["a"], falls_with=["b"])
    assert direction_of(output, constraints) == expected


def test_a_bounded_fit_is_the_free_fit_without_the_columns_at_their_bound():
    rng = np.random.default_rng(0)
    X = rng.normal(2, 1, size=(500, 3))
    y = (rng.random(500) < expit(X @ [1, -1, 1] - 3)).astype(int)
    weight = rng.uniform(0.5, 2, 500)
    coefficients, bias = bounded_logistic(X, y, weight, C=0.5, signs=np.array([1, 1, 0]))
    expected = LogisticRegression(C=0.5, tol=1e-8).fit(X[:, [0, 2]], y, weight)
    assert coefficients[1] == 0
    assert [*coefficients[[0, 2]], bias] == pytest.approx(
        [*expected.coef_[0], *expected.intercept_], abs=0.01
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--increasing", "dept"], "no column 'dept'"),
        (["--increasing", "label"], "is the label"),
        (["--decreasing", "kind"], "holds categories"),
        (["--increasing", "kind", "--text", "kind"], "free text"),
        (["--increasing", "debt", "--drop", "debt"], "no feature"),
        (["--increasing", "debt", "--decreasing", "2"], "named in both"),
        (["--increasing", "debt", "--target", "kind"], "need two classes"),
        (["--increasing", "debt", "--classifiers", "svm"], "No chosen classifier can obey"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(cli, tmp_path, options, message):
    X, y = loans(300)
    X.assign(label=y).to_csv(tmp_path / "loans.csv", index=False)
    words = [
        "tune",
        str(tmp_path / "loans.csv"),
        "--jobs",
        "0",
        "--no-tracking",
        "--out",
        str(tmp_path / "run"),
    ]
    ran = cli(*words, *options)
    assert ran.exit_code == 2
    assert message in ran.output


def test_the_check_finds_a_classifier_that_only_claims_to_obey():
    liar = Classifier("liar", lambda X, y, rng, directions=None: LogisticRegression(), monotone=True)
    with pytest.raises(MethodError, match="moved against"):
        autoimb.check_method(liar)


def test_a_monotone_classifier_must_take_directions():
    with pytest.raises(InputError, match="directions=None"):
        Classifier("deaf", lambda X, y, rng: LogisticRegression(), monotone=True)


@pytest.fixture(scope="module")
def run(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("constrained")
    X, y = loans()
    X.assign(label=y).to_csv(folder / "loans.csv", index=False)
    options = [word for way, names in CONSTRAINED.items() for name in names for word in (f"--{way}", name)]
    options += ["--classifiers", "logistic,additive,gradient_boosting,knn", "--methods", "none", "--no-order"]
    quiet = ["--jobs", 0, "--no-tracking", "--out", folder / "run"]
    return folder, printed_by(
        cli("tune", folder / "loans.csv", *options, "--trials", 3, "--folds", 3, *quiet)
    )


@pytest.mark.slow
def test_a_saved_blend_keeps_the_constraints():
    model = (
        autoimb.AutoImbClassifier(n_trials=5, folds=3, n_jobs=0, no_order=True, **CONSTRAINED)
        .fit(*loans())
        .model_
    )
    assert len(model.folds[0]) > 1
    assert not broken(model, loans()[0])


@pytest.mark.slow
def test_the_result_says_what_is_constrained_and_what_that_cost(run):
    folder, printed = run
    result = json.loads((folder / "run" / "result.json").read_text())
    assert result["data"]["increasing"] == CONSTRAINED["increasing"]
    assert "cannot obey" in result["skipped"]["knn"]
    assert result["uses"]["branch"] == "number"
    assert result["constraint_cost"]["roc_auc"]["low"] > 0
    assert "never rises with a higher value of: income" in printed
    assert "cost more than noise" in printed


@pytest.mark.slow
def test_a_constraint_that_the_free_model_keeps_anyway_costs_nothing():
    X, y = loans()
    search = AutoImbClassifier(n_trials=1, n_jobs=0, classifiers=["logistic"], increasing=["ratio"])
    search.fit(pd.DataFrame({"ratio": X["debt"] / X["income"], "kind": X["kind"]}), y)
    assert list(search.result_["constraint_cost"]["roc_auc"].values()) == pytest.approx([0] * 3, abs=1e-3)


@pytest.mark.slow
def test_the_constraints_survive_refit_rebuild_and_resume(cli, run):
    folder, _ = run
    X, y = loans(seed=2)
    X.assign(label=y).rename(columns=str.upper).to_csv(folder / "newer.csv", index=False)
    quiet = ["--jobs", 0, "--no-tracking"]
    printed_by(cli("refit", folder / "run", folder / "newer.csv", "--out", folder / "refit", *quiet))
    assert not broken(autoimb.load(folder / "refit"), X)
    printed_by(cli("rebuild", folder / "refit", folder / "newer.csv", "--jobs", 0))
    assert not broken(autoimb.load(folder / "refit"), X)

    resume = ["tune", folder / "loans.csv", "--resume", "--out", folder / "run", "--trials", 4, *quiet]
    printed_by(cli(*resume))
    assert not broken(autoimb.load(folder / "run"), X)
    changed = cli(*resume, "--increasing", "debt")
    assert "had --increasing 'debt', 'branch'" in changed.output


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:This model does no better than chance")
def test_a_log_keeps_the_constraint_through_history_anchors_and_cautious_parts():
    rng = np.random.default_rng(0)
    card = rng.integers(60, size=2400)
    surprise = rng.normal(size=len(card))
    X = pd.DataFrame(
        {
            "at": pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(card)), "h"),
            "card": [f"c{each}" for each in card],
            "amount": (100 * np.exp(rng.normal(size=60)[card] + 0.3 * surprise)).round(2),
        }
    )
    y = (rng.random(len(card)) < expit(2 * np.abs(surprise) - 4)).astype(int)

    def is_kept(**constraints):
        options = {"methods": ["none"], "classifiers": ["additive"], "entity": ["card"], "folds": 3}
        search = AutoImbClassifier(n_trials=1, n_jobs=0, **options, **constraints)
        model = search.fit(X, y, order_by="at").model_
        assert model.history
        assert model.cautious
        for days in (0, 300):
            later = X.tail(25).assign(at=X["at"].max() + pd.Timedelta(days=days, hours=1))
            risk = [
                model.predict_frame(later.assign(amount=v))["probability"] for v in (1, 30, 100, 300, 9999)
            ]
            if np.diff(risk, axis=0).min() < -1e-12:
                return False
        return True

    assert is_kept(increasing=["amount"])
    assert not is_kept()
