"""optbinning's scorecard, for scorecards.py. It runs in a Python of its own, on two CSV files.

The first has the training rows with the label last. The probabilities of the second's rows are printed.
"""

import json
import sys
import time
import warnings

import pandas as pd
from optbinning import BinningProcess, Scorecard
from sklearn.linear_model import LogisticRegression

SELECTIONS = {"optbinning": None, "optbinning, IV from 0.02": {"iv": {"min": 0.02}}}
"""Every column, and those with the information value that its tutorial asks for."""


def fits(train_file, test_file):
    X = pd.read_csv(train_file, low_memory=False)
    y = X.pop(X.columns[-1]).to_numpy()
    words = list(X.select_dtypes(exclude="number"))
    types = dict.fromkeys(X, float) | dict.fromkeys(words, object)
    X = pd.read_csv(train_file, usecols=list(types), dtype=types)
    X_test = pd.read_csv(test_file, dtype=types)
    for name, criteria in SELECTIONS.items():
        begun = time.process_time()
        process = BinningProcess(list(X), categorical_variables=words, selection_criteria=criteria)
        card = Scorecard(process, LogisticRegression(max_iter=1000))
        # By default, gaps would get no weight of evidence of their own.
        card.fit(X, y, metric_missing="empirical")
        table = card.table(style="detailed")
        yield {
            "name": name,
            "seconds": time.process_time() - begun,
            "columns": int(table["Variable"].nunique()),
            "bins": int((table["Bin"].astype(str) != "Special").sum()),
            "probabilities": card.predict_proba(X_test)[:, 1].tolist(),
        }


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print(json.dumps(list(fits(*sys.argv[1:]))))
