"""Training examples for a verifier: gold steps, and pseudo-negatives made by spoiling them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, permutations
from random import Random

import numpy as np

from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import TreeNode, have_distractors, tree_of
from toolkit.entailment.retrieval.bm25 import BM25

MAX_PREMISES = 4


@dataclass(frozen=True, slots=True)
class Entailment:
    """A step, by its texts."""

    premises: tuple[str, ...]
    conclusion: str

    def text_pair(self) -> tuple[str, str]:
        return ". ".join(self.premises) + ".", self.conclusion


def verifier_examples(proofs: Sequence[Proof], seed: int) -> tuple[list[Entailment], list[Entailment]]:
    """The positives and the negatives."""
    random = Random(seed)
    distractors = have_distractors(proofs)
    positives: list[Entailment] = []
    negatives: list[Entailment] = []
    for proof in proofs:
        tree = tree_of(proof)
        for node in tree.conclusions():
            for premises in _premise_sets(node, MAX_PREMISES):
                if len(premises) >= 2:
                    positives.append(step := Entailment(premises, node.text))
                    negatives += _swapped(step, list(proof.context.values()), distractors, random)
                    negatives += _incomplete(step)
        leaves = [leaf.text for leaf in tree.leaves()]
        negatives += [Entailment(pair, pair[0]) for pair in permutations(leaves, 2) if pair[0] != pair[1]]
    return positives, negatives


def _premise_sets(node: TreeNode, cap: int) -> list[tuple[str, ...]]:
    """The node's premises, with any conclusion among them replaced by its own premises in turn."""
    sets: list[tuple[str, ...]] = [()]
    for child in node.children:
        options = [(child.text,), *(_premise_sets(child, cap - 1) if child.children else [])]
        sets = [start + option for option in options for start in sets if len(start + option) <= cap]
    return sets


def _swapped(step: Entailment, context: list[str], distractors: bool, random: Random) -> Iterator[Entailment]:
    """Each premise in turn gives way to a sentence that resembles it."""
    for place, premise in enumerate(step.premises):
        excluded = step.premises if distractors else (premise,)
        if others := [sentence for sentence in context if sentence not in excluded]:
            scores = BM25([sentence.split() for sentence in others]).scores(premise.split())
            [other] = random.choices(others, np.exp(scores - scores.max()).tolist())
            yield Entailment((*step.premises[:place], other, *step.premises[place + 1 :]), step.conclusion)


def _incomplete(step: Entailment) -> Iterator[Entailment]:
    for size in range(2, len(step.premises)):
        yield from (Entailment(subset, step.conclusion) for subset in combinations(step.premises, size))
