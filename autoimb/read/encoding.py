"""The encoding of a text file."""

import re
from dataclasses import replace

import chardet
import numpy as np
import pyarrow.compute as pc

from autoimb.errors import InputError
from autoimb.read.quoting import Quoting
from autoimb.read.source import Source
from autoimb.read.spelling import shown
from autoimb.read.table import Table

_SAMPLE_BYTES = 2**24
_SCORED_BYTES = 2**20
_ASCII_BYTES = 2**12
"""Enough to tell text from a binary file."""
_WESTERN = "windows-1252"
_WESTERN_HEAD_START = 0.7
"""The Western code page is by far the commonest, so it wins with this share of the best one's confidence."""


def detect_encoding(source: Source, training_encoding: str | None) -> str:
    sample = _telling_part(source.start(_SAMPLE_BYTES))
    found = chardet.detect_all(
        sample, ignore_threshold=True, encoding_era=chardet.EncodingEra.MODERN_WEB, max_bytes=_SAMPLE_BYTES
    )
    confidences = {each["encoding"].lower(): each["confidence"] for each in found if each["encoding"]}
    if not confidences:
        raise InputError(
            f"{source.name} is not text; name its --encoding, or save it as CSV, xlsx or Parquet."
        )
    best = next(iter(confidences))
    if best == "ascii" or is_unicode(best):
        return best.removesuffix("-sig").replace("ascii", "utf-8")
    # A few new rows cannot tell one code page from another, so they get that of the training table.
    if training_encoding and not is_unicode(training_encoding):
        return training_encoding
    return _WESTERN if confidences.get(_WESTERN, -1) >= _WESTERN_HEAD_START * confidences[best] else best


def _telling_part(sample: bytes) -> bytes:
    """The different cells that are not ASCII. chardet scores only the first 16 KB of what it is given."""
    # UTF-16 and binary files are known by their zero bytes.
    if b"\0" in sample:
        return sample
    if sample.isascii():
        # ISO-2022 writes Japanese in ASCII, behind an escape.
        return sample if b"\x1b" in sample else sample[:_ASCII_BYTES]
    first = int(np.argmax(np.frombuffer(sample, np.uint8) > 127))
    start = sample.rfind(b"\n", 0, first) + 1
    # Prices such as £12.50 count as one cell, since many would look like words of another script.
    window = re.sub(rb"\d[\d.]+", b"0", sample[start : first + _SCORED_BYTES])
    cells = re.split(rb"[,;\t\r\n]", window)
    telling = list(dict.fromkeys(cell for cell in cells if not cell.isascii()))
    # The last cell may have been cut in the middle of a character.
    if len(telling) > 1 and telling[-1] == cells[-1] and len(sample) > _SCORED_BYTES:
        telling.pop()
    return b" ".join(telling)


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
