"""The corpus and the training trees, as the matrices that features are made from."""

from collections.abc import Hashable, Iterable, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_array

from toolkit.backends.encoders import TextEncoder
from toolkit.entailment.retrieval.words import Terms, content_words, normalise_fact, word_pairs

Array = NDArray[Any]


class TrainingTree(BaseModel):
    """A hypothesis, and the facts that its gold proof uses."""

    hypothesis: str
    leaves: list[str]


def _incidence(rows: Sequence[Iterable[int]], width: int) -> csr_array:
    """Ones at the columns that each row lists."""
    distinct = [sorted(set(row)) for row in rows]
    columns = np.array([column for row in distinct for column in row], np.intp)
    starts = np.cumsum([0, *map(len, distinct)])
    return csr_array((np.ones(len(columns), np.float32), columns, starts), shape=(len(rows), width))


class Vocabulary:
    """The terms that the facts have."""

    def __init__(self, facts: Sequence[str], terms: Terms) -> None:
        self._terms = terms
        self._columns: dict[Hashable, int] = {}
        rows = [[self._columns.setdefault(t, len(self._columns)) for t in terms(fact)] for fact in facts]
        self.facts = _incidence(rows, len(self._columns))
        self.lengths = self.facts.sum(axis=1)

    def find(self, texts: Sequence[str]) -> csr_array:
        rows = [[self._columns[t] for t in self._terms(text) if t in self._columns] for text in texts]
        return _incidence(rows, len(self._columns))

    def over(self, facts: Sequence[str]) -> Self:
        """The same terms, in other facts."""
        other = copy(self)
        other.facts = self.find(facts)
        other.lengths = other.facts.sum(axis=1)
        return other


def _form(fact: str) -> list[float]:
    """Signs of WorldTree's tables: taxonomy, synonyms, rules, alternatives, templates and names."""
    marks = (("kind of",), (" means ", "synonym"), ("/", ";"), ("something",))
    return [
        *(any(mark in fact for mark in group) for group in marks),
        fact.startswith("if "),
        not fact.islower(),
    ]


class Index:
    """Its facts are those of the corpus, less the ones that repeat another in a different spelling."""

    def __init__(self, corpus: Sequence[str], trees: Sequence[TrainingTree]) -> None:
        self.positions = _one_spelling_each(corpus, {leaf for tree in trees for leaf in tree.leaves})
        """Of each fact in the corpus."""
        facts = [corpus[position] for position in self.positions]
        self.hypotheses = [tree.hypothesis for tree in trees]
        self._users: dict[str, list[int]] = {}
        for number, tree in enumerate(trees):
            for leaf in tree.leaves:
                self._users.setdefault(normalise_fact(leaf), []).append(number)
        words = Vocabulary(facts, content_words)
        self.idf = np.log(len(facts) / words.facts.sum(axis=0)).astype(np.float32)
        self._hold(facts, words, Vocabulary(facts, word_pairs))
        self.hypothesis_words = self.words.find(self.hypotheses).T.tocsr()
        """Words by trees."""
        self.leaf_words = (self.words.facts.T @ self.uses).tocsr().sign()
        """Words by trees: whether a leaf has the word."""

    def over(self, facts: Sequence[str]) -> Self:
        """What the corpus and the trees say about other facts."""
        other = copy(self)
        other._hold(facts, self.words.over(facts), self.pairs.over(facts))
        return other

    def _hold(self, facts: Sequence[str], words: Vocabulary, pairs: Vocabulary) -> None:
        self.facts, self.words, self.pairs = facts, words, pairs
        self.forms = np.array([_form(fact) for fact in facts], np.float32)
        self.mass = words.facts @ self.idf + 1e-3
        """The summed idf of each fact's words."""
        self.uses = _incidence([self._users.get(normalise_fact(f), ()) for f in facts], len(self.hypotheses))
        """Facts by trees: whether the fact is a leaf."""


def _one_spelling_each(corpus: Sequence[str], leaves: set[str]) -> Array:
    """Proofs are scored by exact text, so the spelling is that of gold leaves, which write `/` for `;`."""
    spellings: dict[str, list[int]] = {}
    for position, fact in enumerate(corpus):
        spellings.setdefault(normalise_fact(fact), []).append(position)

    def unlike_gold(position: int) -> tuple[bool, bool]:
        return corpus[position].lower() not in leaves, ";" in corpus[position]

    return np.array([min(positions, key=unlike_gold) for positions in spellings.values()])


@dataclass(frozen=True)
class Space:
    """One encoder's vectors."""

    facts: Array
    hypotheses: Array

    @classmethod
    def of(cls, index: Index, encoder: TextEncoder) -> "Space":
        return cls(encoder.encode(index.facts), encoder.encode(index.hypotheses))
