"""What a column's name says about its values."""

import re

_ID_WORDS = {"id", "uid", "uuid", "guid", "identifier", "rowid", "userid", "编号", "序号"}
_SERIAL_WORDS = {"no", "nr", "num", "number", "index", "key", "code", "serial", "row", "phone"}
_POSTCODE = re.compile(r"(^| )((zip|post|postal) ?codes?|zip5?|plz)$")
_ENTITY = re.compile(
    "(patient|subject|participant|person|member|customer|client|user|account|household|employee|driver"
    "|machine|device|shop|store|merchant) ?(id|no|nr|nbr|num|number|key|code|name|ref)?"
)
_DATE = re.compile(
    r"(?!(up|candi|vali|consoli|man)dates?$)\w*(dates?|datum|datetime|timestamp|日期|日付|날짜|일자)"
    "|dt|dob|birthday|born|fecha|dato|дата|tarihi?|created|opened|closed"
)
_NOT_A_DATE = re.compile(r"\b(to date|since|until|diff|days|age|count|amount|balance|total|sum|by|per)\b")
_DURATION = re.compile(
    r"duration|elapsed|\b(dur|length|wait(ing)?|lap|pace|spent|delay|(run|up|down) ?time)\b"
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


def names_a_date(name: str) -> bool:
    """Such as `open_date`, `DOB` or `paid_at`, but not `sales_to_date`."""
    words = name_words(name)
    if _NOT_A_DATE.search(" ".join(words)):
        return False
    return any(map(_DATE.fullmatch, words)) or (len(words) > 1 and words[-1] in ("at", "on"))


def names_a_duration(name: str) -> bool:
    return bool(_DURATION.search(" ".join(name_words(name))))


def names_a_postcode(name: str) -> bool:
    return bool(_POSTCODE.search(" ".join(name_words(name))))
