"""A comparison's figures, and its files."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from autoimb.comparing import statistics
from autoimb.files import atomic, writing
from autoimb.output.comparisons import draw_comparison, draw_ranks
from autoimb.output.csv import write_csv
from autoimb.output.typeset import PaperTable, as_latex, as_markdown
from autoimb.scoring.metrics import LABELS

AREAS = ("roc_auc", "pr_auc")
MEASURES = {name: LABELS[name] for name in ("sensitivity", "specificity", "g_mean", "f_value", "mcc", *AREAS)}
_OUTDATED = ("tests.csv", "comparison*.png", "critical-difference*.png")
"""A continued comparison may not write these again."""


@dataclass(frozen=True)
class Contest:
    """The methods with one classifier, and the ensembles that have their own."""

    classifier: str | None
    scores: pd.DataFrame
    baselines: Sequence[str] = ()

    def ranks(self) -> pd.DataFrame:
        """Per method, its mean rank over the tables on each measure. 1 is best, and a failure is last."""
        # Rounding keeps the noise of floats from breaking a tie.
        scores = self.scores[list(MEASURES)].round(12).fillna(-2)
        within_table = scores.groupby(self.scores["table"]).rank(ascending=False)
        ranks = within_table.groupby(self.scores["method"], sort=False).mean()
        return ranks.sort_values("g_mean", kind="stable")

    def tests(self) -> pd.DataFrame | None:
        """Per measure, baseline and other method: its wins and losses across the tables, and their test."""
        others = [name for name in self.scores["method"].unique() if name not in self.baselines]
        if not others or not self.baselines:
            return None
        tests = []
        for measure in MEASURES:
            for baseline in self.baselines:
                test = statistics.against(self._by_table(measure), baseline, others)
                test.insert(0, "measure", measure)
                tests.append(test)
        return pd.concat(tests, ignore_index=True)

    def paper_tables(self) -> list[PaperTable]:
        ranks = self.ranks()
        return [
            PaperTable(
                caption=f"{label} with {self.classifier}" if self.classifier else label,
                means=self._by_table(measure),
                spreads=self._by_table(f"{measure}_sd"),
                ranks=ranks[measure],
            )
            for measure, label in MEASURES.items()
        ]

    def _by_table(self, column: str) -> pd.DataFrame:
        """Tables by methods, both in the order in which they were given."""
        scores = self.scores
        by_table = scores.pivot(index="table", columns="method", values=column)
        return by_table.loc[scores["table"].unique(), scores["method"].unique()]


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame
    """A row per table, method and classifier: each measure and its `_sd` over the repeats, or a `problem`."""
    folds: pd.DataFrame
    """A row for each of their folds."""
    baselines: Sequence[str] = ()

    @property
    def contests(self) -> list[Contest]:
        """Ranks and tests need independent tables, so each classifier has its own."""
        classifiers = self.scores["classifier"]
        return [
            Contest(name, self.scores[classifiers.isna() | (classifiers == name)], self.baselines)
            for name in classifiers.dropna().unique().tolist() or [None]
        ]

    def save(self, folder: Path) -> list[Path]:
        """Gives the files that it wrote."""
        with writing(folder):
            for file in (file for pattern in _OUTDATED for file in folder.glob(pattern)):
                file.unlink()
        return [*self._save_frames(folder), *self._save_paper_tables(folder), *self._save_charts(folder)]

    def _save_frames(self, folder: Path) -> list[Path]:
        frames = {
            folder / "comparison.csv": self.scores.round(6),
            folder / "folds.csv": self.folds.round(6),
            folder / "ranks.csv": self._stacked(lambda contest: contest.ranks().reset_index().round(6)),
            folder / "tests.csv": self._stacked(Contest.tests),
        }
        frames = {file: frame for file, frame in frames.items() if len(frame)}
        for file, frame in frames.items():
            with atomic(file) as temporary:
                write_csv(temporary, frame)
        return list(frames)

    def _stacked(self, frame_of: Callable[[Contest], pd.DataFrame | None]) -> pd.DataFrame:
        frames = [
            frame.assign(classifier=contest.classifier)
            for contest in self.contests
            if (frame := frame_of(contest)) is not None
        ]
        return pd.concat(frames, ignore_index=True) if frames else pd.DataFrame()

    def _save_paper_tables(self, folder: Path) -> list[Path]:
        tables = [table for contest in self.contests for table in contest.paper_tables()]
        writers = {folder / "comparison.md": as_markdown, folder / "comparison.tex": as_latex}
        for file, typeset in writers.items():
            with atomic(file) as temporary:
                temporary.write_text("\n".join(map(typeset, tables)), "utf-8", "replace")
        return list(writers)

    def _save_charts(self, folder: Path) -> list[Path]:
        contests = self.contests
        files = []
        for contest in contests:
            suffix = "-" + re.sub(r"\W", "_", str(contest.classifier)) if len(contests) > 1 else ""
            files.append(folder / f"comparison{suffix}.png")
            draw_comparison(contest.scores, MEASURES, files[-1])
            ranks = contest.ranks()["g_mean"]
            n_tables = contest.scores["table"].nunique()
            if len(ranks) > 1 and n_tables > 1:
                files.append(folder / f"critical-difference{suffix}.png")
                difference = statistics.critical_difference(len(ranks), n_tables)
                draw_ranks(ranks.to_dict(), difference, n_tables, files[-1])
        return files
