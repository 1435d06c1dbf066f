"""The export's side of `Model`: from the members' scores to a probability and a class."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from autoimb.exporting.encoding import Encoded
from autoimb.exporting.engine import Matrix
from autoimb.exporting.inputs import Inputs
from autoimb.exporting.scorers import Job, scores
from autoimb.fitting.fold_model import FoldModel
from autoimb.model.model import Model
from autoimb.scoring.decision import MAX_LOG_ODDS, Decision


@dataclass(frozen=True, kw_only=True)
class Answers:
    probabilities: Matrix
    """That of the positive class, or with more than two classes one for each."""
    class_index: Matrix


def answers(model: Model, inputs: Inputs) -> Answers:
    p = _probabilities(model.folds, model.decision, inputs)
    # The first part that takes a row answers, so it is laid on last.
    for part in reversed(model.cautious):
        name = str(part.column)
        values = inputs.values([[name]])
        inputs.require_known(values, part.known, name)
        is_known = inputs.engine.look_up(values.place, [np.isin(values.keys, part.known).astype(float)]) > 0
        p = is_known.choose(p, _probabilities(part.folds, part.decision, inputs))
    shown = p if p.width == 1 else p / p.sums([p.width])
    return Answers(probabilities=shown, class_index=class_index(model.decision, p, inputs))


def _probabilities(folds: list[list[FoldModel]], decision: Decision, inputs: Inputs) -> Matrix:
    """The scores stand by fold, then by member, then by score column."""
    members = [member for fold in folds for member in fold]
    encoded: dict[Any, Encoded] = {}
    jobs = []
    for member in members:
        key = member.features, member.encoder.key
        if key not in encoded:
            encoded[key] = Encoded.of(member, inputs)
        jobs += [Job(classifier, encoded[key]) for classifier in member.classifiers]

    one_column = np.eye(decision.calibration.shape[1])
    unmoved = np.tile([[0.0], [1.0]], len(one_column))
    zeros, steps = np.hstack([unmoved if member.anchors is None else member.anchors for member in members])
    signs = np.concatenate([member.signs for member in members])
    slopes, intercepts = np.tile(decision.calibration.reshape(-1, 2).T, len(folds))
    log_odds = scores(inputs.engine, jobs) * (signs * slopes / steps) + (intercepts - zeros * slopes / steps)
    # The cap also keeps EXP from an overflow or underflow, either of which is an error in PostgreSQL.
    calibrated = sigmoid(log_odds.apply("Clip", -MAX_LOG_ODDS, MAX_LOG_ODDS))

    blend = np.kron(decision.weights[:, None], one_column)
    by_fold = calibrated @ np.kron(np.eye(len(folds)), blend)
    mean = np.tile(one_column, (len(folds), 1)) / len(folds)
    return sigmoid((by_fold / (1 - by_fold)).apply("Log") @ mean)


def sigmoid(x: Matrix) -> Matrix:
    """ONNX Runtime's own is an approximation."""
    return 1 / (x.apply("Neg").apply("Exp") + 1)


def class_index(decision: Decision, p: Matrix, inputs: Inputs) -> Matrix:
    if decision.alarm_cost:
        return (p * inputs.amount() > decision.alarm_cost).choose(1, 0)
    if p.width == 1:
        return (p >= decision.thresholds).choose(1, 0)
    best, *others = (p / decision.thresholds).split()
    index: Any = 0
    for place, lead in enumerate(others, 1):
        is_better = lead > best
        index = is_better.choose(place, index)
        best = is_better.choose(lead, best)
    return index
