"""Finding numerals in text, and converting between their text and their exact value."""

import math
import re
from fractions import Fraction

NUMERAL = re.compile(r"\d{1,3}(?:,\d{3})+|\d+[./]\d+|\d+")
"""NumEval's rule. It ignores signs and word boundaries, and finds two numerals in 1,234.56."""

MAX_DIGITS = 40
SHOWN_DECIMALS = 4
"""Of a quotient that does not end."""

_NUMBER = re.compile(r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+")


def find_numerals(text: str) -> list[str]:
    return NUMERAL.findall(text)


def read_number(text: str) -> Fraction | None:
    """The value of an unsigned number, which may be grouped in threes and have decimals."""
    if len(text) > MAX_DIGITS or not _NUMBER.fullmatch(text):
        return None
    return Fraction(text.replace(",", ""))


def is_oversized(value: Fraction) -> bool:
    return max(abs(value.numerator), value.denominator) >= 10**MAX_DIGITS


def round_half_up(value: Fraction, decimals: int) -> Fraction:
    return Fraction(math.floor(value * 10**decimals + Fraction(1, 2)), 10**decimals)


def truncate(value: Fraction, decimals: int) -> Fraction:
    return Fraction(math.trunc(value * 10**decimals), 10**decimals)


def exact_decimals(value: Fraction) -> int | None:
    """How many decimals write the value exactly, or None if they never end."""
    lengths = range(value.denominator.bit_length())
    return next((length for length in lengths if 10**length % value.denominator == 0), None)


def write_number(value: Fraction, *, grouped: bool = False) -> str:
    """The shortest decimal text of a value: exact, unless its decimals never end."""
    decimals = exact_decimals(value)
    if decimals is None:
        return write_number(round_half_up(value, SHOWN_DECIMALS), grouped=grouped)
    whole, rest = divmod(int(abs(value) * 10**decimals), 10**decimals)
    text = f"{whole:,}" if grouped else str(whole)
    return ("-" if value < 0 else "") + text + (f".{rest:0{decimals}d}" if decimals else "")
