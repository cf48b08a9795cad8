"""An example as a proof to be made, and its gold proof as a tree."""

import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.entailment.proofs.language import HYPOTHESIS, InvalidStepError, Proof, Step

MAX_TREE_SIZE = 1000
"""Nodes, with a reused conclusion counted each time. Reuse can double the size at every step."""


@dataclass(frozen=True, slots=True, eq=False)
class TreeNode:
    name: str
    text: str
    children: tuple["TreeNode", ...] = ()

    def paths(self) -> Iterator[tuple["TreeNode", ...]]:
        """From here to each node that a step concludes, children before their parents."""
        if self.children:
            for child in self.children:
                yield from ((self, *path) for path in child.paths())
            yield (self,)

    def conclusions(self) -> list["TreeNode"]:
        return [path[-1] for path in self.paths()]

    def leaves(self) -> list["TreeNode"]:
        return [leaf for child in self.children for leaf in child.leaves()] if self.children else [self]

    def step(self) -> Step:
        premises = tuple(child.name for child in self.children)
        return Step(premises, self.name, "" if self.name == HYPOTHESIS else self.text)


def decompose(text: str) -> str:
    return unicodedata.normalize("NFD", text)


def tidy_sentence(text: str) -> str:
    return decompose(text).lower().strip().removesuffix(".").strip()


def statement_of(example: Example) -> tuple[str, Mapping[str, str]]:
    """An example's hypothesis and context."""
    hypothesis, context = example.fields.get("hypothesis"), example.fields.get("context")
    if not isinstance(hypothesis, str) or not isinstance(context, Mapping):
        raise InputError(
            f"Row {example.index}: a proof needs the fields `hypothesis`, a text, "
            "and `context`, a mapping from sent1, sent2... to texts."
        )
    return hypothesis, {name: str(text) for name, text in context.items()}


def open_proof(hypothesis: str, context: Mapping[str, str]) -> Proof:
    """A proof with no steps yet, its texts as provers and verifiers are trained to see them."""
    return Proof(decompose(hypothesis), {name: tidy_sentence(text) for name, text in context.items()})


def gold_proofs(examples: Iterable[Example], *, strict: bool) -> list[Proof]:
    """The examples' proofs, less those that are not valid."""
    proofs = []
    for example in examples:
        hypothesis, context = statement_of(example)
        # Where the context was retrieved, the gold proof has sentences of its own.
        start = open_proof(hypothesis, example.fields.get("gold_context", context))
        try:
            proof = Proof.parse(decompose(example.gold), start.hypothesis, start.context, strict=strict)
        except InvalidStepError:
            continue
        if proof.is_complete and _tree_size(proof) <= MAX_TREE_SIZE:
            proofs.append(proof)
    return proofs


def training_proofs(examples: Iterable[Example], task: str) -> list[Proof]:
    """Those that a text model learns to write."""
    if not (proofs := gold_proofs(examples, strict=True)):
        raise InputError(f"{task}: no training row has a valid proof.")
    return proofs


def _tree_size(proof: Proof) -> int:
    sizes: dict[str, int] = {}
    for step in proof.steps:
        sizes[step.conclusion] = 1 + sum(sizes.get(premise, 1) for premise in step.premises)
    return sizes[HYPOTHESIS]


def tree_of(proof: Proof) -> TreeNode:
    nodes = {name: TreeNode(name, text) for name, text in proof.context.items()}
    for step in proof.steps:
        # A premise that a step names twice counts once.
        children = tuple(nodes[premise] for premise in dict.fromkeys(step.premises))
        nodes[step.conclusion] = TreeNode(step.conclusion, step.text or proof.hypothesis, children)
    return nodes[HYPOTHESIS]


def have_distractors(proofs: Iterable[Proof]) -> bool:
    """Whether most of the contexts hold sentences that their proofs do not use."""
    unused = [any(name in proof.context for name in proof.unused()) for proof in proofs]
    return 2 * sum(unused) > len(unused)
