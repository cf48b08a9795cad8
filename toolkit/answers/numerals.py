"""Answers that are numbers."""

import re

from toolkit.answers import prose
from toolkit.answers.interface import AnswerType
from toolkit.core.records import Example

# Whole, with its sign: 25 is not 5, nor is -5, 0.5 or .5. A hyphen inside a word or a range is no sign.
_NUMERAL = re.compile(r"(?:(?<![A-Za-z\d_)%])[-−]\$?)?(?:(?<![\w.])\.)?\d+(?:[.,/]\d+)*")
_WORD_OR_EQUALS = re.compile(r"[^\W\d]|=")
_COUNTS_A_STEP = re.compile(r"(?:\bstep|步驟|步骤) ?$", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^[ *#]{0,8}(\d{1,2})[.)][*]{0,2} +\S", re.MULTILINE)
# What parts an opening numeral from its explanation. In "12 adults and 5 children" it is only a word.
_EXPLANATION = re.compile(r"[*_`\"%]*(?:\.? *\n|\. +[A-Z]|,? +(?:because|since|as)\b| +\([A-Za-z]|[。，])")


class NumeralAnswer(AnswerType):
    is_short = True

    def find(self, example: Example, text: str) -> str | None:
        return _read_numeral(text.strip(), self.task.answer.marker, self.is_official)


def _read_numeral(text: str, marker: str | None, strict: bool) -> str | None:
    if _NUMERAL.fullmatch(text):
        return text
    if marker:
        marked = re.search(f"{re.escape(marker)}{prose.DECORATION}({_NUMERAL.pattern})", text, re.IGNORECASE)
        return marked[1] if marked else None
    if strict:
        return text or None
    text = text.translate(prose.NARROW).replace("{,}", ",")
    numerals = _stated_numerals(text)
    if cued := prose.after_last_cue(text, prose.NUMERAL_CUE, numerals):
        return prose.unless_hedged(cued, numerals)
    if not numerals:
        return None
    if len({numeral[0] for numeral in numerals}) > 1 and not _WORD_OR_EQUALS.search(text):
        return None
    if prose.opens(numerals[0]) and _EXPLANATION.match(text, numerals[0].end()):
        return numerals[0][0]
    return prose.unless_hedged((prose.in_bold(text, numerals) or numerals)[-1], numerals)


def _stated_numerals(text: str) -> list[prose.Mention]:
    """Without those that are denied, or that only number the steps of the reasoning."""
    items = [item.start(1) for item in _LIST_NUMBER.finditer(text)]
    numbering = set(items) if len(items) > 1 else set()
    return [
        numeral
        for numeral in prose.not_denied(_NUMERAL.finditer(text), prose.NUMERAL_DENIAL)
        if numeral.start() not in numbering and not prose.follows(numeral, _COUNTS_A_STEP)
    ]
