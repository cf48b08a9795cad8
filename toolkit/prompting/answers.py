"""Finding the answer in what a model wrote."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

from toolkit.core.records import Example, Protocol
from toolkit.data.templates import evaluate
from toolkit.numerals.calculator import correct_equations
from toolkit.specs.task import Answer, Task

# Whole, with its sign: 25 is not 5, nor is -5, 0.5 or .5. A hyphen inside a word or a range is no sign.
_NUMERAL = re.compile(r"(?:(?<![\w)%])[-−]\$?)?(?:(?<![\w.])\.)?\d+(?:[.,/]\d+)*")
_DECORATION = r"""[\s*_`"'“”‘’:：=$€£(\[{（「]*"""
_CUE = re.compile(
    r"\b(?:answer|label|magnitude|choice|(?:correct|right|best) option|blank|missing number)"
    r"[\s*]*(?:is|was|should be|would be|must be|[:=])"
    r"|\\boxed|答案[是為为]?|(?:正確|正确)的?(?:選項|选项)[是為为]?",
    re.IGNORECASE,
)
_ALTERNATIVES = re.compile(r"[\s*()\"']*(?:or|/|或)[\s*()\"']*", re.IGNORECASE)
_DENIAL = re.compile(r"(?:\bnot|n't|\bno|\bnor|\bneither|\bthan|不是)(?: an?)?[\s*(\"']*$", re.IGNORECASE)
_HEADING = re.compile(
    r"^[\s*#]*(?:headline|title|answer)[\s*]*:[\s*]*(.+?)[\s*]*$", re.IGNORECASE | re.MULTILINE
)


def read_answer(task: Task, example: Example, output: str, protocol: Protocol = "default") -> str | None:
    """The answer in an output, or None if it has none. The official protocol reads no prose."""
    answer, strict = task.answer, protocol == "official"
    if answer.type == "facts" or (strict and answer.type == "proof"):
        return output
    text = output if strict else _past_thinking(output)
    if text is not None and answer.calculator:
        text = correct_equations(text)
    if text is not None and answer.pattern:
        text = _last_match(answer.pattern, text)
    if text is None:
        return None
    if answer.type == "numeral":
        return _read_numeral(text.strip(), answer.marker, strict)
    if answer.marker:
        text = re.split(re.escape(answer.marker), text, flags=re.IGNORECASE)[-1]
    if answer.type == "label":
        return _read_label(text.strip(), answer, example, strict)
    if answer.type == "proof":
        return _read_proof(text)
    headings = [] if strict else _HEADING.findall(text)
    return (headings[-1] if headings else text).strip()


def _past_thinking(output: str) -> str | None:
    text = output.rpartition("</think>")[2]
    return None if "<think>" in text else text


def _last_match(pattern: str, text: str) -> str | None:
    matches = list(re.finditer(pattern, text))
    return matches[-1][matches[-1].lastindex or 0] if matches else None


def _read_proof(text: str) -> str:
    from toolkit.proofs.language import find_proof

    return find_proof(text) or text


def _read_numeral(text: str, marker: str | None, strict: bool) -> str | None:
    if _NUMERAL.fullmatch(text):
        return text
    if marker:
        marked = re.search(f"{re.escape(marker)}{_DECORATION}({_NUMERAL.pattern})", text, re.IGNORECASE)
        return marked[1] if marked else None
    if strict:
        return text or None
    numerals = list(_NUMERAL.finditer(text))
    if cued := _after_last_cue(text, numerals):
        return _unless_hedged(cued, numerals)
    is_bare_list = len({numeral[0] for numeral in numerals}) > 1 and not re.search(r"[^\W\d]|=", text)
    if not numerals or is_bare_list:
        return None
    stressed = (
        [numeral for numeral in numerals if text.count("**", 0, numeral.start()) % 2] if "**" in text else []
    )
    return _unless_hedged((stressed or numerals)[-1], numerals)


def _read_label(text: str, answer: Answer, example: Example, strict: bool) -> str | None:
    if text in answer.labels:
        return text
    if text.isascii() and text.isdigit() and (integer := text.lstrip("0") or "0") in answer.labels:
        return integer
    # The official scorers of option tasks take an index, so some reading must come before them.
    if strict and not answer.options:
        return None
    labels = {_plain(label): label for label in answer.labels}
    if whole := labels.get(_plain(text)):
        return whole
    options = [_plain(option) for option in evaluate(answer.options, example)] if answer.options else []
    if options.count(_plain(text)) == 1:
        return dict(zip(options, answer.labels, strict=False)).get(_plain(text))
    mentions = [
        mention
        for mention in _label_pattern(answer.labels).finditer(text)
        if not _DENIAL.search(text[max(0, mention.start() - 16) : mention.start()])
    ]
    chosen = _after_last_cue(text, mentions) or _likeliest_mention(text, mentions, answer.labels)
    return labels.get(_plain(_unless_hedged(chosen, mentions) or "")) if chosen else None


def _plain(text: str) -> str:
    return "".join(text.casefold().split()).strip("*_`\"'()[]").rstrip(".。!").strip("*_`\"'()[]")


@cache
def _label_pattern(labels: tuple[str, ...]) -> re.Pattern[str]:
    def form(label: str) -> str:
        if len(label) == 1 and label.isalpha():
            # Only in its own case, and not the article of "A good choice".
            return rf"(?-i:{label}(?! (?!is\b|or\b)[a-z]))" if label in "AI" else f"(?-i:{label})"
        return r"\s*".join(map(re.escape, label.split()))

    forms = "|".join(form(label) for label in sorted(labels, key=len, reverse=True))
    return re.compile(rf"(?<![a-z\d-])(?<!\d[.,])(?:{forms})(?![a-z\d]|[.,]\d)", re.IGNORECASE)


def _likeliest_mention(
    text: str, mentions: Sequence[re.Match[str]], labels: Sequence[str]
) -> re.Match[str] | None:
    """An opening label is the answer, unless the output goes through all of them before it concludes."""
    if not mentions:
        return None
    opening = re.fullmatch(_DECORATION, text[: mentions[0].start()])
    lists_all = [_plain(mention[0]) for mention in mentions[: len(labels)]] == [
        _plain(label) for label in labels
    ]
    if lists_all and len(mentions) == len(labels) > 2:
        return None
    return mentions[0] if opening and not (lists_all and len(mentions) > len(labels)) else mentions[-1]


def _after_last_cue(text: str, candidates: Sequence[re.Match[str]]) -> re.Match[str] | None:
    """The candidate that follows a phrase such as "the answer is", or the result of the sum that does."""
    by_start = {candidate.start(): candidate for candidate in candidates}
    for cue in reversed(list(_CUE.finditer(text))):
        gap = re.compile(rf"{_DECORATION}(?:option\b{_DECORATION})?", re.IGNORECASE).match(text, cue.end())
        calculation = re.compile(r"[\s*:]*[\d\s.,$()+*/×÷x-]{3,200}=[\s*$]*").match(text, cue.end())
        starts = [calculation.end()] if calculation else range(cue.end(), gap.end() + 1 if gap else 0)
        if found := next((by_start[start] for start in starts if start in by_start), None):
            return found
    return None


def _unless_hedged(chosen: re.Match[str], candidates: Sequence[re.Match[str]]) -> str | None:
    """A hedge, such as "5 or 6", answers nothing."""
    position = candidates.index(chosen)
    around = candidates[max(0, position - 1) : position + 2]
    for left, right in pairwise(around):
        if left[0] != right[0] and _ALTERNATIVES.fullmatch(chosen.string, left.end(), right.start()):
            return None
    return chosen[0]
