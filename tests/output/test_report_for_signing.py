"""What a reviewer signs: the chapters, the card, the limits, the record, and the printed pages."""

import hashlib
import re
import shutil
import zipfile
from dataclasses import replace
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import autoimb
from autoimb.output.limits import limits
from autoimb.output.report import render_report
from autoimb.runs.folder import MODEL, RunFolder
from autoimb.runs.sealing import ModelFile

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("tracking")]

MARKUP = "<img src=x>"
LONG = "a_very_long_value_" * 6
CHAPTERS = [
    "Data",
    "Validation",
    "Choice",
    "Performance",
    "Calibration",
    "Groups",
    "The model",
    "Limits",
    "Record",
]
PRINTED_WIDTH = 680
"""Of A4, which is narrower than Letter, in pixels and within the margins."""


def loans(seed):
    rng = np.random.default_rng(seed)
    n = 1500
    debt = rng.normal(size=n).round(2)
    home = rng.choice(["own", MARKUP], n)
    y = rng.random(n) < expit(-2.8 + 1.2 * debt + (home == MARKUP))
    kind = np.where(debt + rng.normal(size=n) > 0.5, LONG, MARKUP)
    return pd.DataFrame({"debt": debt, "home": home, f"kind{MARKUP}": kind, "bad": y.astype(int)})


@pytest.fixture(scope="module")
def folder(cli, one_trial, tmp_path_factory):
    """It has the runs `card` and `classes`, and the page of an evaluation."""
    folder = tmp_path_factory.mktemp("signing")
    loans(0).to_csv(folder / "loans.csv", index=False)
    loans(1).to_csv(folder / "new.csv", index=False)
    card = ["--classifiers", "scorecard", "--increasing", "debt", "--audit", f"kind{MARKUP}", "--trials", 1]
    cli("tune", folder / "loans.csv", *card, "--jobs", 0, "--no-tracking", "--out", folder / "card")
    page = ["--by", f"kind{MARKUP}", "--report", folder / "evaluation.html", "--no-tracking"]
    cli("evaluate", folder / "card", folder / "new.csv", *page)
    y = np.arange(600) % 14
    x = np.random.default_rng(0).normal(y)
    pd.DataFrame({"x": x, "label": [f"class {i}" for i in y]}).to_csv(folder / "classes.csv", index=False)
    one_trial(folder / "classes.csv", "--target", "label", "--out", folder / "classes")
    return folder


def report_of(run):
    return (run / "report.html").read_text(encoding="utf-8")


def test_the_chapters_come_in_a_reviewers_order(folder):
    numbered = [f"{number}. {title}" for number, title in enumerate(CHAPTERS, 1)]
    assert re.findall("<h2>(.*?)</h2>", report_of(folder / "card")) == [*numbered, "Sign-off"]
    assert "The risk never falls with a higher value of: debt." in report_of(folder / "card")


def test_the_pages_give_the_hash_of_the_model_file_as_it_is_now(folder, cli):
    def sha256(run):
        return hashlib.sha256((run / MODEL).read_bytes()).hexdigest()

    before = sha256(folder / "card")
    assert before in report_of(folder / "card")
    assert before in (folder / "evaluation.html").read_text(encoding="utf-8")
    copy = Path(shutil.copytree(folder / "card", "copy"))
    cli("threshold", copy, "--metric", "f-value", "--save", "--no-tracking")
    assert before != sha256(copy)
    assert sha256(copy) in report_of(copy)


def test_adding_up_the_printed_card_gives_the_models_answers(folder):
    page = report_of(folder / "card")
    boxes = page.partition('<div class="card">')[2].partition("</div>")[0].split("</table>")[:-1]
    rows = loans(2).head(100)
    totals = np.zeros(len(rows))
    for box in boxes:
        column = rows[re.search("<bdi>(.*?)</bdi>", box)[1]]
        for label, points in re.findall(r'<bdi>([^<]*)</bdi></th><td class="number">(\d+)', box):
            inside = column == unescape(label)
            if ends := re.findall(r"(over|up to) ([-\d.]+)", label):
                inside = np.all([(column > float(end)) == (side == "over") for side, end in ends], axis=0)
            totals += int(points) * np.asarray(inside)
    intercept, slope = map(float, re.search(r"exp\(−\((\S+) \+ (\S+) × total", page).groups())
    cutoff = int(re.search(r"Cut-off</span>\s*<b>(\d+) points", page)[1])
    model = autoimb.load(folder / "card")
    assert expit(intercept + slope * totals) == pytest.approx(model.predict_proba(rows)[:, 1], abs=1e-5)
    assert np.array_equal(totals >= cutoff, model.predict(rows))


def test_the_limits_follow_the_run(folder):
    result = RunFolder(folder / "card").result()

    def told(result, holds_rows=False):
        return {each.topic: each.text for each in limits(result, ModelFile(sha256="", holds_rows=holds_rows))}

    assert not {"Few cases", "Giveaways"} & set(told(result))
    assert "holds no training rows" in told(result)["The model file"]
    assert "holds training rows" in told(result, holds_rows=True)["The model file"]
    few = replace(result, data=replace(result.data, class_counts={"0": 900, "1": 12}))
    assert "only 12 rows of '1'" in told(few)["Few cases"]
    assert "given away by 'debt'" in told(replace(result, giveaways=["debt"]))["Giveaways"]
    assert "No column was audited" in told(replace(result, audit=[]))["Groups"]


@pytest.mark.parametrize("number", [1, 2, 3, 4])
def test_every_run_of_an_older_format_gets_all_chapters(number, tmp_path):
    with zipfile.ZipFile(Path(__file__).parents[1] / "fixtures" / f"format-{number}-runs.zip") as archive:
        archive.extractall(tmp_path)
    for result in tmp_path.glob("*/result.json"):
        run = RunFolder(result.parent)
        page = render_report(run.result(), run.records(), ModelFile.of(run.path / MODEL))
        assert page.count("<h2>") == len(CHAPTERS) + 1
        assert not re.search(r"\b(nan|inf)\b|>None", page)


@pytest.mark.parametrize("name", ["card/report.html", "classes/report.html", "evaluation.html"])
def test_on_a_phone_and_on_paper_nothing_is_hidden_or_sticks_out(name, folder, chromium):
    page = chromium.new_page(viewport={"width": 340, "height": 800})
    page.goto((folder / name).as_uri())
    assert page.locator("details, script, img").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 340
    page.set_viewport_size({"width": PRINTED_WIDTH, "height": 800})
    page.emulate_media(media="print")
    too_wide = """[...document.querySelectorAll('main *')]
        .map(each => each.getBoundingClientRect()).filter(box => box.left < 0 || box.right > innerWidth)"""
    assert page.evaluate(too_wide) == []
    page.close()


@pytest.mark.parametrize("paper", ["A4", "Letter"])
@pytest.mark.parametrize("name", ["card/report.html", "evaluation.html"])
def test_printed_pages_are_numbered_and_none_ends_with_a_heading(name, paper, folder, chromium):
    pdfium = pytest.importorskip("pypdfium2")
    page = chromium.new_page()
    page.goto((folder / name).as_uri())
    headings = page.locator("h2, h3, h4").all_inner_texts()
    sheets = [sheet.get_textpage() for sheet in pdfium.PdfDocument(page.pdf(format=paper))]
    page.close()
    assert len(sheets) > 1
    for number, sheet in enumerate(sheets, 1):
        assert f"Page {number} of {len(sheets)}" in sheet.get_text_bounded(top=45)
        assert sheet.get_text_bounded(bottom=45).splitlines()[-1].strip() not in headings
    assert MARKUP in "".join(sheet.get_text_bounded() for sheet in sheets)
    assert "Signature" in sheets[-1].get_text_bounded()
