from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.read import delimited

EXPORTS = Path(__file__).parent.parent / "fixtures" / "drift"
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


def table(rows, seed):
    rng = np.random.default_rng(seed)
    y = (rng.random(rows) < 0.08).astype(int)
    cells = {
        "signal": rng.normal(2.5 * y),
        "income": rng.lognormal(10, 1, rows).round(2),
        "gappy": np.where(rng.random(rows) < 0.3, np.nan, rng.normal(size=rows)),
        "flag": (rng.random(rows) < 0.03).astype(int),
        "plan": rng.choice(["free", "plus", "pro"], rows, p=[0.6, 0.3, 0.1]),
        "town": [f"T{n}" for n in rng.zipf(1.3, rows)],
        "day": pd.Timestamp("2024-01-01") + pd.to_timedelta(100 * seed + rng.integers(100, size=rows), "D"),
        "remark": [" ".join(rng.choice(["a", "fine", "late", "box", "red"], rng.integers(5, 12))) for _ in y],
    }
    return pd.DataFrame(cells), y


def fitted(X, y, **more):
    return autoimb.AutoImbClassifier(n_trials=1, n_jobs=0, out=more.pop("out", None)).fit(X, y, **more).model_


@pytest.fixture(scope="module")
def model():
    return fitted(*table(3000, 0))


@pytest.mark.slow
@pytest.mark.parametrize("trained_on", [150, 3000])
def test_it_is_silent_on_later_rows_like_the_training_rows(trained_on):
    model = fitted(*table(trained_on, 0))
    for seed, rows in enumerate([0, 1, 3, 10, 30, 100, 300, 1000] * 4 + [20_000], 1):
        assert model.drift(table(rows, seed)[0]) == []


@pytest.mark.parametrize(
    ("column", "change", "words"),
    [
        ("income", lambda v: v * 100, "has moved"),
        ("income", lambda v: v / 2, "has moved"),
        ("gappy", lambda v: v * 4, "has moved"),
        ("flag", lambda v: v.index % 2, "has moved"),
        ("plan", lambda v: v.replace({"free": "pro"}), "has moved"),
        ("plan", lambda v: v.replace({"plus": "Plus+"}), "unseen categories in 3"),
        ("town", lambda v: "new " + v, "unseen categories in 100%"),
        ("remark", lambda v: v.str[:9], "has moved"),
        *(
            (name, lambda v: None, "is empty in 100%")
            for name in ("income", "gappy", "plan", "day", "remark")
        ),
    ],
)
def test_it_names_the_one_column_that_changed(model, column, change, words):
    X = table(1000, 1)[0]
    (said,) = (s for s in model.drift(X.assign(**{column: change(X[column])})) if "flagged" not in s)
    assert said.startswith(f"Column '{column}'")
    assert words in said


def test_its_figures_are_those_of_the_rows(model):
    old = table(3000, 0)[0]
    X = table(1000, 1)[0].eval("income = income * 3")
    words = model.drift(X)[0].replace(",", "").split()
    cut = float(words[words.index("above") + 1])
    assert (words[4], words[-5]) == (f"{np.mean(X.income > cut):.0%}", f"{np.mean(old.income > cut):.0%}")


def test_far_more_flagged_rows_are_told_unless_the_user_lowered_the_threshold(model):
    X, y = table(6000, 1)
    risky = X[(y == 1) | (X.index < 700)]
    assert f"flagged than expected: {model.predict(risky).mean():.1%}" in model.drift(risky)[-1]
    assert model.with_threshold(0.001).drift(X) == []


@pytest.mark.slow
def test_a_weighted_run_expects_both_the_rows_as_they_stood_and_the_whole():
    X, y = table(12_000, 0)
    kept = (y == 1) | (X.index % 10 == 0)
    model = fitted(X[kept], y[kept], sample_weight=np.where(y[kept], 1, 10))
    assert model.drift(X[kept]) == model.drift(table(3000, 1)[0]) == []


def test_few_customers_with_many_rows_are_not_taken_for_many():
    def visits(customers, seed):
        X, y = table(customers, seed)
        who = np.arange(customers).repeat(30)
        return X[["signal", "income", "plan"]].iloc[who].reset_index(drop=True), y[who], who

    X, y, who = visits(150, 0)
    model = fitted(X, y, groups=who)
    assert [said for seed in range(1, 10) for said in model.drift(visits(20, seed)[0])] == []


@pytest.mark.slow
def test_the_commands_say_it_on_standard_error_over_all_parts_of_a_file(cli, monkeypatch):
    fitted(*table(2000, 0), out="run")
    X, y = table(2000, 1)
    X.assign(income=X.income.mask(X.index < 1000), y=y).to_csv("new.csv", index=False)
    monkeypatch.setattr(delimited, "PART_LENGTH", 20_000)
    for command in (["predict"], ["evaluate", "--no-tracking"]):
        done = cli(*command, "run", "new.csv")
        assert (done.exit_code, done.stderr.count("Drift:"), "Drift" in done.stdout) == (0, 1, False)
        assert "'income' is empty in 50% of the rows" in done.stderr


def test_far_fewer_flagged_rows_are_told(model):
    X = table(2000, 1)[0]
    flagged = model.predict(X) == 1
    calm = X[~flagged | (flagged.cumsum() <= 4)]
    assert f"Far fewer rows are flagged than expected: {4 / len(calm):.1%}" in model.drift(calm)[-1]


def test_exports_that_changed_are_read_as_before_or_told(cli, one_trial):
    one_trial(EXPORTS / "drift-train.csv", "--out", "run")
    model = autoimb.load("run")
    clean, nines, truths, words = (
        pd.read_csv(EXPORTS / f"drift-new-{name}.csv")
        for name in ("clean", "sentinel", "true-false", "words")
    )
    assert model.drift(clean) == model.drift(truths) == []
    assert model.predict_frame(truths).equals(model.predict_frame(clean))
    assert model.predict_frame(nines).equals(model.predict_frame(nines.replace(-999, np.nan)))
    assert model.drift(words)[0].startswith("Column 'note' has other words")


@pytest.mark.parametrize(("first_letter", "space"), [(ord("a"), " "), (ord("一"), "")])
def test_words_with_a_long_tail_are_told_only_in_another_language(first_letter, space):
    def remarks(rows, seed, language=0):
        X, y = table(rows, seed)
        letters = [chr(first_letter + 13 * language + i) for i in range(10)]
        spelling = str.maketrans("0123456789", "".join(letters))
        words = np.random.default_rng(seed).zipf(1.2, (rows, 12)) % 10**6
        texts = [space.join(map(str, line)).translate(spelling) for line in words]
        return X[["signal"]].assign(remark=np.where(X.index % 3, texts, "")), y

    model = fitted(*remarks(600, 0))
    assert [said for rows in (5, 50, 3000) for said in model.drift(remarks(rows, rows)[0])] == []
    assert "'remark' has other words" in model.drift(remarks(300, 1, language=1)[0])[0]
