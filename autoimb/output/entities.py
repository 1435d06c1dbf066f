"""An evaluation's counts by entity, in the words that the terminal and the page share."""

from collections.abc import Iterator

from autoimb.output import phrases
from autoimb.output.plurals import plural
from autoimb.runs.evaluation import ByEntity, FirstAlarms, Quartiles, Review
from autoimb.runs.records import Result
from autoimb.schema.times import SECONDS_IN, span


def first_alarm_sentences(counts: ByEntity) -> Iterator[str]:
    alarms = counts.first_alarms
    if alarms.positive:
        yield (
            f"Of {_entities(alarms.positive)} with a positive row, {alarms.alarmed:,} had an alarm, "
            f"{alarms.caught:,} on a positive row, {alarms.in_time:,} by the first positive row "
            f"and {alarms.early:,} ahead of it."
        )
        yield from _timing(counts, alarms)
    else:
        yield "No entity had a positive row."
    if alarms.negative:
        yield (
            f"Of {_entities(alarms.negative)} without a positive row, {alarms.false_alarms:,} had a false "
            f"alarm ({alarms.false_alarms / alarms.negative:.1%})."
        )
    if counts.unplaced:
        yield f"This leaves out {counts.unplaced:,} {plural('row', counts.unplaced)} with no entity or time."


def review_title(counts: ByEntity, review: Review) -> str:
    who = f"the top {review.top:,}" if review.top else "the flagged entities"
    return f"Reviewing {who} in each period of {_length(counts, review.period, exact=True)}"


def review_sentences(review: Review, result: Result) -> Iterator[str]:
    count = len(review.periods)
    yield (
        f"In {count:,} {plural('period', count)}, the means were "
        f"{_mean(sum(period.entities for period in review.periods), count)} entities, "
        f"{_mean(review.positive, count)} with a positive row, {_mean(review.reviewed, count)} reviewed "
        f"and {_mean(review.found, count)} found."
    )
    if review.precision:
        figure = phrases.with_interval("precision", review.precision)
        yield f"Precision: {figure}. {review.found:,} of {review.reviewed:,} reviewed had a positive row."
    if review.recall:
        figure = phrases.with_interval("sensitivity", review.recall)
        yield f"Recall: {figure}. {review.found:,} of {review.positive:,} with a positive row were reviewed."
    if review.top and result.best.threshold is None:
        yield "Entities are ranked by their largest expected loss."
    short = sum(period.entities < (review.top or 0) for period in review.periods)
    if short:
        yield f"{short:,} {plural('period', short)} had fewer than {review.top:,}, so all were reviewed."
    if review.found_before:
        yield (
            "An entity that was found is not counted again, which leaves out "
            f"{review.found_before:,} later positive {plural('period', review.found_before)}; "
            "--review-again keeps it in."
        )


def _timing(counts: ByEntity, alarms: FirstAlarms) -> Iterator[str]:
    if alarms.lead:
        yield f"Against the first positive row, the median first alarm came {_spread(counts, alarms.lead)}."
    if alarms.lead_to_last and alarms.lead_to_last != alarms.lead:
        yield f"Against the last positive row, it came {_spread(counts, alarms.lead_to_last)}."
    if alarms.lapsed:
        yield (
            f"For {alarms.lapsed:,}, an earlier alarm had stopped by the first positive row, "
            "and does not count as early."
        )
    if alarms.positive_from_start:
        yield f"For {alarms.positive_from_start:,}, the first row here is positive, so no alarm can be early."


def _spread(counts: ByEntity, lead: Quartiles) -> str:
    median = _lead(counts, lead.median)
    if lead.lower == lead.upper:
        return median
    return f"{median} (quartiles: {_lead(counts, lead.upper)}, {_lead(counts, lead.lower)})"


def _lead(counts: ByEntity, lead: float) -> str:
    if not lead:
        return "on time"
    return f"{_length(counts, abs(lead))} {'early' if lead > 0 else 'late'}"


def _length(counts: ByEntity, length: float, *, exact: bool = False) -> str:
    """The user's own period is not rounded."""
    if not counts.unit:
        number = f"{length:,.10g}" if exact else span(length, None)
        return f"{number} of {counts.time}"
    if not exact:
        return span(length, counts.unit)
    seconds = length * SECONDS_IN[counts.unit]
    for unit in ("days", "hours", "minutes"):
        count = round(seconds / SECONDS_IN[unit], 6)
        if count >= 1 and count.is_integer():
            return f"{count:,.0f} {plural(unit.removesuffix('s'), int(count))}"
    return f"{seconds:,.10g} s"


def _entities(count: int) -> str:
    return "1 entity" if count == 1 else f"{count:,} entities"


def _mean(total: int, periods: int) -> str:
    mean = total / periods
    return f"{mean:,.0f}" if mean >= 100 else f"{mean:.3g}"
