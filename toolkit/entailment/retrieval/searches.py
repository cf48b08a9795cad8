"""Ways to order a corpus for a query."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from toolkit.backends.encoders import TextEncoder
from toolkit.core.errors import InputError
from toolkit.entailment.retrieval.bm25 import BM25
from toolkit.entailment.retrieval.words import content_words

Positions = NDArray[np.intp]


class CorpusSearch(Protocol):
    """Takes one query at a time, so that no ranking depends on the other queries."""

    def rank(self, query: str) -> Positions:
        """Positions in the corpus, best first."""


def best_first(scores: NDArray[Any]) -> Positions:
    """Ties keep their order."""
    return np.argsort(-scores, kind="stable")


class LexicalSearch:
    def __init__(self, corpus: Sequence[str]) -> None:
        self._index = BM25([content_words(fact) for fact in corpus])

    def rank(self, query: str) -> Positions:
        return best_first(self._index.scores(content_words(query)))


class DenseSearch:
    def __init__(self, corpus: Sequence[str], queries: TextEncoder, facts: TextEncoder) -> None:
        # A repeated text is scored once: rounding must not break its tie with itself.
        rows = {text: row for row, text in enumerate(dict.fromkeys(corpus))}
        self._rows = np.array([rows[text] for text in corpus])
        self._vectors = facts.encode(list(rows))
        self._encoder = queries

    def rank(self, query: str) -> Positions:
        [vector] = self._encoder.encode([query], alone=True)
        if len(vector) != (size := self._vectors.shape[1]):
            raise InputError(f"encoder's vectors have {len(vector)} numbers, but context_encoder's {size}.")
        return best_first((self._vectors @ vector)[self._rows])
