"""Answers that are one of a task's labels."""

import operator
import re
from collections.abc import Sequence
from itertools import pairwise

from toolkit.answers.interface import Reading
from toolkit.answers.label_mentions import label_mentions
from toolkit.answers.prose import CLOSING, Mention, Prose
from toolkit.answers.statements import Statement
from toolkit.answers.steps import ProseAnswer, Step
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.data.templates import evaluate
from toolkit.specs.task import Task


def _neither(*pairs: tuple[str, str]) -> tuple[str, ...]:
    return tuple(f"neither {one} nor {other}" for pair in pairs for one, other in (pair, pair[::-1]))


USUAL_ALIASES = {
    "entailment": ("entails", "entailed", "entail"),
    "contradiction": ("contradicts", "contradicted", "contradictory", "contradict"),
    "neutral": _neither(
        ("entails", "contradicts"),
        ("entailed", "contradicted"),
        ("entailment", "contradiction"),
        ("supports", "contradicts"),
    ),
    "uncertain": ("unknown", "undetermined", "cannot be determined", *_neither(("true", "false"))),
}
"""For labels of these names. A task's own aliases for a label replace them."""

_CALLED_RIGHT = re.compile(
    rf"{CLOSING}(?:[ :,(][^.\n:]{{0,60}}?)? ?is (?:correct|right|the (?:correct|right|best|answer))"
    rf"|{CLOSING}(?:[:?] ?\**yes\b|是?正[確确](?!的?[答選选])|是[對对]的)",
    re.IGNORECASE,
)
_ASSERTING = re.compile(r"""\b(?:is|are|was|be)(?: an?| \w+ly)*[ *"']*\Z""", re.IGNORECASE)
_LIST_ITEM = re.compile(r"(?:^|[\n;；:：，])[\s*(（#-]{0,8}\Z")
_INQUIRY = re.compile(r"\s*+(?:to (?:determine|decide|find|answer|solve)|let['’]s|we need)\b", re.IGNORECASE)


class LabelAnswer(ProseAnswer):
    nouns = (
        "label|classification|magnitude|choice|relation|relationship|verdict|(?:correct|right|best) option"
    )
    phrases = (
        r"\bI(?:['’]d|['’]ll| would| will)? (?:choose|pick|select|go with)"
        r"|(?:正確|正确)的?(?:選項|选项)[是為为]?|(?:故|應|应|應該|应该|我|所以|因此)[選选][擇择]?"
    )

    @property
    def reads_by_row(self) -> bool:
        return bool(self.task.answer.options)

    def is_right(self, answer: str, gold: str) -> bool:
        return answer.strip() == gold.strip()

    def locate(self, example: Example, text: str) -> Reading:
        answer = self.task.answer
        text = self.after_marker(text) if self.is_official else text
        whole = text.strip()
        if whole not in answer.labels and whole.isascii() and whole.isdigit():
            whole = whole.lstrip("0") or "0"
        if whole in answer.labels:
            return Reading(whole, "alone")
        # The official scorers of option tasks take an index, so some reading must come before them.
        if self.is_official and not answer.options:
            return Reading(None, "not found")
        return super().locate(example, text)

    def prose(self, example: Example, text: str, statements: Sequence[Statement]) -> Prose:
        labels, aliases = self.task.answer.labels, self.task.answer.aliases
        names = {label.replace(" ", ""): label for label in labels}
        for label in () if self.is_official else labels:
            names |= dict.fromkeys(aliases.get(label, USUAL_ALIASES.get(label.casefold(), ())), label)
        names |= {label: label for label in labels}
        options = dict(zip(labels, option_texts(self.task, example), strict=False))
        mentions = label_mentions(text, names, options, check_texts=not self.is_official)
        return Prose(text, mentions, operator.eq)

    def later_steps(self) -> dict[str, Step]:
        return {
            "called right": _called_right,
            "opening": self._opening,
            "bold": self._bold,
            "conclusion": lambda prose: _conclusion(prose, _asserted(prose, self._unlisted(prose))),
            "last": self._last,
        }

    def in_sentence(self, prose: Prose, mentions: Sequence[Mention]) -> Mention:
        named = [mention for mention in mentions if not mention.indirect] or mentions
        return next((mention for mention in named if not prose.is_subordinate(mention.start)), named[0])

    def _unlisted(self, prose: Prose) -> list[Mention]:
        """An output that goes through all the labels in turn has chosen none by that."""
        labels = list(self.task.answer.labels)
        # Where labels are numbers, other numbers say nothing unless they are stated as the answer.
        named = [mention for mention in prose.direct if mention.answer or self.task.answer.options]
        items = [each for each in named if _LIST_ITEM.search(prose.text, max(0, each.start - 9), each.start)]
        turns = (items[at : at + len(labels)] for at, item in enumerate(items) if item.answer == labels[0])
        listed = {item for turn in turns if [item.answer for item in turn] == labels for item in turn}
        return [mention for mention in named if mention not in listed]

    def _opening(self, prose: Prose) -> Mention | None:
        first = prose.opening()
        if not first or prose.text.startswith("?", first.end) or prose.is_hedged(first):
            return None
        return first if first in self._unlisted(prose) else None

    def _bold(self, prose: Prose) -> Mention | None:
        bold = [*filter(prose.is_bold, _asserted(prose, self._unlisted(prose)))]
        return bold[-1] if len({mention.answer for mention in bold}) == 1 else None

    def _last(self, prose: Prose) -> Mention | None:
        named = self._unlisted(prose)
        if asserted := _asserted(prose, named):
            return asserted[-1]
        if not self.is_official and (by_text := _option_text(prose)):
            return by_text
        if named or len(self.task.answer.labels) > 2 or not prose.direct:
            return named[-1] if named else None
        # Two options in turn are a model that answered and ran on.
        return prose.opening() or (prose.direct[-1] if self.is_official else None)


def option_texts(task: Task, example: Example) -> list[str]:
    """What the labels stand for in this row, if they stand for anything."""
    if not task.answer.options:
        return []
    with task.blaming("answer.options"):
        options = evaluate(task.answer.options, example)
        if not isinstance(options, list | tuple):
            raise InputError(f"expected a list of texts, such as [first, second], not {options!r:.60}.")
    return [str(option) for option in options]


def _asserted(prose: Prose, mentions: Sequence[Mention]) -> list[Mention]:
    return [each for each in mentions if not (prose.is_subordinate(each.start) or prose.is_hedged(each))]


def _called_right(prose: Prose) -> Mention | None:
    end = Mention(len(prose.text), len(prose.text), None)
    for mention, following in reversed([*pairwise([*prose.direct, end])]):
        is_called_right = _CALLED_RIGHT.match(prose.text, mention.end, following.start)
        if is_called_right and not prose.is_subordinate(mention.start):
            return mention
    return None


def _conclusion(prose: Prose, mentions: Sequence[Mention]) -> Mention | None:
    """The first in the last sentence that concludes, or else one that the first sentence asserts."""
    if concluding := [*filter(prose.is_concluding, mentions)]:
        start = prose.sentence(concluding[-1].start)[0]
        return next(mention for mention in concluding if mention.start >= start)
    first = [mention for mention in mentions if mention.start < prose.first_sentence_end]
    is_only = len({mention.answer for mention in first}) == 1
    return next((each for each in first if is_only and prose.preceded_by(each.start, _ASSERTING)), None)


def _option_text(prose: Prose) -> Mention | None:
    """An option that is named by its text: in a conclusion, in the first sentence, or as the only one."""
    by_text = [mention for mention in prose.mentions if mention.indirect]
    mentions = [each for each in _asserted(prose, by_text) if not _only_introduces(prose, each)]
    if not mentions:
        return None
    is_clear = mentions[0].start < prose.first_sentence_end or len({each.answer for each in by_text}) == 1
    return _conclusion(prose, mentions) or (mentions[0] if is_clear else None)


def _only_introduces(prose: Prose, mention: Mention) -> bool:
    """Whether its sentence sets out the question, or leads up to a calculation."""
    start, end = prose.sentence(mention.start)
    ending = prose.text[max(start, end - 8) : end].rstrip()
    return ending.endswith(":") or bool(_INQUIRY.match(prose.text, start, start + 40))
