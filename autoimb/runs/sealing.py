"""What ties a signed page to one model file."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from autoimb.runs.model_file import about_model


@dataclass(frozen=True, kw_only=True)
class ModelFile:
    sha256: str
    holds_rows: bool | None
    """None if a file of an older format does not say."""

    @classmethod
    def of(cls, file: Path) -> Self:
        with file.open("rb") as content:
            sha256 = hashlib.file_digest(content, "sha256").hexdigest()
        return cls(sha256=sha256, holds_rows=about_model(file).get("holds_rows"))
