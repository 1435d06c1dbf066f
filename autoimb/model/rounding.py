"""The numbers in reasons, without the digits that tell a reader nothing."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats
from autoimb.read.numbers import matches

DIGITS = 4
CODE_DIGITS = 6
"""For a number that may name something, as the diagnosis 250.83 does."""
_BARE_NUMBER = r"^[-+]?\d*[.,]?\d+([eE][-+]?\d+)?$"
_MOST_LOG_ODDS = 30.0


def rounded_cells(cells: pa.Array, values: Floats, digits: int) -> pa.Array:
    """Long fractions get so many significant digits, but keep their whole part and their decimal mark.

    `values` are the cells as numbers. A whole number may be a year or an ID, and a cell with a unit was
    written for people, so both stay as they are.
    """
    is_long = (values % 1 > 0) & (pc.utf8_length(cells).to_numpy() > digits + 1)
    is_long[is_long] = matches(cells.filter(is_long), _BARE_NUMBER)
    large = 10 ** (digits - 1)
    each = (
        f"{value:.{digits}g}" if abs(value) < large else f"{value:.0f}" for value in values[is_long].tolist()
    )
    texts = pa.array(each, pa.string())
    has_comma = pc.match_substring(cells.filter(is_long), ",")
    texts = pc.if_else(has_comma, pc.replace_substring(texts, ".", ","), texts)
    return pc.replace_with_mask(cells, is_long, texts)


def odds_factors(parts: Floats) -> Floats:
    """From log-odds that are not negative. Two digits are as many as such an estimate has."""
    factors = np.exp(np.minimum(parts, _MOST_LOG_ODDS))
    unit = 10 ** np.floor(np.log10(factors))
    return np.asarray(np.rint(10 * factors / unit) * unit / 10)
