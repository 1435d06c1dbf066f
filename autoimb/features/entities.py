"""The columns of a log whose values name somebody or something, and so are never shown."""

from collections.abc import Sequence

from autoimb.schema.identifiers import is_named_as_identifier
from autoimb.schema.naming import name_words, names_an_entity
from autoimb.schema.past import Signal, entities_of
from autoimb.schema.schema import Schema

_FEW_VALUES = 30
"""So few are kinds of things, as `mobile` is in a column `device`."""
_MANY_VALUES = 300
"""More than there are countries. They are taken for IDs whatever their column is called."""


def id_columns(schema: Schema, signals: Sequence[Signal]) -> set[str]:
    """The entities, and the model's other columns that hold IDs."""
    scopes = {signal.scope for signal in signals}
    found = entities_of(signals) | set(filter(_is_named_as_id, schema.numeric))
    for name, values in zip(schema.categorical, schema.categories, strict=True):
        is_likely = name in scopes or _is_named_as_id(name)
        if len(values) > (_FEW_VALUES if is_likely else _MANY_VALUES):
            found.add(name)
    return found


def _is_named_as_id(name: str) -> bool:
    return names_an_entity(name) or is_named_as_identifier(name_words(name))
