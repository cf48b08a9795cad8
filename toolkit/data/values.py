"""Comparing values that a spreadsheet or another program may have written differently."""

import re
from decimal import Decimal

_WITH_POINT = re.compile(r"[-+]?(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d{1,3})?")
_WITH_COMMA = re.compile(r"[-+]?\d+,\d+")
_LONGEST = 64


def comparable(value: object) -> str:
    """A value's text, without letter case or any spaces."""
    return "".join(str(value).casefold().split())


def as_id(value: object) -> str:
    """The text of an id or a code. A column of whole numbers has 7.0 for 7 once one of them is missing."""
    return str(value).strip().removesuffix(".0")


def same_number(first: str, second: str) -> bool:
    """As 5.0 and 5 are, 09 and 9, 1,500 and 1500, or 2,5 and 2.5."""
    value = number_value(first)
    return value is not None and value == number_value(second)


def number_value(text: str) -> Decimal | None:
    text = text.strip()
    if len(text) > _LONGEST or not text.lstrip("-+.")[:1].isdecimal():
        return None
    if _WITH_POINT.fullmatch(text):
        return Decimal(text.replace(",", ""))
    return Decimal(text.replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None
