"""The places where an output says what its answer is."""

import re
from functools import cache
from typing import Literal, NamedTuple

_LONGEST_ENCLOSURE = 400


class Statement(NamedTuple):
    start: int
    """Of its opening words."""
    content: int
    """Where the answer would begin."""
    form: Literal["enclosed", "heading", "phrase"]
    """An enclosure holds the answer or none. A heading may be followed by a sentence, a phrase only by it."""
    end: int | None = None
    """Of an enclosure."""


_ENCLOSURES = re.compile(
    r"(?P<box>\\(?:boxed|fbox) ?\{)"
    r"|(?P<tag><(?:final_)?answer>|<\|begin_of_box\|>)"
    r"""|(?P<key>["'](?:final[ _]?)?(?:answer|label)["']\s{0,4}:\s{0,4})""",
    re.IGNORECASE,
)
_JSON_VALUE = re.compile(r""""(?:[^"\\]|\\.)*+|'[^']*+|\[[^\]]*+|(?:[^,}\n]|,(?=\d{3}))*+""")
_TAGGED = re.compile(r"[^<]*+")
_HEADING = re.compile(r"final answer[ *_]{0,6}(?::|(?=\n))|最[終终]答案[:：]", re.IGNORECASE)
_VERB = r"(?:is|was|(?:should|would|must|will) be(?: filled (?:in )?with)?|[:=])"
_SUBJECT = r"(?: (?:to|in|for|of|from|between) [a-z' ]{1,50}?)?"


def find_statements(text: str, nouns: str, phrases: str, marker: str | None) -> list[Statement]:
    """In order. `nouns` are words for the answer, and `phrases` announce it as they stand."""
    found = [
        Statement(phrase.start(), phrase.end(), "phrase")
        for phrase in _phrases(nouns, phrases, marker).finditer(text)
    ]
    found += [Statement(heading.start(), heading.end(), "heading") for heading in _HEADING.finditer(text)]
    for opening in _ENCLOSURES.finditer(text):
        inside = text[opening.end() : opening.end() + _LONGEST_ENCLOSURE]
        length = _to_closing_brace(inside) if opening["box"] else _to_end(inside, bool(opening["tag"]))
        if inside[:length].strip(" .…"):  # An empty one only repeats the instruction.
            found.append(Statement(opening.start(), opening.end(), "enclosed", opening.end() + length))
    return sorted(found, key=lambda statement: statement.content)


@cache
def _phrases(nouns: str, phrases: str, marker: str | None) -> re.Pattern[str]:
    return re.compile(
        (f"{re.escape(marker)}|" if marker else "")
        + rf"(?<![\w-])(?:answer|blank|{nouns}){_SUBJECT}[ *_]{{0,6}}{_VERB}"
        rf"|[#*] ?answer[ *]{{0,4}}(?=\n)|####|{phrases}"
        r"|答案(?:應該|应该|應|应|就)?[是為为選选]?",
        re.IGNORECASE,
    )


def _to_closing_brace(inside: str) -> int:
    depth = 1
    for brace in re.finditer(r"[{}]", inside):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return brace.start()
    return len(inside)


def _to_end(inside: str, is_tag: bool) -> int:
    value = (_TAGGED if is_tag else _JSON_VALUE).match(inside)
    return value.end() if value else 0
