"""The model file: a skops archive of what a plugin fitted, with autoimb's own parts as JSON and arrays."""

import io
import json
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from autoimb.errors import InputError
from autoimb.features.codes import Code
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.features.text import PlainWords, Terms
from autoimb.methods import stored
from autoimb.model.model import Model
from autoimb.model.privacy import holds_rows
from autoimb.plugin.calls import is_classifier
from autoimb.plugin.kinds import BUILT_IN
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.runs import format1, format2
from autoimb.runs.folder import MODEL, RunFolder
from autoimb.runs.records import FORMAT, MODEL_PARTS, plain, require_format
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision
from autoimb.search.fitting import FoldModel

_ABOUT, _PARTS = "autoimb.json", "model.json"
_OURS = (Model, Schema, Decision, FoldModel, Features, Code, Terms, PlainWords, Encoder)
_CLASSES = {kind.__name__: kind for kind in _OURS} | {name: getattr(stored, name) for name in BUILT_IN}


def load(run_dir: str | Path, plugins: Plugins = ()) -> Model:
    """The model of a run. `plugins` is needed only if the model holds a class from a drop-in plugin."""
    folder = RunFolder(Path(run_dir))
    folder.header()
    if folder.result() is None:
        raise InputError(f"The search in {run_dir} has not finished; continue it with --resume --out.")
    return load_model(folder.path / MODEL, plugins)


def save_model(model: Model, file: Path) -> None:
    import skops.io

    arrays: list[Any] = []
    foreign: list[Any] = []
    shared: list[Features] = []

    def spelt(part: Any) -> Any:
        if isinstance(part, Features):
            if part in shared:
                return {"part": "same features", "number": shared.index(part)}
            shared.append(part)
        if _CLASSES.get(kind := type(part).__name__) is type(part):
            return {"part": kind} | {name: getattr(part, name) for name in MODEL_PARTS[kind].split()}
        if not (isinstance(part, np.ndarray) or is_classifier(part)):
            return plain(part)
        kind, kept = ("array", arrays) if isinstance(part, np.ndarray) else ("foreign", foreign)
        kept.append(part)
        return {"part": kind, "number": len(kept) - 1}

    parts = json.dumps([model, _probe(model)], default=spelt)
    about = {"format": FORMAT, "scikit-learn": version("scikit-learn"), "holds_rows": holds_rows(model)}
    skops.io.dump({"foreign": foreign}, file, compression=ZIP_DEFLATED, compresslevel=1)
    with ZipFile(file, "a", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_ABOUT, json.dumps(about))
        archive.writestr(_PARTS, parts)
        for number, array in enumerate(arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)


def about_model(file: Path) -> dict[str, Any]:
    """What the file says of itself, before anything in it is loaded."""
    with ZipFile(file) as archive:
        about: dict[str, Any] = json.loads(archive.read(_ABOUT))
    require_format(about["format"], file)
    return about


def load_model(file: Path, plugins: Plugins = ()) -> Model:
    trouble = "is damaged or is not an autoimb model"
    try:
        about = about_model(file)
        if about["scikit-learn"] != (ours := version("scikit-learn")):
            trouble = f"was saved with scikit-learn {about['scikit-learn']} and does not work with {ours}"
        if about["format"] == 1:
            content = _trusted_content(format1.rewritten(file), file, plugins, format1.STAND_INS)
            return format1.migrate(about, content)
        model, probe = _read(file, plugins, format2.LACKING if about["format"] == 2 else {})
        model = format2.migrate(model) if about["format"] == 2 else model
        if not np.allclose(_probe(model), probe, atol=1e-6):
            raise ValueError("its scores have changed")
        return model
    except InputError:
        raise
    except Exception as error:
        remedy = "`autoimb rebuild RUN_DIR FILE` fits it again without a search"
        raise InputError(f"{file} {trouble} ({error}); {remedy}.") from error


def _read(file: Path, plugins: Plugins, lacking: dict[str, Any]) -> tuple[Model, Any]:
    foreign: list[Any] = []
    shared: list[Features] = []

    def built(part: dict[str, Any]) -> Any:
        if part["part"] == "array":
            return np.load(io.BytesIO(archive.read(f"arrays/{part['number']}.npy")), allow_pickle=False)
        if part["part"] == "foreign":
            foreign[:] = foreign or _trusted_content(file.read_bytes(), file, plugins, [])["foreign"]
            return foreign[part["number"]]
        if part["part"] == "same features":
            return shared[part["number"]]
        fields = lacking | part
        found = _CLASSES[part["part"]](**{name: fields[name] for name in MODEL_PARTS[part["part"]].split()})
        if isinstance(found, Features):
            shared.append(found)
        return found

    with ZipFile(file) as archive:
        model, probe = json.loads(archive.read(_PARTS), object_hook=built)
    return model, probe


def _trusted_content(data: bytes, file: Path, plugins: Plugins, also: list[str]) -> Any:
    import skops.io

    trusted = [*load_registry(plugins).stored_types(), *also]
    if strangers := sorted(set(skops.io.get_untrusted_types(data=data)) - set(trusted)):
        raise InputError(
            f"{file} holds types outside the trusted list ({', '.join(strangers)}); if they are a plugin's, "
            "install it or pass it with --plugins, and list them in its `stores`."
        )
    # The probe settles whether another version of scikit-learn matters.
    with warnings.catch_warnings(action="ignore"):
        return skops.io.loads(data, trusted=trusted)


def _probe(model: Model) -> Any:
    """Probabilities of a few made-up rows. A model that loads but behaves differently shows here."""
    schema, encoder = model.schema, model.folds[0][0].encoder
    numbers = np.zeros((8, len(schema.numeric) + len(schema.dates)))
    waves = np.sin(np.arange(8 * len(encoder.columns)) * 1.7).reshape(8, len(encoder.columns))
    own = encoder.columns < numbers.shape[1]
    numbers[:, encoder.columns[own]] = (encoder.fill + waves * encoder.spread)[:, own]
    codes = np.tile(np.arange(8)[:, None] % 3, len(schema.categorical))
    texts = np.full((8, len(schema.texts)), "a few words", object)
    numbers, dates = np.split(numbers, [len(schema.numeric)], axis=1)
    return model.by_fold(Rows(numbers, dates, codes, texts, np.ones(8)))
