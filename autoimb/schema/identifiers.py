"""Whole numbers that count the rows, or name a card, an account or a person, and measure nothing.

A model keeps values of every numeric column, as quantiles, knots and thresholds. So an identifier must never
be read as a number: as a category it is held only as a hash.
"""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import chdtri

from autoimb.arrays import Floats
from autoimb.read.table import FEW

_LONG = 1e7
"""From eight digits on, the values alone can mark a column as an identifier."""
_LONG_IF_NAMED = 1e5
_EXACT = 2.0**53
"""Beyond it a float has lost its last digits."""
_SAMPLE_SIZE = 2000
_MIN_NUMBERED_VALUES = 30
_ALL_DIFFERENT = 0.98
"""Below 1, since copied rows repeat a number."""

# Ten-digit account numbers crowd below this range, and American phone numbers above it.
_EARLIEST_UNIX_TIME = 1.1e9  # 2004
_LATEST_UNIX_TIME = 2.0e9  # 2033
_DATE_FORMS_BY_DIGITS = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}

_IDENTIFIER_WORDS = re.compile(
    r"\w*(card|account|phone)(no|nr|num|number)?|\w+(nummer|nr)|acct|pan|iban|tel|mobile|fax|msisdn|imei|imsi"
    "|ssn|nhs|mrn|npi|bsn|cpf|cpr|pesel|passport|serial|barcode"
    "|id|no|nr|nbr|num|number|nummer|numero|ref|reference"
)
_NOT_THE_SUBJECT = {"per", "of", "on", "in", "by", "total"}
"""After one of these, `account` or `number` only says what a quantity is about."""
_QUANTITY_WORDS = re.compile(
    "(amount|amt|cent|price|cost|income|salary|wage|revenue|sale|turnover|profit|balance|asset|debt|budget"
    "|limit|total|sum|count|size|volume|byte|bit|population|gdp|usd|eur|duration|distance)s?"
)
_TIME_WORDS = re.compile(
    r"\w*(time|timestamp)|date|ts|dt|t|at|when|epoch|unix|clock|created|updated|step|tick|day"
    "|(milli|micro|nano)?(second|sec)s?|millis|ms|ns"
)
_LONG_NUMBER = re.compile(r"\d{7}|^\d{6}$|\d\.\d+e\+\d|\d{2,}([-. ]\d{2,}){2}|\(\d+\) ?\d{3}")


def is_row_number(values: Floats) -> bool:
    """Whether whole numbers run in equal steps or fill their range.

    That they all differ is not enough, since incomes do too.
    """
    steps = np.diff(values)
    if steps[0] != 0 and np.all(steps == steps[0]):
        return True
    different = np.unique(values)
    if len(different) < max(_MIN_NUMBERED_VALUES, 0.5 * len(values)):
        return False
    # Measurements that crowd a range collide, and thin out towards its ends.
    span = different[-1] - different[0] + 1
    if span == len(different) and span >= 100:
        return True
    return bool(len(different) >= _ALL_DIFFERENT * len(values) and span <= 2 * len(different))


def is_serial_number(values: Floats) -> bool:
    """Whether whole numbers all differ, and are of one length of five digits or more, or mostly rise."""
    different = np.unique(values)
    if len(different) < max(_MIN_NUMBERED_VALUES, _ALL_DIFFERENT * len(values)):
        return False
    lowest = different[0]
    highest = different[-1]
    same_length = lowest > 0 and len(f"{lowest:.0f}") == len(f"{highest:.0f}") > 4
    return bool(same_length or np.mean(np.diff(values) > 0) > 0.95)


def is_identifier(words: Sequence[str], values: Floats) -> bool:
    """Whether long numbers name something. `words` are those of the column's name."""
    values = values[~np.isnan(values)]
    if np.abs(values).max() < _LONG_IF_NAMED or np.any(values != np.round(values)):
        return False
    # Each value counts once, so that neither a busy card nor a 0 for "none" sways the answer.
    different = np.unique(np.abs(values[np.abs(values) > 1]))
    sample = np.random.default_rng(0).permutation(different)[:_SAMPLE_SIZE]
    if is_named_as_identifier(words) and np.median(sample) >= _LONG_IF_NAMED:
        return True
    if np.quantile(sample, 0.75) < _LONG or _is_named_as_quantity(words):
        return False
    if _are_times(sample) or _are_rounded(sample):
        return False
    # So few values show no shape, and as categories they lose nothing.
    if len(different) <= min(FEW, len(values) / 2):
        return True
    return _have_fixed_digits(sample) or not _thin_out(sample)


def is_named_as_identifier(words: Sequence[str]) -> bool:
    """Such as `card` or `invoice_no`, but not `card_limit` or `bytes_per_account`."""
    return bool(_IDENTIFIER_WORDS.fullmatch(words[-1])) and _NOT_THE_SUBJECT.isdisjoint(words)


def holds_long_number(text: str) -> bool:
    """Also one that is written in groups, as card and phone numbers are."""
    return bool(_LONG_NUMBER.search(text))


def _is_named_as_quantity(words: Sequence[str]) -> bool:
    return any(_QUANTITY_WORDS.fullmatch(word) or _TIME_WORDS.fullmatch(word) for word in words)


def _are_times(values: Floats) -> bool:
    """Unix times in any unit, or dates that are written as 20240131, with or without the time of day."""
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    for per_second in (1, 1e3, 1e6, 1e9):
        if _EARLIEST_UNIX_TIME * per_second <= low and high < _LATEST_UNIX_TIME * per_second:
            return True
    for digits, form in _DATE_FORMS_BY_DIGITS.items():
        year = 10.0 ** (digits - 4)
        if 1800 * year <= low and high < 2200 * year:
            dates = pd.to_datetime([f"{value:.0f}" for value in values], format=form, errors="coerce")
            return bool(dates.notna().mean() > 0.95)
    return False


def _are_rounded(values: Floats) -> bool:
    """To hundreds, to a disk's blocks, or to a few significant digits."""
    whole_units = (values < _EXACT) & ((values % 100 == 0) | (values % 512 == 0))
    few_digits = np.array([float(f"{value:.5g}") == value for value in values])
    return bool(np.mean(whole_units | few_digits) > 0.5)


def _have_fixed_digits(values: Floats) -> bool:
    """Whether an inner digit favours some figures, as an issuer's prefix or a birthday makes it do.

    In a measurement, the digits that are far finer than its spread take all ten figures alike.
    """
    low, high = np.quantile(values, [0.05, 0.95])
    place = 1000.0
    while 30 * place < high - low:
        has_inner_digit = (values >= 100 * place) & (values < place * _EXACT / 100)
        digits = values[has_inner_digit] // place % 10
        if len(digits) >= FEW:
            shares = np.bincount(digits.astype(int), minlength=10) / len(digits)
            unevenness = 10 * np.sum(np.square(shares - 0.1))
            by_chance = chdtri(9, 1e-5) / len(digits)  # Pearson's chi-squared test, per value.
            if unevenness > max(0.1, by_chance):
                return True
        place *= 10
    return False


def _thin_out(values: Floats) -> bool:
    """Whether they grow rarer towards an end, where identifiers of each length fill their range evenly.

    It compares log-likelihoods, less one for each parameter: an even spread within each length, against a
    curve within each length, and against one curve through all.
    """
    lengths = np.floor(np.log10(values))
    even = 0.0
    curved = 0.0
    for length in np.unique(lengths):
        own = values[lengths == length]
        of_length = len(own) * np.log(len(own) / len(values)) - 1
        if len(own) < 5:
            # Too few to show a range, so they spread over all numbers of their length.
            even_fit = -len(own) * (np.log(9) + length * np.log(10))
            best_fit = even_fit
        else:
            even_fit = _uniform(own)
            best_fit = max(even_fit, _log_uniform(own), _log_normal(own))
        even += of_length + even_fit
        curved += of_length + best_fit
    gain = max(curved, _log_normal(values)) - even
    return bool(gain > max(2, 0.03 * len(values)))


def _uniform(values: Floats) -> float:
    count = len(values)
    width = np.ptp(values) * (count + 1) / (count - 1)
    return float(-count * np.log(width) - 2)


def _log_uniform(values: Floats) -> float:
    return float(_uniform(_relative_logs(values)) - np.log(values).sum() - 1)


def _log_normal(values: Floats) -> float:
    spread = _relative_logs(values).std()
    if not spread:
        return -np.inf
    return float(-len(values) * (np.log(spread * np.sqrt(2 * np.pi)) + 0.5) - np.log(values).sum() - 2)


def _relative_logs(values: Floats) -> Floats:
    """Over the first value, so that the logarithms of close numbers still differ."""
    return np.log(values / values[0])
