"""What it takes for a search among scorecards alone to save one card, and not a mean of several."""

from collections.abc import Sequence
from dataclasses import replace

from autoimb.blocks.raw import RAW_BLOCKS
from autoimb.folds.folds import Folds
from autoimb.folds.making import add_splits
from autoimb.folds.stratified import Split
from autoimb.plugin.blocks import Block
from autoimb.schema.dataset import Dataset
from autoimb.search.settings import Settings


def wants_card(dataset: Dataset, settings: Settings) -> bool:
    return set(settings.classifiers) == {"scorecard"} and len(dataset.labels.classes) == 2


def card_blocks(blocks: Sequence[Block]) -> list[Block]:
    return [block for block in blocks if isinstance(block, RAW_BLOCKS)]


def card_folds(folds: Folds) -> Folds:
    """The saved model is one fit to all rows, as it is in time order anyway. No other part answers for it."""
    folds = replace(folds, unseen={})
    if folds.relation.time is not None:
        return folds
    splits = list(folds.splits)
    saved = add_splits(splits, [Split.of_all(len(folds.y))])
    return replace(folds, splits=splits, saved=saved)
