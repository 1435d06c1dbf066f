import io
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb import load
from autoimb.drift.watch import Watch
from autoimb.output import predictions
from autoimb.output.predictions import Predictions
from autoimb.read import delimited, typed
from autoimb.read.inputs import Input


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    rare = np.arange(200) % 5 == 0
    return pd.DataFrame(
        {
            "x": (rng.normal(size=200) + 2 * rare).round(2),
            "city": rng.choice(["Köln", "Paris"], 200),
            "class": np.where(rare, "Yes", "No"),
        }
    )


@pytest.fixture(scope="module")
def run(frame, cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    frame.to_csv(folder / "train.csv", index=False)
    quick = ["--trials", 1, "--jobs", 1, "--methods", "none", "--classifiers", "logistic", "--no-tracking"]
    result = cli("tune", folder / "train.csv", *quick, "--out", folder / "run")
    assert result.exit_code == 0, result.output
    return folder / "run"


@pytest.fixture(scope="module")
def model(run):
    return load(run)


@pytest.fixture(autouse=True)
def _new_rows(frame, _own_folder):
    frame.to_csv("new.csv", index=False)


def printed(result, **options):
    assert result.exit_code == 0, result.output
    return pd.read_csv(io.StringIO(result.stdout), **options)


def test_prints_the_input_then_the_predictions(cli, run, model, frame):
    result = cli("predict", run, "new.csv")
    out = printed(result)
    assert list(out) == [*frame, "prediction", "probability"]
    assert out[list(frame)].equals(frame)
    assert out.probability.to_numpy() == pytest.approx(model.predict_proba(frame)[:, 1])
    assert (out.prediction == frame["class"]).mean() > 0.75
    assert "200 rows" in result.stderr


def test_another_dialect_and_column_order_give_the_same_predictions(cli, run, model, frame):
    other = frame[["city", "x"]].assign(prediction="old")
    other.to_csv("other.csv", sep=";", decimal=",", index=False, encoding="utf-16")
    result = cli("predict", run, "other.csv", "-o", "out.csv")
    assert (result.exit_code, result.stdout) == (0, "")
    out = pd.read_csv("out.csv", sep=";", decimal=",")
    assert list(out) == ["city", "x", "input_prediction", "prediction", "probability"]
    assert out.probability.to_numpy() == pytest.approx(model.predict_proba(frame)[:, 1])


def test_threshold(cli, run):
    out = printed(cli("predict", run, "new.csv", "--threshold", 0.8))
    assert out.prediction.eq("Yes").equals(out.probability >= 0.8)
    refused = cli("predict", run, "new.csv", "--threshold", 80)
    assert (refused.exit_code, refused.stdout) == (2, "")


def test_a_file_without_rows_gives_a_header(cli, run):
    Path("new.csv").write_text("x,city\n")
    assert cli("predict", run, "new.csv").stdout == "x,city,prediction,probability\n"


@pytest.mark.parametrize("name", ["new.csv", "new.parquet"])
def test_rows_are_written_before_the_file_is_read_through(name, model, frame, monkeypatch):
    frame.to_parquet("new.parquet")

    def parts():
        return Input.of(name).parts(model.schema.expected())

    whole = io.BytesIO()
    parted = io.BytesIO()
    Predictions(model, Watch(model.schema, model.profile, None)).write_csv(parts(), whole)
    monkeypatch.setattr(delimited, "PART_LENGTH", 500)
    monkeypatch.setattr(typed, "_BATCH_CELLS", 1)
    # With more cores it reads one part ahead for each.
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    written_before = []

    predict = type(model).scored

    def watched(self, part):
        written_before.append(parted.tell())
        return predict(self, part)

    monkeypatch.setattr(type(model), "scored", watched)
    Predictions(model, Watch(model.schema, model.profile, None)).write_csv(parts(), parted)
    assert len(set(written_before)) == len(written_before) > 1
    tables = [pd.read_csv(io.BytesIO(file.getvalue())) for file in (whole, parted)]
    pd.testing.assert_frame_equal(*tables)


@pytest.mark.parametrize("top", [1, 7, 1000])
def test_top_gives_the_likeliest_rows_in_order_and_never_holds_many_more(cli, run, monkeypatch, top):
    every = printed(cli("predict", run, "new.csv", "--reasons", 2))
    monkeypatch.setattr(delimited, "PART_LENGTH", 300)
    held = []
    join = predictions.stacked

    def counted(parts):
        held.append(sum(map(len, parts)))
        return join(parts)

    monkeypatch.setattr(predictions, "stacked", counted)
    found = printed(cli("predict", run, "new.csv", "--top", top, "--reasons", 2))
    expected = every.sort_values("probability", ascending=False, kind="stable", ignore_index=True)[:top]
    assert found.to_csv(float_format="%.9g") == expected.to_csv(float_format="%.9g")
    assert found.reason_1[0] == f"x={every.x.max():.4g}"
    assert max(held) < top + 40


def test_a_reason_stays_text_in_a_spreadsheet(cli, frame):
    frame.rename(columns={"x": "=cmd()"}).to_csv("t.csv", index=False)
    cli("tune", "t.csv", "--trials", 1, "--jobs", 0, "--no-tracking", "--out", "run")
    assert (
        printed(cli("predict", "run", "t.csv", "--top", 1, "--reasons", 1)).reason_1[0].startswith("'=cmd()=")
    )


def test_a_late_bad_cell_leaves_the_old_output_alone(cli, run, monkeypatch):
    monkeypatch.setattr(delimited, "PART_LENGTH", 500)
    Path("new.csv").write_bytes(Path("new.csv").read_bytes() + b"1.o,Paris,No\n")
    Path("out.csv").write_text("old")
    result = cli("predict", run, "new.csv", "-o", "out.csv")
    assert result.exit_code == 2
    assert "'x' has '1.o' on line 202" in result.stderr
    assert Path("out.csv").read_text() == "old"
    assert sorted(path.name for path in Path().iterdir()) == ["new.csv", "out.csv"]


def test_nothing_that_it_reads_is_overwritten(cli, run):
    Path("link.csv").symlink_to("new.csv")
    kept = [Path("new.csv"), run / "model.skops"]
    before = [path.read_bytes() for path in kept]
    for out in (*kept, "link.csv", ".", "absent/out.csv", "out.xlsx"):
        assert cli("predict", run, "new.csv", "-o", out).exit_code == 2
    assert [path.read_bytes() for path in kept] == before


@pytest.mark.slow
def test_a_closed_pipe_is_no_error(run, frame):
    pd.concat([frame] * 50).to_csv("new.csv", index=False)
    call = [sys.executable, "-m", "autoimb", "predict", str(run), "new.csv"]
    with subprocess.Popen(call, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"x,city,class,prediction,probability\n"
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_the_output_keeps_its_mode(cli, run):
    Path("out.csv").touch(0o600)
    assert cli("predict", run, "new.csv", "-o", "out.csv").exit_code == 0
    assert Path("out.csv").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    "labels", [("0", "1"), ("-1", "+1"), ("0.0", "1.0"), ("FALSE", "TRUE"), ("-ve", "+ve"), ("0", "1", "2")]
)
def test_labels_equal_the_users_own_in_python_and_keep_their_spelling_in_a_file(cli, blobs, labels):
    X, y = blobs((100, 30, 20)[: len(labels)], shift=12)
    X.assign(label=np.array(labels)[y]).to_csv("t.csv", index=False)
    cli("tune", "t.csv", "--trials", 1, "--jobs", 0, "--no-tracking", "--out", "own")
    assert (load("own").predict(X) == pd.read_csv("t.csv")["label"]).all()
    out = printed(cli("predict", "own", "t.csv"), dtype=str)
    assert out.prediction.tolist() == out.label.tolist() == [labels[c] for c in y]


@pytest.mark.parametrize("kind", [str, int, bool])
def test_labels_keep_the_type_that_parquet_declares(cli, blobs, kind):
    X, y = blobs(shift=12)
    X.assign(label=y.astype(kind)).to_parquet("t.parquet")
    cli("tune", "t.parquet", "--trials", 1, "--jobs", 0, "--no-tracking", "--out", "own")
    assert [(label, type(label)) for label in load("own").classes] == [(kind(0), kind), (kind(1), kind)]


@pytest.mark.parametrize(
    "names",
    [
        {"x": "probability"},
        {"city": "reason_1", "x": "prediction"},
        {"x": "probability", "city": "input_probability"},
        {"class": "prediction"},
    ],
)
def test_a_file_that_predict_wrote_is_read_by_the_users_own_columns(cli, one_trial, frame, names):
    frame.rename(columns=names).to_csv("0.csv", index=False)
    one_trial("0.csv", "--target", names.get("class", "class"), "--out", "own")
    for turn in range(3):
        assert cli("predict", "own", f"{turn}.csv", "--reasons", 1, "-o", f"{turn + 1}.csv").exit_code == 0
    given, first, last = (pd.read_csv(f"{turn}.csv") for turn in (0, 1, 3))
    assert last.iloc[:, -3:].equals(first.iloc[:, -3:])
    assert last.iloc[:, :3].equals(first.iloc[:, :3])
    model = load("own")
    assert model.evaluate(last) == model.evaluate(last, first.columns[2]) == model.evaluate(given)
