"""Whether an evaluation agrees with its run, in the words that the terminal and the page share."""

from autoimb.output import phrases
from autoimb.read.spelling import shown
from autoimb.runs.evaluation import RANKING, Evaluation
from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS


def headline(evaluation: Evaluation) -> str:
    if evaluation.training_rows or not evaluation.without_history:
        return _agreement(evaluation)
    lacking = f"History was missing for {evaluation.without_history:,} of {evaluation.rows:,} rows"
    return f"{lacking}, and the expected figures allow for that. {_agreement(evaluation)}"


def _agreement(evaluation: Evaluation) -> str:
    if evaluation.training_rows:
        return "These are the model's training rows, so the figures do not show how it does on new ones."
    if not evaluation.agrees:
        return f"These figures do not agree with what the run expected: {'; '.join(_changes(evaluation))}."
    absent = [shown(label) for label, count in evaluation.class_counts.items() if not count]
    if not absent:
        return "These figures agree with what the run expected."
    judged = "".join(f" {LABELS[name]} is {verdict}." for name, verdict in evaluation.verdicts.items())
    return f"Without a row of {' or '.join(absent)}, these rows cannot tell whether the model holds.{judged}"


def evaluated_measures(result: Result) -> list[str]:
    return list(dict.fromkeys([*phrases.shown_measures(result), *RANKING]))


def segment_measures(evaluation: Evaluation) -> list[str]:
    return [*evaluation.decisive, "flagged"]


def _changes(evaluation: Evaluation) -> list[str]:
    """How the measures differ from what was expected. Falls come first, since higher is better for all."""
    lower = []
    doubtful = []
    higher = []
    for name in dict.fromkeys([*evaluation.decisive, *RANKING]):
        verdict = evaluation.verdicts.get(name)
        if verdict == "lower":
            lower.append(_change(evaluation, name, "is lower"))
        elif verdict is None or name not in evaluation.decisive:
            continue
        elif verdict == "higher":
            higher.append(_change(evaluation, name, "is higher"))
        elif evaluation.measured[name].value < evaluation.expected[name].low:
            # With few positives, even a large fall may be chance, while the rise in specificity that comes
            # with it is certain. To name only the rise would mislead.
            doubtful.append(_change(evaluation, name, "may be lower"))
    return [*lower, *doubtful, *higher]


def _change(evaluation: Evaluation, name: str, verb: str) -> str:
    measured = phrases.figure(name, evaluation.measured[name].value)
    expected = phrases.figure(name, evaluation.expected[name].value)
    return f"{LABELS[name]} {verb} ({measured} against {expected})"
