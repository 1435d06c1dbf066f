"""Methods that remove rows where the classes overlap, alone or after SMOTE."""

from functools import partial

import numpy as np
from numpy.random import Generator

from autoimb.arrays import Floats, Ints, Mask
from autoimb.methods.rows import CACHED_ROWS, UNCACHED_ROWS, K, Rows, by_class, without
from autoimb.methods.smote import smote
from autoimb.nearest import neighbors
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import RATIO, Choice, Int, Space

_BATISTA = "Batista, Prati and Monard 2004"
_SAMPLE = 1000


def enn(X: Floats, y: Ints, rng: Generator, *, k: int, rule: str) -> Rows:
    """Removes the majority rows that their neighbours outvote."""
    minority, majority = by_class(y)
    if len(y) > CACHED_ROWS and (step := len(majority) // (3 * len(minority) + _SAMPLE)) > 2:
        # More of the majority can only help a row, so one that holds its own in a sample of it is safe.
        near = neighbors(X, k, of=majority, among=np.r_[minority, majority[::step]])[1]
        majority = majority[_outvoted(y[near] == 1, rule)]
    return _edit(X, y, majority, k, rule)


def repeated_enn(X: Floats, y: Ints, rng: Generator, *, k: int, rule: str) -> Rows:
    """Repeats ENN until it removes nothing, or would leave the majority the smaller class."""
    minority, majority = by_class(y)
    kept = np.ones(len(y), dtype=bool)
    near = neighbors(X, k, of=majority)[1]
    while (outvoted := _outvoted(y[near] == 1, rule)).any() and np.sum(~outvoted) >= len(minority):
        kept[majority[outvoted]] = False
        majority = majority[~outvoted]
        near = near[~outvoted, : kept.sum() - 1]
        stale = ~kept[near].all(axis=1)
        if stale.any():
            near[stale] = neighbors(X, k, of=majority[stale], among=kept)[1]
    return without(X, y, ~kept)


def tomek(X: Floats, y: Ints, rng: Generator) -> Rows:
    """Removes each majority row that is the mutual nearest neighbour of a minority row."""
    return without(X, y, _links(X, y, by_class(y)[0])[1])


def smote_tomek(X: Floats, y: Ints, rng: Generator, *, k: int, ratio: float, clean: str) -> Rows:
    """SMOTE, then the removal of Tomek links."""
    X, y = smote(X, y, rng, k=k, ratio=ratio)
    majority, minority = _links(X, y, by_class(y)[1])
    return without(X, y, np.r_[majority, minority] if clean == "both" else majority)


def smote_enn(X: Floats, y: Ints, rng: Generator, *, k: int, ratio: float, enn_k: int, clean: str) -> Rows:
    """SMOTE, then ENN."""
    X, y = smote(X, y, rng, k=k, ratio=ratio)
    return _edit(X, y, np.arange(len(y)) if clean == "both" else by_class(y)[1], enn_k, "most")


def _edit(X: Floats, y: Ints, rows: Ints, k: int, rule: str) -> Rows:
    near = neighbors(X, k, of=rows)[1]
    return without(X, y, rows[_outvoted(y[near] != y[rows, None], rule)])


def _outvoted(against: Mask, rule: str) -> Mask:
    return against.sum(axis=1) > (0 if rule == "any" else against.shape[1] / 2)


def _links(X: Floats, y: Ints, rows: Ints) -> tuple[Ints, Ints]:
    """Those of one class's `rows` that are in a Tomek link, and their partners."""
    partners = neighbors(X, 1, of=rows)[1][:, 0]
    across = y[partners] != y[rows]
    rows, partners = rows[across], partners[across]
    mutual = neighbors(X, 1, of=partners)[1][:, 0] == rows
    return rows[mutual], partners[mutual]


@hookimpl
def autoimb_methods() -> list[Method]:
    voters = Int(1, 15, default=3, below="n_rows")
    editing: Space = {"k": voters, "rule": Choice(("most", "any"), default="most")}
    clean = Choice(("majority", "both"), default="majority")
    cached = partial(Sampler, max_rows=CACHED_ROWS)
    combined = partial(Sampler, source=_BATISTA, cost=3, max_rows=UNCACHED_ROWS)
    return [
        cached("enn", enn, editing, source="Wilson 1972", cost=0.1),
        cached("repeated_enn", repeated_enn, editing, source="Tomek 1976", cost=0.3),
        cached("tomek", tomek, source="Tomek 1976", cost=0.1),
        combined("smote_tomek", smote_tomek, {"k": K, "ratio": RATIO, "clean": clean}),
        combined("smote_enn", smote_enn, {"k": K, "ratio": RATIO, "enn_k": voters, "clean": clean}),
    ]
