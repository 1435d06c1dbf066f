import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.data.dataset import make_dataset
from autoimb.data.read import Dialect, read_parts, read_table, table_from
from autoimb.data.schema import Schema
from autoimb.errors import InputError

ROWS = "1,5;01;25/01/1970;a\n2,5;None;03/02/1970;b\n3,5;x;04/01/1970;b\n" * 3


def trained(content="x;code;day;class\n" + ROWS):
    Path("train.csv").write_text(content)
    return Schema.from_json(json.loads(json.dumps(make_dataset(read_table("train.csv")).schema.to_json())))


def features(schema, content):
    Path("new.csv").write_text(content)
    (part,) = read_parts("new.csv", Dialect(), schema.expected())
    result = schema.features(part)
    return np.hstack([result.numbers, result.codes]).tolist()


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
        result = schema.features(table_from(given))
        assert (result.numbers.tolist(), result.codes.tolist()) == ([[1.234, 10]], [[0]])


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
