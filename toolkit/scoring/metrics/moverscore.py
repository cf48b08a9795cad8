"""MoverScore on unigrams: 1 / (1 + the earth mover's distance between two texts' token vectors)."""

import math
import string
from collections import Counter
from collections.abc import Sequence
from enum import IntEnum
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from toolkit.core.hashing import digest_all
from toolkit.core.records import Runtime
from toolkit.scoring.aggregates import Floats, Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError
from toolkit.scoring.metrics.model_based import ModelScorer, Pair, ScorePairs, trimmed_pairs

if TYPE_CHECKING:
    from toolkit.scoring.metrics.networks import TokenEncoder

_PUNCTUATION = frozenset(string.punctuation)


class _Text(IntEnum):
    WEIGHTED = 0
    NO_WORDS = 1
    ONLY_COMMON_WORDS = 2
    """Each is in every text of its side, so IDF gives it no weight."""


class MoverScore(ModelScorer):
    answer_types = ("text",)
    depends_on_protocol: ClassVar[bool] = True

    def keys(self) -> tuple[str, ...]:
        return ("moverscore",)

    def load(self, pairs: Sequence[Pair], runtime: Runtime) -> ScorePairs:
        from toolkit.scoring.metrics.networks import TokenEncoder

        return _Mover(pairs, self.network(TokenEncoder, "MoverScore", runtime)).move

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        pairs = trimmed_pairs(inputs)
        # The weights come from all the pairs, so a score holds only among the same pairs.
        rows = self.cached_scores(pairs, inputs.runtime, digest_all(pairs))
        distances, references, candidates = np.array(rows).T
        is_official = inputs.protocol == "official"
        for name, texts in (("reference", references), ("prediction", candidates)):
            if not is_official and _Text.ONLY_COMMON_WORDS in texts and _Text.WEIGHTED not in texts:
                cause = "there is only one pair" if len(pairs) == 1 else f"every {name} has the same words"
                raise MetricUnavailableError(
                    f"MoverScore is undefined: {cause}, so IDF gives no word any weight."
                )
        weightless = (references != _Text.WEIGHTED) | (candidates != _Text.WEIGHTED)
        if weightless.any():
            verdict = "100, as in the official scorer" if is_official else "0"
            inputs.notes.append(
                f"Pairs where a text has no weighted word get MoverScore {verdict}: {weightless.sum():,}."
            )
        return {"moverscore": Statistic.mean(np.where(weightless, is_official, 1 / (1 + distances)))}


class _Mover:
    def __init__(self, pairs: Sequence[Pair], encoder: "TokenEncoder") -> None:
        self._encoder = encoder
        self._encoder.refuse_unreadable([pair.reference for pair in pairs])
        tokenizer = self._encoder.tokenizer
        self._ignored = {tokenizer.cls_token_id, tokenizer.sep_token_id} | {
            number
            for token, number in tokenizer.get_vocab().items()
            if token.startswith("##") or token in _PUNCTUATION
        }
        self._idfs = [self._idf(texts) for texts in zip(*pairs, strict=True)]

    def _idf(self, texts: Sequence[str]) -> dict[int, float]:
        seen = Counter(token for ids in self._encoder.tokenize(texts) for token in set(ids) - self._ignored)
        return {token: math.log((len(texts) + 1) / (count + 1)) for token, count in seen.items()}

    def _weigh(self, ids: Sequence[int], idf: dict[int, float]) -> tuple[Floats, _Text]:
        weights = np.array([idf.get(token, 0.0) for token in ids])
        if weights.any():
            return weights / weights.sum(), _Text.WEIGHTED
        return weights, _Text.NO_WORDS if self._ignored.issuperset(ids) else _Text.ONLY_COMMON_WORDS

    def move(self, pairs: Sequence[Pair]) -> list[list[float]]:
        """For each pair, the distance and what kind of text each side is."""
        from ot import emd2
        from scipy.spatial.distance import cdist

        references, candidates = map(self._encoder.tokenize, zip(*pairs, strict=True))
        vectors = self._encoder.encode(references + candidates)
        rows = []
        for reference, candidate in zip(references, candidates, strict=True):
            (wanted, first), (written, second) = map(self._weigh, (reference, candidate), self._idfs)
            distance = 0.0
            if first == second == _Text.WEIGHTED:
                costs = cdist(vectors[reference][wanted > 0], vectors[candidate][written > 0])
                distance = float(emd2(wanted[wanted > 0], written[written > 0], costs, numItermax=10_000_000))
            rows.append([distance, first, second])
        return rows
