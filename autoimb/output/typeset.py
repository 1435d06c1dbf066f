"""A comparison's tables for a paper or a page. Names stay text in both."""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

_LATEX_WORDS = {
    "\\": "textbackslash",
    "~": "textasciitilde",
    "^": "textasciicircum",
    "<": "textless",
    ">": "textgreater",
    "|": "textbar",
}


@dataclass(frozen=True, kw_only=True)
class PaperTable:
    """One measure, as tables by methods."""

    caption: str
    means: pd.DataFrame
    spreads: pd.DataFrame
    ranks: pd.Series


@dataclass(frozen=True, kw_only=True)
class _Markup:
    escaped: Callable[[str], str]
    bold: Callable[[str], str]
    plus_minus: str

    def header(self, table: PaperTable) -> list[str]:
        return ["Table", *map(self.text, table.means.columns)]

    def body(self, table: PaperTable) -> list[list[str]]:
        rows = []
        for name, means in table.means.iterrows():
            cells = self._cells(means, table.spreads.loc[name], digits=3, best=means.round(3).max())
            rows.append([self.text(str(name)), *cells])
        return rows

    def footer(self, table: PaperTable) -> list[list[str]]:
        if len(table.means) < 2:
            return []
        # A mean over fewer tables would not be comparable.
        means = table.means.mean(skipna=False)
        ranks = table.ranks[table.means.columns]
        return [
            ["Mean", *self._cells(means, None, digits=3, best=means.round(3).max())],
            ["Mean rank", *self._cells(ranks, None, digits=2, best=ranks.round(2).min())],
        ]

    def text(self, name: str) -> str:
        return self.escaped(" ".join(name.split()))

    def _cells(self, values: pd.Series, spreads: pd.Series | None, *, digits: int, best: float) -> list[str]:
        cells = []
        for method, value in values.round(digits).items():
            cell = "failed" if pd.isna(value) else f"{value:.{digits}f}"
            if value == best:
                cell = self.bold(cell)
            if spreads is not None and pd.notna(spreads[method]):
                cell += f" {self.plus_minus} {spreads[method]:.{digits}f}"
            cells.append(cell)
        return cells


def _markdown_text(text: str) -> str:
    """An underscore between two letters means nothing, and most methods' names have one."""
    return re.sub(r"[\\`*\[\]<>|&~$#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", text)


def _latex_text(text: str) -> str:
    def escaped(found: re.Match[str]) -> str:
        sign = found[0]
        if sign in _LATEX_WORDS:
            return f"\\{_LATEX_WORDS[sign]}{{}}"
        # At the start of a row, these two would belong to the line break before it.
        return f"{{{sign}}}" if sign in "[*" else f"\\{sign}"

    return re.sub(r"[\\~^<>|&%$#_{}\[*]", escaped, text)


_MARKDOWN = _Markup(escaped=_markdown_text, bold="**{}**".format, plus_minus="±")
_LATEX = _Markup(escaped=_latex_text, bold="\\textbf{{{}}}".format, plus_minus="$\\pm$")


def as_markdown(table: PaperTable) -> str:
    rule = ["---", *["---:"] * len(table.means.columns)]
    rows = [_MARKDOWN.header(table), rule, *_MARKDOWN.body(table), *_MARKDOWN.footer(table)]
    lines = [f"## {_MARKDOWN.text(table.caption)}", "", *(f"| {' | '.join(row)} |" for row in rows)]
    return "\n".join(lines) + "\n"


def as_latex(table: PaperTable) -> str:
    """It needs no package."""
    lines = [
        "\\begin{table}",
        "\\centering",
        f"\\caption{{{_LATEX.text(table.caption)}}}",
        f"\\begin{{tabular}}{{l{'r' * len(table.means.columns)}}}",
        "\\hline",
    ]
    for rows in ([_LATEX.header(table)], _LATEX.body(table), _LATEX.footer(table)):
        if rows:
            lines += [*(" & ".join(row) + " \\\\" for row in rows), "\\hline"]
    return "\n".join([*lines, "\\end{tabular}", "\\end{table}"]) + "\n"
