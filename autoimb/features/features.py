"""From a fold's typed rows to the columns that models learn from. Only its training rows have a say."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations, pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from autoimb.arrays import Floats, Ints, within_class
from autoimb.features.ageing import held_ranges, passing_columns, recurring_parts, rising_columns
from autoimb.features.clustering import SURE, Clustering
from autoimb.features.codes import COUNTED, Code
from autoimb.features.columns import Columns
from autoimb.features.dates import PARTS, date_parts
from autoimb.features.ratios import ratio, telling_ratios
from autoimb.features.text import PlainWords, Terms, fit_text_scores
from autoimb.features.words import counted, lengths
from autoimb.folds.inner import inner_folds
from autoimb.folds.relation import Relation
from autoimb.schema.rows import Rows
from autoimb.scoring.metrics import one_against_rest

_RATE_PERIODS, _TEXT_PERIODS = 16, 5
"""In time order, how finely the past is cut. The texts need a fit for each cut."""
_RATED = 8
"""A column with more levels than these gets their rates."""
_ALL_GAPS = 6
"""With more date columns, only neighbours are subtracted."""


@dataclass(frozen=True, eq=False)
class Features:
    parts: list[int] = field(default_factory=list)
    """The `date_parts` that vary, and that later rows will repeat."""
    gaps: list[list[int]] = field(default_factory=list)
    """Pairs of dates."""
    ratios: list[list[int]] = field(default_factory=list)
    """Pairs of numbers."""
    codes: list[Code] = field(default_factory=list)
    terms: Terms | PlainWords | None = None
    coefficients: Floats | None = None
    """Terms by score columns."""
    limits: Floats | None = None
    """Two lines: the least and the most of each of the `Columns.numbers`. Dates, their parts, counts and
    lengths are held to the training rows' range, or a linear model would carry a chance slope into the
    future and give a new shop a wild score."""
    sketch: Floats | None = None
    """Of the training rows' `Columns`. A row's reasons are measured against it."""
    ignored: list[int] = field(default_factory=list)
    """The `Rows.columns`, and after them the texts, that it does without."""
    passing: list[int] = field(default_factory=list)
    """The `Rows.columns` whose values come and go with time. A model knows them only by their rates."""

    def transform(self, rows: Rows, learnt: list[Floats] | None = None) -> Columns:
        """The training rows bring what was `learnt` without them."""
        training = learnt is not None
        rows = rows.without(self.ignored)
        parts = date_parts(rows.dates)
        empty = np.empty((len(rows), 0))
        sources = _sources(rows, parts)
        levels = [(code, code.levels(sources)) for code in self.codes]
        if learnt is None:
            learnt = [code.lifts[at] * (at[:, None] >= 0) for code, at in levels]
        numbers = [
            *parts[:, self.parts].T,
            # In whole seconds, lest scaling blow up the rounding errors in a gap that never varies.
            *(np.rint((rows.dates[:, a] - rows.dates[:, b]) * 86400) / 86400 for a, b in self.gaps),
            *(ratio(rows.numbers[:, a], rows.numbers[:, b]) for a, b in self.ratios),
            # A training row counts the other rows with its value, as a new row does.
            *(np.log1p((c.counts[at] - training) * (at >= 0)) for c, at in levels if c.is_counted),
        ]
        if self.coefficients is not None:
            rows = counted(rows)
            numbers += list(np.log1p(lengths(rows.words)).T)
        words = self.terms.transform(rows) if self.terms else sparse.csr_array(empty)
        if self.coefficients is not None and not training:
            learnt.append(words @ self.coefficients)
        plain = _plain(rows)
        coded = [
            at if set(code.columns).isdisjoint(self.passing) else np.zeros_like(at)
            for code, at in levels
            if code.columns not in plain
        ]
        whole = np.column_stack([rows.quantities, *numbers]) if numbers else rows.quantities
        return Columns(
            whole if self.limits is None else whole.clip(*self.limits),
            np.hstack([empty, *learnt]),
            rows.without(self.passing).categories,
            np.column_stack([empty.astype(int), *coded]),
            words,
        )

    def origins(self, rows: Rows) -> list[tuple[int, ...]]:
        """Per slot of what `transform` gives, the columns that it comes from: `Rows.columns`, then texts."""
        dates, own = rows.numbers.shape[1], len(rows.columns)
        quantities, texts = own - rows.categories.shape[1], range(own, own + rows.texts.shape[1])
        scores = 0 if self.coefficients is None else self.coefficients.shape[1]

        def of(code: Code) -> tuple[int, ...]:
            return tuple(sorted({i if i < own else dates + (i - own) // len(PARTS) for i in code.columns}))

        return [
            *((i,) for i in range(quantities)),
            *((dates + part // len(PARTS),) for part in self.parts),
            *((dates + a, dates + b) for a, b in self.gaps),
            *map(tuple, self.ratios),
            *(of(code) for code in self.codes if code.is_counted),
            *((i,) for i in texts if scores),
            *(of(code) for code in self.codes for _ in code.lifts.T),
            *[tuple(texts)] * scores,
            *((i,) for i in range(quantities, own)),
            *(of(code) for code in self.codes if code.columns not in _plain(rows)),
        ]


def fit_features(
    rows: Rows,
    y: Ints,
    relation: Relation,
    seed: int,
    *,
    measures: Collection[int] = (),
    ignored: Sequence[int] = (),
    with_ratios: bool = True,
) -> tuple[Features, Columns]:
    """The features, and the training rows' columns. `measures` are numeric columns that are never codes."""
    clustering = Clustering.of(y, relation)
    ignored = [*ignored, *_scattered_noise(rows, clustering)]
    rising = rising_columns(rows.without(ignored).quantities, relation)
    rows = counted(rows.without(ignored))
    truth = one_against_rest(y, 1 if y.max() == 1 else y.max() + 1)
    # Weights that differ between the classes would only shift every rate alike.
    weight = within_class(y, rows.weight)

    parts = date_parts(rows.dates)
    useful = _useful_parts(rows, parts, rising, relation)
    sources = _sources(rows, np.where(np.isin(np.arange(parts.shape[1]), useful), parts, 0))
    inner = inner_folds(y, relation, seed, _RATE_PERIODS)
    codes = []
    learnt = []
    for columns in _coded(rows, sources, measures, clustering):
        code, lifts = Code.fit(columns, sources, truth, inner, weight)
        codes.append(code if relation.time is None else replace(code, counts=code.counts[:0]))
        learnt.append(lifts)

    terms = coefficients = None
    if rows.words is not None:
        terms = Terms.fit(rows.words)
        inner = inner_folds(y, relation, seed, _TEXT_PERIODS)
        coefficients, scores = fit_text_scores(terms.transform(rows), truth, inner, weight)
        learnt.append(scores)

    dates = range(rows.dates.shape[1])
    gaps = combinations(dates, 2) if len(dates) <= _ALL_GAPS else pairwise(dates)
    features = Features(
        parts=useful,
        gaps=[list(pair) for pair in gaps],
        ratios=telling_ratios(rows.without(rising).numbers, clustering.rare) if with_ratios else [],
        codes=codes,
        terms=terms,
        coefficients=coefficients,
        ignored=ignored,
        passing=[rows.quantities.shape[1] + column for column in passing_columns(rows.categories, relation)],
    )
    made = features.transform(rows, learnt)
    limits = _limits(features, rows, made)
    if rising:
        limits[:, rising] = held_ranges(made, rising, clustering.rare, relation)
    if np.isfinite(limits).any():
        features = replace(features, limits=limits)
        made = replace(made, numbers=made.numbers.clip(*limits))
    return replace(features, sketch=made.sketch(y == 0)), made


def _scattered_noise(rows: Rows, clustering: Clustering) -> list[int]:
    """The categorical columns whose values seldom repeat, and tell nothing when they do.

    Their rates and counts would be nearly constant. Scaling would blow those up, and the few validation rows
    with a known value could not show the harm.
    """
    found = []
    for column, codes in enumerate(rows.categories.T, rows.numbers.shape[1] + rows.dates.shape[1]):
        if codes.max() < COUNTED:
            continue
        level = pd.factorize(codes)[0]
        repeats = np.bincount(level)[level] > 1
        if repeats.mean() < 0.5 and max(clustering.among(level), clustering.between(repeats)) < SURE:
            found.append(column)
    return found


def _useful_parts(rows: Rows, parts: Floats, rising: Collection[int], relation: Relation) -> list[int]:
    useful = np.fmax.reduce(parts) > np.fmin.reduce(parts)
    for date, days in enumerate(rows.dates.T):
        if rows.numbers.shape[1] + date in rising:
            useful[date * len(PARTS) : (date + 1) * len(PARTS)] &= recurring_parts(days, relation)
    return np.flatnonzero(useful).tolist()


def _limits(features: Features, rows: Rows, columns: Columns) -> Floats:
    dated = rows.quantities.shape[1] + len(features.parts)
    counts = dated + len(features.gaps) + len(features.ratios)
    held = [*range(rows.numbers.shape[1], dated), *range(counts, columns.numbers.shape[1])]
    limits = np.outer([-np.inf, np.inf], np.ones(columns.numbers.shape[1]))
    limits[:, held] = np.fmin.reduce(columns.numbers[:, held]), np.fmax.reduce(columns.numbers[:, held])
    return limits


def _plain(rows: Rows) -> list[list[int]]:
    """The `columns` of the codes that are plain categories."""
    own = len(rows.columns)
    return [[i] for i in range(own - rows.categories.shape[1], own)]


def _sources(rows: Rows, parts: Floats) -> list[Any]:
    """What a code's `columns` count: the `Rows.columns`, and after them the whole parts of the dates."""
    return [*rows.columns, *np.floor(parts).T]


def _coded(
    rows: Rows, sources: list[Any], measures: Collection[int], clustering: Clustering
) -> list[list[int]]:
    numbers, own = rows.numbers.shape[1], len(rows.columns)
    named = [i for i in range(numbers) if i not in measures and clustering.is_code(sources[i])]
    named += range(numbers + rows.dates.shape[1], len(sources))
    levels = {i: pd.factorize(sources[i], use_na_sentinel=False)[0] for i in named}
    rated = (
        i for i in named if (levels[i].max() >= _RATED if i < own else clustering.among(levels[i]) > SURE)
    )
    return [*([i] for i in rated), *clustering.pairs(levels)]
