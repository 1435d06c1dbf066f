"""The outputs that a person can read off a row: the table's own columns, and the parts of its dates."""

from typing import NamedTuple

from autoimb.blocks.dates import Dates
from autoimb.blocks.plain import Categories, Numbers
from autoimb.features.features import Features

RAW_BLOCKS = (Numbers, Dates, Categories)


class RawOutput(NamedTuple):
    column: str
    part: str | None
    """One of a date's `PARTS`, or None for the column itself."""


def raw_outputs(features: Features) -> dict[int, RawOutput]:
    """By place in `features.outputs`."""
    known: dict[tuple[str, str], RawOutput] = {}
    for block in features.blocks:
        if isinstance(block, RAW_BLOCKS):
            known |= {(name, name): RawOutput(name, None) for name in block.columns}
        if isinstance(block, Dates):
            known |= {(f"{part} of {name}", name): RawOutput(name, part) for name, part in block.parts}
    found = {}
    for place, output in enumerate(features.outputs):
        if raw := known.get((output.name, output.sources[0])):
            found[place] = raw
    return found
