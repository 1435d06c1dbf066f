"""The encoding of a text file."""

from dataclasses import replace

import chardet
import pyarrow.compute as pc

from autoimb.errors import InputError
from autoimb.read.quoting import Quoting
from autoimb.read.source import Source
from autoimb.read.spelling import shown
from autoimb.read.table import Table

_SAMPLE_BYTES = 2**24
_SINGLE_BYTE_CODE_PAGES = ("windows-", "koi8", "cp874", "tis")


def detect_encoding(source: Source, training_encoding: str | None) -> str:
    sample = source.start(_SAMPLE_BYTES)
    found = chardet.detect(sample, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_SAMPLE_BYTES)
    if found["encoding"] is None:
        raise InputError(
            f"{source.name} is not text; name its --encoding, or save it as CSV, xlsx or Parquet."
        )
    encoding = found["encoding"].lower().removesuffix("-sig").replace("ascii", "utf-8")
    # A few new rows cannot tell one code page from another, so they get that of the training table.
    if training_encoding and not is_unicode(training_encoding):
        return training_encoding if encoding.startswith(_SINGLE_BYTE_CODE_PAGES) else encoding
    return encoding


def is_unicode(encoding: str) -> bool:
    return encoding.lower().startswith("utf")


def with_encoding_note(table: Table) -> Table:
    """Only a person can tell whether a code page was guessed right, so the note shows a cell as read."""
    example = _first_non_ascii(table)
    if example is None:
        return table
    note = Quoting.of(
        stored=f"The file was read as {table.encoding}, which is a guess; --encoding names another.",
        quoted=f"As {table.encoding}, the file has {shown(example)}. If that is misspelt, give --encoding.",
    )
    return replace(table, notes=(note,))


def _first_non_ascii(table: Table) -> str | None:
    for name in table.names:
        if not name.isascii():
            return name
    for cells in table.columns:
        non_ascii = cells.filter(pc.invert(pc.string_is_ascii(cells)))
        if len(non_ascii):
            return str(non_ascii[0].as_py())
    return None
