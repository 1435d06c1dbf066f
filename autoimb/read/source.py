"""A file's bytes, unpacked if need be, and how much there is of them."""

import bz2
import gzip
import io
import lzma
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self
from zipfile import ZipFile

import numpy as np

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.spelling import listed, shown

ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
"""By a pattern for the first bytes of a compressed file."""
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xls", ".parquet", ".arff", ".dat", ".data")
_READ_BYTES = 2**22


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

    def measure(self) -> tuple[int, int]:
        """Its lines and bytes. It keeps none of them, so a file past a limit is refused in little memory."""
        lines = 0
        size = 0
        while data := self.file.read(_READ_BYTES):
            lines += int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))
            size += len(data)
            limits.check_unpacked(self.name, size, packed=self.size)
        self.file.seek(0)
        return lines, size

    def check_unpacked_size(self) -> None:
        if self.packed:
            self.measure()

    def unpacked(self) -> Self:
        """For the formats whose readers jump about in the file, which is slow in a packed one."""
        if not self.packed:
            return self
        self.check_unpacked_size()
        return replace(self, file=io.BytesIO(self.file.read()))


@contextmanager
def opened(path: Path) -> Iterator[Source]:
    if not path.exists():
        raise InputError(f"There is no file {path}; check the path.")
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or device"
        raise InputError(f"{path} is {kind}; give a file.")
    with ExitStack() as stack:
        file = stack.enter_context(path.open("rb"))
        content: IO[bytes] = file
        signature = file.peek()
        for pattern, open_packed in _OPENERS.items():
            if re.match(pattern, signature):
                content = stack.enter_context(open_packed(file))
        if signature.startswith(ZIP):
            archive = stack.enter_context(ZipFile(file))
            if member := _only_table(archive, path.name):
                content = stack.enter_context(archive.open(member))
        content.seek(0)
        yield Source(name=path.name, file=content, size=path.stat().st_size, packed=content is not file)


def _only_table(archive: ZipFile, name: str) -> str | None:
    """The name of the one table in an archive. None if the archive is an xlsx file."""
    members = archive.namelist()
    if "xl/workbook.xml" in members:
        return None
    if "mimetype" in members or "[Content_Types].xml" in members:
        raise InputError(f"{name} is an office document but not xlsx or xls; save it as one of those or CSV.")
    files = list(filter(_is_visible_file, members))
    tables = [file for file in files if file.lower().endswith(_TABLE_SUFFIXES)] or files
    if len(tables) != 1:
        held = listed(map(shown, tables)) or "no file"
        raise InputError(f"{name} holds {held}; unpack it, and give the one table that you mean.")
    if archive.getinfo(tables[0]).flag_bits & 1:
        raise InputError(f"{name} has a password; unpack it first.")
    return tables[0]


def _is_visible_file(member: str) -> bool:
    return not member.endswith("/") and not PurePosixPath(member).name.startswith(".")
