"""The exact value of an arithmetic expression, in plain text or LaTeX, without `eval`."""

import math
import operator
from collections.abc import Callable, Sequence
from fractions import Fraction

MAX_DIGITS = 40
MAX_DEPTH = 12

Token = Fraction | str
Operations = dict[str, Callable[[Fraction, Fraction], Fraction]]

SUMS: Operations = {"+": operator.add} | dict.fromkeys("-−–", operator.sub)
PRODUCTS: Operations = dict.fromkeys([*"*x×·", r"\times", r"\cdot"], operator.mul) | dict.fromkeys(
    [*"/÷", r"\div"], operator.truediv
)
_BRACKETS = {"(": ")", "{": "}"}


def calculate(tokens: Sequence[Token]) -> Fraction:
    """The value of numbers, signs and brackets. Raises ArithmeticError unless it is a rational number."""
    unread = [token for token in reversed(tokens) if isinstance(token, Fraction) or not token.isspace()]
    value = _chain(unread, SUMS, depth=0)
    if unread:
        raise ArithmeticError(f"unexpected '{unread[-1]}'")
    return value


def is_oversized(value: Fraction) -> bool:
    return max(abs(value.numerator), value.denominator) >= 10**MAX_DIGITS


def _chain(unread: list[Token], operations: Operations, depth: int) -> Fraction:
    def operand() -> Fraction:
        return _chain(unread, PRODUCTS, depth) if operations is SUMS else _power(unread, depth)

    value = operand()
    while unread and unread[-1] in operations:
        operation = operations[str(unread.pop())]
        if is_oversized(value := operation(value, operand())):
            raise OverflowError("too many digits")
    return value


def _power(unread: list[Token], depth: int) -> Fraction:
    if unread and unread[-1] in SUMS and depth < MAX_DEPTH:
        return SUMS[str(unread.pop())](Fraction(0), _power(unread, depth + 1))
    base = _factor(unread, depth)
    if not unread or unread[-1] != "^":
        return base
    unread.pop()
    exponent = _power(unread, depth + 1)
    if exponent.denominator != 1 or abs(exponent) > 4 * MAX_DIGITS or is_oversized(base**exponent.numerator):
        raise OverflowError("the power is not whole, or too large")
    return base**exponent.numerator


def _factor(unread: list[Token], depth: int) -> Fraction:
    token = unread.pop() if unread and depth <= MAX_DEPTH else ""
    if isinstance(token, Fraction):
        return token
    if token == r"\frac":
        return _factor(unread, depth + 1) / _factor(unread, depth + 1)
    if token in (r"\sqrt", "√"):
        square = _factor(unread, depth + 1)
        root = Fraction(math.isqrt(abs(square.numerator)), math.isqrt(square.denominator))
        if root * root == square:
            return root
    elif token in _BRACKETS:
        value = _chain(unread, SUMS, depth + 1)
        if unread and unread.pop() == _BRACKETS[token]:
            return value
    raise ArithmeticError("a number is missing or irrational, or brackets are unbalanced or too deep")
