"""What it takes for a search among scorecards alone to save one card, and not a mean of several."""

from collections.abc import Sequence
from dataclasses import replace

from autoimb.blocks.raw import RAW_BLOCKS
from autoimb.folds.folds import Folds
from autoimb.folds.making import saving_all_rows
from autoimb.plugin.blocks import Block
from autoimb.schema.dataset import Dataset
from autoimb.search.settings import Settings


def wants_card(dataset: Dataset, settings: Settings) -> bool:
    return set(settings.classifiers) == {"scorecard"} and len(dataset.labels.classes) == 2


def card_blocks(blocks: Sequence[Block]) -> list[Block]:
    return [block for block in blocks if isinstance(block, RAW_BLOCKS)]


def card_folds(folds: Folds) -> Folds:
    """The saved model is one fit to all rows, and no other part answers for it."""
    return saving_all_rows(replace(folds, unseen={}))
