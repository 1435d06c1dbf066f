"""The scripts that a user would write instead of each command: `python plain.py COMMAND FILE [MORE]`.

Each imports only what it needs, works in the current folder, and prints the seconds of its work in memory.
"""

import sys
import time
from contextlib import contextmanager

import joblib
import pandas as pd


@contextmanager
def timed():
    begun = time.perf_counter()
    yield
    print(time.perf_counter() - begun)


def read(file):
    X = pd.read_csv(file)
    return X, X.pop("label")


def encoder(X):
    from sklearn.compose import make_column_transformer
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import OrdinalEncoder

    if "remark" not in X:
        return "passthrough"
    codes = list(X.select_dtypes(exclude="number").columns.drop("remark"))
    parts = (OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1), codes)
    words = TfidfVectorizer(max_features=50), "remark"
    return make_column_transformer(parts, words, remainder="passthrough", sparse_threshold=0)


def pipeline(X, **params):
    from lightgbm import LGBMClassifier
    from sklearn.pipeline import make_pipeline

    steps = [encoder(X)] if "remark" in X else []
    return make_pipeline(*steps, LGBMClassifier(verbose=-1, **params))


def tune(file, trials):
    import optuna
    from sklearn.model_selection import cross_val_score

    def params(trial):
        weight = trial.suggest_categorical("weight", [None, "balanced"])
        return {"num_leaves": trial.suggest_int("leaves", 4, 64, log=True), "class_weight": weight}

    X, y = read(file)
    with timed():
        study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
        study.optimize(lambda t: cross_val_score(pipeline(X, **params(t)), X, y).mean(), int(trials))
        model = pipeline(X, **params(study.best_trial)).fit(X, y)
    joblib.dump(model, "tuned.joblib")


def fit(file):
    X, y = read(file)
    joblib.dump(pipeline(X).fit(X, y), "model.joblib")
    print(0)


def refit(file):
    from sklearn.model_selection import cross_val_predict

    X, y = read(file)
    with timed():
        scores = cross_val_predict(pipeline(X), X, y, method="predict_proba")
        model = pipeline(X).fit(X, y)
    joblib.dump(model, "model.joblib")
    joblib.dump((y, scores), "scores.joblib")


def predict(file):
    table = pd.read_csv(file)
    model = joblib.load("model.joblib")
    with timed():
        found = model.predict_proba(table.drop(columns="label"))
    table.assign(prediction=found.argmax(axis=1), probability=found[:, -1]).to_csv("plain.csv", index=False)


def load():
    import sklearn  # noqa: F401

    with timed():
        joblib.load("pipeline.joblib")


def evaluate(file):
    from sklearn.metrics import classification_report, roc_auc_score

    X, y = read(file)
    model = joblib.load("model.joblib")
    with timed():
        found = model.predict_proba(X)
        classification_report(y, found.argmax(axis=1), zero_division=0)
        roc_auc_score(y, found if found.shape[1] > 2 else found[:, 1], multi_class="ovr")


def threshold(file):
    from sklearn.metrics import precision_recall_curve

    y, scores = joblib.load("scores.joblib")
    with timed():
        pd.DataFrame(precision_recall_curve(y, scores[:, 1])[:2]).T[::100].to_string()


def resample(file, method="smote"):
    """Words cannot be interpolated, so SMOTENC takes the remark for a category."""
    from imblearn.over_sampling import SMOTE, SMOTENC
    from imblearn.under_sampling import EditedNearestNeighbours

    X, y = read(file)
    codes = list(X.select_dtypes(exclude="number"))
    with timed():
        smote = SMOTENC(codes, k_neighbors=3) if codes else SMOTE(k_neighbors=3)
        X, y = (EditedNearestNeighbours() if method == "enn" else smote).fit_resample(X, y)
    X.assign(label=y).to_csv("plain.csv", index=False)


def compare(file):
    from imblearn.over_sampling import SMOTE
    from imblearn.pipeline import make_pipeline
    from sklearn.linear_model import LogisticRegression
    from sklearn.model_selection import cross_validate
    from sklearn.preprocessing import StandardScaler

    X, y = read(file)
    with timed():
        for steps in ([], [SMOTE(k_neighbors=3)]):
            model = make_pipeline(encoder(X), StandardScaler(), *steps, LogisticRegression())
            cross_validate(model, X, y, scoring=["balanced_accuracy", "f1_macro"])


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
