"""What no library tells of an xlsx sheet: how far its cells lie apart, and formulas that lack values."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from xml.etree.ElementTree import fromstring
from zipfile import ZipFile, ZipInfo

from autoimb.read import limits
from autoimb.read.source import Source

Merge = tuple[tuple[int, int], tuple[int, int]]
"""Its first and its last cell, each as a row and a column from 0."""

_ADDRESS = re.compile(rb"([A-Z]{1,3})(\d{1,9})")
# Only a formula that gives text may have an empty value.
_NO_VALUE = re.compile(rb'<c (?![^>]*t="str")([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
# The rarer letter comes first, which makes the search several times as quick.
_FORMULA = re.compile(rb"f(?<=<f)")
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3}\d{1,7})"')
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref\s*=\s*["']([A-Z]{1,3}\d{1,7}):([A-Z]{1,3}\d{1,7})["']""")
_BYTES_PER_CELL = 8, 500
"""In the XML of a sheet that is mostly filled. Its declared size is then believed."""


@dataclass(frozen=True)
class SheetXml:
    name: str
    workbook: bytes
    """The file's name and contents."""
    entry: ZipInfo

    def is_scattered(self) -> bool:
        """Whether the rectangle up to its farthest cell is nearly all empty."""
        with ZipFile(BytesIO(self.workbook)) as archive, archive.open(self.entry) as xml:
            declared = _DIMENSION.search(xml.read(4096))
        if declared:
            rows, columns = _place(declared[1])
            if _BYTES_PER_CELL[0] < self.entry.file_size / (rows + 1) / (columns + 1) < _BYTES_PER_CELL[1]:
                return False
        cells, addresses = 0, list[bytes]()
        for block in self._blocks():
            cells += block.count(b"</c>")
            # A cell that has only a format ends otherwise, and costs nothing.
            starts = (
                (row, row.rfind(b' r="', 0, row.rfind(b"</c>") + 1) + 4) for row in block.split(b"</row>")
            )
            addresses += [last[0] for row, start in starts if (last := _ADDRESS.match(row, start))]
        letters = {address.rstrip(b"0123456789") for address in addresses}
        columns = max((_place(each + b"1")[1] + 1 for each in letters), default=0)
        return bool(addresses) and (_place(addresses[-1])[0] + 1) * columns > 10 * cells + 10**6

    def merges(self) -> list[Merge]:
        blocks = (block for block in self._blocks() if b"mergeCell" in block)
        return [(_place(a), _place(b)) for block in blocks for a, b in _MERGE.findall(block)]

    def formula_without_value(self) -> str | None:
        """The address of the first."""
        for formula in filter(
            None, (_FORMULA.search(block) and _NO_VALUE.search(block) for block in self._blocks())
        ):
            return address[0].decode() if (address := _ADDRESS.search(formula[1])) else "a cell"
        return None

    def _blocks(self) -> Iterator[bytes]:
        """Of whole rows."""
        rest = b""
        with ZipFile(BytesIO(self.workbook)) as archive, archive.open(self.entry) as xml:
            while more := xml.read(2**22):
                rest += more
                ends = (rest.rfind(mark) for mark in (b"<row", b":row", b"<mergeCell "))
                end = next((end for end in ends if end > 0), 0)
                block, rest = rest[:end], rest[end:]
                limits.check_line(self.name, len(rest))
                yield block
        yield rest


def sheets_of(source: Source) -> dict[str, SheetXml]:
    with ZipFile(BytesIO(workbook := source.start(-1))) as archive:
        limits.check_unpacked(source.name, sum(entry.file_size for entry in archive.infolist()), 0)
        links = {
            e.get("Id"): e.get("Target", "") for e in fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        }
        found = {}
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet"):
            link = links[next(value for key, value in sheet.items() if key.endswith("}id"))]
            entry = archive.getinfo(link[1:] if link.startswith("/") else f"xl/{link}")
            found[str(sheet.get("name"))] = SheetXml(source.name, workbook, entry)
    return found


def _place(address: bytes) -> tuple[int, int]:
    letters = address.rstrip(b"0123456789")
    column = sum((letter - 64) * 26**power for power, letter in enumerate(reversed(letters)))
    return int(address[len(letters) :]) - 1, column - 1
