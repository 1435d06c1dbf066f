"""What a training table taught about reading its columns, which a newer table need not show again."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.read.numbers import read_numbers
from autoimb.read.table import Cells, Declared, Table, as_text
from autoimb.schema.dataset import Dataset, make_dataset
from autoimb.schema.dates import read_dates
from autoimb.schema.roles import Roles
from autoimb.schema.schema import Schema

_MICROSECONDS_PER_DAY = 86400e6


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """Columns have the newer table's names. The fields are flat lists, so that a run's options hold them."""

    number_columns: list[str]
    """They stay numbers, even if some now have a leading zero."""
    date_columns: list[str]
    date_orders: list[str]
    sentinel_columns: list[str]
    sentinels: list[float]

    @classmethod
    def of(cls, schema: Schema, table: Table) -> Self:
        columns = schema.cells(table)
        renamed = {name: column.names[0] for name, column in columns.items()}

        def holds_numbers(name: str) -> bool:
            _, unreadable = read_numbers(columns[name].columns[0], table.decimal)
            return not unreadable.any()

        return cls(
            number_columns=[renamed[name] for name in schema.numeric if holds_numbers(name)],
            date_columns=[renamed[name] for name in schema.dates],
            date_orders=schema.date_orders,
            sentinel_columns=[renamed[name] for name, _ in schema.sentinels],
            sentinels=[value for _, value in schema.sentinels],
        )

    @classmethod
    def stored(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{field.name: options.get(field.name, []) for field in fields(cls)})

    def dataset(self, table: Table, roles: Roles) -> Dataset:
        """The table read by these conventions, with a schema that passes them on."""
        orders = dict(zip(self.date_columns, self.date_orders, strict=True))
        sentinels = list(zip(self.sentinel_columns, self.sentinels, strict=True))
        columns = list(table.columns)
        for name, order in orders.items():
            place = table.find(name)
            columns[place] = _unambiguous(columns[place], order)
        for name, sentinel in sentinels:
            place = table.find(name)
            cells = columns[place]
            values = read_dates(cells).days if name in orders else read_numbers(cells, table.decimal)[0]
            columns[place] = pc.if_else(values == sentinel, None, cells)
        numbers: dict[str, Declared] = dict.fromkeys(self.number_columns, "number")
        table = replace(table, columns=tuple(columns), declared={**table.declared, **numbers})

        dataset = make_dataset(table, roles, plain_array=True)
        schema = dataset.schema
        found_orders = zip(schema.dates, schema.date_orders, strict=True)
        inherited = [(name, value) for name, value in sentinels if name in schema.numeric + schema.dates]
        schema = replace(
            schema,
            date_orders=[found or orders.get(name, "") for name, found in found_orders],
            sentinels=inherited + schema.sentinels,
        )
        return replace(dataset, schema=schema)


def _unambiguous(cells: Cells, order: str) -> Cells:
    """With dates such as 01/02/2024 in ISO form, unless the column itself tells what comes first."""
    dates = read_dates(cells)
    if not order or dates.order or not dates.unclear.any():
        return cells
    days = np.where(dates.unclear, read_dates(cells, order).days, 0)
    moments = np.rint(days * _MICROSECONDS_PER_DAY).astype("datetime64[us]")
    return pc.if_else(dates.unclear, pa.array(np.datetime_as_string(moments)), as_text(cells))
