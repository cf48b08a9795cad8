"""Porter's stemmer with NLTK's changes, to which tests hold it.

Importing NLTK takes longer than all the rest of scoring a run.
"""

from functools import lru_cache

_IRREGULAR = {
    **{word: word for word in ("sky", "news", "howe", "proceed", "exceed", "succeed")},
    **{word + ending: word for word in ("inning", "outing", "canning") for ending in ("", "s")},
    "skies": "sky",
    "dying": "die",
    "lying": "lie",
    "tying": "tie",
}


def _rules(table: str) -> dict[str, str]:
    """Suffixes and what they become. The first that a word has is the only one tried."""
    return dict(rule.partition(">")[::2] for rule in table.split())


_PLURALS = _rules("sses>ss ies>i ss>ss s")
_DOUBLE_SUFFIXES = _rules(
    "ational>ate tional>tion enci>ence anci>ance izer>ize bli>ble entli>ent eli>e ousli>ous ization>ize "
    "ation>ate ator>ate alism>al iveness>ive fulness>ful ousness>ous aliti>al iviti>ive biliti>ble fulli>ful"
)
_DERIVATIONS = _rules("icate>ic ative alize>al iciti>ic ical>ic ful ness")
_ENDINGS = _rules("al ance ence er ic able ible ant ement ment ent ou ism ate iti ous ive ize")


@lru_cache(maxsize=100_000)
def stem(word: str) -> str:
    """Of a lower-case word."""
    if word in _IRREGULAR or len(word) <= 2:
        return _IRREGULAR.get(word, word)
    word = word[:-1] if len(word) == 4 and word.endswith("ies") else _replace(word, _PLURALS, 0)
    word = _drop_verb_ending(word)
    if len(word) > 2 and word[-1] == "y" and _shape(word)[-2] == "c":
        word = word[:-1] + "i"
    word = _replace(word, {"alli": "al"}, 1)
    word = word[:-1] if word.endswith("logi") and _measure(word[:-3]) else _replace(word, _DOUBLE_SUFFIXES, 1)
    word = _replace(word, _DERIVATIONS, 1)
    word = _replace(word, {"ion": ""} if word.endswith(("sion", "tion")) else _ENDINGS, 2)
    if word.endswith("e") and _measure(word[:-1]) > _ends_short(word[:-1]):
        word = word[:-1]
    return word[:-1] if word.endswith("ll") and _measure(word[:-1]) > 1 else word


def _drop_verb_ending(word: str) -> str:
    if word.endswith("ied"):
        return word[:-1] if len(word) == 4 else word[:-2]
    if word.endswith("eed"):
        return _replace(word, {"eed": "ee"}, 1)
    root = word.removesuffix("ed" if word.endswith("ed") else "ing")
    if root == word or "v" not in _shape(root):
        return word
    if root.endswith(("at", "bl", "iz")):
        return root + "e"
    if root[-2:] == root[-1] * 2 and _shape(root)[-1] == "c":
        return root if root[-1] in "lsz" else root[:-1]
    return root + "e" if _measure(root) == 1 and _ends_short(root) else root


def _replace(word: str, rules: dict[str, str], least_measure: int) -> str:
    for suffix, replacement in rules.items():
        if word.endswith(suffix):
            root = word.removesuffix(suffix)
            return root + replacement if _measure(root) >= least_measure else word
    return word


def _shape(word: str) -> str:
    """`c` for each consonant and `v` for each vowel, which `y` is after a consonant."""
    kinds = ["v"]
    for letter in word:
        kinds.append("v" if letter in "aeiou" or (letter == "y" and kinds[-1] == "c") else "c")
    return "".join(kinds[1:])


def _measure(word: str) -> int:
    return _shape(word).count("vc")


def _ends_short(word: str) -> bool:
    shape = _shape(word)
    return shape == "vc" or (shape.endswith("cvc") and word[-1] not in "wxy")
