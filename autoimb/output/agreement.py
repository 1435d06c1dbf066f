"""What the summary and the page of an evaluation both say."""

from autoimb.output import phrases
from autoimb.read.spelling import shown
from autoimb.runs.evaluation import RANKING, Evaluation
from autoimb.runs.records import Result
from autoimb.scoring.metrics import LABELS


def headline(found: Evaluation) -> str:
    if found.training_rows:
        return "These are the model's training rows, so the figures do not show how it does on new ones."
    if not found.agrees:
        return f"These figures do not agree with what the run expected: {'; '.join(_changes(found))}."
    absent = [shown(label) for label, count in found.class_counts.items() if not count]
    if not absent:
        return "These figures agree with what the run expected."
    judged = "".join(f" {LABELS[name]} is {verdict}." for name, verdict in found.verdicts.items())
    return f"Without a row of {' or '.join(absent)}, these rows cannot tell whether the model holds.{judged}"


def evaluated_measures(result: Result) -> list[str]:
    return list(dict.fromkeys([*phrases.shown_measures(result), *RANKING]))


def segment_measures(found: Evaluation) -> list[str]:
    return [*found.decisive, "flagged"]


def _changes(found: Evaluation) -> list[str]:
    """What got worse comes first. For all of these measures, that is lower."""

    def figures(name: str) -> str:
        measured = phrases.figure(name, found.measured[name].value)
        return f"{measured} against {phrases.figure(name, found.expected[name].value)}"

    lower, doubtful, higher = [], [], []
    for name in dict.fromkeys([*found.decisive, *RANKING]):
        verdict = found.verdicts.get(name)
        if verdict == "lower":
            lower.append(f"{LABELS[name]} is lower ({figures(name)})")
        elif name not in found.decisive:
            continue
        elif verdict == "higher":
            higher.append(f"{LABELS[name]} is higher ({figures(name)})")
        elif verdict and found.measured[name].value < found.expected[name].low:
            # With few positives a large fall is not sure, while the rise in specificity that it buys is.
            doubtful.append(f"{LABELS[name]} may be lower ({figures(name)})")
    return [*lower, *doubtful, *higher]
