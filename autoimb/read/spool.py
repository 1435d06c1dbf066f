"""What can be read only once, kept in a nameless temporary file so that it can be read again."""

import io
import os
import pickle
import tempfile
import weakref
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, Generic, TypeVar

from autoimb.files import writing
from autoimb.read import limits

Item = TypeVar("Item")
_IN_MEMORY_BYTES = 2**24
_PULLED_BYTES = 2**20


class _Scratch:
    """Bytes that grow at their end, and are gone with this object."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        self.size = 0

    def append(self, data: bytes) -> None:
        with writing(Path(tempfile.gettempdir())):
            self._file.seek(self.size)
            self.size += self._file.write(data)
            self._file.flush()

    def read(self, start: int, count: int) -> bytes:
        self._file.seek(start)
        return self._file.read(count)


class Spool(Generic[Item]):
    """All the items, to go through any number of times with one of them in memory."""

    def __init__(self, items: Iterable[Item]) -> None:
        self._scratch = _Scratch()
        self._spans = []
        for item in items:
            data = pickle.dumps(item, pickle.HIGHEST_PROTOCOL)
            self._spans.append((self._scratch.size, len(data)))
            self._scratch.append(data)

    def __iter__(self) -> Iterator[Item]:
        for start, count in self._spans:
            yield pickle.loads(self._scratch.read(start, count))


class Pipe:
    """A stream that opens like a file, as often as needed. It is read no further than a reader has come."""

    def __init__(self, name: str, stream: IO[bytes]) -> None:
        self.name = name
        self._stream = stream
        self._scratch = _Scratch()

    def open(self) -> io.BufferedReader:
        return io.BufferedReader(_PipeReader(self))

    def read(self, start: int, count: int) -> bytes:
        while start >= self._scratch.size and self._pull():
            pass
        return self._scratch.read(start, count)

    def size(self) -> int:
        """It reads to the end, which an endless stream must not keep it from reaching."""
        while self._pull():
            limits.check_unpacked(self.name, self._scratch.size)
        return self._scratch.size

    def _pull(self) -> bool:
        data = self._stream.read(_PULLED_BYTES)
        self._scratch.append(data)
        return bool(data)


class _PipeReader(io.RawIOBase):
    def __init__(self, pipe: Pipe) -> None:
        self._pipe = pipe
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._pipe.read(self._position, len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_CUR:
            offset += self._position
        elif whence == os.SEEK_END:
            offset += self._pipe.size()
        self._position = max(0, offset)
        return self._position
