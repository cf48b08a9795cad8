"""A hypothesis and some sentences, as the matrices that features are made from."""

import math
import re
from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Self

import numpy as np

from toolkit.entailment.retrieval.ranker.index import Array
from toolkit.entailment.retrieval.words import content_words, word_pairs

_PREDICATE = re.compile(
    r" (?:is|are|means|has|have|can|will|causes?|requires?|contains?|[a-z]+s (?=an? |the ))"
)
_FORMS = [
    re.compile(pattern)
    for pattern in (
        *("kind of", " means |synonym|similar to", "/", "something", "^if ", "^as ", "^when | is when "),
        *("example of", "part of", "made of", "source of", "caus", "requir", "contain", "used (for|to)"),
        *("increas|decreas", " and ", " will ", " can ", r"\bnot?\b", "^an? ", "^the ", r"^\w+ing ", r"\d"),
        r"\b(object|substance|material|thing|organism|animal)s?\b",
        *(" (is|are) ", " (has|have) ", "property"),
    )
]
"""Signs of what kind of statement a text is. Trained weights depend on their order."""
_RAREST = 3
"""Rarer words weigh the same, so a training sentence, which counts its own words, looks like a new one."""


def word_weights(texts: Iterable[str]) -> dict[str, float]:
    """Inverse document frequencies, as a share of the highest. Words that have the highest are left out."""
    distinct = sorted(set(texts))
    counts = Counter(word for text in distinct for word in dict.fromkeys(content_words(text)))
    highest = math.log((len(distinct) + 1) / _RAREST)
    return {word: math.log((len(distinct) + 1) / n) / highest for word, n in counts.items() if n > _RAREST}


def _halves(text: str) -> tuple[str, str]:
    """About the subject and the predicate, or a rule's condition and its consequence."""
    if " then " in text:
        cut = text.index(" then ")
    else:
        cut = match.start() if (match := _PREDICATE.search(text)) else text.find(" ", len(text) // 2)
    return text[:cut], text[cut:]


def _incidence(rows: Sequence[Sequence[Hashable]], of: Sequence[Sequence[Hashable]]) -> Array:
    """Rows by the terms that occur in `of`."""
    columns = dict.fromkeys(term for row in of for term in row)
    return np.array([[term in row for term in columns] for row in map(set, rows)], np.float32)


@dataclass(frozen=True)
class Problem:
    """Each matrix has a row for each sentence, and a last one for the hypothesis."""

    words: Array
    subjects: Array
    predicates: Array
    """By words: those of a text's first and second half."""
    weights: Array
    """Of the words."""
    bigrams: Array
    forms: Array
    cosines: Array
    """Texts by texts by encoders."""

    @classmethod
    def of(cls, texts: Sequence[str], vectors: Sequence[Array], weights: Mapping[str, float]) -> Self:
        words, bigrams = [content_words(text) for text in texts], [word_pairs(text) for text in texts]
        subjects, predicates = zip(*(map(content_words, _halves(text)) for text in texts), strict=True)
        return cls(
            _incidence(words, words),
            _incidence(subjects, words),
            _incidence(predicates, words),
            np.array([weights.get(word, 1) for word in dict.fromkeys(chain(*words))], np.float32),
            _incidence(bigrams, bigrams),
            np.array([[bool(form.search(text)) for form in _FORMS] for text in texts], np.float32),
            np.stack([each @ each.T for each in vectors], axis=-1),
        )

    def __len__(self) -> int:
        return len(self.words) - 1

    def among(self, sentences: Sequence[int]) -> "Problem":
        rows = [*sentences, len(self)]
        used = self.words[rows].any(axis=0)
        return Problem(
            self.words[rows][:, used],
            self.subjects[rows][:, used],
            self.predicates[rows][:, used],
            self.weights[used],
            self.bigrams[rows][:, self.bigrams[rows].any(axis=0)],
            self.forms[rows],
            self.cosines[rows][:, rows],
        )

    def links(self) -> Array:
        """Texts by texts by features: what the first has in common with the second."""
        words, weighted = self.words, self.words * self.weights
        in_hypothesis, sentences_with = words[-1], words[:-1].sum(axis=0)
        # A word that only two sentences share is a strong sign that a step joins them.
        exclusive = 1 / np.maximum(sentences_with - 1, 1) ** 2
        features = []
        for kept in (in_hypothesis, 1 - in_hypothesis):
            shared = (weighted * kept) @ words.T
            features += [np.log1p(shared), np.log1p((weighted * kept * exclusive) @ words.T)]
            features.append(shared / ((weighted @ kept)[:, None] + 0.1))
        for first in (self.subjects, self.predicates):
            for second in (self.subjects, self.predicates):
                shared = (first * self.weights) @ second.T
                features += [shared / ((first @ self.weights)[:, None] + 0.1), np.log1p(shared)]
        bigrams = self.bigrams @ self.bigrams.T
        new_bigrams = (self.bigrams * (1 - self.bigrams[-1])) @ self.bigrams.T
        features += [np.log1p(bigrams), bigrams / (bigrams.diagonal()[:, None] + 1), np.log1p(new_bigrams)]
        features.append(weighted @ words.T / (weighted.sum(axis=1, keepdims=True) + 0.1))
        links = np.dstack([*features, self.cosines])
        return links * (1 - np.eye(len(links), dtype=np.float32))[..., None]

    def profiles(self) -> Array:
        """Texts by features: a text's form and length, and the words that it alone has."""
        in_hypothesis, alone = self.words[-1], self.words[:-1].sum(axis=0) == 1
        masses = [
            np.log1p(half @ (self.weights * cell))
            for half in (self.subjects, self.predicates)
            for kept in (in_hypothesis, 1 - in_hypothesis)
            for cell in (kept * alone, kept * ~alone)
        ]
        return np.column_stack([*masses, np.log1p(self.bigrams.sum(axis=1)), self.forms])
