"""The records of result.json from which the report draws its charts of the model."""

from dataclasses import dataclass
from typing import Literal

Label = str | bool | int | float


@dataclass(frozen=True)
class Curves:
    label: Label
    share: float
    thresholds: list[float]
    sensitivity: list[float]
    specificity: list[float]
    precision: list[float]
    g_mean: list[float]
    calibration: list[dict[Literal["rows", "predicted", "observed"], float]]


@dataclass(frozen=True)
class Importance:
    column: str
    drop: float


@dataclass(frozen=True)
class Step:
    values: str
    share: float
    predicted: float
    observed: float


@dataclass(frozen=True)
class Effect:
    column: str
    by: str
    steps: list[Step]


@dataclass(frozen=True)
class Diagnostics:
    confusion: list[list[float]]
    curves: list[Curves]
    importance: list[Importance]
    effects: list[Effect]
