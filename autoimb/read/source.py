"""A file's bytes, unpacked if need be, and how much there is of them."""

import bz2
import gzip
import lzma
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import IO, Any
from zipfile import ZipFile

import numpy as np

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.spelling import listed, shown

ZIP = b"PK\x03\x04"
_PACKINGS: dict[bytes, Any] = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}
_TABLES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".arff", ".dat", ".data")


@dataclass(frozen=True)
class Source:
    name: str
    file: IO[bytes]
    size: int
    """On disk."""
    packed: bool

    def start(self, count: int) -> bytes:
        found = self.file.read(count)
        self.file.seek(0)
        return found

    def extent(self) -> tuple[int, int]:
        """Its lines and bytes. It keeps none of them, so a file past a limit is refused in little memory."""
        lines = unpacked = 0
        while block := self.file.read(2**22):
            lines += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord("\n")))
            limits.check_unpacked(self.name, unpacked := unpacked + len(block), self.size)
        self.file.seek(0)
        return lines, unpacked


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    if not path.exists():
        raise InputError(f"There is no file {path}; check the path.")
    if not path.is_file():
        raise InputError(f"{path} is {'a folder' if path.is_dir() else 'a pipe or device'}; give a file.")
    with ExitStack() as stack:
        file = content = stack.enter_context(path.open("rb"))
        for magic, unpack in _PACKINGS.items():
            content = stack.enter_context(unpack(file)) if re.match(magic, file.peek()) else content
        if file.peek().startswith(ZIP):
            archive = stack.enter_context(ZipFile(file))
            if member := _member(archive, path.name):
                content = stack.enter_context(archive.open(member))  # type: ignore[arg-type]
        content.seek(0)
        yield Source(path.name, content, path.stat().st_size, content is not file)


def _member(archive: ZipFile, name: str) -> str | None:
    """The one table in an archive. None if the archive is an xlsx file."""
    if "xl/workbook.xml" in (names := archive.namelist()):
        return None
    if {"mimetype", "[Content_Types].xml"} & set(names):
        raise InputError(f"{name} is an office document but not xlsx or xls; save it as one of those or CSV.")
    files = [n for n in names if not n.endswith("/") and not PurePosixPath(n).name.startswith(".")]
    tables = [n for n in files if n.lower().endswith(_TABLES)] or files
    if len(tables) != 1:
        held = listed(map(shown, tables)) or "no file"
        raise InputError(f"{name} holds {held}; unpack it, and give the one table that you mean.")
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise InputError(f"{name} has a password; unpack it first.")
    return tables[0]
