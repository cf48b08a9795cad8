"""A beam over whole trees."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter

from toolkit.entailment.builder.forests import Forest, Tree

Odds = Callable[[Sequence[tuple[int, int]]], Sequence[Sequence[float]]]
"""For each pair of nodes, the odds of its three merges."""


def likely_trees(leaves: int, odds_of: Odds, width: int) -> dict[Tree, float]:
    """The likeliest trees over all the leaves, with their shares of the probability that the beam kept.

    The merges open to a forest compete. Orders of merges that reach the same forest add up.
    """
    beam = {Forest.of_leaves(leaves): 1.0}
    odds: dict[tuple[int, int], Sequence[float]] = {}
    for _ in range(leaves - 1):
        merges = {forest: list(forest.merges()) for forest in beam}
        if new := sorted({merge.pair for each in merges.values() for merge in each} - odds.keys()):
            odds.update(zip(new, odds_of(new), strict=True))
        options = []
        for forest, each in merges.items():
            weights = [odds[merge.pair][merge.kind] for merge in each]
            scale = beam[forest] / sum(weights)
            options += [(weight * scale, forest, merge) for weight, merge in zip(weights, each, strict=True)]
        reached: dict[Forest, float] = defaultdict(float)
        for chance, forest, merge in heapq.nlargest(4 * width, options, key=itemgetter(0)):
            reached[forest.after(merge)] += chance
        kept = heapq.nlargest(width, reached.items(), key=itemgetter(1))
        total = sum(chance for _, chance in kept)
        beam = {forest: chance / total for forest, chance in kept}
    return {forest.conclusions: chance for forest, chance in beam.items()}
