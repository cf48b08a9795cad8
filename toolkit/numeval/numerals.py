"""Finding numerals in text, and converting between their text and their exact value."""

import math
import re
from fractions import Fraction
from functools import lru_cache
from itertools import count

from toolkit.answers.arithmetic import MAX_DIGITS

NUMERAL = re.compile(r"\d{1,3}(?:,\d{3})+|\d+[./]\d+|\d+")
"""NumEval's rule. It ignores signs and word boundaries, and finds two numerals in 1,234.56."""

SHOWN_DECIMALS = 4
"""Of a quotient that does not end."""

_NUMBER = re.compile(r"(?:[1-9][0-9]{0,2}(?:,[0-9]{3})+|[0-9]+)(?:\.[0-9]+)?|\.[0-9]+")


def find_numerals(text: str) -> list[str]:
    return NUMERAL.findall(text)


@lru_cache(maxsize=4096)
def read_number(text: str) -> Fraction | None:
    """The value of an unsigned number, which may be grouped in threes and have decimals."""
    if len(text) > MAX_DIGITS or not _NUMBER.fullmatch(text):
        return None
    whole, _, decimals = text.replace(",", "").partition(".")
    return Fraction(int(whole + decimals), 10 ** len(decimals))


def round_half_up(value: Fraction, decimals: int) -> Fraction:
    halves = 2 * value.numerator * 10**decimals // value.denominator
    return Fraction((halves + 1) // 2, 10**decimals)


def truncate(value: Fraction, decimals: int) -> Fraction:
    return Fraction(math.trunc(value * 10**decimals), 10**decimals)


def exact_decimals(value: Fraction) -> int | None:
    """How many decimals write the value exactly, or None if they never end."""
    denominator = value.denominator
    if 10 ** denominator.bit_length() % denominator:
        return None
    return next(length for length in count() if 10**length % denominator == 0)


def write_number(value: Fraction, *, grouped: bool = False) -> str:
    """The shortest decimal text of a value: exact, unless its decimals never end."""
    decimals = exact_decimals(value)
    if decimals is None:
        return write_number(round_half_up(value, SHOWN_DECIMALS), grouped=grouped)
    whole, rest = divmod(abs(value.numerator) * 10**decimals // value.denominator, 10**decimals)
    text = f"{whole:,}" if grouped else str(whole)
    return ("-" if value.numerator < 0 else "") + text + (f".{rest:0{decimals}d}" if decimals else "")
