"""How often the intervals of a run's audit hold what its model then does on new rows.

python benchmarks/audit_coverage.py [--tables 20] [--kind plain]
"""

import argparse
import warnings
from collections import defaultdict

import numpy as np
import pandas as pd
from scipy.special import expit

from autoimb import AutoImbClassifier

KINDS = ("plain", "weighted", "customers", "time order")
SHARES = {"a": 0.6, "b": 0.3, "c": 0.1}
ROWS = 3000
NEW_ROWS = 200_000


def table(kind: str, n: int, rng: np.random.Generator) -> pd.DataFrame:
    """The groups differ in a feature, and in a risk that no feature shows."""
    unit = np.arange(n) // 4 if kind == "customers" else np.arange(n)
    group = rng.choice(len(SHARES), n, p=list(SHARES.values()))[unit]
    x = rng.normal(size=(n, 3)) + rng.normal(size=(n, 3))[unit]
    x[:, 0] += np.array([0, 0.7, -0.4])[group]
    unseen = np.array([0, -0.3, 0.6])[group] + 0.7 * rng.normal(size=n)[unit]
    y = rng.random(n) < expit(-3.6 + 0.8 * x[:, 0] + 0.5 * x[:, 1] + unseen)
    rows = pd.DataFrame(x, columns=["x0", "x1", "x2"])
    return rows.assign(group=np.array(list(SHARES))[group], unit=unit, y=y.astype(int))


def fitted(kind: str, rng: np.random.Generator) -> AutoImbClassifier:
    rows = table(kind, 3 * ROWS if kind == "weighted" else ROWS, rng)
    sides = {}
    if kind == "weighted":
        chance = np.where(rows.y == 1, 1, np.where(rows.x0 > 0, 0.5, 0.1))
        kept = rng.random(len(rows)) < chance
        rows = rows[kept]
        sides["sample_weight"] = 1 / chance[kept]
    if kind == "customers":
        sides["groups"] = rows.unit
    if kind == "time order":
        sides["order_by"] = rows.unit
    search = AutoImbClassifier(
        n_trials=3, n_jobs=0, methods=["none"], classifiers=["logistic"], audit="group"
    )
    return search.fit(rows.drop(columns=["unit", "y"]), rows.y, **sides)


def delivered(search: AutoImbClassifier, new: pd.DataFrame) -> dict[str, pd.Series]:
    new = new.assign(flagged=search.predict(new), p=search.predict_proba(new)[:, 1])
    by_group = new.groupby("group")
    return {
        "flagged": by_group.flagged.mean(),
        "recall": new[new.y == 1].groupby("group").flagged.mean(),
        "false_alarms": new[new.y == 0].groupby("group").flagged.mean(),
        "observed_to_expected": by_group.y.sum() / by_group.p.sum(),
    }


def coverage(kind: str, tables: int) -> dict[str, float]:
    """By measure, the share of the groups' intervals that held the truth."""
    held = defaultdict(list)
    for seed in range(tables):
        rng = np.random.default_rng(seed)
        search = fitted(kind, rng)
        truth = delivered(search, table(kind, NEW_ROWS, rng))
        (audit,) = search.model_.result.audit
        for group in audit.groups:
            for name, figure in group.figures.items():
                true = truth[name][group.name]
                held[name].append(figure.low <= true <= figure.high)
                if ratio := figure.ratio:
                    held[f"{name} ratio"].append(
                        ratio.low <= true / truth[name][audit.reference] <= ratio.high
                    )
    return {name: float(np.mean(held[name])) for name in sorted(held)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--kind", choices=KINDS, action="append")
    given = parser.parse_args()
    warnings.simplefilter("ignore")
    found = {kind: coverage(kind, given.tables) for kind in given.kind or KINDS}
    print(pd.DataFrame(found).round(2).to_string())


if __name__ == "__main__":
    main()
