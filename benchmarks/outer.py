"""The outer folds that contenders are judged on, and running each on a core of its own."""

import multiprocessing
import os
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from sklearn.model_selection import StratifiedKFold

_ROWS_TO_THIN = 30_000


@dataclass(frozen=True)
class Split:
    file: Path
    seed: int
    outer: int
    fold: int
    share: float | None = None
    """If given, the training rows keep only so few positives. The test rows keep all."""

    @property
    def table(self):
        return self.file.name.partition(".")[0]

    @property
    def name(self):
        return f"{self.key['table']}-{self.seed}-{self.fold + 1}of{self.outer}"

    @property
    def key(self):
        """Its place among the scores."""
        table = f"{self.table} at {self.share:.1%}" if self.share else self.table
        return {"table": table, "seed": self.seed, "fold": self.fold}

    def read(self):
        """The training rows and labels, then the test rows and labels. The rarer label is 1."""
        table = pd.read_csv(self.file, low_memory=False)
        X = table.iloc[:, :-1]
        labels = table.iloc[:, -1]
        y = (labels == labels.value_counts().idxmin()).to_numpy(dtype=int)
        folds = StratifiedKFold(self.outer, shuffle=True, random_state=self.seed)
        train, test = list(folds.split(X, y))[self.fold]
        if self.share:
            positives = np.random.default_rng(self.seed).permutation(train[y[train] == 1])
            negatives = train[y[train] == 0]
            wanted = round(self.share / (1 - self.share) * len(negatives))
            train = np.sort([*negatives, *positives[:wanted]])
        return X.iloc[train].reset_index(drop=True), y[train], X.iloc[test].reset_index(drop=True), y[test]


def splits_of(folder, seeds, outer, folds, shares=()):
    """With `shares` of positives, it takes only the tables that are large enough to be thinned."""
    files = sorted([*folder.glob("*.csv"), *folder.glob("*.csv.gz")])
    if shares:
        files = [file for file in files if len(pd.read_csv(file, usecols=[0])) >= _ROWS_TO_THIN]
    return [
        Split(file, seed, outer, fold, share)
        for seed in seeds
        for share in shares or [None]
        for fold in range(min(folds, outer))
        for file in files
    ]


def on_own_cores(function, jobs, cores):
    """The jobs' results as they end. A job and every process that it starts share one core."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
    context = multiprocessing.get_context("spawn")
    with context.Pool(cores, _take_a_core, [context.Value("i", 0)]) as pool:
        yield from pool.imap_unordered(function, jobs)


def _take_a_core(taken):
    warnings.simplefilter("ignore")
    with taken.get_lock():
        index = taken.value
        taken.value = taken.value + 1
    process = psutil.Process()
    if hasattr(process, "cpu_affinity"):
        cores = process.cpu_affinity()
        process.cpu_affinity([cores[index % len(cores)]])
