import datetime as dt
from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.read.files import read_table
from autoimb.read.layout import Dialect, Expected
from autoimb.schema.dataset import make_dataset

NAMES = ("age", "ward", "outcome")
ROWS = [[20 + i * i % 11, "ABC"[i // 10], "no" if i % 5 else "yes"] for i in range(30)]


def book_of(*rows):
    book = openpyxl.Workbook()
    for row in rows or [NAMES, *ROWS]:
        book.active.append(row)
    return book


def read(book, *more):
    book.save("t.xlsx")
    table = read_table("t.xlsx", *more)
    return table.names, [list(row) for row in zip(*(c.to_pylist() for c in table.columns), strict=True)]


@pytest.mark.parametrize("merged", [False, True])
@pytest.mark.parametrize("cell", ["D5", "E1", "H40", "XFD2", "A34", "C900000", "XFD1048576"])
def test_a_stray_note_changes_nothing(cell, merged):
    book = book_of()
    book.active[cell] = "check this"
    if merged:
        for top in (2, 12, 22):
            book.active.merge_cells(f"B{top}:B{top + 9}")
    assert read(book) == (NAMES, ROWS)


def test_a_stray_note_in_a_sheet_saved_as_csv_is_neither_target_nor_feature():
    frame = pd.DataFrame(ROWS, columns=NAMES).assign(**{"": ["check this"] + [""] * 29})
    frame.to_csv("t.csv", index=False)
    data = make_dataset(read_table("t.csv"))
    assert data.target == "outcome"
    assert data.dropped == {"column_4": "a stray note"}


def test_a_merged_title_and_a_header_of_two_rows():
    book = book_of(["Patients"], ["age", "Care", None], [None, "ward", "outcome"], *ROWS)
    for cells in ("A1:C1", "A2:A3", "B2:C2"):
        book.active.merge_cells(cells)
    assert read(book) == (NAMES, ROWS)


def test_a_column_beyond_an_empty_one_is_kept():
    assert read(book_of(*([*row[:2], None, row[2]] for row in [NAMES, *ROWS]))) == (NAMES, ROWS)


def test_a_formula_without_a_value_is_named():
    book = book_of()
    book.active["A7"] = "=A6+1"
    with pytest.raises(InputError, match=r"formula in A7 .* no stored value"):
        read(book)
    with ZipFile("t.xlsx") as old, ZipFile("saved.xlsx", "w") as new:
        for name in old.namelist():
            solved = old.read(name).replace(b"<v />", b"<v>49</v>").replace(b"<v></v>", b"<v>49</v>")
            new.writestr(name, solved)
    assert read_table("saved.xlsx").columns[0][5].as_py() == 49


def test_cells_of_every_type():
    rows = [
        [1.234, dt.datetime(2024, 1, 31), True, "007", 5],
        [0.5, dt.datetime(2024, 2, 1, 9, 30), False, "010", "n/a"],
    ]
    _, found = read(book_of(list("abcde"), *rows))
    assert found == [
        [1.234, "2024-01-31", "True", "007", "5"],
        [0.5, "2024-02-01 09:30:00", "False", "010", "n/a"],
    ]


def test_a_hidden_sheet_is_read_only_when_named_and_a_model_finds_its_own():
    book = book_of()
    for name, state in (("hidden", "hidden"), ("new", "visible")):
        sheet = book.create_sheet(name, 0 if state == "hidden" else None)
        sheet.sheet_state = state
        for row in [[name, "size"], *([i, i * i] for i in range(60))]:
            sheet.append(row)
    book.active = 1
    assert read(book)[0] == NAMES
    assert read(book, Dialect(sheet="hidden"))[0] == ("hidden", "size")
    assert read(book, Dialect(), Expected(("new", "size", "outcome"), target="outcome"))[0] == ("new", "size")


def test_an_empty_or_damaged_workbook():
    with pytest.raises(InputError, match="is empty"):
        read(openpyxl.Workbook())
    with ZipFile("t.xlsx") as old, ZipFile("cut.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name)
            new.writestr(name, content[:50] if "workbook.xml" in name else content)
    with pytest.raises(InputError, match="damaged"):
        read_table(Path("cut.xlsx"))
