"""From a retriever's spec to facts."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from toolkit.backends.checkpoints import weights_identity
from toolkit.backends.encoder_networks import with_own_prompt
from toolkit.backends.encoders import TextEncoder
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Runtime
from toolkit.data.examples import load_corpus
from toolkit.entailment.proofs.trees import decompose
from toolkit.entailment.retrieval.searches import CorpusSearch, DenseSearch, LexicalSearch
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.entailment.retrieval.splitting import retrieve_in_parts, split_by_meaning, split_by_words
from toolkit.specs.encoder import Encoder
from toolkit.specs.lookup import load_task
from toolkit.specs.task import Task
from toolkit.training.record import TrainedRecord
from toolkit.training.store import NotTrainedError, Slot, Trained, UntrainedError, base_name, trained_in

ENCODERS = {"dense": 1, "ranker": 2}
"""How many encoders the training of each method makes."""


def tuned_encoder(base: Encoder, folder: Path, number: int) -> Encoder:
    """Where training keeps an encoder that it made from `base`."""
    return Encoder(weights=str(folder / f"encoder-{number}"), pooling=base.pooling, prefix=base.prefix)


def read_corpus(task: Task, split: str, runtime: Runtime) -> list[str]:
    if not (corpus := load_corpus(task, split, runtime.data_dir)):
        raise InputError(f"The corpus of {task.name} has no facts.")
    return corpus


class FactRetriever:
    """Making one is cheap: the corpus is indexed at the first query."""

    def __init__(self, spec: Retriever, split: str, runtime: Runtime, task: Task | None = None) -> None:
        """Over the corpus of `task`, by default the one that the spec names."""
        task = task or load_task(spec.trained_on)
        self._spec, self._task, self._split, self._runtime = spec, task, split, runtime
        self.weights = _find_weights(spec, task, split, runtime) if spec.recipes else None
        self._pretrained = [TextEncoder(each, runtime) for each in _query_and_context_encoders(spec)]
        self._tuned: list[TextEncoder] = []
        if self.weights and spec.encoder:
            numbers = range(1, ENCODERS[spec.method] + 1)
            tuned = [tuned_encoder(spec.encoder, self.weights.folder, number) for number in numbers]
            self._tuned = [TextEncoder(each, runtime) for each in tuned]

    @property
    def trained(self) -> list[TrainedRecord]:
        return [self.weights.record] if self.weights else []

    @property
    def encoders(self) -> list[TextEncoder]:
        return [*self._pretrained, *self._tuned]

    def identity(self) -> dict[str, Any]:
        return {
            **self._spec.model_dump(mode="json", include={"method", "facts", "splitting"}),
            "encoders": [encoder.identity for encoder in self.encoders],
            "trained": self.weights and weights_identity(str(self.weights.folder)),
            "corpus": digest(self.corpus),
        }

    def load(self) -> None:
        _ = self.search

    def retrieve(self, queries: Sequence[str]) -> list[list[str]]:
        """The facts for each query, best first. With splitting, those for the whole query lead."""
        found = (self._positions(decompose(query)) for query in queries)
        return [[self.corpus[position] for position in positions] for positions in found]

    def _positions(self, query: str) -> list[int]:
        facts, splitting = self._spec.facts, self._spec.splitting
        if not splitting:
            return self.search.rank(query)[:facts].tolist()
        if splitting.by == "meaning":
            parts = split_by_meaning(query, splitting.parts, self._pretrained[0])
        else:
            parts = split_by_words(query, splitting.parts)
        return retrieve_in_parts(self.search, query, parts, facts, splitting.facts_per_part)

    @cached_property
    def corpus(self) -> list[str]:
        return read_corpus(self._task, self._split, self._runtime)

    @cached_property
    def search(self) -> CorpusSearch:
        if self._spec.method == "bm25":
            return LexicalSearch(self.corpus)
        if self._spec.method == "ranker" and self.weights:
            from toolkit.entailment.retrieval.ranker.model import RankerSearch

            return RankerSearch(self.corpus, self.weights.folder, self._pretrained[0], self._tuned)
        encoders = self._tuned or self._pretrained
        return DenseSearch(self.corpus, encoders[0], encoders[-1])


def _query_and_context_encoders(spec: Retriever) -> list[Encoder]:
    """One, where they are the same."""
    if not spec.encoder:
        return []
    query = with_own_prompt(spec.encoder, "query")
    context = with_own_prompt(spec.context_encoder or spec.encoder, "document", "passage", "corpus")
    return [query, context] if spec.context_encoder or context != query else [query]


def _find_weights(spec: Retriever, task: Task, split: str, runtime: Runtime) -> Trained:
    if spec.trained:
        if not (trained := trained_in(Path(spec.trained))):
            raise InputError(f"{spec.name}: {spec.trained} is not a folder that `toolkit train` made.")
    elif not (trained := Slot.of(task, spec.name, split).find(runtime.training_seed)):
        raise UntrainedError(task, spec, split)
    if spec.encoder and trained.record.base != base_name(spec.encoder.weights):
        raise NotTrainedError(
            f"{trained.folder} was trained from {trained.record.base}, but {spec.name} now names "
            f"{spec.encoder.weights}. Train it again."
        )
    return trained
