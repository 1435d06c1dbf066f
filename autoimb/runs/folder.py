"""The run folder. A trial is on disk before the search builds on it, and every other file appears whole."""

import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, fields
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import filelock
import numpy as np

from autoimb.errors import InputError, RunError
from autoimb.files import atomic, writing
from autoimb.fitting.strategy import Strategy
from autoimb.model.model import Model
from autoimb.runs.migrations.format4 import evidence_part
from autoimb.runs.model_file import save_model
from autoimb.runs.parts import ArchiveWriter, read_parts
from autoimb.runs.records import Header, MetricRecord, Refit, Result, TrialRecord, dumps, loads
from autoimb.search.trial import Trial
from autoimb.selection.evidence import Evidence

HEADER = "run.json"
TRIALS = "trials.jsonl"
MODEL = "model.skops"
REPORT = "report.html"
RESULT = "result.json"
EVIDENCE = "evidence.zip"
HISTORY = "history.sqlite"
_OBJECTIVE = "threshold_metric.json"
_OUTCOME = (MODEL, EVIDENCE, REPORT, RESULT)
"""The files that are replaced together, in the order in which they are written."""
_OF_STRATEGY = [field.name for field in fields(Strategy)]
_OF_TRIAL = [field.name for field in fields(TrialRecord) if field.name not in (*_OF_STRATEGY, "level")]


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def started(self) -> bool:
        return (self.path / HEADER).exists()

    def require_unused(self) -> None:
        if self.started:
            if self.header().refit:
                raise InputError(f"{self.path} already holds a refit; change --out.")
            raise InputError(f"{self.path} already holds a run; continue it with --resume, or change --out.")
        if self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise InputError(f"{self.path} exists and is not an empty folder; give another --out.")

    def require_free_for(self, refit: Refit) -> None:
        """A refit may take an unused folder, or the one in which it was stopped before."""
        if not self.started:
            self.require_unused()
        elif dumps(self.header().refit) != dumps(refit) or self.result():
            raise InputError(f"{self.path} already holds a run, which is never overwritten; change --out.")

    @contextmanager
    def locked(self, needed_bytes: int = 0) -> Iterator[None]:
        """Makes the folder if need be, and keeps other searches out of it."""
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            if (free := shutil.disk_usage(self.path).free) < needed_bytes:
                raise RunError(
                    f"The disk of {self.path} has {free / 2**20:.1f} MiB free and this run needs about "
                    f"{needed_bytes / 2**20:.0f}; free some space or give another --out."
                )
            try:
                lock = filelock.FileLock(self.path / ".lock").acquire(blocking=False)
            except filelock.Timeout:
                raise InputError(f"Another search is running in {self.path}; wait for it.") from None
        with lock:
            yield

    def header(self) -> Header:
        if not self.started:
            raise InputError(f"{self.path} is not a run folder; give the folder that `autoimb tune` printed.")
        with self._reading(HEADER) as file:
            return loads(Header, file.read_bytes(), self.path)

    def result(self) -> Result | None:
        """None until the first search in the folder has ended."""
        self._move_into_place()
        with self._reading(RESULT) as file:
            return loads(Result, file.read_bytes(), self.path) if file.exists() else None

    def finished(self) -> Result:
        header = self.header()
        if result := self.result():
            return result
        if header.refit:
            raise InputError(
                f"The refit in {self.path} has not finished; run it again with --out {self.path}."
            )
        raise InputError(f"The search in {self.path} has not finished; continue it with --resume --out.")

    @property
    def has_outcome(self) -> bool:
        """Whether a model was ever saved here, whatever has become of its files."""
        self._move_into_place()
        return any((self.path / name).exists() for name in _OUTCOME)

    def threshold_metric(self) -> MetricRecord | None:
        """What a saved threshold was chosen for, from the copy beside the evidence."""
        with self._reading(EVIDENCE) as file, ZipFile(file) as archive:
            stored = json.loads(archive.read(_OBJECTIVE))
            return MetricRecord(**stored) if stored else None

    def evidence(self) -> Evidence:
        if not (self.path / EVIDENCE).exists():
            raise InputError(
                f"{self.path} has no {EVIDENCE}, as it predates autoimb 0.4. A new threshold needs it, and "
                "`autoimb rebuild RUN_DIR FILE` writes it without a search."
            )
        with self._reading(EVIDENCE) as file, ZipFile(file) as archive:
            evidence: Evidence = read_parts(archive, "evidence.json", evidence_part)
        return evidence

    def records(self, skip: int = 0) -> list[TrialRecord]:
        with self._reading(TRIALS):
            return [loads(TrialRecord, line) for line in self._lines()[skip:]]

    def trials(self) -> list[Trial]:
        trials = []
        for record in self.records():
            with self._reading(_scores_name(record.number)) as file:
                scores = np.load(file) if record.state == "complete" or file.exists() else None
            own = {name: getattr(record, name) for name in _OF_TRIAL}
            trials.append(Trial(strategy=record.bare(), stage=record.level, scores=scores, **own))
        return trials

    def begin(self, header: Header) -> None:
        """Gets ready for new trials."""
        self._move_into_place()
        _write(self.path / HEADER, dumps(header))
        with writing(self.path), (self.path / TRIALS).open("ab") as file:
            (self.path / "scores").mkdir(exist_ok=True)
            # A line that a kill left torn is cut off.
            file.truncate(sum(len(line) + 1 for line in self._lines()))

    def append(self, trial: Trial) -> None:
        line = self._line(trial)
        with writing(self.path), (self.path / TRIALS).open("ab") as lines:
            lines.write(line.encode())
            lines.flush()
            os.fsync(lines.fileno())

    def replace(self, trial: Trial) -> None:
        """Stores a trial that was scored again in place of its old self."""
        lines = [line.decode() + "\n" for line in self._lines()]
        numbers = [record.number for record in self.records()]
        lines[numbers.index(trial.number)] = self._line(trial)
        _write(self.path / TRIALS, "".join(lines))

    def finish(
        self, model: Model, evidence: Evidence | None, report: Callable[[Path], str], result: Result
    ) -> None:
        """Replaces all these files or none. They are written aside, and the last commits them.

        `report` makes the page from the new model file, whose hash it gives.
        """
        try:
            with atomic(self._aside(MODEL), like=self.path / MODEL) as file:
                save_model(model, file)
            if evidence:
                with atomic(self._aside(EVIDENCE), self.path / MODEL) as file, ZipFile(file, "w") as archive:
                    ArchiveWriter(evidence).write(archive, "evidence.json")
                    # All else in result.json can be worked out again, but this is the user's choice.
                    archive.writestr(_OBJECTIVE, dumps(result.threshold_metric))
            _write(self._aside(REPORT), report(self._aside(MODEL)), self.path / REPORT)
            _write(self._aside(RESULT), dumps(result), self.path / RESULT)
        except RunError:
            for name in _OUTCOME[:-1]:
                self._aside(name).unlink(missing_ok=True)
            raise
        self._move_into_place()

    def write_result(self, result: Result) -> None:
        _write(self.path / RESULT, dumps(result))

    def _aside(self, name: str) -> Path:
        return self.path / f".next.{name}"

    def _move_into_place(self) -> None:
        """Also completes the work of a command that was killed at this point."""
        if not self._aside(RESULT).exists():
            return
        for name in _OUTCOME:
            with writing(self.path), suppress(FileNotFoundError):
                self._aside(name).replace(self.path / name)

    def _lines(self) -> list[bytes]:
        """Without a last one that is torn or still being written."""
        file = self.path / TRIALS
        return file.read_bytes().split(b"\n")[:-1] if file.exists() else []

    def _line(self, trial: Trial) -> str:
        """The line is what makes a trial exist, so this writes its scores first."""
        if trial.scores is not None:
            with atomic(self.path / _scores_name(trial.number)) as file:
                np.save(file, trial.scores)
        own = {name: getattr(trial, name) for name in _OF_TRIAL}
        return dumps(TrialRecord(**vars(trial.strategy), level=trial.stage, **own), None)

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except InputError:
            raise
        except (OSError, EOFError, ValueError, KeyError, TypeError, BadZipFile) as error:
            cause = " ".join(str(error).split())[:200]
            raise InputError(f"{self.path / name} is damaged ({cause}); restore it from a copy.") from error


def _write(path: Path, text: str, like: Path | None = None) -> None:
    with atomic(path, like) as file:
        file.write_bytes(text.encode(errors="replace"))


def _scores_name(number: int) -> str:
    return f"scores/{number:05}.npy"
