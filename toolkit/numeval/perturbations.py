"""Replacing the number that a headline copies from its article."""

import re
from collections.abc import Mapping
from random import Random
from typing import Any

from toolkit.data.perturbations import Perturbation
from toolkit.numeval.numerals import find_numerals, read_number
from toolkit.numeval.programs import tidy
from toolkit.numeval.words import number_in_word
from toolkit.specs.task import Task

_DATE_STAMP = re.compile(r"(?:\s*\([^)]*\))?")
_GAP = re.compile(r"_{3,}")
_DIGITS = re.compile(r"\d+(?:[.,/:]\d+)*")
"""A number, or a date, time or ratio as a whole."""
_WORD = re.compile(r"[a-z]+(?:-[a-z]+)?")
_YEAR = re.compile(r"1[5-9]\d\d|20\d\d")
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]{0,6}\.?"
_ATTEMPTS = 50


class ReplaceNumber(Perturbation):
    """Gives another number of the same shape to the article, the headline, the answer and its program."""

    article: str = "news"
    headline: str = "headline"
    """With the number, or with a gap for it."""
    answer: str = "answer"
    """The field of the number, or of a list of the headline's numbers."""
    program: str = "program"
    """Likewise, of its program."""

    def change(self, fields: Mapping[str, Any], task: Task, random: Random) -> Mapping[str, Any]:
        old, program = _only(fields[self.answer]), _only(fields[self.program])
        if tidy(program) != f"Copy({old})":
            return {}
        article, headline = fields[self.article], fields[self.headline]
        body = _DATE_STAMP.sub("", article, count=1)
        if not _is_replaceable(old, body, _GAP.sub(old, headline)):
            return {}
        if not (new := _another(old, f"{article} {headline}", random)):
            return {}

        def replaced(text: str) -> str:
            return _DIGITS.sub(lambda number: new if number[0] == old else number[0], text)

        changes: dict[str, Any] = {
            self.article: article.removesuffix(body) + replaced(body),
            self.headline: replaced(headline),
        }
        for name, value in ((self.answer, new), (self.program, f"Copy({new})")):
            changes[name] = [value] if isinstance(fields[name], list) else value
        return changes


def _only(value: Any) -> str:
    """The one value of a field, or "" if it lists none or several."""
    if isinstance(value, list):
        return _only(value[0]) if len(value) == 1 else ""
    return str(value).strip()


def _is_replaceable(number: str, body: str, headline: str) -> bool:
    """Whether the texts stay sound with another number, and no longer state this one."""
    value = read_number(number)
    # 1 takes the singular, and a year follows from the date stamp.
    if value is None or value == 1 or number.startswith(("0", ".")) or _YEAR.fullmatch(number):
        return False
    numbers, exact = _DIGITS.findall(body), rf"(?<![\d.,]){re.escape(number)}(?![.,]?\d)"
    if number not in numbers or _DIGITS.findall(headline).count(number) != 1:
        return False
    # Such as 25th, 4G, 9-11 or May 8. A headline's 5M is the article's 5 million.
    bound = rf"(?:[A-Za-z]|\d[-–]|{_MONTH} ){exact}|{exact}(?:[-–]\d|(?![KMBT]\b)[A-Za-z])"
    if re.search(bound, body) or re.search(bound, headline):
        return False
    others = [read_number(part) for each in numbers if each != number for part in re.split("[/:]", each)]
    others += map(number_in_word, _WORD.findall(f"{body} {headline}".lower()))
    # 15.8 and "sixteen" would still give 16.
    is_restated = any(other is not None and abs(other - value) < 1 for other in others)
    return not is_restated and find_numerals(headline).count(number) == 1


def _another(number: str, text: str, random: Random) -> str | None:
    """One of the same shape that the text lacks. It is near, since a model may doubt an age of 555."""
    head = number.rstrip("0,")
    digits, layout = re.sub(r"\D", "", head), re.sub(r"\d", "{}", head) + number.removeprefix(head)
    reach = max(int(digits) // 5, 3)
    taken = {"1", *_DIGITS.findall(text), *re.findall(r"\d+", text)}
    for _ in range(_ATTEMPTS):
        drawn = int(digits) + random.randint(-reach, reach)
        has_shape = drawn > 0 and drawn % 10 and len(str(drawn)) == len(digits)
        if has_shape and (new := layout.format(*str(drawn))) not in taken:
            return new
    return None
