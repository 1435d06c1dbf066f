"""What the terminal and the pages say of the groups of an audited column."""

from collections.abc import Iterator, Sequence

from autoimb.output.aligned import aligned
from autoimb.read.spelling import listed, shown
from autoimb.runs.records import Result
from autoimb.scoring.audit import FEWEST_ROWS, MEASURES, RATES, Audit, Figure, Ratio

LABELS = {
    "flagged": "Rows flagged",
    "recall": "Recall",
    "false_alarms": "False alarms",
    "observed_to_expected": "Observed / expected",
}
_MOST_GAPS = 3
"""Groups that a sentence names for one measure."""


def number(name: str, value: float) -> str:
    """`name` is that of a measure, or `ratio`."""
    if name not in RATES:
        return f"{value:.2f}" if value < 100 else f"{value:,.0f}"
    return f"{value:.2%}" if 0 < value < 0.01 else f"{value:.1%}"


def verdict(audit: Audit) -> str:
    column = shown(audit.column)
    figures = [figure for group in audit.groups for figure in group.figures.values()]
    if not any(figure.ratio for figure in figures):
        return f"By {column}, no two groups have enough rows to be compared."
    gaps = [f"{LABELS[name].lower()} {found}" for name in MEASURES if (found := _gaps(audit, name))]
    reference = shown(audit.reference)
    if not gaps:
        return f"By {column}, no group clearly differs from {reference}, as far as these rows show."
    return f"By {column}, groups clearly differ from {reference}: {'; '.join(gaps)}."


def _gaps(audit: Audit, name: str) -> str:
    gaps = []
    for group in audit.groups:
        figure = group.figures.get(name)
        if figure and figure.ratio and figure.ratio.clear:
            gaps.append(f"×{number('ratio', figure.ratio.value)} for {shown(group.name)}")
    return listed(gaps, _MOST_GAPS)


def use(audit: Audit) -> str:
    if audit.used:
        return f"The model uses {shown(audit.column)}; `tune --audit` trains one that does not."
    return f"The model has no input {shown(audit.column)}, though other columns may stand in for it."


def explanation(audits: Sequence[Audit], result: Result) -> list[str]:
    sentences = ["False alarms are the share of the negative rows that are flagged."]
    classes = result.data.classes
    if len(classes) > 2:
        first = shown(classes[0])
        sentences.append(f"A row is positive if it is not {first}, and flagged if it is not called {first}.")
    if any(len(group.figures) < len(MEASURES) for audit in audits for group in audit.groups):
        sentences.append(f"A figure that would rest on fewer than {FEWEST_ROWS} rows is left out.")
    return sentences


def lines(audits: Sequence[Audit], result: Result) -> Iterator[str]:
    """For the terminal. Each column's lines start with an empty one."""
    for audit in audits:
        yield ""
        yield f"Audit of {shown(audit.column)} (95% interval)"
        yield from aligned(_table(audit), left=3 + len(MEASURES))
        yield verdict(audit)
        if audit.used:
            yield use(audit)
    if audits:
        yield " ".join(explanation(audits, result))


def _table(audit: Audit) -> list[list[str]]:
    """Beneath each group stand its ratios."""
    table = [["", "Rows", "Positive", *LABELS.values()]]
    for group in audit.groups:
        figures = [group.figures.get(name) for name in MEASURES]
        title = f"{group.name} (reference)" if group.name == audit.reference else group.name
        table.append([title, f"{group.rows:,}", f"{group.positives:,}", *map(_cell, MEASURES, figures)])
        ratios = [figure.ratio if figure else None for figure in figures]
        if any(ratios):
            table.append(["  ratio", "", "", *(_cell("ratio", ratio) for ratio in ratios)])
    return table


def _cell(name: str, found: Figure | Ratio | None) -> str:
    if found is None:
        return "-"
    return f"{number(name, found.value)} ({number(name, found.low)} to {number(name, found.high)})"
