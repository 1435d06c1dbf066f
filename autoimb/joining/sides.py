"""Side tables as the user names them, with `--join` or `join=`."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

from autoimb.errors import InputError
from autoimb.read.inputs import Input
from autoimb.read.layout import Dialect
from autoimb.read.limits import check_size
from autoimb.read.places import STANDARD_INPUT
from autoimb.read.spelling import shown, tidy
from autoimb.read.table import Table
from autoimb.read.typed import is_frame, table_from

_FORMS = 'join takes "FILE:COL", a pair (frame or path, "COL"), a list of those, or a dict of them by name.'
_SUFFIXES = re.compile(r"(?i)(\.[a-z][a-z0-9]*?)?(\.(gz|bz2|xz|zip))?$")
"""Of a file's name. What then follows the last dot names the table, as in shop.customers.csv.gz."""


@dataclass(frozen=True, kw_only=True)
class Side:
    name: str
    """Short, since it becomes part of the names of columns."""
    table: Table
    keys: list[str]
    """In the main table. A newer version of a side table needs none."""
    side_keys: list[str]


def sides_of(join: Any, dialect: Dialect = Dialect()) -> list[Side]:
    """Each is read whole. Its layout is found anew, since it need not be written like the main table."""
    dialect = Dialect(decimal=dialect.decimal, encoding=dialect.encoding, missing=dialect.missing)
    if join is None:
        return []
    if isinstance(join, Mapping):
        return [replace(_side(one, dialect), name=tidy(str(name))) for name, one in join.items()]
    is_several = isinstance(join, list | tuple) and not _is_pair(join)
    return [_side(one, dialect) for one in (join if is_several else [join])]


def sources_of(words: Iterable[str]) -> list[Input]:
    """Of some `FILE:COL`, unread. Standard input is left out, since it can be opened only once."""
    files = [_split(word)[0] for word in words]
    return [Input.of(file) for file in files if file != STANDARD_INPUT]


def _is_pair(join: Any) -> bool:
    """Of a source and its keys, as opposed to two side tables."""
    if not (isinstance(join, tuple) and len(join) == 2 and isinstance(join[1], str | list)):
        return False
    source = join[0]
    if isinstance(source, str):
        return not _split(source)[1]
    return isinstance(source, os.PathLike) or is_frame(source)


def _side(join: Any, dialect: Dialect) -> Side:
    source = join
    on: Any = ""
    if isinstance(join, str):
        source, on = _split(join)
    elif _is_pair(join):
        source, on = join
    keys, side_keys = _keys(on)

    if isinstance(source, str | os.PathLike):
        opened = Input.of(_without_url(os.fspath(source)), dialect=dialect)
        name = _SUFFIXES.sub("", opened.name).rpartition(".")[2] or opened.name
        return Side(name=tidy(name), table=opened.table(), keys=keys, side_keys=side_keys)
    if not is_frame(source):
        raise InputError(_FORMS)
    table = replace(table_from(source), name="the side table", missing=tuple(dialect.missing or ()))
    check_size(table.name, len(table), len(table.names))
    return Side(name="side", table=table, keys=keys, side_keys=side_keys)


def _without_url(word: str) -> str:
    # The word is not quoted, since it may hold a password.
    if "://" in word:
        raise InputError("--join takes a file or a folder, not a URL; export the table, or join in --query.")
    return word


def _split(word: str) -> tuple[str, str]:
    """FILE and the columns. Either may hold a colon, so the longest FILE that exists is taken."""
    colons = [place for place, letter in enumerate(_without_url(word)) if letter == ":"]
    for end in [len(word), *reversed(colons)]:
        if os.path.exists(word[:end]):  # noqa: PTH110
            return word[:end], word[end + 1 :]
    end = colons[-1] if colons else len(word)
    return word[:end], word[end + 1 :]


def _keys(on: str | list[str]) -> tuple[list[str], list[str]]:
    """From `A,B=C,D`, or from a list of the names that both tables have."""
    if isinstance(on, list):
        return list(map(str, on)), list(map(str, on))
    if not on:
        return [], []
    left, equals, right = on.partition("=")
    keys = [name.strip() for name in left.split(",")]
    side_keys = [name.strip() for name in right.split(",")] if equals else keys
    if len(keys) != len(side_keys) or not all(keys + side_keys):
        raise InputError(
            f"--join cannot pair the columns in {shown(on)}; write FILE:COL,COL or FILE:COL,COL=COL,COL, "
            "with as many on each side of =."
        )
    return keys, side_keys


def paired(side: Side, names: Table) -> Side:
    """With the keys as the tables spell them. `names` has the main table's. They may come on either side."""
    keys = side.keys
    side_keys = side.side_keys
    if not _has(names, keys, side.table, side_keys) and _has(names, side_keys, side.table, keys):
        keys, side_keys = side_keys, keys
    return replace(
        side,
        keys=[names.names[names.find(key)] for key in keys],
        side_keys=[side.table.names[side.table.find(key)] for key in side_keys],
    )


def _has(main: Table, keys: list[str], side: Table, side_keys: list[str]) -> bool:
    return all(map(main.lookup, keys)) and all(map(side.lookup, side_keys))
