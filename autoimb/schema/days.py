"""A day as people write it, without its time, to a day of the calendar.

A text is cut into its numbers and its month's name, which choose a format for `strptime`. A parser that takes
anything, as dateutil's does, fills in what a text lacks from today's date and swaps day and month to fit.
"""

import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime
from functools import cache, lru_cache
from math import nan

_EPOCH = datetime(1970, 1, 1)
_ENGLISH = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_LANGUAGES = "cs da de el es fi fr hu id it nb nl pl pt ro ru sv tr uk"
_LONGEST_TEXT = 50
_REMEMBERED_DAYS = 2**16
"""A century of birthdays fits, and each is read several times."""

_FORMATS = {
    "Ynn": ["%Y %m %d"],
    "Yn": ["%Y %m"],
    "nY": ["%m %Y"],
    "nnY": ["%d %m %Y", "%m %d %Y"],
    "nnn": ["%d %m %y", "%m %d %y"],
    "YMn": ["%Y %m %d"],
    "YM": ["%Y %m"],
    "nMY": ["%d %m %Y"],
    "nMn": ["%d %m %y"],
    "MnY": ["%m %d %Y"],
    "Mnn": ["%m %d %y"],
    "MY": ["%m %Y"],
    "Mn": ["%m %y"],
}
"""By a text's parts: Y is a number of four digits, n a shorter one, and M a month's name."""

_PART = re.compile(r"[0-9]+|[^\W\d_]+")
_MARK = r"(?:[-/]|[.年月년월] ?)"
_FIGURES = re.compile(
    rf"\d{{4}}{_MARK}\d\d?{_MARK}\d\d?[.日일]?"
    rf"|\d\d?{_MARK}\d\d?{_MARK}(\d{{4}}|\d\d)\.?"
    r"|(19|20)\d\d([-/m]\d\d|[年년] ?\d\d?[月월])"
    r"|\d\d?/(19|20)\d\d"
)
"""Without a month's name, only these marks tell a date from a fraction or a version."""
_WORDS = re.compile(r"[^\W_]+([-/.,' ]{1,3}[^\W_]+)*\.?")
_MONTH_AND_SHORT_YEAR = re.compile(r"[^\W\d]+\.?([-/]| ?')\d\d")
"""As spreadsheets show a month. With a space, the number would be a day."""
_WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? +|^[^\W\d]+(-feira)?\.?,? (?=\d\d?\D+\d)")
_FILLER = re.compile(r"(?<=\d)(st|nd|rd|th|er|o)\b| (of|de|del)(?= )| ?[rгр]\.$| (at|um|a|a las)$|,$")
_QUARTER = re.compile(r"(?P<year>(19|20)\d\d)[- ]?q(?P<quarter>[1-4])")
_QUARTER_FIRST = re.compile(r"(q[1-4])[- /]?(\d{4})")
_WEEK = re.compile(r"(?P<year>\d{4})-?w(?P<week>\d\d)(-?(?P<day>\d))?")


@dataclass(frozen=True)
class Day:
    """In days since 1970, under each order of day and month. NaN if the calendar has no such day."""

    day_first: float
    month_first: float


@lru_cache(_REMEMBERED_DAYS)
def read_day(text: str) -> Day | None:
    """None if the text, which is in lower case, is not written as a date is."""
    if len(text) > _LONGEST_TEXT:
        return None
    text = _QUARTER_FIRST.sub(r"\2\1", _without_accents(text))
    if found := _QUARTER.fullmatch(text):
        return _parsed(f"{found['year']} {3 * int(found['quarter']) - 2}", ["%Y %m"])
    if found := _WEEK.fullmatch(text):
        return _parsed(f"{found['year']} {found['week']} {found['day'] or 1}", ["%G %V %u"])
    text = _FILLER.sub("", text)
    # Only now that the text is no date as it stands is its first word a weekday: mar may be either.
    return _from_parts(text) or _from_parts(_WEEKDAY.sub("", text))


def is_english_month(word: str) -> bool:
    return word[:3] in _ENGLISH


def _from_parts(text: str) -> Day | None:
    if _FIGURES.fullmatch(text):
        parts = re.findall("[0-9]+", text)
    elif _WORDS.fullmatch(text) and re.search(r"[^\W\d]", text):
        parts = _PART.findall(text)
    else:
        return None
    layout = "".join(map(_kind, parts))
    if layout not in _FORMATS or (layout == "Mn" and not _MONTH_AND_SHORT_YEAR.fullmatch(text)):
        return None
    if "Y" not in layout and len(parts[-1]) < 2:
        return None
    if "M" in layout:
        place = layout.index("M")
        month = _month(parts[place], loosely=len(parts) == 3)
        if month is None:
            return None
        parts[place] = str(month)
    return _parsed(" ".join(parts), _FORMATS[layout])


def _kind(part: str) -> str:
    if not part.isdigit():
        return "M"
    return {1: "n", 2: "n", 4: "Y"}.get(len(part), "?")


def _parsed(numbers: str, formats: list[str]) -> Day:
    days: list[float] = []
    for form in formats:
        try:
            days.append((datetime.strptime(numbers, form) - _EPOCH).days)
        except ValueError:
            days.append(nan)
    return Day(day_first=days[0], month_first=days[-1])


def _month(word: str, *, loosely: bool) -> int | None:
    """Between a day and a year, a misspelt English name counts too."""
    if word in _ENGLISH:
        return _ENGLISH.index(word) + 1
    month = _months_by_name().get(word)
    if month is None and loosely and is_english_month(word):
        return _ENGLISH.index(word[:3]) + 1
    return month


@cache
def _months_by_name() -> dict[str, int]:
    """Each name and its abbreviations, unless two languages mean different months by it."""
    from babel.dates import get_month_names

    meanings = defaultdict(set)
    for language in ["en", *_LANGUAGES.split()]:
        for context in ("format", "stand-alone"):
            for month, name in get_month_names("wide", context, language).items():
                word = _without_accents(name.lower())
                for length in range(3, len(word) + 1):
                    meanings[word[:length]].add(month)
    # Excel's German abbreviation and the Dutch one are no beginnings of a name.
    meanings["mrz"] = meanings["mrt"] = {3}
    return {word: months.pop() for word, months in meanings.items() if len(months) == 1}


def _without_accents(text: str) -> str:
    if text.isascii():
        return text
    letters = (letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return unicodedata.normalize("NFC", "".join(letters))
