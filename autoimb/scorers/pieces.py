"""A sparse matrix that has not been put together, which saves most of the time of scoring with it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from autoimb.arrays import Floats, Ints


@dataclass(frozen=True)
class Pieces:
    """From left to right."""

    dense: Floats
    one_hot: list[tuple[Ints, int]]
    """Per block: each row's column in it, or -1, and its width."""
    words: Any

    def __matmul__(self, vector: Floats) -> Floats:
        start = self.dense.shape[1]
        total = self.dense @ vector[:start]
        for place, width in self.one_hot:
            total += vector[start + place] * (place >= 0)
            start += width
        return np.asarray(total + self.words @ vector[start:] if start < len(vector) else total)

    def joined(self) -> Any:
        # A -1 picks the last row, which is empty.
        hot = (sparse.eye_array(width + 1, width, format="csr")[place] for place, width in self.one_hot)
        return sparse.hstack([sparse.csr_array(self.dense), *hot, self.words], "csr")
