"""What an xlsx file's sheets are like, found before any of them is loaded."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import IO
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile

from autoimb.read import limits
from autoimb.read.source import Source

Merge = tuple[tuple[int, int], tuple[int, int]]
"""Its first and its last cell, each as a row and a column from 0."""

_ADDRESS = re.compile(rb"([A-Z]{1,3})(\d{1,9})")
# Only a formula that gives text may have an empty value.
_NO_VALUE = re.compile(rb'<c (?![^>]*t="str")([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')


@dataclass
class Survey:
    cells: int = 0
    rows: int = 0
    columns: int = 0
    """The last two reach to the farthest cell."""
    merges: list[Merge] = field(default_factory=list)
    without_value: str | None = None
    """The address of a formula whose value is not stored."""

    @property
    def scattered(self) -> bool:
        return self.rows * self.columns > 10 * self.cells + 10**6


def survey(source: Source) -> dict[str, Survey]:
    """By the sheet's name."""
    with ZipFile(source.file) as archive:
        limits.check_unpacked(source.name, sum(entry.file_size for entry in archive.infolist()), 0)
        links = {
            e.get("Id"): e.get("Target", "") for e in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        }
        found = {}
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            link = links[next(value for key, value in sheet.items() if key.endswith("}id"))]
            with archive.open(link[1:] if link.startswith("/") else f"xl/{link}") as xml:
                found[str(sheet.get("name"))] = _surveyed(xml, source.name)
    source.file.seek(0)
    return found


def _surveyed(xml: IO[bytes], name: str) -> Survey:
    found = Survey()
    for block in _whole_rows(xml, name):
        found.cells += block.count(b"</c>")
        for row in block.split(b"</row>"):
            # A cell that has only a format ends otherwise, and costs nothing.
            if last := _ADDRESS.match(row, row.rfind(b' r="', 0, row.rfind(b"</c>") + 1) + 4):
                number, column = _place(last[0])
                found.rows, found.columns = number + 1, max(found.columns, column + 1)
        if b"<f" in block and not found.without_value and (formula := _NO_VALUE.search(block)):
            found.without_value = (
                address[0].decode() if (address := _ADDRESS.search(formula[1])) else "a cell"
            )
        merges = re.findall(rb'<mergeCell ref="([A-Z]{1,3}\d{1,7}):([A-Z]{1,3}\d{1,7})"', block)
        found.merges += [(_place(start), _place(end)) for start, end in merges]
    return found


def _whole_rows(xml: IO[bytes], name: str) -> Iterator[bytes]:
    rest = b""
    while more := xml.read(2**22):
        rest += more
        end = max(0, *(rest.rfind(mark) for mark in (b"<row", b":row", b"<mergeCell ")))
        block, rest = rest[:end], rest[end:]
        limits.check_line(name, len(rest))
        yield block
    yield rest


def _place(address: bytes) -> tuple[int, int]:
    letters = address.rstrip(b"0123456789")
    column = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return int(address[len(letters) :]) - 1, column - 1
