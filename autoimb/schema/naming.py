"""What a column's name says about its values."""

import re

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid", "编号", "序号"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "index", "key", "code", "serial", "row", "phone"}
_POSTCODE = re.compile(r"(^| )((zip|post|postal) ?codes?|zip5?|plz)$")
_ENTITY = re.compile(
    "(patient|subject|participant|person|member|customer|client|user|account|household|employee|driver"
    "|machine|device|shop|store|merchant) ?(id|no|nr|nbr|num|number|key|code|name|ref)?"
)


def name_words(name: str) -> list[str]:
    """The words of `snake_case`, `camelCase` or a plain name, in lower case. The list is never empty."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower()) or [""]


def names_an_entity(name: str) -> bool:
    """Such as `order_id`, `id_shop` or `patient`, but not `id_01`, which is one of a series of features."""
    words = name_words(name)
    if words[-1] in _ID_WORDS:
        return True
    if words[0] in _ID_WORDS and not words[-1].isdigit():
        return True
    return bool(_ENTITY.fullmatch(" ".join(words)))


def names_a_serial_number(name: str) -> bool:
    return name_words(name)[-1] in _SERIAL_WORDS


def names_a_postcode(name: str) -> bool:
    return bool(_POSTCODE.search(" ".join(name_words(name))))
