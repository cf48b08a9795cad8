"""Okapi BM25, with the conventions of the rank_bm25 package that NLProofS uses."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

_K1, _B = 1.5, 0.75
_EPSILON = 0.25
"""A word in more than half of the documents would count against them. It gets this share of the mean idf."""


class BM25:
    """Scores tokenised documents."""

    def __init__(self, documents: Sequence[Sequence[str]]) -> None:
        self._lengths = np.array([len(document) for document in documents])
        self._mean_length = self._lengths.mean()
        self._counts: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for row, document in enumerate(documents):
            for word in document:
                self._counts[word][row] += 1
        frequency = np.array([len(rows) for rows in self._counts.values()])
        idf = np.log(len(documents) - frequency + 0.5) - np.log(frequency + 0.5)
        if self._counts:
            idf[idf < 0] = _EPSILON * idf.mean()
        self._idf = dict(zip(self._counts, idf.tolist(), strict=True))
        self._postings: dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]] = {}

    def scores(self, query: Sequence[str]) -> NDArray[np.float64]:
        """One score for each document."""
        scores = np.zeros(len(self._lengths))
        for word in query:
            if word in self._counts:
                rows, weights = self._posting(word)
                scores[rows] += weights
        return scores

    def _posting(self, word: str) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
        """The word's documents, and its weight in each. Made on first use, since few words are asked for."""
        if word not in self._postings:
            rows, counts = np.array([*self._counts[word].items()]).T
            saturation = _K1 * (1 - _B + _B * self._lengths[rows] / self._mean_length)
            self._postings[word] = rows, self._idf[word] * counts * (_K1 + 1) / (counts + saturation)
        return self._postings[word]
