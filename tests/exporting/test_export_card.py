"""A scorecard in every format, against `predict` and against its own CSV file scored by hand."""

import csv
import math
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.errors import InputError, RunError
from autoimb.model.as_card import card_of
from autoimb.scorers.fitted import Points

pytestmark = [
    pytest.mark.slow,
    pytest.mark.filterwarnings("ignore:The file holds", "ignore:The export reads"),
]
CARD = {"classifiers": ("scorecard",)}


@pytest.fixture(scope="module")
def card(fit, loans):
    return fit(loans.X, np.where(loans.y, "it's bad", "good"), **CARD)


@pytest.fixture(scope="module")
def new(card, loans):
    """With a row on each cut of a number, and one just past it."""
    cuts = [
        {each.column: value}
        for each in card_of(card).characteristics
        if each.kind == "number" and not each.part
        for own in each.bins
        if own.up_to is not None
        for value in (own.up_to, own.up_to + 1e-9)
    ]
    return pd.DataFrame([*loans.new.to_dict("records"), *(dict(loans.X.iloc[0]) | cut for cut in cuts)])


@pytest.fixture(params=["in_sqlite", "in_postgres", "in_onnx"])
def check(request, assert_agrees):
    run = request.getfixturevalue(request.param)

    def exported_and_compared(model, X, new, like=None):
        """`like` has the new rows as `predict` gets them, if that differs."""
        path = Path("model.onnx" if request.param == "in_onnx" else "model.sql")
        model.export(X, path)
        found = run(path, new)
        answers = found if request.param == "in_onnx" else (found.probability, found.prediction)
        assert_agrees(model, new if like is None else like, *answers, within=1e-9)

    return exported_and_compared


def lines_of(path, sep=","):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=sep))


def by_hand(lines, row):
    """The total of one row, from nothing but the file."""
    total = 0
    for column, part in {(line["column"], line["part"]) for line in lines if line["column"]}:
        own = [line for line in lines if (line["column"], line["part"]) == (column, part)]
        total += int(next(line for line in fitting_lines(own, row[column], part))["points"])
    return total


def fitting_lines(lines, cell, part):
    if lines[-1]["kind"] == "other":
        yield from (line for line in lines if line["value"] == cell and line["kind"] == "value")
        yield lines[-1]
    if pd.isna(cell) or any(line["kind"] == "sentinel" and float(line["value"]) == cell for line in lines):
        yield from (line for line in lines if line["kind"] == "missing")
    read = pd.Timestamp if isinstance(cell, str) and not part else float
    if part:
        day = pd.Timestamp(cell)
        hours = (day - day.normalize()) / pd.Timedelta(hours=1)
        cell = {"month": day.month, "day of month": day.day, "weekday": day.weekday()}.get(part, hours)
    for line in lines:
        is_over = not line["above"] or read(cell) > read(line["above"])
        if is_over and (not line["up_to"] or read(cell) <= read(line["up_to"])):
            yield line


def test_the_card_has_every_kind_of_column(card, loans):
    found = {(each.column, each.part) for each in card_of(card).characteristics}
    assert found >= {("shop", None), (loans.odd_name, None), ("opened", "weekday"), ("article", None)}


def test_the_csv_file_is_enough_to_score_by_hand(card, loans, assert_agrees):
    X = loans.make(200, seed=5)[0]
    X.loc[:5, ["shop", "article", "opened"]] = ["never seen", np.nan, None]
    card.export(loans.X, "card.csv")
    lines = lines_of("card.csv")
    rules = {line["kind"]: float(line["value"]) for line in lines if not line["column"]}
    totals = [by_hand(lines, row) for row in X.to_dict("records")]
    p = [1 / (1 + math.exp(-(rules["intercept"] + rules["slope"] * total))) for total in totals]
    assert_agrees(card, X, p, np.where(np.array(totals) >= rules["cutoff"], "it's bad", "good"), within=1e-9)


def test_new_rows(card, loans, new, check):
    check(card, loans.X, new)


def test_a_few_rows_are_enough_to_export_with(card, loans, check):
    check(card, loans.X[:3], loans.X)


@pytest.mark.parametrize("database", ["in_sqlite", "in_postgres"])
def test_the_query_gives_the_points_of_the_csv_file(card, loans, request, database):
    card.export(loans.X, "card.csv")
    card.export(loans.X, "card.sql", keep=["shop"])
    X = loans.X[:50].astype({"article": str})
    X.loc[0, "article"] = "much"
    found = request.getfixturevalue(database)(Path("card.sql"), X)
    lines = lines_of("card.csv")
    assert list(found.shop) == list(X.shop)
    assert found.drop(columns="shop").loc[0].isna().all()
    assert list(found.points[1:]) == [by_hand(lines, row) for row in loans.X[1:50].to_dict("records")]
    assert list(found.filter(like="points_").sum(axis=1)[1:]) == list(found.points[1:])


def test_the_query_shows_each_bin(card, loans):
    card.export(loans.X, "card.sql")
    query = Path("card.sql").read_text(encoding="utf-8")
    (article,) = (each for each in card_of(card).characteristics if each.name == "article")
    for own in article.bins[:-2]:
        assert f'WHEN "article" <= {own.up_to} THEN {own.points} ' in query


def test_the_cost_rule(fit, loans, check):
    model = fit(loans.X, loans.y, miss_cost="debt", alarm_cost=500.0, **CARD)
    check(model, loans.X, loans.new[loans.new.debt >= 0])
    model.export(loans.X, "card.csv")
    assert [lines_of("card.csv")[-1][name] for name in ("kind", "value")] == ["alarm_cost", "500"]


def test_names_that_a_database_could_confuse(fit, check):
    rng = np.random.default_rng(0)
    names = ["points", "Unreadable", "x" * 60 + "a", "x" * 60 + "b", "points_points", "{card}"]
    X = pd.DataFrame(rng.normal(size=(900, 6)).round(2), columns=names)
    model = fit(X, X.sum(axis=1) + rng.normal(size=900) > 2, **CARD)
    assert len(card_of(model).characteristics) == 6
    check(model, X, X)


def test_a_column_that_is_not_on_the_card_is_not_needed(fit, loans, check):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(1200, 25)).round(2)).add_prefix("x")
    model = fit(X, X.x0 + rng.normal(size=1200) > 1.5, **CARD)
    on_card = [each.column for each in card_of(model).characteristics]
    assert len(on_card) < 25
    check(model, X, X[on_card], like=X)


def test_a_card_without_columns(card, loans, check):
    ((member,),) = card.folds
    (scorer,) = member.classifiers
    empty = replace(scorer, columns=scorer.columns[:0], cuts=[], points=[])
    model = replace(card, folds=[[replace(member, classifiers=[empty])]], card_values=[])
    check(model, loans.X, loans.X[:20])
    model.export(loans.X, "card.csv")
    assert [line["kind"] for line in lines_of("card.csv")] == ["intercept", "slope", "cutoff"]


@pytest.mark.parametrize("name", ["card.csv", "card.sql", "card.onnx"])
def test_a_card_that_differs_is_not_written(card, loans, monkeypatch, name):
    score = Points.decision_function
    monkeypatch.setattr(Points, "decision_function", lambda self, X: score(self, X) + 0.01)
    with pytest.raises(RunError, match="differs from predict"):
        card.export(loans.X, name)
    assert not Path(name).exists()


def test_the_total_cannot_be_kept(card, loans):
    with pytest.raises(InputError, match="cannot keep"):
        card.export(loans.X, "card.sql", keep="points")


def test_the_command_writes_for_the_spreadsheet_that_the_table_came_from(cli):
    rng = np.random.default_rng(0)
    kind = rng.choice(["=1+1", "@SUM(A1)", "a;b", "Köln", "", "none given"], 900)
    size = rng.normal(size=900).round(2)
    y = (
        np.isin(kind, ["=1+1", "", "none given"]) * 2 - (kind == "@SUM(A1)") + size + rng.normal(size=900)
        > 2.5
    )
    table = pd.DataFrame({"=kind": kind, "size": size, "label": np.where(y, "=bad", "good")})
    table.to_csv("t.csv", sep=";", decimal=",", index=False)
    options = [
        "--classifiers",
        "scorecard",
        "--trials",
        "1",
        "--jobs",
        "0",
        "--no-tracking",
        "--no-order",
        "--out",
        "run",
    ]
    assert cli("tune", "t.csv", *options, "--missing", "none given").exit_code == 0
    done = cli("export", "run", "t.csv", "-o", "card.csv")
    assert "Checked on 900 rows by adding up the card's points" in done.stdout, done.stderr

    lines = lines_of("card.csv", ";")
    points = {line["value"]: line["points"] for line in lines if line["kind"] == "value"}
    assert {"'=1+1", "'@SUM(A1)"} <= set(points)
    assert points["none given"] == points[""]
    assert not [cell for line in lines for cell in line.values() if cell.startswith(("=", "@"))]
    assert "," in next(line["value"] for line in lines if line["kind"] == "slope")


@pytest.fixture(scope="module")
def written():
    """The same rows as people write them, and as an export takes them."""
    rng = np.random.default_rng(0)
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(1500, size=(2, 900)).ravel(), "D")
    serial, compact = days[:900], days[900:]
    bare = pd.DataFrame(
        {
            "load": rng.normal(70, 10, 900).round(1),
            "duration": rng.integers(60, 9000, 900),
            "owner": rng.integers(2, size=900),
            "grade": rng.integers(25, size=900),
            "start_date": serial.strftime("%Y-%m-%d"),
            "end_date": compact.strftime("%Y-%m-%d"),
            "seen": compact[::-1].strftime("%Y-%m-%d"),
        }
    )
    X = bare.assign(
        load=bare.load.astype(str) + " kg",
        duration=[f"{n // 3600}h {n // 60 % 60}m {n % 60}s" for n in bare.duration],
        owner=np.where(bare.owner, "Yes", "No"),
        start_date=(serial - pd.Timestamp("1899-12-30")).days,
        end_date=compact.strftime("%Y%m%d").astype(int),
    )
    X.loc[0, "seen"] = "2021-02-30"
    bare.loc[0, "seen"] = ""
    effects = [bare.load, bare.duration, bare.owner, bare.grade, X.start_date, X.end_date]
    y = sum((own - own.mean()) / own.std() for own in effects) + rng.normal(size=900) > 2
    return X, bare, y


@pytest.fixture(scope="module", params=["scorecard", "logistic", "additive"])
def constrained(request, fit, written):
    X, _, y = written
    return fit(X, y, classifiers=(request.param,), increasing=["owner", "grade", "load", "start_date"])


def test_constraints_units_and_other_dates(constrained, written, check):
    X, bare, _ = written
    check(constrained, X, bare, like=X)


def test_columns_to_convert_are_named(constrained, written):
    numbers, dates = constrained.export(written[0], "model.onnx").warnings
    assert "'load' (kg), 'duration' (seconds), 'owner' (yes is 1, no is 0) first" in numbers
    assert "'start_date', 'end_date', 'seen' first" in dates


def test_a_query_gives_no_answer_for_a_cell_that_was_not_converted(constrained, written, in_sqlite):
    X, bare, _ = written
    constrained.export(X, "model.sql")
    for name in ["load", "duration", "start_date", "end_date"]:
        assert in_sqlite(Path("model.sql"), bare.assign(**{name: X[name]})).probability.isna().all()
    found = in_sqlite(Path("model.sql"), bare.assign(owner=X.owner))
    np.testing.assert_allclose(found.probability, constrained.predict_proba(X)[:, 1])


def test_a_clean_table_needs_no_conversion(logistic, loans):
    assert not [own for own in logistic.export(loans.X, "model.sql").warnings if "convert" in own]


def test_the_csv_file_names_the_units(fit, written):
    X, _, y = written
    fit(X, y, increasing=["owner"], **CARD).export(X, "card.csv")
    units = {
        line["column"]: line["unit"] for line in lines_of("card.csv") if line["unit"] and not line["part"]
    }
    assert units == {"load": "kg", "duration": "seconds", "owner": "yes is 1, no is 0"}
