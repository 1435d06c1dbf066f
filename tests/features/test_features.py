"""Each kind of column reaches the model, and nothing learnt from a label comes back to its own row."""

from dataclasses import replace
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb.blocks.built_in import autoimb_features
from autoimb.blocks.dates import date_parts
from autoimb.blocks.target_encoding import target_encodings
from autoimb.features.featurizer import Featurizer
from autoimb.fitting.evaluator import Task
from autoimb.folds.inner import InnerFolds
from autoimb.folds.relation import Relation
from autoimb.plugin.blocks import Training
from autoimb.plugin.registry import load_registry
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.search.plan import make_plan
from autoimb.search.settings import Settings

START = pd.Timestamp("2024-01-01")
RISKY = np.random.default_rng(9).random(300) < 0.2
WORDS = {
    "English": (["the", "parcel", "came", "on", "a", "day", "and", "I", "was", "there"], "broken", " "),
    "Russian": (["посылка", "пришла", "в", "среду", "и", "я", "был", "дома"], "сломано", " "),
    "Hindi": (["पार्सल", "कल", "आया", "और", "मैं", "घर", "पर", "था"], "टूटा", " "),
    "Chinese": (list("包裹昨天到了我在家里很好损不坏"), "损坏", ""),
    "Thai": (list("พสดมาถงเมอวานเสยหาย"), "เสียหาย", ""),
}


def moments(rng, rows):
    return pd.Series(START + pd.to_timedelta(rng.integers(10**6, size=rows), "min"))


def shops(rng, rows):
    shop = rng.integers(300, size=rows)
    return {"outlet": [f"S{n}" for n in shop]}, RISKY[shop]


def numbered_shops(rng, rows):
    shop = rng.integers(300, size=rows)
    return {"outlet": 1000 + 7 * shop}, RISKY[shop]


def pairs(rng, rows):
    origin, goal = rng.integers(15, size=(2, rows))
    return {"origin": [f"A{n}" for n in origin], "goal": [f"B{n}" for n in goal]}, RISKY[15 * origin + goal]


def nights(rng, rows):
    at = moments(rng, rows)
    return {"at": at.astype(str)}, at.dt.hour.between(2, 5)


def clock(rng, rows):
    at = moments(rng, rows)
    return {"at": at.dt.strftime("%H:%M")}, at.dt.hour.between(2, 5)


def tuesdays(rng, rows):
    at = moments(rng, rows)
    return {"on": at.dt.strftime("%d/%m/%Y")}, at.dt.day_of_week == 1


def late(rng, rows):
    ordered = moments(rng, rows)
    days = rng.exponential(3, rows)
    return {"ordered": ordered, "came": ordered + pd.to_timedelta(days, "D")}, days > 5


def outrun(rng, rows):
    income = rng.lognormal(0, 3, rows)
    share = rng.uniform(0.9, 1.02, rows)
    return {"income": income, "spending": income * share}, share > 1


def remarks(language):
    def columns(rng, rows):
        usual, telling, space = WORDS[language]
        bad = rng.random(rows) < 0.2
        words = rng.choice(usual, (rows, 12)).astype(object)
        words[bad, rng.integers(12, size=bad.sum())] = telling
        return {"remark": [space.join(row) for row in words]}, bad

    return columns


def table(columns, seed, rows=3000):
    """Half of the risky rows are positive, and a fiftieth of the others. Also gives the best area."""
    rng = np.random.default_rng(seed)
    cells, risky = columns(rng, rows)
    y = (rng.random(rows) < np.where(risky, 0.5, 0.02)).astype(int)
    return pd.DataFrame(cells), y, roc_auc_score(y, risky)


def everything(rng, rows):
    made = [columns(rng, rows) for columns in (numbered_shops, late, remarks("English"))]
    cells = {name: cells for found, _ in made for name, cells in found.items()}
    return cells | {"buyer": [f"secret{n}" for n in rng.integers(200, size=rows)]}, made[2][1]


@pytest.mark.parametrize(
    ("columns", "use"),
    [
        (shops, "category (rates of values)"),
        (numbered_shops, "number (rates of values)"),
        (pairs, "category (rates of values)"),
        (nights, "date (month, day of month, weekday, time of day, rates of values)"),
        (clock, "date (time of day, rates of values)"),
        (tuesdays, "date (month, day of month, weekday, rates of values)"),
        (late, "date (month, day of month, weekday, time of day, gaps to other dates)"),
        (outrun, "number (ratios)"),
        *((remarks(language), "text") for language in WORDS),
    ],
)
def test_even_a_linear_model_finds_the_risk_and_the_result_says_how(search, columns, use):
    X, y, _ = table(columns, 0)
    new, truth, best = table(columns, 1)
    run = search(X, y, trials=1, out="run")
    found = roc_auc_score(truth, autoimb.load("run").predict_proba(new)[:, 1])
    assert found > best - 0.04
    assert run.result["estimate"]["roc_auc"]["value"] == pytest.approx(found, abs=0.05)
    assert set(run.result["uses"].values()) == {use}


@pytest.mark.parametrize("name", [name for name, m in load_registry().methods.items() if m.by_default])
def test_every_method_learns_from_words_among_codes_and_dates(search, name):
    X, y, _ = table(everything, 0, 600)
    new, truth, _ = table(everything, 1, 600)
    classifiers = ("logistic",) if load_registry().methods[name].kind == "ensemble" else ("additive",)
    run = search(X, y, methods=(name,), classifiers=classifiers, trials=1, folds=2)
    assert roc_auc_score(truth, run.model.predict_proba(new)[:, 1]) > 0.7


def test_numeric_keeps_a_column_from_being_a_code(search):
    run = search(*table(numbered_shops, 0)[:2], trials=1, numeric=["outlet"])
    assert (run.result["uses"], run.result["beats_chance"]) == ({"outlet": "number"}, False)


def test_a_measurement_with_a_smooth_risk_is_no_code(search):
    rng = np.random.default_rng(0)
    age = rng.integers(18, 90, 20_000)
    y = rng.random(20_000) < 0.02 + ((age - 45) / 60) ** 2
    assert search(pd.DataFrame({"age": age}), y, trials=1).result["uses"] == {"age": "number"}


@pytest.mark.parametrize("copies", [1, 3])
def test_on_noise_what_is_learnt_says_nothing_of_a_training_rows_own_label(copies):
    X, y, _ = table(everything, 0, 1500)
    rows = np.tile(np.arange(1500), copies)
    y = np.random.default_rng(1).permutation(y)
    data = make_dataset(table_from(X.iloc[rows]), Roles(y[rows], scored=False))
    features, columns = Featurizer(autoimb_features()).fit(data.rows, data.y, Relation(rows), seed=0)
    assert max(roc_auc_score(data.y, own) for own in columns.encodings.T) < 0.6
    assert max(roc_auc_score(data.y, own) for own in features.transform(data.rows).encodings.T) > 0.7


def test_a_validation_rows_label_cannot_change_its_score():
    X, y, _ = table(everything, 0, 1000)
    plan = make_plan(make_dataset(table_from(X), Roles(y)), Settings(), load_registry())
    valid = plan.folds.splits[0].valid
    flipped = plan.folds.y.copy()
    flipped[valid] = 1 - flipped[valid]
    other = replace(plan, folds=replace(plan.folds, y=flipped))
    for classifier in ("gradient_boosting", "additive"):
        task = Task(0, 0, plan.space.strategy("smote", {}, classifier, {}, "quantile"))
        ours, theirs = (each.evaluator().run(task).scores for each in (plan, other))
        assert ours.std() > 0
        np.testing.assert_array_equal(ours, theirs)


@pytest.mark.slow
def test_noise_of_codes_and_words_is_called_chance(search):
    X, y, _ = table(everything, 0, 1500)
    run = search(X, np.random.default_rng(2).permutation(y), methods=(), classifiers=(), trials=12)
    assert not run.result["beats_chance"]
    assert run.result["estimate"]["roc_auc"]["value"] == pytest.approx(0.5, abs=0.05)


def test_a_codes_encodings_are_smoothed_rates_from_the_other_inner_folds():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(
        {"value": rng.integers(30, size=500), "y": rng.random(500) < 0.2, "inner": np.arange(500) % 5}
    )
    training = Training(
        y=rows["y"].to_numpy(int), weight=np.ones(500), seed=0, relation=Relation(np.arange(500))
    )
    inner = InnerFolds.of_folds(rows["inner"].to_numpy())
    _, encodings = target_encodings(rows["value"].to_numpy(), training, inner, prior_rows=20)
    for i, row in rows.head(20).iterrows():
        others = rows[rows["inner"] != row["inner"]]
        usual = (others["y"].sum() + 0.5) / (len(others) + 1)
        alike = others["y"][others["value"] == row["value"]]
        assert encodings[i, 0] == pytest.approx(
            logit((alike.sum() + 20 * usual) / (len(alike) + 20)) - logit(usual)
        )


def test_what_never_varied_in_training_cannot_swamp_a_new_row(search):
    rng = np.random.default_rng(0)
    who = np.arange(1200) // 4
    start = moments(rng, 1200)
    x = rng.normal(size=1200)
    X = pd.DataFrame(
        {"x": x, "card": [f"C{n}" for n in who], "start": start, "end": start + pd.Timedelta("25h")}
    )
    model = search(X, x + rng.normal(0, 0.3, 1200) > 1, group=who, categorical=["card"], trials=1).model
    found = model.predict_proba(X.assign(end=start + pd.Timedelta("26h")))[:, 1]
    assert roc_auc_score(x > 1, found) > 0.99


def test_date_parts_agree_with_pandas():
    at = pd.Series(
        pd.Timestamp("1930-01-01") + pd.to_timedelta(np.random.default_rng(0).integers(10**6, size=999), "h")
    )
    at[0] = pd.NaT
    days = ((at - pd.Timestamp(0)) / pd.Timedelta(days=1)).to_numpy()
    np.testing.assert_array_equal(
        np.column_stack(list(date_parts(days).values())),
        np.column_stack([at.dt.month, at.dt.day, at.dt.day_of_week, at.dt.hour]),
    )


@pytest.mark.slow
def test_with_more_classes_each_gets_its_own_rates_and_words(search):
    def three(seed):
        rng = np.random.default_rng(seed)
        outlet, risky = shops(rng, 2500)
        remark, bad = remarks("English")(rng, 2500)
        return pd.DataFrame(outlet | remark), np.where(bad, 2, risky * (rng.random(2500) < 0.7))

    new, truth = three(1)
    model = search(*three(0), trials=1).model
    assert pd.Series(model.predict(new) == truth).groupby(truth).mean().min() > 0.8


def test_under_drift_the_date_of_the_order_tells_which_rule_holds_now(search, measured):
    def drifting(seed, first, last):
        rng = np.random.default_rng(seed)
        day = rng.integers(first, last, 3000)
        x = rng.normal(size=3000)
        X = pd.DataFrame({"day": START + pd.to_timedelta(day, "D"), "x": x})
        return X, (np.where(day < 200, x, -x) > 1).astype(int)

    run = search(*drifting(0, 0, 300), order_by="day", classifiers=("gradient_boosting",), trials=1)
    assert measured(run.model, *drifting(1, 300, 330))["specificity"] > 0.95


@pytest.mark.slow
def test_a_row_scores_the_same_alone_and_an_empty_or_new_cell_is_no_error(search):
    X, y, _ = table(everything, 0, 1000)
    model = search(X, y, methods=("none",), classifiers=("additive", "gradient_boosting"), trials=2).model
    X.loc[0] = None
    X.loc[1, ["outlet", "remark", "buyer"]] = (5, "🙂 zzz", "nobody")
    alone = [model.predict_proba(X.iloc[[i]])[0] for i in range(4)]
    np.testing.assert_allclose(alone, model.predict_proba(X)[:4], rtol=1e-9)
    assert len(model.predict(X.head(0))) == 0


@pytest.mark.slow
def test_a_saved_model_holds_no_word_or_id_in_the_clear(search):
    X, y, _ = table(everything, 0, 1000)
    search(X, y, methods=("none",), classifiers=("additive", "logistic"), trials=2, out="run")
    with ZipFile(Path("run/model.skops")) as archive:
        content = b"".join(map(archive.read, archive.namelist()))
    assert b"remark" in content
    assert not any(
        word.encode(code) in content for word in ("secret", "broken") for code in ("utf-8", "utf-32-le")
    )


@pytest.mark.parametrize("method", ["smote", "bmrm --set sigma=0.02"])
def test_resample_writes_codes_dates_and_words_that_occur_together(cli, method):
    def columns(rng, rows):
        cells, risky = numbered_shops(rng, rows)
        return everything(rng, rows)[0] | cells | {"amount": rng.normal(size=rows).round(3)}, risky

    X, y, _ = table(columns, 0)
    X.assign(label=y).to_csv("t.csv", index=False)
    assert cli("resample", "t.csv", "--method", *method.split(), "-o", "more.csv").exit_code == 0
    real = pd.read_csv("t.csv")
    more = pd.read_csv("more.csv").query("autoimb_origin == 'synthetic'")
    together = ["outlet", "ordered", "came", "remark", "buyer", "label"]
    assert len(more.merge(real[together], on=together)) == len(more) > 100
    assert more["amount"].nunique() > real.query("label == 1")["amount"].nunique()


def test_a_new_shop_and_a_later_year_get_no_wild_score_from_a_linear_model(search):
    rng = np.random.default_rng(0)
    y = (rng.random(4000) < 0.1) * 1
    day = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(40, size=4000), "D")
    X = pd.DataFrame({"x": rng.normal(2 * y), "outlet": [f"S{n % 50}" for n in range(4000)], "day": day})
    model = search(X, y, trials=1, methods=("none",)).model
    later = X.assign(outlet="new", day=day + pd.Timedelta(days=900))
    assert model.predict(later).mean() == pytest.approx(model.predict(X).mean(), abs=0.06)
