"""What the terminal and the pages say of a model's probabilities."""

from collections.abc import Mapping, Sequence

from autoimb.output.phrases import with_interval
from autoimb.read.spelling import shown
from autoimb.runs.evaluation import Evaluation, Miscalibration
from autoimb.runs.records import Interval, Result
from autoimb.scoring.metrics import LABELS
from autoimb.scoring.reliability import CALIBRATION, DecisionPoint

MEASURES = ("npv", *CALIBRATION)
_NARROW = 1.5
"""An interval within this factor of 1 rules out a large fault."""


def expected_lines(result: Result) -> list[str]:
    """For the summary of a run. One of an older format has none."""
    estimate = result.estimate
    if "brier" not in estimate:
        return []

    def listing(*names: str) -> str:
        known = [name for name in names if name in estimate]
        text = ", ".join(f"{LABELS[name]} {with_interval(name, estimate[name])}" for name in known)
        return text.replace(", Calibration", ", calibration")

    return [
        f"{listing('observed_to_expected', 'calibration_slope')}; 1 is ideal.",
        f"{listing('brier', 'npv')}.",
    ]


def subject(result: Result) -> str:
    """The probabilities that are judged."""
    classes = result.data.classes
    return "The probabilities" if len(classes) == 2 else f"The probabilities of not being {shown(classes[0])}"


def verdicts(evaluation: Evaluation, result: Result) -> list[str]:
    """Whether the probabilities held. Training rows cannot tell, and nor can the rows of one class."""
    if evaluation.training_rows or evaluation.rare in (0, evaluation.rows):
        return []
    measured = evaluation.measured
    if faults := evaluation.miscalibration:
        return [f"{subject(result)} are {fault}: {_evidence(fault, measured)}." for fault in faults]
    judged = [measured.get("observed_to_expected"), measured.get("calibration_slope")]
    if all(each and each.low > 1 / _NARROW and each.high < _NARROW for each in judged):
        return [f"{subject(result)} hold: they are not clearly too high, too low or too extreme."]
    return [f"{subject(result)} show no clear fault, but these rows are too few to rule one out."]


def _evidence(fault: Miscalibration, measured: Mapping[str, Interval]) -> str:
    if fault in ("too high", "too low"):
        came = 100 * measured["observed_to_expected"].value
        return f"for every 100 positives that they promised, there were {came:,.0f}"
    slope = f"(slope {measured['calibration_slope'].value:.2f})"
    if fault == "too extreme":
        return f"the risk differs less between rows than they say {slope}"
    return f"the risk differs more between rows than they say {slope}"


def useful_thresholds(curve: Sequence[DecisionPoint]) -> str:
    """Where a decision curve is clearly above both of its rivals."""
    stretches: list[list[float]] = [[]]
    for point in curve:
        if point.low > max(point.treat_all, 0):
            stretches[-1].append(point.threshold)
        else:
            stretches.append([])
    longest = max(stretches, key=len)
    if not longest:
        return "At no threshold is the model clearly better than both flagging every row and flagging none."
    where = f"of {longest[0]:g}" if len(longest) == 1 else f"from {longest[0]:g} to {longest[-1]:g}"
    return f"With a threshold {where}, the model is clearly better than flagging every row or none."
