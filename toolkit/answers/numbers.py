"""Finding the numbers in a text, each one whole.

No LaTeX library reads the forms that models write: latex2sympy takes 4\\,200 for 204, and pylatexenc
2\\frac{1}{2} for 21/2.
"""

import re
from collections.abc import Iterator, Sequence

import text_to_num

from toolkit.answers.arithmetic import Token, calculate
from toolkit.answers.prose import CLOSING, Mention, not_denied
from toolkit.data.values import number_value

_LONGEST_EXPRESSION = 200

_THOUSANDS = r"(?:,\\! ?|\{,\}|\\[, ]|[, \u00a0\u2009\u202f])"
_DECIMAL = (
    rf"(?:(?:[1-9]\d{{0,2}}(?:{_THOUSANDS}\d{{3}})+(?!\d)|\d+)(?:\.\d+)?|(?<![\w.])\.\d+)"
    r"(?:[eE][-+]?\d{1,2}(?!\d))?"
)
_CURRENCY = r"(?:\\?\$|[€£¥₹])"
_MINUS = r"(?<![A-Za-z\d_)%}])[-−–]"
_GROUP = r"\{(?:[^{}\n]|\{(?:[^{}\n]|\{[^{}\n]{0,60}\}){0,60}\}){0,60}\}"
_COMMAND = rf"(?:\\[dt]?frac(?: ?{_GROUP}|\d){{2}}|\\sqrt ?{_GROUP}|√\d+|\\pi\b|π)"
_VARIABLE = r"(?<![A-Za-z])[xyzn]\b"
_OPERAND = (
    # A number goes on over [.,:], so that no part of 10:30 or 1.2.3 is taken for a number of its own.
    rf"(?:{_CURRENCY}?{_DECIMAL}(?:[.,:]\d+)*(?: \d+/\d+)?(?:{_VARIABLE}(?! ?\w))?|{_COMMAND})"
    rf"(?: ?{_COMMAND})*(?:\^(?!\{{?\\circ)(?:{_GROUP}|-?\d+)|[²³])?"
)
_OPERATOR = r"(?: ?(?:[-+−*/×÷·x]|\\times|\\cdot|\\div) ?|–)"
_EXPRESSION = re.compile(
    rf"(?:{_MINUS})?(?:{_VARIABLE} ?[-+*/] ?|\((?=[\d.$]{{1,20}}{_OPERATOR}))?{_OPERAND}"
    rf"(?:\)?{_OPERATOR}\(?-?(?:{_OPERAND}|{_VARIABLE})(?:\)(?:\^\d)?)?)*+",
    re.ASCII,
)
# The 2 of m^2, x_2 or CO2.
_PART_OF_A_NAME = re.compile(r"(?:[A-Za-z]|[A-Za-z}][\^_]\{?)\Z")
_NOT_ARITHMETIC = re.compile(r"\d+(?:\.\d+)?(?:[-–,.:/]\d+)+")
_TOKEN = re.compile(rf"({_DECIMAL})|\\[a-z]+|\S", re.ASCII)
_RESPELLINGS = [
    (re.compile(pattern), new)
    for pattern, new in [
        (rf"{_CURRENCY}|\\left|\\right", ""),
        (r"^[−–]", "-"),
        (rf"(?<=\d){_THOUSANDS}(?=\d{{3}}(?![\d/]))", ","),
        (r"\\[dt]?frac(\d)(\d)", r"\\frac{\1}{\2}"),
        (r"\\[dt]frac", r"\\frac"),
        (r"(\d+) ?(\\frac\{\d+\}\{\d+\}|(?<= )\d+/\d+)", r"(\1+\2)"),  # a mixed number
        (r"(?<=\d) ?(?=\\sqrt|√)", "*"),
        (r"^(\d{1,2}):00$", r"\1"),  # a full hour
        (r"x(?= ?[-+−])", "y"),  # a variable, and no sign of multiplication
        ("²", "^2"),
        ("³", "^3"),
    ]
]
# "More than 40" and "No 1" deny no number.
_DENIAL = re.compile(r"""(?:\bnot|\brather than|\binstead of|不是|而非)[ *("'（$]*\Z""", re.IGNORECASE)
_CALLED_WRONG = re.compile(rf"{CLOSING} ?(?:(?:is|was) (?:incorrect|wrong)|是?(?:錯|错|不正[確确]))")
_COUNTS_A_STEP = re.compile(r"(?:\bstep|步驟|步骤) ?\Z", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^[ *#]{0,8}(\d{1,2})[.)][*]{0,2} +\S", re.MULTILINE)
_WORDS = re.compile(r"[A-Za-z]+(?:[ -][A-Za-z]+)*")
_WORD = re.compile(r"[A-Za-z]+")


def number_mentions(text: str) -> list[Mention]:
    """Those in digits, but for any that are denied, or that only number the steps of the reasoning."""
    items = [item.start(1) for item in _LIST_NUMBER.finditer(text)]
    numbering = set(items) if len(items) > 1 else set()
    return [
        number
        for number in not_denied(text, _in_digits(text), _DENIAL, _CALLED_WRONG)
        if number.start not in numbering
        and not _COUNTS_A_STEP.search(text, max(0, number.start - 6), number.start)
    ]


def word_mentions(text: str, stretches: Sequence[tuple[int, int]]) -> list[Mention]:
    """The numbers in words within these stretches, which may overlap, but for any that are denied."""
    by_end = {word.end: word for stretch in reversed(stretches) for word in _in_words(text, *stretch)}
    return not_denied(text, sorted(by_end.values()), _DENIAL, _CALLED_WRONG)


def _in_digits(text: str) -> Iterator[Mention]:
    """An expression is one mention, whose answer is its value if it has one."""
    for found in _EXPRESSION.finditer(text):
        start, written = found.start(), found[0]
        if written[0].isdigit() and _PART_OF_A_NAME.search(text, max(0, start - 3), start):
            continue
        if written.count(")") > written.count("("):
            written = written.removesuffix(")")
        yield Mention(start, start + len(written), written if written.isdigit() else _read(written))


def _in_words(text: str, start: int, end: int) -> Iterator[Mention]:
    """English cardinals, such as "twenty-five"."""
    for phrase in _WORDS.finditer(text, start, end):
        words = [_Word(word) for word in _WORD.finditer(text, *phrase.span())]
        for number in text_to_num.find_numbers(words, "en", threshold=0):
            if not number.is_ordinal:
                first, last = words[number.start], words[number.end - 1]
                yield Mention(first.start, last.end, number.text, indirect=True)


class _Word:
    """A token, as text2num wants it."""

    def __init__(self, word: re.Match[str]) -> None:
        self._text, (self.start, self.end) = word[0], word.span()

    def text(self) -> str:
        return self._text

    def nt_separated(self, previous: "_Word") -> bool:
        return False

    def not_a_number_part(self) -> bool:
        return self._text in ("o", "O")


def _read(written: str) -> str | None:
    """A single number keeps its spelling, and so does a range, a date or a time."""
    if len(written) > _LONGEST_EXPRESSION:
        return None
    for pattern, new in _RESPELLINGS:
        written = pattern.sub(new, written)
    if number_value(written) is not None or _NOT_ARITHMETIC.fullmatch(written):
        return written
    tokens: list[Token] = [
        value if token[1] and (value := number_value(token[1])) is not None else token[0]
        for token in _TOKEN.finditer(written)
    ]
    try:
        return str(calculate(tokens))
    except ArithmeticError:
        return None
