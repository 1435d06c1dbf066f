"""What a reason can be about, and which of those subjects gets the credit for each output of a model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from autoimb.blocks.codes import Codes
from autoimb.blocks.dates import Dates
from autoimb.blocks.history import HistorySignals
from autoimb.features.features import Features
from autoimb.plugin.blocks import Block, Output


class Subject(NamedTuple):
    kind: Literal["column", "output", "part", "gap"]
    """The last two are a part of a date, and the time between two dates."""
    name: str
    """Of the column, the output, or the first date."""
    detail: str = ""
    """The part, or the second date."""


Group = tuple[Subject, ...]
"""The subjects that share the effect of some outputs."""


class Subjects:
    def __init__(self, columns: list[str], features: Sequence[Features], *, split_dates: bool) -> None:
        """With `split_dates`, the parts of dates and their gaps are subjects in place of the dates."""
        self._of_whole_log = {name for own in features for name in _of_whole_log(own)}
        outputs = (each for own in features for each in own.outputs if each.is_own_reason)
        self.outputs = {each.name: each for each in outputs if each.name not in self._of_whole_log}
        """Those that are subjects themselves."""
        self.topics: dict[str, Group] = {}
        for output in self.outputs.values():
            if output.topic:
                earlier = self.topics.get(output.topic, ())
                self.topics[output.topic] = (*earlier, Subject("output", output.name))

        blocks = [block for own in features for block in own.blocks] if split_dates else []
        self._of_dates = {_key(output): group for block in blocks for output, group in _date_groups(block)}
        found = [Subject("column", name) for name in columns]
        found += [Subject("output", name) for name in self.outputs]
        found += [subject for group in self._of_dates.values() for subject in group]
        self.all = list(dict.fromkeys(found))
        """The table's columns come first."""
        self.places = {subject: place for place, subject in enumerate(self.all)}

    def group(self, output: Output) -> Group:
        """Empty for an output that is never a reason."""
        if output.name in self._of_whole_log:
            return ()
        if output.is_own_reason:
            return self.topics[output.topic] if output.topic else (Subject("output", output.name),)
        # History may be made from a column that the model does not read otherwise.
        sources = [Subject("column", name) for name in output.sources]
        return self._of_dates.get(_key(output)) or tuple(each for each in sources if each in self.places)


def _key(output: Output) -> tuple[str, ...]:
    return (output.name, *output.sources)


def _of_whole_log(features: Features) -> Iterator[str]:
    """The signals that all rows of one moment share. They move the risk, but say nothing about a row."""
    for block in features.blocks:
        if isinstance(block, HistorySignals):
            pairs = zip(block.signals, block.outputs(), strict=True)
            yield from (output.name for signal, output in pairs if not signal.scope)


def _date_groups(block: Block) -> Iterator[tuple[Output, Group]]:
    """A block that is cut down to one part, gap or code shows which outputs are made of that."""
    pieces: list[tuple[Block, Group]] = []
    if isinstance(block, Dates):
        bare = replace(block, columns=(), parts=(), gaps=())
        pieces += [(replace(bare, parts=[part]), (Subject("part", *part),)) for part in block.parts]
        pieces += [(replace(bare, gaps=[gap]), (Subject("gap", *gap),)) for gap in block.gaps]
    elif isinstance(block, Codes):
        for code in block.codes:
            group = tuple(Subject("part" if len(each) > 1 else "column", *each) for each in code.variables)
            pieces.append((replace(block, codes=[code]), group))
    for piece, group in pieces:
        for output in piece.outputs():
            yield output, group
