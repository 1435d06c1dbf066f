"""Taking passwords and tokens out of a library's message, which may quote what it was given."""

import re
from collections.abc import Iterable
from urllib.parse import quote, quote_plus, unquote


def masked(text: str, secrets: Iterable[str]) -> str:
    """With *** for each secret that stands as a word of its own, whether or not it is escaped as in a URL."""
    spellings = {spell(own) for own in secrets if own for spell in (str, quote, quote_plus, unquote)}
    # The longest go first, as a short one may be a part of them.
    for secret in sorted(spellings, key=len, reverse=True):
        text = re.sub(rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])", "***", text)
    return text
