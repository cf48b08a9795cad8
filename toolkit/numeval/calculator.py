"""The external calculator: runs a program, or corrects a chain of thought's equations and what follows.

Replacing a wrong value wherever it later appears would also hit numbers that merely equal it: one
copied from the article, or a count of decimals. So each step's result feeds one later step, as in
the program that the steps spell out, and only results that no step used can reach the answer.
"""

import re
from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction

from toolkit.answers.arithmetic import MAX_DIGITS, PRODUCTS, SUMS, calculate
from toolkit.data.values import number_value, same_number
from toolkit.numeval.chains import WORDING
from toolkit.numeval.numerals import exact_decimals, read_number, write_number
from toolkit.numeval.programs import MAX_LENGTH, ROUNDINGS, TEXT_OPERATORS, ProgramError, evaluate

MAX_EQUATION = 200
_REMEMBERED_RESULTS = 32
_UNSIGNED = r"(?:[0-9]+(?:[.,][0-9]+)*|(?<![\w.])\.[0-9]+)"
_SIGNED = rf"(?:(?<![\w)])[-−])?{_UNSIGNED}"
"""The stretch of text that one number takes up. A hyphen after a word or number is no sign."""
_TOKEN = re.compile(rf"{_UNSIGNED}|\s+|.")


def _clause_pattern(name: str) -> re.Pattern[str]:
    """Matches the writer's wording for an operator, however a tokenizer spaced it."""
    number = r"-?[0-9.,]{0,40}[0-9]"
    operand = r'[^"«]{1,200}' if name in TEXT_OPERATORS else number
    fields = {"{a}": f"(?P<a>{operand})", "{b}": "(?P<b>[0-9]{1,2})", "{result}": f"(?P<result>{number})"}
    pieces = re.findall(r"\{\w+\}|\w+|\S", WORDING[name])
    return re.compile(r"\b" + " ?".join(fields.get(piece, re.escape(piece)) for piece in pieces))


_EQUATION = re.compile(
    rf"(?:«|<<)(?P<left>[^«»<>=]{{1,{MAX_EQUATION}}})=\s{{0,4}}(?P<result>{_SIGNED})\s{{0,4}}(?:»|>>)"
)
_STEPS = {"equation": _EQUATION} | {name: _clause_pattern(name) for name in (*TEXT_OPERATORS, *ROUNDINGS)}
# In prose, 9/11 and 10:30 are one numeral each, so no part of them is replaced.
_NUMERAL = re.compile(rf"{_SIGNED}(?:[/:][0-9]+)*")
# As the variant `operator` writes it. An output may be cut off before its answer.
_PROGRAM = re.compile(
    rf"\bProgram:(?P<program>.{{1,{MAX_LENGTH}}}?)(?:[;\s]{{0,4}}Answer:(?P<answer>.*)|;?$)", re.MULTILINE
)


@dataclass(frozen=True, slots=True)
class _Number:
    written: Fraction
    exact: Fraction
    """What it should be. A right quotient may still be written with fewer decimals."""
    wrong: bool = False

    def correct(self, text: str) -> str:
        return write_number(self.exact, grouped="," in text) if self.wrong else text


def correct_calculations(text: str) -> str:
    """What `answer.calculator` does to an output, whether it holds equations or a program."""
    return _PROGRAM.sub(_with_its_value, correct_equations(text))


def _with_its_value(written: re.Match[str]) -> str:
    """The stated answer stays if the program gives no number, or the same one."""
    try:
        value = evaluate(written["program"])
    except ProgramError:
        return written[0]
    if number_value(value) is None or same_number(value, written["answer"] or ""):
        return written[0]
    return f"Program:{written['program']}; Answer: {value}"


def correct_equations(text: str) -> str:
    """The text with right results. Unreadable equations and divisions by zero are left alone."""
    steps = [(name, step) for name, pattern in _STEPS.items() for step in pattern.finditer(text)]
    unused: deque[_Number] = deque(maxlen=_REMEMBERED_RESULTS)
    pieces, done = [], 0
    for name, step in sorted(steps, key=lambda found: found[1].start()):
        stated = _read_signed(step["result"])
        if step.start() < done or stated is None:
            continue
        lead_in = text[done : step.start()]
        if name == "equation":
            pieces.append(_correct_equation(lead_in, step, stated, unused))
        elif name in ROUNDINGS:
            pieces.append(lead_in + _correct_rounding(name, step, stated, unused))
        else:
            unused.append(_Number(stated, stated))
            pieces.append(lead_in + step[0])
        done = step.end()
    latest = {number.written: number for number in unused}
    return "".join(pieces) + _correct_numerals(text[done:], list(latest.values()))


def _correct_equation(lead_in: str, step: re.Match[str], stated: Fraction, unused: deque[_Number]) -> str:
    tokens = _tokenize(step["left"])
    values = {
        place: value for place, token in enumerate(tokens) if (value := _read_signed(token)) is not None
    }
    operands = _take_operands(list(values.values()), unused)

    def value_with(numbers: Sequence[Fraction]) -> Fraction:
        by_place = dict(zip(values, numbers, strict=True))
        return calculate([by_place.get(place, token) for place, token in enumerate(tokens)])

    try:
        exact_operands = [operand.exact for operand in operands]
        shown_operands = [operand.exact if operand.wrong else operand.written for operand in operands]
        exact = value_with(exact_operands)
        shown = exact if shown_operands == exact_operands else value_with(shown_operands)
    except ArithmeticError:
        unused.append(_Number(stated, stated))
        return lead_in + step[0]
    decimals = len(step["result"].partition(".")[2])
    if _agrees(stated, decimals, exact):
        result = _Number(stated, exact)
    else:  # 0.33*100=33 is right as it stands, although 0.33 stood for a third
        result = _Number(stated, shown) if stated == shown else _Number(stated, exact, wrong=True)
    unused.append(result)
    for place, operand in zip(values, operands, strict=True):
        tokens[place] = operand.correct(tokens[place])
    return _correct_numerals(lead_in, [*operands, result]) + _rewrite(step, "left", "".join(tokens), result)


def _correct_rounding(name: str, step: re.Match[str], stated: Fraction, unused: deque[_Number]) -> str:
    """Rounding is no equation, and headlines round loosely: it is redone only for a corrected operand."""
    written, decimals = _read_signed(step["a"]), int(step["b"])
    operands = [] if written is None else _take_operands([written], unused)
    if not any(operand.wrong for operand in operands) or decimals > MAX_DIGITS:
        unused.append(_Number(stated, stated))
        return step[0]
    exact = ROUNDINGS[name](operands[0].exact, decimals)
    unused.append(result := _Number(stated, exact, wrong=exact != stated))
    return _rewrite(step, "a", operands[0].correct(step["a"]), result)


def _agrees(stated: Fraction, decimals: int, exact: Fraction) -> bool:
    if exact_decimals(exact) is not None:
        return stated == exact
    is_rounded = any(stated == rounding(exact, decimals) for rounding in ROUNDINGS.values())
    return is_rounded and (stated != 0 or decimals > 0)


def _take_operands(values: Sequence[Fraction], unused: deque[_Number]) -> list[_Number]:
    """For each value, the earlier result that it repeats, if any. The latest results go first."""
    operands = [_Number(value, value) for value in values]
    # Pairs of integers compare and hash many times faster than fractions.
    places = defaultdict(list)
    for place, value in enumerate(values):
        places[value.as_integer_ratio()].append(place)
    earlier = [number.written.as_integer_ratio() for number in unused]
    for ratio in places.keys() & earlier:
        sources = [at for at, other in enumerate(earlier) if other == ratio][-len(places[ratio]) :]
        for place, source in reversed(list(zip(places[ratio], sources, strict=False))):
            operands[place] = unused[source]
            del unused[source], earlier[source]
    return operands


def _correct_numerals(text: str, numbers: Sequence[_Number]) -> str:
    """Numbers that were written alike are met in their order, and the last one stands for the rest."""
    if not (_NUMERAL.search(text) and any(number.wrong for number in numbers)):
        return text
    waiting: dict[Fraction | None, list[_Number]] = {}
    for number in numbers:
        waiting.setdefault(number.written, []).append(number)

    def correct(numeral: re.Match[str]) -> str:
        if not (alike := waiting.get(_read_signed(numeral[0]))):
            return numeral[0]
        return (alike.pop(0) if len(alike) > 1 else alike[0]).correct(numeral[0])

    return _NUMERAL.sub(correct, text)


def _rewrite(step: re.Match[str], group: str, operands: str, result: _Number) -> str:
    text, middle = step.string, slice(step.end(group), step.start("result"))
    before, after = text[step.start() : step.start(group)], text[step.end("result") : step.end()]
    return before + operands + text[middle] + result.correct(step["result"]) + after


def _read_signed(text: str) -> Fraction | None:
    size = read_number(text.lstrip("-−"))
    return -size if size and text[0] in "-−" else size


def _tokenize(expression: str) -> list[str]:
    """Numbers, signs and spaces, which together spell the expression."""
    tokens: list[str] = []
    previous = ["(", "("]
    for token in _TOKEN.findall(expression):
        is_negated = tokens[-1:] in (["-"], ["−"]) and previous[0] in ("(", *SUMS, *PRODUCTS)
        if is_negated and read_number(token) is not None:
            tokens[-1] += token
        else:
            tokens.append(token)
        if not token.isspace():
            previous = [previous[1], token]
    return tokens
