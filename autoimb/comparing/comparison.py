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
        ranked = self.scores[list(MEASURES)].round(12).fillna(-1).groupby(self.scores["table"])
        ranks = ranked.rank(ascending=False).groupby(self.scores["method"], sort=False).mean()
        return ranks.sort_values("g_mean", kind="stable")

    def tests(self) -> pd.DataFrame | None:
        """Per measure, baseline and other method: its wins and losses across the tables, and their test."""
        others = [name for name in self.scores["method"].unique() if name not in self.baselines]
        found = [
            statistics.against(
                self.scores.pivot(index="table", columns="method", values=measure), baseline, others
            ).assign(measure=measure)
            for measure in MEASURES
            for baseline in (self.baselines if others else ())
        ]
        return pd.concat(found).set_index("measure").reset_index() if found else None

    def save(self, folder: Path) -> list[Path]:
        with writing(folder):
            folder.mkdir(parents=True, exist_ok=True)
        ranks, tables, files = self.ranks(), self.scores["table"].nunique(), []
        frames = {
            "comparison": self.scores.round(6),
            "ranks": ranks.reset_index().round(6),
            "tests": self.tests(),
        }
        for name, frame in frames.items():
            if frame is not None:
                files.append(folder / f"{name}.csv")
                with atomic(files[-1]) as temporary:
                    write_csv(temporary, frame)
        files.append(folder / "comparison.png")
        draw_comparison(self.scores, MEASURES, files[-1])
        if min(tables, len(ranks)) > 1:
            files.append(folder / "critical-difference.png")
            draw_ranks(
                ranks["g_mean"].to_dict(),
                statistics.critical_difference(len(ranks), tables),
                tables,
                files[-1],
            )
        return files
