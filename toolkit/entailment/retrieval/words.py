"""What counts as the same fact, and as the same word."""

import re
import string
from collections.abc import Callable, Hashable, Sequence
from itertools import pairwise

from toolkit.core.stemming import stem

_NO_PUNCTUATION = str.maketrans("", "", string.punctuation)
_ARTICLE = re.compile(r"\b(?:a|an|the)\b")
_WORD = re.compile(r"[^\W_]+")
_ARTICLES = frozenset(("a", "an", "the"))
_FUNCTION_WORDS = _ARTICLES.union(
    ("of", "to", "in", "for", "by", "on", "as", "with", "from", "at", "and", "or", "that", "it", "its"),
    ("is", "are", "be", "was", "were", "will", "has", "have", "kind", "something"),
)

Terms = Callable[[str], Sequence[Hashable]]


def normalise_fact(text: str) -> str:
    """Without case, punctuation or articles. Recall@25 is defined on this form."""
    return " ".join(_ARTICLE.sub(" ", text.lower().translate(_NO_PUNCTUATION)).split())


def content_words(text: str) -> list[str]:
    return [stem(word) for word in _WORD.findall(text.lower()) if word not in _FUNCTION_WORDS]


def word_pairs(text: str) -> list[tuple[str, str]]:
    return list(pairwise(stem(word) for word in _WORD.findall(text.lower()) if word not in _ARTICLES))
