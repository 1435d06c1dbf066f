"""The header, the label, the code page and the formulas of files that invite a wrong guess."""

from pathlib import Path
from zipfile import ZipFile

import openpyxl
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.read.files import read_table
from autoimb.read.layout import Expected
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

FOLDER = Path(__file__).parent.parent / "fixtures" / "awkward"


def saved(text, encoding="utf-8"):
    Path("t.csv").write_bytes(text.encode(encoding))
    return "t.csv"


def test_a_trait_in_the_last_column_is_not_taken_for_the_label(cli):
    done = cli("tune", FOLDER / "gender-last.csv", "--no-tracking")
    assert done.exit_code == 2
    assert "'gender' (2 values), 'loan_status' (3 values)" in done.stderr


def test_a_status_rivals_only_a_last_column_without_a_rare_class():
    frame = pd.read_csv(FOLDER / "gender-last.csv").rename(columns={"gender": "last"})
    assert make_dataset(table_from(frame)).target == "last"
    with pytest.raises(InputError, match="several columns could be it"):
        make_dataset(table_from(frame.assign(last=["a", "b"] * 100)))


def test_messages_without_a_header_keep_their_first_row():
    assert len(make_dataset(read_table(FOLDER / "headerless-text.csv"), Roles("1")).y) == 200


@pytest.mark.parametrize(
    "form", ["please call me on day {} of May", "http://site{}.org/a", "user{}@mail.org"]
)
@pytest.mark.parametrize("header", ["", "text,spam\n", "message text,kind\n"])
def test_a_first_row_of_words_is_a_header_only_if_it_stands_out(form, header):
    rows = "".join(f"{form.format(i)},{'ham' if i % 4 else 'spam'}\n" for i in range(40))
    assert len(read_table(saved(header + rows))) == 40


@pytest.mark.parametrize("positive", [[], ["1"]])
def test_a_class_without_weight_is_blamed_on_the_weights(positive):
    with pytest.raises(InputError, match="class '1' in 'fraud' has a weight of 0"):
        make_dataset(read_table(FOLDER / "zero-weight-class.csv"), Roles(weight="w", positive=positive))


@pytest.mark.parametrize("word", ["España", "León", "Crème", "São Paulo", "Muñoz", "£12", "20 °C", "it’s"])
def test_a_western_file_with_one_accent(word):
    table = read_table(saved("x,place\n" + f"1,Madrid\n2,{word}\n" * 20, "cp1252"))
    assert table.text(1)[1].as_py() == word


def test_a_code_page_is_told_by_words_far_down():
    table = read_table(saved("x,place\n" + "1,Paris\n" * 9000 + "2,Москва\n3,Казань\n", "cp1251"))
    assert table.text(1)[-1].as_py() == "Казань"


@pytest.mark.parametrize(("word", "code_page"), [("León", "cp1252"), ("ÄÖÜß", "cp1252"), ("東", "cp932")])
def test_a_models_code_page_wins_over_a_guess_but_not_over_unicode(word, code_page):
    for encoding in (code_page, "utf-8", "utf-16"):
        table = read_table(saved(f"x,place\n1,{word}\n", encoding), expected=Expected(encoding=code_page))
        assert table.text(1).to_pylist() == [word]


def with_formulas(values, *, uncalculated):
    """XlsxWriter stores 0 for a formula unless it is given a value, and asks for a calculation on opening."""
    book = openpyxl.Workbook()
    book.calculation.fullCalcOnLoad = uncalculated
    book.active.append(["a", "b"])
    for row in range(len(values)):
        book.active.append([row, f"=A{row + 2}*2"])
    book.save("empty.xlsx")
    with ZipFile("empty.xlsx") as old, ZipFile("t.xlsx", "w") as new:
        for name in old.namelist():
            xml = old.read(name).replace(b"<v />", b"<v></v>")
            for value in values:
                xml = xml.replace(b"<v></v>", b"<v>%d</v>" % value, 1)
            new.writestr(name, xml)
    return "t.xlsx"


def test_formulas_that_store_zero_in_place_of_a_value_are_refused():
    with pytest.raises(InputError, match=r"formula in B2 .* no stored value"):
        read_table(with_formulas([0, 0, 0], uncalculated=True))


@pytest.mark.parametrize(("values", "uncalculated"), [([0, 2, 4], True), ([0, 0, 0], False)])
def test_zeros_that_were_calculated_are_read(values, uncalculated):
    assert read_table(with_formulas(values, uncalculated=uncalculated)).columns[1].to_pylist() == values
