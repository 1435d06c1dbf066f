"""Draws what each sampler of the survey and of the BMRM paper does to a two-column toy table.

Then compares every method of the survey on it, also those that change no row and so have no picture.
Usage: python examples/gallery.py OUT_FOLDER
"""

import subprocess
import sys
from math import ceil
from pathlib import Path

import numpy as np
import pandas as pd

from autoimb.output.pictures import add_legend, draw_after, picture
from autoimb.plugin.registry import load_registry
from autoimb.read.files import read_table
from autoimb.resampling.table import Resampling
from autoimb.schema.dataset import make_dataset

SURVEY = [
    "none",
    "class_weight",
    "random_under",
    "enn",
    "repeated_enn",
    "tomek",
    "random_over",
    "smote",
    "borderline_smote1",
    "borderline_smote2",
    "smote_tomek",
    "smote_enn",
    "easy_ensemble",
    "balance_cascade",
]
BMRM_PAPER = ["random_smote", "np_smote", "distance_under", "osed", "ru_smote", "bmrm"]


def toy_table():
    """A broad majority, and a minority in two clusters at its edge."""
    rng = np.random.default_rng(0)
    parts = [
        rng.normal(0, 1, (240, 2)),
        rng.normal([1.6, 1.2], 0.55, (28, 2)),
        rng.normal([-1.3, 1.6], 0.4, (12, 2)),
    ]
    table = pd.DataFrame(np.vstack(parts).round(3), columns=["x1", "x2"])
    return table.assign(label=["common"] * 240 + ["rare"] * 40)


def draw_gallery(changes, path, columns):
    lines = ceil(len(changes) / columns)
    with picture(path, 3.1 * columns, 2.8 * lines + 0.4) as figure:
        panels = figure.subplots(lines, columns, sharex=True, sharey=True).ravel()
        marks = {}
        for panel, change in zip(panels, changes, strict=False):
            marks |= draw_after(panel, change, scale=0.7)
            panel.set(xticks=[], yticks=[])
        for panel in panels[len(changes) :]:
            panel.set_visible(False)
        add_legend(figure, marks)


def main(folder):
    folder.mkdir(parents=True)
    toy = folder / "toy.csv"
    toy_table().to_csv(toy, index=False)
    dataset = make_dataset(read_table(toy))
    registry = load_registry()
    changes = []
    for method in map(registry.method, SURVEY + BMRM_PAPER):
        if method.kind == "sampler":
            # The survey's examples stop at one minority row for two majority rows.
            params = {"ratio": 0.5} if "ratio" in method.space else {}
            changes.append(Resampling(dataset, method, params).change())
    draw_gallery(changes, folder / "gallery.png", columns=3)
    options = ["--methods", ",".join(SURVEY), "--classifier", "logistic", "--set", "ratio=0.5"]
    command = [sys.executable, "-m", "autoimb", "compare", toy, *options, "--no-tracking"]
    return subprocess.call([*command, "--out", folder / "comparison"])


if __name__ == "__main__":
    if len(sys.argv) != 2 or Path(sys.argv[1]).exists():
        sys.exit("Usage: python examples/gallery.py NEW_FOLDER")
    sys.exit(main(Path(sys.argv[1])))
