"""What reaches a local store. The sync runs in this process here, which saves MLflow's import."""

import json
import shutil
import sqlite3
import subprocess
import sys
import zipfile
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname

import pytest

from autoimb.errors import RunError

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]


def start(folder, uri=None):
    from autoimb.output.tracking.store import open_store
    from autoimb.output.tracking.sync import Sync

    news = {}
    store = open_store(uri, "autoimb")
    return Sync(store, folder, lambda **more: news.update(more)), store.client, news


def log(folder, uri=None):
    sync, client, news = start(folder, uri)
    sync.finish()
    return client.get_run(news["run_id"])


def children(client, parent):
    query = f"tags.mlflow.parentRunId = '{parent.info.run_id}'"
    runs = client.search_runs([parent.info.experiment_id], query)
    return sorted(runs, key=lambda run: int(run.data.tags["autoimb.trial"]))


def records(folder):
    lines = (folder / "trials.jsonl").read_text().splitlines()
    return sorted(map(json.loads, lines), key=lambda record: record["number"])


def append(folder, **changes):
    record = {**records(folder)[0], "number": len(records(folder)), **changes}
    with (folder / "trials.jsonl").open("a") as file:
        print(json.dumps(record), file=file)


def local(uri):
    return Path(url2pathname(urlparse(uri).path))


def rewrite(file, change):
    content = json.loads(file.read_text())
    change(content)
    file.write_text(json.dumps(content))


def test_the_parent_has_the_table_the_winner_and_the_estimate(run_copy, local_store):
    parent = log(run_copy)
    result = json.loads((run_copy / "result.json").read_text())
    assert parent.info.status == "FINISHED"
    assert parent.data.params["table"] == "hypothyroid.csv"
    assert parent.data.params["table_hash"] == result["data"]["digest"]
    assert parent.data.params["seed"] == "0"
    assert parent.data.tags["best.method"] == result["best"]["method"]
    assert parent.data.metrics["estimate_g_mean"] == result["estimate"]["g_mean"]["value"]
    assert parent.data.metrics["estimate_g_mean_low"] == result["estimate"]["g_mean"]["low"]
    assert not [key for key in parent.data.metrics if key.startswith("search_")]
    copy = json.loads((local(parent.info.artifact_uri) / "result.json").read_text())
    ids = {"experiment_id": parent.info.experiment_id, "run_id": parent.info.run_id}
    assert copy == {**result, "mlflow": ids}


def test_the_parent_names_each_blocks_provider_and_its_latest_version(run_copy, local_store):
    def use_plugin(file, version):
        origin = {"provider": "geo.py", "version": version}
        rewrite(run_copy / file, lambda record: record["blocks"].update(places=origin))

    use_plugin("run.json", "1")
    rewrite(run_copy / "run.json", lambda header: header["settings"].update(features=["places=maps"]))
    _, _, news = start(run_copy)
    parent = local_store.get_run(news["run_id"]).data
    assert parent.params["features"] == '["places=maps"]'
    assert parent.tags["block.numbers.provider"] == "autoimb"
    assert parent.tags["block.places.provider"] == "geo.py"
    assert parent.tags["block.places.version"] == "1"

    use_plugin("result.json", "2")
    assert log(run_copy).data.tags["block.places.version"] == "2"


def test_no_copy_of_the_table_and_no_pickle_is_logged(run_copy, local_store):
    log(run_copy)
    files = {file.name: file for file in Path("mlruns").rglob("*") if file.is_file()}
    assert set(files) == {
        *("result.json", "report.html", "trials.jsonl", "model.skops", "autoimb.zip"),
        *("MLmodel", "conda.yaml", "python_env.yaml", "requirements.txt"),
    }
    assert files["model.skops"].read_bytes() == (run_copy / "model.skops").read_bytes()
    requirements = files["requirements.txt"].read_text()
    assert "scikit-learn==" in requirements
    assert "autoimb" not in requirements
    with zipfile.ZipFile(files["autoimb.zip"]) as archive:
        assert "autoimb/output/tracking/served.py" in archive.namelist()


def test_trials_sort_by_number_across_methods(run_copy, local_store):
    append(run_copy, method="adasyn", params={"k": 100})
    append(run_copy, method="enn", params={"k": 20})
    parent = log(run_copy)
    for key, values in {
        "k": [record["params"].get("k") for record in records(run_copy)],
        "search_g_mean": [record["metrics"].get("g_mean") for record in records(run_copy)],
    }.items():
        runs = local_store.search_runs([parent.info.experiment_id], order_by=[f"metrics.{key} DESC"])
        expected = sorted((value for value in values if value is not None), reverse=True)
        assert [run.data.metrics[key] for run in runs[: len(expected)]] == expected


def test_bad_keys_and_missing_values_cost_nothing_else(run_copy, local_store):
    metrics = {"recall_>50K": 0.25, "recall_<=50K": 0.5, "a?": 1, "a!": 2, "召回": 3, "../x": 4}
    append(run_copy, metrics={**metrics, "precision": None, "mcc": float("nan")}, params={"/": "x" * 9000})
    append(run_copy, state="failed", score=None, metrics={}, error="boom", classifier=None)
    *_, odd, failed = children(local_store, log(run_copy))
    scores = {key: value for key, value in odd.data.metrics.items() if key not in ("seconds", "search_score")}
    assert sorted(scores.values()) == sorted(metrics.values())
    assert (failed.info.status, failed.data.tags["error"]) == ("FAILED", "boom")


def test_logging_twice_adds_nothing(run_copy, local_store):
    first = log(run_copy)
    second = log(run_copy)
    assert first.info.run_id == second.info.run_id
    assert len(local_store.search_runs([first.info.experiment_id])) == len(records(run_copy)) + 1
    assert len(local_store.search_logged_models([first.info.experiment_id])) == 1
    assert len(local_store.get_metric_history(first.info.run_id, "estimate_g_mean")) == 1


def test_a_resumed_search_goes_on_under_its_parent(run_copy, local_store, monkeypatch):
    first = log(run_copy)
    rewrite(run_copy / "run.json", lambda header: header["settings"].update(trials=9))
    sync, _, _ = start(run_copy)
    append(run_copy)
    with (run_copy / "trials.jsonl").open("a") as file:
        file.write('{"number": 99, "sta')
    sync.follow(until=lambda: False)
    assert local_store.get_run(first.info.run_id).info.status == "RUNNING"
    rewrite(run_copy / "result.json", lambda result: result["best"].update(method="other"))
    rewrite(run_copy / "result.json", lambda result: result["estimate"]["g_mean"].update(value=0.125))
    with zipfile.ZipFile(run_copy / "model.skops", "a") as archive:
        archive.writestr("newer", "")
    sync.finish()
    parent = local_store.get_run(first.info.run_id)
    assert [int(run.data.tags["autoimb.trial"]) for run in children(local_store, parent)] == list(range(9))
    assert (parent.data.params["trials"], parent.data.tags["resumed.trials"]) == ("8", "9")
    assert (parent.data.tags["best.method"], parent.data.metrics["estimate_g_mean"]) == ("other", 0.125)
    from mlflow.artifacts import download_artifacts

    monkeypatch.setenv("MLFLOW_TRACKING_URI", local_store.tracking_uri)
    model = download_artifacts(f"runs:/{parent.info.run_id}/model", dst_path="got")
    assert Path(model, "data", "model.skops").read_bytes() == (run_copy / "model.skops").read_bytes()


def test_a_half_logged_trial_is_completed(run_copy, local_store):
    _, _, news = start(run_copy)
    tags = {"mlflow.parentRunId": news["run_id"], "autoimb.trial": "0"}
    half = local_store.create_run(news["experiment_id"], tags=tags)
    trials = children(local_store, log(run_copy))
    assert len(trials) == len(records(run_copy))
    assert (trials[0].info.run_id, trials[0].info.status) == (half.info.run_id, "FINISHED")
    assert trials[0].data.metrics["search_score"] == records(run_copy)[0]["score"]


def test_an_unfinished_search_is_logged_as_killed(run_copy, local_store):
    (run_copy / "result.json").unlink()
    parent = log(run_copy)
    assert parent.info.status == "KILLED"
    assert len(children(local_store, parent)) == len(records(run_copy))


def test_a_deleted_experiment_stays_deleted_and_the_next_name_is_taken(run_copy, local_store):
    deleted = log(run_copy).info.experiment_id
    local_store.delete_experiment(deleted)
    parent = log(run_copy)
    assert local_store.get_experiment(parent.info.experiment_id).name == "autoimb-2"
    assert local_store.get_experiment(deleted).lifecycle_stage == "deleted"
    assert len(children(local_store, parent)) == len(records(run_copy))


def test_an_experiment_that_appears_meanwhile_is_used(run_copy, local_store, monkeypatch):
    look_up = type(local_store).get_experiment_by_name

    def overtaken(client, name):
        found = look_up(client, name)
        if found is None:
            client.create_experiment(name)
        return found

    monkeypatch.setattr(type(local_store), "get_experiment_by_name", overtaken)
    assert local_store.get_experiment(log(run_copy).info.experiment_id).name == "autoimb"


@pytest.mark.parametrize("name", ["after", "100%25 é #1"])
def test_a_moved_project_keeps_its_artifacts(name, run_copy, empty_store, tmp_path, monkeypatch):
    before = tmp_path / "before"
    after = tmp_path / name
    before.mkdir()
    shutil.copy(empty_store, before)
    monkeypatch.chdir(before)
    old = log(run_copy)
    monkeypatch.chdir(before.rename(after))
    rewrite(run_copy / "run.json", lambda header: header.update(id="another"))
    sync, client, news = start(run_copy)
    sync.finish()
    assert not before.exists()
    # Not through the client's listing, which remembers the old place for as long as this process lives.
    for run_id in (old.info.run_id, news["run_id"]):
        assert (local(client.get_run(run_id).info.artifact_uri) / "report.html").exists()
    models = client.search_logged_models([news["experiment_id"]])
    assert [(local(model.artifact_location) / "MLmodel").exists() for model in models] == [True, True]


def test_a_question_mark_in_the_path_never_leads_to_another_store(run_copy, empty_store, monkeypatch):
    import sqlalchemy

    folder = Path("projects/why? not").absolute()
    folder.mkdir(parents=True)
    shutil.copy(empty_store, folder)
    monkeypatch.chdir(folder)
    if sqlalchemy.__version__.startswith("2.0."):
        with pytest.raises(RunError, match="Rename the folder"):
            log(run_copy)
    else:
        assert (local(log(run_copy).info.artifact_uri) / "report.html").exists()
    assert list(folder.parent.iterdir()) == [folder]


def test_an_old_file_store_is_left_alone(run_copy, local_store):
    old = Path("mlruns/1/meta.yaml")
    old.parent.mkdir(parents=True)
    old.write_text("name: old\n")
    assert len(children(local_store, log(run_copy))) == len(records(run_copy))
    assert list(old.parent.iterdir()) == [old]


def test_a_store_of_another_version_is_not_migrated(run_copy, empty_store):
    shutil.copy(empty_store, "mlflow.db")
    with closing(sqlite3.connect("mlflow.db")) as database, database:
        database.execute("UPDATE alembic_version SET version_num = '451aebb31d03'")
    before = Path("mlflow.db").read_bytes()
    with pytest.raises(RunError, match="mlflow db upgrade"):
        log(run_copy)
    assert Path("mlflow.db").read_bytes() == before


def test_an_interrupted_creation_leaves_no_broken_store(run_copy, monkeypatch):
    import alembic.op

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(alembic.op, "create_table", interrupt)
        with pytest.raises(KeyboardInterrupt):
            log(run_copy)
    assert not list(Path().glob("mlflow.db*"))


def test_importing_the_package_does_not_import_mlflow():
    code = "import sys, autoimb.output.tracking.tracker, autoimb.output.tracking.ui\n"
    code += "print('mlflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


def test_an_evaluation_and_a_saved_threshold_go_to_the_runs_own_experiment(
    cli, run_copy, local_store, examples
):
    from autoimb.output.tracking.registering import register_model

    assert "Logged" in cli("evaluate", run_copy, examples / "hypothyroid.csv", "--experiment", "team").stderr
    ids = json.loads((run_copy / "result.json").read_text())["mlflow"]
    versions = [register_model(None, "thyroid", **ids) for _ in range(2)]
    cli("threshold", run_copy, "--metric", "f-beta:2", "--save")
    cli("evaluate", run_copy, examples / "hypothyroid.csv")
    assert [*versions, register_model(None, "thyroid", **ids)] == [f"models:/thyroid/{n}" for n in (1, 1, 2)]
    assert local_store.get_experiment_by_name("autoimb") is None
    checks = local_store.search_runs([ids["experiment_id"]], "tags.`autoimb.kind` = 'evaluation'")
    assert [run.data.tags["mlflow.parentRunId"] for run in checks] == [ids["run_id"]] * 2
    assert "estimate_f_beta" in local_store.get_run(ids["run_id"]).data.metrics


def test_a_registry_without_latest_versions_gets_each_model_once(run_copy, local_store, monkeypatch):
    """A local registry stands in for Unity Catalog, and gives one version to a page."""
    from mlflow.entities.model_registry import RegisteredModel

    from autoimb.output.tracking.registering import register_model

    client = type(local_store)
    search = client.search_model_versions
    monkeypatch.setattr(client, "get_registered_model", lambda _, name: RegisteredModel(name))
    monkeypatch.setattr(
        client,
        "search_model_versions",
        lambda own, query, page_token: search(own, query, 1, ["version_number ASC"], page_token),
    )
    addresses = []
    for change in ("first", "second"):
        with zipfile.ZipFile(run_copy / "model.skops", "a") as archive:
            archive.writestr(change, "")
        run = log(run_copy).info
        addresses += [register_model(None, "ann's", run.experiment_id, run.run_id) for _ in range(2)]
    assert addresses == [f"models:/ann's/{number}" for number in (1, 1, 2, 2)]


def test_a_model_is_registered_in_the_store_that_is_named(cli, run_copy, empty_store):
    Path("team").mkdir()
    shutil.copy(empty_store, "team/runs.db")
    done = cli("log", run_copy, "--tracking-uri", "sqlite:///team/runs.db", "--register", "fraud")
    assert done.exit_code == 0
    assert "models:/fraud/1" in done.output
    assert not Path("mlflow.db").exists()


@pytest.mark.parametrize("recorded", [True, False], ids=["ids recorded", "ids never written"])
def test_a_run_is_registered_from_the_experiment_that_holds_it(cli, run_copy, local_store, recorded):
    assert cli("log", run_copy, "--experiment", "fraud").exit_code == 0
    ids = json.loads((run_copy / "result.json").read_text())["mlflow"]
    if not recorded:
        rewrite(run_copy / "result.json", lambda result: result.update(mlflow=None))
    assert cli("log", run_copy, "--register", "cards").exit_code == 0
    assert local_store.get_experiment_by_name("autoimb") is None
    assert local_store.get_model_version("cards", "1").run_id == ids["run_id"]


def test_a_resumed_search_stays_in_its_experiment(cli, run_copy, local_store, examples):
    assert cli("log", run_copy, "--experiment", "fraud").exit_code == 0
    ids = json.loads((run_copy / "result.json").read_text())["mlflow"]
    assert (
        cli("tune", examples / "hypothyroid.csv", "--out", run_copy, "--resume", "--jobs", 0).exit_code == 0
    )
    assert local_store.get_experiment_by_name("autoimb") is None
    assert json.loads((run_copy / "result.json").read_text())["mlflow"] == ids
