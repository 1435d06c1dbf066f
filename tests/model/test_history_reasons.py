"""What people read of a model with history: its reasons, its report, and its warnings of drift."""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import autoimb
from autoimb.model.sentences import Sentences
from autoimb.model.subjects import Subject, Subjects
from autoimb.saved import SavedModel

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("history reasons")]

CARDS = 60
TIMESTAMP_OR_ID = r"20\d\d-|K\d|\b8[05][0-3]\d\b(?!\.)|="


def card_log(seed=0):
    """Fraud is a large amount for the card, a burst, a payment at night, or one at a bad shop."""
    rng = np.random.default_rng(seed)
    count = 5000
    card = rng.integers(CARDS, size=count)
    seconds = rng.integers(120 * 86_400, size=count)
    shop = rng.integers(40, size=count)
    luck = rng.random(count)
    cause = np.select(
        [luck < 0.04, (seconds % 86_400 // 3600 == 3) & (luck < 0.8), (shop == 7) & (luck < 0.9)],
        ["large", "night", "shop"],
        "",
    )
    log = pd.DataFrame({"seconds": seconds, "card": card, "shop": shop, "cause": cause})
    starts = log[log.cause == ""].sample(50, random_state=seed)
    bursts = [starts.assign(seconds=starts.seconds + 200 * step, cause="burst") for step in range(1, 5)]
    log = pd.concat([log, *bursts]).sort_values("seconds", ignore_index=True)
    usual = np.exp(rng.uniform(1, 7, CARDS))[log.card]
    amount = usual * rng.lognormal(0, 0.2, len(log)) * np.where(log.cause == "large", 7, 1)
    paid_at = pd.Timestamp("2026-01-01") + pd.to_timedelta(log.seconds, "s")
    columns = {
        "paid_at": paid_at,
        "booked_at": paid_at + pd.to_timedelta(rng.integers(9000, size=len(log)), "s"),
        "card": "K" + log.card.astype(str),
        "shop_id": 8000 + log.shop,
        "channel": rng.choice(["web", "till"], len(log)),
        "amount": amount.round(2),
        "fraud": (log.cause != "") * 1,
    }
    return pd.DataFrame(columns), log.cause


@dataclass(frozen=True)
class Case:
    model: SavedModel
    new: pd.DataFrame
    cause: pd.Series

    def reasons(self, rows, count=3):
        return self.model.predict_frame(rows, reasons=count).filter(like="reason_")


@pytest.fixture(scope="module")
def case(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cards")
    log, cause = card_log()
    log[:4000].to_csv(folder / "log.csv", index=False)
    roles = ["--target", "fraud", "--order-by", "paid_at", "--entity", "card"]
    search = ["--trials", 1, "--methods", "none", "--classifiers", "gradient_boosting", "--jobs", 0]
    done = cli("tune", folder / "log.csv", *roles, *search, "--no-tracking", "--out", folder / "run")
    assert done.exit_code == 0, done.output
    return Case(autoimb.load(folder / "run"), log[4000:].drop(columns="fraud"), cause[4000:])


@pytest.mark.parametrize(
    ("cause", "sentence"),
    [
        ("large", r"amount is .*(this card's usual|since the last row of this card)"),
        ("burst", r".*since the last row of this card|\d+ rows? of this card in the last .*"),
        ("night", r"time of day is 03:\d\d"),
        ("shop", r"this shop's past rate of positives"),
    ],
)
def test_the_leading_reason_is_the_cause(case, cause, sentence):
    leading = case.reasons(case.new).reason_1[case.cause == cause]
    assert leading.str.fullmatch(sentence).mean() > 0.8


def test_no_part_of_the_model_names_a_timestamp_or_an_id(case):
    after_a_hole = case.new.assign(paid_at=case.new.paid_at + pd.Timedelta(days=700))[::20]
    strangers = case.new.assign(card=case.new.card + "9999", shop_id=case.new.shop_id + 500)
    assert set(case.model.predict_frame(after_a_hole).history) == {"missing rows"}
    for rows in (case.new, after_a_hole, strangers):
        reasons = pd.Series(case.reasons(rows, 10).to_numpy().ravel())
        assert (reasons != "").sum() > len(rows) / 2
        assert list(reasons[reasons.str.contains(TIMESTAMP_OR_ID)]) == []


def test_an_id_that_training_lacked_is_called_new(case):
    sentences = Sentences.of(case.model.schema, [case.model.folds[-1][0].features], [])
    rows = case.model.scored(case.new[:3].assign(card=["K1", "K999", ""])).rows
    assert sentences.of_column("card", "card", ["K1", "K999", ""], rows) == [
        "this card's past rate of positives",
        "this card was never seen in training",
        "card is empty",
    ]


def test_an_entity_that_is_no_feature_is_ranked_and_a_numeric_time_is_not_named(cli):
    log, _ = card_log()
    seconds = (log.paid_at - pd.Timestamp("1970-01-01")).dt.total_seconds().astype(int)
    log = log.assign(paid_at=seconds, booked_at=seconds + log.index % 700)
    log[:3000].to_csv("log.csv", index=False)
    roles = ["--target", "fraud", "--order-by", "paid_at", "--entity", "card", "--drop", "card"]
    search = ["--trials", 1, "--methods", "none", "--classifiers", "logistic", "--jobs", 0]
    assert cli("tune", "log.csv", *roles, *search, "--no-tracking", "--out", "run").exit_code == 0
    model = autoimb.load("run")
    assert "card" not in model.schema.names.all
    assert model.result.diagnostics.importance[0].column == "card"
    assert model.result.diagnostics.effects[0].column == "card"
    reasons = model.predict_frame(log[3000:], reasons=10).filter(like="reason_")
    assert not re.search(r"17\d{8}|K\d", reasons.to_csv())


def test_a_rate_of_the_whole_log_moves_the_risk_but_is_no_reason(cli):
    log, _ = card_log()
    in_wave = log.paid_at.dt.day_of_year // 12 % 2 == 1
    log["fraud"] |= in_wave & (np.random.default_rng(1).random(len(log)) < 0.3)
    log[:4000].to_csv("log.csv", index=False)
    roles = ["--target", "fraud", "--order-by", "paid_at", "--entity", "card", "--label-delay", "1h"]
    search = ["--trials", 1, "--methods", "none", "--classifiers", "logistic", "--jobs", 0]
    assert cli("tune", "log.csv", *roles, *search, "--no-tracking", "--out", "run").exit_code == 0
    model = autoimb.load("run")
    assert any("positives of the log" in output.name for output in model.folds[-1][0].features.outputs)
    reasons = model.predict_frame(log[4000:], reasons=10).filter(like="reason_").to_csv()
    assert "this card" in reasons
    assert "whole log" not in reasons


def test_a_topic_takes_one_rank_at_most(case):
    reasons = case.reasons(case.new, 10)
    for topic in (r"rows? of this card (?:in the last|so far)", r"^amount is .*this card"):
        assert reasons.apply(lambda rank, topic=topic: rank.str.contains(topic)).sum(axis=1).max() == 1


def test_a_sentence_gives_the_true_value_beyond_the_range_of_training(case):
    row = case.new[:1].assign(amount=1e7)
    reason = case.reasons(row).reason_1.iloc[0]
    assert float(re.search(r"\d[\d,.]*", reason)[0].replace(",", "")) > 1000


def test_a_rows_reasons_do_not_depend_on_later_rows(case):
    pd.testing.assert_frame_equal(case.reasons(case.new[:50]), case.reasons(case.new)[:50])


def test_the_parts_of_a_date_are_subjects_only_in_a_log(case):
    features = case.model.folds[-1][0].features
    (hour,) = [output for output in features.outputs if output.name == "time of day of paid_at"]
    columns = case.model.schema.names.all
    assert Subjects(columns, [features], split_dates=False).group(hour) == (Subject("column", "paid_at"),)
    in_log = Subjects(columns, [features], split_dates=True)
    assert in_log.group(hour) == (Subject("part", "paid_at", "time of day"),)


def test_the_report_ranks_the_cards_history_and_says_what_it_gained(case):
    page = (case.model.folder / "report.html").read_text()
    drops = {each.column: each.drop for each in case.model.result.diagnostics.importance}
    assert drops["card"] > 0.1
    assert '<th scope="row">history of card</th>' in page
    assert "History gains more than noise" in page
    assert "where recent rows or labels are missing, expect" in page


def test_the_effects_show_each_topic_once_and_no_id(case):
    effects = case.model.result.diagnostics.effects
    against_usual = [
        effect for effect in effects if re.search("amount over the usual|z-score of amount", effect.by)
    ]
    assert len(against_usual) == 1
    of_ids = [effect for effect in effects if effect.column in ("card", "shop_id")]
    assert len(of_ids) == 2
    assert not [each.by for each in of_ids if each.by == "value"]


def test_new_cards_are_no_drift_but_other_amounts_are(case):
    def changed_columns(model, rows):
        return re.findall(r"Column '(\w+)'", " ".join(model.drift(rows)))

    strangers = case.new.assign(card=case.new.card + "9999")
    assert changed_columns(case.model, strangers) == []
    assert changed_columns(case.model, strangers.assign(amount=strangers.amount * 50)) == ["amount"]
    everything = np.arange(len(case.model.schema.names.all))
    watchful = replace(case.model, profile=replace(case.model.profile, steady=everything))
    assert "card" in changed_columns(watchful, strangers)
