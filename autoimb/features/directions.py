"""From constraints on the table's columns to constraints on the outputs that are made from them."""

from collections.abc import Sequence

import numpy as np

from autoimb.arrays import Ints
from autoimb.plugin.blocks import Output
from autoimb.schema.constraints import Constraints


def direction_of(output: Output, constraints: Constraints) -> int | None:
    """1 if the score may not fall as the output rises, -1 if it may not rise, and 0 if it is free.

    None if no direction would keep all its sources' constraints. A model must then do without it.
    """
    needed = set()
    for source in output.sources:
        if source in constraints:
            slope = (source in output.rises_with) - (source in output.falls_with)
            needed.add(slope * constraints[source])
    if not needed:
        return 0
    is_quantity = output.kind in ("number", "encoding")
    return needed.pop() if is_quantity and needed in ({1}, {-1}) else None


def directions_of(outputs: Sequence[Output], constraints: Constraints) -> Ints:
    """With 0 for the `unordered` ones."""
    return np.array([direction_of(output, constraints) or 0 for output in outputs], int)


def unordered(outputs: Sequence[Output], constraints: Constraints) -> list[int]:
    """The places of the outputs that a constrained model must do without."""
    return [place for place, output in enumerate(outputs) if direction_of(output, constraints) is None]
