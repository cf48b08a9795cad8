"""Arithmetic expressions, such as (5-3)*2, evaluated exactly and without `eval`."""

import re
from collections.abc import Sequence
from fractions import Fraction

from toolkit.numeval.numerals import is_oversized, read_number
from toolkit.numeval.programs import ARITHMETIC, MAX_DEPTH, ProgramError

_UNSIGNED = r"(?:[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+)"
SIGNED = rf"(?:(?<![\w)])[-−])?{_UNSIGNED}"
"""The stretch of text that one number takes up. A hyphen after a word or number is no sign."""

_SUMS = {"+": "Add"} | dict.fromkeys("-−–", "Subtract")
_PRODUCTS = dict.fromkeys("*x×", "Multiply") | dict.fromkeys("/÷", "Divide")
_TOKEN = re.compile(rf"{_UNSIGNED}|\s+|.")

Token = Fraction | str


def read_signed(text: str) -> Fraction | None:
    size = read_number(text.lstrip("-−"))
    return -size if size and text[0] in "-−" else size


def tokenize(expression: str) -> list[str]:
    """Numbers, signs and spaces, which together spell the expression."""
    tokens: list[str] = []
    previous = ["(", "("]
    for token in _TOKEN.findall(expression):
        is_negated = tokens[-1:] in (["-"], ["−"]) and previous[0] in ("(", *_SUMS, *_PRODUCTS)
        if is_negated and read_number(token) is not None:
            tokens[-1] += token
        else:
            tokens.append(token)
        if not token.isspace():
            previous = [previous[1], token]
    return tokens


def calculate(tokens: Sequence[Token]) -> Fraction:
    """The value of numbers, signs and parentheses, with the usual precedence."""
    unread = [token for token in reversed(tokens) if isinstance(token, Fraction) or not token.isspace()]
    value = _chain(unread, _SUMS, depth=0)
    if unread:
        raise ProgramError(f"unexpected '{unread[-1]}'")
    return value


def _chain(unread: list[Token], signs: dict[str, str], depth: int) -> Fraction:
    def operand() -> Fraction:
        return _chain(unread, _PRODUCTS, depth) if signs is _SUMS else _factor(unread, depth)

    value = operand()
    while unread and unread[-1] in signs:
        name, other = signs[str(unread.pop())], operand()
        if name == "Divide" and not other:
            raise ProgramError("division by zero")
        if is_oversized(value := ARITHMETIC[name](value, other)):
            raise ProgramError("too many digits")
    return value


def _factor(unread: list[Token], depth: int) -> Fraction:
    token = unread.pop() if unread else ""
    if isinstance(token, Fraction):
        return token
    if token == "(" and depth < MAX_DEPTH:
        value = _chain(unread, _SUMS, depth + 1)
        if unread and unread.pop() == ")":
            return value
    raise ProgramError("a number is missing, or parentheses are unbalanced or too deep")
