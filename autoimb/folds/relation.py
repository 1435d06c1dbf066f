"""How new rows will stand to the rows that a model learns from. Every split follows it."""

from dataclasses import KW_ONLY, dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from autoimb.arrays import Floats, Ints
from autoimb.folds.policy import ForwardPolicy, SplitPolicy


@dataclass(frozen=True)
class Relation:
    """New rows are of other units, and later if there is a time. The arrays have a value per row."""

    units: Ints
    """A group, or a row with its copies. No unit is on both sides of a split."""
    _: KW_ONLY
    grouped: bool = False
    """Some units have rows that are more than copies of each other."""
    time: Floats | None = None
    delay: float = 0.0
    """A row's label is known this long after its time."""
    span: float = 0.0
    """The time that the whole table covers, also where these are only some of its rows."""
    forgets: bool = False
    """Old rows mislead, so a model learns only from the newest part of the table, `forward.memory`."""
    clock: Floats | None = None
    """A time that makes no difference to the splits. New rows will be later in it all the same."""
    forward: ForwardPolicy = ForwardPolicy()
    inner_folds: int = SplitPolicy.inner_folds

    @property
    def any_time(self) -> Floats | None:
        """The time, whether or not it makes a difference to the splits."""
        return self.clock if self.time is None else self.time

    def __getitem__(self, rows: Ints) -> Self:
        return replace(
            self,
            units=pd.factorize(self.units[rows])[0],
            time=None if self.time is None else self.time[rows],
            clock=None if self.clock is None else self.clock[rows],
        )


def moments(time: Floats, y: Ints, shares: Floats | float) -> Floats:
    """When these shares of the rows have passed, with every class counting alike.

    Cutting there gives each stretch some of a rare class, and does not put all cuts into one outbreak.
    """
    return np.asarray(np.quantile(time, shares, weights=1 / np.bincount(y)[y], method="inverted_cdf"))
