"""Shortening an article to the sentences that a headline's number can come from."""

import re

from toolkit.numeval.numerals import NUMERAL
from toolkit.numeval.words import number_in_word

# Not after an initial or a short title, as in "J. Smith" and "Dr. Smith".
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<![A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?=[A-Z(])")
_WORD = re.compile(r"[a-z]+")


def number_sentences(article: str) -> str:
    """The first sentence, and each other that has a number in digits or in words."""
    first, *others = _SENTENCE_END.split(article)
    return " ".join([first, *filter(_has_number, others)])


def _has_number(sentence: str) -> bool:
    words = _WORD.findall(sentence.lower())
    return bool(NUMERAL.search(sentence)) or any(number_in_word(word) is not None for word in words)
