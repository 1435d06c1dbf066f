"""What the user is told about how a table was understood."""

from collections import defaultdict

from autoimb.read.spelling import listed, option, shown
from autoimb.read.table import Table
from autoimb.schema.columns import Column
from autoimb.schema.labels import Labels
from autoimb.schema.leaks import Giveaway
from autoimb.schema.schema import Schema


def column_notes(columns: dict[str, Column]) -> list[str]:
    """The remarks on the columns in use, and then one note for all that were read in the same way."""
    notes = []
    names_by_reading = defaultdict(list)
    for name, column in columns.items():
        if column.kind == "dropped":
            continue
        if column.remark:
            notes.append(column.remark)
        if column.reading:
            names_by_reading[column.reading].append(name)
    for reading, names in names_by_reading.items():
        notes.append(f"In {listed(map(shown, names), 6)}, {reading}")
    return notes


def group_note(table: Table, schema: Schema, name: str) -> str:
    flag = "--numeric" if name in schema.described else "--categorical"
    return (
        f"The label hardly varies within {shown(name)}, so that column is the group: rows that share a "
        "value stay in one fold, and the estimate is for values never seen. If new rows will have the "
        f"same values, overrule this with {option(flag, name, table.names.index(name))}"
    )


def giveaway_note(table: Table, schema: Schema, labels: Labels, giveaway: Giveaway) -> str:
    name = schema.names.all[giveaway.column]
    return (
        f"Column {shown(name)} nearly gives the label away: {giveaway.hits:,} of the {giveaway.marked:,} "
        f"rows that it marks are {shown(labels.texts[giveaway.label])}. If it is not known before the "
        f"outcome, add {option('--drop', name, table.names.index(name))}"
    )
