"""Okapi BM25."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray


class BM25:
    """Scores tokenised documents, with the conventions of the rank_bm25 package that NLProofS uses.

    A word in more than half of the documents would count against them, so it gets `epsilon` times the
    mean inverse document frequency.
    """

    def __init__(
        self, documents: Sequence[Sequence[str]], k1: float = 1.5, b: float = 0.75, epsilon: float = 0.25
    ) -> None:
        self._size = len(documents)
        self._postings: dict[str, tuple[NDArray[np.intp], NDArray[np.float64]]] = {}
        occurrences: dict[str, list[tuple[int, int]]] = {}
        for row, document in enumerate(documents):
            for word, count in Counter(document).items():
                occurrences.setdefault(word, []).append((row, count))
        if not occurrences:
            return

        lengths = np.array([len(document) for document in documents])
        saturation = k1 * (1 - b + b * lengths / lengths.mean())
        frequency = np.array([len(found) for found in occurrences.values()])
        idf = np.log(self._size - frequency + 0.5) - np.log(frequency + 0.5)
        idf[idf < 0] = epsilon * idf.mean()
        for (word, found), weight in zip(occurrences.items(), idf, strict=True):
            rows, counts = np.array(found).T
            self._postings[word] = rows, weight * counts * (k1 + 1) / (counts + saturation[rows])

    def scores(self, query: Sequence[str]) -> NDArray[np.float64]:
        """One score for each document."""
        scores = np.zeros(self._size)
        for word in query:
            if word in self._postings:
                rows, weights = self._postings[word]
                scores[rows] += weights
        return scores
