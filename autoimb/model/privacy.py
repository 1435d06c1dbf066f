"""Whether a model holds training rows, and so should not leave the machine unasked."""

import io
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
from scipy.sparse import issparse

from autoimb.model.model import Model


def holds_rows(model: Model) -> bool:
    return bool(model.history or model.schema.joins) or fitted_parts_hold_rows(model)


def fitted_parts_hold_rows(model: Model) -> bool:
    """A class can say so in `holds_rows`. Otherwise any table of more than two rows inside it counts."""
    found = []

    class Walker(cloudpickle.Pickler):
        def persistent_id(self, part: Any) -> int | None:
            """Is called for every object. With a number it does not go on into that one."""
            declared = None if isinstance(part, type) else getattr(part, "holds_rows", None)
            if isinstance(declared, bool):
                found.append(declared)
            elif _is_table(part):
                found.append(True)
            else:
                return None
            return 0

    folds = [fold for part in model.parts for fold in part.folds]
    Walker(io.BytesIO()).dump([model.blocks, *(member.classifiers for fold in folds for member in fold)])
    return any(found)


def _is_table(part: Any) -> bool:
    if isinstance(part, list | tuple):
        first = part[0] if len(part) > 2 else None
        return isinstance(first, list | tuple) and any(isinstance(cell, float) for cell in first)
    floats = isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.ndim == 2
    return (floats or issparse(part) or isinstance(part, pd.DataFrame)) and part.shape[0] > 2
