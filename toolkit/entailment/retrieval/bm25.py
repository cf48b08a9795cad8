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
        self._lengths = [len(document) for document in documents]
        self._mean_length = sum(self._lengths) / len(documents)
        self._counts: dict[str, dict[int, int]] = defaultdict(lambda: defaultdict(int))
        for row, document in enumerate(documents):
            for word in document:
                self._counts[word][row] += 1
        frequency = np.array([len(rows) for rows in self._counts.values()])
        idf = np.log(len(documents) - frequency + 0.5) - np.log(frequency + 0.5)
        if self._counts:
            idf[idf < 0] = _EPSILON * idf.mean()
        self._idf = dict(zip(self._counts, idf.tolist(), strict=True))

    def scores(self, query: Sequence[str]) -> NDArray[np.float64]:
        """One score for each document."""
        scores = np.zeros(len(self._lengths))
        for word in query:
            for row, count in self._counts.get(word, {}).items():
                saturation = _K1 * (1 - _B + _B * self._lengths[row] / self._mean_length)
                scores[row] += self._idf[word] * count * (_K1 + 1) / (count + saturation)
        return scores
