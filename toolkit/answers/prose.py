"""How prose, in English or Chinese, marks one of the numerals or labels that it mentions as its answer.

Every pattern looks at a bounded stretch or never backtracks, so reading takes time linear in the output.
"""

import re
from bisect import bisect
from collections.abc import Iterable, Sequence
from itertools import pairwise

Mention = re.Match[str]

_MARKS = r"""[\s*_`"'“”‘’:：=$€£(\[{（「]"""
DECORATION = f"{_MARKS}*+"
_OPENING = re.compile(DECORATION)
_LOOK_BACK = 24
# Chinese text often has full-width letters and digits.
NARROW = {code + 0xFEE0: code for code in range(128) if chr(code).isalnum()} | {ord("−"): ord("-")}


def _cue(nouns: str, phrases: str) -> re.Pattern[str]:
    """`nouns` are cues before "is" or a colon, and `phrases` as they stand."""
    verb = r"(?:is|was|(?:should|would|must|will) be(?: filled (?:in )?with)?|[:=])"
    subject = r"(?: (?:to|in|for|of|from|between) [a-z' ]{1,50}?)?"
    return re.compile(
        rf"\b(?:answer|blank|{nouns}){subject}[\s*\"]*+{verb}|\\boxed|<answer>|{phrases}"
        r"|答案(?:應該|应该|應|应|就)?[是為为選选]?",
        re.IGNORECASE,
    )


NUMERAL_CUE = _cue("missing number|number (?:that is )?missing", "(?:應|应)(?:該|该)?填入?")
LABEL_CUE = _cue(
    "label|magnitude|choice|relation|relationship|verdict|(?:correct|right|best) option",
    r"\bI(?:['’]d|['’]ll| would| will)? (?:choose|pick|select|go with)"
    r"|(?:正確|正确)的?(?:選項|选项)[是為为]?|(?:故|應|应|應該|应该|我|所以|因此)[選选][擇择]?",
)
_BEFORE_ANSWER = re.compile(
    rf"(?:{_MARKS}|\\text(?:bf)?(?=\{{)|\\[(\[]|選項|选项"
    r"|(?:option|about|approximately|therefore|thus|likely|probably|clearly)\b)",
    re.IGNORECASE,
)
_CALCULATION = re.compile(r"[\s*:]*+[\d\s.,$()+*/×÷x-]{3,200}+=[\s*$]*+")
_ALTERNATIVES = re.compile(r"[\s*()\"']*+(?:or|/|或者?)[\s*()\"']*+", re.IGNORECASE)

_DENIED = r"""(?: an?)?(?: option)?[\s*("'（]*$"""
# "More than 40" and "No 1" deny no numeral.
NUMERAL_DENIAL = re.compile(rf"(?:\bnot|\brather than|\binstead of|不是|而非){_DENIED}", re.IGNORECASE)
LABEL_DENIAL = re.compile(
    rf"(?:\b(?:not|no|nor|neither|than|instead of)|n['’]t|不是|不[選选]|而非|排除){_DENIED}", re.IGNORECASE
)
_CLOSING = r"""[*_)"'）]{0,4} ?"""
_CALLED_WRONG = re.compile(
    rf"{_CLOSING}(?:(?:is|was) (?:incorrect|wrong|not (?:correct|right|the))|isn['’]t|would (?:need|require)"
    r"|是?(?:錯誤|错误|錯的|错的|不正確|不正确|不對|不对|不符))",
    re.IGNORECASE,
)
_CALLED_RIGHT = re.compile(
    rf"{_CLOSING}(?:is (?:correct|right|the (?:correct|right|best|answer))|是?正[確确](?!的?[答選选]))",
    re.IGNORECASE,
)


def follows(mention: Mention, ending: re.Pattern[str]) -> bool:
    return bool(ending.search(mention.string, max(0, mention.start() - _LOOK_BACK), mention.start()))


def opens(mention: Mention) -> bool:
    return bool(_OPENING.fullmatch(mention.string, 0, mention.start()))


def not_denied(mentions: Iterable[Mention], denial: re.Pattern[str]) -> list[Mention]:
    """A denial reaches over "or", as in "no entailment or contradiction"."""
    kept, denied = [], None
    for mention in mentions:
        if (
            follows(mention, denial)
            or _CALLED_WRONG.match(mention.string, mention.end())
            or (denied and _are_alternatives(denied, mention))
        ):
            denied = mention
        else:
            kept.append(mention)
            denied = None
    return kept


def affirmed(mentions: Sequence[Mention]) -> list[Mention]:
    return [mention for mention in mentions if _CALLED_RIGHT.match(mention.string, mention.end())]


def in_bold(text: str, mentions: Sequence[Mention]) -> list[Mention]:
    marks = [mark.start() for mark in re.finditer(r"\*\*", text)]
    return [mention for mention in mentions if bisect(marks, mention.start()) % 2]


def after_last_cue(text: str, cue: re.Pattern[str], mentions: Sequence[Mention]) -> Mention | None:
    """The mention that follows a phrase such as "the answer is", or the result of the sum that does."""
    by_start = {mention.start(): mention for mention in mentions}
    for found in reversed(list(cue.finditer(text))):
        calculation = _CALCULATION.match(text, found.end())
        position = (calculation or found).end()
        while position not in by_start and (skipped := _BEFORE_ANSWER.match(text, position)):
            position = skipped.end()
        if position in by_start:
            return by_start[position]
    return None


def words_after_last_cue(text: str, cue: re.Pattern[str]) -> str:
    """The rest of the clause that such a phrase begins."""
    if not (cues := list(cue.finditer(text))):
        return ""
    rest = text[cues[-1].end() :].lstrip(" \n*:：")
    return re.split(r"[.,;](?!\d)|[\n。，；%％]| because | since ", rest, maxsplit=1)[0]


def unless_hedged(chosen: Mention, mentions: Sequence[Mention]) -> str | None:
    """A hedge, such as "5 or 6", answers nothing."""
    position = mentions.index(chosen)
    neighbours = pairwise(mentions[max(0, position - 1) : position + 2])
    if any(left[0] != right[0] and _are_alternatives(left, right) for left, right in neighbours):
        return None
    return chosen[0]


def _are_alternatives(left: Mention, right: Mention) -> bool:
    return bool(_ALTERNATIVES.fullmatch(left.string, left.end(), right.start()))
