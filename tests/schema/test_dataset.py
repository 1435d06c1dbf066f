from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.blocks.built_in import without_ratios
from autoimb.errors import InputError
from autoimb.features.encoder import Encoder
from autoimb.features.featurizer import Featurizer
from autoimb.folds.relation import Relation
from autoimb.read.files import read_table
from autoimb.read.quoting import for_terminal
from autoimb.read.typed import table_from
from autoimb.results.result import describe
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles

N = 120
Y = np.where(np.arange(N) % 6 == 0, "yes", "no")


def dataset_from_arrays(X, y, **roles):
    return make_dataset(table_from(X), Roles(y, **roles), plain_array=not isinstance(X, pd.DataFrame))


def cycle(*values):
    return [values[i % len(values)] for i in range(N)]


def noise(seed=0, size=N):
    return np.random.default_rng(seed).normal(size=size)


def table(label=Y, **columns):
    pd.DataFrame({"x": noise(size=len(label)), **columns, "class": label}).to_csv("t.csv", index=False)
    return read_table("t.csv")


def labelled(counts):
    return table([label for label, count in counts.items() for _ in range(count)])


def counts(data):
    return describe(data).class_counts


def column(data, name):
    return data.rows.column(name)


def encoded_width(data):
    relation = Relation(np.arange(len(data.y)))
    _, columns = Featurizer(without_ratios()).fit(data.rows, data.y, relation, 0)
    return Encoder.fit(columns).width


RARE = Y
EVEN = cycle(1, 2, 3)
UNEVEN = cycle(1, 1, 1, 1, 2, 2, 3)


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"Label": RARE, "b": cycle(1, 2), "c": EVEN}, "Label"),
        ({"smoker": RARE, "sick": RARE[::-1]}, "sick"),
        ({"smoker": RARE, "diagnosis": UNEVEN}, "diagnosis"),
        ({"defaulted": RARE, "churned": RARE[::-1]}, "churned"),
        ({"size": EVEN, "kind": UNEVEN}, "kind"),
        ({"sick": RARE, "ward": EVEN}, None),
        ({"churned": RARE, "member": RARE[::-1]}, None),
        ({"y": RARE, "class": cycle(1, 2), "c": EVEN}, None),
    ],
)
def test_the_last_column_is_the_target_unless_another_is_likelier(columns, target):
    table = table_from(pd.DataFrame({"x": noise()} | columns))
    if target:
        assert make_dataset(table).target == target
    else:
        with pytest.raises(InputError, match=f"several columns could be it.*'{next(iter(columns))}'"):
            make_dataset(table)


def test_a_last_column_of_one_value_does_not_hide_the_label():
    with pytest.raises(InputError, match="likely columns are 'outcome'"):
        make_dataset(table_from(pd.DataFrame({"x": noise(), "outcome": Y, "remarks": "checked"})))


def test_without_a_likely_last_column_the_candidates_are_listed():
    source = table_from(pd.DataFrame({"churn": Y, "x": noise()}))
    with pytest.raises(InputError, match=r"--target.*'churn' \(2 values\)"):
        make_dataset(source)
    assert make_dataset(source, Roles("1")).target == make_dataset(source, Roles("CHURN")).target == "churn"


@pytest.mark.parametrize(
    ("common", "rare"),
    [
        ("1", "2"),
        ("1", "-1"),
        ("False", "True"),
        ("<=50K", ">50K"),
        ("正常", "故障"),
        ("Flu", "None"),
        ("a", "NA"),
    ],
)
def test_the_rarer_label_is_positive_in_its_own_spelling(common, rare):
    data = make_dataset(labelled({rare: 5, common: 100}))
    assert data.labels.texts == [common, rare]
    assert data.y.tolist() == [1] * 5 + [0] * 100


def test_spellings_of_a_label_are_one_class():
    assert counts(make_dataset(labelled({"yes": 1, "Yes": 3, " yes ": 1, "YES.": 1, "no": 9}))) == {
        "no": 9,
        "Yes": 6,
    }
    assert counts(make_dataset(labelled({"1": 3, "1.0": 2, "0": 9, "-0.0": 1}))) == {"0": 10, "1": 5}


def test_a_tie_does_not_depend_on_row_order():
    for given in ({"yes": 5, "no": 5}, {"no": 5, "yes": 5}):
        assert make_dataset(labelled(given)).labels.classes == ["no", "yes"]


def test_rows_without_a_label_are_left_out_and_counted():
    data = make_dataset(labelled({"": 2, "a": 9, "?": 1, "NA": 1, "b": 4}))
    assert data.left_out == {"no label": 4}
    assert data.places.tolist() == [*range(2, 11), *range(13, 17)]
    assert np.array_equal(column(data, "x"), noise(size=17)[data.places])


@pytest.mark.parametrize(
    ("positive", "expected"),
    [
        ((), {"b": 20, "c": 9, "a": 5, "d": 3}),
        (["A"], {"other": 32, "a": 5}),
        (["d", "a"], {"other": 29, "a or d": 8}),
        (["a", "c", "d"], {"b": 20, "c or a or d": 17}),
    ],
)
def test_many_labels(positive, expected):
    data = make_dataset(labelled({"a": 5, "b": 20, "c": 9, "d": 3}), Roles(positive=positive))
    assert list(counts(data).items()) == list(expected.items())


@pytest.mark.parametrize(
    ("given", "options", "message"),
    [
        ({"a": 100, "b": 1}, {}, r"at least 3 rows.*'b' \(1 row, line 102\).*'a' \(100 rows\)"),
        ({"a": 100}, {}, r"one class, 'a' \(100 rows\)"),
        ({}, {}, "no rows"),
        (
            {**dict.fromkeys("abcdef", 9), "g": 2, "h": 2},
            {},
            r"has 'g' \(2 rows\), 'h' \(2 rows\).*--positive",
        ),
        ({"a": 9, "b": 5}, {"positive": ["c"]}, "no label 'c'.*'a'.*'b'"),
        ({"a": 9, "b": 5}, {"positive": ["a", "b"]}, "every label"),
        ({"a": 9, "b": 5}, {"target": "x"}, "continuous"),
        ({"a": 9, "b": 5}, {"target": "clas"}, "no column 'clas'.*'class'"),
        ({"a": 9, "b": 5}, {"drop": ["x"]}, r"no usable column.*14 rows"),
        ({"a": 9, "b": 5}, {"target": "class", "group": "2"}, "one role"),
    ],
)
def test_refusals(given, options, message):
    with pytest.raises(InputError, match=message):
        make_dataset(labelled(given), Roles(**options))


@pytest.mark.parametrize("gap", ["", " ", "?", "NA", "N/A", "null", "inf", "-inf", "#DIV/0!", "None"])
def test_missing_numbers_get_an_indicator(gap):
    data = make_dataset(table(v=cycle("1.5", gap, "2.5", "4", "5")))
    assert np.array_equal(column(data, "v"), cycle(1.5, np.nan, 2.5, 4, 5), equal_nan=True)
    assert encoded_width(data) == 3


def test_none_and_na_stay_categories():
    data = make_dataset(table(c=cycle("None", "NA", "Gas", " gas", "", "a", "A")))
    assert data.rows.categories[:7, 0].tolist() == [0, 1, 2, 2, 3, 4, 5]


@pytest.mark.parametrize("values", [noise(1).round(2), cycle(0, 1)])
def test_a_typo_among_numbers_names_column_and_line(values):
    cells = list(values)
    cells[50] = "12,5o"
    with pytest.raises(InputError, match=r"'net pay' has '12,5o' on line 52.*--drop 'net pay'"):
        make_dataset(table(**{"net pay": cells}))


def test_a_scale_with_a_word_becomes_categories_aloud():
    data = make_dataset(table(children=cycle("0", "1", "2", "3+", "1")))
    assert data.rows.categories[:5, 0].tolist() == [0, 1, 2, 3, 1]
    assert "'3+' on line 5" in for_terminal(data.notes[0])


def test_ids_go_and_measurements_stay_also_when_sorted_by_label():
    rng = np.random.default_rng(0)
    junk = {
        "n": np.arange(N),
        "shuffled": rng.permutation(N) + 1000,
        "customerID": rng.choice(10**6, N, replace=False),
        "Account Number": rng.choice(10**6, N, replace=False) + 10**7,
        "tag": [f"K{i}" for i in range(N)],
        "same": 1,
        "void": "",
    }
    real = {
        "income": np.sort(rng.choice(10**5, N, replace=False)),
        "age": rng.integers(18, 90, N),
        "paid": noise(2),
    }
    data = make_dataset(table(np.sort(Y), **junk, **real))
    assert list(data.dropped) == list(junk)
    assert data.schema.numeric == ["x", *real]


def test_5000_categories_encode_to_a_bounded_width():
    data = make_dataset(table(np.resize(Y, 15_000), shop=[f"s{i % 5000}" for i in range(15_000)]))
    assert data.schema.categorical == ["shop"]
    assert encoded_width(data) == 3


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("called on day {} about the bill", "texts"),
        ("great little dress {}", "texts"),
        ("配送がとても遅かったです{}", "texts"),
        ("Ann Lee{}", None),
        ("order-{}", None),
    ],
)
def test_phrases_in_any_script_are_text_and_names_are_not(cell, kind):
    data = make_dataset(table(c=[cell.format(i) for i in range(N)]))
    assert data.schema.texts == (["c"] if kind else [])
    assert list(data.dropped) == ([] if kind else ["c"])


def test_a_few_long_answers_are_categories_unless_told():
    source = table(c=cycle("I do not agree at all", "I agree with all of it"))
    assert make_dataset(source).schema.categorical == ["c"]
    assert make_dataset(source, Roles(text=["c"])).schema.texts == ["c"]
    with pytest.raises(InputError, match="'c' is named in both --categorical and --text"):
        make_dataset(source, Roles(text=["c"], categorical=[2]))


def test_an_identifier_is_kept_if_some_of_its_values_come_back():
    users = np.random.default_rng(0).integers(4000, size=3000)
    assert len(set(users)) > 2000
    assert make_dataset(table(np.resize(Y, 3000), user_id=users)).schema.categorical == ["user_id"]


def test_a_time_of_day_alone_is_read():
    data = make_dataset(table(at=cycle("06:00", "6:00 pm", "23:15:00", "")))
    assert column(data, "at")[:3] * 24 == pytest.approx([6, 18, 23.25])


MOMENTS = pd.date_range("2023-12-25", periods=N, freq="31h")


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d %H:%M:%S",
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%d.%m.%Y %H:%M",
        "%m/%d/%y %I:%M %p",
        "%d %b %Y %H:%M",
        "%B %d, %Y %H:%M",
    ],
)
def test_dates_become_days(form):
    days = (MOMENTS - pd.Timestamp(0)) / pd.Timedelta(days=1)
    assert column(make_dataset(table(when=MOMENTS.strftime(form))), "when") == pytest.approx(days, abs=1e-9)


def test_time_zones_count():
    data = make_dataset(table(when=cycle("1970-01-02T06:00:00+06:00", "1970-01-03")))
    assert column(data, "when").tolist() == cycle(1, 2)


@pytest.mark.parametrize(
    ("cells", "reason"),
    [(["01/02/2024", "03/04/2024"], "day or month first"), (["12:30", "13:75"], "not a readable date")],
)
def test_unclear_dates_are_dropped_with_the_reason(cells, reason):
    assert reason in make_dataset(table(when=cycle(*cells))).dropped["when"]


def test_the_group_is_no_feature_but_the_order_is():
    source = table(who=cycle("b", "a", "", "b"), when=MOMENTS[::-1], site=cycle("p", "q"))
    data = make_dataset(source, Roles(group="who", order_by="when"))
    assert (data.schema.numeric, data.schema.categorical) == (["x"], ["site"])
    assert data.schema.dates == ["when"]
    assert make_dataset(source, Roles(order_by="when", drop=["when"])).schema.dates == []
    assert data.groups[:8].tolist() == [0, 1, 2, 0, 0, 1, 3, 0]
    assert np.all(np.diff(data.timeline.values) < 0)
    with pytest.raises(InputError, match=r"numbers or dates.*'p' on line 2"):
        make_dataset(source, Roles(order_by="site"))
    with pytest.raises(InputError, match="line 3, so --order-by cannot"):
        make_dataset(table(t=cycle("1", "")), Roles(order_by="t"))


def test_synthetic_rows_are_left_out_before_the_target_is_chosen():
    origin = ["original"] * 100 + ["synthetic"] * 20
    frame = pd.DataFrame({"x": noise(), "outcome": Y, "autoimb_origin": origin})
    data = make_dataset(table_from(frame))
    assert (data.target, data.left_out) == ("outcome", {"synthetic": 20})
    assert data.digest == make_dataset(table_from(frame.iloc[:100, :2])).digest
    assert data.digest == dataset_from_arrays(frame.drop(columns="outcome"), Y).digest


def test_leaks_are_pointed_out_and_honest_predictors_are_not():
    y = np.resize(Y, 1200)
    own = y == "yes"
    some = own & (np.arange(1200) < 400)
    leaks = {
        "flag set": some.astype(int),
        "refund": np.where(some, noise(1, 1200), 0),
        "closed": np.where(some, noise(2, 1200), np.nan),
        "score": noise(3, 1200) - 20 * own,
        "status": np.where(some, "left", np.resize(list("abcde"), 1200)),
    }
    notes = make_dataset(table(y, **leaks, strong=noise(4, 1200) + 3 * own)).notes
    assert [note.split("--drop ")[1] for note in notes] == [
        "'flag set'",
        "refund",
        "closed",
        "score",
        "status",
    ]


def test_a_dataframe_equals_its_file():
    source = table(
        # The parser of pandas 2 is off in the last of 17 digits.
        x=noise().round(6),
        c=cycle("z", "None", "a"),
        flag=cycle(True, False),
        when=MOMENTS,
        gaps=cycle(1, None, 3, 4, 5),
        n=range(N),
    )
    expected = make_dataset(source)
    frame = pd.read_csv("t.csv")
    typed = frame.astype({"c": "category", "gaps": "Int8", "when": "datetime64[ns]"})
    for given in (frame, typed, frame.astype(object)):
        data = dataset_from_arrays(given.drop(columns="class"), given["class"])
        assert (data.digest, data.dropped) == (expected.digest, expected.dropped)
    assert describe(expected).positive == "yes"


def test_the_digest_sees_one_changed_cell():
    before = make_dataset(table(v=cycle(1, 2, 3))).digest
    Path("t.csv").write_text(Path("t.csv").read_text().replace(",2,", ",3,", 1))
    assert make_dataset(read_table("t.csv")).digest != before


@pytest.mark.parametrize("dtype", ["uint8", "bool", "float32", "int64", "object"])
def test_arrays_become_floats_and_have_no_ids(dtype):
    X = np.column_stack([np.arange(N), cycle(255, 0)]).astype(dtype)
    data = dataset_from_arrays(X, np.where(Y == "yes", 7, -1), group=cycle("a", "b"), order_by=noise())
    assert data.rows.numbers.dtype == float
    assert np.array_equal(data.rows.numbers, X.astype(float))
    assert [(label, type(label)) for label in data.labels.classes] == [(-1, int), (7, int)]
    assert data.groups.tolist() == cycle(0, 1)
    assert np.array_equal(data.timeline.values, noise())


def test_odd_arrays():
    data = dataset_from_arrays(np.ones((N, 2)).tolist(), (Y == "yes")[:, None])
    assert data.labels.classes == [False, True]
    for X, y, message in [
        (noise(), Y, "Reshape"),
        (np.ones((5, 2)), Y, "5 rows"),
        (np.ones((N, 2)), np.ones((N, 2)), "1d"),
    ]:
        with pytest.raises(InputError, match=message):
            dataset_from_arrays(X, y)


def test_binned_and_period_columns_of_pandas():
    months = pd.period_range("1970-01", periods=N, freq="M")
    frame = pd.DataFrame({"bin": pd.cut(cycle(1, 7), [0, 5, 10]), "month": months})
    data = dataset_from_arrays(frame, Y)
    assert data.rows.categories[:, 0].tolist() == cycle(0, 1)
    assert column(data, "month")[:3].tolist() == [0, 31, 59]


def test_iso_dates_equal_other_spellings_to_the_bit():
    spellings = [MOMENTS.strftime(form) for form in ("%Y-%m-%d %H:%M", "%d.%m.%Y %H:%M")]
    assert len({make_dataset(table(when=when)).digest for when in spellings}) == 1
