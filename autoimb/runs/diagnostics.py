"""The records of result.json from which the report draws its charts of the model."""

from dataclasses import dataclass, field
from typing import Literal

from autoimb.scoring.reliability import CalibrationPoint, DecisionPoint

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
    median: float | None = None
    """Of its values, if they are counts or amounts. The step of the empty cells has none."""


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
    calibration_curve: list[CalibrationPoint] = field(default_factory=list)
    """Like the decision curve, it is empty in a run of an older format."""
    decision_curve: list[DecisionPoint] = field(default_factory=list)
