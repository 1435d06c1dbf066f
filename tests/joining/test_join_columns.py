"""What a row gets from a side table, against plain pandas."""

import numpy as np
import pandas as pd
import pytest

from autoimb.errors import InputError
from autoimb.joining.newer import with_sides
from autoimb.joining.sides import sides_of
from autoimb.joining.training import joined
from autoimb.read import limits
from autoimb.read.typed import table_from
from autoimb.schema.roles import Roles

START = pd.Timestamp("2025-01-01")


def hours(rng, count):
    """Coarse, so that many rows are simultaneous."""
    return START + pd.to_timedelta(6 * rng.integers(4 * 120, size=count), "h")


def orders(seed=0, count=300):
    rng = np.random.default_rng(seed)
    columns = {
        "time": hours(rng, count),
        "customer": rng.integers(25, size=count),
        "x": rng.normal(size=count),
    }
    return pd.DataFrame(columns | {"label": (rng.random(count) < 0.2) * 1})


def payments(seed=0, count=3000):
    rng = np.random.default_rng(seed + 100)
    amount = rng.uniform(1, 100, count).round(2)
    return pd.DataFrame(
        {
            "customer": rng.integers(22, size=count),
            "paid_at": hours(rng, count),
            "amount": np.where(rng.random(count) < 0.1, np.nan, amount),
            "method": rng.choice(["card", "cash", "bank"], count, p=[0.6, 0.3, 0.1]),
        }
    )


def frame(table):
    return pd.DataFrame(
        {name: cells.to_pandas() for name, cells in zip(table.names, table.columns, strict=True)}
    )


def join(main, side, on="customer", **roles):
    return joined(table_from(main), sides_of({"side": (side, on)}), Roles(**{"target": "label"} | roles))


def again(done, main, side):
    return frame(with_sides(done.dataset.schema, sides_of(side)).table(main))


@pytest.mark.parametrize("seed", range(3))
def test_summaries_are_those_of_pandas(seed):
    main = orders(seed)
    side = payments(seed)
    found = frame(join(main, side).table)
    windows = [name.removeprefix("side: rows in the last ") for name in found if "rows in the last" in name]
    assert len(windows) > 2

    def expected(row):
        past = side[(side.customer == row.customer) & (side.paid_at < row.time)]
        values = {
            "days since the last row": (row.time - past.paid_at.max()) / pd.Timedelta("1D")
            if len(past)
            else None,
            "rows so far": len(past),
            "last amount": past.amount[past.paid_at == past.paid_at.max()].mean(),
            "mean amount so far": past.amount.mean(),
            "share of method = cash so far": (past.method == "cash").mean(),
        }
        for window in windows:
            recent = past[
                past.paid_at >= row.time - pd.Timedelta(window if window[0].isdigit() else f"1 {window}")
            ]
            values[f"rows in the last {window}"] = len(recent)
        return values | {f"mean amount in the last {windows[-1]}": recent.amount.mean()}

    wanted = pd.DataFrame(map(expected, main.head(100).itertuples())).add_prefix("side: ").astype(float)
    pd.testing.assert_frame_equal(found.head(100)[wanted.columns], wanted, atol=1e-6)


@pytest.mark.parametrize("seed", range(3))
def test_later_and_simultaneous_side_rows_change_nothing(seed):
    main = orders(seed)
    side = payments(seed)
    done = join(main, side)
    before = frame(done.table)
    for moment in main.time.sample(4, random_state=seed):
        unknown = side.paid_at >= moment
        changed = side.assign(amount=side.amount.mask(unknown, 1e6), method=side.method.mask(unknown, "bank"))
        rows = main.time <= moment
        for version in (changed, side[~unknown]):
            pd.testing.assert_frame_equal(again(done, main, version)[rows], before[rows])
    assert not again(done, main, changed).equals(before)


def test_the_order_of_either_table_does_not_matter():
    main = orders()
    side = payments()
    shuffled = main.sample(frac=1, random_state=1)
    found = frame(join(shuffled, side.sample(frac=1, random_state=2)).table)
    pd.testing.assert_frame_equal(found.set_axis(shuffled.index).sort_index(), frame(join(main, side).table))


def test_a_newer_version_may_hold_only_the_newest_rows():
    main = orders()
    side = payments()
    cut = START + pd.Timedelta("90D")
    done = join(main[main.time < cut], side[side.paid_at < cut])
    pd.testing.assert_frame_equal(again(done, main, side[side.paid_at >= cut]), again(done, main, side))


def test_rows_beyond_the_end_of_the_carried_rows_are_refused():
    schema = join(orders(), payments()).dataset.schema
    assert len(schema.table(orders().head(1).assign(time=START + pd.Timedelta("120D")))) == 1
    with pytest.raises(InputError, match=r"knows side only up to 2025-04-30.*--join"):
        schema.table(orders().head(1).assign(time=START + pd.Timedelta("130D")))


def test_a_new_row_with_an_unreadable_time_is_refused():
    schema = join(orders(), payments(), drop=["time"]).dataset.schema
    with pytest.raises(InputError, match=r"'soon'.*not a time"):
        schema.table(orders().assign(time="soon"))


def test_history_leaves_out_shared_columns_but_not_those_of_the_row():
    main = orders().rename_axis("order").reset_index()
    customers = pd.DataFrame({"customer": range(25), "age": np.arange(25) % 7})
    details = pd.DataFrame({"order": main.order, "price": main.x * 2})
    sides = sides_of([(customers, "customer"), (details, "order")])
    assert joined(table_from(main), sides, Roles("label")).dataset.schema.borrowed == {"age"}


def test_rows_in_a_hole_are_counted():
    schema = join(orders(), payments()).dataset.schema
    side = payments()
    side = side[~side.paid_at.between("2025-02-01", "2025-03-01")]
    rows = orders().head(3).assign(time=pd.to_datetime(["2025-01-20", "2025-02-20", "2025-03-20"]))
    assert with_sides(schema, sides_of(side)).table(rows).matches[0].stale == 1


def test_a_side_row_without_a_time_of_day_is_not_known_on_its_own_day():
    main = orders()
    side = payments()
    side["paid_at"] = side.paid_at.dt.normalize()
    wanted = [
        np.sum((side.customer == row.customer) & (side.paid_at < row.time.normalize()))
        for row in main.itertuples()
    ]
    assert frame(join(main, side).table)["side: rows so far"].tolist() == wanted


def test_unix_seconds_compare_with_dates():
    side = payments()
    seconds = side.assign(paid_at=(side.paid_at - pd.Timestamp(0)) // pd.Timedelta("1s"))
    found = join(orders(), seconds.rename(columns={"paid_at": "timestamp"}))
    pd.testing.assert_frame_equal(frame(found.table), frame(join(orders(), side).table))


def test_a_key_that_is_the_time_gives_the_days_before():
    main = orders().assign(time=lambda rows: rows.time.dt.normalize())
    days = pd.date_range("2024-12-01", periods=160).repeat(2)
    heat = np.random.default_rng(0).integers(40, size=len(days))
    weather = pd.DataFrame({"day": days.strftime("%d/%m/%Y"), "station": ["a", "b"] * 160, "heat": heat})
    wanted = pd.Series(heat).groupby(days).mean()[main.time - pd.Timedelta("1D")]
    assert frame(join(main, weather, "time=day").table)["side: last heat"].tolist() == wanted.tolist()


@pytest.mark.parametrize(
    ("keys", "side_keys", "wanted"),
    [
        (["007", "7.0", " 7", "8"], [7, 9], [10, 10, 10, None]),
        ([7.0, np.nan, 9.0, 9.0], ["007", "9"], [10, None, 20, 20]),
        (["007", "7", "7.0", "07"], ["007", "7"], [10, 20, 20, None]),
        ([6000, 12, 1234567, 6], ["6,000.0", "1,234,567"], [10, None, 20, None]),
        (["12345", "A 1", "12 345", "1"], ["12 345", "A 1"], [None, 20, 10, None]),
        (["aB", "Ab", "ab", "x"], ["aB", "Ab"], [10, 20, None, None]),
        ([2**62, 2**62 + 1, 2**62 + 2, 1], [str(2**62), str(2**62 + 1)], [10, 20, None, None]),
        (["", "NA", "a", "A"], ["", "a"], [None, None, 20, 20]),
        (
            ["2025-01-31", "2025-02-01 00:00", "2025-01-02", ""],
            ["31.01.2025", "01.02.2025"],
            [10, 20, None, None],
        ),
    ],
)
def test_keys_match_as_the_tables_mean_them(keys, side_keys, wanted):
    main = orders(count=80).drop(columns="time").assign(customer=keys * 20)
    found = frame(join(main, pd.DataFrame({"customer": side_keys, "size": [10, 20]})).table)
    np.testing.assert_array_equal(found["size"][:4], np.array(wanted, float))


def test_a_lookup_is_a_left_merge_despite_copies_and_clashes():
    main = orders()
    side = pd.DataFrame({"customer": range(20), "x": np.arange(20) % 7, "label": np.arange(20) % 2})
    side["name"] = [f"n{i}" for i in range(20)]
    main["tier"] = main.customer % 3
    side["tier"] = side.customer % 3
    done = join(main, pd.concat([side, side]))
    found = frame(done.table)
    assert list(found) == [*main, "side.x"]
    np.testing.assert_array_equal(found["side.x"], main.merge(side, "left", on="customer").x_y)
    assert {"side.label", "side.name", "side.tier"} <= set(done.dataset.dropped)
    assert done.dataset.schema.joins[0].record.matched == np.sum(main.customer < 20)


def test_a_few_rows_of_one_key_give_only_what_they_agree_on():
    side = pd.DataFrame(
        {"customer": [*range(99), 0], "a": [*np.arange(99) % 5, 0], "b": [*np.arange(99) % 4, 3]}
    )
    found = frame(join(orders(), side).table).query("customer == 0")
    assert (found.a == 0).all()
    assert found.b.isna().all()


def test_a_looked_up_row_is_unknown_until_it_was_written():
    main = orders()
    side = pd.DataFrame({"customer": range(25), "score": np.arange(25) % 4})
    side["updated_at"] = hours(np.random.default_rng(5), 25)
    merged = main.merge(side, "left", on="customer")
    wanted = merged.score.where(merged.updated_at <= merged.time)
    np.testing.assert_array_equal(frame(join(main, side).table).score, wanted)
    assert frame(join(main, side, numeric=["updated_at"]).table).score.notna().all()


def test_a_date_after_the_row_is_left_out_unless_it_is_a_plan():
    main = orders()
    keys = main["customer"].unique()
    days = pd.to_timedelta(np.arange(len(keys)), unit="D")
    side = pd.DataFrame({"customer": keys, "size": np.arange(len(keys)) % 7})
    side["last_login"] = pd.Timestamp("2031-01-01") + days

    careful = join(main, side).dataset
    assert "size" in careful.schema.columns
    assert "last_login" not in careful.schema.columns
    assert any("later than the row" in note for note in careful.notes)
    assert "last_login" in join(main, side, numeric=["last_login"]).dataset.schema.columns


@pytest.mark.parametrize("role", ["audit", "increasing"])
def test_a_key_cannot_be_audited_or_constrained(role):
    main = orders().assign(band=np.arange(300) % 3)
    side = pd.DataFrame({"band": [0, 1, 2], "rate": [0.5, 0.1, 0.9]})
    with pytest.raises(InputError, match="decides what a row gets"):
        join(main, side, on="band", **{role: ["band"]})


def test_joins_can_be_chained_and_one_table_joined_twice():
    main = orders().assign(payee=lambda rows: (rows.customer + 1) % 25)
    customers = pd.DataFrame({"id": range(25), "region": [f"r{i % 3}" for i in range(25)]})
    regions = pd.DataFrame({"region": ["r0", "r1", "r2"], "tax": [5, 9, 7]})
    sides = sides_of([(customers, "customer=id"), (customers, "id=payee"), (regions, "region")])
    done = joined(table_from(main), sides, Roles("label", drop=["region"]))
    found = frame(done.dataset.schema.table(main))
    assert found.tax.tolist() == [[5, 9, 7][i % 3] for i in main.customer]
    assert found["side by payee.region"].tolist() == [f"r{i % 3}" for i in main.payee]


def test_a_side_table_of_keys_alone_marks_its_rows():
    found = frame(join(orders(), pd.DataFrame({"customer": [3, 4]})).table)
    assert found["in side"].tolist() == orders().customer.isin([3, 4]).tolist()


def test_a_column_can_be_dropped_before_it_is_summed_up():
    assert not [name for name in join(orders(), payments(), drop=["amount"]).table.names if "amount" in name]


def test_a_side_file_has_its_own_conventions_and_any_path(tmp_path):
    file = tmp_path / "at 10:30.csv"
    file.write_text("kunde;höhe;art\n1;1,5;a\n2;2,25;b\n", encoding="cp1252")
    done = joined(table_from(orders()), sides_of(f"{file}:customer=kunde"), Roles())
    assert set(frame(done.table)["höhe"].dropna()) == {1.5, 2.25}
    assert done.dataset.target == "label"


def test_a_side_file_of_words_has_a_header(tmp_path):
    (tmp_path / "shops.csv").write_text("shop,kind\nnorth,big\nsouth,small\n")
    main = orders().assign(shop=["north", "south"] * 150)
    done = joined(table_from(main), sides_of("shops.csv:shop"), Roles())
    assert frame(done.table).kind[:2].tolist() == ["big", "small"]


def test_the_limits_hold_for_a_side_file(tmp_path, monkeypatch):
    payments().to_csv(tmp_path / "side.csv")
    monkeypatch.setattr(limits, "MAX_ROWS", 1000)
    with pytest.raises(InputError, match="past the limit"):
        sides_of("side.csv:customer")


@pytest.mark.parametrize(
    ("main", "side", "on", "message"),
    [
        (orders(), payments().assign(customer="nobody"), "customer", "No row .* finds its key"),
        (orders(), payments().drop(columns="paid_at"), "customer", "none of its columns clearly is a time"),
        (orders().drop(columns="time"), payments(), "customer", "--order-by"),
        (
            orders(),
            payments().assign(paid_at=lambda rows: rows.paid_at + pd.Timedelta("200D")),
            "customer",
            "has an earlier row",
        ),
        (
            orders(),
            pd.DataFrame({"customer": [1, 2], "updated": "2030-01-01", "a": [1, 2]}),
            "customer",
            "not known then",
        ),
        (orders(), payments(), "client", "no column 'client'"),
        (orders(), payments(), "customer,time=customer", "cannot pair"),
        (orders(), payments(), "label=customer", "no key to join on"),
        (orders().assign(customer=2.0**60), payments(), "customer", "lost their last digits"),
    ],
)
def test_a_join_that_cannot_work_says_why(main, side, on, message):
    with pytest.raises(InputError, match=message):
        join(main, side, on)


def test_a_url_is_refused_without_showing_it():
    with pytest.raises(InputError, match="not a URL") as refusal:
        sides_of("postgresql://team:secret@127.0.0.1/db:customer")
    assert "secret" not in str(refusal.value)
