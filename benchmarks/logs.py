"""Event logs, and the cut in time at which contenders are judged on them."""

from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

INDEX = "index.csv"
JOINS = Path(__file__).with_name("log_joins.csv")
LABEL = "class"
LAST_CUT = 0.75
"""The share of a log's rows that is the past. The rest is scored."""


@dataclass(frozen=True)
class Log:
    X: pd.DataFrame
    y: np.ndarray
    time_column: str
    entities: list[str]
    label_delay: str | float
    """As a user would give it: a span such as "7 days", or a number if the time is one."""
    elapsed: np.ndarray
    """Since the first row, in seconds or in the log's own steps."""
    delay: float
    """In the same unit."""
    joins: list[str] = field(default_factory=list)
    """Its side tables, as `--join` takes them. They are whole, since a join uses no later row."""

    @property
    def cut(self):
        return self.elapsed[int(LAST_CUT * len(self.elapsed))]

    @property
    def train(self):
        """The rows of the past whose label was known at the cut."""
        return (self.elapsed < self.cut) & (self.elapsed <= self.cut - self.delay)

    @property
    def test(self):
        return self.elapsed >= self.cut

    def known_at_cut(self):
        """All rows of the past, and their labels. Those that were not known yet are NaN."""
        past = ~self.test
        return self.X[past], pd.Series(
            np.where(self.train, self.y, np.nan)[past], self.X.index[past], name=LABEL
        )

    def labelled(self):
        """The whole log. A model that replays it may use a label only once the delay has passed."""
        return self.X.assign(**{LABEL: self.y})


@dataclass(frozen=True)
class LogSplit:
    file: Path
    cut: float
    """Below LAST_CUT the log is shortened, so that a third as many rows are scored as come before them."""

    @property
    def table(self):
        return self.file.name.partition(".")[0]

    @property
    def name(self):
        return f"{self.table}-cut{self.cut:g}"

    @property
    def key(self):
        """Its place among the scores. A log's cuts are its outer folds, and nothing in them is random."""
        return {"table": self.table, "seed": 0, "fold": self.cut}

    @cached_property
    def log(self):
        about = _index(self.file.parent).loc[self.table]
        X = pd.read_csv(self.file, low_memory=False)
        X = X.head(round(len(X) * self.cut / LAST_CUT))
        y = (X.pop(LABEL) == "positive").to_numpy(dtype=int)
        times = X[about["time"]]
        if pd.api.types.is_numeric_dtype(times):
            label_delay = float(about["delay"])
            delay = label_delay
            elapsed = times - times.min()
        else:
            label_delay = about["delay"]
            delay = pd.Timedelta(label_delay).total_seconds()
            times = pd.to_datetime(times)
            elapsed = (times - times.min()).dt.total_seconds()
        return Log(
            X=X,
            y=y,
            time_column=about["time"],
            entities=about["entities"].split("|"),
            label_delay=label_delay,
            elapsed=elapsed.to_numpy(dtype=float),
            delay=delay,
            joins=self._joins(),
        )

    def _joins(self):
        listed = pd.read_csv(JOINS, comment="#")
        own = listed[listed["log"] == self.table]
        return [
            f"{file}:{keys}"
            for side, keys in zip(own["side"], own["keys"], strict=True)
            for file in self.file.parent.glob(f"{self.table}.{side}.csv*")
        ]

    def read(self):
        """The training rows and labels, then the test rows and labels. Rows keep their index in the log."""
        log = self.log
        return log.X[log.train], log.y[log.train], log.X[log.test], log.y[log.test]


def holds_logs(folder):
    """A folder of plain tables may have an index too, but not one with a time and a delay."""
    return (folder / INDEX).exists() and {"time", "delay"} <= set(_index(folder))


def log_splits_of(folder, cut):
    """The logs that the index names and the folder has. Side tables, NAME.SIDE.csv, are not among them."""
    return [LogSplit(file, cut) for name in _index(folder).index for file in folder.glob(f"{name}.csv*")]


def _index(folder):
    return pd.read_csv(folder / INDEX, index_col=0, dtype=str)
