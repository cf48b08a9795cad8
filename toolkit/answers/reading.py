"""Finding the answer in what a model wrote."""

import re
from functools import cache

from toolkit.answers import prose
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Protocol
from toolkit.data.templates import evaluate
from toolkit.numeval.calculator import correct_equations
from toolkit.specs.task import Task

READING_VERSION = 1
"""Raised whenever a change can alter what `read_answer` finds. The official protocol never changes."""

# Whole, with its sign: 25 is not 5, nor is -5, 0.5 or .5. A hyphen inside a word or a range is no sign.
_NUMERAL = re.compile(r"(?:(?<![A-Za-z\d_)%])[-−]\$?)?(?:(?<![\w.])\.)?\d+(?:[.,/]\d+)*")
_WORD_OR_EQUALS = re.compile(r"[^\W\d]|=")
_COUNTS_A_STEP = re.compile(r"(?:\bstep|步驟|步骤) ?$", re.IGNORECASE)
_LIST_NUMBER = re.compile(r"^[ *#]{0,8}(\d{1,2})[.)][*]{0,2} +\S", re.MULTILINE)
# What parts an opening numeral from its explanation. In "12 adults and 5 children" it is only a word.
_EXPLANATION = re.compile(r"[*_`\"%]*(?:\.? *\n|\. +[A-Z]|,? +(?:because|since|as)\b| +\([A-Za-z]|[。，])")
_HEADING = re.compile(
    r"^[ \t*#]*+(?:headline|title|answer|(?:sure\W+)?here\b[^:\n]{0,60}\bheadline\b[^:\n]{0,60}(?=:\s*\n))"
    r"[ \t*]*+:[\s*]*+(.+)",
    re.IGNORECASE | re.MULTILINE,
)
# Chinese text often has full-width letters and digits.
_NARROW = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum()} | {ord("−"): ord("-")}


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
        return _read_label(text.strip(), task, example, strict)
    if answer.type == "proof":
        return _read_proof(text)
    headings = [] if strict else _HEADING.findall(text)
    return headings[-1].rstrip("* \t\r").strip() if headings else text.strip()


def option_texts(task: Task, example: Example) -> list[str]:
    """What the labels stand for in this row, if they stand for anything."""
    if not task.answer.options:
        return []
    with task.blaming("answer.options"):
        options = evaluate(task.answer.options, example)
        if not isinstance(options, list | tuple):
            raise InputError(f"expected a list of texts, such as [first, second], not {options!r:.60}.")
    return [str(option) for option in options]


def _past_thinking(output: str) -> str | None:
    text = output.rpartition("</think>")[2]
    return None if "<think>" in text else text


def _last_match(pattern: str, text: str) -> str | None:
    matches = list(re.finditer(pattern, text))
    return matches[-1][matches[-1].lastindex or 0] if matches else None


def _read_proof(text: str) -> str:
    from toolkit.entailment.proofs.language import find_proof

    return find_proof(text) or text


def _read_numeral(text: str, marker: str | None, strict: bool) -> str | None:
    if _NUMERAL.fullmatch(text):
        return text
    if marker:
        marked = re.search(f"{re.escape(marker)}{prose.DECORATION}({_NUMERAL.pattern})", text, re.IGNORECASE)
        return marked[1] if marked else None
    if strict:
        return text or None
    text = text.translate(_NARROW).replace("{,}", ",")
    numerals = _stated_numerals(text)
    if cued := prose.after_last_cue(text, prose.NUMERAL_CUE, numerals):
        return prose.unless_hedged(cued, numerals)
    if not numerals:
        return None
    if len({numeral[0] for numeral in numerals}) > 1 and not _WORD_OR_EQUALS.search(text):
        return None
    if prose.opens(numerals[0]) and _EXPLANATION.match(text, numerals[0].end()):
        return numerals[0][0]
    return prose.unless_hedged((prose.in_bold(text, numerals) or numerals)[-1], numerals)


def _stated_numerals(text: str) -> list[prose.Mention]:
    """Without those that are denied, or that only number the steps of the reasoning."""
    items = [item.start(1) for item in _LIST_NUMBER.finditer(text)]
    numbering = set(items) if len(items) > 1 else set()
    return [
        numeral
        for numeral in prose.not_denied(_NUMERAL.finditer(text), prose.NUMERAL_DENIAL)
        if numeral.start() not in numbering and not prose.follows(numeral, _COUNTS_A_STEP)
    ]


def _read_label(text: str, task: Task, example: Example, strict: bool) -> str | None:
    answer = task.answer
    if text in answer.labels:
        return text
    if text.isascii() and text.isdigit() and (integer := text.lstrip("0") or "0") in answer.labels:
        return integer
    # The official scorers of option tasks take an index, so some reading must come before them.
    if strict and not answer.options:
        return None
    text = text.translate(_NARROW)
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
    squeezed = "".join(text.translate(_NARROW).casefold().split())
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
