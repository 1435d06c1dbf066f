"""autoimb and what people use instead. Each takes a table and rising budgets, and yields a Fit per budget.

A search that does not depend on its budget runs once, for the longest, and is cut off at the shorter ones.
"""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import optuna
from imblearn import combine, ensemble, over_sampling, under_sampling
from imblearn.pipeline import Pipeline
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import make_scorer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from autoimb.model.conclusion import conclude
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.loop import Search, refit_seconds
from autoimb.search.plan import make_plan
from autoimb.search.pool import open_pools
from autoimb.search.settings import Settings


@dataclass(frozen=True)
class Fit:
    name: str
    budget: float
    predict: Callable
    seconds: float
    """The search and the final fit."""
    trials: int = 1
    claimed: float = np.nan
    """The G-mean that the tool tells its user to expect."""
    fitting: float = np.nan
    """The share of the search's time that went into fitting and predicting."""


def g_mean(truth, said):
    truth, said = np.asarray(truth), np.asarray(said)
    return float(np.sqrt(np.mean(said[truth == 1] == 1) * np.mean(said[truth == 0] == 0)))


def autoimb(X, y, budgets):
    started, epoch = time.monotonic(), time.time()
    dataset = make_dataset(table_from(X), Roles(y))
    plan = make_plan(dataset, Settings(time=budgets[-1], jobs=1), load_registry())
    with open_pools(plan) as (pool, _):
        search = Search(plan, pool, [], lambda trial: None, started)
        search.run()
        for budget in budgets:
            for name, blend in (("autoimb", False), ("autoimb --blend", True)):
                shorter = replace(plan, settings=replace(plan.settings, time=budget, blend=blend))
                done = _cut_off(search.trials.values(), shorter, epoch)
                searched, begun = done[-1].finished - epoch, time.monotonic()
                found = conclude(shorter, done, pool)
                seconds, claimed = searched + time.monotonic() - begun, found.estimate.measures["g_mean"][0]
                fitting = sum(trial.seconds for trial in done) / searched
                yield Fit(name, budget, found.model.predict, seconds, len(done), claimed, fitting)


def _cut_off(trials, plan, epoch):
    """The trials that a search with this plan's budget would have finished."""
    done = []
    for trial in sorted(trials, key=lambda trial: trial.finished):
        if done and trial.finished - epoch + refit_seconds(plan, done, workers=1) > plan.settings.time:
            break
        done.append(trial)
    return done


def optuna_script(X, y, budgets):
    """What a careful user writes: TPE over imbalanced-learn pipelines, on the mean G-mean of five folds."""
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    least_ratio = min(1.0, y.sum() / (1 - y).sum() + 0.05)
    folds, scorer = StratifiedKFold(5, shuffle=True, random_state=0), make_scorer(g_mean)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))

    def objective(trial):
        return cross_val_score(_candidate(trial, least_ratio), X, y, cv=folds, scoring=scorer).mean()

    searched = 0.0
    for budget in budgets:
        begun = time.monotonic()
        if searched < budget:
            study.optimize(objective, timeout=budget - searched, catch=ValueError)
        searched, begun = searched + time.monotonic() - begun, time.monotonic()
        model = _candidate(optuna.trial.FixedTrial(study.best_params), least_ratio).fit(X, y)
        seconds = searched + time.monotonic() - begun
        yield Fit(
            "Optuna + imbalanced-learn", budget, model.predict, seconds, len(study.trials), study.best_value
        )


_SAMPLERS = {
    # name: class, whether it takes a ratio, its neighbour parameter
    "rus": (under_sampling.RandomUnderSampler, True, None),
    "ros": (over_sampling.RandomOverSampler, True, None),
    "smote": (over_sampling.SMOTE, True, "k_neighbors"),
    "borderline": (over_sampling.BorderlineSMOTE, True, "k_neighbors"),
    "enn": (under_sampling.EditedNearestNeighbours, False, "n_neighbors"),
    "tomek": (under_sampling.TomekLinks, False, None),
    "smote_enn": (combine.SMOTEENN, True, None),
    "smote_tomek": (combine.SMOTETomek, True, None),
}


def _candidate(trial, least_ratio):
    method = trial.suggest_categorical("method", ["weight", *_SAMPLERS, "easy"])
    if method == "easy":
        return _pipeline(ensemble.EasyEnsembleClassifier(random_state=0))
    sampler = "passthrough"
    if method in _SAMPLERS:
        kind, has_ratio, neighbours = _SAMPLERS[method]
        params = {neighbours: trial.suggest_int("k", 2, 9)} if neighbours else {}
        if has_ratio:
            params |= {"sampling_strategy": trial.suggest_float("ratio", least_ratio, 1), "random_state": 0}
        sampler = kind(**params)
    match trial.suggest_categorical("model", ["logistic", "svm", "forest", "boosting"]):
        case "forest":
            model = RandomForestClassifier(min_samples_leaf=trial.suggest_int("leaf", 1, 10))
        case "boosting":
            model = HistGradientBoostingClassifier(max_leaf_nodes=trial.suggest_int("leaves", 4, 31))
        case name:
            model = SVC() if name == "svm" else LogisticRegression(max_iter=500)
            model.set_params(C=trial.suggest_float("C", 0.05, 50, log=True))
    model.set_params(class_weight="balanced" if method == "weight" else None, random_state=0)
    return _pipeline(model, sampler)


def _pipeline(model, sampler="passthrough"):
    numbers = Pipeline([("fill", SimpleImputer(strategy="median")), ("scale", StandardScaler())])
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    columns = [
        ("numbers", numbers, make_column_selector(dtype_include="number")),
        ("text", text, make_column_selector(dtype_exclude="number")),
    ]
    return Pipeline([("encode", ColumnTransformer(columns)), ("sample", sampler), ("model", model)])


def flaml(X, y, budgets):
    """FLAML with G-mean as its loss and balanced row weights. Its search depends on the budget."""
    from flaml import AutoML

    def loss(rows, truth, model, *_, **__):
        return 1 - g_mean(truth, model.predict(rows)), {}

    def renamed(table):
        # LightGBM refuses some column names.
        return table.rename(columns={name: f"c{i}" for i, name in enumerate(table)})

    for budget in budgets:
        begun = time.monotonic()
        learners = ["lgbm", "rf", "extra_tree", "lrl2"]
        tool = AutoML(metric=loss, estimator_list=learners, eval_method="cv", n_jobs=1, seed=0, verbose=0)
        weight = len(y) / 2 / np.bincount(y)[y]
        tool.fit(renamed(X), y, task="classification", time_budget=budget, sample_weight=weight)

        def predict(table, tool=tool):
            return tool.predict(renamed(table))

        yield Fit(
            "FLAML", budget, predict, time.monotonic() - begun, tool._track_iter + 1, 1 - tool.best_loss
        )


def untuned(X, y, budgets):
    """Models that people use at their defaults."""
    for name, *steps in [
        ("EasyEnsemble", ensemble.EasyEnsembleClassifier(random_state=0)),
        ("Balanced random forest", ensemble.BalancedRandomForestClassifier(random_state=0)),
        ("SMOTE + SVM", SVC(), over_sampling.SMOTE(random_state=0)),
        ("Weighted logistic regression", LogisticRegression(max_iter=500, class_weight="balanced")),
        ("Logistic regression", LogisticRegression(max_iter=500)),
    ]:
        begun = time.monotonic()
        yield Fit(name, 0, _pipeline(*steps).fit(X, y).predict, time.monotonic() - begun)


CONTENDERS = {contender.__name__: contender for contender in (autoimb, optuna_script, flaml, untuned)}
