"""autoimb and what people use instead on small tables. Each yields a Fit for each of some rising budgets."""

from functools import partial

import numpy as np
import optuna
from fit import MEASURES, Fit, cpu_seconds, rates_mean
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

from autoimb import AutoImbClassifier, StrategyClassifier
from autoimb.workers import launch


def g_mean(truth, said):
    return rates_mean(np.asarray(truth) == 1, np.asarray(said) == 1)


def autoimb(X, y, budgets, name="autoimb", order_by=None, log=None, **options):
    """A run of its own for each budget, since the budget decides how the time is spent. 0 gives none.

    Of a `log` it also gets the last rows before the cut, without labels, and then replays the rest.
    """
    if log is not None:
        X, y = log.known_at_cut()
    for budget in budgets:
        begun = cpu_seconds()
        model = AutoImbClassifier(budget or None, n_jobs=1, **options).fit(X, y, order_by=order_by)
        # Its workers' time counts once their server has ended, and the next run pays for its own start.
        launch.stop()

        def predict(table, model=model):
            history = log.labelled() if model.model_.history else None
            answers = model.model_.predict_frame(table, history=history)
            return answers["probability"], answers["prediction"] == 1

        claims = {measure: model.estimate_[measure] for measure in MEASURES}
        yield Fit(
            name=name,
            budget=budget,
            predict=predict,
            seconds=cpu_seconds() - begun,
            trials=sum(model.result_["trials"].values()),
            claimed={measure: claim["value"] for measure, claim in claims.items()},
            intervals={measure: (claim["low"], claim["high"]) for measure, claim in claims.items()},
        )


def autoimb_no_order(X, y, budgets):
    """For a table with dates whose test rows are drawn at random, and so are no later ones."""
    return autoimb(X, y, budgets, "autoimb --no-order", no_order=True)


def autoimb_on_log(X, y, budgets, log, *, told, no_history, joined=False):
    """If `told`, it gets the log's time and the delay of its labels. It never gets the entities."""
    name = "autoimb told" if told else "autoimb"
    if no_history:
        name += " --no-history"
    options = {"order_by": log.time_column, "label_delay": log.label_delay} if told else {}
    if joined:
        name += " --join"
        options["join"] = log.joins
    return autoimb(X, y, budgets, name, log=log, no_history=no_history, **options)


def single(X, y, budgets):
    return autoimb(X, y, budgets, "autoimb --single", blend=False)


def strategies(X, y, budgets):
    """Three classifiers at their defaults, on the rows as they are and at one positive to 20 negatives.

    They keep their own thresholds, so only their rankings can be compared.
    """
    for classifier in ("logistic", "gradient_boosting", "extra_trees"):
        for method, params in {"none": {}, "random_under": {"ratio": 0.05}, "smote": {"ratio": 0.05}}.items():
            begun = cpu_seconds()
            model = StrategyClassifier(method, classifier, params=params).fit(X, y)
            yield Fit(f"autoimb: {method} + {classifier}", 0, _judged(model), cpu_seconds() - begun)


def _judged(model):
    def predict(table):
        if hasattr(model, "decision_function"):
            return (score := model.decision_function(table)), score > 0
        return (score := model.predict_proba(table)[:, 1]), score >= 0.5

    return predict


def optuna_script(X, y, budgets):
    """What a careful user writes: TPE over imbalanced-learn pipelines, on the mean G-mean of five folds.

    It does not depend on its budget, so it runs once and is looked at after each.
    """
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    least_ratio = min(1.0, y.sum() / (1 - y).sum() + 0.05)
    folds = StratifiedKFold(5, shuffle=True, random_state=0)
    scorer = make_scorer(g_mean)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))

    def objective(trial):
        return cross_val_score(_candidate(trial, least_ratio), X, y, cv=folds, scoring=scorer).mean()

    searched = 0.0
    for budget in budgets:
        begun = cpu_seconds()
        if searched < budget:
            study.optimize(objective, timeout=budget - searched, catch=ValueError)
        searched = searched + cpu_seconds() - begun
        begun = cpu_seconds()
        model = _candidate(optuna.trial.FixedTrial(study.best_params), least_ratio).fit(X, y)
        seconds = searched + cpu_seconds() - begun
        yield Fit(
            "Optuna + imbalanced-learn",
            budget,
            _judged(model),
            seconds,
            len(study.trials),
            {"g_mean": study.best_value},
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


def _pipeline(model, sampler="passthrough", max_categories=None):
    numbers = Pipeline([("fill", SimpleImputer(strategy="median")), ("scale", StandardScaler())])
    text = OneHotEncoder(handle_unknown="ignore", sparse_output=False, max_categories=max_categories)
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
        begun = cpu_seconds()
        learners = ["lgbm", "rf", "extra_tree", "lrl2"]
        tool = AutoML(metric=loss, estimator_list=learners, eval_method="cv", n_jobs=1, seed=0, verbose=0)
        weight = len(y) / 2 / np.bincount(y)[y]
        tool.fit(renamed(X), y, task="classification", time_budget=budget, sample_weight=weight)

        def predict(table, tool=tool):
            return _judged(tool)(renamed(table))

        yield Fit(
            "FLAML",
            budget,
            predict,
            cpu_seconds() - begun,
            tool._track_iter + 1,
            {"g_mean": 1 - tool.best_loss},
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
        begun = cpu_seconds()
        yield Fit(name, 0, _judged(_pipeline(*steps).fit(X, y)), cpu_seconds() - begun)


def balanced(X, y, budgets):
    """The ensembles of imbalanced-learn at their defaults, on each column's 50 commonest categories."""
    for name, kind in [
        ("EasyEnsemble", ensemble.EasyEnsembleClassifier),
        ("Balanced random forest", ensemble.BalancedRandomForestClassifier),
        ("Balanced bagging", ensemble.BalancedBaggingClassifier),
    ]:
        begun = cpu_seconds()
        model = _pipeline(kind(random_state=0), max_categories=50).fit(X, y)
        yield Fit(name, 0, _judged(model), cpu_seconds() - begun)


CONTENDERS = {
    contender.__name__: contender
    for contender in (autoimb, autoimb_no_order, single, strategies, optuna_script, flaml, untuned, balanced)
}
LOG_CONTENDERS = {
    "autoimb": partial(autoimb_on_log, told=False, no_history=False),
    "autoimb_told": partial(autoimb_on_log, told=True, no_history=False),
    "autoimb_told_joined": partial(autoimb_on_log, told=True, no_history=False, joined=True),
    "autoimb_no_history": partial(autoimb_on_log, told=False, no_history=True),
    "autoimb_told_no_history": partial(autoimb_on_log, told=True, no_history=True),
}
