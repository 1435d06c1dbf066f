"""The tables and the plot of peers.py."""

import pandas as pd
from matplotlib.figure import Figure

SPLIT = ["table", "seed", "fold"]


def write_report(scores, out):
    held_out = scores.pivot(index=SPLIT, columns=["name", "budget"], values="g_mean")
    # Every row is compared with autoimb at the budget that most contenders share, on the folds of both.
    searches = scores[scores["budget"] > 0]
    common = searches.groupby("budget")["name"].nunique().idxmax() if len(searches) else 0
    reference = ("autoimb", common) if ("autoimb", common) in held_out else held_out.columns[0]
    summary = pd.DataFrame(
        _summary(group, (held_out[key] - held_out[reference]).dropna())
        for key, group in scores.groupby(["name", "budget"])
    ).sort_values("G-mean", ascending=False)
    by_table = scores[scores["budget"].isin([0, common])].pivot_table("g_mean", "table", "name").round(3)
    text = (
        f"Differences are from {reference[0]} at {reference[1]:g} s, with their standard error.\n\n"
        f"{markdown(summary.round(3))}\n\n"
        f"Per table, at {common:g} s:\n\n{markdown(by_table.reset_index())}\n"
    )
    (out / "table.md").write_text(text)
    _plot(summary[summary["folds"] == summary["folds"].max()], out / "quality-time.png")
    return text


def _summary(group, differences):
    return {
        "contender": group["name"].iloc[0],
        "budget (s)": group["budget"].iloc[0],
        "folds": len(group),
        "G-mean": group["g_mean"].mean(),
        "difference": f"{differences.mean():+.4f} ± {differences.sem():.4f}",
        "claimed − held-out": (group["claimed"] - group["g_mean"]).mean(),
        "median trials": group["trials"].median(),
        "mean seconds": round(group["seconds"].mean(), 2),
        "share fitting": group["fitting"].mean(),
    }


def markdown(frame):
    cells = frame.map(lambda cell: cell if isinstance(cell, str) else "" if pd.isna(cell) else f"{cell:g}")
    return "\n".join(
        f"| {' | '.join(row)} |" for row in [frame.columns, ["---"] * frame.shape[1], *cells.to_numpy()]
    )


def _plot(summary, file):
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    # A contender that ignores the rare class would flatten the rest.
    for name, rows in summary[summary["G-mean"] > summary["G-mean"].max() - 0.1].groupby(
        "contender", sort=False
    ):
        rows = rows.sort_values("budget (s)")
        axes.plot(rows["mean seconds"], rows["G-mean"], "o-" if rows["budget (s)"].any() else "s", label=name)
    axes.set(xscale="log", xlabel="seconds on one core, final fit included", ylabel="mean held-out G-mean")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(file, dpi=110)
