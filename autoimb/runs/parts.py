"""autoimb's own values in a zip archive, as JSON and arrays. `records.PARTS` says what is kept of each."""

import io
import json
from collections.abc import Callable
from typing import Any
from zipfile import ZipFile

import numpy as np

from autoimb.features.codes import Code
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.features.text import PlainWords, Terms
from autoimb.folds.sample import Validation
from autoimb.methods import stored
from autoimb.model.cautious import Cautious
from autoimb.model.fingerprint import Fingerprint
from autoimb.model.model import Model
from autoimb.model.profile import Profile
from autoimb.plugin.calls import is_classifier
from autoimb.plugin.kinds import BUILT_IN
from autoimb.runs.records import PARTS, plain
from autoimb.schema.schema import Schema
from autoimb.scoring.decision import Decision
from autoimb.search.fitting import FoldModel
from autoimb.selection.evidence import Choice, Evidence, Unseen, Votes

Fields = dict[str, Any]
_OURS = (
    Model,
    Cautious,
    Profile,
    Fingerprint,
    Schema,
    Decision,
    FoldModel,
    Features,
    Code,
    Terms,
    PlainWords,
    Encoder,
)
_EVIDENCE = (Evidence, Validation, Choice, Votes, Unseen)
_CLASSES = {kind.__name__: kind for kind in (*_OURS, *_EVIDENCE)} | {n: getattr(stored, n) for n in BUILT_IN}


class Spelt:
    """A value taken apart. `foreign` has the classifiers of plugins, which the caller must store."""

    def __init__(self, value: Any) -> None:
        self.foreign, self._arrays, self._shared = list[Any](), list[Any](), list[Features]()
        self._text = json.dumps(value, default=self._spelt)

    def write(self, archive: ZipFile, name: str) -> None:
        archive.writestr(name, self._text)
        for number, array in enumerate(self._arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)

    def _spelt(self, part: Any) -> Any:
        if isinstance(part, Features):
            if part in self._shared:
                return {"part": "same features", "number": self._shared.index(part)}
            self._shared.append(part)
        kind = "Model" if isinstance(part, Model) else type(part).__name__
        if kind == "Model" or _CLASSES.get(kind) is type(part):
            return {"part": kind} | {name: getattr(part, name) for name in PARTS[kind].split()}
        if not (isinstance(part, np.ndarray) or is_classifier(part)):
            return plain(part)
        kind, kept = ("array", self._arrays) if isinstance(part, np.ndarray) else ("foreign", self.foreign)
        kept.append(part)
        return {"part": kind, "number": len(kept) - 1}


def read_parts(
    archive: ZipFile, name: str, migrated: Callable[[Fields], Fields], foreign: Callable[[], list[Any]]
) -> Any:
    """`migrated` gives a stored part the fields of today's format."""
    shared: list[Features] = []

    def built(part: Fields) -> Any:
        if part["part"] == "array":
            return np.load(io.BytesIO(archive.read(f"arrays/{part['number']}.npy")), allow_pickle=False)
        if part["part"] == "foreign":
            return foreign()[part["number"]]
        if part["part"] == "same features":
            return shared[part["number"]]
        fields = migrated(part)
        found = _CLASSES[part["part"]](**{name: fields[name] for name in PARTS[part["part"]].split()})
        if isinstance(found, Features):
            shared.append(found)
        return found

    return json.loads(archive.read(name), object_hook=built)
