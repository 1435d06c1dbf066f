"""Where output may go, and files that appear whole or not at all."""

import os
import re
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from autoimb.errors import InputError, RunError

_RUNS = Path("autoimb-runs")
_PARQUET = (".parquet", ".pq")
_NOT_WRITTEN = re.compile(r"\.(xlsx?|gz|bz2|xz|zip|arff|(nd)?jsonl?|dta|z?sav|sas7bdat|xpt|db|sqlite3?)")
_OUTPUT_SUFFIXES = (".csv", ".tsv", ".txt", ".html", ".onnx", ".sql", *_PARQUET)
"""Files that a user may have had a command write into a run's folder."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk or a missing permission into an error for the user."""
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise RunError(f"Cannot write {path}: {cause}; free some space or choose another place.") from error


@contextmanager
def atomic(path: Path, like: Path | None = None) -> Iterator[Path]:
    """A temporary path to write to. It becomes `path` once it is safely on disk.

    It keeps the mode and owner of the file that it replaces, which is `like` if that happens later.
    """
    target = path.resolve()
    temporary = target.with_name(f".{os.getpid()}.{target.name}")
    replaced = like or target
    try:
        with writing(path):
            old = replaced.stat() if replaced.exists() else None
            # The old file may be private, so the new one is too until it gets the same mode.
            temporary.touch(0o600 if old else 0o666)
            yield temporary
            with temporary.open("ab") as file:
                os.fsync(file.fileno())
            if old:
                _copy_owner(old, temporary)
                shutil.copymode(replaced, temporary)
            temporary.replace(target)
    finally:
        with suppress(OSError):
            temporary.unlink()


def _copy_owner(old: os.stat_result, path: Path) -> None:
    """The group is set apart from the user, since it takes fewer rights to change."""
    if not hasattr(os, "chown"):
        return
    with suppress(PermissionError):
        os.chown(path, -1, old.st_gid)
    with suppress(PermissionError):
        os.chown(path, old.st_uid, old.st_gid)


def new_folder(name: str) -> Path:
    """Claims autoimb-runs/NAME-TIME, with a number behind it if another command was first."""
    stem = f"{name}-{datetime.now():%Y%m%d-%H%M%S}"
    with writing(_RUNS):
        _RUNS.mkdir(exist_ok=True)
        for copy in count(1):
            path = _RUNS / (stem if copy == 1 else f"{stem}-{copy}")
            with suppress(FileExistsError):
                path.mkdir()
                break
    return path


def require_file_place(path: Path, inputs: Iterable[Path]) -> None:
    """Refuses an output file that cannot be made, or that would replace an input or become part of one."""
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent}; create it or choose another place.")
    if path.exists() and not path.is_file():
        raise InputError(f"{path} is a folder or a device, not a regular file; give a file name.")
    for source in inputs:
        if path.exists() and source.exists() and path.samefile(source):
            raise InputError(f"{path} is an input file, which is never overwritten; choose another name.")
        if source.is_dir() and path.resolve().is_relative_to(source.resolve()):
            raise InputError(f"{path} lies in the input folder, whose files are one table; write elsewhere.")


def require_outside_run(path: Path, run_dir: Path) -> None:
    """Refuses to replace one of a run's own files, by its name or through a link."""
    target = path.resolve()
    if target.suffix.lower() in _OUTPUT_SUFFIXES and target.name.lower() != "report.html":
        return
    if target.exists() and target.is_relative_to(run_dir.resolve()):
        raise InputError(f"{path} is part of the run; choose another name.")


def require_table_place(path: Path, inputs: Iterable[Path]) -> None:
    if _NOT_WRITTEN.fullmatch(path.suffix.lower()):
        raise InputError(
            f"This command writes CSV or Parquet, not {path.suffix}; "
            "give -o a name that ends in .csv or .parquet."
        )
    require_file_place(path, inputs)


def names_parquet(path: Path) -> bool:
    return path.suffix.lower() in _PARQUET
