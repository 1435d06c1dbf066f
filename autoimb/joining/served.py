"""The newer side tables of a served model, which its environment names."""

import os
from dataclasses import dataclass

from autoimb.joining.newer import with_sides
from autoimb.joining.sides import sides_of, sources_of
from autoimb.schema.schema import Schema

JOIN_VARIABLE = "AUTOIMB_JOIN"


@dataclass
class Following:
    """A schema whose side tables are read again whenever their files have changed."""

    trained: Schema
    _latest: tuple[list[tuple[str, int, int]], Schema] | None = None

    def schema(self) -> Schema:
        words = [word.strip() for word in os.environ.get(JOIN_VARIABLE, "").splitlines() if word.strip()]
        if not words or not self.trained.joins:
            return self.trained
        paths = [path for source in sources_of(words) for path in source.paths]
        state = [(str(path), path.stat().st_mtime_ns, path.stat().st_size) for path in paths]
        if not self._latest or self._latest[0] != state:
            # A client sees no warning, so rows beyond the end of these tables are refused too.
            self._latest = (state, with_sides(self.trained, sides_of(words), must_be_fresh=True))
        return self._latest[1]
