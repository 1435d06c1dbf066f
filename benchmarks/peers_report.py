"""The tables and the plot of peers.py."""

import pandas as pd
from fit import MEASURES
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator

HINDSIGHT = "The best peer on each table"


def write_report(scores, out):
    """Only the outer folds that every contender has finished count."""
    scores = scores.assign(
        label=[f"{n}, {b:g} s" if b else n for n, b in zip(scores["name"], scores["budget"], strict=True)]
    )
    scores = scores[
        scores.groupby(["table", "seed", "fold"])["label"].transform("size") == scores["label"].nunique()
    ]
    summary = pd.DataFrame(_summary(group) for _, group in scores.groupby("label"))
    by_table = {measure: scores.pivot_table(measure, "table", "label") for measure in MEASURES}
    peers = sorted(set(scores["label"][~scores["name"].str.startswith("autoimb")]))
    best = {label: by_table[measure][peers].max(axis=1).mean() for measure, label in MEASURES.items()}
    shown = pd.concat([summary, pd.DataFrame([{"contender": HINDSIGHT, **best}] if peers else [])])
    parts = [markdown(shown.drop(columns=["name", "budget"]).sort_values("G-mean", ascending=False).round(4))]
    parts += [
        f"{MEASURES[name]}:\n\n{markdown(table.round(3).reset_index())}" for name, table in by_table.items()
    ]
    claimants = scores.dropna(subset="claimed_g_mean") if "claimed_g_mean" in scores else scores.iloc[:0]
    if len(claimants):
        claims = pd.DataFrame(_claims(group) for _, group in claimants.groupby("label"))
        parts.insert(1, f"Claims against held-out scores:\n\n{markdown(claims.round(4))}")
    if "low_g_mean" in scores:
        for label, group in scores.dropna(subset="low_g_mean").groupby("label"):
            parts.append(f"{label}, claimed (interval) → held-out:\n\n{markdown(_claims_by_table(group))}")
    (out / "table.md").write_text(text := "\n\n".join(parts) + "\n")
    _plot(summary, out / "quality-time.png")
    return text


def _summary(group):
    return {
        "contender": group["label"].iloc[0],
        **group[["name", "budget"]].iloc[0],
        "folds": len(group),
        **{label: group[measure].mean() for measure, label in MEASURES.items()},
        "median trials": group["trials"].median(),
        "CPU seconds": round(group["seconds"].mean(), 1),
    }


def _claims(group):
    """How far one contender's claims were off, and on how many outer folds its intervals held."""
    row = {"contender": group["label"].iloc[0]}
    for measure, label in MEASURES.items():
        if f"claimed_{measure}" in group:
            row[f"{label}, claimed − held-out"] = (group[f"claimed_{measure}"] - group[measure]).mean()
        if f"low_{measure}" in group and (intervals := group[f"low_{measure}"].count()):
            covered = group[measure].between(group[f"low_{measure}"], group[f"high_{measure}"])
            row[f"{label}, covered"] = f"{covered.sum()} of {intervals}"
    return row


def _claims_by_table(group):
    """Means over each table's outer folds."""
    means = group.groupby("table").mean(numeric_only=True)
    cells = {}
    for measure, label in MEASURES.items():
        figures = means[[f"claimed_{measure}", f"low_{measure}", f"high_{measure}", measure]].to_numpy()
        cells[label] = [
            f"{value:.3f} ({low:.3f}–{high:.3f}) → {held_out:.3f}" for value, low, high, held_out in figures
        ]
    return pd.DataFrame(cells, index=means.index).reset_index()


def markdown(frame):
    cells = frame.map(_text)
    return "\n".join(
        f"| {' | '.join(row)} |" for row in [frame.columns, ["---"] * frame.shape[1], *cells.to_numpy()]
    )


def _text(cell):
    if isinstance(cell, str):
        return cell
    return "" if pd.isna(cell) else f"{cell:g}"


def _plot(summary, file):
    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    # A contender that ignores the rare class would flatten the rest.
    for name, rows in summary[summary["G-mean"] > summary["G-mean"].max() - 0.1].groupby("name", sort=False):
        rows = rows.sort_values("budget")
        axes.plot(rows["CPU seconds"], rows["G-mean"], "o-" if rows["budget"].any() else "s", label=name)
    axes.set(
        xscale="log", xlabel="mean seconds on one core, final fit included", ylabel="mean held-out G-mean"
    )
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter("")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", frameon=False)
    figure.savefig(file, dpi=110)
