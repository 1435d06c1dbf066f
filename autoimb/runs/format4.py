"""The migration of a format-4 model."""

from autoimb.model.model import Model

LACKING: tuple[str, ...] = ()


def migrate(model: Model) -> Model:
    return model
