"""The migration of a format-4 model, which had no cautious part, and of its evidence."""

from typing import Any

import numpy as np

from autoimb.selection.draws import draws
from autoimb.selection.evidence import Choice, Evidence

LACKING: dict[str, Any] = {
    "cautious": [],
    "ignored": [],
    "passing": [],
    "anchors": None,
    "vocabularies": None,
    "fingerprint": None,
    "gap_limits": None,
    "flags": [],
}
_LACKING_IN_EVIDENCE = {"period": None, "age": None, "honest": None, "optimism": 0.0}


def evidence_part(fields: dict[str, Any]) -> dict[str, Any]:
    """A stored part as format 5 has it. Unseen values had one strategy's scores, and no draws."""
    if fields["part"] != "Unseen" or "evidence" in fields:
        return _LACKING_IN_EVIDENCE | fields
    rows = fields["rows"]
    counts = draws(rows, np.random.default_rng(0)).astype(np.uint8)
    saved = [Choice([0], fields["usual"].decision)] * (1 + len(counts))
    evidence = Evidence(rows=rows, scores=[fields["scores"]], counts=counts, saved=saved, single=[], seed=0)
    return fields | {"evidence": evidence}
