"""A table's usable columns as arrays, before anything is fitted to them."""

from dataclasses import dataclass
from typing import Self

from autoimb.arrays import Floats, Ints, Mask


@dataclass(frozen=True)
class Features:
    numbers: Floats
    """Rows by numeric columns, with NaN for a missing cell."""
    codes: Ints
    """Rows by categorical columns: an index into the column's categories, or -1 for an unseen one."""

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, rows: Ints | Mask | slice) -> Self:
        return type(self)(self.numbers[rows], self.codes[rows])
