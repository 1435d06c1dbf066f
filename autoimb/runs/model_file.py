"""The model file: a zip archive of autoimb's own parts, in which skops stores what a plugin fitted."""

import json
import warnings
from dataclasses import replace
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np

from autoimb.errors import InputError
from autoimb.model.model import Model, fold_probabilities
from autoimb.model.privacy import holds_rows
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.runs import format1, format2, format3, format4
from autoimb.runs.parts import Spelt, read_parts
from autoimb.runs.records import FORMAT, require_format

_ABOUT, _PARTS = "autoimb.json", "model.json"


def save_model(model: Model, file: Path) -> None:
    spelt = Spelt([model, _probe(model)])
    about = {"format": FORMAT, "scikit-learn": version("scikit-learn"), "holds_rows": holds_rows(model)}
    if spelt.foreign:
        import skops.io

        skops.io.dump({"foreign": spelt.foreign}, file, compression=ZIP_DEFLATED, compresslevel=1)
    with ZipFile(file, "a" if spelt.foreign else "w", ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr(_ABOUT, json.dumps(about))
        spelt.write(archive, _PARTS)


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
            return format3.migrate(format1.migrate(about, content))
        model, probe = _read(file, plugins, about["format"])
        if not np.allclose(_probe(model), probe, atol=1e-6):
            raise ValueError("its scores have changed")
        return model
    except InputError:
        raise
    except Exception as error:
        remedy = "`autoimb rebuild RUN_DIR FILE` fits it again without a search"
        raise InputError(f"{file} {trouble} ({error}); {remedy}.") from error


def _read(file: Path, plugins: Plugins, found: int) -> tuple[Model, Any]:
    steps = (format2, format3)[found - 2 :]
    lacking = dict.fromkeys(name for step in steps for name in step.LACKING) | format4.LACKING
    foreign = cache(lambda: _trusted_content(file.read_bytes(), file, plugins, [])["foreign"])
    with ZipFile(file) as archive:
        model, probe = read_parts(archive, _PARTS, lambda part: lacking | part, foreign)
    for step in steps:
        model = step.migrate(model)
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
    rows = replace(schema.blank(8), numbers=numbers, dates=dates, categories=codes, texts=texts)
    cautious = (fold_probabilities(part.folds, part.decision, rows) for part in model.cautious)
    return np.concatenate([model.by_fold(rows), *cautious])
