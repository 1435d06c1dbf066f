"""The loader that MLflow calls for a logged model. Logged models store this module's name."""

import io
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException

from autoimb.errors import InputError
from autoimb.model.model import Model
from autoimb.read.files import read_parts
from autoimb.read.layout import Dialect
from autoimb.read.typed import rounded_columns
from autoimb.runs.model_file import load_model


class _Refused(MlflowException, InputError):
    """The scoring server passes on the message of its own errors only."""


@dataclass(frozen=True, repr=False)
class _Csv:
    source: Any

    def __repr__(self) -> str:
        return "CSV"


@dataclass(frozen=True)
class _Served:
    model: Model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        def predict(rows: Any) -> pd.DataFrame:
            return self.model.predict_frame(rows, **params or {})

        try:
            if not isinstance(data, _Csv):
                return predict(data)
            source = io.StringIO(data.source.read(), None) if hasattr(data.source, "read") else data.source
            # The client can pair the answers with its rows only by position.
            parts = read_parts(source, Dialect(keep_empty_rows=True), self.model.schema.expected())
            return pd.concat(map(predict, parts), ignore_index=True)
        except InputError as error:
            raise _Refused.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Model:
        return self.model


def _load_pyfunc(data_path: str) -> _Served:
    # The server reads CSV with pandas, which turns NA into a gap and 1.10 into 1.1 under any signature, and
    # it has no hook for another reader. So in a serving process, ours takes over for models without one.
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    if server and not isinstance(server.parse_csv_input, partial):
        server.parse_csv_input = partial(_unparsed, server.parse_csv_input)
        server.dataframe_from_parsed_json = partial(_unrounded, server.dataframe_from_parsed_json)
    return _Served(load_model(Path(data_path)))


def _unparsed(parse: Any, csv_input: Any, schema: Any = None) -> Any:
    return _Csv(csv_input) if schema is None else parse(csv_input, schema)


def _unrounded(parse: Any, decoded: Any, pandas_orient: str, schema: Any = None) -> Any:
    """The server's frame for JSON rows, in which a null would cost the long IDs beside it their digits."""
    frame = parse(decoded, pandas_orient, schema)
    if schema is not None or not rounded_columns(frame):
        return frame
    rows = decoded if pandas_orient == "records" else decoded["data"]
    return pd.DataFrame(rows, index=frame.index, columns=frame.columns, dtype=object)
