"""A file's bytes, unpacked if need be, and how much there is of them."""

import bz2
import gzip
import lzma
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO, Any, Self
from zipfile import ZipFile

import numpy as np

from autoimb.errors import InputError
from autoimb.read import limits
from autoimb.read.listing import START_BYTES, tables_among
from autoimb.read.spelling import listed, shown
from autoimb.read.spool import Pipe

ZIP = b"PK\x03\x04"
_OPENERS: dict[bytes, Any] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9]1AY&SY": bz2.open,
    rb"\xfd7zXZ": lzma.open,
}
"""By a pattern for the first bytes of a compressed file."""
_READ_BYTES = 2**22


@dataclass(frozen=True)
class Source:
    name: str
    file: IO[bytes]
    size: int
    """On disk. It is 0 for a pipe that need not be read to its end."""
    packed: bool
    path: Path | None = None
    """Where just these bytes are on disk."""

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

    @contextmanager
    def on_disk(self) -> Iterator[Self]:
        """With a `path`, for the formats whose readers jump about, which is slow in a packed file."""
        if self.path:
            yield self
            return
        _, size = self.measure()
        with tempfile.TemporaryDirectory() as folder, Path(folder, "table").open("w+b") as copy:
            shutil.copyfileobj(self.file, copy)
            copy.seek(0)
            yield replace(self, file=copy, size=self.size or size, path=Path(copy.name))


@contextmanager
def opened(place: Path | Pipe, name: str | None = None) -> Iterator[Source]:
    name = name or place.name
    path = place if isinstance(place, Path) else None
    with ExitStack() as stack:
        file = stack.enter_context(place.open("rb") if isinstance(place, Path) else place.open())
        content: IO[bytes] = file
        signature = file.peek()
        for pattern, open_packed in _OPENERS.items():
            if re.match(pattern, signature):
                content = stack.enter_context(open_packed(file))
        if signature.startswith(ZIP):
            archive = stack.enter_context(ZipFile(file))
            if member := _only_table(archive, name):
                content = stack.enter_context(archive.open(member))
        packed = content is not file
        size = file.seek(0, os.SEEK_END) if path or packed else 0
        file.seek(0)
        yield Source(name=name, file=content, size=size, packed=packed, path=None if packed else path)


def _only_table(archive: ZipFile, name: str) -> str | None:
    """The name of the one table in an archive. None if the archive is an xlsx file."""
    members = archive.namelist()
    if "xl/workbook.xml" in members:
        return None
    if "mimetype" in members or "[Content_Types].xml" in members:
        raise InputError(f"{name} is an office document but not xlsx or xls; save it as one of those or CSV.")
    if any(entry.flag_bits & 1 for entry in archive.infolist()):
        raise InputError(f"{name} has a password; unpack it first.")

    def start_of(member: str) -> bytes:
        with archive.open(member) as file:
            return file.read(START_BYTES)

    tables = tables_among([member for member in members if not member.endswith("/")], start_of)
    if len(tables) != 1:
        held = listed(map(shown, tables)) or "no table"
        raise InputError(f"{name} holds {held}; unpack it, and give the one table that you mean.")
    return tables[0]
