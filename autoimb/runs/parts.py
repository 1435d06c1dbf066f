"""autoimb's own values in a zip archive, as JSON and arrays. `layout.PARTS` says what is kept of each."""

import io
import json
from collections.abc import Callable
from typing import Any
from zipfile import ZipFile

import numpy as np

from autoimb.drift.fingerprint import Fingerprint
from autoimb.drift.profile import Profile
from autoimb.features.encoder import Encoder
from autoimb.features.features import Features
from autoimb.fitting.fold_model import FoldModel
from autoimb.folds.validation import Validation
from autoimb.history.activity import Activity
from autoimb.history.clock import Clock
from autoimb.history.events import Events
from autoimb.history.history import History
from autoimb.history.holes import Holes
from autoimb.history.outcomes import Outcomes
from autoimb.history.reading import EventReader
from autoimb.joining.columns import SideColumn
from autoimb.joining.keys import KeyPair
from autoimb.joining.lookup import Lookup
from autoimb.joining.summary import Summary, Tracked
from autoimb.joining.timing import TimeColumn, Timing
from autoimb.model.cautious import Cautious
from autoimb.model.model import Model
from autoimb.plugin.block_storage import stored_fields
from autoimb.plugin.blocks import Block
from autoimb.plugin.calls import is_classifier
from autoimb.plugin.kinds import SCORERS
from autoimb.runs.layout import PARTS
from autoimb.runs.records import plain
from autoimb.schema.joins import Matches
from autoimb.schema.schema import Schema
from autoimb.scorers import fitted
from autoimb.scoring.audit import Membership
from autoimb.scoring.decision import Decision
from autoimb.selection.evidence import Evidence, StoredRecipe, Unseen, Votes

Part = dict[str, Any]
"""Its fields, and under `part` what it is."""

_OF_MODEL = (Model, Cautious, Profile, Fingerprint, Schema, Decision, FoldModel, Features, Encoder)
_OF_HISTORY = (History, EventReader, Clock, Activity, Outcomes, Holes, Events)
_OF_EVIDENCE = (Evidence, Validation, StoredRecipe, Votes, Unseen, Membership)
_OF_JOINS = (Lookup, Summary, Matches, KeyPair, Timing, TimeColumn, SideColumn, Tracked)
_SCORERS = tuple(getattr(fitted, name) for name in SCORERS)
_CLASSES = {kind.__name__: kind for kind in (*_OF_MODEL, *_OF_HISTORY, *_OF_JOINS, *_OF_EVIDENCE, *_SCORERS)}


class ArchiveWriter:
    """Takes a value apart. `foreign` has the classifiers of plugins, which the caller must store."""

    def __init__(self, value: Any) -> None:
        self.foreign: list[Any] = []
        self._arrays: list[Any] = []
        self._features: list[Features] = []
        self._text = json.dumps(value, default=self._as_json)

    def write(self, archive: ZipFile, name: str) -> None:
        archive.writestr(name, self._text)
        for number, array in enumerate(self._arrays):
            with archive.open(f"arrays/{number}.npy", "w", force_zip64=True) as entry:
                np.save(entry, array, allow_pickle=False)

    def _as_json(self, value: Any) -> Any:
        if isinstance(value, Features):
            if value in self._features:
                return {"part": "same features", "number": self._features.index(value)}
            self._features.append(value)
        if isinstance(value, Block):
            return {"part": "Block", "name": value.name, "fields": stored_fields(value)}
        # A subclass of a scorer is a plugin's, but one of Model is the same model with more methods.
        kind = Model if isinstance(value, Model) else type(value)
        if _CLASSES.get(kind.__name__) is kind:
            return {"part": kind.__name__} | {name: getattr(value, name) for name in PARTS[kind.__name__]}
        if isinstance(value, np.ndarray):
            self._arrays.append(value)
            return {"part": "array", "number": len(self._arrays) - 1}
        if is_classifier(value):
            self.foreign.append(value)
            return {"part": "foreign", "number": len(self.foreign) - 1}
        return plain(value)


def built(part: Part) -> Any:
    """The object for one of the `PARTS`, whose own fields have been built already."""
    return _CLASSES[part["part"]](**{name: part[name] for name in PARTS[part["part"]]})


def read_schema(archive: ZipFile, name: str) -> Schema:
    """Of a model, without building its blocks and classifiers, which may no longer load."""
    wanted = {kind.__name__ for kind in (Schema, *_OF_JOINS, *_OF_HISTORY)}
    model, *_ = read_parts(archive, name, lambda part: built(part) if part["part"] in wanted else part)
    schema: Schema = model["schema"]
    return schema


def read_parts(archive: ZipFile, name: str, build: Callable[[Part], Any]) -> Any:
    """`build` makes an object of each part but the arrays, innermost first."""
    features: list[Features] = []

    def from_json(part: Part) -> Any:
        match part.get("part"):
            case None:
                return part
            case "array":
                return np.load(io.BytesIO(archive.read(f"arrays/{part['number']}.npy")), allow_pickle=False)
            case "same features" if features:
                return features[part["number"]]
        found = build(part)
        if isinstance(found, Features):
            features.append(found)
        return found

    return json.loads(archive.read(name), object_hook=from_json)
