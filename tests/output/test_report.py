import math
import re
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from autoimb.output.report import (
    calibration_charts,
    chart,
    model_charts,
    percent,
    render_report,
    search_charts,
)
from autoimb.runs.folder import RunFolder
from autoimb.runs.records import Failure, Interval

pytestmark = pytest.mark.xdist_group("tracking")

SCRIPT = "<script>document.title='run'</script>"
LONG = "a_very_long_column_name_" * 8


def text_of(html):
    pieces = []
    parser = HTMLParser()
    parser.handle_data = pieces.append
    parser.feed(html.partition("</style>")[2])
    return " ".join("".join(pieces).split())


def search(cli, file, out, *options):
    quick = ["--jobs", 1, "--no-tracking", "--classifiers", "logistic", "--out", out]
    outcome = cli("tune", file, *quick, *options)
    assert outcome.exit_code == 0, outcome.output
    return RunFolder(out)


@pytest.fixture(scope="module")
def run(finished_search):
    folder = RunFolder(finished_search)
    return folder.result(), folder.records()


@pytest.fixture(scope="module")
def awkward(cli, tmp_path_factory):
    """A blend of three classes, whose names are markup, Chinese or very long."""
    folder = tmp_path_factory.mktemp("awkward")
    rng = np.random.default_rng(0)
    y = np.repeat([0, 1, 2], [150, 40, 20])
    table = {
        LONG: rng.normal(y * 2),
        f"</svg>{SCRIPT}": rng.normal(3 * (y == 1)),
        "<img src=http://127.0.0.1:1/x>": "constant",
        "label": np.array(["正常", SCRIPT, "欺诈"])[y],
    }
    pd.DataFrame(table).to_csv(folder / "交易<b>.csv", index=False)
    options = ["--trials", 4, "--methods", "none,smote", "--classifiers", "logistic,knn", "--blend"]
    return search(cli, folder / "交易<b>.csv", folder / "run", *options)


@pytest.mark.slow
def test_it_opens_with_the_estimate_and_not_the_search_score(run):
    result, records = run
    changed = {"sensitivity": Interval(0.42, 0.3, 0.5), "g_mean": Interval(0.512, 0.401, 0.623)}
    result = replace(result, estimate=result.estimate | changed)
    answer, _, rest = text_of(render_report(result, records)).partition("1. Data")
    assert "expect this model to find 42% of the positive rows" in answer
    assert "G-mean0.512 0.401 to 0.623" in answer
    assert "search score" not in answer.lower()
    assert "Search scores are for ranking only" in rest
    assert result.command in rest


def test_the_confusion_matrix_adds_up_to_the_classes(run):
    result, _ = run
    totals = dict(zip(result.data.classes, map(sum, result.diagnostics.confusion), strict=True))
    assert totals == pytest.approx(result.data.class_counts)


def test_the_line_is_the_best_trial_without_resampling(run):
    result, records = run
    plain = [r.score for r in records if r.method == "none" and r.state == "complete"]
    assert result.without_resampling.score == max(plain)


def test_a_method_has_a_bar_over_its_interval(run):
    result, records = run
    result = replace(result, leaderboard=[replace(result.leaderboard[0], low=0.0, score=0.5, high=1.0)])
    bar = r'class="interval" x1="3.0%" x2="97.0%"[^>]*>\s*<circle cx="50.0%"'
    assert re.search(bar, render_report(result, records))


def test_progress_is_the_running_maximum_of_complete_trials(run):
    scores = [0.5, 0.4, 0.7, 0.99, 0.6]
    records = [replace(run[1][0], number=n, score=score) for n, score in enumerate(scores)]
    records[3] = replace(records[3], state="pruned")
    assert search_charts.progress(records[::-1]).series[-1].points == [(0, 0.5), (2, 0.5), (2, 0.7), (4, 0.7)]


def test_what_was_left_out_is_told_with_its_reason(run):
    result, records = run
    data = replace(result.data, dropped={"id": "an identifier"}, left_out={"no label": 3})
    failures = [Failure("smote", "out of memory", 1)]
    result = replace(result, data=data, skipped={"svm": "too many rows"}, interrupted=True, failures=failures)
    text = text_of(render_report(result, records))
    for told in ("an identifier", "no label", "too many rows", "out of memory", "was interrupted"):
        assert told in text


def test_the_record_names_the_blocks_from_plugins_only(run):
    result, records = run
    assert result.blocks
    assert "Features from plugins" not in render_report(result, records)
    added = {
        "places": {"provider": "<geo>.py", "version": "1.2"},
        "sums": {"provider": "mine", "version": ""},
    }
    html = render_report(replace(result, blocks=result.blocks | added), records)
    named = re.search("Features from plugins</dt><dd>(.*?)</dd>", html)[1]
    assert named == "<bdi>places from &lt;geo&gt;.py 1.2</bdi>, <bdi>sums from mine</bdi>"


def test_a_long_search_has_all_three_effects_and_stays_small(run):
    result, records = run
    rng = np.random.default_rng(0)
    long = [
        replace(records[0], number=n, score=score, params={"k": n % 15 + 1, "sigma": sigma, "ratio": sigma})
        for n, (score, sigma) in enumerate(rng.uniform(0.001, 1, (5000, 2)).tolist())
    ]
    titles = [each.title for each in search_charts.effects(result, long)]
    assert sorted(titles) == ["Boundary threshold, σ", "Neighbours, k", "Ratio"]
    assert len(render_report(result, long)) < 400_000


@pytest.mark.parametrize(
    "options",
    [
        *(["--metric", name] for name in ("f-value", "balanced-accuracy", "mcc", "pr-auc", "roc-auc")),
        ["--metric", "cost:20"],
        ["--metric", "recall-at-precision:0.99"],
        ["--fixed-threshold"],
    ],
    ids=" ".join,
)
def test_one_trial_of_every_objective_leads_with_that_objective(options, cli, examples, tmp_path):
    folder = search(cli, examples / "haberman.csv", tmp_path / "run", "--trials", 1, *options)
    html = (folder.path / "report.html").read_text(encoding="utf-8")
    result = folder.result()
    lead = re.search(r'class="tile lead"><span>(.*?)</span><b>(.*?)</b>', html)
    value = result.estimate[result.metric.name].value
    assert lead.groups() == (result.metric.label, f"{value:.3f}")
    assert not re.search(r"\b(nan|inf|None)\b", html)


def test_axes_hold_their_values():
    rng = np.random.default_rng(0)
    for _ in range(300):
        values = (
            rng.normal(size=rng.integers(1, 5)) * 10.0 ** rng.integers(-6, 4) + rng.integers(2)
        ).tolist()
        axis = chart.linear("", values)
        assert axis.low - 1e-9 <= min(values) <= max(values) <= axis.high + 1e-9
        assert 2 <= len(axis.ticks) <= 7
    for values in ([0.0, 1.0], [0.3], [1e-12]):
        assert all(math.isfinite(chart.odds("", values).share(value)) for value in values)


def test_a_share_near_an_end_is_not_rounded_to_it():
    shares = [0, 0.0002, 0.003, 0.5, 0.997, 0.9999, 1]
    assert [*map(percent, shares)] == [
        "0%",
        "0.02%",
        "0.3%",
        "50%",
        "99.7%",
        "over 99.9%",
        "100%",
    ]


def test_the_charts_of_a_very_rare_class_use_their_room(blobs, search):
    search(*blobs((19_940, 60), shift=1.5), trials=1, out="run")
    result = RunFolder(Path("run")).result()
    _, precision = model_charts.class_charts(result, result.diagnostics.curves[0])
    for each in (precision, calibration_charts.calibration(result.diagnostics.calibration_curve)):
        heights = [y for series in each.series if series.name == "Model" for _, y in each.place(series)]
        assert np.subtract(*np.percentile(heights, [90, 10])) > 0.2 * (chart.FRAME.bottom - chart.FRAME.top)
    assert "60 rows of 1 (0.3%)" in text_of(Path("run/report.html").read_text())


def test_it_does_not_import_matplotlib():
    code = "import sys, autoimb.output.report; print('matplotlib' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 340])
def test_in_a_browser_it_fits_needs_nothing_and_keeps_labels_as_text(
    width, chromium, finished_search, awkward
):
    for folder in (finished_search, awkward.path):
        page = chromium.new_page(viewport={"width": width, "height": 800})
        requests = []
        page.on("request", lambda request, seen=requests: seen.append(request.url))
        page.goto((folder / "report.html").as_uri())
        assert requests == [page.url]
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("script, img").count() == 0
        assert page.locator("svg.chart").count() >= 4
        text = page.inner_text("body")
        page.close()
    for label in (
        "交易<b>.csv",
        "Recall of 欺诈",
        f"Recall of {SCRIPT}",
        LONG,
        "<img src=",
        "% of the blend",
    ):
        assert label in text
