"""Wraps model.skops as an MLflow model: no pickled code and no rows of the table."""

import hashlib
import re
import tempfile
import zipfile
from collections.abc import Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

from mlflow import pyfunc
from mlflow.entities import LoggedModelOutput
from mlflow.models import Model, ModelSignature
from mlflow.types import ColSpec, Schema
from mlflow.types.schema import AnyType

from autoimb.output.tracking import entries
from autoimb.output.tracking.store import Store

_NAME = "model"
_FILE_TAG = "autoimb.model_hash"


def log_model(store: Store, run_id: str, file: Path, result: Mapping[str, Any]) -> None:
    """Logs the file unless it is the run's newest model. Earlier ones stay: they may be registered."""
    client = store.client
    with file.open("rb") as stream:
        digest = hashlib.file_digest(stream, "sha256").hexdigest()
    newest = client.search_logged_models([store.experiment_id], f"source_run_id = '{run_id}'", max_results=1)
    if newest and newest[0].tags.get(_FILE_TAG) == digest:
        logged = newest[0]
        if logged.status == "READY":
            return
    else:
        params = entries.texts(result["best"])
        logged = client.create_logged_model(store.experiment_id, _NAME, run_id, {_FILE_TAG: digest}, params)
        client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
    with tempfile.TemporaryDirectory() as folder:
        model = Model(logged.artifact_location, run_id, model_uuid=logged.model_id, model_id=logged.model_id)
        client.log_model_artifacts(logged.model_id, str(_save(Path(folder), model, file, result)))
    client.finalize_logged_model(logged.model_id, "READY")


def rehearse(header: Mapping[str, Any]) -> None:
    """Packs an empty model during the search, so that MLflow's late imports are done when time is short."""
    with tempfile.TemporaryDirectory() as folder:
        empty = Path(folder, "model.skops")
        empty.touch()
        _save(Path(folder), Model(), empty, header)


def _save(folder: Path, model: Model, file: Path, run: Mapping[str, Any]) -> Path:
    path = folder / _NAME
    model.signature = _signature(run["data"])
    pyfunc.save_model(
        str(path),
        loader_module="autoimb.output.tracking.served",
        data_path=str(file),
        code_paths=[str(_zip_package(folder / "autoimb.zip"))],
        pip_requirements=_requirements(run.get("versions", {})),
        mlflow_model=model,
    )
    # MLflow puts this path on sys.path, and Python imports from a zip: one upload, not one per module.
    model.flavors[pyfunc.FLAVOR_NAME][pyfunc.CODE] = "code/autoimb.zip"
    model.save(str(path / "MLmodel"))
    return path


def _signature(data: Mapping[str, Any]) -> ModelSignature:
    """Columns of any type: MLflow's `long` refuses a missing cell, and its `double` a whole number."""
    inputs = [ColSpec(AnyType(), name) for name in (*data["numeric"], *data["categorical"])]
    classes = data["classes"]
    shares = ["probability"] if len(classes) == 2 else [f"probability_{label}" for label in classes]
    outputs = [ColSpec(AnyType(), "prediction"), *(ColSpec("double", name) for name in shares)]
    return ModelSignature(Schema([*inputs]), Schema([*outputs]))


def _zip_package(target: Path) -> Path:
    """The model carries autoimb, as a requirement of that name could fetch someone else's package."""
    package = Path(__file__).parents[2]
    version = metadata.version("autoimb")
    with zipfile.ZipFile(target, "w", strict_timestamps=False) as archive:
        for file in sorted(package.rglob("*")):
            if "__pycache__" not in file.parts:
                archive.write(file, file.relative_to(package.parent))
        archive.writestr(f"autoimb-{version}.dist-info/METADATA", f"Name: autoimb\nVersion: {version}\n")
    return target


def _requirements(fitted_with: Mapping[str, str]) -> list[str]:
    """autoimb's own dependencies, at the versions that fitted the model where the run recorded them."""
    needed = [line for line in metadata.requires("autoimb") or () if ";" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in needed]
    return [f"{name}=={fitted_with.get(name) or metadata.version(name)}" for name in names]
