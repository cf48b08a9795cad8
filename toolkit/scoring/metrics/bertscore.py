"""BERTScore without IDF, rescaled by a baseline."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Self

import numpy as np
from pydantic import Field, PositiveInt, model_validator

from toolkit.core.records import Runtime
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs
from toolkit.scoring.metrics.model_based import ModelScorer, Pair, ScorePairs, trimmed_pairs

if TYPE_CHECKING:
    from toolkit.scoring.metrics.networks import TokenEncoder

_Baseline = Annotated[float, Field(ge=0, lt=1)]
_BASELINES = {0.83122575: ("roberta-large", 17), 0.814463: ("roberta-base", 10)}
"""Whose the built-in ones are, by their F1."""


class BertScore(ModelScorer):
    answer_types = ("text",)

    layer: PositiveInt
    baseline: tuple[_Baseline, _Baseline, _Baseline] = (0, 0, 0)
    """What unrelated texts get for precision, recall and F1 with this model and layer. It becomes 0."""
    prefix: str = "bertscore"
    """Of the keys."""

    @model_validator(mode="after")
    def _baseline_is_its_own(self) -> Self:
        """Extending a built-in metric inherits its baseline, which would rescale another model wrongly."""
        name, layer = _BASELINES.get(self.baseline[2], (None, self.layer))
        is_copy = Path(self.model).exists() or self.model.startswith((".", "/", "~"))
        is_same_model = is_copy or name in (None, self.checkpoint().weights.rpartition("/")[2])
        if layer != self.layer or not is_same_model:
            raise ValueError(
                f"the baseline is that of {name} at layer {layer}. Give this model's own layer and baseline, "
                "or the baseline [0, 0, 0] for no rescaling"
            )
        return self

    def keys(self) -> tuple[str, ...]:
        return tuple(f"{self.prefix}_{part}" for part in ("precision", "recall", "f1"))

    def load(self, pairs: Sequence[Pair], runtime: Runtime) -> ScorePairs:
        from toolkit.scoring.metrics.networks import TokenEncoder

        encoder = self.network(TokenEncoder, "BERTScore", runtime, num_hidden_layers=self.layer)
        return lambda chunk: _match_greedily(chunk, encoder)

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        pairs, baseline = trimmed_pairs(inputs), np.array(self.baseline)
        raw = self.cached_scores(pairs, inputs.runtime, self.layer)
        if empty := sum(not all(pair) for pair in pairs):
            lowest = -100 * baseline[2] / (1 - baseline[2])
            inputs.notes.append(
                f"Pairs with an empty text, each of which gets {self.prefix}_f1 {lowest:.0f}: {empty:,}."
            )
        rescaled = (np.array(raw) - baseline) / (1 - baseline)
        return dict(zip(self.keys(), map(Statistic.mean, rescaled.T), strict=True))


def _match_greedily(pairs: Sequence[Pair], encoder: "TokenEncoder") -> list[list[float]]:
    encoder.refuse_unreadable([pair.reference for pair in pairs])
    references, candidates = map(encoder.tokenize, zip(*pairs, strict=True))
    vectors = encoder.encode(references + candidates)
    ends = (encoder.tokenizer.cls_token_id, encoder.tokenizer.sep_token_id)
    scores = []
    for reference, candidate in zip(references, candidates, strict=True):
        # The start and end tokens can be matched, but need no match themselves.
        wanted, written = ([token not in ends for token in text] for text in (reference, candidate))
        if not (any(wanted) and any(written)):
            scores.append([0.0, 0.0, 0.0])
            continue
        cosines = vectors[candidate] @ vectors[reference].T
        precision = float(cosines[written].max(axis=1).mean())
        recall = float(cosines[:, wanted].max(axis=0).mean())
        scores.append([precision, recall, 2 * precision * recall / (precision + recall)])
    return scores
