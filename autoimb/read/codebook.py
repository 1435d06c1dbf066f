"""What the stored numbers of a statistics package mean: dates, labelled categories, or missing values."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from autoimb.arrays import Floats
from autoimb.read.table import Cells

_DAY = 86_400
_LARGEST_SECONDS = 1e12
"""Beyond the year 30,000, which is far from where microseconds would overflow."""
_WIDTH = r"\d*\.?\d*$"
_SPSS_TIMES = r"([AEJS]?DATE|DATETIME|YMDHMS|MOYR|QYR|WKYR)" + _WIDTH
_SAS_TIMES = (
    r"(DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(B|E|IS)8601D[NTXZ]|NLDATM[A-Z]*|EURDFDT)"
    + _WIDTH
)
_SAS_DATES = (
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|(WEEK|WORD)DAT[EX]|JULIAN"
    r"|DAY|DOWNAME|JULDAY|MONNAME|MONTH|QTRR?|WEEK(DAY|[UVW])|YEAR"
    r"|(B|E|IS)8601DA|NLDATE[A-Z]*|EURDF(DD|DE|MY|WDX|WKX)|MINGUO|NENGO)" + _WIDTH
)
_TICKS: dict[str, tuple[str, dict[str, float]]] = {
    "Stata": ("1960-01-01", {r"%-?t[cC]": 0.001, r"%-?t?d": _DAY}),
    "SPSS": ("1582-10-14", {_SPSS_TIMES: 1}),
    "SAS": ("1960-01-01", {_SAS_TIMES: 1, _SAS_DATES: _DAY}),
}
"""By package: the day from which it counts, and the seconds in a tick of each display format."""
_STATA_PERIOD = re.compile(r"%-?t([wmqh])")
_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
_NO_ANSWER = re.compile(
    r"(?i)\b(missing|refus\w*|unknown|do ?n.?t know|not (applicable|answered|asked|available|known|stated)"
    r"|inapplicable|no (answer|response)|n/?a|dk)\b"
)
_SPECIAL_CODE = re.compile(r"-.*|9+[5-9]")
_LONGEST_SCALE = 10
"""Two labels that are further apart mark the ends of a measurement, as in "under 1" and "90 or more"."""


@dataclass(frozen=True, kw_only=True)
class Variable:
    package: str
    format: str
    labels: Mapping[Any, str]

    def decoded(self, cells: Cells) -> Cells:
        if self.names_categories:
            return self._labelled(cells)
        if cells.type == pa.string():
            return cells
        if unanswered := [code for code, label in self._labels.items() if _NO_ANSWER.search(label)]:
            cells = pc.if_else(np.isin(cells.to_numpy(), unanswered), None, cells)
        seconds = self._unix_seconds(cells)
        return cells if seconds is None else _timestamps(seconds)

    @cached_property
    def names_categories(self) -> bool:
        """Otherwise the labels only explain a few values of a measurement.

        The rows have no say, so that every file with these labels is read alike.
        """
        if any(isinstance(code, str) for code in self._labels):
            return True
        codes = [
            code
            for code, label in self._labels.items()
            if not (
                _SPECIAL_CODE.fullmatch(_spelt(code)) or _NO_ANSWER.search(label) or label == _spelt(code)
            )
        ]
        return len(codes) > 2 or (len(codes) == 2 and abs(codes[0] - codes[1]) <= _LONGEST_SCALE)

    @cached_property
    def _labels(self) -> dict[Any, str]:
        """Without those of the missing values .a to .z, which are gaps by now."""
        is_text = self.package == "SPSS" or self.format.startswith("$")
        return {code: label for code, label in self.labels.items() if is_text or not isinstance(code, str)}

    def _labelled(self, cells: Cells) -> Cells:
        """A code without a label stands for itself. Codes that share a label stay apart."""
        uses = Counter(self._labels.values())
        found = cells.combine_chunks().dictionary_encode()
        texts = []
        for code in found.dictionary.to_pylist():
            label = self._labels.get(code) or _spelt(code)
            texts.append(f"{label} ({_spelt(code)})" if uses[label] > 1 else label)
        return pa.chunked_array([pa.array(texts, pa.string()).take(found.indices)])

    def _unix_seconds(self, cells: Cells) -> Floats | None:
        """None unless the format is that of a date."""
        if self.package == "Stata" and (period := _STATA_PERIOD.match(self.format)):
            return _period_starts(cells.to_numpy().astype(float), _PERIODS_A_YEAR[period[1]])
        first_day, ticks = _TICKS[self.package]
        for pattern, seconds in ticks.items():
            if re.match(pattern, self.format):
                origin = np.datetime64(first_day, "s").astype(np.int64)
                return cells.to_numpy().astype(float) * seconds + origin
        return None


def _spelt(code: Any) -> str:
    return code if isinstance(code, str) else repr(code).removesuffix(".0")


def _period_starts(periods: Floats, per_year: int) -> Floats:
    """In Unix seconds, of Stata's weeks, months, quarters or half-years since 1960."""
    years, within = np.divmod(np.nan_to_num(periods).astype(np.int64), per_year)
    months = 12 * (years - 10)
    days = np.zeros_like(within)
    if per_year == _PERIODS_A_YEAR["w"]:
        days = 7 * within
    else:
        months += within * (12 // per_year)
    seconds = months.astype("M8[M]").astype("M8[s]").astype(np.int64) + days * _DAY
    return np.where(np.isnan(periods), np.nan, seconds)


def _timestamps(seconds: Floats) -> Cells:
    """To the millisecond, since SPSS's seconds since 1582 leave a float little more."""
    is_time = np.abs(seconds) < _LARGEST_SECONDS
    milliseconds = np.rint(np.where(is_time, seconds, 0) * 1000).astype(np.int64)
    return pa.chunked_array([pa.array(milliseconds * 1000, pa.timestamp("us"), mask=~is_time)])
