"""An output as sentences that mention possible answers, in English or Chinese.

Every pattern looks at a bounded stretch or never backtracks, so reading takes time linear in the output.
"""

import re
from bisect import bisect, bisect_left
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import NamedTuple


class Mention(NamedTuple):
    """A stretch of an output that names a possible answer."""

    start: int
    end: int
    answer: str | None
    """None for one that cannot be read, such as 2x + 3."""
    indirect: bool = False
    """A number in words, or an option by its text. It counts for less than digits or a label."""


DECORATION = (
    r"""(?:[\s*_`"'“”‘’:：=$€£#>(\[{（「【✅👉→]|\\(?:text\w*|math\w+|boxed|displaystyle|[(\[$,; ]))"""
)
"""Markdown, LaTeX or punctuation that may stand before an answer."""
CLOSING = r"""(?:[*_`"'“”’$%)\]}）」】]|\\[)\]%]| (?![^\W\d])){0,12}+"""

_LOOK_BACK = 48
_SENTENCE_END = re.compile(r"""[.!?][*_"')]{0,3}\s++|[。！？]|\n\s*+""")
_OPENING = re.compile(rf"{DECORATION}*+(?:option\b{DECORATION}*+)?", re.IGNORECASE)
_OR = re.compile(rf"{CLOSING} ?(?:or|/|或者?)(?: option)?{DECORATION}{{0,12}}", re.IGNORECASE)
_AND = re.compile(rf"{CLOSING} ?(?:[,、&和]|(?:, )?and|, or){DECORATION}{{0,12}}", re.IGNORECASE)
_END_OF_LIST = re.compile(rf"{CLOSING}(?:[.。?？\n]|\Z)")
_SUBORDINATE = re.compile(
    r"(?:\b(?:because|since|although|though|unless|given that|assum(?:e|ing)|suppos(?:e|ing))|, as)"
    r"\b[^,;]*+\Z|因[為为][^，]*+\Z"
    r"|\b(?:if|whether|were it)\b(?:(?!\b(?:so|therefore|thus|hence)\b)[^;])*+\Z",
    re.IGNORECASE,
)
_EQUALS = re.compile(rf"(?:=|≈|\\approx|\bequals?(?: to)?|>>){DECORATION}{{0,12}}\Z")
_CONCLUDING = re.compile(
    r"[\s*#>-]*+(?:(?:so|therefore|thus|hence|overall|finally|in (?:conclusion|summary|total)"
    r"|conclusion|the conclusion is|this means)\b|所以|因此|故)",
    re.IGNORECASE,
)


class Prose:
    def __init__(self, text: str, mentions: Iterable[Mention], same: Callable[[str, str], bool]) -> None:
        """`same` tells the answers between which "or" is no hedge."""
        self.text = text
        self.mentions = sorted(mentions, key=lambda mention: mention.start)
        self._starts = [mention.start for mention in self.mentions]
        self._same = same

    @cached_property
    def direct(self) -> list[Mention]:
        return [mention for mention in self.mentions if not mention.indirect]

    def between(self, start: int, end: int, most: int | None = None) -> list[Mention]:
        """The mentions that start in this stretch, or the `most` last of them."""
        first, last = bisect_left(self._starts, start), bisect_left(self._starts, end)
        return self.mentions[max(first, last - (most or last)) : last]

    def opening(self) -> Mention | None:
        """The mention that the text begins with."""
        first = self.next_mention(0)
        return first if first and _OPENING.fullmatch(self.text, 0, first.start) else None

    def next_mention(self, position: int) -> Mention | None:
        index = bisect_left(self._starts, position)
        return self.mentions[index] if index < len(self.mentions) else None

    def sentence(self, position: int) -> tuple[int, int]:
        """The start and end of the sentence, or line, around a position."""
        index = min(bisect(self._sentence_starts, position), len(self._sentence_starts) - 1)
        return self._sentence_starts[index - 1], self._sentence_starts[index]

    @property
    def first_sentence_end(self) -> int:
        return self._sentence_starts[1]

    def preceded_by(self, position: int, pattern: re.Pattern[str], reach: int = _LOOK_BACK) -> bool:
        """Whether the pattern is found shortly before, in the same sentence."""
        return bool(pattern.search(self.text, max(self.sentence(position)[0], position - reach), position))

    def is_subordinate(self, position: int) -> bool:
        """Whether it lies in a reason or a condition, which asserts no answer."""
        return self.preceded_by(position, _SUBORDINATE, reach=120)

    def is_result(self, mention: Mention) -> bool:
        """Whether it is the right side of an equation."""
        return self.preceded_by(mention.start, _EQUALS, reach=24)

    def is_concluding(self, mention: Mention) -> bool:
        start = self.sentence(mention.start)[0]
        return bool(_CONCLUDING.match(self.text, start, start + _LOOK_BACK))

    def is_bold(self, mention: Mention) -> bool:
        return bisect(self._bold_marks, mention.start) % 2 == 1

    def is_hedged(self, mention: Mention) -> bool:
        """Whether it is one of several different answers: "5 or 6", or "A, B and C." as a whole list."""
        return mention.start in self._hedged

    @cached_property
    def _hedged(self) -> set[int]:
        lists: list[list[Mention]] = []
        alternatives: set[int] = set()
        for mention in self.mentions:
            gap = self.text[lists[-1][-1].end : mention.start] if lists else ""
            if _OR.fullmatch(gap):
                alternatives.add(len(lists) - 1)
            elif not _AND.fullmatch(gap):
                lists.append([])
            lists[-1].append(mention)
        return {
            mention.start
            for number, listed in enumerate(lists)
            if number in alternatives or _END_OF_LIST.match(self.text, listed[-1].end)
            if not all(self._same(listed[0].answer or "", other.answer or "") for other in listed[1:])
            for mention in listed
        }

    @cached_property
    def _sentence_starts(self) -> list[int]:
        ends = (end.end() for end in _SENTENCE_END.finditer(self.text))
        return [0, *(end for end in ends if end < len(self.text)), len(self.text)]

    @cached_property
    def _bold_marks(self) -> list[int]:
        return [mark.start() for mark in re.finditer(r"\*\*", self.text)]


def not_denied(
    text: str, mentions: Iterable[Mention], before: re.Pattern[str], after: re.Pattern[str]
) -> list[Mention]:
    """A denial reaches over "or", as in "no entailment or contradiction"."""
    kept, denied = [], None
    for mention in mentions:
        if (
            before.search(text, max(0, mention.start - _LOOK_BACK), mention.start)
            or after.match(text, mention.end)
            or (denied and _OR.fullmatch(text, denied.end, mention.start))
        ):
            denied = mention
        else:
            kept.append(mention)
            denied = None
    return kept
