"""Which columns an evaluation audits, and their groups."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from autoimb.arrays import Ints
from autoimb.errors import InputError
from autoimb.evaluating.measuring import Answers, measure_groups
from autoimb.read.spelling import folded, shown
from autoimb.read.table import Table
from autoimb.runs.records import Result
from autoimb.schema.added import own_name
from autoimb.schema.audited import IN_EVALUATION, Audited
from autoimb.schema.roles import side_column
from autoimb.schema.schema import Schema
from autoimb.scoring.audit import Audit


def as_columns(audit: Any) -> list[Any]:
    """A list or a tuple holds several columns. Anything else is one: its name, or its values."""
    return list(audit) if isinstance(audit, list | tuple) else [audit]


@dataclass(frozen=True, kw_only=True)
class Auditor:
    columns: list[Table]
    """Each has one column, and all rows of the table."""
    schema: Schema
    result: Result
    notes: list[str]

    @classmethod
    def of(cls, schema: Schema, result: Result, table: Table, audit: Any, labels: Table) -> "Auditor":
        """With None for `audit`, the columns are those of the run's audit that the table has."""
        notes = []
        if audit is None:
            audit = []
            for earlier in result.audit:
                if name := schema.label_column(table, earlier.column):
                    audit.append(name)
                else:
                    notes.append(f"The run audited {shown(earlier.column)}, which these rows lack.")
        columns: dict[str, Table] = {}
        for place, given in enumerate(as_columns(audit), 1):
            column = side_column(table, own_name(table, given), f"audit {place}")
            name = column.names[0]
            if name == labels.names[0]:
                raise InputError(f"{shown(name)} is the label; give --audit a column such as sex or age.")
            columns[name] = column
        return cls(columns=list(columns.values()), schema=schema, result=result, notes=notes)

    def audits(self, places: Ints, answers: Answers, entities: Sequence[Ints]) -> list[Audit]:
        """`places` are those of the answered rows in the table."""
        in_run = {folded(each.column): each for each in self.result.audit}
        found = []
        for column in self.columns:
            key = folded(column.names[0])
            earlier = in_run.get(key)
            as_written = bool(earlier and earlier.as_written)
            audited = Audited.of(column.take(places), self.schema, IN_EVALUATION, as_written=as_written)
            members = audited.membership(answers.y, earlier.reference if earlier else None)
            found.append(replace(measure_groups(answers, members, entities), used=key in self._used()))
        return found

    def _used(self) -> set[str]:
        result = self.result
        names = [name for name, use in result.uses.items() if use != "not on the card"]
        if result.data.miss_cost:
            names.append(result.data.miss_cost)
        if result.history:
            names += result.history.columns
        return set(map(folded, names))
