"""A survey of an xlsx sheet's XML, for what calamine cannot tell before it loads the cells, or at all.

calamine keeps a slot for every cell up to the farthest, so one stray note can cost gigabytes. It also reads
a formula without a stored value as an empty cell, and cannot tell a stored 0 from XlsxWriter's stand-in.
"""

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
_ADDRESS_ATTRIBUTE = b' r="'
# Only a formula that gives text may have an empty value.
_NO_VALUE = re.compile(rb'<c (?![^>]*t="str")([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>')
_STORED_VALUE = re.compile(rb"<c ([^>]*)><f\b[^>]*?(?:/>|>[^<]*</f>)<v>([^<]*)</v>")
# This finds "<f". The rarer letter comes first, which makes the search several times as quick.
_FORMULA = re.compile(rb"f(?<=<f)")
_DIMENSION = re.compile(rb'<dimension ref="[A-Z]+\d+:([A-Z]{1,3}\d{1,7})"')
_MERGE = re.compile(rb"""<(?:\w+:)?mergeCell\s+ref\s*=\s*["']([A-Z]{1,3}\d{1,7}):([A-Z]{1,3}\d{1,7})["']""")

# The XML of a sheet that is mostly filled takes between so many bytes per cell.
_MIN_BYTES_PER_CELL = 8
_MAX_BYTES_PER_CELL = 500
# A sheet is scattered if calamine would need more slots than these two allow together.
_SLOTS_PER_FILLED_CELL = 10
_SPARE_SLOTS = 1_000_000
_PREAMBLE_BYTES = 4096
_READ_BYTES = 2**22


@dataclass(frozen=True)
class SheetSurvey:
    is_scattered: bool
    """The rectangle up to the farthest cell is nearly all empty."""
    merges: list[Merge]
    formula_without_value: str | None
    """The address of the first."""


@dataclass(frozen=True)
class SheetXml:
    file_name: str
    workbook: bytes
    entry: ZipInfo
    uncalculated: bool
    """The workbook asks to be calculated when it is opened, which one that a spreadsheet saved does not."""

    def survey(self) -> SheetSurvey:
        merges = []
        formula = None
        for rows in self._whole_rows():
            if b"mergeCell" in rows:
                merges += [(_position(first), _position(last)) for first, last in _MERGE.findall(rows)]
            formula = formula or _formula_without_value(rows)
        if self.uncalculated:
            formula = formula or self._column_of_zeros()
        is_scattered = not self._fills_declared_size() and self._is_mostly_empty()
        return SheetSurvey(is_scattered=is_scattered, merges=merges, formula_without_value=formula)

    def _column_of_zeros(self) -> str | None:
        """The address of the first formula in a column whose formulas all store 0."""
        firsts: dict[bytes, str] = {}
        calculated = set()
        for rows in filter(_FORMULA.search, self._whole_rows()):
            for attributes, value in _STORED_VALUE.findall(rows):
                if address := _ADDRESS.search(attributes):
                    firsts.setdefault(address[1], address[0].decode())
                    if value != b"0":
                        calculated.add(address[1])
        return next((first for column, first in firsts.items() if column not in calculated), None)

    def _fills_declared_size(self) -> bool:
        """A sheet may declare a wrong size or none. One that fits the length of the XML is believed."""
        with ZipFile(BytesIO(self.workbook)) as archive, archive.open(self.entry) as xml:
            declared = _DIMENSION.search(xml.read(_PREAMBLE_BYTES))
        if not declared:
            return False
        last_row, last_column = _position(declared[1])
        cells = (last_row + 1) * (last_column + 1)
        return _MIN_BYTES_PER_CELL * cells < self.entry.file_size < _MAX_BYTES_PER_CELL * cells

    def _is_mostly_empty(self) -> bool:
        filled = 0
        height = 0
        last_columns = set()
        for rows in self._whole_rows():
            # A cell that has only a format ends otherwise, and costs nothing.
            filled += rows.count(b"</c>")
            for row in rows.split(b"</row>"):
                if address := _last_filled_cell(row):
                    last_columns.add(address[1])
                    height = int(address[2])
        width = max(map(_column_number, last_columns), default=0)
        return height * width > _SLOTS_PER_FILLED_CELL * filled + _SPARE_SLOTS

    def _whole_rows(self) -> Iterator[bytes]:
        """The XML in pieces that cut no row in two."""
        pending = b""
        with ZipFile(BytesIO(self.workbook)) as archive, archive.open(self.entry) as xml:
            while more := xml.read(_READ_BYTES):
                pending += more
                cut = _last_safe_cut(pending)
                limits.check_line(self.file_name, len(pending) - cut)
                yield pending[:cut]
                pending = pending[cut:]
        yield pending


def xml_by_sheet(source: Source) -> dict[str, SheetXml]:
    workbook = source.start(-1)
    with ZipFile(BytesIO(workbook)) as archive:
        limits.check_unpacked(source.name, sum(entry.file_size for entry in archive.infolist()))
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.get("Target", "") for link in links}
        found = {}
        book = fromstring(archive.read("xl/workbook.xml"))
        uncalculated = book.find("{*}calcPr[@fullCalcOnLoad='1']") is not None
        for sheet in book.iterfind(".//{*}sheet"):
            link_id = next(value for key, value in sheet.items() if key.endswith("}id"))
            target = targets[link_id]
            path = target[1:] if target.startswith("/") else f"xl/{target}"
            found[str(sheet.get("name"))] = SheetXml(
                source.name, workbook, archive.getinfo(path), uncalculated
            )
    return found


def _last_safe_cut(xml: bytes) -> int:
    """At the last row's tag, which may have a prefix, or among the merges that follow the rows."""
    for tag in (b"<row", b":row", b"<mergeCell "):
        start = xml.rfind(tag)
        if start > 0:
            return start
    return 0


def _formula_without_value(rows: bytes) -> str | None:
    cell = _NO_VALUE.search(rows) if _FORMULA.search(rows) else None
    if not cell:
        return None
    address = _ADDRESS.search(cell[1])
    return address[0].decode() if address else "a cell"


def _last_filled_cell(row: bytes) -> re.Match[bytes] | None:
    """Its address."""
    attribute = row.rfind(_ADDRESS_ATTRIBUTE, 0, row.rfind(b"</c>") + 1)
    if attribute < 0:
        return None
    return _ADDRESS.match(row, attribute + len(_ADDRESS_ATTRIBUTE))


def _position(address: bytes) -> tuple[int, int]:
    """The row and the column from 0, so that B3 is (2, 1)."""
    letters = address.rstrip(b"0123456789")
    row_number = int(address[len(letters) :])
    return row_number - 1, _column_number(letters) - 1


def _column_number(letters: bytes) -> int:
    """A is 1, and AA is 27."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number
