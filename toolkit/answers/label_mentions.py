"""Where an output names a label: by the label itself, by an alias, or by the text of its option."""

import re
from collections.abc import Iterable, Iterator, Mapping

from toolkit.answers.numbers import number_mentions
from toolkit.answers.prose import CLOSING, Mention, not_denied
from toolkit.data.values import number_value

_DENIAL = re.compile(
    r"(?:\b(?:not|no|non|nor|neither|never|than|instead of)|n['’]t|不是|不[選选]|而非|排除)"
    r"(?:[ _-](?:an?|the|be|option|case|example|of|\w+ly|clear|direct|strict|logical)\b){0,4}"
    r"""[ *_("'（-]*\Z""",
    re.IGNORECASE,
)
_CALLED_WRONG = re.compile(
    rf"{CLOSING} ?(?:(?:is|was) (?:(?:the )?(?:incorrect|wrong)|not (?:correct|right|the))|isn['’]t"
    r"|would (?:need|require)|[:?] ?\**no\b(?! \w)|是?(?:錯誤|错误|錯的|错的|不正確|不正确|不對|不对|不符))",
    re.IGNORECASE,
)
# A letter in lower case is a label only where it stands alone as the answer.
_BEFORE_LETTER = re.compile(r"(?:^|[:(\[{>\"]|\b(?:is|option))[ *]{0,3}\Z", re.IGNORECASE)
_AFTER_LETTER = re.compile(r"""[*]{0,2}(?:[)\]}<"\n]|\.(?!\w)|\s*\Z)""")
_A_WORD = re.compile(r"[AI](?: (?!(?:is|or|and|because|since|as)\b)[a-z]|['’][a-z])")
_WHOLE_BEFORE, _WHOLE_AFTER = re.compile(r"(?<![a-z\d-])(?<!\d[.,])"), re.compile(r"(?![a-z\d]|[.,]\d)")
_BEFORE_OPTION_TEXT = re.compile(r"""(?:[ *_:：,、)(（）"'-]{1,6}|(?<=[A-Z])\. )(?i:the |an? )?""")


def label_mentions(
    text: str, names: Mapping[str, str], options: Mapping[str, str], *, check_texts: bool
) -> list[Mention]:
    """`names` has the label of each way to name one, and `options` each label's text in this row.

    With `check_texts`, a label that is followed by another option's text is no answer.
    """
    lower = _lower(text)
    options = {
        label: _lower(re.sub(r"^(?i:the|an?) ", "", own.strip().rstrip(".。")))
        for label, own in options.items()
    }
    texts = list(options.values())
    distinct = {own: label for label, own in options.items() if own and texts.count(own) == 1}
    by_text = (mention._replace(indirect=True) for mention in _occurrences(lower, distinct))
    mentions: list[Mention] = []
    for mention in _without_overlaps([*_by_name(text, lower, names), *by_text]):
        label = mentions[-1] if mentions and mention.indirect and not mentions[-1].indirect else None
        if label and _BEFORE_OPTION_TEXT.fullmatch(text, label.end, mention.start):  # "Option 2: the grass"
            agrees = not check_texts or _has_text(lower, mention, options.get(label.answer or "", ""))
            mentions[-1] = Mention(label.start, mention.end, label.answer if agrees else None)
        else:
            mentions.append(mention)
    return not_denied(text, mentions, _DENIAL, _CALLED_WRONG)


def _by_name(text: str, lower: str, names: Mapping[str, str]) -> list[Mention]:
    by_value = {number_value(name): label for name, label in names.items()}
    if None not in by_value:
        return [
            each._replace(answer=by_value.get(number_value(each.answer or "")))
            for each in number_mentions(text)
        ]
    found = _occurrences(lower, {_lower(name): label for name, label in names.items()})
    return [each for each in found if each.end - each.start > 1 or _is_a_letter(text, each, names)]


def _has_text(lower: str, option: Mention, wanted: str) -> bool:
    """Whether the wanted text stands in the sentence from this option on."""
    sentence = re.split(r"[\n;。]|\. ", lower[option.end : option.end + 200], maxsplit=1)[0]
    return not wanted or any(_occurrences(lower[option.start : option.end] + sentence, {wanted: ""}))


def _lower(text: str) -> str:
    """Of the same length: İ alone would grow."""
    return text.replace("İ", "I").lower()


def _occurrences(lower: str, labels: Mapping[str, str]) -> Iterator[Mention]:
    """Of each of these texts, as a whole word or number."""
    for wanted, label in labels.items():
        start = lower.find(wanted)
        while wanted and start >= 0:
            end = start + len(wanted)
            if _WHOLE_BEFORE.match(lower, start) and _WHOLE_AFTER.match(lower, end):
                yield Mention(start, end, label)
            start = lower.find(wanted, end)


def _without_overlaps(mentions: Iterable[Mention]) -> list[Mention]:
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda mention: (mention.start, -mention.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
    return kept


def _is_a_letter(text: str, mention: Mention, names: Mapping[str, str]) -> bool:
    """Not the words of "A good choice" and "I think", nor a letter in the other case amid prose."""
    if text[mention.start] in names:
        return not _A_WORD.match(text, mention.start)
    before = _BEFORE_LETTER.search(text[max(0, mention.start - 10) : mention.start])
    return bool(before and _AFTER_LETTER.match(text, mention.end))
