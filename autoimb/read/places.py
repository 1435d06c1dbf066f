"""The places that a table's rows come from: files, pipes and databases."""

import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from autoimb.errors import InputError
from autoimb.read import formats
from autoimb.read.layout import Dialect, Expected
from autoimb.read.listing import partition_keys, tables_in
from autoimb.read.source import opened
from autoimb.read.spool import Pipe
from autoimb.read.table import Table

if TYPE_CHECKING:
    from autoimb.read.address import Address

STANDARD_INPUT = "-"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,17}")


@dataclass(frozen=True, kw_only=True)
class File:
    name: str
    content: Path | Pipe
    keys: Mapping[str, pa.Scalar] = field(default_factory=dict)
    """The columns that the names of its folders give it."""

    @property
    def path(self) -> Path | None:
        return self.content if isinstance(self.content, Path) else None

    def parts(
        self, query: str | None, dialect: Dialect, expected: Expected, *, whole: bool
    ) -> Iterator[Table]:
        with formats.plain_errors(self.name), opened(self.content, self.name) as source:
            for part in formats.read_file(source, query, dialect, expected, whole=whole):
                yield self._with_keys(part)

    def count_rows(self, query: str | None, dialect: Dialect) -> int:
        with formats.plain_errors(self.name), opened(self.content, self.name) as source:
            return formats.count_rows(source, query, dialect)

    def is_sqlite(self) -> bool:
        with formats.plain_errors(self.name), opened(self.content, self.name) as source:
            return source.start(len(formats.SQLITE)) == formats.SQLITE

    def _with_keys(self, part: Table) -> Table:
        """They come first, so that a label in the last column stays there."""
        keys = {name: key for name, key in self.keys.items() if not part.lookup(name)}
        if not keys:
            return part
        columns = [
            pa.repeat(key if part.typed else key.cast(pa.string()), len(part)) for key in keys.values()
        ]
        added = [pa.chunked_array([cells]) for cells in columns]
        return replace(part, names=(*keys, *part.names), columns=(*added, *part.columns))


@dataclass(frozen=True, kw_only=True)
class Database:
    name: str
    address: "Address"

    @property
    def path(self) -> Path | None:
        return self.address.file

    def parts(
        self, query: str | None, dialect: Dialect, expected: Expected, *, whole: bool
    ) -> Iterator[Table]:
        from autoimb.read.database import read_query

        with formats.plain_errors(self.name):
            yield from read_query(self.address, query, self.name)

    def count_rows(self, query: str | None, dialect: Dialect) -> int:
        from autoimb.read.database import count_rows

        return count_rows(self.address, query, self.name)


Place = File | Database


def address_in(word: str) -> "Address | None":
    """None unless the word is a URL."""
    if "://" not in word:
        return None
    from autoimb.read.address import Address

    return Address.parse(word)


def places_of(words: Sequence[str]) -> list[Place]:
    """Of what the user typed. A file that is named twice, or also through its folder, counts once."""
    distinct: dict[Path | str, Place] = {}
    for word in dict.fromkeys(words):
        for place in _places_of(word, alone=len(words) == 1):
            distinct.setdefault(place.path.resolve() if place.path else word, place)
    places = list(distinct.values())
    is_one_file = len(words) == 1 and places[0].path == Path(words[0])
    return places if is_one_file else _with_partition_keys(places)


def _places_of(word: str, *, alone: bool) -> list[Place]:
    if address := address_in(word):
        return [Database(name=address.name, address=address)]
    if word == STANDARD_INPUT:
        if sys.stdin is None or sys.stdin.isatty():
            raise InputError("- stands for standard input, but nothing is piped into this command.")
        return [File(name="stdin", content=Pipe("stdin", sys.stdin.buffer))]

    path = Path(word)
    name = path.name if alone else word
    with formats.plain_errors(name):
        if path.is_file():
            return [File(name=name, content=path)]
        if path.is_dir():
            return [File(name=str(file), content=file) for file in tables_in(path)]
        if path.is_fifo():
            return [File(name=name, content=Pipe(name, path.open("rb")))]
    if path.exists():
        raise InputError(f"{path} is a device; give a file.")
    if re.search(r"(?i):.*@|(password|pwd)\s*=", word):
        raise InputError("There is no such file; write a database's URL as postgresql://user@host/db.")
    raise InputError(f"There is no file {path}; check the path.")


def _with_partition_keys(places: list[Place]) -> list[Place]:
    """A key is a number if it is one in all folders."""
    texts = [partition_keys(place.path) if place.path else {} for place in places]
    words = {name for keys in texts for name, text in keys.items() if text and not _INTEGER.fullmatch(text)}
    keyed = []
    for place, keys in zip(places, texts, strict=True):
        if isinstance(place, File):
            scalars = {name: pa.scalar(text or None, pa.string()) for name, text in keys.items()}
            typed = {name: key if name in words else key.cast(pa.int64()) for name, key in scalars.items()}
            place = replace(place, keys=typed)
        keyed.append(place)
    return keyed
