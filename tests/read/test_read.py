import csv
import gzip
import io
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.read import delimited, limits
from autoimb.read.csv import rows_of
from autoimb.read.files import read_table
from autoimb.read.layout import Dialect
from autoimb.read.quoting import for_terminal
from autoimb.schema.categories import hashed
from autoimb.schema.dataset import make_dataset

NAMES = ["age", "income", "city", "class"]
ROWS = [
    [30, 1234.5, "Köln", "yes"],
    [41, -0.25, "São Paulo", "no"],
    [52, 25000.75, "Köln", "no"],
    [23, 980.0, "São Paulo", "yes"],
    [64, 1.234, "Köln", "no"],
    [35, 7.5, "São Paulo", "no"],
    [46, 1234567.5, "Köln", "yes"],
]
FRAME = pd.DataFrame(ROWS, columns=NAMES)


def text(sep=",", number=str, header=True, **options):
    out = io.StringIO()
    rows = [[age, number(income), *rest] for age, income, *rest in ROWS]
    writer = csv.writer(out, delimiter=sep, lineterminator="\n", **options)
    if header:
        writer.writerow(NAMES)
    writer.writerows(rows)
    return out.getvalue()


def saved(content, name="t.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


def cells(table):
    return [list(row) for row in zip(*(column.to_pylist() for column in table.columns), strict=True)]


def assert_is_the_table(table):
    data = make_dataset(table)
    assert data.rows.numbers.tolist() == [row[:2] for row in ROWS]
    assert np.array_equal(data.schema.categories, [hashed(table.names[2], ["Köln", "São Paulo"])])
    assert [data.labels.classes[code] for code in data.y] == [row[3] for row in ROWS]
    assert list(table.names) == (NAMES if table.named else [f"column_{i}" for i in range(1, 5)])


def european(value, group="."):
    return f"{value:,}".translate({ord(","): group, ord("."): ","})


ARFF_HEAD = """\
% a comment
@RELATION t
@attribute age numeric
@attribute 'income' real [0, 9]
@attribute city string
@attribute class{yes, no}
@inputs age
@outputs class
@data
"""
ARFF_ROWS = text(header=False).replace("São Paulo", "'São Paulo'").replace(",", ", ")
SPELLINGS = {
    "clean": text(),
    "semicolons": text(";"),
    "tabs": text("\t"),
    "pipes": text("|"),
    "runs of spaces": text(" ").replace(" ", "   ").replace("o   P", "o P"),
    "spaces and decimal commas": text(" ", european),
    "decimal commas": text(";", lambda v: str(v).replace(".", ",")),
    "decimal commas, no header": text(";", european, header=False),
    "quoted decimal commas": text(",", european),
    "thousands commas": text(",", "{:,}".format),
    "thousands spaces": text(";", lambda v: european(v, "\xa0")),
    "accounting": text(",", lambda v: f"(${-v})" if v < 0 else f"${v:,}"),
    "typographic minus": text().replace("-", "−"),
    "bom": text().encode("utf-8-sig"),
    "utf-16": text("\t").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + text()).encode("utf-16-be"),
    "utf-16 without a mark": text().encode("utf-16-le"),
    "windows-1252": text().encode("cp1252"),
    "crlf": text().replace("\n", "\r\n"),
    "cr": text().replace("\n", "\r"),
    "no last line end": text().rstrip(),
    "title": "Customers, by age\n\n" + text(),
    "padded titles": "Report,,,\nExported,2024-01-31,,\n,,,\n" + text(),
    "comments": "# one\n# two, three\n" + text(),
    "group names above": "person,person,place,\n" + text(),
    "sep line": "sep=;\n" + text(";"),
    "blank rows": text().replace("no\n", "no\n\n  \n,,,\n"),
    "trailing separator": text().replace("\n", ",\n"),
    "trailing separator below the header": ",".join(NAMES) + "\n" + text(header=False).replace("\n", ",\n"),
    "padded cells": text().replace(",", " ,  "),
    "padded quotes": text(quoting=csv.QUOTE_ALL).replace(",", ", "),
    "no header": text(header=False),
    "gzip": gzip.compress(text().encode()),
    "arff": ARFF_HEAD + "% rows\n" + ARFF_ROWS,
}


@pytest.mark.parametrize("part_length", [120, delimited.PART_LENGTH])
@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(spelling, part_length, monkeypatch):
    if spelling == "arff":
        part_length += len(ARFF_HEAD)
    monkeypatch.setattr(delimited, "PART_LENGTH", part_length)
    assert_is_the_table(read_table(saved(SPELLINGS[spelling])))


def test_parquet():
    FRAME.astype({"city": "category", "age": "uint8"}).set_axis(list("abcdefg")).to_parquet("t.parquet")
    assert_is_the_table(read_table("t.parquet"))


def test_xlsx_with_a_cover_sheet_a_title_and_a_margin():
    book = openpyxl.Workbook()
    book.active.append(["See the next sheet"])
    sheet = book.create_sheet("rows")
    for row in [["Customers"], [], NAMES, *ROWS]:
        sheet.append([None, *row])
    book.save("t.xlsx")
    table = read_table("t.xlsx")
    assert_is_the_table(table)
    assert table.lines[0] == 4
    assert "'rows'" in table.detected


def test_says_what_it_detected():
    table = read_table(saved(("Title\n" + text(";", european)).encode("cp1252")))
    assert table.detected == "semicolon-separated, header, 1 title row skipped, windows-1252, decimal comma"


def test_gbk():
    content = "温度,城市,状态\n" + "20.5,北京,正常\n31.5,上海,故障\n" * 3
    assert read_table(saved(content.encode("gbk"))).names == ("温度", "城市", "状态")


@pytest.mark.parametrize("word", ["Sië Rôfâ-Diçsänî", "−686.9", "1\xa0234", "北京", "°C"])
def test_utf8_among_figures_is_not_taken_for_a_code_page(word):
    assert cells(read_table(saved("a,b,c\n" + f"0.47,-3,{word}\n" * 30)))[0][2] == word


@pytest.mark.parametrize(
    ("encoding", "names", "row"),
    [
        ("shift_jis", "地域,年齢,結果", "東京都の北部,31,はい"),
        ("cp949", "지역,나이,결과", "서울특별시,31,아니오"),
        ("cp1252", "Stadt,Größe,Ergebnis", "München,31,nein"),
        ("cp1251", "город,возраст,итог", "Москва,31,нет"),
        ("cp1250", "město,věk,výsledek", "České Budějovice,31,ne"),
    ],
)
def test_other_code_pages(encoding, names, row):
    table = read_table(saved((f"{names}\n" + f"{row}\n" * 20).encode(encoding)))
    assert list(table.names) == names.split(",")
    assert cells(table)[0] == row.split(",")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_late(encoding):
    content = "x,city\n" + "1.5,Paris\n" * 120_000 + "2.5,Köln\n"
    assert read_table(saved(content.encode(encoding))).text(1)[-1].as_py() == "Köln"


def test_a_guessed_code_page_is_shown_by_a_cell_and_pounds_stay_numbers():
    content = "id,amount,outcome\n" + "".join(f"{i},£{i * i}.50,{i % 4 == 0}\n" for i in range(20))
    data = make_dataset(read_table(saved(content.encode("cp1252"))))
    assert data.rows.numbers[:3, 0].tolist() == [0.5, 1.5, 4.5]
    assert "0.50'. If that is misspelt, give --encoding" in for_terminal(data.notes[0])
    assert not read_table("t.csv", Dialect(encoding="cp1252")).notes


def test_options_overrule_detection():
    name = saved("1:Тула\n2:Омск\n3:Тула\n".encode("cp1251"))
    table = read_table(name, Dialect(sep=":", encoding="cp1251", header=True))
    assert table.names == ("1", "Тула")
    assert cells(table) == [["2", "Омск"], ["3", "Тула"]]


@pytest.mark.parametrize("mark", ".,")
def test_a_mark_that_nothing_settles_is_asked_for(mark):
    name = saved("x;class\n" + f"1{mark}234;a\n950;b\n" * 3)
    with pytest.raises(InputError, match=r"'x' has '1.234' on line 2.*--decimal"):
        read_table(name)
    for decimal in ".,":
        first = make_dataset(read_table(name, Dialect(decimal=decimal))).rows.numbers[0, 0]
        assert first == (1.234 if decimal == mark else 1234)


@pytest.mark.parametrize(
    ("content", "names"),
    [
        ("Torque [Nm],x,x,,0\n1,2,3,4,a\n", ("Torque [Nm]", "x", "x.1", "column_4", "0")),
        (",x\n0,1.5\n1,2.5\n", ("column_1", "x")),
        ("0,1,2\n0.5,7,1\n0.7,9,0\n", ("0", "1", "2")),
        ("2019,2020,class\n5,7,a\n6,9,b\n", ("2019", "2020", "class")),
        ("colour,size\nred,big\nblue,big\nred,small\n", ("colour", "size")),
        ("red,big\nblue,big\nred,small\n", ("column_1", "column_2")),
        ('"x","y"\n"1",5,0\n"2",6,1\n"3",7,0\n', ("column_1", "x", "y")),
        ("1.5,?,3,a\n2.5,4,5,b\n3.5,6,7,b\n", ("column_1", "column_2", "column_3", "column_4")),
        ("1.5o,2,3,a\n2.5,4,5,b\n3.5,6,7,a\n", ("column_1", "column_2", "column_3", "column_4")),
    ],
)
def test_header(content, names):
    assert read_table(saved(content)).names == names


@pytest.mark.parametrize("seed", range(10))
def test_cells_and_lines_survive_any_boundary_between_parts(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    pieces = ["a", "b c", "d,e", 'f"g', "h\ni", "", "j;k", "l\n\nm\n"]
    rows = [[str(i), *rng.choice(pieces, 2, p=[0.65] + [0.05] * 7).tolist()] for i in range(80)]
    with Path("t.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["n", "p", "q"], *rows])
    monkeypatch.setattr(delimited, "PART_LENGTH", int(rng.integers(30, 90)))
    table = read_table("t.csv")
    assert cells(table) == rows
    heights = [1 + "".join(row).count("\n") for row in rows]
    assert table.lines.tolist() == (2 + np.cumsum([0, *heights[:-1]])).tolist()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ('"', "is empty"),
        (text() + "1,2\n", "Line 9 .* 2 cells"),
        (text() + "1,2,a,b,c\n", "Line 9 .* 5 cells"),
        (text() + '1,2,a,"b\n3,4,c,d\n', "quote on line 9"),
        ("<html><table>", "markup"),
        (bytes(range(256)) * 9, "--encoding"),
        (gzip.compress(text().encode(), mtime=0)[:-20], "damaged"),
        (b"PAR1 and no more", "damaged"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b"\xd0\xcf\x11\xe0", "no workbook"),
        (ARFF_HEAD + "{0 1}\n{9 1}\n", "Line 11 .* no @attribute with 9"),
        (ARFF_HEAD + "{0 one}\n", "Line 10 .* 'one' for a number"),
        (ARFF_HEAD + "{0 1}\n1,2,a,no\n", "Line 11 .* not in braces"),
        ("1 1:2 3:4\n" * 30 + "0 3:1 2:1\n", "libsvm"),
        (text() + f"1,2,{'x' * 100_001},no\n", "line 9 .* 100,000 characters"),
        (text() + f"1,2,{'x' * 200_000},no\n", "line 9 .* 100,000 characters"),
        ("1," * 100_001 + "1\n", "100,002 columns"),
        ("x" * 10_000_001, "10,000,000 characters"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_refusals_name_the_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(content))


@pytest.mark.parametrize(
    ("path", "dialect", "message"),
    [
        ("absent.csv", Dialect(), "no file"),
        ("t.csv", Dialect(sep="ab"), "--sep"),
        ("t.csv", Dialect(encoding="klingon"), "no encoding"),
        ("t.csv", Dialect(encoding="ascii"), "not ascii"),
    ],
)
def test_wrong_calls(path, dialect, message):
    saved(text())
    with pytest.raises(InputError, match=message):
        read_table(path, dialect)


def test_row_limit(monkeypatch):
    monkeypatch.setattr(limits, "MAX_ROWS", 6)
    FRAME.to_parquet("t.parquet")
    FRAME.to_excel("t.xlsx", index=False)
    for name in (saved(text()), "t.parquet", "t.xlsx"):
        with pytest.raises(InputError, match="limit of 6 rows"):
            read_table(name)


@pytest.mark.parametrize("seed", range(30))
def test_ragged_rows_are_cut_as_pythons_csv_module_cuts_them(seed):
    rng = np.random.default_rng(seed)
    sep = ",;\t；"[seed % 4]
    pieces = [
        "a",
        "",
        '5" pipe',
        '"q"',
        f'"x{sep}y"',
        '"two\nlines"',
        '"say ""hi"""',
        f' "pad{sep}ded"',
        "b c",
    ]
    content = "".join(sep.join(["n", *rng.choice(pieces, rng.integers(4))]) + "\n" for _ in range(20))
    reader = csv.reader(io.StringIO(content), delimiter=sep, skipinitialspace=True)
    expected = []
    line = 1
    for row in reader:
        expected.append((line, row))
        line = reader.line_num + 1
    assert rows_of(content, sep) == expected
