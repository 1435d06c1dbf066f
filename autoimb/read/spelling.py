"""When two pieces of text mean the same, and how text is shown in a message."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal

from autoimb.processes import command_line

UNKNOWN = frozenset(["", "?", "na", "n/a", "#n/a", "nan", "null", "<null>", "<na>", "\\n"])
"""What exports write for a missing value, in lower case."""
BLANK = " \t\n\xa0\u3000\x1a\0"
"""A cell that holds only these characters is empty."""
TRUTH = {"true": "1", "false": "0"}

_NUMBER = re.compile(r"[-+]?(\d{1,40}[.,]?\d{0,40}|\.\d{1,40})(e[-+]?\d{1,3})?")
_GUARDED_FORMULA = re.compile(r"'([=@]|[-+].*[^']$)", re.DOTALL)


def tidy(text: str) -> str:
    """Without padding, and without the apostrophe that keeps a spreadsheet from running a formula."""
    text = unicodedata.normalize("NFC", text.replace("\0", "").strip())
    return text[1:] if _GUARDED_FORMULA.match(text) else text


def folded(text: str) -> str:
    """The same for texts that differ only in case, spacing or Unicode form."""
    # Most codes are plain, and a table may have a million.
    if text.isascii() and text.isalnum():
        return text.lower()
    return " ".join(unicodedata.normalize("NFKC", tidy(text)).casefold().split())


def category_key(text: str) -> str:
    """Single letters keep their case, because code books use both `a` and `A`."""
    text = tidy(text)
    return text if len(text) == 1 else folded(text).removesuffix(".")


def label_key(text: str) -> str:
    """The same for `Yes`, ` yes ` and `yes.`, and for `1`, `1.0`, `'1'` and `True`."""
    key = folded(text).replace("−", "-")
    if len(key) > 1 and key[0] == key[-1] == "'":
        key = key[1:-1].strip()
    if _NUMBER.fullmatch(key):
        # Adding zero turns -0 into 0.
        number = Decimal(key.replace(",", ".")) + 0
        return f"{number.normalize():f}"
    key = key.removesuffix(".") or key
    return TRUTH.get(key, key)


def shown(value: object) -> str:
    """Quoted, short and free of control characters."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def short(text: str, most: int) -> str:
    text = " ".join(text.split())
    return text if len(text) <= most else text[: most - 1] + "…"


def listed(items: Iterable[str], most: int = 12) -> str:
    items = list(items)
    more = f" and {len(items) - most:,} more" if len(items) > most else ""
    return ", ".join(items[:most]) + more


def option(flag: str, name: str, position: int) -> str:
    """What to type in a shell to give this column to an option."""
    column = command_line([name]) if name.isprintable() else position + 1
    return f"{flag} {column}"


def printable(line: str) -> str:
    """A label or column name must not move the cursor or recolour the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
