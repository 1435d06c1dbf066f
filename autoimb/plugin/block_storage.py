"""A fitted block as plain values and arrays, and back. Loading builds only the classes that it declares."""

from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np

from autoimb.errors import BlockError
from autoimb.plugin.blocks import Block

Stored = dict[str, Any]


def stored_fields(block: Block) -> Stored:
    """Tuples become lists. A dict or a dataclass becomes a dict of one key, which says which it was."""

    def of_record(record: Any) -> Stored:
        return {field.name: stored(getattr(record, field.name)) for field in fields(record)}

    def stored(value: Any) -> Any:
        if isinstance(value, np.generic):
            value = value.item()
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, np.ndarray) and value.dtype != object:
            return value
        if isinstance(value, list | tuple):
            return [stored(item) for item in value]
        if isinstance(value, Mapping):
            return {"dict": [[stored(key), stored(item)] for key, item in value.items()]}
        if type(value) in block.stores:
            return {type(value).__name__: _pairs(of_record(value))}
        raise BlockError(
            f"The block {block.name} holds a {type(value).__name__}, which cannot be saved; keep plain "
            "values, arrays of numbers, lists, dicts and the dataclasses in its `stores`"
        )

    return {"dict": _pairs(of_record(block))}


def block_from(kind: type[Block], stored: Stored) -> Block:
    records = {record.__name__: record for record in kind.stores}

    def built(value: Any) -> Any:
        if isinstance(value, list):
            return [built(item) for item in value]
        if not isinstance(value, dict):
            return value
        ((what, pairs),) = value.items()
        # A key that was a tuple must be one again.
        items: dict[Any, Any] = {
            tuple(key) if isinstance(key, list) else key: built(item) for key, item in pairs
        }
        return items if what == "dict" else records[what](**items)

    return kind(**built(stored))


def _pairs(by_name: Stored) -> list[list[Any]]:
    return [[name, value] for name, value in by_name.items()]
