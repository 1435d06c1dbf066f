"""The loader that MLflow calls for a logged model. Logged models store this module's name."""

import io
import sys
from collections.abc import Iterable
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
from autoimb.read.table import Table
from autoimb.read.typed import rounded_columns
from autoimb.runs.model_file import load_model


class _Refused(MlflowException, InputError):
    """The scoring server passes on the message of its own errors only."""


@dataclass(frozen=True, repr=False)
class _Csv:
    """The body of a CSV request, on its way past the server's reader to ours."""

    source: Any

    def __repr__(self) -> str:
        return "CSV"


@dataclass(frozen=True)
class _Served:
    model: Model

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        params = params or {}
        try:
            if not isinstance(data, _Csv):
                return self.model.predict_frame(data, **params)
            answers = [self.model.predict_frame(part, **params) for part in self._read(data)]
            return pd.concat(answers, ignore_index=True)
        except InputError as error:
            raise _Refused.invalid_parameter_value(str(error)) from None

    def get_raw_model(self) -> Model:
        return self.model

    def _read(self, csv: _Csv) -> Iterable[Table]:
        source = csv.source
        if hasattr(source, "read"):
            source = io.StringIO(source.read(), newline=None)
        # Empty rows are kept, since the client can pair the answers with its rows only by position.
        return read_parts(source, Dialect(keep_empty_rows=True), self.model.schema.expected())


def _load_pyfunc(data_path: str) -> _Served:
    # The server reads CSV with pandas, which turns NA into a gap and 1.10 into 1.1 under any signature, and
    # it has no hook for another reader. So in a serving process, ours takes over for models that declare
    # no inputs.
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
