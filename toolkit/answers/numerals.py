"""Answers that are numbers."""

import re
from collections.abc import Sequence

from toolkit.answers.interface import Reading
from toolkit.answers.numbers import number_mentions, word_mentions
from toolkit.answers.prose import CLOSING, Mention, Prose
from toolkit.answers.statements import Statement
from toolkit.answers.steps import ProseAnswer, Step
from toolkit.core.records import Example
from toolkit.data.values import number_value

_OFFICIAL_NUMERAL = r"(?:(?<![A-Za-z\d_)%])[-−]\$?)?(?:(?<![\w.])\.)?\d+(?:[.,/]\d+)*"
_AFTER_MARKER = r"""[\s*_`"'“”‘’:：=$€£(\[{（「]*+"""
# What parts an opening number from its explanation. In "12 adults and 5 children" it is only a word.
_EXPLANATION = re.compile(
    rf"{CLOSING}(?:(?: [a-z]+){{0,2}}\.? *\n|\. +[A-Z]|,? +(?:because|since|as)\b| ?\([A-Za-z]|[。，])"
)
_RESTATING = re.compile(r"\b(?:or|which is|i\.e\.,?) \$?\Z")
_CIRCUMSTANCE = re.compile(r"\b(?:the|first|last|in|after|during|per|each|every|all) \$?\Z", re.IGNORECASE)
_ASIDE = re.compile(
    r"[\s*#>-]*+(?:\(|(?:note|(?:to |let me |let['’]s )?(?:(?:double.)?check|verify)|verification"
    r"|this is because|that is because|explanation|let me know|I hope)\b)",
    re.IGNORECASE,
)
_STATED_WORDS = 120
"""How many characters after a statement are searched for number words."""
_REMEMBERED_MENTIONS = 200


class NumeralAnswer(ProseAnswer):
    nouns = "missing number|number (?:that is )?missing"
    phrases = "(?:應|应)(?:該|该)?填入?"

    @property
    def reads_by_row(self) -> bool:
        return False

    def locate(self, example: Example, text: str) -> Reading:
        if self.is_official:
            return self._official(text.strip())
        if text.isascii() and text.isdigit():
            return Reading(text, "alone", (0, len(text)))
        return super().locate(example, text)

    def prose(self, example: Example, text: str, statements: Sequence[Statement]) -> Prose:
        """Beside digits, number words count only where they are stated as the answer."""
        digits = number_mentions(text)
        stated = [(statement.content, statement.content + _STATED_WORDS) for statement in statements]
        return Prose(
            text, [*digits, *word_mentions(text, stated if digits else [(0, len(text))])], _same_share
        )

    def later_steps(self) -> dict[str, Step]:
        return {"opening": _opening, "conclusion": self._conclusion, "last": self._last}

    def in_sentence(self, prose: Prose, mentions: Sequence[Mention]) -> Mention:
        """As in "So she needs 3 hours for the 120 pages", a sentence often ends by repeating a given."""
        mentions = [mention for mention in mentions if not mention.indirect] or mentions
        earlier = prose.between(0, mentions[-1].end, most=_REMEMBERED_MENTIONS)
        result = next(filter(prose.is_result, reversed(earlier)), None)
        givens = {_value(mention) for mention in earlier if mention.start < mentions[0].start}

        def is_restated(mention: Mention) -> bool:
            return mention is mentions[-1] and prose.preceded_by(mention.start, _RESTATING)

        def is_last_result(mention: Mention) -> bool:
            return result is not None and _value(mention) == _value(result)

        def is_main(mention: Mention) -> bool:
            return not (
                prose.is_subordinate(mention.start) or prose.preceded_by(mention.start, _CIRCUMSTANCE)
            )

        def is_new(mention: Mention) -> bool:
            return is_main(mention) and _value(mention) not in givens

        tests = (prose.is_bold, is_restated, is_last_result, is_new, is_main)
        return next((each for test in tests for each in reversed(mentions) if test(each)), mentions[-1])

    def _conclusion(self, prose: Prose) -> Mention | None:
        last = self._last(prose)
        return last if last and (prose.is_concluding(last) or prose.is_result(last)) else None

    def _last(self, prose: Prose) -> Mention | None:
        """In the last sentence that has a number and is no aside."""
        # "One" is more often a pronoun.
        mentions = prose.direct or [mention for mention in prose.mentions if mention.answer != "1"]
        for mention in reversed(mentions):
            start = prose.sentence(mention.start)[0]
            if mention is mentions[0] or not _ASIDE.match(prose.text, start, start + 48):
                return self.in_sentence(prose, prose.between(start, mention.end, most=_REMEMBERED_MENTIONS))
        return None

    def _official(self, text: str) -> Reading:
        """The paper takes the numeral after the first marker that has one, and the organisers the whole."""
        marker = self.task.answer.marker
        if not marker or re.fullmatch(_OFFICIAL_NUMERAL, text):
            return Reading(text, "whole") if text else Reading(None, "not found")
        marked = re.search(f"{re.escape(marker)}{_AFTER_MARKER}({_OFFICIAL_NUMERAL})", text, re.IGNORECASE)
        return Reading(marked[1], "stated") if marked else Reading(None, "not found")


def _value(mention: Mention) -> object:
    value = number_value(mention.answer or "")
    return mention if value is None else value


def _same_share(first: str, second: str) -> bool:
    """So "0.7 or 70%" is no hedge."""
    one, other = number_value(first), number_value(second)
    return first == second or (one is not None and other is not None and other in (one, 100 * one, one / 100))


def _opening(prose: Prose) -> Mention | None:
    """The output opens with a number that stands apart from its explanation."""
    first = prose.opening()
    return first if first and _EXPLANATION.match(prose.text, first.end) else None
