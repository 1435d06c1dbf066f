"""What a model makes of each column, in words."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from autoimb.features.dates import PARTS
from autoimb.features.features import Features
from autoimb.schema.schema import Schema

_FOLLOWS_TIME = "not used, since it only follows the time"


def column_uses(schema: Schema, folds: Sequence[Features]) -> dict[str, str]:
    """In the table's order. Folds may decide differently, so it says what most of them do."""
    votes = Counter(use for features in folds for use in _uses(features))
    usual = {use for use, count in votes.items() if count > len(folds) / 2}
    found = dict.fromkeys(schema.texts, "text")
    for i, name in enumerate(schema.numeric):
        found[name] = "number"
        if ("code", i) in usual:
            found[name] += " and code"
        if ("ratio", i) in usual:
            found[name] += ", also in ratios"
        if ("held", i) in usual:
            found[name] = "code" if ("code", i) in usual else _FOLLOWS_TIME
    for i, name in enumerate(schema.dates):
        parts = [part for j, part in enumerate(PARTS, i * len(PARTS)) if ("part", j) in usual]
        if len(schema.dates) > 1:
            parts.append("gaps to other dates")
        found[name] = f"date ({', '.join(parts)})" if parts else "date"
        if not parts and ("held", len(schema.numeric) + i) in usual:
            found[name] = _FOLLOWS_TIME
    for i, name in enumerate(schema.categorical, len(schema.numeric + schema.dates)):
        found[name] = "category, with the rate of each value" if ("code", i) in usual else "category"
        if ("passing", i) in usual and ("code", i) not in usual:
            found[name] = _FOLLOWS_TIME
        if ("ignored", i) in usual:
            found[name] = "not used, since its values seldom repeat and tell nothing"
    return {name: found[name] for name in schema.columns if name in found}


def _uses(features: Features) -> set[tuple[str, int]]:
    held = (
        [] if features.limits is None else np.flatnonzero(features.limits[0] == features.limits[1]).tolist()
    )
    return {
        *(("code", i) for code in features.codes for i in code.columns),
        *(("ratio", i) for pair in features.ratios for i in pair),
        *(("part", i) for i in features.parts),
        *(("held", i) for i in held),
        *(("passing", i) for i in features.passing),
        *(("ignored", i) for i in features.ignored),
    }
