"""A file's rows with a model's predictions beside them, a part at a time."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

from autoimb.data.read import Dialect, Table, read_parts
from autoimb.data.write import with_columns, write_parts
from autoimb.errors import InputError
from autoimb.model.model import Model

_OTHER_FORMATS = {".xlsx", ".xls", ".parquet", ".gz", ".arff", ".json"}


@dataclass
class Tally:
    detected: str = ""
    labels: Counter[str] = field(default_factory=Counter)


def write_predictions(
    model: Model, source: Path, file: IO[bytes], dialect: Dialect, threshold: float | None = None
) -> Tally:
    tally = Tally()

    def parts() -> Iterator[Table]:
        for part in read_parts(source, dialect, model.schema.expected()):
            frame = model.predict_frame(part, threshold)
            frame["prediction"] = frame["prediction"].astype(str)
            tally.detected = part.detected
            tally.labels.update(frame["prediction"].value_counts().to_dict())
            yield with_columns(part, dict(frame.items()))

    write_parts(file, parts())
    return tally


def check_destination(out: Path, source: Path, run_dir: Path) -> None:
    """Refuses a path at which predictions would replace something that they were made from."""
    if out.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"Predictions are written as plain CSV, not {out.suffix}; end the name in .csv.")
    if not out.parent.is_dir():
        raise InputError(f"There is no folder {out.parent}; create it or choose another -o.")
    if not out.exists():
        return
    if not out.is_file():
        raise InputError(f"{out} is not a regular file; give -o a file name, or leave it out to print.")
    if source.exists() and out.samefile(source):
        raise InputError(f"{out} is the input file; choose another -o.")
    if out.resolve().is_relative_to(run_dir.resolve()) and out.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{out} is part of the run; choose another -o.")
