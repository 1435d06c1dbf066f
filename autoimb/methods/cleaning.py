"""Methods that remove rows where the classes overlap, alone or after SMOTE."""

from functools import partial

import numpy as np

from autoimb.arrays import Floats, Ints, Mask, Rng
from autoimb.methods.rows import CACHED_ROWS, MINORITY_K, UNCACHED_ROWS, LabelledRows, by_class, without
from autoimb.methods.smote import smote
from autoimb.nearest import neighbors
from autoimb.plugin.hooks import hookimpl
from autoimb.plugin.kinds import Method, Sampler
from autoimb.plugin.space import RATIO, Choice, Int, Space

_BATISTA = "Batista, Prati and Monard 2004"


def enn(X: Floats, y: Ints, rng: Rng, *, k: int, rule: str) -> LabelledRows:
    """Removes the majority rows that their neighbours outvote."""
    _, majority = by_class(y)
    suspects = _screened(X, y, k, rule) if len(y) > CACHED_ROWS else majority
    return without(X, y, _outvoted(X, y, suspects, k, rule))


def repeated_enn(X: Floats, y: Ints, rng: Rng, *, k: int, rule: str) -> LabelledRows:
    """Repeats ENN until it removes nothing, or would leave the majority the smaller class."""
    minority, majority = by_class(y)
    kept = np.ones(len(y), dtype=bool)
    near = neighbors(X, k, of=majority).rows
    while True:
        loses = _loses_vote(y[near] == 1, rule)
        if not loses.any() or np.sum(~loses) < len(minority):
            break
        kept[majority[loses]] = False
        majority = majority[~loses]
        near = near[~loses, : kept.sum() - 1]  # k shrinks to the rows that are left.
        # Only the rows that lost a neighbour need a new search.
        stale = ~kept[near].all(axis=1)
        if stale.any():
            near[stale] = neighbors(X, k, of=majority[stale], among=kept).rows
    return without(X, y, ~kept)


def tomek(X: Floats, y: Ints, rng: Rng) -> LabelledRows:
    """Removes each majority row that is the mutual nearest neighbour of a minority row."""
    _, linked_majority = _tomek_links(X, y, label=1)
    return without(X, y, linked_majority)


def smote_tomek(X: Floats, y: Ints, rng: Rng, *, k: int, ratio: float, clean: str) -> LabelledRows:
    """SMOTE, then the removal of Tomek links."""
    X, y = smote(X, y, rng, k=k, ratio=ratio)
    linked_majority, linked_minority = _tomek_links(X, y, label=0)
    removed = np.r_[linked_majority, linked_minority] if clean == "both" else linked_majority
    return without(X, y, removed)


def smote_enn(X: Floats, y: Ints, rng: Rng, *, k: int, ratio: float, enn_k: int, clean: str) -> LabelledRows:
    """SMOTE, then ENN."""
    X, y = smote(X, y, rng, k=k, ratio=ratio)
    _, majority = by_class(y)
    suspects = np.arange(len(y)) if clean == "both" else majority
    return without(X, y, _outvoted(X, y, suspects, enn_k, "most"))


def _outvoted(X: Floats, y: Ints, rows: Ints, k: int, rule: str, among: Ints | None = None) -> Ints:
    """Those of `rows` that lose the vote of their k nearest."""
    near = neighbors(X, k, of=rows, among=among).rows
    return rows[_loses_vote(y[near] != y[rows, None], rule)]


def _loses_vote(against: Mask, rule: str) -> Mask:
    """`against` has a line for each row, which marks its neighbours of the other class."""
    tolerated = 0 if rule == "any" else against.shape[1] / 2
    return against.sum(axis=1) > tolerated


def _screened(X: Floats, y: Ints, k: int, rule: str) -> Ints:
    """The majority rows that may be outvoted, found by a quicker search among a sample of the majority.

    More of the majority can only help a majority row, so one that wins its vote in the sample is safe.
    """
    minority, majority = by_class(y)
    sample_size = 3 * len(minority) + 1000
    step = len(majority) // sample_size
    if step <= 2:  # So large a sample would save no time.
        return majority
    return _outvoted(X, y, majority, k, rule, among=np.r_[minority, majority[::step]])


def _tomek_links(X: Floats, y: Ints, label: int) -> tuple[Ints, Ints]:
    """The rows of one class that are in a link, and their partners."""
    rows = np.flatnonzero(y == label)
    partners = neighbors(X, 1, of=rows).rows[:, 0]
    across = y[partners] != label
    rows = rows[across]
    partners = partners[across]
    mutual = neighbors(X, 1, of=partners).rows[:, 0] == rows
    return rows[mutual], partners[mutual]


@hookimpl
def autoimb_methods() -> list[Method]:
    voters = Int(1, 15, default=3, below="n_rows")
    editing: Space = {"k": voters, "rule": Choice(("most", "any"), default="most")}
    clean = Choice(("majority", "both"), default="majority")
    smote_tomek_space: Space = {"k": MINORITY_K, "ratio": RATIO, "clean": clean}
    smote_enn_space: Space = {"k": MINORITY_K, "ratio": RATIO, "enn_k": voters, "clean": clean}
    cached = partial(Sampler, max_rows=CACHED_ROWS)
    combined = partial(Sampler, source=_BATISTA, cost=3, max_rows=UNCACHED_ROWS)
    return [
        cached("enn", enn, editing, source="Wilson 1972", cost=0.1),
        cached("repeated_enn", repeated_enn, editing, source="Tomek 1976", cost=0.3),
        cached("tomek", tomek, source="Tomek 1976", cost=0.1),
        combined("smote_tomek", smote_tomek, smote_tomek_space),
        combined("smote_enn", smote_enn, smote_enn_space),
    ]
