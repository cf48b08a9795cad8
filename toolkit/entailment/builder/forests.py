"""Trees over numbered sentences. A node is the set of its leaves, as a bit mask."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import NamedTuple, Self

MAX_SENTENCES = 50
"""Of one problem. A node must fit NumPy's integers, and the beam's time grows with the cube."""

Tree = frozenset[int]
"""The nodes that steps conclude. Which is a premise of which follows from their leaves."""


def leaves_of(node: int) -> list[int]:
    return [leaf for leaf in range(node.bit_length()) if node >> leaf & 1]


def renumbered(tree: Tree, numbers: Sequence[int]) -> Tree:
    return frozenset(sum(1 << numbers[leaf] for leaf in leaves_of(node)) for node in tree)


def steps_of(tree: Tree) -> dict[int, list[int]]:
    """The premises of each conclusion. A conclusion comes after those that it rests on."""
    steps: dict[int, list[int]] = {}
    unused: list[int] = []
    for node in sorted(tree):
        concluded = [other for other in unused if other & node]
        steps[node] = concluded + [1 << leaf for leaf in leaves_of(node - sum(concluded))]
        unused = [*(other for other in unused if not other & node), node]
    return steps


class Merge(NamedTuple):
    first: int
    second: int
    extends: bool
    """`second` becomes one more premise of the step that concludes `first`, and no new step is made."""

    @property
    def pair(self) -> tuple[int, int]:
        return min(self.first, self.second), max(self.first, self.second)

    @property
    def kind(self) -> int:
        """0 for a new step, 1 if the pair's first node is extended, and 2 if its second is."""
        return self.extends * (1 + (self.first > self.second))


@dataclass(frozen=True, slots=True)
class Forest:
    """A proof on its way from the leaves to the hypothesis."""

    roots: frozenset[int]
    conclusions: Tree = frozenset()

    @classmethod
    def of_leaves(cls, count: int) -> Self:
        return cls(frozenset(1 << leaf for leaf in range(count)))

    def merges(self) -> Iterator[Merge]:
        for first, second in permutations(sorted(self.roots), 2):
            if first < second:
                yield Merge(first, second, False)
            if first in self.conclusions:
                yield Merge(first, second, True)

    def after(self, merge: Merge) -> "Forest":
        node = merge.first | merge.second
        kept = self.conclusions - {merge.first} if merge.extends else self.conclusions
        return Forest(self.roots - {merge.first, merge.second} | {node}, kept | {node})

    def merges_towards(self, tree: Tree) -> list[Merge]:
        """Those after which `tree` can still be reached."""
        parent = {root: min(node for node in tree if node & root == root != node) for root in self.roots}
        unfinished = {parent[root]: root for root in self.roots & self.conclusions - tree}
        return [
            merge
            for merge in self.merges()
            if parent[merge.first] == parent[merge.second]
            and unfinished.get(parent[merge.first]) == (merge.first if merge.extends else None)
        ]
