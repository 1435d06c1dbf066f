"""Whether new rows are clearly unlike those that a model learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from autoimb.arrays import Floats, Ints
from autoimb.drift.profile import EMPTY, NEW, STEPS, Profile, among_filled
from autoimb.drift.stability import bin_shares, psi
from autoimb.read.spelling import listed, shown
from autoimb.schema.ranges import number
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.metrics import divide

_FALSE_ALARMS = 1e-3
"""About the most often that rows like the training rows would raise a warning."""
_LEAST_MOVE = 0.15
"""A smaller change in where the values lie is not mentioned, however sure. It is about 0.4 deviations."""
_LEAST_MORE_EMPTY = 0.2
"""Likewise for the share of empty cells."""
_LEAST_MORE_NEW = 0.1
"""Likewise for the share of unseen categories or unusual words."""
_ROWS_PER_PART = 5000
"""The most rows of a part that are looked at."""
_MOST_NAMED = 8
"""The columns that get a sentence of their own."""


@dataclass
class Watch:
    """Takes a file part by part with `add`, and then gives its `warnings` and its `stability`."""

    schema: Schema
    profile: Profile | None
    expected_flagged: tuple[float, float] | None
    """The smallest and the largest share of flagged rows that the run expects."""
    _rows: int = 0
    _looked_at: int = 0
    _judged: int = 0
    _flagged: int = 0
    _sums: Any = 0.0
    """Columns by shares of all cells, each times the number of rows."""

    def add(self, rows: Rows, classes: Ints) -> None:
        self._rows += len(rows)
        # Where history has a hole, the user is told so, and another share of flagged rows is to be expected.
        usual = classes if rows.past is None else classes[~rows.past.has_hole]
        self._judged += len(usual)
        self._flagged += int(np.count_nonzero(usual))
        if self.profile and len(rows):
            sample = rows[np.random.default_rng(0).permutation(len(rows))[:_ROWS_PER_PART]]
            shares = self.profile.shares_of(self.schema, sample, sample.weight)
            # Only shares of all cells can be added up over parts.
            shares[:, :STEPS] *= 1 - shares[:, [EMPTY]]
            self._sums = self._sums + shares * len(rows)
            self._looked_at += len(sample)

    def warnings(self) -> list[str]:
        changes = self._changes(self.profile) if self.profile and self._rows else {}
        sentences = [f"Column {name} {change}." for name, change in changes.items()]
        if len(changes) > _MOST_NAMED + 1:
            others = listed(list(changes)[_MOST_NAMED:], _MOST_NAMED)
            sentences[_MOST_NAMED:] = [f"These columns have changed too: {others}."]
        return [*sentences, *self._flag_warnings()]

    def stability(self) -> dict[str, float]:
        """Each column's PSI, the largest first."""
        if not (self.profile and self._rows):
            return {}
        names = self.schema.names.all
        has_cuts = ~np.isin(names, self.schema.categorical)
        now = bin_shares(among_filled(self._sums / self._rows), has_cuts)
        # New rows may be like the training rows as they stood, or as weighted.
        by_column = psi(now, bin_shares(self.profile.shares, has_cuts)).min(axis=0)
        return {names[i]: float(by_column[i]) for i in np.argsort(-by_column, kind="stable")}

    def bound_to_move(self) -> list[str]:
        if not self.profile:
            return []
        return [name for i, name in enumerate(self.schema.names.all) if i not in self.profile.steady]

    def _flag_warnings(self) -> Iterator[str]:
        if not self._judged or self.expected_flagged is None:
            return
        least, most = self.expected_flagged
        share = self._flagged / self._judged
        cases = self._judged / (self.profile.rows_per_case if self.profile else 1)

        def is_sure(expected: float) -> bool:
            return bool(_surprise(share, expected, floor=1e-4) * cases > -np.log(_FALSE_ALARMS))

        at_twice_the_odds = 2 * most / (1 + most)
        at_half_the_odds = least / (2 - least)
        if share > at_twice_the_odds and is_sure(most):
            yield f"Far more rows are flagged than expected: {share:.1%}, against at most {most:.1%}."
        if share < at_half_the_odds and is_sure(least):
            yield f"Far fewer rows are flagged than expected: {share:.1%}, against at least {least:.1%}."

    def _changes(self, profile: Profile) -> dict[str, str]:
        """By the name of a column as it is shown, the end of a sentence on how it has changed."""
        schema = self.schema
        now = among_filled(self._sums / self._rows)
        cases_now = min(self._looked_at, self._rows / profile.rows_per_case)
        # Every share is a test of its own, so the chance of a false alarm is split among them (Bonferroni).
        least_surprise = -np.log(_FALSE_ALARMS / 4 / now.size)
        cuts = dict(zip(schema.numeric + schema.dates + schema.texts, profile.cuts, strict=True))
        stability = self.stability()
        changes = {}
        for i, name in enumerate(schema.names.all):
            column = _ColumnShares(
                now=now[i],
                was=profile.shares[:, i],
                cases=np.array([cases_now, profile.cases]),
                least_surprise=least_surprise,
            )
            is_text = name in schema.texts
            change = column.more_empty()
            if not change and i in profile.steady:
                change = column.moved(cuts[name], is_text) if name in cuts else column.other_categories()
            if not change and is_text:
                change = column.other_words()
            if change:
                index = "PSI of its length" if is_text else "PSI"
                changes[shown(name)] = f"{change} ({index} {stability[name]:.2f})"
        return changes


@dataclass(frozen=True, kw_only=True)
class _ColumnShares:
    """One column's shares, as a `Profile` has them. A public method gives the end of a sentence, or None."""

    now: Floats
    was: Floats
    """Two lines: of the training rows as they stood, and as weighted. The sentences quote the first."""
    cases: Floats
    """Now, and in training."""
    least_surprise: float
    """What makes a change sure."""

    def more_empty(self) -> str | None:
        now = self.now[EMPTY]
        was = self.was[:, EMPTY]
        # A column that was mostly empty already has less room to change.
        least = min(_LEAST_MORE_EMPTY, 0.9 * (1 - was[0]))
        if self._change(now, was, least, self.cases) <= 0:
            return None
        return f"is empty in {now:.0%} of the rows, against {was[0]:.0%} in training"

    def other_categories(self) -> str | None:
        now = self.now[NEW]
        was = self.was[:, NEW]
        if self._has_more_new(now, was, self.cases):
            return f"has unseen categories in {now:.0%} of the rows, where about {was[0]:.0%} was expected"
        now = _with_running_sums(self.now[:STEPS])
        was = _with_running_sums(self.was[:, :STEPS])
        moved = np.abs(self._change(now, was, _LEAST_MOVE, self._filled_cases)).max()
        if not moved:
            return None
        return f"has moved: at least {moved:.0%} of the rows are in other categories"

    def other_words(self) -> str | None:
        now = divide(self.now[NEW], 1 - self.now[EMPTY])
        was = divide(self.was[:, NEW], 1 - self.was[:, EMPTY])
        if not self._has_more_new(now, was, self._filled_cases):
            return None
        return f"has other words: {now:.0%} were rare or unseen in training, where {was[0]:.0%} was expected"

    def moved(self, cuts: Floats, is_text: bool) -> str | None:
        moves = self._change(self.now[:STEPS], self.was[:, :STEPS], _LEAST_MOVE, self._filled_cases)
        if not moves.any():
            return None
        step = np.abs(moves).argmax()
        above = f"longer than {cuts[step]:.0f} letters" if is_text else f"above {number(cuts[step])}"
        # Rounding can leave a share just below 0, which would be shown as -0%.
        now = abs(1 - self.now[step])
        was = abs(1 - self.was[0, step])
        return f"has moved: {now:.0%} of its values are {above}, against {was:.0%} in training"

    @property
    def _filled_cases(self) -> Floats:
        return np.asarray(self.cases * [1 - self.now[EMPTY], 1 - self.was[0, EMPTY]])

    def _has_more_new(self, now: Floats, was: Floats, cases: Floats) -> bool:
        # A later table has more new values than a row held out of the same one.
        allowed = np.minimum(1.5 * was, 0.5 + was / 2)
        return bool(self._change(now, allowed, _LEAST_MORE_NEW, cases) > 0)

    def _change(self, now: Floats, was: Floats, least: float, cases: Floats) -> Floats:
        """Zero unless it is large and sure, against the weighted and the unweighted rows alike."""
        # Both shares are noisy, so their difference is as sure as one share of so many cases.
        joint_cases = 1 / np.sum(1 / np.maximum(cases, 1e-9))
        large = np.abs(now - was) > least
        sure = joint_cases * _surprise(now, was, floor=0.01) > self.least_surprise
        return np.where((large & sure).all(axis=0), now - was[0], 0.0)


def _with_running_sums(shares: Floats) -> Floats:
    """So that a move shows which is spread over several categories, and is small in each."""
    return np.concatenate([shares, shares.cumsum(axis=-1)], axis=-1)


def _surprise(seen: Any, usual: Any, floor: float) -> Floats:
    """Per case: minus the log of a bound on the chance of seeing such a share (Chernoff)."""
    seen = np.clip(seen, 0, 1)
    usual = np.clip(usual, floor, 1 - floor)
    return np.asarray(rel_entr(seen, usual) + rel_entr(1 - seen, 1 - usual))
