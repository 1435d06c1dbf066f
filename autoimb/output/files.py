"""Files that appear whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoimb.errors import RunError


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Turns a full disk or a missing permission into an error for the user."""
    try:
        yield
    except OSError as error:
        raise RunError(
            f"Cannot write {path}: {error.strerror or error}; free some space or choose another place."
        ) from error


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A temporary path to write to. It becomes `path` once it is safely on disk."""
    temporary = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        with writing(path):
            yield temporary
            with temporary.open("ab") as file:
                os.fsync(file.fileno())
            temporary.replace(path)
    finally:
        with suppress(OSError):
            temporary.unlink()
