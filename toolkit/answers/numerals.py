"""Answers that are numbers."""

import re
from collections.abc import Iterable, Iterator, Sequence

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
_HEADING_MARK = re.compile(r"^ *#+ *\Z", re.MULTILINE)
_NEXT_WORD = re.compile(r"[ -][A-Za-z]")
_BOLD_HEADING = re.compile(r"[\s#>-]*+\*\*(?:[^*\n]*(?::\*\*|\*\*:)|[^\W\d][^*\n.:]*\*\* *\n)")
# "Eggs left: **9**" is a step on the way.
_INTERIM = re.compile(r"(?<!total)(?<!result): [*$]*\Z", re.IGNORECASE)
_STATED_WORDS = 120
"""How many characters after a statement are searched for number words."""
_REMEMBERED_MENTIONS = 200


class NumeralAnswer(ProseAnswer):
    format_request = 'End your reply with "The answer is" and the number.'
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
        words = word_mentions(text, stated if digits else [(0, len(text))])
        return Prose(text, _outside_headings(text, [*digits, *words]), _same_share)

    def later_steps(self) -> dict[str, Step]:
        return {"opening": _opening, "bold": _bold, "conclusion": self._conclusion, "last": self._last}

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


def _outside_headings(text: str, mentions: Iterable[Mention]) -> Iterator[Mention]:
    """In "#### 3 boxes", 3 is no answer if a later line has a number, unless it repeats the last one."""
    numbers = sorted(mentions, key=lambda mention: mention.start)
    last_line = text.rfind("\n", 0, numbers[-1].start) if numbers else 0
    for previous, number in zip([None, *numbers], numbers, strict=False):
        follows_mark = _HEADING_MARK.search(text, max(0, number.start - 12), number.start)
        is_heading = follows_mark and _NEXT_WORD.match(text, number.end) and number.start < last_line
        if not is_heading or (previous and _value(previous) == _value(number)):
            yield number


def _opening(prose: Prose) -> Mention | None:
    """The output opens with a number that stands apart from its explanation."""
    first = prose.opening()
    return first if first and _EXPLANATION.match(prose.text, first.end) else None


def _bold(prose: Prose) -> Mention | None:
    """The only number in bold, if no equation or conclusion follows."""

    def is_asserted(mention: Mention) -> bool:
        start = prose.sentence(mention.start)[0]
        heading = _BOLD_HEADING.match(prose.text, start, start + 120)
        is_heading = heading and mention.start < heading.end()
        is_interim = prose.preceded_by(mention.start, _INTERIM)
        return not (is_heading or is_interim or prose.is_subordinate(mention.start))

    bold = [mention for mention in prose.direct if prose.is_bold(mention) and is_asserted(mention)]
    if len(set(map(_value, bold))) != 1:
        return None
    later = prose.between(bold[-1].end, len(prose.text))
    return None if any(prose.is_result(each) or prose.is_concluding(each) for each in later) else bold[-1]
