"""The numbers that English words denote: the lexicon of the Trans operator."""

import re
from fractions import Fraction
from functools import lru_cache

from toolkit.numeval.numerals import read_number


def _numbered(words: str, start: int, step: int = 1) -> dict[str, int]:
    return {word: start + step * place for place, word in enumerate(words.split())}


_UNITS = _numbered("zero one two three four five six seven eight nine", 0)
_TEENS = _numbered("ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen", 10)
_TENS = _numbered("twenty thirty forty fifty sixty seventy eighty ninety", 20, 10)
_CARDINALS = _UNITS | _TEENS | _TENS
_ORDINALS = (
    _numbered("first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth", 1)
    | {f"{word}th": value for word, value in _TEENS.items() if value > 12}
    | {f"{word[:-1]}ieth": value for word, value in _TENS.items()}
)
_OTHER_NAMES = {
    **dict.fromkeys(["once", "single"], 1),
    **dict.fromkeys(["twice", "double", "doubled", "both"], 2),
    **dict.fromkeys(["thrice", "triple", "tripled"], 3),
    **dict.fromkeys(["quadruple", "quadrupled"], 4),
    **{f"{word}fold": value for word, value in _CARDINALS.items()},
}
_COUNTS = _CARDINALS | _ORDINALS | _OTHER_NAMES
_POWERS = {"hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_MULTIPLES = (
    _POWERS
    | {f"{word}th": value for word, value in _POWERS.items()}
    | {"pair": 2, "couple": 2, "trio": 3, "decade": 10, "dozen": 12, "century": 100, "centuries": 100}
)
_PARTS = {"half": 2, "quarter": 4} | {word: value for word, value in _ORDINALS.items() if value > 2}
_MONTHS = _numbered(
    "january february march april may june july august september october november december", 1
)
_DATE = re.compile(r"([a-z]{3,9})\.? ?([0-9]{1,2})")


def read_words(text: str) -> Fraction | str | None:
    """The number that a phrase denotes, or a date as a headline writes it (9/11). None if unknown."""
    text = text.lower()
    if date := _DATE.fullmatch(text):
        return next((f"{n}/{date[2]}" for month, n in _MONTHS.items() if month.startswith(date[1])), None)
    words = text.replace("-", " ").split()
    return _read_phrase(words) if words else None


@lru_cache(maxsize=65_536)
def number_in_word(word: str) -> Fraction | None:
    """Of "sixteen", "twenty-one" or "sixteen-year" in running text, where "a" is no number."""
    value = read_words(word) or read_words(word.partition("-")[0])
    return value if isinstance(value, Fraction) and word not in ("a", "an") else None


def _read_phrase(words: list[str]) -> Fraction | None:
    if words[-3:] == ["and", "a", "half"]:
        whole = _read_count(words[:-3])
        return None if whole is None else whole + Fraction(1, 2)
    *before, last = words
    # "a third" and "two-thirds" are fractions, but "third" and "twenty-third" are ranks.
    is_rank = last in _ORDINALS and before not in (["a"], ["an"], ["one"])
    if not is_rank and (parts := _PARTS.get(last.removesuffix("s"))):
        count = _read_count(before) if before else Fraction(1)
        return None if count is None else count / parts
    return _read_count(words)


def _read_count(words: list[str]) -> Fraction | None:
    """A count such as "seventy-two", "two decades", "half a million" or "one hundred and five"."""
    words = [word for word in words if word != "and"]
    sizes = [_MULTIPLES.get(word) or _MULTIPLES.get(word.removesuffix("s"), 0) for word in words]
    if any(sizes):
        place = sizes.index(max(sizes))
        before, after = words[:place], words[place + 1 :]
        count = _read_count(before) if before else Fraction(1)
        rest = _read_count(after) if after else Fraction(0)
        return None if count is None or rest is None else count * sizes[place] + rest
    match words:
        case ["a" | "an"]:
            return Fraction(1)
        case ["half"] | ["half", "a"] | ["a", "half"]:
            return Fraction(1, 2)
        case ["quarter"] | ["a", "quarter"]:
            return Fraction(1, 4)
        case [word]:
            return Fraction(_COUNTS[word]) if word in _COUNTS else read_number(word)
        case [tens, unit] if tens in _TENS and 0 < (_UNITS | _ORDINALS).get(unit, 0) < 10:
            return Fraction(_TENS[tens] + _COUNTS[unit])
    return None
