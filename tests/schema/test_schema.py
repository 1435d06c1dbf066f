import contextlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.read.files import read_parts, read_table
from autoimb.read.layout import Dialect
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset

ROWS = "1,5;01;25/01/1970;a\n2,5;None;03/02/1970;b\n3,5;x;04/01/1970;b\n" * 3


def trained(content="x;code;day;class\n" + ROWS):
    Path("train.csv").write_text(content)
    return make_dataset(read_table("train.csv")).schema


def features(schema, content):
    Path("new.csv").write_text(content)
    (part,) = read_parts("new.csv", Dialect(), schema.expected())
    result = schema.rows(part)
    return np.hstack([result.quantities, result.categories]).tolist()


@pytest.mark.parametrize(
    "content",
    [
        "x;code;day\n1,234;01;01/02/1970\n",
        "day;extra;class;code;x\n01/02/1970;9;;01;1,234\n",
        "New rows\n\nX ;CODE;Day\n1,234;1;1970-02-01\n",
        "x,code,day\n1.234,01,1 Feb 1970\n",
        "1,234;01;01/02/1970\n",
    ],
)
def test_the_training_table_settles_what_one_row_cannot(content):
    assert features(trained(), content) == [[1.234, 31, 0]]


def test_unseen_and_empty_categories():
    assert [row[2] for row in features(trained(), "x;code;day\n1;new;\n1;;\n1;x;\n")] == [-1, 1, 2]


@pytest.mark.parametrize("label", ["", "a,"])
def test_without_a_header_the_label_may_be_absent(label):
    schema = trained(
        "a,1.5,u,5\nb,2.5,v,7\nb,3.5,u,7\n".replace(",5\n", ",yes\n").replace(",7\n", ",no\n") * 3
    )
    end = ",yes" if label else ""
    assert features(schema, f"b,9.5,unseen{end}\n") == [[9.5, 1, -1]]


def test_a_single_column_with_decimal_commas():
    assert features(trained("x;k;class\n" + "1,5;0;a\n2,5;0;b\n" * 3), "x\n1,5\n2,25\n") == [[1.5], [2.25]]


def test_frames_go_by_name_and_arrays_by_position():
    schema = trained()
    frame = pd.DataFrame({"day": pd.to_datetime(["1970-01-11"]), "code": [1], "x": [1.234]})
    for given in (frame, [[1.234, "01", "1970-01-11"]]):
        result = schema.rows(table_from(given))
        assert (result.quantities.tolist(), result.categories.tolist()) == ([[1.234, 10]], [[0]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("x;day\n1;\n", "needs the column 'code'"),
        ("x;code;day\n1;x;\n\n1o;x;\n", "'x' has '1o' on line 4"),
        ("x;code;day\n1;x;31/02/1970\n", "'day' has '31/02/1970' on line 2"),
        ("1;2\n3;4\n", "has 2 and the model expects 3"),
    ],
)
def test_refusals(content, message):
    with pytest.raises(InputError, match=message):
        features(trained(), content)


POINTS = "x,day,class\n" + "1.5,25/01/1970,a\n2.5,03/02/1970,b\n" * 3


def read_frame(schema, **columns):
    return schema.rows(table_from(pd.DataFrame({"x": 1.0, "day": "1970-01-01", **columns}))).quantities


def test_a_date_is_read_in_the_training_order_and_one_that_contradicts_it_is_named():
    schema = trained(POINTS)
    assert read_frame(schema, day=["03/04/1970", "25/03/1970"])[:, 1].tolist() == [92, 83]
    with pytest.raises(InputError, match="'03/25/1970' on row 2, which is not a day-first date"):
        read_frame(schema, day=["03/04/1970", "03/25/1970"])


def test_if_training_left_the_order_open_no_neighbour_settles_it():
    schema = trained(POINTS.replace("25/01/1970", "1970-01-25").replace("03/02/1970", "1970-02-03"))
    assert read_frame(schema, day=["25/03/1970"])[0, 1] == 83
    with pytest.raises(InputError, match="'03/04/1970' on row 1, which may have the day or the month first"):
        read_frame(schema, day=["03/04/1970", "25/03/1970"])


def test_a_number_that_contradicts_the_training_mark_is_named():
    schema = trained(POINTS)
    assert read_frame(schema, x=["1,234", "7"])[:, 0].tolist() == [1234, 7]
    with pytest.raises(InputError, match=r"'0,5' on row 2.*'1,234' on row 1"):
        read_frame(schema, x=["1,234", "0,5"])


@pytest.mark.parametrize("training", [POINTS, POINTS.replace(",", ";").replace(".", ",")])
@pytest.mark.parametrize("door", [",", ";", "\t", "frame"])
def test_no_neighbour_changes_a_number(training, door):
    schema = trained(training)
    cells = ["1,234", "1.234", "0,5", "0.5", "1.234,5", "$1,234", "12", 1.234]

    def first(*values):
        frame = pd.DataFrame({"x": pd.Series(values, dtype=object), "day": "1970-01-01"})
        with contextlib.suppress(InputError):
            if door == "frame":
                return schema.rows(table_from(frame)).numbers[0, 0]
            return features(schema, frame.to_csv(sep=door, index=False))[0][0]

    for cell in cells:
        alone = first(cell)
        assert alone is not None
        assert {first(cell, other) for other in cells} <= {alone, None}, cell


def trained_on(cells):
    return trained(
        "x,member,class\n" + "".join(f"{i**2},{cells[i % len(cells)]},{i % 2}\n" for i in range(24))
    )


def member(schema, cells):
    return [row[1] for row in features(schema, "x,member\n" + "".join(f"1,{cell}\n" for cell in cells))]


TRUTHS = [("Yes", "No"), ("True", "False"), ("Y", "N"), ("t", "f"), ("1", "0")]


@pytest.mark.parametrize("training", [*TRUTHS, ("Yes", "")])
@pytest.mark.parametrize("later", TRUTHS)
def test_yes_and_no_are_read_alike_in_any_spelling(training, later):
    schema = trained_on(training)
    assert member(schema, later) == member(schema, training)


@pytest.mark.parametrize(
    ("training", "later", "codes"),
    [
        (["Yes", "No", "Maybe"], ["TRUE", "FALSE", "1", "n"], [0, 1, -1, -1]),
        (["f", "t", "k"], ["n", "y", "no"], [-1, -1, -1]),
        (["M", "F"], ["No", "0"], [-1, -1]),
    ],
)
def test_letters_and_digits_among_other_categories_are_no_truth_values(training, later, codes):
    assert member(trained_on(training), later) == codes


@pytest.mark.parametrize(("training", "cell"), [(["0", "1", "2"], "Yes"), (["0", "1"], "Maybe")])
def test_other_words_among_numbers_are_still_refused(training, cell):
    with pytest.raises(InputError, match=f"'{cell}' on line 3"):
        member(trained_on(training), ["1", cell])
