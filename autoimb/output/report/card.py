"""A scorecard's scale, as the report prints it."""

from dataclasses import dataclass
from math import log

import numpy as np

from autoimb.model.card import Card
from autoimb.output.report.chart import linear


@dataclass(frozen=True)
class Mark:
    total: int
    risk: float


def scale(card: Card) -> list[Mark]:
    """About a dozen round totals, the highest, and those on both sides of the cut-off."""
    highest = card.highest_total
    ticks = linear("", [0, highest / 2], whole=True).ticks
    totals = {*range(0, highest, int(ticks[1] - ticks[0])), highest}
    if card.cutoff is not None:
        totals |= {total for total in (card.cutoff - 1, card.cutoff) if 0 <= total <= highest}
    ordered = sorted(totals)
    return list(map(Mark, ordered, card.probability(np.array(ordered)).tolist()))


def points_to_double_odds(card: Card) -> float | None:
    return log(2) / card.slope if card.slope > 0 else None
