"""What a model makes of each column, in words."""

from collections import Counter
from collections.abc import Sequence

from autoimb.features.dates import PARTS
from autoimb.features.features import Features
from autoimb.schema.schema import Schema


def column_uses(schema: Schema, folds: Sequence[Features]) -> dict[str, str]:
    """In the table's order. Folds may decide differently, so it says what most of them do."""
    votes = Counter(use for features in folds for use in _uses(features))
    usual = {use for use, count in votes.items() if count > len(folds) / 2}
    found = dict.fromkeys(schema.texts, "text")
    for i, name in enumerate(schema.numeric):
        found[name] = (
            "number" + " and code" * (("code", i) in usual) + ", also in ratios" * (("ratio", i) in usual)
        )
    for i, name in enumerate(schema.dates):
        parts = [part for j, part in enumerate(PARTS, i * len(PARTS)) if ("part", j) in usual]
        gaps = ["gaps to other dates"] * (len(schema.dates) > 1)
        found[name] = "date" + f" ({', '.join(parts + gaps)})" * bool(parts + gaps)
    for i, name in enumerate(schema.categorical, len(schema.numeric + schema.dates)):
        found[name] = "category" + ", with the rate of each value" * (("code", i) in usual)
    return {name: found[name] for name in schema.columns if name in found}


def _uses(features: Features) -> set[tuple[str, int]]:
    return {
        *(("code", i) for code in features.codes for i in code.columns),
        *(("ratio", i) for pair in features.ratios for i in pair),
        *(("part", i) for i in features.parts),
    }
