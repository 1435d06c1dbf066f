"""The folds that a comparison has scored so far, so that a long one can be continued."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from autoimb.errors import InputError
from autoimb.files import writing

JOURNAL = "journal.jsonl"


@dataclass(frozen=True, kw_only=True)
class FoldScore:
    """One entrant on the validation rows of one fold."""

    confusion: list[list[float]]
    areas: dict[str, float]
    """Under the ROC and the precision-recall curve. A fold with only one class has none."""
    params: dict[str, Any]
    """The method's, as they were given, left at their defaults or tuned."""


_LINE = TypeAdapter(dict[str, FoldScore])


class Journal:
    """A score's key stands for all that it depends on, so one of other code or other rows is never found."""

    def __init__(self, make_folder: Callable[[], Path] | None = None) -> None:
        """The folder is made with the first score, and without one nothing is written."""
        self.scores: dict[str, FoldScore] = {}
        self._make_folder = make_folder

    @classmethod
    def resumed(cls, folder: Path) -> Self:
        journal = cls(lambda: folder)
        file = folder / JOURNAL
        whole_lines = file.read_bytes().split(b"\n")[:-1]
        try:
            for line in whole_lines:
                journal.scores |= _LINE.validate_json(line)
        except ValidationError:
            raise InputError(f"{file} is damaged; restore it, or start again in a new folder.") from None
        with writing(file), file.open("ab") as lines:
            # A line that a kill left torn is cut off.
            lines.truncate(sum(len(line) + 1 for line in whole_lines))
        return journal

    @cached_property
    def folder(self) -> Path:
        assert self._make_folder
        folder = self._make_folder()
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        return folder

    def add(self, scores: Mapping[str, FoldScore]) -> None:
        self.scores |= scores
        if scores and self._make_folder:
            file = self.folder / JOURNAL
            with writing(file), file.open("ab") as lines:
                lines.write(_LINE.dump_json(dict(scores)) + b"\n")
