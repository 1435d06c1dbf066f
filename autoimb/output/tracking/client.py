"""MLflow's client, for a store that need not be the process's default one."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import mlflow


class Client(mlflow.MlflowClient):
    """Some of MLflow's calls turn to the default store, and not to the client's.

    A database's registry looks a model up there, and early versions of MLflow 3 send artifacts there.
    """

    def log_artifact(self, *args: Any, **options: Any) -> None:
        with self._as_default():
            super().log_artifact(*args, **options)

    def log_artifacts(self, *args: Any, **options: Any) -> None:
        with self._as_default():
            super().log_artifacts(*args, **options)

    def log_model_artifacts(self, *args: Any, **options: Any) -> None:
        with self._as_default():
            super().log_model_artifacts(*args, **options)

    def create_model_version(self, *args: Any, **options: Any) -> Any:
        with self._as_default():
            return super().create_model_version(*args, **options)

    @contextmanager
    def _as_default(self) -> Iterator[None]:
        before: Any = mlflow.get_tracking_uri() if mlflow.is_tracking_uri_set() else None
        mlflow.set_tracking_uri(self.tracking_uri)
        try:
            yield
        finally:
            mlflow.set_tracking_uri(before)
