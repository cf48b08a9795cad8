"""The facts worth ranking for a query, and what speaks for each one alone."""

from dataclasses import dataclass

import numpy as np

from toolkit.entailment.retrieval.ranker.index import Array, Index, Space
from toolkit.entailment.retrieval.searches import best_first

CANDIDATES = 256
_HOP_FROM = 10
_NEIGHBOUR_LEAVES = 30


@dataclass(frozen=True)
class Query:
    text: str
    pretrained: Array
    tuned: Array
    """Its vectors from the two encoders."""
    tree: int | None = None
    """In training, its own tree, which must say nothing about it."""


@dataclass(frozen=True)
class Candidates:
    facts: Array
    """Rows of the index."""
    features: Array
    words: Array
    """Candidates by words. Only the words of the query and the candidates have columns."""
    in_query: Array
    idf: Array
    uses: Array
    """Candidates by trees."""


def log_rank(scores: Array) -> Array:
    return np.log1p(np.argsort(best_first(scores)))


class _Evidence:
    """How the query relates to every fact and to every training tree."""

    def __init__(self, index: Index, pretrained: Space, tuned: Space, query: Query) -> None:
        self.index, self.pretrained, self.tuned, self.query = index, pretrained, tuned, query
        self.known = (np.arange(len(index.hypotheses)) != query.tree).astype(np.float32)
        self.in_query = index.words.find([query.text]).toarray()[0]
        self.weights = self.in_query * index.idf

        self.cosines = [pretrained.facts @ query.pretrained, tuned.facts @ query.tuned]
        self.overlap = index.words.facts @ self.weights
        lengths = index.words.lengths
        lexical = self.overlap / (1.45 + 0.75 * lengths / max(lengths.mean(), 1))  # BM25 for words met once
        self.lexical = lexical / (lexical.max() + 1e-6)

        by_word = index.hypothesis_words.T
        norms = np.sqrt((by_word @ index.idf**2) * (self.weights @ index.idf) + 1e-6)
        similarities = [
            pretrained.hypotheses @ query.pretrained,
            tuned.hypotheses @ query.tuned,
            by_word @ (self.weights * index.idf) / norms,
        ]
        self.similarities = [self.known * each.clip(0) for each in similarities]
        """Of the trees' hypotheses to the query: by each encoder, and by words."""
        self.frequency = index.uses @ self.known
        having = index.hypothesis_words[np.flatnonzero(self.in_query)].toarray() * self.known
        self.by_query_word = (having / (having.sum(axis=1, keepdims=True) + 2)).T
        """Trees by query words: spreads each word over the trees whose hypothesis has it."""
        self.association = index.uses @ self.by_query_word

    def votes(self, measure: int, exponent: int) -> Array:
        return np.sqrt(self.index.uses @ self.similarities[measure] ** exponent)

    def prior(self) -> Array:
        """A fixed mix, with a second hop from its best facts. It only has to get the leaves into the pool."""
        index, vectors = self.index, self.tuned.facts
        direct = self.cosines[1] + 0.3 * self.lexical + 0.15 * self.overlap / index.mass
        learned = 0.2 * self.votes(1, 4) + 0.3 * self.association.max(axis=1, initial=0)
        first = direct + learned + 0.02 * np.log1p(self.frequency)
        best = best_first(first)[:_HOP_FROM]
        reached = np.maximum(self.in_query, np.minimum(index.words.facts[best].sum(axis=0) / 2, 1))
        hop = index.words.facts @ (reached * index.idf) / index.mass + vectors @ vectors[best].mean(axis=0)
        return first + 0.3 * hop


def find_candidates(index: Index, pretrained: Space, tuned: Space, query: Query) -> Candidates:
    evidence = _Evidence(index, pretrained, tuned, query)
    prior = evidence.prior()
    facts = best_first(prior)[:CANDIDATES]
    rows = index.words.facts[facts]
    columns = np.union1d(rows.indices, np.flatnonzero(evidence.in_query))
    words, uses = rows[:, columns].toarray(), index.uses[facts].toarray() * evidence.known
    whole_query = (
        evidence.similarities[0].max(),
        np.log1p(evidence.in_query.sum()),
        evidence.cosines[0].max(),
    )
    features = [
        prior[facts] - prior.max(),
        log_rank(prior[facts]),
        *_relevance(evidence, facts, words, columns),
        *_training_use(evidence, facts, uses),
        *_neighbourhood(evidence, facts, words, columns),
        *index.forms[facts].T,
        *(np.full(len(facts), value) for value in whole_query),
    ]
    return Candidates(
        facts,
        np.stack(features, axis=1, dtype=np.float32),
        words.astype(bool),
        evidence.in_query[columns],
        index.idf[columns],
        uses.astype(bool),
    )


def _relevance(evidence: _Evidence, facts: Array, words: Array, columns: Array) -> list[Array]:
    """How like the query a fact is, in meaning and in words."""
    index, features = evidence.index, []
    for scores in (*evidence.cosines, evidence.lexical):
        features += [scores[facts], scores[facts] - scores.max(), log_rank(scores[facts])]
    in_query, idf = evidence.in_query[columns], index.idf[columns]
    shared, other = words * in_query, words * (1 - in_query)
    query_pairs = index.pairs.find([evidence.query.text]).toarray()[0]
    pairs = index.pairs.facts[facts] @ query_pairs
    return [
        *features,
        evidence.overlap[facts] / index.mass[facts],
        evidence.overlap[facts] / (evidence.weights.sum() + 1e-3),
        shared.sum(axis=1),
        np.log1p(other.sum(axis=1)),
        (shared * idf).max(axis=1, initial=0),
        (other * idf).max(axis=1, initial=0),
        np.log1p(index.words.lengths[facts]),
        pairs / (index.pairs.lengths[facts] + 1),
        pairs / (query_pairs.sum() + 1),
    ]


def _training_use(evidence: _Evidence, facts: Array, uses: Array) -> list[Array]:
    """Whether trees with similar hypotheses used a fact, and whether those that could have did not."""
    index, frequency = evidence.index, evidence.frequency[facts]
    exponents = ((0, 4), (0, 10), (1, 4), (1, 10), (2, 2), (2, 5))
    covered = (index.words.facts[facts].multiply(index.idf) @ index.hypothesis_words).toarray()
    chances = (covered / index.mass[facts, None]) ** 2 * evidence.known
    nearness = (evidence.pretrained.facts[facts] @ evidence.pretrained.hypotheses.T).clip(0) * evidence.known
    return [
        np.log1p(frequency),
        frequency == 0,
        *(evidence.votes(*each)[facts] for each in exponents),
        *((uses * each).max(axis=1) for each in evidence.similarities),
        uses @ evidence.similarities[0] / (frequency + 1e-3),
        evidence.association[facts].max(axis=1, initial=0),
        evidence.association[facts].sum(axis=1),
        np.log1p(chances.sum(axis=1)),
        (chances * uses).sum(axis=1) / (chances.sum(axis=1) + 0.5),
        np.log1p((nearness**6).sum(axis=1)),
        nearness.max(axis=1) - evidence.cosines[0][facts],
    ]


def _neighbourhood(evidence: _Evidence, facts: Array, words: Array, columns: Array) -> list[Array]:
    """How like the leaves of the nearest trees a fact is, even if no tree has used it."""
    index, vectors = evidence.index, evidence.pretrained.facts
    nearest = evidence.known * np.exp(15 * (evidence.similarities[1] - 1))
    nearest /= nearest.sum() + 1e-12
    votes = index.uses @ nearest
    leaves = best_first(votes)[:_NEIGHBOUR_LEAVES]
    cosines = vectors[facts] @ vectors[leaves].T
    idf, leaf_words = index.idf[columns], index.leaf_words[columns]
    expected = leaf_words @ nearest * idf
    associated = (leaf_words @ evidence.by_query_word).max(axis=1, initial=0) * idf
    other = words * (1 - evidence.in_query[columns])
    return [
        np.sqrt(votes[facts]),
        (cosines**4 * votes[leaves]).max(axis=1),
        cosines @ votes[leaves] / (votes[leaves].sum() + 1e-6),
        words @ expected / index.mass[facts],
        other @ expected / (other @ idf + 1),
        other @ associated / (other @ idf + 1),
    ]
