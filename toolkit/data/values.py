"""Comparing values that a spreadsheet or another program may have written differently."""

import re
from fractions import Fraction
from functools import lru_cache

_WITH_POINT = re.compile(r"[-+]?(?=\.?\d)(?:\d{1,3}(?:,\d{3})+|\d*)(?:\.\d*)?(?:[eE][-+]?\d{1,3})?")
_WITH_COMMA = re.compile(r"[-+]?\d+,\d+")
_FRACTION = re.compile(r"[-+]?\d+/0*[1-9]\d*")
_LONGEST = 64


def comparable(value: object) -> str:
    """A value's text, without letter case or any spaces."""
    return "".join(str(value).casefold().split())


def as_id(value: object) -> str:
    """The text of an id or a code. A column of whole numbers has 7.0 for 7 once one of them is missing."""
    return str(value).strip().removesuffix(".0")


def same_number(first: str, second: str) -> bool:
    """As 5.0 and 5 are, 09 and 9, 1,500 and 1.5e3, 2,5 and 2.5, or 3/4 and 0.75."""
    value = number_value(first)
    return value is not None and value == number_value(second)


def number_value(text: str) -> Fraction | None:
    text = text.strip()
    return _parse(text) if len(text) <= _LONGEST else None


@lru_cache(maxsize=4096)
def _parse(text: str) -> Fraction | None:
    if _WITH_POINT.fullmatch(text) or _FRACTION.fullmatch(text):
        return Fraction(text.replace(",", ""))
    return Fraction(text.replace(",", ".")) if _WITH_COMMA.fullmatch(text) else None


def spreadsheet_text(text: str) -> str:
    """With an apostrophe before what a spreadsheet would run as a formula. A number such as -5 is none."""
    is_formula = text.lstrip().startswith(("=", "+", "-", "@")) and number_value(text) is None
    return f"'{text}" if is_formula else text
