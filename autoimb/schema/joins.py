"""Tables that have gained the columns of side tables. `autoimb.joining` works those columns out."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, Literal, Self

from autoimb.read.limits import check_size
from autoimb.read.spelling import folded
from autoimb.read.table import Table
from autoimb.schema.added import displaced_name


@dataclass(frozen=True, kw_only=True)
class Matches:
    """How some rows fared in one join."""

    rows: int = 0
    matched: int = 0
    stale: int = 0
    """The rows before which a summed-up side table had been silent for unusually long."""

    def __add__(self, other: "Matches") -> "Matches":
        return Matches(
            rows=self.rows + other.rows, matched=self.matched + other.matched, stale=self.stale + other.stale
        )


@dataclass(frozen=True, kw_only=True)
class JoinRecord:
    """What result.json says of a join."""

    name: str
    kind: Literal["lookup", "summary", "label"]
    keys: list[str]
    side_keys: list[str]
    time: str | None
    side_time: str | None
    columns: list[str]
    """Those that it adds."""
    rows: int
    matched: int
    stale: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Join(ABC):
    """A side table as a model carries it, and the way in which rows get their columns from it."""

    name: str
    training: Matches = Matches()

    @property
    @abstractmethod
    def record(self) -> JoinRecord: ...

    @property
    def inputs(self) -> list[str]:
        """The columns that a table needs for it."""
        record = self.record
        return list(dict.fromkeys([*record.keys, *filter(None, [record.time])]))

    @property
    @abstractmethod
    def describes_row(self) -> bool:
        """Whether its columns are about each row itself, and not about something that many rows share."""

    @abstractmethod
    def added(self, table: Table) -> tuple[Table, Matches]:
        """The new columns, with a row for each of the table's."""

    @abstractmethod
    def lacking(self, side: Table) -> list[str]:
        """The columns other than keys that `side` would need to be a version of this side table."""

    @abstractmethod
    def updated(self, side: Table, keys: Sequence[str], *, must_be_fresh: bool) -> Self:
        """With a newer version of the side table, which has these `keys`."""

    @abstractmethod
    def trained(self, table: Table, matches: Matches, used: Collection[str]) -> Self:
        """As a model keeps it that learnt from the table, and needs only the columns `used`."""


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class JoinedTable(Table):
    """The table's own columns, and then the joined ones."""

    own_names: tuple[str, ...]
    """As its source has them."""
    source_named: bool
    matches: tuple[Matches, ...] = ()
    """For each join, of all the rows that the table had then."""

    @classmethod
    def of(cls, table: Table, places: Mapping[str, int]) -> Self:
        """With nothing joined yet. The columns at the `places` get those names."""
        renamed = {table.names[place]: name for name, place in places.items()}
        changes: dict[str, Any] = {
            "names": tuple(renamed.get(name, name) for name in table.names),
            "declared": {renamed.get(name, name): kind for name, kind in table.declared.items()},
            "named": True,
        }
        own = {field.name: getattr(table, field.name) for field in fields(Table)}
        return cls(**own | changes, own_names=table.names, source_named=table.named)

    def with_join(self, join: Join) -> Self:
        """A column of its own steps aside for a joined one of that name, which is what the model knows."""
        record = join.record
        check_size(f"{self.name} with {join.name}", len(self), len(self.names) + len(record.columns))
        added, matches = join.added(self)
        taken = set(map(folded, added.names))
        names = [displaced_name(name, self.names) if folded(name) in taken else name for name in self.names]
        declared = {name: kind for name, kind in self.declared.items() if folded(name) not in taken}
        return replace(
            self,
            names=(*names, *added.names),
            columns=(*self.columns, *added.columns),
            declared={**declared, **added.declared},
            matches=(*self.matches, matches),
        )


def unjoined(table: Table) -> Table:
    """The columns of its source alone."""
    if not isinstance(table, JoinedTable):
        return table
    return replace(table, names=table.own_names, columns=table.columns[: len(table.own_names)])


def matches_of(table: Table) -> tuple[Matches, ...]:
    return table.matches if isinstance(table, JoinedTable) else ()
