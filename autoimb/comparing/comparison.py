"""A comparison's figures, and its files."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from autoimb.comparing import statistics
from autoimb.files import atomic, writing
from autoimb.output.comparisons import draw_comparison, draw_ranks
from autoimb.output.csv import write_csv
from autoimb.scoring.metrics import LABELS

MEASURES = {name: LABELS[name] for name in ("sensitivity", "specificity", "g_mean", "f_value")}


@dataclass(frozen=True)
class Comparison:
    scores: pd.DataFrame
    """A row per table and method: each measure and its `_sd` over the repeats, or else a `problem`."""
    baselines: Sequence[str] = ()

    def ranks(self) -> pd.DataFrame:
        """Per method, its mean rank over the tables on each measure. 1 is best, and a failure is last."""
        # Rounding keeps the noise of floats from breaking a tie.
        scores = self.scores[list(MEASURES)].round(12).fillna(-1)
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
            by_table = self.scores.pivot(index="table", columns="method", values=measure)
            for baseline in self.baselines:
                test = statistics.against(by_table, baseline, others)
                test.insert(0, "measure", measure)
                tests.append(test)
        return pd.concat(tests, ignore_index=True)

    def save(self, folder: Path) -> list[Path]:
        """Gives the files that it wrote."""
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        ranks = self.ranks()
        return self._save_tables(folder, ranks) + self._save_charts(folder, ranks)

    def _save_tables(self, folder: Path, ranks: pd.DataFrame) -> list[Path]:
        frames = {
            folder / "comparison.csv": self.scores.round(6),
            folder / "ranks.csv": ranks.reset_index().round(6),
        }
        tests = self.tests()
        if tests is not None:
            frames[folder / "tests.csv"] = tests
        for file, frame in frames.items():
            with atomic(file) as temporary:
                write_csv(temporary, frame)
        return list(frames)

    def _save_charts(self, folder: Path, ranks: pd.DataFrame) -> list[Path]:
        scores_chart = folder / "comparison.png"
        draw_comparison(self.scores, MEASURES, scores_chart)
        n_methods = len(ranks)
        n_tables = self.scores["table"].nunique()
        if n_methods < 2 or n_tables < 2:
            return [scores_chart]
        ranks_chart = folder / "critical-difference.png"
        difference = statistics.critical_difference(n_methods, n_tables)
        draw_ranks(ranks["g_mean"].to_dict(), difference, n_tables, ranks_chart)
        return [scores_chart, ranks_chart]
