"""The columns of `--audit`: no model may use them, and their groups are compared."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from autoimb.arrays import Ints, Mask
from autoimb.errors import InputError
from autoimb.read.spelling import shown
from autoimb.read.table import FEW, Table
from autoimb.schema.ranges import EMPTY
from autoimb.schema.schema import Schema
from autoimb.schema.segments import OTHERS, Segmenting, segments
from autoimb.scoring.audit import Membership, class_counts

IN_EVALUATION = Segmenting(most=FEW, most_months=5, fewest_rows=2)
_IN_RUN = replace(IN_EVALUATION, fewest_rows=20)
"""A run's files name no value that only a few people have."""


@dataclass(frozen=True, kw_only=True)
class Audited:
    column: str
    as_written: bool
    """Its numbers are not cut into ranges."""
    names: list[str]
    group: Ints
    """Per row."""

    @classmethod
    def of(cls, column: Table, schema: Schema, rule: Segmenting, *, as_written: bool) -> Self:
        """`column` is a table of one column."""
        group, names = segments(column, schema, replace(rule, as_written=as_written))
        return cls(column=column.names[0], as_written=as_written, names=names, group=group)

    def __getitem__(self, rows: Mask) -> Self:
        return replace(self, group=self.group[rows])

    def membership(self, y: Ints, reference: str | None = None) -> Membership:
        """Unless a group has the name `reference`, that is the largest one that stands for some value."""
        names = self.names
        counts = class_counts(self.group, np.minimum(y, 1), len(names))
        sizes = counts.sum(axis=1)

        def preference(i: int) -> tuple[bool, bool, int]:
            return names[i] == reference, names[i] not in (EMPTY, OTHERS), sizes[i]

        return Membership(
            column=self.column,
            as_written=self.as_written,
            names=names,
            group=self.group,
            counts=counts,
            reference=max(range(len(names)), key=preference),
        )


def audited_in_run(table: Table, name: str, schema: Schema, *, as_written: bool) -> Audited:
    return Audited.of(table.only(name), schema, _IN_RUN, as_written=as_written)


def require_groups(audited: Sequence[Audited]) -> None:
    for each in audited:
        if len(each.names) < 2:
            raise InputError(
                f"--audit needs groups to compare, and {shown(each.column)} has one value only, or none that "
                f"{_IN_RUN.fewest_rows} rows share; name a column such as sex, age or region."
            )
