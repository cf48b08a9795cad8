"""Choosing, among the answers that an output mentions, the one that it gives."""

import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import ClassVar

from toolkit.answers.interface import AnswerType, Reading
from toolkit.answers.prose import DECORATION, Mention, Prose
from toolkit.answers.statements import Statement, find_statements
from toolkit.core.records import Example

Step = Callable[[Prose], Mention | None]
"""Gives a mention, or None to leave the choice to the next. A mention without an answer ends the search."""

_NEXT_EXAMPLE = re.compile(
    r"\n[ *#]{0,6}(?:Question|Q|Problem|Article|Premises?|Text|Human|User)[ \d*]{0,6}:"
)
_SPECIAL_TOKEN = re.compile(
    r"<extra_id_\d+>|<\|(?!begin_of_box)\w{1,30}\|>|</?s>|<(?:pad|unk|eos|end_of_turn)>"
)
# Chinese text often has full-width letters and digits.
_NARROW = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum()}
_WORDS = re.compile(r"(?i:answer)|(?P<word>[^\W\d]|=)")
_FILLER = re.compile(
    rf"(?:{DECORATION}|選項|选项|\\approx|[~≈]|(?:option|about|approximately|around|exactly|indeed|therefore"
    r"|thus|likely|probably|clearly|simply|still|the|an?|most)\b){0,40}",
    re.IGNORECASE,
)
_REFUSAL = re.compile(
    rf"{DECORATION}{{0,12}}(?:none|neither|both|all of|n/a|cannot|can['’]t|unknown|impossible|no answer)\b",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:if|whether|unless|suppose|assuming)\b", re.IGNORECASE)
_CLAUSE_END = re.compile(r"[,;，](?!\d)|\s\(|\b(?:because|since|which|as)\b")
_LONGEST_SENTENCE = 400


class ProseAnswer(AnswerType):
    """Tries named steps in order. Numerals and labels share the first two, and add their own."""

    is_short = True
    nouns: ClassVar[str]
    """A pattern of other words for "answer"."""
    phrases: ClassVar[str]
    """A pattern of other ways to announce it."""

    @abstractmethod
    def prose(self, example: Example, text: str, statements: Sequence[Statement]) -> Prose:
        """The text, with the answers that it mentions and does not deny."""

    @abstractmethod
    def in_sentence(self, prose: Prose, mentions: Sequence[Mention]) -> Mention:
        """Which of one sentence's mentions is its point."""

    @abstractmethod
    def later_steps(self) -> dict[str, Step]:
        """For an output that states no answer. The last of them guesses."""

    def find(self, example: Example, text: str) -> str | None:
        return self.locate(example, text).answer

    def locate(self, example: Example, text: str) -> Reading:
        text = _SPECIAL_TOKEN.sub(lambda token: " " * len(token[0]), text.translate(_NARROW))
        # A base model answers and then invents the next example. A chat model may only repeat the question.
        if next_example := _NEXT_EXAMPLE.search(text):
            own = self._choose(example, text[: next_example.start()])
            if own.answer is not None and own.step != [*self.later_steps()][-1]:
                return own
        return self._choose(example, text)

    def _choose(self, example: Example, text: str) -> Reading:
        statements = find_statements(text, self.nouns, self.phrases, self.task.answer.marker)
        prose = self.prose(example, text, statements)
        steps: dict[str, Step] = {"alone": _alone, "stated": partial(self._stated, statements)}
        for name, step in (steps | self.later_steps()).items():
            if mention := step(prose):
                if mention.answer is not None and prose.is_hedged(mention):
                    return Reading(None, "hedged")
                return Reading(mention.answer, name, (mention.start, mention.end))
        return Reading(None, "not found")

    def _stated(self, statements: Sequence[Statement], prose: Prose) -> Mention | None:
        """What the last statement, such as "the answer is", gives. One under a condition is passed over."""
        for statement in reversed(statements):
            if statement.form == "phrase" and prose.preceded_by(statement.start, _CONDITION, reach=200):
                continue
            if found := self._content(prose, statement):
                return found
        return None

    def _content(self, prose: Prose, statement: Statement) -> Mention | None:
        text, start = prose.text, statement.content
        first = prose.next_mention(start)
        limit = statement.end or len(text)
        if first and first.start < limit and _FILLER.fullmatch(text, start, first.start):
            return _end_of_calculation(prose, first, statement)
        if statement.form == "phrase":
            return Mention(start, start, None) if _REFUSAL.match(text, start) else None
        filler = _FILLER.match(text, start)
        end = statement.end or min(
            prose.sentence(filler.end() if filler else start)[1], start + _LONGEST_SENTENCE
        )
        if mentions := prose.between(start, end):
            return self.in_sentence(prose, mentions)
        return Mention(start, end, None) if statement.end else None


def _alone(prose: Prose) -> Mention | None:
    """The output has no prose. What follows its first answer is a model running on."""
    if not (first := prose.opening()) or _is_a_menu(prose):
        return None
    ends = [*(mention.start for mention in prose.mentions[1:]), len(prose.text)]
    gaps = ((mention.end, end) for mention, end in zip(prose.mentions, ends, strict=True))
    has_prose = any(found["word"] for gap in gaps for found in _WORDS.finditer(prose.text, *gap))
    return None if has_prose else first


def _is_a_menu(prose: Prose) -> bool:
    """Three or more different answers, each named once."""
    return len({mention.answer for mention in prose.mentions}) == len(prose.mentions) > 2


def _end_of_calculation(prose: Prose, first: Mention, statement: Statement) -> Mention | None:
    """The result of a calculation that starts here, as in "12 adults + 5 children = 17". Else `first`."""
    end = min(statement.end or prose.sentence(first.start)[1], first.end + _LONGEST_SENTENCE)
    if clause := _CLAUSE_END.search(prose.text, first.end, end):
        end = clause.start()
    others = prose.between(first.end, end)
    # "Answer:" may also open a whole solution, whose first sentence answers nothing.
    opens_output = statement.start < 4 and prose.text[statement.content - 1] == ":" and not statement.end
    if opens_output and others and prose.next_mention(end):
        return None
    return next(filter(prose.is_result, reversed(others)), first)
