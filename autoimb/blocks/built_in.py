"""The built-in blocks, registered as any plugin's are."""

from autoimb.blocks.codes import Codes
from autoimb.blocks.dates import Dates
from autoimb.blocks.history import HistorySignals
from autoimb.blocks.plain import Categories, Numbers
from autoimb.blocks.ratios import Ratios
from autoimb.blocks.words import Words
from autoimb.plugin.blocks import Block
from autoimb.plugin.hooks import hookimpl


@hookimpl
def autoimb_features() -> list[Block]:
    return [Numbers(), Dates(), Ratios(), Codes(), Words(), Categories(), HistorySignals()]


def without_ratios() -> list[Block]:
    """Under these a numeric table stays as it is, which is how a method's paper saw it."""
    return [block for block in autoimb_features() if not isinstance(block, Ratios)]
