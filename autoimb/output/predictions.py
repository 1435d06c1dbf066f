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
from autoimb.output.files import require_csv_place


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
    require_csv_place(out, source)
    in_run = out.exists() and out.resolve().is_relative_to(run_dir.resolve())
    if in_run and out.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise InputError(f"{out} is part of the run; choose another -o.")
