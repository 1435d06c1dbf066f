"""What a reviewer should know of a model's limits, from the facts of its run."""

from collections.abc import Iterator
from dataclasses import dataclass

from autoimb.output import audit, phrases
from autoimb.read.spelling import listed, shown
from autoimb.results.operating import MISSED
from autoimb.runs.records import Result
from autoimb.runs.sealing import ModelFile
from autoimb.schema.times import span
from autoimb.scoring.metrics import LABELS

_FEW_ROWS = 100
"""Of a class. With fewer, the interval of its recall is commonly over 20 points wide."""


@dataclass(frozen=True)
class Limit:
    topic: str
    text: str
    is_grave: bool = False
    """The report's summary repeats it."""


def limits(result: Result, model_file: ModelFile | None) -> list[Limit]:
    return [
        *_of_estimate(result),
        *_of_search(result),
        *_of_time(result),
        *_of_columns(result),
        *_of_history(result),
        *_of_use(result),
        Limit("The model file", _contents(result, model_file)),
    ]


def _of_estimate(result: Result) -> Iterator[Limit]:
    yield Limit(
        "Scope",
        f"{phrases.scope(result)} All figures come from this one table, "
        "and its labels are taken to be right.",
    )
    if verdict := phrases.chance_verdict(result):
        yield Limit("Chance", verdict)
    counts = result.data.class_counts
    rarest = min(counts, key=lambda label: counts[label])
    if counts[rarest] < _FEW_ROWS:
        recall = result.recalls[rarest]
        text = (
            f"The table has only {counts[rarest]} rows of {shown(rarest)}, so the share of them that the "
            f"model finds may be anywhere from {recall.low:.0%} to {recall.high:.0%}."
        )
        yield Limit("Few cases", text, is_grave=True)
    for note in result.notes:
        if note.startswith(MISSED):
            yield Limit("The objective", note, is_grave=True)
    if weight := result.data.weight:
        yield Limit("Weights", f"The figures hold for the rows as {shown(weight)} weights them.")


def _of_search(result: Result) -> Iterator[Limit]:
    if result.interrupted:
        yield Limit("The search", "The search was interrupted; this is the best it had found.", is_grave=True)
    if result.sampled:
        yield Limit("The search", "The table is large, so strategies were first compared on a sample of it.")


def _of_time(result: Result) -> Iterator[Limit]:
    scheme = result.validation
    if scheme.kind != "forward":
        yield Limit(
            "Time", "It was not validated on later rows, so the figures do not allow for change over time."
        )
        return
    sentences = ["It was validated on rows later than those it learnt from."]
    if scheme.ahead is not None:
        sentences.append(f"Nothing is known of a model that is older than {span(scheme.ahead, scheme.unit)}.")
    if len(scheme.ages) > 1:
        name = result.objective.name
        young, old = (
            f"{phrases.figure(name, age.estimate[name])} at an age of {phrases.age_range(age, scheme.unit)}"
            for age in (scheme.ages[0], scheme.ages[-1])
        )
        sentences.append(f"{LABELS[name]} was {young}, and {old}.")
    if not scheme.label_delay_given:
        sentences.append("The delay of the labels was not given; if it is longer than assumed, expect less.")
    yield Limit("Time", " ".join(sentences))


def _of_columns(result: Result) -> Iterator[Limit]:
    name = result.objective.name
    if result.giveaways:
        text = (
            f"The label is nearly given away by {listed(map(shown, result.giveaways))}. "
            "If that is not known at the time of the decision, these figures will not hold."
        )
        if without := result.without_giveaways:
            text += f" Without it, expect {LABELS[name]} {phrases.with_interval(name, without[name])}."
        yield Limit("Giveaways", text, is_grave=True)
    for column, estimate in result.unseen.items():
        expected = f"{LABELS[name]} {phrases.with_interval(name, estimate[name])}"
        yield Limit(
            "New values", f"Where {shown(column)} has a value that the table lacks, expect {expected}."
        )


def _of_history(result: Result) -> Iterator[Limit]:
    history = result.history
    if not (history and history.kept):
        return
    needed = "all later rows and their labels" if history.labels else "all later rows"
    text = f"The figures hold only while the model is given {needed}."
    if history.without:
        name = result.objective.name
        expected = f"{LABELS[name]} {phrases.with_interval(name, history.without[name])}"
        text += f" Where its history has a hole, expect {expected}."
    yield Limit("Holes in history", text, is_grave=True)


def _of_use(result: Result) -> Iterator[Limit]:
    yield Limit(
        "The share of positives",
        "The probabilities and the precision hold for the share of positives in the validation rows. "
        "If the table was sampled by its label and not weighted back, they do not hold in use.",
    )
    for each in result.audit:
        yield Limit("Groups", audit.verdict(each), is_grave=each.differs)
    if not result.audit:
        yield Limit(
            "Groups", "No column was audited, so it is not known whether the model treats groups alike."
        )
    yield Limit("Causes", "Importance and effects show what goes with the label, and not what causes it.")


def _contents(result: Result, model_file: ModelFile | None) -> str:
    sentences = ["It holds the names of the columns, the labels and some quantiles of each numeric column."]
    if result.card and any(each.kind == "category" for each in result.card.characteristics):
        sentences.append("The categories on the card are in the clear.")
    if result.data.joins:
        sentences.append("The cells of its side tables are in the clear, but for their keys.")
    if result.history and result.history.kept:
        sentences.append("It holds an event for each row of the log, so protect it like the table.")
    elif model_file and model_file.holds_rows:
        sentences.append("It holds training rows, so protect it like the table.")
    elif not model_file or model_file.holds_rows is None:
        sentences.append("It is not known whether it holds training rows.")
    else:
        sentences.append(
            "It holds no training rows, only hashes, with which a guessed row or category can be confirmed."
        )
    return " ".join(sentences)
