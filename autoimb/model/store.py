"""The model file: a skops archive with one more entry, which says what it is before anything is loaded."""

import json
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import numpy as np
import sklearn
import skops.io
from sklearn.exceptions import InconsistentVersionWarning
from skops.io.exceptions import UntrustedTypesFoundException

from autoimb.arrays import Floats
from autoimb.data.encode import Encoder
from autoimb.data.schema import Schema
from autoimb.errors import InputError
from autoimb.model.decision import Decision
from autoimb.model.model import Model
from autoimb.model.part import Part
from autoimb.plugin.registry import Registry

FORMAT = 1
"""Of model files and run folders."""

_ABOUT = "autoimb.json"
_REBUILD = "`autoimb rebuild RUN_DIR FILE` fits it again without a search"


def save_model(model: Model, file: Path) -> None:
    content = {
        "members": [[vars(part) | {"encoder": vars(part.encoder)} for part in m] for m in model.members],
        "decision": vars(model.decision),
        "probe": _probe(model),
    }
    skops.io.dump(content, file, compression=ZIP_DEFLATED, compresslevel=1)
    about = {
        "format": FORMAT,
        "scikit-learn": sklearn.__version__,
        "classes": model.classes,
        "schema": model.schema.to_json(),
    }
    with ZipFile(file, "a", ZIP_DEFLATED) as archive:
        archive.writestr(_ABOUT, json.dumps(about, default=plain))


def load_model(file: str | Path, registry: Registry) -> Model:
    with _refusing(f"{file} is damaged or is not an autoimb model"), ZipFile(file) as archive:
        about = json.loads(archive.read(_ABOUT))
        require_format(about["format"], file)
        saved_with = about["scikit-learn"]
    trouble = "is damaged"
    if saved_with != sklearn.__version__:
        trouble = f"was saved with scikit-learn {saved_with} and does not work with {sklearn.__version__}"
    with _refusing(f"{file} {trouble}"):
        content = _content(file, registry.stored_types())
        members = [[Part(**p | {"encoder": Encoder(**p["encoder"])}) for p in m] for m in content["members"]]
        model = Model(
            about["classes"], Schema.from_json(about["schema"]), members, Decision(**content["decision"])
        )
        if not np.allclose(_probe(model), content["probe"], atol=1e-6):
            raise ValueError("its scores have changed")
    return model


def require_format(found: int, path: str | Path) -> None:
    if found > FORMAT:
        raise InputError(
            f"{path} has format {found}, newer than this autoimb reads ({FORMAT}); upgrade autoimb."
        )


def plain(value: Any) -> Any:
    """For `json.dumps(default=...)`: NumPy values as Python's, anything else as text."""
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else str(value)


def _content(file: str | Path, trusted: list[str]) -> Any:
    try:
        with warnings.catch_warnings():
            # The probe settles whether another version matters.
            warnings.simplefilter("ignore", InconsistentVersionWarning)
            return skops.io.load(file, trusted=trusted)
    except UntrustedTypesFoundException:
        strangers = sorted(set(skops.io.get_untrusted_types(file=file)) - set(trusted))
        raise InputError(
            f"{file} holds types outside the trusted list ({', '.join(strangers)}); if they are a plugin's, "
            "install it or pass it with --plugins, and list them in its `stores`."
        ) from None


def _probe(model: Model) -> Floats:
    """Every part's scores on a few made-up rows. A model that loads but behaves differently shows here."""
    parts = [part for member in model.members for part in member]
    rows = [np.sin(np.arange(8 * part.encoder.width) * 1.7).reshape(8, -1) for part in parts]
    return np.array([part.scores(X) for part, X in zip(parts, rows, strict=True)])


@contextmanager
def _refusing(what: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{what} ({error}); {_REBUILD}.") from error
