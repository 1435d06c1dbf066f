"""The run folder. A trial is on disk before the search builds on it, and every other file appears whole."""

import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import filelock
import numpy as np

from autoimb.errors import InputError, RunError
from autoimb.model.model import Model
from autoimb.model.store import load_model, plain, require_format, save_model
from autoimb.output.files import atomic, new_folder, writing
from autoimb.plugin.registry import Plugins, load_registry
from autoimb.search.trial import Trial

_LOCK = ".lock"


@dataclass(frozen=True)
class RunFolder:
    path: Path

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(self.path))

    @classmethod
    def named_after(cls, table: str) -> Self:
        """Claims a new folder under autoimb-runs/."""
        return cls(new_folder(Path(table).name.lstrip(".").partition(".")[0] or "run"))

    @property
    def started(self) -> bool:
        return (self.path / "run.json").exists()

    def require_unused(self) -> None:
        if self.started:
            raise InputError(
                f"{self.path} already holds a run; add --resume to continue it, or give another --out."
            )
        if self.path.is_file() or any(not entry.name.startswith(".") for entry in self.path.glob("*")):
            raise InputError(f"{self.path} exists and is not an empty folder; give another --out.")

    @contextmanager
    def locked(self, needed_bytes: int) -> Iterator[None]:
        """Makes the folder if need be, and keeps other searches out of it."""
        lock = filelock.FileLock(self.path / _LOCK)
        with writing(self.path):
            self.path.mkdir(parents=True, exist_ok=True)
            if (free := shutil.disk_usage(self.path).free) < needed_bytes:
                raise RunError(
                    f"The disk of {self.path} has {free / 2**20:.1f} MiB free and this run needs about "
                    f"{needed_bytes / 2**20:.0f}; free some space or give another --out."
                )
            try:
                lock.acquire(blocking=False)
            except filelock.Timeout:
                raise InputError(
                    f"Another search is running in {self.path}; wait, or give another --out."
                ) from None
        try:
            yield
        finally:
            lock.release()

    def header(self) -> dict[str, Any]:
        if not self.started:
            raise InputError(f"{self.path} is not a run folder; give the folder that `autoimb tune` printed.")
        return self._read("run.json")

    def result(self) -> dict[str, Any] | None:
        """None until the first search in the folder has ended."""
        return self._read("result.json") if (self.path / "result.json").exists() else None

    def records(self) -> list[dict[str, Any]]:
        """The lines of trials.jsonl, but for a last one that is torn or still being written."""
        with self._reading("trials.jsonl") as file:
            return [json.loads(line) for line in file.read_bytes().split(b"\n")[:-1]] if file.exists() else []

    def trials(self) -> list[Trial]:
        trials = []
        for record in self.records():
            with self._reading(_scores_name(record["number"])) as file:
                trials.append(
                    Trial.from_json(record, np.load(file) if record["state"] == "complete" else None)
                )
        return trials

    def begin(self, header: dict[str, Any]) -> None:
        """Gets ready for new trials."""
        self._write("run.json", to_json(header))
        with writing(self.path), (self.path / "trials.jsonl").open("a+b") as file:
            (self.path / "scores").mkdir(exist_ok=True)
            file.seek(0)
            file.truncate(file.read().rfind(b"\n") + 1)

    def append(self, trial: Trial) -> None:
        # The line is what makes a trial exist, so the scores go first.
        if trial.scores is not None:
            with atomic(self.path / _scores_name(trial.number)) as file:
                np.save(file, trial.scores)
        with (
            writing(self.path),
            (self.path / "trials.jsonl").open("a", encoding="ascii", newline="\n") as lines,
        ):
            lines.write(json.dumps(trial.to_json(), default=plain) + "\n")
            lines.flush()
            os.fsync(lines.fileno())

    def write_model(self, model: Model) -> None:
        with atomic(self.path / "model.skops") as file:
            save_model(model, file)

    def write_report(self, html: str) -> None:
        self._write("report.html", html)

    def write_result(self, result: dict[str, Any]) -> None:
        self._write("result.json", to_json(result))

    def _write(self, name: str, text: str) -> None:
        with atomic(self.path / name) as file:
            file.write_text(text, encoding="utf-8", errors="replace")

    def _read(self, name: str) -> dict[str, Any]:
        with self._reading(name) as file:
            content: dict[str, Any] = json.loads(file.read_bytes())
            require_format(content["format"], self.path)
        return content

    @contextmanager
    def _reading(self, name: str) -> Iterator[Path]:
        try:
            yield self.path / name
        except InputError:
            raise
        except (OSError, EOFError, ValueError, KeyError, TypeError) as error:
            raise InputError(
                f"{self.path / name} is damaged ({error}); restore it from a copy, or search in a new folder."
            ) from error


def load(run_dir: str | Path, plugins: Plugins = ()) -> Model:
    """The model of a run. `plugins` is needed only if the model holds a class from a drop-in plugin."""
    folder = RunFolder(Path(run_dir))
    folder.header()
    if folder.result() is None:
        raise InputError(
            f"The search in {run_dir} has not finished; run it again with --resume --out {run_dir}."
        )
    return load_model(folder.path / "model.skops", load_registry(plugins))


def to_json(content: dict[str, Any]) -> str:
    return json.dumps(content, indent=2, ensure_ascii=False, default=plain) + "\n"


def _scores_name(number: int) -> str:
    return f"scores/{number:05}.npy"
