"""The migration of a format-4 model, which had no blocks and no cautious part, and of its evidence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from autoimb.blocks.codes import Codes
from autoimb.blocks.dates import Dates
from autoimb.blocks.plain import Categories, Numbers
from autoimb.blocks.ratios import Ratios
from autoimb.blocks.target_encoding import Code
from autoimb.blocks.words import Words
from autoimb.features.features import Features
from autoimb.plugin.blocks import Block
from autoimb.runs.migrations.format2 import PlainWords
from autoimb.runs.parts import Part, built
from autoimb.schema.rows import Names
from autoimb.search.draws import draws
from autoimb.selection.evidence import Evidence, StoredRecipe

LACKING: dict[str, Any] = {
    "cautious": [],
    "history": None,
    "card_values": [],
    "anchors": None,
    "vocabularies": None,
    "fingerprint": None,
    "gap_limits": None,
    "flags": [],
    "units": [],
    "typos": [],
    "time_orders": [],
    "joins": [],
}
_LACKING_IN_EVIDENCE: dict[str, Any] = {
    "period": None,
    "age": None,
    "honest": None,
    "without_history": None,
    "optimism": 0.0,
    "audited": [],
}
_DATE_PARTS = ("month", "day of month", "weekday", "time of day")
_UNCOUNTED = 30
"""Up to so many values, a code's counts were stored but were no feature."""


def features(old: Part, names: Names) -> Features:
    """Columns were known by their place: numbers, dates and categories, and then the parts of each date."""
    parts = [[date, part] for date in names.dates for part in _DATE_PARTS]
    variables = [*([name] for name in names.numbers + names.dates + names.categories), *parts]
    blocks: list[Block] = [
        Numbers(names.numbers),
        Dates(
            columns=names.dates,
            parts=[parts[place] for place in old["parts"]],
            gaps=[[names.dates[a], names.dates[b]] for a, b in old["gaps"]],
        ),
        Ratios(pairs=[[names.numbers[a], names.numbers[b]] for a, b in old["ratios"]]),
        Codes(codes=[_code(code, [variables[i] for i in code["columns"]], names) for code in old["codes"]]),
        _words(old, names),
        Categories(names.categories),
    ]
    return Features([block for block in blocks if block.outputs()], old["limits"], old["sketch"])


def evidence_part(part: Part) -> Any:
    """Builds a part of any format's evidence. Unseen values had one strategy's scores, and no draws."""
    if part["part"] == "Choice":
        part = part | {"part": "StoredRecipe"}
    if part["part"] == "Unseen" and "evidence" not in part:
        rows = part["rows"]
        counts = draws(rows, np.random.default_rng(0)).astype(np.uint8)
        saved = [StoredRecipe([0], part["usual"].decision)] * (1 + len(counts))
        evidence = Evidence(rows=rows, scores=[part["scores"]], counts=counts, saved=saved, single=[], seed=0)
        part = part | {"evidence": evidence}
    return built(_LACKING_IN_EVIDENCE | part)


def _code(old: Part, variables: Sequence[list[str]], names: Names) -> Code:
    is_plain_category = len(variables) == 1 and variables[0][0] in names.categories
    return Code(
        variables=variables,
        keys=old["keys"],
        encodings=old["lifts"],
        counts=old["counts"] if len(old["counts"]) > _UNCOUNTED else None,
        one_hot=not is_plain_category,
    )


def _words(old: Part, names: Names) -> Block:
    terms = old["terms"]
    if terms is None:
        return Words()
    if terms["part"] == "PlainWords":
        return PlainWords(names.texts)
    return Words(
        columns=names.texts, buckets=terms["buckets"], idf=terms["idf"], coefficients=old["coefficients"]
    )
