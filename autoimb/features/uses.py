"""What a model makes of each column, in words."""

from collections import Counter
from collections.abc import Sequence

from autoimb.features.directions import direction_of
from autoimb.features.features import Features
from autoimb.schema.constraints import Constraints
from autoimb.schema.schema import Schema

_KINDS = {"numbers": "number", "dates": "date", "categories": "category", "texts": "text"}
_HISTORY = "history"


def column_uses(schema: Schema, folds: Sequence[Features], constraints: Constraints) -> dict[str, str]:
    """In the table's order. Folds may decide differently, so it says what most of them do."""
    votes = Counter(pair for features in folds for pair in _uses(features, constraints))
    usual: dict[str, list[str]] = {}
    for (column, use), count in votes.items():
        if count > len(folds) / 2:
            usual.setdefault(column, []).append(use)
    remarks = {column: remark for features in folds for column, remark in features.remarks.items()}

    found = {}
    for column in schema.columns:
        if column in usual:
            further = ", ".join(filter(None, usual[column]))
            # A plugin's block may use the past of a column that is no feature.
            if usual[column] == [_HISTORY] or column not in schema.names.places:
                found[column] = "only in history"
                continue
            kind = _KINDS[schema.names.places[column][0]]
            found[column] = f"{kind} ({further})" if further else kind
        elif column in remarks:
            found[column] = f"not used, since {remarks[column]}"
        elif column in schema.names.places:
            found[column] = "not used"
    return found


def _uses(features: Features, constraints: Constraints) -> list[tuple[str, str]]:
    """Each different pair of a column and a use. An output that is held to one value is no use."""
    outputs = [*features.outputs, *(terms.output for terms in features.terms)]
    pairs = (
        (column, output.name if output.use is None else output.use)
        for output in outputs
        if output.low != output.high and direction_of(output, constraints) is not None
        for column in output.sources
    )
    return list(dict.fromkeys(pairs))
