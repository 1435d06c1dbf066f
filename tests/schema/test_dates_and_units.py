"""Dates, durations and numbers with units, in the spellings that people save."""

import datetime as dt
import io
import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.errors import InputError
from autoimb.read.files import read_table
from autoimb.read.quoting import for_terminal
from autoimb.read.typed import table_from
from autoimb.schema.dataset import make_dataset
from autoimb.schema.roles import Roles
from autoimb.schema.times import span

FOLDER = Path(__file__).parent.parent / "fixtures" / "awkward"
AMOUNTS = np.random.default_rng(0).permutation(900)[:60] + 10
DAYS = pd.Timestamp("2021-01-01") + pd.to_timedelta(AMOUNTS, "D")
SERIALS = (DAYS - pd.Timestamp("1899-12-30")).days


def frame_of(cells, name="x"):
    return pd.DataFrame({name: cells, "z": np.sqrt(np.arange(len(cells)))})


def dataset(cells, name="x", **roles):
    return make_dataset(table_from(frame_of(cells, name)), Roles(np.arange(len(cells)) % 3 == 0, **roles))


def later(training, cells):
    return dataset(training).schema.rows(table_from(frame_of(cells))).column("x").tolist()


def days(moments):
    return (pd.to_datetime(moments) - pd.Timestamp(0)) / pd.Timedelta(days=1)


def spelt(form):
    return [form.format(amount) for amount in AMOUNTS]


@pytest.mark.parametrize(
    ("cell", "moment"),
    [
        ("2024. 2. 27.", "2024-02-27"),
        ("2024년 2월 27일", "2024-02-27"),
        ("2024年2月27日 10:30", "2024-02-27 10:30"),
        ("27. 2. 2024", "2024-02-27"),
        ("20240227T1030Z", "2024-02-27 10:30"),
        ("20240227 10:30:05", "2024-02-27 10:30:05"),
        ("2024-02-27:10:30", "2024-02-27 10:30"),
        ("2024-02-27 10:30:00 PDT", "2024-02-27 17:30"),
        ("2024-02-27 10:30:00 +0100 CET", "2024-02-27 09:30"),
        ("2024-02-27T10:30:00+01:00[Europe/Paris]", "2024-02-27 09:30"),
        ("Tue Feb 27 2024 10:30:00 GMT+0100 (Central European Time)", "2024-02-27 09:30"),
        ("Tue Feb  6 10:30:00 CET 2024", "2024-02-06 09:30"),
        ("Tue Feb 27 10:30:00 +0000 2024", "2024-02-27 10:30"),
        ("February 27, 2024 at 1:05\u202fp.m.", "2024-02-27 13:05"),
        ("Feb 27 2024 10:30:00:250AM", "2024-02-27 10:30:00.25"),
        ("27FEB2024:10:30:00", "2024-02-27 10:30"),
        ("Sept. 3, 2024", "2024-09-03"),
        ("Dienstag, 3. März 2020", "2020-03-03"),
        ("mar 27 ago 2024", "2024-08-27"),
        ("3 de diciembre de 2024", "2024-12-03"),
        ("1er août 2024", "2024-08-01"),
        ("3 января 2024 г.", "2024-01-03"),
        ("02/2024", "2024-02-01"),
        ("Q3 2024", "2024-07-01"),
        ("2024-W09", "2024-02-26"),
    ],
)
def test_spellings_of_a_date(cell, moment):
    assert dataset([cell, ""] * 10).rows.column("x")[0] == pytest.approx(days(moment), abs=1e-9, rel=0)


def test_each_column_of_the_file_has_the_same_days():
    frame = pd.read_csv(FOLDER / "date-forms.csv", dtype=str)
    data = make_dataset(read_table(FOLDER / "date-forms.csv"))
    assert data.schema.dates == list(frame.columns[1:-1])
    expected = np.column_stack([days(frame.open_date)] * 8)
    expected[frame.one_typo == "2024-02-30", -1] = np.nan
    np.testing.assert_array_equal(np.floor(data.rows.dates), expected)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (SERIALS, DAYS),
        (SERIALS + 0.4375, DAYS + pd.Timedelta("10:30:00")),
        ([*map(str, SERIALS[:30]), *DAYS[30:].strftime("%d %b %Y")], DAYS),
        (DAYS.strftime("%Y%m%d").astype(int), DAYS),
        (DAYS.strftime("%Y%m%d103000").astype(float), DAYS + pd.Timedelta("10:30:00")),
    ],
)
def test_numbers_under_a_dates_name_are_dates(cells, expected):
    np.testing.assert_allclose(
        dataset(cells, "OrderDate").rows.dates[:, 0], days(expected), rtol=0, atol=1e-9
    )


@pytest.mark.parametrize(
    ("cells", "name", "roles"),
    [
        (SERIALS, "salary", {}),
        (SERIALS, "sales_to_date", {}),
        (SERIALS, "last_update", {}),
        (SERIALS, "date", {"numeric": ["date"]}),
        (AMOUNTS, "date", {}),
        (AMOUNTS + 19_000, "date", {}),
        (AMOUNTS + 1_700_000_000, "timestamp", {}),
    ],
)
def test_other_numbers_stay_numbers(cells, name, roles):
    assert dataset(cells, name, **roles).rows.column(name).tolist() == list(cells)


@pytest.mark.parametrize(
    "form", ["SET-{:02}", "Mark-{:02}", "1.2.{}", "{}A", "{}th", "Room {}", "{0} to 1{0}"]
)
def test_codes_are_neither_dates_nor_quantities(form):
    assert dataset([form.format(i % 6 + 4) for i in range(60)]).schema.categorical == ["x"]


@pytest.mark.parametrize("typo", ["2021-02-30", "2021-0227", "tbd"])
def test_a_lone_typo_is_missing_in_training_and_later(typo):
    cells = [typo, *DAYS[1:].strftime("%Y-%m-%d")]
    data = dataset(cells)
    np.testing.assert_array_equal(data.rows.column("x"), [np.nan, *days(DAYS[1:])])
    assert typo in for_terminal(data.notes[0])
    assert typo not in data.notes[0] + repr(data.schema)
    assert np.isnan(later(cells, [typo]))
    with pytest.raises(InputError, match="'soon' on row 1, which is not a date"):
        later(cells, ["soon"])


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y"])
def test_a_typo_in_the_time_of_the_rows_leaves_its_row_out(form):
    cells = ["2022-02-30", *DAYS[1:].strftime(form)]
    data = dataset(cells, order_by="x")
    assert data.left_out == {"no readable time": 1}
    np.testing.assert_array_equal(data.timeline.values, days(DAYS[1:]))
    assert "'2022-02-30' on row 1, which is no date and leaves its row out" in for_terminal(data.notes[0])
    assert np.isnan(data.schema.rows(table_from(frame_of(cells))).column("x")[0])


def test_many_cells_that_are_no_time_are_refused():
    with pytest.raises(InputError, match="--order-by takes numbers or dates"):
        dataset([*["soon"] * 5, *DAYS[5:].strftime("%Y-%m-%d")], order_by="x")


@pytest.mark.parametrize(
    ("seconds", "words"), [(1, "1 second"), (1.04, "1 second"), (1.5, "1.5 seconds"), (60, "60 seconds")]
)
def test_a_span_of_one_is_singular(seconds, words):
    assert span(seconds, "seconds") == words


@pytest.mark.parametrize(
    "cells",
    [["01/02/2024", "03/04/2024"] * 30, [*DAYS.strftime("%d/%m/%Y"), "03/25/2022"]],
)
def test_the_order_of_day_and_month_is_never_guessed(cells):
    assert "write 2024-01-31" in dataset(cells).dropped["x"]


@pytest.mark.parametrize(
    ("form", "factor", "offset"),
    [
        ("{} kg", 1, 0),
        ("{},5kg", 1, 0.5),
        ("-{}°C", -1, 0),
        ("{} m2", 1, 0),
        ("{} mg/dL", 1, 0),
        ("R$ {}.25", 1, 0.25),
        ("(CHF {})", -1, 0),
        ("{} zł", 1, 0),
        ("{} months", 1, 0),
        ("{}:30", 60, 30),
        ("{}:00:30", 3600, 30),
        ("{} days, 1:00:00", 86_400, 3600),
        ("{}.01:00:00", 86_400, 3600),
        ("{}h30m", 3600, 1800),
        ("{} hrs and 5 mins", 3600, 300),
        ("PT{}M", 60, 0),
        ("PT{}.5H", 3600, 1800),
        ("{}y 6m", 31_557_600, 15_778_800),
    ],
)
def test_quantities_are_numbers_in_training_and_one_at_a_time(form, factor, offset):
    expected = (AMOUNTS * factor + offset).tolist()
    assert dataset(spelt(form)).rows.column("x").tolist() == expected
    assert later(spelt(form), spelt(form)[:1]) == expected[:1]


def test_the_files_units_and_durations():
    frame = pd.read_csv(FOLDER / "units-and-durations.csv")
    rows = make_dataset(read_table(FOLDER / "units-and-durations.csv")).rows
    assert rows.column("wait").tolist() == pd.to_timedelta(frame.wait).dt.total_seconds().tolist()
    assert rows.column("call").tolist() == [int(m) * 60 + int(s) for m, s in frame.call.str.split(":")]
    for name in ("tenure", "weight", "price", "paid"):
        assert rows.column(name).tolist() == frame[name].str.extract(r"([\d.]+)")[0].astype(float).tolist()


def test_short_clock_readings_are_durations_only_by_name():
    cells = [f"{amount % 20}:{amount % 60:02}" for amount in AMOUNTS]
    assert dataset(cells, "arrival").schema.dates == ["arrival"]
    assert dataset(cells, "call_duration").rows.numbers[:, 0].tolist() == list(
        AMOUNTS % 20 * 60 + AMOUNTS % 60
    )


@pytest.mark.parametrize(
    ("form", "cells", "expected"),
    [
        ("{} lbs", ["1 Lb.", "2", "3lb"], [1, 2, 3]),
        ("{} lbs", [4.5], [4.5]),
        ("{} days", ["36 hours", "1 day", "0", "2 weeks", "0 days 06:00:00"], [1.5, 1, 0, 14, 0.25]),
        ("{}:00:30", ["1,5 h", "5m"], [5400, 300]),
        ("{}:00:30", pd.to_timedelta(["90s"]), [90]),
        ("USD {}", ["5 USD"], [5]),
    ],
)
def test_new_rows_are_brought_to_the_models_unit(form, cells, expected):
    assert later(spelt(form), cells) == expected


@pytest.mark.parametrize(
    ("form", "cells"),
    [
        ("{} kg", ["5 lb"]),
        ("{} MW", ["5 mW"]),
        ("${}", ["€5"]),
        ("{} USD", ["€5"]),
        ("{}k", ["5000"]),
        ("{} days", pd.to_timedelta(["5 days"])),
        ("{} days", ["5m"]),
        ("{}:30", ["10:29:00"]),
        ("{}:00:30", ["10:29"]),
    ],
)
def test_new_rows_in_another_unit_are_refused(form, cells):
    with pytest.raises(InputError, match="on row 1, but in training its unit was"):
        later(spelt(form), cells)


def test_a_model_without_a_unit_reads_signs_as_it_did():
    schema = replace(dataset(spelt("${}")).schema, units=[])
    assert schema.rows(table_from(frame_of(["€5"]))).column("x").tolist() == [5]


def test_mixed_units_are_named():
    def mixed(first, second):
        return spelt(first)[:40] + spelt(second)[40:]

    assert "'kg', 'lb' are mixed" in dataset(mixed("{} kg", "{} lb")).dropped["x"]
    assert "'kg', 'lb' are mixed" in dataset(mixed("{} kg", "{} lb")[1:] * 3).notes[0]
    assert "'$', '€' are mixed" in dataset(mixed("${}", "€{}")).notes[0]
    assert dataset(mixed("{} min", "{} h")).rows.column("x").tolist() == [*AMOUNTS[:40], *AMOUNTS[40:] * 60]
    with pytest.raises(InputError, match="'kg', 'lb' are mixed"):
        dataset(mixed("{} kg", "{} lb"), numeric=["x"])


def test_a_decimal_mark_that_only_quantities_have_is_asked_for():
    Path("t.csv").write_text("x;label\n" + "".join(f"1,{a:03} kg;{a % 3 == 0}\n" for a in AMOUNTS))
    with pytest.raises(InputError, match="name the decimal mark"):
        make_dataset(read_table("t.csv"))


@pytest.mark.parametrize("style", ["[h]:mm:ss", "h:mm"])
def test_a_workbooks_durations_of_a_day_or_more(style):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["x", "label"])
    for row, amount in enumerate(AMOUNTS.tolist(), 2):
        book.active.append([dt.timedelta(minutes=5 * amount), amount % 3 == 0])
        book.active.cell(row, 1).number_format = style
    book.save("t.xlsx")
    np.testing.assert_allclose(make_dataset(read_table("t.xlsx")).rows.column("x"), AMOUNTS * 300)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["date-forms.csv", "units-and-durations.csv"])
def test_every_command_reads_them(name, cli, one_trial):
    file = FOLDER / name
    data = make_dataset(read_table(file))
    assert one_trial(file, "--out", "run", "--no-order").exit_code == 0
    said = pd.read_csv(io.StringIO(cli("predict", "run", file).stdout))
    from_frame = autoimb.load("run").predict_frame(pd.read_csv(file))
    np.testing.assert_allclose(said.probability, from_frame.probability, atol=1e-5)
    by = ["--by", data.schema.columns[-2], "--by", data.schema.columns[1]]
    assert cli("evaluate", "run", file, "--no-tracking", *by).exit_code == 0

    refitted = cli("refit", "run", file, "--jobs", 0, "--no-tracking", "--json", "--out", "next")
    assert json.loads(refitted.stdout)["data"]["digest"] == data.digest
    assert cli("rebuild", "next", file, "--jobs", 0).exit_code == 0
    np.testing.assert_array_equal(
        autoimb.load("next").schema.rows(read_table(file)).quantities, data.rows.quantities
    )

    assert cli("resample", file, "--method", "smote", "-o", "more.csv").exit_code == 0
    more = pd.read_csv("more.csv", dtype=str, keep_default_na=False)
    assert len(more) > len(said)
    for column, cells in pd.read_csv(file, dtype=str).iloc[:, 1:].items():
        assert set(more[column]) <= {*cells, ""}


def log_with(times):
    """Cards that stay risky for a while, so that their history tells."""
    rng = np.random.default_rng(0)
    card = rng.integers(40, size=len(times))
    risky = rng.random((40, 8))[card, np.arange(len(times)) * 8 // len(times)] < 0.15
    fraud = rng.random(len(times)) < np.where(risky, 0.9, 0.01)
    columns = {"card": [f"c{n}" for n in card], "amount": rng.random(len(times)), "fraud": fraud}
    return pd.DataFrame({"date": times} | columns)


@pytest.mark.slow
@pytest.mark.parametrize("options", [[], ["--order-by", "date"]])
def test_a_log_with_serial_dates_gives_the_model_of_its_written_twin(options, cli, one_trial):
    serials = 45_000 + np.sort(np.random.default_rng(1).integers(3200, size=1600)) / 8
    written = pd.to_datetime(serials, unit="D", origin="1899-12-30").strftime("%Y-%m-%d %H:%M").tolist()
    serials = serials.tolist()
    if not options:
        serials[5] = "x45001"
        written[5] = ""
    said = []
    for name, times in {"serial": serials, "written": written}.items():
        log_with(times).to_csv(f"{name}.csv", index=False)
        done = one_trial(f"{name}.csv", "--out", name, "--entity", "card", "--label-delay", "7d", *options)
        assert done.exit_code == 0, done.stderr
        result = autoimb.load(name).result
        assert (result.data.order_by, result.validation.label_delay) == ("date", 7)
        assert result.history.kept
        said.append(pd.read_csv(io.StringIO(cli("predict", name, f"{name}.csv").stdout)).probability)
    np.testing.assert_allclose(*said)


@pytest.mark.slow
def test_a_refit_knows_the_order_of_dates_that_are_no_feature(cli, one_trial):
    every_day = pd.date_range("2020-01-01", periods=400)
    first_days = pd.date_range("2021-01-01", periods=1100)
    first_days = first_days[first_days.day <= 12][:400]
    for name, times in {"old": every_day, "new": first_days}.items():
        log_with(times.strftime("%d/%m/%Y")).to_csv(f"{name}.csv", index=False)
    assert one_trial("old.csv", "--out", "run", "--order-by", "date", "--drop", "date").exit_code == 0
    done = cli("refit", "run", "new.csv", "--jobs", 0, "--no-tracking", "--out", "next")
    assert done.exit_code == 0, done.stderr
    assert autoimb.load("next").schema.orders == {"date": "day-first"}


@pytest.mark.slow
@pytest.mark.parametrize("options", [["--entity", "card"], ["--no-history", "--drop", "date"]])
def test_a_log_with_a_mistyped_time_is_tuned_predicted_and_refitted(options, cli, one_trial):
    times = pd.date_range("2022-01-01", periods=1500, freq="5h").strftime("%Y-%m-%d %H:%M").tolist()
    times[700] = "2022-02-30 10:00"
    log_with(times).to_csv("log.csv", index=False)
    done = one_trial("log.csv", "--order-by", "date", *options, "--out", "run")
    assert "(no readable time)" in done.output
    assert len(pd.read_csv(io.StringIO(cli("predict", "run", "log.csv").stdout))) == 1500
    assert cli("evaluate", "run", "log.csv", "--no-tracking").exit_code == 0
    assert cli("refit", "run", "log.csv", "--jobs", 0, "--no-tracking", "--out", "next").exit_code == 0
