"""Reading the model file of an earlier format."""

import io
import json
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from autoimb.model.model import Model
from autoimb.runs.migrations import format1, format2, format3, format4
from autoimb.runs.parts import Part, built, read_parts
from autoimb.runs.self_test import SelfTest
from autoimb.schema.rows import Names
from autoimb.scorers import fitted

RETIRED_BLOCKS = [format2.PlainWords()]
"""No search uses these any more, but a migrated model that is saved again still has them."""
_OLD_SCORERS = "autoimb.methods.stored"

Trusted = Callable[[bytes, Sequence[str]], Any]
"""Loads what skops stored, given further types to trust."""


def older_model(file: Path, about: dict[str, Any], trusted: Trusted) -> Model:
    if about["format"] == 1:
        content = trusted(_rewritten(file, format1.with_stand_ins), format1.STAND_INS)
        return format3.migrate(format1.migrate(about, content))

    steps = (format2, format3)[about["format"] - 2 :]
    lacking = dict.fromkeys(name for step in steps for name in step.LACKING) | format4.LACKING
    foreign = cache(lambda: trusted(_rewritten(file), [])["foreign"])
    names = Names()

    def build(part: Part) -> Any:
        nonlocal names
        part = lacking | part
        match part["part"]:
            case "foreign":
                return foreign()[part["number"]]
            case "Schema":
                # It comes before all features.
                schema = built(part)
                names = schema.names
                return schema
            case "Code" | "Terms" | "PlainWords":
                return part
            case "Features":
                return format4.features(part, names)
        return built(part)

    with ZipFile(file) as archive:
        model, probabilities = read_parts(archive, "model.json", build)
    for step in steps:
        model = step.migrate(model)
    return SelfTest(probabilities, []).passed(model)


def _rewritten(file: Path, change: Callable[[Any], Any] = lambda tree: tree) -> bytes:
    """The archive with a `change` to skops' tree, in which a plugin's ensemble may name our scorers."""

    def moved(node: dict[str, Any]) -> dict[str, Any]:
        return node | {"__module__": fitted.__name__} if node.get("__module__") == _OLD_SCORERS else node

    data = io.BytesIO()
    with ZipFile(file) as old, ZipFile(data, "w") as new:
        for name in old.namelist():
            if name == "schema.json":
                new.writestr(name, json.dumps(change(json.loads(old.read(name), object_hook=moved))))
            else:
                new.writestr(name, old.read(name))
    return data.getvalue()
