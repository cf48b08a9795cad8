"""What a trained retriever knows about any hypothesis and sentences."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from toolkit.core.errors import InputError
from toolkit.core.records import Example, Runtime
from toolkit.entailment.builder.forests import MAX_SENTENCES
from toolkit.entailment.builder.problems import Problem, word_weights
from toolkit.entailment.builder.specs import Leaves
from toolkit.entailment.facts import numbered
from toolkit.entailment.parts import retriever_model
from toolkit.entailment.proofs.trees import statement_of
from toolkit.entailment.retrieval.ranker.candidates import Candidates, Query, find_candidates
from toolkit.entailment.retrieval.ranker.index import Array, Index, Space, TrainingTree
from toolkit.entailment.retrieval.ranker.model import RankerSearch, load_ranker
from toolkit.entailment.retrieval.retriever import FactRetriever
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.training.store import NotTrainedError, Trained

_IDF_SCALE = 8
"""About the idf of the corpus's rarest words, which the ranker's features expect."""


class HeldOut(NamedTuple):
    """What makes a row that the retriever learned from look like a new one."""

    tree: int
    """Its own, which casts no votes."""
    encoder: int
    """The tuned encoder that did not see it."""


@dataclass(frozen=True)
class Pool:
    """Sentences to select leaves from, in the order of the candidates."""

    sentences: list[str]
    problem: Problem
    candidates: Candidates
    spaces: tuple[Space, Space]


def ranker_model(reference: str) -> Retriever:
    if (spec := retriever_model(reference)).method != "ranker":
        raise InputError(
            f"retriever: a step scorer needs one with `method: ranker`, which {spec.name} is not."
        )
    return spec


class Featuriser:
    def __init__(self, retriever: str, split: str, runtime: Runtime) -> None:
        self.spec = ranker_model(retriever)
        self.retriever = FactRetriever(self.spec, split, runtime)
        assert self.retriever.weights
        self.weights = self.retriever.weights
        self._vectors: dict[str, Array] = {}

    def require_base_of(self, part: Trained) -> None:
        if part.record.base_revision != self.weights.record.identity:
            raise NotTrainedError(
                f"{part.folder} was trained with other weights of {self.spec.name} than those in use. "
                f"Train {part.record.model} again."
            )

    @cached_property
    def trees(self) -> list[TrainingTree]:
        return load_ranker(self.weights.folder)[0]

    def context(self, example: Example, leaves: Leaves, held_out: HeldOut | None = None) -> Mapping[str, str]:
        """The sentences that an example's leaves come from."""
        hypothesis, context = statement_of(example)
        if leaves == "retrieved":
            # In lower case, like the gold sentences.
            context = numbered(fact.lower() for fact in self._retrieve(hypothesis, held_out))
        if len(context) > MAX_SENTENCES:
            raise InputError(
                f"Row {example.index} has {len(context):,} sentences. "
                f"A tree builder takes at most {MAX_SENTENCES}."
            )
        return context

    def _retrieve(self, hypothesis: str, held_out: HeldOut | None) -> list[str]:
        if not held_out:
            return self.retriever.retrieve([hypothesis])[0]
        search = self.retriever.search
        assert isinstance(search, RankerSearch)
        return [self.retriever.corpus[at] for at in search.rank_held_out(*held_out)[: self.spec.facts]]

    def encode(self, texts: Iterable[str]) -> None:
        """Many texts at once are quicker than each problem's own."""
        if new := sorted(set(texts) - self._vectors.keys()):
            vectors = np.stack([encoder.encode(new) for encoder in self.retriever.encoders], axis=1)
            self._vectors.update(zip(new, vectors, strict=True))

    def problem(self, hypothesis: str, sentences: Sequence[str], held_out: HeldOut | None = None) -> Problem:
        texts = [*sentences, hypothesis]
        return Problem.of(
            texts, self._embed(texts, held_out.encoder if held_out else None), self._word_weights
        )

    def pool(self, hypothesis: str, sentences: Sequence[str], held_out: HeldOut | None = None) -> Pool:
        tree, encoder = held_out or (None, None)
        pretrained, tuned = self._embed([*sentences, hypothesis], encoder)
        base, space = map(Space, (pretrained[:-1], tuned[:-1]), self._hypotheses[encoder])
        query = Query(hypothesis, pretrained[-1], tuned[-1], tree)
        found = find_candidates(self._index.over(sentences), base, space, query)
        ordered = [sentences[row] for row in found.facts]
        problem = self.problem(hypothesis, ordered, held_out)
        links = problem.links()
        among = links[:-1, :-1]
        own = [problem.profiles()[:-1], links[:-1, -1], links[-1, :-1], among.max(axis=1), among.mean(axis=1)]
        # The index knows only the words of the corpus, and a shared rare name is the best clue of all.
        candidates = replace(
            found,
            features=np.hstack([found.features, *own]),
            words=problem.words[:-1].astype(bool),
            in_query=problem.words[-1],
            idf=_IDF_SCALE * problem.weights,
        )
        return Pool(ordered, problem, candidates, (base, space))

    def _embed(self, texts: Sequence[str], encoder: int | None) -> tuple[Array, Array]:
        """By the pretrained encoder, and by one tuned encoder or all of them side by side."""
        self.encode(texts)
        vectors = np.stack([self._vectors[text] for text in texts])
        tuned = vectors[:, 1:] if encoder is None else vectors[:, [1 + encoder]]
        return vectors[:, 0], tuned.reshape(len(texts), -1) / tuned.shape[1] ** 0.5

    @cached_property
    def _word_weights(self) -> dict[str, float]:
        return word_weights(text for tree in self.trees for text in (tree.hypothesis, *tree.leaves))

    @cached_property
    def _index(self) -> Index:
        return Index(self.retriever.corpus, self.trees)

    @cached_property
    def _hypotheses(self) -> dict[int | None, tuple[Array, Array]]:
        choices = (None, *range(len(self.retriever.encoders) - 1))
        return {encoder: self._embed(self._index.hypotheses, encoder) for encoder in choices}
