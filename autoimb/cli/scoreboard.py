"""The tables that `compare` prints."""

from collections.abc import Iterable
from dataclasses import dataclass

import click
import pandas as pd

from autoimb.comparing.comparison import MEASURES, Comparison, Contest
from autoimb.comparing.design import Design
from autoimb.comparing.statistics import LEVEL
from autoimb.read.spelling import printable

_RANKS_HEADING = "Mean rank"
_TEST_HEADINGS = ("Wins", "Ties", "Losses", "Mean gain", "Wilcoxon p", "Holm p")
_SCORE_WIDTH = 15
_TEST_WIDTH = 12


@dataclass(frozen=True)
class _RowPrinter:
    label_width: int
    cell_width: int

    def row(self, label: str, cells: Iterable[str], *, bold: bool = False) -> None:
        padded = "".join(cell.ljust(self.cell_width) for cell in cells)
        text = f"{label:{self.label_width}}  {padded}"
        click.secho(printable(text.rstrip()), bold=bold)


def show_comparison(comparison: Comparison, design: Design) -> None:
    contests = comparison.contests
    for contest in contests:
        if len(contests) > 1:
            click.secho(printable(f"With {contest.classifier}\n"), bold=True)
        _show_contest(contest, design)
    _show_footnotes(comparison.scores, design)


def _show_contest(contest: Contest, design: Design) -> None:
    scores = contest.scores
    labels = [_RANKS_HEADING, *scores["table"], *(f"  {method}*" for method in scores["method"])]
    label_width = max(len(label) for label in labels)
    printer = _RowPrinter(label_width, _SCORE_WIDTH)
    _show_scores(scores, printer, with_spread=design.repeats > 1)

    n_tables = scores["table"].nunique()
    if n_tables > 1:
        _show_ranks(contest.ranks(), printer)
        tests = contest.tests()
        if tests is not None:
            _show_tests(tests, n_tables, _RowPrinter(label_width, _TEST_WIDTH))


def _show_scores(scores: pd.DataFrame, printer: _RowPrinter, *, with_spread: bool) -> None:
    for table, rows in scores.groupby("table", sort=False):
        printer.row(str(table), MEASURES.values(), bold=True)
        for _, row in rows.sort_values("g_mean", ascending=False, kind="stable").iterrows():
            mark = "*" if pd.isna(row.classifier) else ""
            printer.row(f"  {row.method}{mark}", _score_cells(row, with_spread))
        click.echo()


def _score_cells(row: pd.Series, with_spread: bool) -> list[str]:
    if pd.notna(row.problem):
        return [row.problem]
    if with_spread:
        return [f"{row[measure]:.3f} ± {row[measure + '_sd']:.3f}" for measure in MEASURES]
    return [f"{row[measure]:.3f}" for measure in MEASURES]


def _show_ranks(ranks: pd.DataFrame, printer: _RowPrinter) -> None:
    printer.row(_RANKS_HEADING, MEASURES.values(), bold=True)
    for method, row in ranks.iterrows():
        printer.row(f"  {method}", [f"{rank:.2f}" for rank in row])
    click.echo()


def _show_tests(tests: pd.DataFrame, n_tables: int, printer: _RowPrinter) -> None:
    on_g_mean = tests[tests["measure"] == "g_mean"]
    for baseline, rows in on_g_mean.groupby("baseline", sort=False):
        click.secho(f"G-mean against {baseline}, across {n_tables} tables", bold=True)
        printer.row("", _TEST_HEADINGS)
        for row in rows.itertuples():
            counts = [str(row.wins), str(row.ties), str(row.losses)]
            figures = [f"{row.mean_gain:+.3f}", f"{row.p:.3g}", f"{row.p_holm:.3g}"]
            printer.row(f"  {row.method}", counts + figures)
        click.echo()

    # Winning on every table gives the least two-sided p, which Holm multiplies by the number of methods.
    least_p = 2 / 2**n_tables
    if on_g_mean["method"].nunique() * least_p > LEVEL:
        click.echo(f"With {n_tables} tables, even winning on all of them gives no Holm p below {LEVEL}.\n")


def _show_footnotes(scores: pd.DataFrame, design: Design) -> None:
    tuned = "tuned for G-mean inside each fold's training rows"
    threshold = (
        f"with every threshold {tuned}" if design.tune_threshold else "at the classifier's own threshold"
    )
    spread = f"mean ± standard deviation over {design.repeats} repeats" if design.repeats > 1 else "one split"
    classifiers = ", ".join(classifier.name for classifier in design.classifiers)
    click.echo(f"{classifiers} {threshold}; {spread}.")
    if scores["tuned"].notna().any():
        click.echo(f"Each method's parameters are {tuned}, by {design.trials} trials.")
    if len(design.baselines) > 1:
        click.echo(f"The baseline is also shown with its threshold {tuned}.")
    if scores["classifier"].isna().any():
        click.echo("* Has its own classifier.")
