"""NumHG's calculation programs, such as Round(Paraphrase(3,175,K),0): parsing and exact evaluation."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from toolkit.answers.arithmetic import MAX_DIGITS, is_oversized
from toolkit.numeval.numerals import read_number, round_half_up, truncate, write_number
from toolkit.numeval.words import read_words

MAX_LENGTH = 1000
MAX_DEPTH = 12

TEXT_OPERATORS = ("Copy", "Trans", "Span")
ARITHMETIC: dict[str, Callable[[Fraction, Fraction], Fraction]] = {
    "Add": operator.add,
    "Subtract": operator.sub,
    "Multiply": operator.mul,
    "Divide": operator.truediv,
}
ROUNDINGS = {"Round": round_half_up, "SRound": truncate}
OPERATORS = (*TEXT_OPERATORS, "Paraphrase", *ROUNDINGS, *ARITHMETIC)
UNITS = {"K": 10**3, "M": 10**6, "B": 10**9}

_CALL = re.compile(r"([A-Za-z]+)\s*\((.*)\)", re.DOTALL)
_OPERATOR_NAME = re.compile("|".join(OPERATORS))


class ProgramError(ValueError):
    """A program is malformed, past the limits, or has no value."""


@dataclass(frozen=True, slots=True)
class Call:
    operator: str
    arguments: tuple["Call | str", ...]
    """Numbers, units and text stay as they were written."""

    def __str__(self) -> str:
        # Without the space, Add(1,200, 300) could not be told from Add(1, 200,300).
        return f"{self.operator}({', '.join(map(str, self.arguments))})"


def parse(program: str) -> Call:
    if len(program) > MAX_LENGTH:
        raise ProgramError(f"longer than {MAX_LENGTH} characters")
    return _parse_call(program.strip(), depth=1)


def evaluate(program: str) -> str:
    """The program's result, as a headline would write it."""
    return result_of(parse(program))


def tidy(program: str) -> str:
    """The program with regular spacing. A malformed one only loses its padding."""
    try:
        return str(parse(program))
    except ProgramError:
        return re.sub(r"(?<=\() | (?=[(),])", "", " ".join(program.split()))


# The three tests below read the text, not the tree, so that malformed programs are sorted too.


def is_complex(program: str) -> bool:
    """The numerical reasoning task's split: any operator but Copy and Trans."""
    return bool(set(_OPERATOR_NAME.findall(program)) - {"Copy", "Trans"})


def is_copy(program: str) -> bool:
    """The headline task's split: Copy alone. Here Trans counts as reasoning."""
    return set(_OPERATOR_NAME.findall(program)) == {"Copy"}


def outer_operator(program: str) -> str:
    first = _OPERATOR_NAME.search(program)
    return first[0] if first else "none"


def result_of(node: Call | str) -> str:
    value = _value_of(node)
    return value if isinstance(value, str) else write_number(value)


def _parse_call(text: str, depth: int) -> Call:
    if depth > MAX_DEPTH:
        raise ProgramError(f"nested more than {MAX_DEPTH} deep")
    if not (call := _CALL.fullmatch(text)):
        raise ProgramError(f"'{text}' is not an operator with its arguments")
    name, inside = call[1], call[2].strip()
    if name not in OPERATORS:
        raise ProgramError(f"unknown operator '{name}'")
    commas = _outer_commas(inside)
    if name in TEXT_OPERATORS:
        if not inside:
            raise ProgramError(f"{name} needs some text")
        return Call(name, (" ".join(inside.split()),))
    first, second = _split(name, inside, commas)
    if name != "Paraphrase":
        return Call(name, (_parse_operand(first, depth), _parse_operand(second, depth)))
    if second.upper() not in UNITS:
        raise ProgramError(f"unknown unit '{second}'")
    return Call(name, (_parse_operand(first, depth), second))


def _parse_operand(text: str, depth: int) -> Call | str:
    return text if read_number(text) is not None else _parse_call(text, depth + 1)


def _outer_commas(text: str) -> list[int]:
    depths = list(accumulate((character == "(") - (character == ")") for character in text))
    if depths and (depths[-1] or min(depths) < 0):
        raise ProgramError(f"unbalanced parentheses in '{text}'")
    return [place for place, character in enumerate(text) if character == "," and not depths[place]]


def _split(name: str, inside: str, commas: list[int]) -> tuple[str, str]:
    """The two arguments. Commas also group digits, so only one of them separates."""
    splits = [(inside[:comma].strip(), inside[comma + 1 :].strip()) for comma in commas]
    if name in ARITHMETIC:
        splits = [split for split in splits if all(map(_looks_like_operand, split))]
        if len(splits) > 1:
            raise ProgramError(f"'{inside}' can be split into two numbers in several ways")
    if not splits:
        raise ProgramError(f"{name} needs two arguments, not '{inside}'")
    return splits[-1]


def _looks_like_operand(text: str) -> bool:
    return read_number(text) is not None or _CALL.fullmatch(text) is not None


def _value_of(node: Call | str) -> Fraction | str:
    """A computed number, or text that passes through as it was written."""
    if isinstance(node, str):
        return node
    value = _apply(node.operator, node.arguments)
    if isinstance(value, Fraction) and is_oversized(value):
        raise ProgramError(f"the value of {node} has more than {MAX_DIGITS} digits")
    return value


def _apply(name: str, arguments: tuple[Call | str, ...]) -> Fraction | str:
    if name == "Copy":
        return str(arguments[0])
    if name == "Span":
        return Fraction(1)
    if name == "Trans":
        if (value := read_words(str(arguments[0]))) is None:
            raise ProgramError(f"'{arguments[0]}' is not a number in words")
        return value
    first = _number_of(arguments[0])
    if name == "Paraphrase":
        return first / UNITS[str(arguments[1]).upper()]
    second = _number_of(arguments[1])
    if name in ROUNDINGS:
        if second.denominator != 1 or not 0 <= second <= MAX_DIGITS:
            raise ProgramError(f"cannot round to {write_number(second)} decimals")
        return ROUNDINGS[name](first, int(second))
    if name == "Divide" and not second:
        raise ProgramError("division by zero")
    return ARITHMETIC[name](first, second)


def _number_of(node: Call | str) -> Fraction:
    value = _value_of(node)
    if (number := read_number(value) if isinstance(value, str) else value) is None:
        raise ProgramError(f"'{value}' is not a number")
    return number
