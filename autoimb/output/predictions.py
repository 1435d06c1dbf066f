"""A file's rows with a model's predictions beside them, a part at a time."""

from collections import Counter
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from autoimb.model.model import Model
from autoimb.output.csv import with_columns, write_parts
from autoimb.read.files import read_parts
from autoimb.read.layout import Dialect
from autoimb.read.numbers import decimal_mark
from autoimb.read.table import Table, end_to_end


def write_predictions(model: Model, source: Path, file: IO[bytes], dialect: Dialect) -> tuple[str, Any]:
    """Gives how the source was read, and how often each label was predicted."""
    model, detected, labels = replace(model, classes=model.labels), [], Counter[str]()
    numeric, usual = set(model.schema.numeric), model.schema.decimal

    def predicted(part: Table) -> Table:
        frame = model.predict_frame(part)
        detected.append(part.detected)
        labels.update(frame["prediction"].value_counts().to_dict())
        if part.sep not in (None, ",") and not part.decimal_named:
            # Codes such as 1.10 must not decide the mark that the probabilities are written with.
            numbers = end_to_end(part.columns[i] for i, name in enumerate(part.names) if name in numeric)
            part = replace(part, decimal=decimal_mark(numbers) or usual)
        return with_columns(part, dict(frame.items()))

    write_parts(file, map(predicted, read_parts(source, dialect, model.schema.expected())))
    return detected[-1], labels
