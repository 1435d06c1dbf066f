"""The events of the files that `predict` and `evaluate` replay."""

from collections.abc import Sequence
from pathlib import Path

from autoimb.history.events import Events
from autoimb.model.model import Model
from autoimb.read.files import read_parts
from autoimb.read.layout import Dialect


def earlier_events(model: Model, files: Sequence[Path], dialect: Dialect) -> list[Events]:
    """Of --history."""
    expected = model.schema.expected()
    return [model.require_history().earlier(read_parts(file, dialect, expected)) for file in files]


def file_events(model: Model, file: Path, dialect: Dialect) -> Events:
    """Of the file to be scored. It is read once more for that, since its rows may be in any order."""
    return model.require_history().events(read_parts(file, dialect, model.schema.expected()))
