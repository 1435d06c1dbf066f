"""The loader that MLflow calls for a logged model. Logged models store this module's name."""

import io
import os
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from mlflow.exceptions import MlflowException
from mlflow.protos.databricks_pb2 import TEMPORARILY_UNAVAILABLE

from autoimb.errors import InputError, RunError
from autoimb.history.memory import STORE_VARIABLE
from autoimb.joining.served import Following
from autoimb.model.model import Model
from autoimb.read.files import read_parts
from autoimb.read.layout import Dialect
from autoimb.read.table import Table
from autoimb.read.typed import rounded_columns
from autoimb.runs.folder import HISTORY, RunFolder
from autoimb.runs.model_file import load_model


class _Refused(MlflowException, InputError):
    """The scoring server passes on the message of its own errors only."""


class _Failed(MlflowException, RunError):
    """Likewise, for a request that was fine and may be sent again."""


@dataclass(frozen=True, repr=False)
class _Csv:
    """The body of a CSV request, on its way past the server's reader to ours."""

    source: Any

    def __repr__(self) -> str:
        return "CSV"


@dataclass
class _Served:
    model: Model
    sides: Following

    def predict(self, data: Any, params: dict[str, Any] | None = None) -> pd.DataFrame:
        params = params or {}
        try:
            if params.get("remember"):
                self._require_store()
            model = self._current()
            if isinstance(data, _Csv):
                return self._predict_csv(model, data, params)
            return model.predict_frame(data, **params)
        except InputError as error:
            raise _Refused.invalid_parameter_value(str(error)) from None
        except RunError as error:
            raise _Failed(str(error), error_code=TEMPORARILY_UNAVAILABLE) from None

    def get_raw_model(self) -> Model:
        return self.model

    def _current(self) -> Model:
        schema = self.sides.schema()
        if schema is not self.model.schema:
            self.model = self.model.with_schema(schema)
        return self.model

    def _require_store(self) -> None:
        """What one worker kept to itself, the others would lack, and a restart would lose."""
        if not self.model.require_history().memory.place:
            raise InputError(
                "This model has nowhere to remember rows, since its run folder is not here. Set "
                f"{STORE_VARIABLE} to a database URL where it is served, and start it again."
            )

    def _predict_csv(self, model: Model, csv: _Csv, params: dict[str, Any]) -> pd.DataFrame:
        parts = list(self._read(csv))
        if model.live and len(parts) > 1:
            model = model.replaying([model.live.events(parts)])
        return pd.concat([model.predict_frame(part, **params) for part in parts], ignore_index=True)

    def _read(self, csv: _Csv) -> Iterable[Table]:
        source = csv.source
        if hasattr(source, "read"):
            source = io.StringIO(source.read(), newline=None)
        # Empty rows are kept, since the client can pair the answers with its rows only by position.
        return read_parts(source, Dialect(keep_empty_rows=True), self.model.schema.expected())


def _load_pyfunc(data_path: str, model_config: Mapping[str, str] | None = None) -> _Served:
    # The server reads CSV with pandas, which turns NA into a gap and 1.10 into 1.1 under any signature, and
    # it has no hook for another reader. So in a serving process, ours takes over for models that declare
    # no inputs.
    server: Any = sys.modules.get("mlflow.pyfunc.scoring_server")
    if server and not isinstance(server.parse_csv_input, partial):
        server.parse_csv_input = partial(_unparsed, server.parse_csv_input)
        server.dataframe_from_parsed_json = partial(_unrounded, server.dataframe_from_parsed_json)
    model = load_model(Path(data_path)).with_store(_store(model_config or {}))
    return _Served(model, Following(model.schema))


def _store(config: Mapping[str, str]) -> Path | str | None:
    """Where the history is kept: as the environment says, or else in the run's folder if that is here."""
    if url := os.environ.get(STORE_VARIABLE):
        return url
    if "run_folder" in config:
        folder = RunFolder(Path(config["run_folder"]).absolute())
        with suppress(InputError, RunError, OSError):
            if folder.header().id == config["folder_id"]:
                return folder.path / HISTORY
    return None


def _unparsed(parse: Any, csv_input: Any, schema: Any = None) -> Any:
    return _Csv(csv_input) if schema is None else parse(csv_input, schema)


def _unrounded(parse: Any, decoded: Any, pandas_orient: str, schema: Any = None) -> Any:
    """The server's frame for JSON rows, in which a null would cost the long IDs beside it their digits."""
    frame = parse(decoded, pandas_orient, schema)
    if schema is not None or not rounded_columns(frame):
        return frame
    rows = decoded if pandas_orient == "records" else decoded["data"]
    return pd.DataFrame(rows, index=frame.index, columns=frame.columns, dtype=object)
