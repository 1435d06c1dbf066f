"""Blocks of features from plugins, as their authors and users meet them."""

import json
import pickle
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.metrics import roc_auc_score

import autoimb
from autoimb.errors import InputError, MethodError, RunError
from autoimb.model.privacy import holds_rows
from autoimb.plugin.registry import load_registry

ODD = '''
from dataclasses import dataclass
import autoimb

@dataclass
class Odd(autoimb.Block):
    """Whether the number of items is odd."""
    name = "odd"
    modulus: int = 2

    def fit(self, rows, training):
        return self

    def outputs(self):
        return [autoimb.Output("odd items", ["items"], spelling=lambda odd: "yes" if odd else "no")]

    def transform(self, rows):
        return rows.take(["items"]) % self.modulus

@autoimb.hookimpl
def autoimb_features():
    return [Odd()]
'''
QUICK = ["--trials", 2, "--folds", 2, "--classifiers", "logistic", "--no-tracking"]


def orders(seed=0, rows=600):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame({"items": rng.integers(10**6, size=rows), "x": rng.normal(size=rows).round(3)})
    return X, ((X["items"] % 2 == 1) & (rng.random(rows) < 0.5)).astype(int)


@dataclass
class Odd(autoimb.Block):
    name = "odd"

    def fit(self, rows, training):
        return self

    def outputs(self):
        return [autoimb.Output("odd items", ["items"])]

    def transform(self, rows):
        return rows.take(["items"]) % 2


def variant(**members):
    return dataclass(type("Variant", (Odd,), members))()


@pytest.mark.slow
def test_a_drop_in_block_goes_through_workers_saving_refitting_and_resuming(cli, command):
    Path("odd.py").write_text(ODD)
    X, y = orders()
    X.assign(label=y).to_csv("t.csv", index=False)
    done = cli("tune", "t.csv", *QUICK, "--jobs", 1, "--plugins", "odd.py", "--out", "run")
    assert "Number (odd items): items" in done.stdout
    assert json.loads(Path("run/run.json").read_text())["blocks"]["odd"]["provider"] == "odd.py"

    done = command("predict", "run", "t.csv", "--plugins", "odd.py", "--reasons", 1, "-o", "said.csv")
    assert done.returncode == 0, done.stderr
    assert set(pd.read_csv("said.csv").query("prediction == 1").reason_1) == {"odd items=yes"}

    resume = ["tune", "t.csv", "--out", "run", "--resume", "--trials", 3, "--jobs", 0, "--no-tracking"]
    for call in (["predict", "run", "t.csv"], ["rebuild", "run", "t.csv"], resume):
        refused = cli(*call)
        assert (refused.exit_code, "odd" in refused.stderr, "--plugins" in refused.stderr) == (2, True, True)
    cli("refit", "run", "t.csv", "--plugins", "odd.py", "--jobs", 0, "--no-tracking", "--out", "next")
    assert autoimb.load("next", ["odd.py"]).result.uses["items"] == "number (odd items)"

    assert "again" not in cli(*resume, "--plugins", "odd.py").stderr
    Path("odd.py").write_text(ODD.replace("int = 2", "int = 3"))
    assert "Scoring 2 trials again" in cli(*resume, "--plugins", "odd.py").stderr


def test_a_block_brings_what_the_columns_alone_do_not(search):
    new, truth = orders(1)
    areas = [
        roc_auc_score(truth, search(*orders(), plugins=plugins).model.predict_proba(new)[:, 1])
        for plugins in ([], [Odd()])
    ]
    assert areas[0] < 0.6 < 0.8 < areas[1]


def test_blocks_are_chosen_by_name(search):
    def uses(block, **settings):
        return search(*orders(), plugins=[block], trials=1, **settings).result["uses"]

    assert uses(variant(by_default=False))["items"] == "number"
    assert uses(variant(by_default=False), features=("odd",))["items"] == "number (odd items)"
    assert uses(Odd(), no_features=("odd",))["items"] == "number"
    assert uses(Odd(), no_features=("numbers",)) == {"items": "number (odd items)", "x": "not used"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": ("word",)}, "did you mean words"),
        ({"features": ("words=all",)}, "takes no value"),
        ({"features": ("words",), "no_features": ("words",)}, "choose one"),
    ],
)
def test_a_wrong_choice_of_blocks_is_refused(search, settings, message):
    with pytest.raises(InputError, match=message):
        search(*orders(), **settings)


def test_without_any_feature_the_run_says_that_it_is_no_better_than_chance(search):
    result = search(
        *orders(), no_features=("numbers",), classifiers=("logistic", "additive"), out="run"
    ).result
    assert set(result["uses"].values()) == {"not used"}
    assert not result["beats_chance"]
    assert autoimb.load("run").predict_frame(orders()[0], reasons=1).reason_1.eq("").all()


def test_a_refit_takes_no_block_that_its_run_lacked(search):
    X, y = orders()
    search(X, y, out="run")
    assert autoimb.load("run").refit(X, y, plugins=[Odd()], n_jobs=0).result.uses["items"] == "number"


def test_a_block_is_fitted_to_training_rows_alone_and_a_slow_one_prepares_once(search):
    fitted_to = []
    prepared = []

    def prepare(self, rows):
        prepared.append(len(rows))
        return {"items": rows.take(["items"]) % 2}

    def fit(self, rows, training):
        fitted_to.append(set(map(tuple, rows.numbers)))
        return self

    def transform(self, rows):
        return self.prepared(rows)["items"]

    def spying():
        """A new class each time, since unpickling one gives it copies of the lists above."""
        return variant(slow=True, prepare=prepare, fit=fit, transform=transform)

    X, y = orders()
    search(X, y, plugins=[spying()], folds=3, out="run")
    assert [count for count in prepared if count > 8] == [len(X)]
    assert len(fitted_to) == 3
    assert not set.intersection(*fitted_to)

    prepared.clear()
    autoimb.load("run", [spying()]).predict_frame(X, reasons=1)
    assert [count for count in prepared if count > 1] == [len(X)]


def test_a_block_that_changes_itself_keeps_its_folds_apart(search):
    @dataclass
    class Counting(Odd):
        sizes: list = field(default_factory=list)

        def fit(self, rows, training):
            self.sizes.append(len(rows))
            return self

    model = search(*orders(), plugins=[Counting()], folds=3).model
    assert [block.sizes for block in model.blocks if block.name == "odd"] == [[400]] * 3


def test_an_output_is_held_to_its_range_and_an_infinity_is_a_gap(search):
    block = variant(
        outputs=lambda self: [autoimb.Output("tame", ["x"], low=-1, high=1)],
        transform=lambda self, rows: np.where(rows.take(["x"]) == 0, np.inf, rows.take(["x"])),
    )
    model = search(*orders(), plugins=[block], trials=1).model
    rows = model.schema.rows(pd.DataFrame({"items": 1, "x": [-5, 0.5, 0, 7]}))
    features = model.folds[0][0].features
    values = dict(
        zip((each.name for each in features.outputs), features.transform(rows).flat().T, strict=True)
    )
    np.testing.assert_array_equal(values["tame"], [-1, 0.5, np.nan, 1])


def test_an_output_that_only_follows_the_time_is_held_to_one_value(search):
    X, y = orders()
    X["day"] = pd.Timestamp("2024-01-01") + pd.to_timedelta(np.arange(len(X)), "D")
    block = variant(
        outputs=lambda self: [autoimb.Output("age of the shop", ["day"])],
        transform=lambda self, rows: rows.take(["day"]) - 19_000,
    )
    model = search(X, y, plugins=[block], order_by="day", trials=1).model
    (age,) = (each for each in model.folds[0][0].features.outputs if each.name == "age of the shop")
    assert age.low == age.high


def test_a_sparse_classifier_gets_a_blocks_terms_and_their_source_is_the_reason(search):
    def transform(self, rows):
        digit = (rows.column("items") % 10).astype(int)
        return np.empty((len(rows), 0)), sparse.eye_array(10, format="csr")[digit]

    block = variant(
        outputs=lambda self: [autoimb.Output("digit", ["items"], kind="terms", width=10)], transform=transform
    )
    model = search(*orders(), plugins=[block], classifiers=("additive",), trials=1).model
    new, truth = orders(1)
    said = model.predict_frame(new, reasons=1)
    assert roc_auc_score(truth, said.probability) > 0.8
    assert said.reason_1[said.prediction == 1].str.startswith("items=").all()


@dataclass(frozen=True)
class Cut:
    at: float


@dataclass
class Keeper(Odd):
    stores = (Cut,)
    kept: object = None

    def fit(self, rows, training):
        return replace(self, kept={"part": [np.arange(3), None, np.float32(0.5)], (1, "a"): Cut(np.inf)})


def test_fields_come_back_from_the_model_file(search):
    search(*orders(), plugins=[Keeper()], trials=1, out="run")
    kept = autoimb.load("run", [Keeper()]).blocks[-1].kept
    assert kept.pop((1, "a")) == Cut(np.inf)
    assert [np.asarray(each).tolist() for each in kept["part"]] == [[0, 1, 2], None, 0.5]


def test_a_block_that_keeps_rows_keeps_its_model_off_a_server(search):
    def keeping(self, rows, training):
        return replace(self, kept=rows.numbers)

    copying = dataclass(type("Copying", (Keeper,), {"fit": keeping}))()
    assert holds_rows(search(*orders(), plugins=[copying], trials=1).model)
    assert not holds_rows(search(*orders(), plugins=[Keeper()], trials=1).model)


def test_the_estimators_take_blocks_and_can_be_pickled():
    X, y = orders()
    fixed = autoimb.StrategyClassifier(plugins=[variant(by_default=False)], features="odd").fit(X, y)
    assert roc_auc_score(y, fixed.predict_proba(X)[:, 1]) > 0.8
    plain = autoimb.AutoImbClassifier(n_trials=1, n_jobs=0, no_features=["ratios"]).fit(X, y)
    plain.model_.predict_frame(X, reasons=1)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(plain)).predict(X), plain.predict(X))


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"transform": lambda self, rows: 1 / 0}, "The block odd raised ZeroDivisionError"),
        ({"transform": lambda self, rows: rows.column("x")}, r"shape \(480,\) for 480 rows and 1 outputs"),
        ({"transform": lambda self, rows: rows.take(["x"]).astype(str)}, "not numbers"),
        ({"fit": lambda self, rows, training: None}, "fit must return the fitted block"),
        ({"outputs": lambda self: ["odd"]}, "as autoimb.Output"),
        ({"outputs": lambda self: [autoimb.Output("odd", ["itmes"])]}, "'itmes', which is no column"),
        ({"outputs": lambda self: [autoimb.Output("x", ["items"])]}, "name of a column"),
        ({"fit": lambda self, rows, training: rows.numbers.fill(0)}, "read-only"),
    ],
)
def test_a_broken_block_ends_the_search_at_once(search, members, message):
    with pytest.raises(RunError, match=message):
        search(*orders(), plugins=[variant(**members)], trials=None, time=600)


def test_a_block_that_cannot_be_saved_says_so_before_the_search(search):
    def keeping(self, rows, training):
        return replace(self, kept=pd.Series([1.0]))

    with pytest.raises(RunError, match="holds a Series, which cannot be saved"):
        search(
            *orders(),
            plugins=[dataclass(type("Unsaved", (Keeper,), {"fit": keeping}))()],
            trials=None,
            time=600,
        )


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[Odd()]", "[Odd]", r"an instance, as in Odd\(\)"),
        ("[Odd()]", "Odd()", "must return a list"),
        ("[Odd()]", "[]", "at least one block"),
        ("@dataclass\n", "", "put @dataclass above it"),
        ("(autoimb.Block)", "", "derive each block from autoimb.Block"),
        ('name = "odd"', "", "needs a name"),
        ('name = "odd"', 'name = "words"', "already taken by autoimb"),
        ("def autoimb_features", "def autoimb_feature", "rename it to autoimb_features"),
        ("@autoimb.hookimpl", "", "autoimb_features is not marked as a hook"),
    ],
)
def test_a_misdeclared_block_gets_the_remedy(old, new, message):
    Path("odd.py").write_text(ODD.replace(old, new))
    with pytest.raises(InputError, match=message):
        load_registry(["odd.py"])


@pytest.mark.parametrize("name", ["numbers", "dates", "ratios", "codes", "words", "categories"])
def test_the_built_in_blocks_keep_the_contract(cli, name):
    assert load_registry().blocks[name].origin.provider == "autoimb"
    done = cli("methods", name, "--check")
    assert done.exit_code == 0, done.output


def own_label(self, rows, training):
    return self, training.y[:, None] * 1.0


@pytest.mark.parametrize(
    ("members", "message"),
    [
        ({"transform": lambda self, rows: np.random.random((len(rows), 1))}, "two results for one seed"),
        ({"transform": lambda self, rows: rows.take(["items"]) / len(rows)}, "beside other rows"),
        ({"transform": lambda self, rows: rows.take(["income"])}, "from 'income' too"),
        ({"outputs": lambda self: [autoimb.Output("odd", ["items"], rises_with=["items"])]}, "can fall"),
        ({"fit_transform": own_label}, "a row's own label"),
        ({"outputs": lambda self: []}, "nothing could be checked"),
    ],
)
def test_the_check_finds_what_a_search_would_not(members, message):
    with pytest.raises(MethodError, match=message):
        autoimb.check_method(variant(**members))


def test_the_check_finds_what_is_kept_outside_the_fields():
    def fit(self, rows, training):
        self.usual = 1.0
        return self

    block = variant(fit=fit, transform=lambda self, rows: rows.take(["items"]) - getattr(self, "usual", 0))
    with pytest.raises(MethodError, match="after saving and loading"):
        autoimb.check_method(block)


def test_the_list_has_the_blocks(cli):
    Path("odd.py").write_text(ODD)
    lines = [line.split()[0] for line in cli("methods", "--plugins", "odd.py").stdout.splitlines()]
    assert {"odd", "words"} < set(lines[lines.index("Blocks") :])
    assert "number of items is odd" in cli("methods", "odd", "--plugins", "odd.py").stdout
    assert json.loads(cli("methods", "codes", "--json").stdout)["kind"] == "block"
