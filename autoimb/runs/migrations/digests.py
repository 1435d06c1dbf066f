"""Recognising the table of a run from another release, which may have guessed its columns differently."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

from autoimb.errors import InputError
from autoimb.runs.records import Data
from autoimb.schema.dataset import Dataset


def is_same_table(data: Data, reread: Callable[..., Dataset]) -> bool:
    """Whether the table has the stored digest once its columns are given the roles that they had then."""
    for roles in _possible_roles(data):
        with suppress(InputError):
            if reread(**roles).digest == data.digest:
                return True
    return False


def _possible_roles(data: Data) -> Iterator[dict[str, Any]]:
    """Changes to `Roles`. The record does not say exactly what went into the digest, so there are several."""
    free_text = [name for name, reason in data.dropped.items() if reason == "free text"]
    found_groups = [name for name, reason in data.dropped.items() if reason == "the group"]
    # Format 2 dropped free text, but still counted it in the digest.
    for counted_text in ([], free_text):
        roles = {
            "numeric": data.numeric,
            "categorical": data.categorical,
            "text": data.text + counted_text,
            "drop": [name for name in data.dropped if name not in counted_text],
            "scored": False,
        }
        yield roles
        for group in found_groups:
            yield roles | {"group": group}
