"""How long each source takes to read, beside pandas: python benchmarks/reading.py [ROWS...]

Both sides end with a DataFrame of typed columns. It prints the least CPU time and wall time of a few turns,
in milliseconds, after one turn that loads the libraries.
"""

import argparse
import sqlite3
import tempfile
import time
from contextlib import chdir, closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat

from autoimb import read_frame


def draw(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 6)).round(4), columns=list("abcdef"))
    return frame.assign(
        age=rng.integers(18, 90, rows),
        plan=rng.choice(["basic", "plus", "pro"], rows),
        part=rng.integers(0, 8, rows),
        label=(rng.random(rows) < 0.05).astype(int),
    )


def write_folder(frame, name):
    Path(name).mkdir()
    for part, rows in frame.groupby("part"):
        rows.to_csv(f"{name}/{part}.csv", index=False)


def write_sqlite(frame, name):
    with closing(sqlite3.connect(name)) as connection:
        frame.to_sql("cases", connection, index=False)


SOURCES = {
    "t.csv": (lambda frame, name: frame.to_csv(name, index=False), pd.read_csv),
    "csv-folder": (write_folder, lambda name: pd.concat(map(pd.read_csv, Path(name).iterdir()))),
    "t.parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
    "partitions": (lambda frame, name: frame.to_parquet(name, partition_cols=["part"]), pd.read_parquet),
    "t.json": (lambda frame, name: frame.to_json(name, orient="records"), pd.read_json),
    "t.jsonl": (
        lambda frame, name: frame.to_json(name, orient="records", lines=True),
        lambda name: pd.read_json(name, lines=True),
    ),
    "t.dta": (lambda frame, name: frame.to_stata(name, write_index=False), pd.read_stata),
    "t.sav": (pyreadstat.write_sav, pd.read_spss),
    "t.xpt": (
        lambda frame, name: pyreadstat.write_xport(frame, name, file_format_version=5),
        lambda name: pd.read_sas(name, encoding="utf-8"),
    ),
    "t.db": (write_sqlite, lambda name: pd.read_sql_query("SELECT * FROM cases", f"sqlite:///{name}")),
}


def least_times(read, name, turns):
    read(name)
    times = []
    for _ in range(turns):
        begun = np.array([time.process_time(), time.perf_counter()])
        read(name)
        times.append([time.process_time(), time.perf_counter()] - begun)
    return 1000 * np.min(times, axis=0)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=int, nargs="*", default=[1000, 30_000, 1_000_000])
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--sources", nargs="+", choices=SOURCES, default=list(SOURCES))
    given = parser.parse_args()
    print("| Source | Rows | autoimb CPU | pandas CPU | autoimb wall | pandas wall |\n" + "|---" * 6 + "|")
    for rows in given.rows:
        frame = draw(rows)
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            for name in given.sources:
                write, read = SOURCES[name]
                write(frame, name)
                ours = least_times(read_frame, name, given.turns)
                theirs = least_times(read, name, given.turns)
                figures = " | ".join(f"{ms:,.1f}" for pair in zip(ours, theirs, strict=True) for ms in pair)
                print(f"| {name} | {rows:,} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
