import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from autoimb.plugin.registry import load_registry
from autoimb.read.files import read_table
from autoimb.read.typed import table_from
from autoimb.resampling.table import Resampling
from autoimb.schema.dataset import make_dataset

ROSE = Path(__file__).parents[2] / "plugins" / "rose.py"
QUICK = ("--trials", 1, "--jobs", 0, "--no-tracking")


def read(path, **options):
    return pd.read_csv(path, dtype=str, keep_default_na=False, **options)


@pytest.fixture
def customers():
    rng = np.random.default_rng(0)
    n = 300
    rare = np.arange(n) % 6 == 0
    frame = pd.DataFrame(
        {
            "id": [f"C{i:04}" for i in range(n)],
            "visits": rng.poisson(3, n),
            "weight": np.where(rng.random(n) < 0.3, "NA", (rng.normal(70, 5, n) + 30 * rare).round(1)),
            "price": [f"${p:,.2f}" for p in rng.uniform(5, 3000, n)],
            "share": [f"{p}%" for p in rng.integers(100, size=n)],
            "member": rng.random(n) < 0.5,
            "since": pd.to_datetime(rng.integers(18_000, 19_000, n), unit="D").strftime("%d %b %Y"),
            "plan": np.where(rare, rng.choice(["gold", "a, b"], n), rng.choice(["basic", "None", ""], n)),
            "town": [f"town {t}" for t in rng.integers(50, size=n) + 100 * rare],
            "country": "NZ",
            "label": np.where(rare, "left", "stayed"),
        }
    )
    frame.loc[[1, 2], "label"] = ["", "?"]
    frame.to_csv("in.csv", index=False)
    return read("in.csv")


@pytest.fixture
def resampled(cli):
    def run(method, *options, file="in.csv", **reading):
        done = cli("resample", file, "--method", method, "-o", "out.csv", *options)
        assert done.exit_code == 0, done.output
        out = read("out.csv", **reading)
        origin = out.pop("autoimb_origin")
        assert set(origin) - {"synthetic"} in ({"original"}, {"kept"})
        return out[origin != "synthetic"], out[origin == "synthetic"]

    return run


@pytest.mark.parametrize("method", [["smote"], ["rose", "--plugins", ROSE]], ids=["smote", "rose"])
def test_new_rows_look_like_the_users_own(customers, resampled, method):
    kept, new = resampled(*method)
    pd.testing.assert_frame_equal(kept, customers)
    assert len(new) == 248 - 50
    assert set(map(tuple, new[["id", "country", "label"]].values)) == {("", "NZ", "left")}
    patterns = {"visits": r"\d+", "weight": r"(\d+\.\d)?", "price": r"\$\d+\.\d\d", "share": r"\d+%"}
    for column, pattern in patterns.items():
        assert new[column].str.fullmatch(pattern).all(), column
    real = customers[customers.label == "left"]
    for column in ("member", "plan", "town"):
        assert len(set(new[column])) > 1
        assert set(new[column]) <= set(real[column]), column
    assert set(new.since) <= set(customers.since)
    weight = pd.to_numeric(new.weight)
    assert weight.isna().mean() == pytest.approx((real.weight == "NA").mean(), abs=0.12)
    assert weight.median() == pytest.approx(100, abs=5)


def test_a_copy_is_synthetic_and_has_its_parents_cells(customers, resampled):
    kept, new = resampled("random_over")
    assert len(kept) == len(customers)
    assert (new.id == "").all()
    assert set(map(tuple, new.values[:, 1:])) <= set(map(tuple, customers.values[:, 1:]))


def test_undersampling_keeps_whole_rows_in_order_and_prints_the_counts(customers, cli):
    done = cli("resample", "in.csv", "--method", "random_under", "--set", "ratio=0.5", "-o", "out.csv")
    kept = read("out.csv").drop(columns="autoimb_origin")
    pd.testing.assert_frame_equal(kept, customers[customers.id.isin(kept.id)].reset_index(drop=True))
    assert kept.label.value_counts().to_dict() == {"stayed": 100, "left": 50, "": 1, "?": 1}
    assert re.search(r"stayed +248 +148 +0 +100\nleft +50 +0 +0 +50", done.stdout)


def test_identical_rows_are_all_original_and_are_thinned_evenly(resampled):
    frame = pd.DataFrame({"id": range(440), "x": np.arange(440) % 2, "y": [0] * 400 + [1] * 40})
    frame.to_csv("in.csv", index=False)
    kept, new = resampled("smote")
    assert (len(kept), len(new)) == (440, 360)
    kept, new = resampled("random_under")
    assert (kept.id.nunique(), len(new)) == (80, 0)
    assert 150 < kept.id[kept.y == "0"].astype(int).mean() < 250


def test_the_output_reads_back_as_the_same_dataset_and_resamples_the_same(customers, resampled):
    resampled("smote")
    assert make_dataset(read_table("out.csv")).digest == make_dataset(read_table("in.csv")).digest
    first = Path("out.csv").rename("first.csv")
    resampled("smote", file=first)
    assert Path("out.csv").read_bytes() == first.read_bytes()


def test_the_files_dialect_is_kept_and_typed_files_give_the_same_values(resampled, examples):
    frame = pd.read_csv(examples / "thyroid.csv")
    frame.to_csv("in.csv", index=False, sep=";", decimal=",")
    frame.to_parquet("in.parquet")
    _, plain = resampled("smote", file=examples / "thyroid.csv")
    _, european = resampled("smote", sep=";")
    pd.testing.assert_frame_equal(european, plain.apply(lambda column: column.str.replace(".", ",")))
    pd.testing.assert_frame_equal(resampled("smote", file="in.parquet")[1], plain)


def test_merged_and_many_classes_get_real_labels(resampled):
    labels = np.repeat(["a", "b", "c"], [60, 10, 8])
    x = np.random.default_rng(0).normal(np.repeat([0, 20, 40], [60, 10, 8])).round(2)
    pd.DataFrame({"x": x, "label": labels}).to_csv("in.csv", index=False)
    for options, count in ((["--positive", "b", "--positive", "c"], 42), (["--plot", "p.svg"], 102)):
        _, new = resampled("smote", *options)
        assert len(new) == count
        assert list(new.label) == list(np.where(new.x.astype(float) < 30, "b", "c"))


def test_formulas_stay_text_in_the_file_and_the_picture(resampled):
    x = np.random.default_rng(0).normal(size=(40, 2)).round(2)
    frame = pd.DataFrame(x, columns=[r"$\oops$", "=A1"]).assign(label=["_ok"] * 30 + ["=1+1"] * 10)
    frame.to_csv("in.csv", index=False)
    _, new = resampled("bmrm", "--plot", "p.png")
    assert (new.columns[1], set(new.label)) == ("'=A1", {"'=1+1"})
    assert imread("p.png").std() > 0


def test_the_picture_marks_the_boundary_of_the_worked_example():
    frame = pd.DataFrame({"x": [0, 1, 3, 7, 15, 16.5], "y": [0, 1, 0, 1, 0, 1]})
    dataset = make_dataset(table_from(frame))
    change = Resampling(dataset, load_registry().method("bmrm"), {"k": 2, "sigma": 0.2}).change()
    assert list(change.boundary) == [False, True, False, True, False, True]
    assert change.points[:6, 0] == pytest.approx(frame.x)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "./in.csv"], "never overwritten"),
        (["-o", "out.xlsx"], "writes CSV"),
        (["-o", "absent/out.csv"], "no folder"),
        (["-o", "."], "is a folder"),
        (["--plot", "p.txt"], ".png"),
        (["--set", "k=0"], "1 to 15"),
        (["--set", "q=1"], "it has k, ratio"),
        (["--method", "easy_ensemble"], "no sampler"),
        (["--target", "nothing"], "no column"),
    ],
)
def test_a_wrong_call_exits_2_and_writes_nothing(customers, cli, options, message):
    done = cli("resample", "in.csv", "--method", "smote", "-o", "out.csv", *options)
    assert done.exit_code == 2
    assert message in done.stderr
    assert [path.name for path in Path().iterdir()] == ["in.csv"]
    assert read("in.csv").equals(customers)


def test_naming_the_larger_class_still_grows_the_smaller(cli, examples):
    for label in ("positive", "negative"):
        cli(
            "resample", examples / "ecoli.csv", "--method", "smote", "--positive", label, "-o", f"{label}.csv"
        )
    assert Path("positive.csv").read_text() == Path("negative.csv").read_text()


@pytest.mark.slow
def test_a_thinned_file_can_be_resampled_again_but_not_scored(customers, resampled, cli):
    kept, _ = resampled("random_under")
    Path("out.csv").rename("thin.csv")
    assert len(resampled("none", file="thin.csv")[0]) == len(kept)
    for command in (["tune", "--trials", 1, "--jobs", 0], ["compare", "--methods", "none", "--repeats", 1]):
        refused = cli(*command, "thin.csv", "--no-tracking")
        assert is_refused(refused)
        assert cli(*command, "thin.csv", "--no-tracking", "--drop", "autoimb_origin").exit_code == 0


@pytest.mark.slow
def test_a_run_that_was_made_on_a_thinned_file_is_still_rebuilt(customers, resampled, cli):
    resampled("random_under")
    cli("tune", "out.csv", "--drop", "autoimb_origin", "--out", "run", *QUICK)
    # Format 1 needed no --drop for that.
    header = json.loads(Path("run/run.json").read_text())
    header["options"]["drop"] = []
    Path("run/run.json").write_text(json.dumps(header))
    assert cli("rebuild", "run", "out.csv", "--jobs", 0).exit_code == 0


@pytest.mark.parametrize("places", [2, 6, 7, 9])
def test_new_numbers_have_no_more_decimals_than_their_column(blobs, resampled, places):
    X, y = blobs()
    X.assign(x0=[f"{value / 7:.{places}f}" for value in X.x0], label=y).to_csv("in.csv", index=False)
    values = resampled("smote")[1].x0.map(float).to_numpy()
    assert np.array_equal(values.round(places), values)
    assert not np.array_equal(values.round(places - 1), values)


@pytest.fixture
def overlapping(blobs):
    X, y = blobs(shift=1.0)
    X.assign(label=y).to_csv("in.csv", index=False)


def is_refused(done):
    return done.exit_code == 2 and "give the original file" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("method", [["bmrm", "--set", "sigma=0.05"], ["smote_enn"]], ids=["bmrm", "enn"])
def test_synthetic_rows_do_not_hide_that_real_ones_were_removed(overlapping, resampled, one_trial, method):
    kept, new = resampled(*method)
    assert len(kept) < 300
    assert len(new) > 0
    assert is_refused(one_trial("out.csv"))
    assert one_trial("out.csv", "--drop", "autoimb_origin").exit_code == 0


@pytest.mark.parametrize(
    "first", [["random_under", "--set", "ratio=0.5"], ["smote_enn"]], ids=["thinned", "both"]
)
def test_oversampling_a_thinned_file_does_not_make_it_whole(overlapping, resampled, one_trial, first):
    resampled(*first)
    resampled("smote", file=Path("out.csv").rename("thin.csv"))
    assert is_refused(one_trial("out.csv"))


@pytest.mark.slow
def test_a_run_on_an_oversampled_file_is_not_refitted_to_a_thinned_one(
    overlapping, resampled, one_trial, cli
):
    resampled("smote")
    Path("out.csv").rename("grown.csv")
    assert one_trial("grown.csv", "--out", "run").exit_code == 0
    quick = "--jobs", 0, "--no-tracking"
    assert cli("refit", "run", "grown.csv", *quick).exit_code == 0
    for method in ("smote_enn", "random_under"):
        resampled(method)
        assert is_refused(cli("refit", "run", "out.csv", *quick))


def test_an_unmarked_file_whose_rare_class_outgrew_the_other_was_thinned(overlapping, resampled, one_trial):
    resampled("smote_enn")
    read("out.csv").replace("kept", "original").to_csv("older.csv", index=False)
    assert is_refused(one_trial("older.csv"))
