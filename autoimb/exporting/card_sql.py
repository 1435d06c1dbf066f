"""A scorecard as a SELECT that reads like the card: whole points for each column, their total, the answer."""

from collections.abc import Mapping, Sequence
from itertools import count
from textwrap import dedent

from autoimb.exporting.card import listed_spellings, quantity
from autoimb.exporting.source import Source
from autoimb.exporting.sql_query import Query
from autoimb.exporting.sql_steps import Expression, select
from autoimb.exporting.sql_text import double, identifier, label, number, texts
from autoimb.model.card import Bin, Card, Characteristic

_LONGEST_NAME = 58
"""In bytes, before a number that keeps it apart. PostgreSQL cuts a name after 63."""
_STATEMENT = dedent("""\
    SELECT
      {answers}
    FROM (
      SELECT *, {total} AS "points"
      FROM (
        -- The card. More points mean more risk, and the first line that fits counts.
        SELECT
          {card}
        FROM (
    -- The rest only reads the cells. A gap or a sentinel becomes NULL, a date becomes days since 1970,
    -- and a category gets the spelling that it has on the card.
    {cells}    ) AS cells
      ) AS card
    ) AS totals
    """)


class CardStatement:
    def __init__(self, source: Source, card: Card, query: Query):
        self._card = card
        self._classes = source.classes
        self._alarm_cost = source.model.decision.alarm_cost
        self._taken = {"probability", "prediction", "points"}
        names = [each.name for each in card.characteristics]
        self._points = [self._new_name(f"points_{name}") for name in names]
        self._values = [self._new_name(name) for name in names]
        self._unreadable = self._new_name("unreadable")
        self._amount = self._new_name("amount")
        self.outputs = ["probability", "prediction", "points", *self._points]

        inputs = source.inputs(query)
        self._cells: dict[str, Expression] = {}
        for name, each in zip(self._values, card.characteristics, strict=True):
            if each.kind == "category":
                spellings = listed_spellings(source.model, source.table, each.column)
                self._cells[name] = query.respelt(each.column, spellings)
            else:
                (self._cells[name],) = quantity(each, inputs).columns
        if self._alarm_cost:
            (self._cells[self._amount],) = inputs.amount().columns
        self._cells[self._unreadable] = query.is_refused()

    def text(self, table: str, kept: Mapping[str, Expression]) -> str:
        # A kept column may be on the card too, so it has another name until the end.
        aliases = {name: self._new_name("kept") for name in kept}
        cells = self._cells | {aliases[name]: cell for name, cell in kept.items()}
        carried = [*aliases.values(), self._amount] if self._alarm_cost else list(aliases.values())
        points = list(map(identifier, self._points))
        cases = [
            f"{self._case(each, identifier(value))} AS {name}"
            for each, value, name in zip(self._card.characteristics, self._values, points, strict=True)
        ]
        answers = [f"{identifier(alias)} AS {identifier(name)}" for name, alias in aliases.items()]
        return _STATEMENT.format(
            answers=",\n  ".join([*answers, *self._answers(), '"points"', *points]),
            total="\n    + ".join(points) or "0",
            card=",\n      ".join([*map(identifier, carried), *cases]) or "0",
            cells=select({identifier(name): cell for name, cell in cells.items()}, table),
        )

    def _answers(self) -> list[str]:
        card = self._card
        total = double('"points"')
        probability = f"1 / (1 + EXP(-({number(card.intercept)} + {number(card.slope)} * {total})))"
        if self._alarm_cost:
            is_flagged = f"{probability} * {identifier(self._amount)} > {number(self._alarm_cost)}"
        else:
            is_flagged = f'"points" >= {card.cutoff}'
        usual, rare = map(label, self._classes)
        prediction = f'CASE WHEN {is_flagged} THEN {rare} WHEN "points" IS NOT NULL THEN {usual} END'
        return [f'{probability} AS "probability"', f'{prediction} AS "prediction"']

    def _case(self, characteristic: Characteristic, value: str) -> str:
        *bins, last = characteristic.bins
        lines = [f"WHEN {identifier(self._unreadable)} THEN NULL"]
        if characteristic.kind == "category":
            lines += [f"WHEN {value} IN ({texts(own.values)}) THEN {own.points}" for own in bins]
            lines.append(f"ELSE {last.points}")
        else:
            lines.append(f"WHEN {value} IS NULL THEN {last.points}  -- {last.label}")
            lines += _ranges(bins, value)
        return "\n        ".join(["CASE", *lines]) + "\n      END"

    def _new_name(self, wanted: str) -> str:
        """One that differs from all others, also to a database that ignores case."""
        stem = wanted.encode()[:_LONGEST_NAME].decode(errors="ignore")
        names = (stem if copy == 1 else f"{stem}_{copy}" for copy in count(1))
        name = next(name for name in names if name.lower() not in self._taken)
        self._taken.add(name.lower())
        return name


def _ranges(bins: Sequence[Bin], value: str) -> list[str]:
    """A range's label holds only numbers and dates, and so is safe in a comment."""
    tests = ["ELSE" if own.up_to is None else f"WHEN {value} <= {number(own.up_to)} THEN" for own in bins]
    return [f"{test} {own.points}  -- {own.label}" for test, own in zip(tests, bins, strict=True)]
