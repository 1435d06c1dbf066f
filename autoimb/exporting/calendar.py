"""The Gregorian calendar in plain arithmetic. Years start in March, so that a leap day comes last."""

from autoimb.exporting.engine import DateFields, Matrix
from autoimb.schema.dates import MICROSECONDS_PER_DAY

SECONDS_PER_DAY = 86_400
_DAYS_BEFORE_1970 = 719_468
"""From 1 March of the year 0."""
_DAYS_PER_ERA = 146_097
"""Of 400 years."""
_FIRST_WEEKDAY = 3


def days_since_1970(date: DateFields) -> Matrix:
    engine = date.day.engine
    width = date.day.width
    months = date.year * 12 + date.month - 3
    starts = _first_days(engine.stack([months, months + 1]))
    day = starts.take(range(width)) + date.day - 1
    next_month = starts.take(range(width, 2 * width))
    engine.refuse(day >= next_month, "a date has a day that its month lacks")
    microseconds = day * MICROSECONDS_PER_DAY + (date.seconds * 1e6).apply("Round")
    return microseconds / MICROSECONDS_PER_DAY


def date_parts(dates: Matrix) -> dict[str, Matrix]:
    """As the block `dates` has them."""
    all_seconds = (dates * SECONDS_PER_DAY).apply("Round")
    days = _quotient(all_seconds, SECONDS_PER_DAY)
    day_of_era = _remainder(days + _DAYS_BEFORE_1970, _DAYS_PER_ERA)
    leap_days = _quotient(day_of_era, 1460) - _quotient(day_of_era, 36_524) + _quotient(day_of_era, 146_096)
    year = _quotient(day_of_era - leap_days, 365)
    day_of_year = day_of_era - (year * 365 + _quotient(year, 4) - _quotient(year, 100))
    month = _quotient(day_of_year * 5 + 2, 153)
    return {
        "month": _remainder(month + 2, 12) + 1,
        "day of month": day_of_year - _days_before(month) + 1,
        "weekday": _remainder(days + _FIRST_WEEKDAY, 7),
        "time of day": (all_seconds - days * SECONDS_PER_DAY) / 3600,
    }


def _first_days(months: Matrix) -> Matrix:
    """Of months that are counted from March of the year 0."""
    year = _quotient(months, 12)
    leap_days = _quotient(year, 4) - _quotient(year, 100) + _quotient(year, 400)
    return year * 365 + leap_days + _days_before(months - year * 12) - _DAYS_BEFORE_1970


def _days_before(month: Matrix) -> Matrix:
    """From March on, every five months have 153 days."""
    return _quotient(month * 153 + 2, 5)


def _quotient(whole: Matrix, divisor: int) -> Matrix:
    return (whole / divisor).apply("Floor")


def _remainder(whole: Matrix, divisor: int) -> Matrix:
    return whole - _quotient(whole, divisor) * divisor
