"""Answers that are one of a task's labels."""

import re
from functools import cache

from toolkit.answers import prose
from toolkit.answers.interface import AnswerType
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.data.templates import evaluate
from toolkit.specs.task import Task


class LabelAnswer(AnswerType):
    is_short = True

    def find(self, example: Example, text: str) -> str | None:
        return _read_label(self.after_marker(text).strip(), self.task, example, self.is_official)


def option_texts(task: Task, example: Example) -> list[str]:
    """What the labels stand for in this row, if they stand for anything."""
    if not task.answer.options:
        return []
    with task.blaming("answer.options"):
        options = evaluate(task.answer.options, example)
        if not isinstance(options, list | tuple):
            raise InputError(f"expected a list of texts, such as [first, second], not {options!r:.60}.")
    return [str(option) for option in options]


def _read_label(text: str, task: Task, example: Example, strict: bool) -> str | None:
    answer = task.answer
    if text in answer.labels:
        return text
    if text.isascii() and text.isdigit() and (integer := text.lstrip("0") or "0") in answer.labels:
        return integer
    # The official scorers of option tasks take an index, so some reading must come before them.
    if strict and not answer.options:
        return None
    text = text.translate(prose.NARROW)
    labels = {_plain(label): label for label in answer.labels}
    if whole := labels.get(_plain(text)):
        return whole
    options = [_plain(option) for option in option_texts(task, example)]
    by_option = {
        option: label
        for option, label in zip(options, answer.labels, strict=False)
        if options.count(option) == 1
    }
    if whole := by_option.get(_plain(text)):
        return whole
    mentions = prose.not_denied(_label_pattern(answer.labels).finditer(text), prose.LABEL_DENIAL)
    chosen = prose.after_last_cue(text, prose.LABEL_CUE, mentions)
    if not chosen and (by_text := by_option.get(_plain(prose.words_after_last_cue(text, prose.LABEL_CUE)))):
        return by_text
    chosen = chosen or _likeliest_mention(text, mentions, list(labels))
    return labels.get(_plain(prose.unless_hedged(chosen, mentions) or "")) if chosen else None


def _plain(text: str) -> str:
    squeezed = "".join(text.translate(prose.NARROW).casefold().split())
    return squeezed.strip("*_`\"'()[]").rstrip(".。!").strip("*_`\"'()[]")


@cache
def _label_pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    def form(label: str) -> str:
        if label in ("A", "I"):  # but not the words of "A good choice" and "I think"
            return rf"(?-i:{label}(?! (?!(?:is|or|and|because|since|as)\b)[a-z]|['’][a-z]))"
        if len(label) == 1:
            return f"(?-i:{re.escape(label)})"
        return r"\s*".join(map(re.escape, label.split()))

    forms = "|".join(form(label) for label in sorted(labels, key=len, reverse=True))
    return re.compile(rf"(?<![a-z\d-])(?<!\d[.,])(?:{forms})(?![a-z\d]|[.,]\d)", re.IGNORECASE)


def _likeliest_mention(text: str, mentions: list[prose.Mention], labels: list[str]) -> prose.Mention | None:
    """The one called right, or alone in bold, or opening the output, or else the last."""
    if not mentions:
        return None
    if affirmed := prose.affirmed(mentions):
        return affirmed[-1]
    bold = prose.in_bold(text, mentions)
    if len({_plain(mention[0]) for mention in bold}) == 1:
        return bold[-1]
    # An output that goes through all the labels has chosen none by that.
    if [_plain(mention[0]) for mention in mentions[: len(labels)]] == labels:
        if len(mentions) > len(labels):
            return mentions[-1]
        if len(labels) > 2:
            return None
    first = mentions[0]
    is_question = text.startswith("?", first.end()) or not prose.unless_hedged(first, mentions)
    return first if prose.opens(first) and not is_question else mentions[-1]
