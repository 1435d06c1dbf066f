import json
import re
from dataclasses import asdict, replace
from datetime import timedelta
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.errors import InputError
from autoimb.evaluating.entities import Alarms
from autoimb.evaluating.first_alarms import first_alarms
from autoimb.evaluating.measuring import Answers, measure, share
from autoimb.evaluating.review import Calendar, review
from autoimb.scoring.goal import Metric

QUICK = ["--target", "fraud", "--trials", 1, "--jobs", 0, "--no-tracking"]
CUT = pd.Timestamp("2025-02-10")


@pytest.fixture(scope="module")
def log():
    """Half of the cards are stolen for six days, in which they pay more than is usual for them."""
    rng = np.random.default_rng(0)
    card = rng.integers(150, size=5000)
    # Full hours put rows on the edges of periods, and some of one card at one time.
    hour = np.sort(rng.integers(60 * 24, size=5000))
    stolen_for = hour - rng.integers(120 * 24, size=150)[card]
    fraud = (stolen_for >= 0) & (stolen_for < 6 * 24)
    return pd.DataFrame(
        {
            "time": pd.Timestamp("2025-01-01") + pd.to_timedelta(hour, "h"),
            "card": [f"secret{number}" for number in card],
            "amount": np.exp(rng.normal(3, 0.7, 150)[card] + rng.normal(1.2 * fraud, 0.4)).round(2),
            "noise": rng.normal(size=5000).round(4),
            "fraud": fraud.astype(int),
        }
    )


@pytest.fixture(scope="module")
def new(log):
    return log[log.time >= CUT].reset_index(drop=True)


@pytest.fixture(scope="module")
def tuned(cli, tmp_path_factory):
    def tune(rows, *options):
        folder = tmp_path_factory.mktemp("by_entity")
        rows.to_csv(folder / "train.csv", index=False)
        done = cli("tune", folder / "train.csv", *QUICK, *options, "--out", folder / "run")
        assert done.exit_code == 0, done.stderr
        return autoimb.load(folder / "run")

    return tune


@pytest.fixture(scope="module")
def model(log, tuned):
    return tuned(log[log.time < CUT], "--order-by", "time", "--entity", "card")


def in_steps(rows):
    return rows.assign(time=(rows.time - pd.Timestamp("2025-01-01")) / pd.Timedelta("10h"))


@pytest.fixture(scope="module")
def plain(log, tuned):
    """A model of costs without history, whose time is a plain number."""
    options = ["--no-history", "--drop", "card", "--miss-cost", "amount", "--alarm-cost", 5]
    return tuned(in_steps(log[log.time < CUT]), "--order-by", "time", *options)


def answered(model, rows):
    said = model.predict_frame(rows)
    risk = said.get("expected_loss", said.get("probability"))
    return rows.assign(risk=risk, flagged=said.prediction > 0, positive=rows.fraud > 0)


def reviewed_by_pandas(rows, period, top=None, again=False):
    found = set()
    periods = []
    for _, own in rows.groupby(period):
        cards = own[~own.card.isin(found)].groupby("card")[["risk", "flagged", "positive"]].max()
        chosen = cards.nlargest(top, "risk", keep="all") if top else cards[cards.flagged]
        periods.append([len(cards), cards.positive.sum(), len(chosen), chosen.positive.sum()])
        if not again:
            found.update(chosen.index[chosen.positive])
    return pd.DataFrame(periods, columns=["entities", "positive", "reviewed", "found"])


def period_counts(found):
    return pd.DataFrame(found["by_entity"]["review"]["periods"]).drop(columns="start")


def alarms_of(*lives):
    """A letter for each row: . is quiet, a a false alarm, p a missed positive and P a flagged one."""
    letters = np.array(list("".join(lives)))
    return Alarms(
        entities=np.repeat(np.arange(len(lives)), list(map(len, lives))),
        times=np.concatenate([np.arange(len(life), dtype=float) for life in lives]),
        risk=np.zeros(len(letters)),
        flagged=np.isin(letters, ["a", "P"]),
        positive=np.isin(letters, ["p", "P"]),
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "length"),
    [
        ({"top": 5}, "1D"),
        ({"top": 5, "review_again": True}, "1D"),
        ({"top": 25, "period": "8h"}, "8h"),
        ({"top": 9, "period": timedelta(weeks=1)}, "7D"),
        ({"entity": "card"}, "1D"),
        ({"period": 2}, "2D"),
    ],
)
def test_the_review_is_that_of_pandas(model, new, options, length):
    found = model.evaluate(new.sample(frac=1, random_state=0), **options)
    period = (new.time - CUT) // pd.Timedelta(length)
    again = options.get("review_again", False)
    expected = reviewed_by_pandas(answered(model, new), period, options.get("top"), again)
    pd.testing.assert_frame_equal(period_counts(found), expected)
    figures = found["by_entity"]["review"]
    starts = [pd.Timestamp(each["start"]) for each in figures["periods"]]
    assert starts == [CUT + number * pd.Timedelta(length) for number in period.unique()]
    assert figures["precision"]["value"] == pytest.approx(expected.found.sum() / expected.reviewed.sum())
    assert figures["recall"]["value"] == pytest.approx(expected.found.sum() / expected.positive.sum())
    positive_periods = new.groupby([period, "card"]).fraud.max().sum()
    assert figures["found_before"] == positive_periods - expected.positive.sum()


@pytest.mark.slow
def test_first_alarms_are_those_of_pandas_without_any_option(model, new):
    moments = answered(model, new).groupby(["card", "time"])[["flagged", "positive"]].max().reset_index()
    cards = []
    for _, own in moments.groupby("card"):
        card = {"positive": own.positive.any(), "alarmed": own.flagged.any()}
        hits = own.index[own.flagged & own.positive]
        if len(hits):
            onset = own.positive.idxmax()
            alarm = hits[0]
            while hits[0] == onset and own.flagged.get(alarm - 1, False):
                alarm -= 1
            card["lead"] = (own.time[onset] - own.time[alarm]) / pd.Timedelta("1D")
            card["lead_to_last"] = (own.time[own.positive].max() - own.time[alarm]) / pd.Timedelta("1D")
        cards.append(card)
    cards = pd.DataFrame(cards)
    counts = model.evaluate(new)["by_entity"]
    found = counts["first_alarms"]
    expected = {
        "positive": cards.positive.sum(),
        "alarmed": (cards.positive & cards.alarmed).sum(),
        "caught": cards.lead.count(),
        "in_time": (cards.lead >= 0).sum(),
        "early": (cards.lead > 0).sum(),
        "negative": (~cards.positive).sum(),
        "false_alarms": (~cards.positive & cards.alarmed).sum(),
    }
    assert {name: found[name] for name in expected} == expected
    for name in ("lead", "lead_to_last"):
        assert list(found[name].values()) == pytest.approx(list(cards[name].quantile([0.25, 0.5, 0.75])))
    assert (counts["column"], counts["unit"], counts["review"]) == ("card", "days", None)


@pytest.mark.parametrize(
    ("life", "leads", "counted"),
    [
        ("..aaPp", (2, 3), {"caught", "in_time", "early"}),
        ("aP", (1, 1), {"caught", "in_time", "early"}),
        ("a......P", (0, 0), {"caught", "in_time", "lapsed"}),
        ("a...aP", (1, 1), {"caught", "in_time", "early", "lapsed"}),
        (".apP", (-1, 0), {"caught", "lapsed"}),
        ("..pppp" + "P" * 26, (-4, 25), {"caught"}),
        ("Pp", (0, 1), {"caught", "in_time", "positive_from_start"}),
        ("a..p", None, {"lapsed"}),
        (".p...a", None, set()),
    ],
)
def test_only_an_alarm_that_lasts_is_early(life, leads, counted):
    found = first_alarms(alarms_of("aa", life, ".."))
    assert (found.lead and (found.lead.median, found.lead_to_last.median)) == leads
    ones = {name for name, count in asdict(found).items() if count == 1}
    assert ones == {"positive", "alarmed", "false_alarms", *counted}


def test_ties_do_not_go_by_the_order_of_the_ids():
    rows = alarms_of(*["p" * 200] * 10, *["." * 200] * 30)
    found = review(rows, Calendar(length=1, unit=None, first_time=0), 10, again=True)
    assert {period.reviewed for period in found.periods} == {10}
    assert found.precision.value == pytest.approx(0.25, abs=0.03)


def test_without_an_alarm_or_a_positive_there_is_no_share():
    found = review(alarms_of("..", "."), Calendar(length=1, unit=None, first_time=0), None, again=False)
    assert (found.precision, found.recall) == (None, None)


@pytest.mark.parametrize("linked", [0, 1])
def test_a_share_is_as_unsure_as_its_entities_or_its_periods_leave_it(linked):
    units = np.divmod(np.arange(10_000), 100)
    found = share(units[linked] < 30, *units)
    assert found.high - found.low == pytest.approx(2 * 1.96 * (0.3 * 0.7 / 100) ** 0.5, rel=0.12)


@pytest.mark.slow
def test_intervals_cover_the_truth_where_any_entity_links_the_rows():
    rng = np.random.default_rng(0)
    covered = []
    for _ in range(40):
        card = rng.integers(500, size=3000)
        terminal = rng.integers(60, size=3000)
        y = (rng.random(3000) < 0.1).astype(int)
        score = 2 * y + 0.8 * rng.normal(size=60)[terminal] + 0.6 * rng.normal(size=3000)
        answers = Answers(
            y=y,
            predicted=(score > 1).astype(int),
            probabilities=score[:, None],
            weight=np.ones(3000),
            units=np.arange(3000),
            amount=np.ones(3000),
        )
        found = [measure(answers, Metric(), each)["specificity"] for each in ([], [card, terminal])]
        covered.append([each.low <= 0.8413 <= each.high for each in found])
    by_rows, by_entities = np.mean(covered, axis=0)
    assert by_rows < 0.6
    assert by_entities >= 0.85


@pytest.mark.slow
def test_a_log_is_drawn_by_its_entities(model, new):
    by_rows = replace(model, result=replace(model.result, history=None))
    found = [each.evaluate(new)["measured"]["sensitivity"] for each in (by_rows, model)]
    assert found[1]["high"] - found[1]["low"] > 1.2 * (found[0]["high"] - found[0]["low"])


@pytest.mark.slow
@pytest.mark.parametrize("moved", [1, 0.5])
def test_rows_without_history_are_held_against_the_cautious_estimate(cli, model, new, moved):
    late = new.index >= (1 - moved) * len(new)
    rows = new.assign(time=new.time.mask(late, pd.NaT))
    lacking = model.predict_frame(rows).history != "complete"
    found = model.evaluate(rows)
    assert found["without_history"] == lacking.sum() >= late.sum()
    ends = [model.result.estimate["roc_auc"].value, model.result.history.without["roc_auc"].value]
    assert found["expected"]["roc_auc"]["value"] == pytest.approx(np.interp(lacking.mean(), [0, 1], ends))
    rows.to_csv("new.csv", index=False)
    said = cli("evaluate", model.folder, "new.csv", "--no-tracking").stdout
    assert f"History was missing for {lacking.sum():,} of {len(new):,} rows" in said


@pytest.mark.slow
def test_a_model_of_costs_without_history_ranks_by_expected_loss(plain, new):
    rows = in_steps(new)
    found = plain.evaluate(rows.drop(columns="card"), entity=rows.card, period=2.4, top=4)
    expected = reviewed_by_pandas(answered(plain, rows), new.time.dt.date, 4)
    pd.testing.assert_frame_equal(period_counts(found), expected)
    assert found["by_entity"]["review"]["periods"][1]["start"] == 98.4
    assert plain.evaluate(rows)["by_entity"] is None
    assert plain.evaluate(rows, entity="card")["by_entity"]["review"] is None


@pytest.mark.slow
def test_many_classes_unix_times_and_the_group_as_entity(tuned, log):
    seconds = (log.time - pd.Timestamp("1970-01-01")) // pd.Timedelta("1s")
    rows = log.assign(time=seconds, fraud=log.fraud * (1 + (log.noise > 0)))
    model = tuned(rows[log.time < CUT], "--order-by", "time", "--group", "card", "--no-history")
    later = rows[log.time >= CUT]
    said = answered(model, later).assign(risk=1 - model.predict_proba(later)[:, 0])
    expected = reviewed_by_pandas(said, later.time // 86_400)
    pd.testing.assert_frame_equal(period_counts(model.evaluate(later, period="1d")), expected)


@pytest.mark.slow
def test_rows_without_an_entity_are_left_out_and_counted(plain, new):
    rows = in_steps(new)
    found = plain.evaluate(rows.assign(card=rows.card.mask(rows.index < 30)), entity="card", period=5)
    expected = plain.evaluate(rows[30:], entity="card", period=5)
    assert found["by_entity"] == expected["by_entity"] | {"unplaced": 30}


@pytest.mark.slow
def test_every_output_has_the_counts_and_no_id(cli, model, new):
    from mlflow import MlflowClient

    new.assign(**{"<b>": new.card}).to_csv("new.csv", index=False)
    command = ["evaluate", model.folder, "new.csv", "--entity", "<b>", "--top", 5]
    uri = f"sqlite:///{Path('mlflow.db').absolute()}"
    summary = cli(*command, "--report", "page.html", "--tracking-uri", uri).stdout
    page = Path("page.html").read_text()
    as_json = cli(*command, "--json", "--no-tracking").stdout
    counts = json.loads(as_json)["by_entity"]
    assert counts == model.evaluate(new, entity="card", top=5)["by_entity"] | {"column": "<b>"}
    for text in (summary, page):
        assert "Reviewing the top 5 in each period of 1 day" in text
        assert f"{counts['review']['found']} of 100 reviewed" in text
        assert re.search(r"last positive row, it came [\d.]+ (days|hours) early", text)
    assert "<bdi>&lt;b&gt;</bdi>" in page
    assert "secret" not in summary + page + as_json
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name("autoimb").experiment_id
    (logged,) = client.search_runs([experiment], "params.review_top = '5'")
    assert logged.data.metrics["review_precision"] == counts["review"]["precision"]["value"]
    assert logged.data.metrics["first_alarms_lead_median"] == counts["first_alarms"]["lead"]["median"]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"entity": "crad"}, "no column 'crad'"),
        ({"entity": "time"}, "is the time"),
        ({"entity": "fraud"}, "is the target"),
        ({"entity": [None] * 200}, "No measured row"),
        ({"period": "soon"}, "--period takes a span"),
        ({"period": -1}, "--period takes a span"),
        ({"period": "0d"}, "above 0"),
        ({"period": "1s"}, "give a longer --period"),
        ({"top": 0}, "whole number"),
        ({"top": 2.5}, "whole number"),
    ],
)
def test_bad_options_are_plain_errors(model, new, options, message):
    with pytest.raises(InputError, match=message):
        model.evaluate(new[:200], **options)


@pytest.mark.slow
def test_what_a_run_or_a_file_lacks_is_a_plain_error(model, plain, new):
    with pytest.raises(InputError, match="no entity and no group"):
        plain.evaluate(in_steps(new), top=3)
    for period in (None, "1d"):
        with pytest.raises(InputError, match="holds plain numbers"):
            plain.evaluate(in_steps(new), entity="card", top=3, period=period)
    with pytest.raises(InputError, match="'time', which the data lacks"):
        model.evaluate(new.drop(columns="time"), top=3)
    timeless = replace(plain.result, data=replace(plain.result.data, order_by=None))
    with pytest.raises(InputError, match="this run has none"):
        replace(plain, result=timeless).evaluate(in_steps(new), entity="card")
