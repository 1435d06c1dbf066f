"""From expressions that share their parts to one SELECT, in which each part is worked out once."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass

from autoimb.errors import InputError

_MOST_COLUMNS = 1664
"""Of a SELECT in PostgreSQL. SQLite allows more."""
_DEEPEST = 10
"""Nested expressions. The parser of SQLite before 3.46 has a stack of 100, and each takes up to five."""
_FENCE = "LIMIT 9223372036854775807 OFFSET 0"
"""It keeps both databases from pasting a step into each place that uses it, which multiplies the work."""
_SLOT = re.compile("\0([0-9]+)\0")


def slot(number: int) -> str:
    """Stands for an expression's part. No name or value holds the character 0."""
    return f"\0{number}\0"


@dataclass(frozen=True, eq=False)
class Expression:
    template: str
    parts: tuple["Expression", ...] = ()
    """Without any, it reads the table."""
    depth: int = 1
    """How deeply the template is nested."""


def select(outputs: Mapping[str, Expression], table: str) -> str:
    """Parts that are shared or nested deeply become the columns of earlier steps."""
    order = _parts_first(list(outputs.values()))
    uses = Counter(own.parts[int(place)] for own in order for place in _SLOT.findall(own.template))
    wanted = set(outputs.values())
    names: dict[Expression, str] = {}
    texts: dict[Expression, str] = {}
    needs: dict[Expression, set[Expression]] = {}
    depths: dict[Expression, int] = {}
    steps: dict[Expression, int] = {}
    for own in order:
        inline = [part for part in own.parts if part not in names]
        texts[own] = _filled(own.template, [names.get(part) or texts[part] for part in own.parts])
        needs[own] = {part for part in own.parts if part in names}.union(*(needs[part] for part in inline))
        depths[own] = own.depth + max((depths[part] for part in inline), default=0)
        if not own.parts or uses[own] > 1 or depths[own] >= _DEEPEST or own in wanted:
            names[own] = f"v{len(names) + 1}"
            steps[own] = 1 + max((steps[need] for need in needs[own]), default=0)

    n_steps = max(steps.values())
    last_use = dict.fromkeys(wanted, n_steps + 1)
    for own, step in steps.items():
        for need in needs[own]:
            last_use[need] = max(step, last_use.get(need, 0))

    clauses = []
    for step in range(1, n_steps + 1):
        carried = [name for own, name in names.items() if steps[own] < step < last_use[own]]
        made = [f"{texts[own]} AS {name}" for own, name in names.items() if steps[own] == step]
        if len(carried) + len(made) > _MOST_COLUMNS:
            raise InputError("The model has too many columns for a database; export it to a .onnx file.")
        columns = ",\n    ".join(filter(None, [", ".join(carried), *made]))
        source = f"{table} AS t" if step == 1 else f"autoimb_{step - 1}"
        clauses.append(f"autoimb_{step} AS (\n  SELECT\n    {columns}\n  FROM {source} {_FENCE}\n)")
    columns = ", ".join(f"{names[own]} AS {name}" for name, own in outputs.items())
    chain = ",\n".join(clauses)
    return f"SELECT {columns} FROM (\nWITH {chain}\nSELECT * FROM autoimb_{n_steps}\n) AS scored\n"


def _filled(template: str, parts: list[str]) -> str:
    return _SLOT.sub(lambda found: parts[int(found[1])], template)


def _parts_first(outputs: list[Expression]) -> list[Expression]:
    order: dict[Expression, None] = {}

    def visit(expression: Expression) -> None:
        if expression not in order:
            for part in expression.parts:
                visit(part)
            order[expression] = None

    for output in outputs:
        visit(output)
    return list(order)
