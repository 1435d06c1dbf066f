"""Long whole numbers that name a card, an account or a person, and measure nothing.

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
_SAMPLE = 2000
_UNIX_SECONDS = (1.1e9, 2.0e9)
"""2004 to 2033. Ten-digit account numbers crowd below this range, and American phone numbers above it."""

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
_WRITTEN = re.compile(r"\d{7}|^\d{6}$|\d\.\d+e\+\d|\d{2,}([-. ]\d{2,}){2}|\(\d+\) ?\d{3}")


def is_identifier(words: Sequence[str], values: Floats) -> bool:
    """`words` are those of the column's name."""
    values = values[~np.isnan(values)]
    if np.abs(values).max() < _LONG_IF_NAMED or np.any(values != np.round(values)):
        return False
    # Each value counts once, so that neither a busy card nor a 0 for "none" sways the answer.
    different = np.unique(np.abs(values[np.abs(values) > 1]))
    sample = np.random.default_rng(0).permutation(different)[:_SAMPLE]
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
    return bool(_WRITTEN.search(text))


def _is_named_as_quantity(words: Sequence[str]) -> bool:
    return any(_QUANTITY_WORDS.fullmatch(word) or _TIME_WORDS.fullmatch(word) for word in words)


def _are_times(values: Floats) -> bool:
    """Unix times in any unit, or dates that are written as 20240131, with or without the time of day."""
    low, high = np.quantile(values, [0.02, 0.98], method="nearest")
    earliest, latest = _UNIX_SECONDS
    if any(earliest * unit <= low and high < latest * unit for unit in (1, 1e3, 1e6, 1e9)):
        return True
    for digits, form in {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}.items():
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
        digits = values[(values >= 100 * place) & (values < place * _EXACT / 100)] // place % 10
        if len(digits) >= FEW:
            shares = np.bincount(digits.astype(int), minlength=10) / len(digits)
            unevenness = 10 * np.sum(np.square(shares - 0.1))
            if unevenness > max(0.1, chdtri(9, 1e-5) / len(digits)):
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
            fits = [-len(own) * (np.log(9) + length * np.log(10))]
        else:
            fits = [_uniform(own), _uniform(np.log(own / own[0])) - np.log(own).sum() - 1, _log_normal(own)]
        even += of_length + fits[0]
        curved += of_length + max(fits)
    return bool(max(curved, _log_normal(values)) - even > max(2, 0.03 * len(values)))


def _uniform(values: Floats) -> float:
    count = len(values)
    return float(-count * np.log(np.ptp(values) * (count + 1) / (count - 1)) - 2)


def _log_normal(values: Floats) -> float:
    # Over the first value, so that the logarithms of close numbers still differ.
    spread = np.log(values / values[0]).std()
    if not spread:
        return -np.inf
    return float(-len(values) * (np.log(spread * np.sqrt(2 * np.pi)) + 0.5) - np.log(values).sum() - 2)
