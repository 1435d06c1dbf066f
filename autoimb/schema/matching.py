"""Where the columns of the training table are in a new one."""

from autoimb.errors import InputError
from autoimb.read.layout import Expected
from autoimb.read.spelling import folded, listed, shown
from autoimb.read.table import Table


def match_columns(table: Table, needed: list[str], training: Expected) -> dict[str, int]:
    """The position of each needed column: by name if both tables have names, else by position."""
    found = _by_name(table, needed, training) if table.named else {}
    missing = [name for name in needed if name not in found]
    if not missing:
        return found
    if table.named and (training.named or found):
        raise _lacking(table, missing)
    return _by_position(table, needed, training)


def _by_name(table: Table, needed: list[str], training: Expected) -> dict[str, int]:
    """Those that the table has. Another spelling will do, unless it is that of another training column."""
    names = table.names
    if not training.named and table.typed and set(names) == set(map(str, range(len(names)))):
        # A frame's own numbering of its columns, in another order.
        names = tuple(f"column_{int(name) + 1}" for name in names)
    exact = {name: i for i, name in enumerate(names)}
    known = set(training.names)
    loose = {folded(name): i for name, i in exact.items() if name not in known}
    found = {}
    for name in needed:
        if name in exact:
            found[name] = exact[name]
        elif folded(name) in loose:
            found[name] = loose[folded(name)]
    return found


def _by_position(table: Table, needed: list[str], training: Expected) -> dict[str, int]:
    """The table may have all of the training table's columns, all but the label, or only the needed ones."""
    unlabelled = [name for name in training.names if name != training.target]
    wanted = set(needed)
    only_needed = [name for name in training.names if name in wanted]
    for names in (training.names, unlabelled, only_needed):
        if len(names) == len(table.names):
            return {name: i for i, name in enumerate(names)}
    raise InputError(
        f"Columns without names are matched by position, but {table.name} has {len(table.names)} and the "
        f"model expects {len(unlabelled)}; give these, in order: {listed(map(shown, unlabelled))}."
    )


def _lacking(table: Table, missing: list[str]) -> InputError:
    columns = "columns" if len(missing) > 1 else "column"
    them = "them" if len(missing) > 1 else "it"
    return InputError(
        f"The model needs the {columns} {listed(map(shown, missing))}, "
        f"which {table.name} lacks; add or rename {them}."
    )
