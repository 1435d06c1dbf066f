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
from mlflow.entities import LoggedModelOutput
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
    client, digest = store.client, hashlib.sha256(file.read_bytes()).hexdigest()
    newest = client.search_logged_models([store.experiment_id], f"source_run_id = '{run_id}'", max_results=1)
    logged = newest[0] if newest and newest[0].tags.get(_FILE_TAG) == digest else None
    if logged and logged.status == "READY":
        return True
    with tempfile.TemporaryDirectory() as folder:
        # An older format holds its categories in the clear. One that needs a plugin cannot be converted here.
        with suppress(InputError):
            if about_model(file)["format"] < FORMAT:
                save_model(load_model(file), converted := Path(folder, file.name))
                file = converted
        local = re.match(r"file:|/|\w:", client.get_run(run_id).info.artifact_uri)
        if not (local or upload_rows) and about_model(file).get("holds_rows", True):
            return False
        if not logged:
            tags, best = {_FILE_TAG: digest}, entries.texts(vars(result.best))
            logged = client.create_logged_model(store.experiment_id, "model", run_id, tags, best)
            client.log_outputs(run_id, [LoggedModelOutput(logged.model_id, 0)])
        model = Model(logged.artifact_location, run_id, model_uuid=logged.model_id, model_id=logged.model_id)
        labels = list(result.data.class_counts)
        shares = ["probability"] if len(labels) == 2 else [f"probability_{label}" for label in labels]
        outputs = [ColSpec(AnyType(), "prediction"), *(ColSpec("double", name) for name in shares)]
        outputs += [ColSpec("double", "expected_loss")] * bool(result.data.miss_cost)
        params = ParamSchema([ParamSpec("threshold", "double", None), ParamSpec("reasons", "long", 0)])
        # Given inputs, MLflow would drop and convert columns before the model's own schema sees them.
        model.signature = ModelSignature(outputs=Schema([*outputs]), params=params)
        needed = [*result.data.numeric, *result.data.categorical, *result.data.text, result.data.miss_cost]
        model.metadata = {"columns": list(dict.fromkeys(filter(None, needed)))}
        client.log_model_artifacts(logged.model_id, str(_save(Path(folder), model, file, result.versions)))
    client.finalize_logged_model(logged.model_id, "READY")
    return True


def rehearse() -> None:
    """Packs an empty model during the search, so that MLflow's late imports are done when time is short."""
    with tempfile.TemporaryDirectory() as folder:
        (empty := Path(folder, "empty")).touch()
        _save(Path(folder), Model(), empty, {})


def _save(folder: Path, model: Model, file: Path, versions: Mapping[str, str]) -> Path:
    path = folder / "model"
    pyfunc.save_model(
        str(path),
        loader_module="autoimb.output.tracking.served",
        data_path=str(file),
        code_paths=[str(_zip_package(folder / "autoimb.zip"))],
        pip_requirements=_requirements(versions),
        mlflow_model=model,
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
        archive.writestr(f"autoimb-{version}.dist-info/METADATA", f"Name: autoimb\nVersion: {version}\n")
    return target


def _requirements(fitted_with: Mapping[str, str]) -> list[str]:
    """autoimb's own dependencies, at the versions that fitted the model where the run recorded them."""
    needed = [line for line in metadata.requires("autoimb") or () if ";" not in line]
    names = [re.split(r"[^\w.-]", line)[0] for line in needed]
    return [f"{name}=={fitted_with.get(name) or metadata.version(name)}" for name in names]
