"""The loader that MLflow calls for a logged model. Logged models store this module's name."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from autoimb.model.store import load_model
from autoimb.plugin.registry import load_registry


@dataclass(frozen=True)
class _Served:
    model: Any

    def predict(self, data: pd.DataFrame) -> pd.DataFrame:
        return self.model.predict_frame(data)

    def get_raw_model(self) -> Any:
        return self.model


def _load_pyfunc(data_path: str) -> _Served:
    return _Served(load_model(Path(data_path), load_registry()))
