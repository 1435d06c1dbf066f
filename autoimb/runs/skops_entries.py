"""What skops stores of plugins' classifiers, rewritten so that equal classifiers give equal bytes.

skops names each object and each array by its address in memory, and writes a set in the order of its hashes.
"""

import hashlib
import io
import json
from pathlib import PurePath
from typing import Any
from zipfile import ZipFile

FOREIGN = "foreign"
"""The key under which the stored dict has the classifiers."""
_SCHEMA = "schema.json"
_WITH_IDENTITY = ("ObjectNode", "ListNode", "DictNode")
"""What a classifier refers to twice is loaded as one object, if it is of these kinds. Whether equal texts
and numbers are one object is chance, and so is all that two classifiers share: a worker sends copies."""


def skops_entries(classifiers: list[Any]) -> dict[str, bytes]:
    """By name, the entries of a zip archive that skops can load."""
    import skops.io

    with ZipFile(io.BytesIO(skops.io.dumps({FOREIGN: classifiers}))) as archive:
        schema = json.loads(archive.read(_SCHEMA))
        rewriter = _Rewriter(archive)
        nodes = schema["content"][FOREIGN].pop("content")
        schema = rewriter.rewritten(schema, owner=-1)
        schema["content"][FOREIGN]["content"] = [
            rewriter.rewritten(node, owner) for owner, node in enumerate(nodes)
        ]
    return {_SCHEMA: json.dumps(schema).encode(), **rewriter.files}


class _Rewriter:
    """Numbers the objects in the order in which it meets them, and names each file by its content."""

    def __init__(self, archive: ZipFile) -> None:
        self.files: dict[str, bytes] = {}
        self._archive = archive
        self._numbers: dict[tuple[int, int], int] = {}

    def rewritten(self, state: Any, owner: int) -> Any:
        """`owner` is the number of the classifier that the state belongs to."""
        if isinstance(state, list):
            return [self.rewritten(item, owner) for item in state]
        if not isinstance(state, dict):
            return state
        if isinstance(state.get("__loader__"), str):
            state = self._renamed(state, owner)
        return {key: self.rewritten(item, owner) for key, item in state.items()}

    def _renamed(self, node: dict[str, Any], owner: int) -> dict[str, Any]:
        node = dict(node)
        address = node.pop("__id__", None)
        if address and node["__loader__"] in _WITH_IDENTITY:
            # From 1, since skops takes a 0 for no number.
            node["__id__"] = self._numbers.setdefault((owner, address), len(self._numbers) + 1)
        if node["__loader__"] == "SetNode":
            node["content"] = sorted(node["content"], key=self._by_value)
        if "file" in node:
            content = self._archive.read(node["file"])
            node["file"] = hashlib.sha256(content).hexdigest() + PurePath(node["file"]).suffix
            self.files[node["file"]] = content
        return node

    def _by_value(self, node: dict[str, Any]) -> str:
        return json.dumps(_Rewriter(self._archive).rewritten(node, owner=0))
