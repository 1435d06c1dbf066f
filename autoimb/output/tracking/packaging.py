"""Wraps model.skops as an MLflow model, with no pickled code."""

import hashlib
import re
import tempfile
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from importlib import metadata
from pathlib import Path

from mlflow import pyfunc
from mlflow.entities import LoggedModel, LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, ParamSchema, ParamSpec, Schema
from mlflow.types.schema import AnyType

from autoimb.errors import InputError
from autoimb.output.tracking import entries
from autoimb.output.tracking.store import Store
from autoimb.runs.model_file import about_model, load_model, save_model
from autoimb.runs.records import FORMAT, Result

_FILE_TAG = "autoimb.model_hash"


def log_model(store: Store, run_id: str, file: Path, result: Result, upload_rows: bool) -> bool:
    """Logs the file unless it is the run's newest model. Earlier ones stay: they may be registered.

    False if it was withheld, because it holds training rows and would leave this machine.
    """
    client = store.client
    run_folder = file.parent.resolve()
    digest = hashlib.sha256(file.read_bytes()).hexdigest()
    logged = _already_logged(store, run_id, digest)
    if logged and logged.status == "READY":
        return True
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        file = _in_current_format(file, folder)
        stays_here = re.match(r"file:|/|\w:", client.get_run(run_id).info.artifact_uri)
        may_hold_rows = stays_here or upload_rows
        if not may_hold_rows and about_model(file).get("holds_rows", True):
            return False
        if not logged:
            logged = client.create_logged_model(
                store.experiment_id,
                name="model",
                source_run_id=run_id,
                tags={_FILE_TAG: digest},
                params=entries.texts(vars(result.best)),
            )
            client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, step=0)])
        model = Model(logged.artifact_location, run_id, model_uuid=logged.model_id, model_id=logged.model_id)
        model.signature = _signature(result)
        model.metadata = {"columns": _needed_columns(result)}
        # The server looks there for the run's history. Elsewhere the path would only tell of this machine.
        config = None
        if stays_here and _has_history(result):
            config = {"run_folder": str(run_folder), "folder_id": result.id}
        saved = _save(folder, model, file, result.versions, config)
        client.log_model_artifacts(logged.model_id, str(saved))
    client.finalize_logged_model(logged.model_id, "READY")
    return True


def _already_logged(store: Store, run_id: str, digest: str) -> LoggedModel | None:
    """The run's newest model, if it is of the file with that hash. Its upload may not have finished."""
    query = f"source_run_id = '{run_id}'"
    newest = store.client.search_logged_models([store.experiment_id], query, max_results=1)
    if newest and newest[0].tags.get(_FILE_TAG) == digest:
        return newest[0]
    return None


def _in_current_format(file: Path, folder: Path) -> Path:
    """The file, or a converted copy in the folder, since older formats hold their categories in the clear."""
    # A model that needs a plugin cannot be loaded here, and so stays as it is.
    with suppress(InputError):
        if about_model(file)["format"] < FORMAT:
            converted = folder / file.name
            save_model(load_model(file), converted)
            return converted
    return file


def _has_history(result: Result) -> bool:
    return bool(result.history and result.history.kept)


def _signature(result: Result) -> ModelSignature:
    """Without inputs, or MLflow would drop and convert columns before the model's own schema sees them."""
    data = result.data
    if len(data.class_counts) == 2:
        numbers = ["probability"]
    else:
        numbers = [f"probability_{label}" for label in data.class_counts]
    if data.miss_cost:
        numbers.append("expected_loss")
    outputs = [ColSpec(AnyType(), "prediction"), *(ColSpec("double", name) for name in numbers)]
    params = [ParamSpec("threshold", "double", None), ParamSpec("reasons", "long", 0)]
    if _has_history(result):
        outputs.append(ColSpec("string", "history"))
        params.append(ParamSpec("remember", "boolean", default=False))
    return ModelSignature(outputs=Schema([*outputs]), params=ParamSchema(params))


def _needed_columns(result: Result) -> list[str]:
    data = result.data
    columns = [*data.numeric, *data.categorical, *data.text, data.miss_cost]
    if result.history:
        columns += result.history.columns
    joined = set()
    for join in data.joins:
        joined.update(join.columns)
        if join.kind != "label":
            columns += [*join.keys, join.time]
    return list(dict.fromkeys(column for column in columns if column and column not in joined))


def rehearse() -> None:
    """Packs an empty model during the search, so that MLflow's late imports are done when time is short."""
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "empty")
        empty.touch()
        _save(Path(folder), Model(), empty, {})


def _save(
    folder: Path, model: Model, file: Path, versions: Mapping[str, str], config: dict[str, str] | None = None
) -> Path:
    path = folder / "model"
    pyfunc.save_model(
        str(path),
        loader_module="autoimb.output.tracking.served",
        data_path=str(file),
        code_paths=[str(_zip_package(folder / "autoimb.zip"))],
        pip_requirements=_requirements(versions),
        mlflow_model=model,
        model_config=config,
    )
    # MLflow puts this path on sys.path, and Python imports from a zip: one upload, not one per module.
    model.flavors[pyfunc.FLAVOR_NAME][pyfunc.CODE] = "code/autoimb.zip"
    model.save(str(path / "MLmodel"))
    return path


def _zip_package(target: Path) -> Path:
    """The model carries autoimb, as a requirement of that name could fetch someone else's package."""
    package = Path(__file__).parents[2]
    version = metadata.version("autoimb")
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*")):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(package.parent))
        # A program that loads the model finds this before the installed package's own.
        about = ["Name: autoimb", f"Version: {version}"]
        about += [f"Requires-Dist: {line}" for line in metadata.requires("autoimb") or ()]
        archive.writestr(f"autoimb-{version}.dist-info/METADATA", "\n".join(about) + "\n")
    return target


def _requirements(fitted_with: Mapping[str, str]) -> list[str]:
    """autoimb's own dependencies, at the versions that fitted the model where the run recorded them."""
    pinned = []
    for line in metadata.requires("autoimb") or ():
        # A marker means that it is for an extra, or for one platform.
        if ";" in line:
            continue
        name = re.split(r"[^\w.-]", line)[0]
        version = fitted_with.get(name) or metadata.version(name)
        pinned.append(f"{name}=={version}")
    return pinned
