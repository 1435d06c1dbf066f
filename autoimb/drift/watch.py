"""Whether new rows are clearly unlike those that a model learnt from."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import rel_entr

from autoimb.arrays import Floats, Ints
from autoimb.drift.profile import EMPTY, NEW, STEPS, Profile
from autoimb.read.spelling import listed, shown
from autoimb.schema.ranges import number
from autoimb.schema.rows import Rows
from autoimb.schema.schema import Schema
from autoimb.scoring.metrics import divide

_FALSE_ALARMS = 1e-3
"""About the most often that rows like the training rows would raise a warning."""
_MOVED, _EMPTIED, _RENEWED = 0.15, 0.2, 0.1
"""Changes in a share that are too small to mention, however sure. The first is a shift of 0.4 deviations."""
_SAMPLE, _NAMED = 5000, 8
"""The rows of a part that are looked at, and the columns that get a sentence of their own."""


@dataclass
class Watch:
    """Is shown a file part by part."""

    schema: Schema
    profile: Profile | None
    expected_flagged: tuple[float, float] | None
    """The smallest and the largest share of flagged rows that the run expects."""
    _rows: int = 0
    _looked_at: int = 0
    _flagged: int = 0
    _sums: Any = 0.0

    def add(self, rows: Rows, classes: Ints) -> None:
        self._rows, self._flagged = self._rows + len(rows), self._flagged + int(np.count_nonzero(classes))
        if self.profile and len(rows):
            sample = rows[np.random.default_rng(0).permutation(len(rows))[:_SAMPLE]]
            shares = self.profile.shares_of(self.schema, sample, sample.weight)
            shares[:, :STEPS] *= 1 - shares[:, [EMPTY]]
            self._sums, self._looked_at = self._sums + shares * len(rows), self._looked_at + len(sample)

    def warnings(self) -> list[str]:
        found = self._columns(self.profile) if self.profile and self._rows else {}
        sentences = [f"Column {name} {what}." for name, what in found.items()]
        if len(found) > _NAMED + 1:
            sentences[_NAMED:] = [f"These columns have changed too: {listed(list(found)[_NAMED:], _NAMED)}."]
        return [*sentences, *self._flags()]

    def _flags(self) -> Iterator[str]:
        if not self._rows or self.expected_flagged is None:
            return
        least, most = self.expected_flagged
        share = self._flagged / self._rows
        cases = self._rows / (self.profile.rows_per_case if self.profile else 1)

        def is_sure(expected: float) -> bool:
            return bool(_surprise(share, expected, 1e-4) * cases > -np.log(_FALSE_ALARMS))

        # Far more is twice the odds, and far fewer is half.
        if share > 2 * most / (1 + most) and is_sure(most):
            yield f"Far more rows are flagged than expected: {share:.1%}, against at most {most:.1%}."
        if share < least / (2 - least) and is_sure(least):
            yield f"Far fewer rows are flagged than expected: {share:.1%}, against at least {least:.1%}."

    def _columns(self, profile: Profile) -> dict[str, str]:
        schema, now = self.schema, self._sums / self._rows
        now[:, :STEPS] /= np.maximum(1 - now[:, [EMPTY]], 1e-9)
        cases = min(self._looked_at, self._rows / profile.rows_per_case), profile.cases
        sure, found = -np.log(_FALSE_ALARMS / 4 / now.size), dict[str, str]()
        cuts = dict(zip(schema.numeric + schema.dates + schema.texts, profile.cuts, strict=True))
        for i, name in enumerate(schema.described + schema.texts):
            column = _Column(now[i], profile.shares[:, i], np.array(cases), sure)
            what = column.emptied()
            if not what and i in profile.steady:
                what = column.moved(cuts[name], name in schema.texts) if name in cuts else column.remixed()
            if not what and name in schema.texts:
                what = column.reworded()
            found |= {shown(name): what} if what else {}
        return found


@dataclass(frozen=True)
class _Column:
    """One column's shares, as a `Profile` has them. Each method gives the end of a sentence, or None."""

    now: Floats
    was: Floats
    cases: Floats
    """Now, and in training."""
    sure: float

    def emptied(self) -> str | None:
        now, was = self.now[EMPTY], self.was[:, EMPTY]
        if self._change(now, was, min(_EMPTIED, 0.9 * (1 - was[0])), self.cases) <= 0:
            return None
        return f"is empty in {now:.0%} of the rows, against {was[0]:.0%} in training"

    def remixed(self) -> str | None:
        now, was = self.now[NEW], self.was[:, NEW]
        if self._renewed(now, was, self.cases):
            return f"has unseen categories in {now:.0%} of the rows, where about {was[0]:.0%} was expected"
        now, was = (np.concatenate([s, s.cumsum(-1)], -1) for s in (self.now[:STEPS], self.was[:, :STEPS]))
        moved = np.abs(self._change(now, was, _MOVED, self._filled)).max()
        return f"has moved: at least {moved:.0%} of the rows are in other categories" if moved else None

    def reworded(self) -> str | None:
        now = divide(self.now[NEW], 1 - self.now[EMPTY])
        was = divide(self.was[:, NEW], 1 - self.was[:, EMPTY])
        if not self._renewed(now, was, self._filled):
            return None
        return f"has other words: {now:.0%} were rare or unseen in training, where {was[0]:.0%} was expected"

    def moved(self, cuts: Floats, is_text: bool) -> str | None:
        moves = self._change(self.now[:STEPS], self.was[:, :STEPS], _MOVED, self._filled)
        if not moves.any():
            return None
        step = np.abs(moves).argmax()
        above = f"longer than {cuts[step]:.0f} letters" if is_text else f"above {number(cuts[step])}"
        now, was = 1 - self.now[step], 1 - self.was[0, step]
        return f"has moved: {abs(now):.0%} of its values are {above}, against {abs(was):.0%} in training"

    @property
    def _filled(self) -> Floats:
        return np.asarray(self.cases * [1 - self.now[EMPTY], 1 - self.was[0, EMPTY]])

    def _renewed(self, now: Floats, was: Floats, cases: Floats) -> bool:
        # A later table has more new values than a row held out of the same one.
        return bool(self._change(now, np.minimum(1.5 * was, 0.5 + was / 2), _RENEWED, cases) > 0)

    def _change(self, now: Floats, was: Floats, least: float, cases: Floats) -> Floats:
        """Zero unless it is large and sure, against the weighted and the unweighted rows alike."""
        count = 1 / np.sum(1 / np.maximum(cases, 1e-9))
        clear = (np.abs(now - was) > least) & (count * _surprise(now, was, 0.01) > self.sure)
        return np.asarray((now - was[0]) * clear.all(axis=0))


def _surprise(seen: Any, usual: Any, floor: float) -> Floats:
    """Per case: minus the log of a bound on the chance of seeing such a share (Chernoff)."""
    seen, usual = np.clip(seen, 0, 1), np.clip(usual, floor, 1 - floor)
    return np.asarray(rel_entr(seen, usual) + rel_entr(1 - seen, 1 - usual))
