"""Choosing the tree with the best expected score (minimum Bayes risk)."""

import heapq
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

import numpy as np
from numpy import bitwise_count as count

from toolkit.entailment.builder.forests import Tree, steps_of
from toolkit.entailment.builder.specs import Decoding
from toolkit.entailment.retrieval.ranker.index import Array
from toolkit.entailment.retrieval.searches import best_first

_LIKELIEST_TREES = 200
_MOST_LEAVES_PROPOSED = 6


def best_tree(
    leaf_sets: Mapping[int, float], trees_over: Callable[[int], Mapping[Tree, float]], settings: Decoding
) -> Tree:
    """`leaf_sets` has the probability of each set of leaves, and `trees_over` that of the trees over one."""
    sets, chances = np.array(list(leaf_sets)), np.array(list(leaf_sets.values()))
    drawn = _evenly_drawn(sets, chances, settings.leaf_sets)
    joint = {
        tree: times * chance for root, times in drawn.items() for tree, chance in trees_over(root).items()
    }
    likely = {tree: joint[tree] for tree in heapq.nlargest(_LIKELIEST_TREES, joint, key=joint.__getitem__)}
    # The best bet may be unlikely itself: just those leaves that most of the sets agree on.
    agreed = [trees_over(root) for root in _likeliest_leaves(sets, chances) if len(sets) > 1]
    candidates = [*likely, *(tree for trees in agreed for tree in trees)]

    roots = np.array([max(tree) for tree in candidates])[:, None]
    leaves_f1 = 2 * count(roots & sets) / (count(roots) + count(sets)) @ chances
    return candidates[(expected_steps_f1(candidates, likely) + settings.leaves_weight * leaves_f1).argmax()]


def _evenly_drawn(sets: Array, chances: Array, draws: int) -> Counter[int]:
    """Systematic sampling. The likeliest sets alone would be the small ones."""
    order = best_first(chances)
    places = np.searchsorted(chances[order].cumsum(), (np.arange(draws) + 0.5) / draws)
    return Counter(sets[order[places]].tolist())


def _likeliest_leaves(sets: Array, chances: Array) -> list[int]:
    """The two likeliest, the three likeliest and so on."""
    marginals = chances @ (sets[:, None] >> np.arange(int(sets.max()).bit_length()) & 1)
    return list(accumulate(1 << leaf for leaf in best_first(marginals)[:_MOST_LEAVES_PROPOSED].tolist()))[1:]


def expected_steps_f1(candidates: Sequence[Tree], gold: Mapping[Tree, float]) -> Array:
    """Each candidate's mean Steps-F1 against trees with these weights."""
    proofs = [{(node, *premises) for node, premises in steps_of(tree).items()} for tree in candidates]
    steps = sorted({step for proof in proofs for step in proof})
    has_step = np.array([[step in proof for step in steps] for proof in proofs], np.float32)
    width, lengths = max(map(len, steps)), has_step.sum(axis=1)
    nodes = np.array([step + (0,) * (width - len(step)) for step in steps])
    scores = [2 * (has_step @ _are_correct(nodes, tree)) / (lengths + len(tree)) for tree in gold]
    return np.average(scores, axis=0, weights=list(gold.values()))


def _are_correct(steps: Array, gold: Tree) -> Array:
    """The scorer's verdict on many steps at once. A row holds a conclusion, its premises, then zeros."""
    gold_steps = steps_of(gold)
    conclusions = np.array(list(gold_steps))
    jaccard = count(steps[..., None] & conclusions) / count(steps[..., None] | conclusions)
    nearest = jaccard.argmax(axis=-1)
    aligned = np.where(count(steps) > 1, np.where(jaccard.any(axis=-1), conclusions[nearest], -1), steps)
    width = max(steps.shape[1] - 1, *map(len, gold_steps.values()))
    wanted = np.array([[0] * (width - len(each)) + sorted(each) for each in gold_steps.values()])
    found = np.zeros((len(steps), width), steps.dtype)
    found[:, : steps.shape[1] - 1] = aligned[:, 1:]
    return (np.sort(found) == wanted[nearest[:, 0]]).all(axis=1)
