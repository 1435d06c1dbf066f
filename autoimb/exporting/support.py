"""Which parts of a model an export needs, and the error for those that it cannot hold."""

from collections.abc import Iterator
from typing import Any

from autoimb.blocks.history import HistorySignals
from autoimb.errors import InputError
from autoimb.exporting.blocks import BLOCKS
from autoimb.exporting.engine import Engine
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.card import Card
from autoimb.model.model import Model
from autoimb.plugin.blocks import Block
from autoimb.read.spelling import listed, shown
from autoimb.scorers import fitted


def members_of(model: Model) -> list[FoldModel]:
    return [member for part in model.parts for fold in part.folds for member in fold]


def blocks_in_use(member: FoldModel) -> list[Block]:
    """Only a sparse matrix has the terms, so a block that gives nothing else may go unused."""
    blocks = list(member.features.blocks)
    if member.encoder.matrix == "sparse":
        return blocks
    return [block for block in blocks if any(output.kind != "terms" for output in block.outputs())]


def columns_in_use(model: Model, card: Card | None) -> list[str]:
    """In the order of the training table."""
    used = {source for block in _blocks(model) for source in _sources(block)}
    used |= {part.column for part in model.cautious if part.column}
    if card and card.characteristics:
        used = {each.column for each in card.characteristics}
    if model.decision.alarm_cost:
        used.add(str(model.schema.amount))
    return [name for name in model.schema.columns if name in used]


def require_exportable(model: Model, engine: Engine) -> None:
    """Names every obstacle at once, since each cure takes a new search."""
    obstacles = ["the history of a log (tune with --no-history)"] if model.history else []
    for join in model.schema.joins:
        if join.record.kind == "summary":
            obstacles.append(f"the summed-up rows of {join.name} (tune without that --join)")
    for block in _blocks(model):
        if type(block) not in BLOCKS and type(block) is not HistorySignals:
            obstacles.append(_about_block(block, model))
    kinds = {type(scorer) for member in members_of(model) for scorer in _scorers(member.classifiers)}
    lacking = kinds - set(engine.scorers)
    built_in = {kind for kind in lacking if kind.__module__.startswith(f"{fitted.__package__}.")}
    if built_in:
        obstacles.append(f"classifiers of the kind {_named(built_in)} ({engine.advice})")
    if foreign := lacking - built_in:
        cure = "tune with only built-in names in --classifiers and --methods"
        obstacles.append(f"{_named(foreign)}, a classifier of a plugin or of an early version ({cure})")
    if obstacles:
        raise InputError(
            f"The model cannot be exported, since it uses {' and '.join(dict.fromkeys(obstacles))}."
        )


def _blocks(model: Model) -> list[Block]:
    return list(
        {id(block): block for member in members_of(model) for block in blocks_in_use(member)}.values()
    )


def _sources(block: Block) -> list[str]:
    return list(dict.fromkeys(source for output in block.outputs() for source in output.sources))


def _scorers(classifiers: list[Any]) -> Iterator[Any]:
    for classifier in classifiers:
        yield classifier
        if type(classifier) is fitted.Committee:
            yield from _scorers(classifier.members)


def _about_block(block: Block, model: Model) -> str:
    texts = [name for name in _sources(block) if name in model.schema.texts]
    if texts:
        # The first word is the name of a retired block's successor.
        cure = f"tune with --no-features {block.name.split()[0]}, or --drop"
        return f"the {block.name} of {listed(map(shown, texts))} ({cure})"
    return f"the block {block.name} (tune with --no-features {block.name})"


def _named(kinds: set[type]) -> str:
    return listed(sorted(kind.__name__ for kind in kinds))
