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
from autoimb.schema.dates import MICROSECONDS_PER_DAY, read_dates
from autoimb.schema.gaps import blanked
from autoimb.schema.roles import Roles
from autoimb.schema.schema import Schema
from autoimb.schema.units import without_unit


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """Columns have the newer table's names. The fields are flat lists, so that a run's options hold them."""

    number_columns: list[str]
    """They stay numbers, even if some now have a leading zero."""
    date_columns: list[str]
    date_orders: list[str]
    sentinel_columns: list[str]
    sentinels: list[float]
    unit_columns: list[str]
    units: list[str]

    @classmethod
    def of(cls, schema: Schema, table: Table) -> Self:
        columns = schema.cells(table)
        renamed = {name: column.names[0] for name, column in columns.items()}

        orders = {renamed.get(name) or table.lookup(name): order for name, order in schema.orders.items()}
        dates = [name for name in orders if name]
        units = {name: unit for name, unit in schema.units if name in columns}

        def holds_numbers(name: str) -> bool:
            _, unreadable = read_numbers(columns[name].columns[0], table.decimal)
            return not unreadable.any()

        return cls(
            number_columns=[renamed[name] for name in schema.numeric if name in units or holds_numbers(name)],
            date_columns=dates,
            date_orders=[orders[name] for name in dates],
            sentinel_columns=[renamed[name] for name, _ in schema.sentinels],
            sentinels=[value for _, value in schema.sentinels],
            unit_columns=[renamed[name] for name in units],
            units=list(units.values()),
        )

    @classmethod
    def stored(cls, options: Mapping[str, Any]) -> Self:
        return cls(**{field.name: options.get(field.name, []) for field in fields(cls)})

    def dataset(self, table: Table, roles: Roles) -> Dataset:
        """The table read by these conventions, with a schema that passes them on."""
        dataset = make_dataset(self._applied_to(table), roles, plain_array=True)
        return replace(dataset, schema=self._added_to(dataset.schema))

    @property
    def _orders(self) -> dict[str, str]:
        return dict(zip(self.date_columns, self.date_orders, strict=True))

    @property
    def _units(self) -> dict[str, str]:
        return dict(zip(self.unit_columns, self.units, strict=True))

    @property
    def _sentinels(self) -> list[tuple[str, float]]:
        return list(zip(self.sentinel_columns, self.sentinels, strict=True))

    def _applied_to(self, table: Table) -> Table:
        """With its dates made unambiguous, its sentinels emptied, and its numbers bare and declared."""
        columns = list(table.columns)
        for name, unit in self._units.items():
            place = table.find(name)
            columns[place] = without_unit(blanked(table.select([place])), unit).columns[0]
        for name, order in self._orders.items():
            place = table.find(name)
            columns[place] = _unambiguous(columns[place], order)
        for name, sentinel in self._sentinels:
            place = table.find(name)
            cells = columns[place]
            if name in self.date_columns:
                values = read_dates(cells).days
            else:
                values, _ = read_numbers(cells, table.decimal)
            columns[place] = pc.if_else(values == sentinel, None, cells)
        numbers: dict[str, Declared] = dict.fromkeys(self.number_columns, "number")
        return replace(table, columns=tuple(columns), declared={**table.declared, **numbers})

    def _added_to(self, schema: Schema) -> Schema:
        """With the date orders, sentinels and units that the newer table no longer shows."""
        orders = self._orders
        found_orders = zip(schema.dates, schema.date_orders, strict=True)
        quantities = schema.numeric + schema.dates
        inherited = [(name, value) for name, value in self._sentinels if name in quantities]
        return replace(
            schema,
            date_orders=[found or orders.get(name, "") for name, found in found_orders],
            time_orders=list((orders | dict(schema.time_orders)).items()),
            sentinels=inherited + schema.sentinels,
            units=list((self._units | dict(schema.units)).items()),
        )


def _unambiguous(cells: Cells, order: str) -> Cells:
    """With dates such as 01/02/2024 in ISO form, unless the column itself tells what comes first."""
    dates = read_dates(cells)
    if not order or dates.order or not dates.unclear.any():
        return cells
    days = np.where(dates.unclear, read_dates(cells, order).days, 0)
    moments = np.rint(days * MICROSECONDS_PER_DAY).astype("datetime64[us]")
    return pc.if_else(dates.unclear, pa.array(np.datetime_as_string(moments)), as_text(cells))
