"""Training examples for a prover, drawn afresh from the gold proofs for each epoch."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from toolkit.entailment.facts import numbered
from toolkit.entailment.proofs.language import HYPOTHESIS, Proof, Step
from toolkit.entailment.proofs.trees import TreeNode, have_distractors, tree_of
from toolkit.entailment.provers.formats import write_query, write_target
from toolkit.entailment.provers.specs import ProverFormat


class ProverExamples:
    """Pairs of a query and its target. A pair depends only on the seed, the epoch and its position.

    An epoch has one pair for each proof, as in NLProofS. In the `quoting` format it has one for each step,
    which wastes less of a short training on the easy last steps.
    """

    def __init__(
        self, proofs: Sequence[Proof], form: ProverFormat, seed: int, *, every_step: bool = True
    ) -> None:
        self._format = form
        self._seed = seed
        self._distractors = have_distractors(proofs)
        self._rows: list[tuple[Proof, int | None]] = [(proof, None) for proof in proofs]
        if form == "quoting" and every_step:
            self._rows = [(proof, n) for proof in proofs for n in range(len(tree_of(proof).conclusions()))]

    def __len__(self) -> int:
        return len(self._rows)

    def epoch(self, number: int) -> list[tuple[str, str]]:
        return [self._draw(position, number) for position in range(len(self))]

    def _draw(self, position: int, epoch: int) -> tuple[str, str]:
        random = Random(f"{self._seed} {epoch} {position}")
        gold, which = self._rows[position]
        proof = _renumbered(gold, random)
        if self._format == "single_shot":
            return write_query(proof, self._format), str(proof)
        paths = list(tree_of(proof).paths())
        path = random.choice(paths) if which is None else paths[which]
        if self._distractors:
            path = path[random.randrange(len(path)) :]
        goal, node = path[0], path[-1]
        partial = Proof(goal.text, proof.context, self._steps_before(path, random))
        premises = tuple(random.sample([child.name for child in node.children], len(node.children)))
        target = Step(premises, HYPOTHESIS) if node is goal else Step(premises, node.name, node.text)
        return write_query(partial, self._format, keep=premises), write_target(target, partial, self._format)

    def _steps_before(self, path: Sequence[TreeNode], random: Random) -> tuple[Step, ...]:
        """All that the last node of the path needs, and some of what else its first needs."""
        subtrees = list(path[-1].children)
        for ancestor in path[:-1]:
            for child in ancestor.children:
                # A conclusion that is used twice can put the path inside a sibling.
                if path[-1] not in child.conclusions():
                    subtrees += self._some_of(child, random)
        random.shuffle(subtrees)
        return tuple(dict.fromkeys(node.step() for subtree in subtrees for node in subtree.conclusions()))

    def _some_of(self, node: TreeNode, random: Random) -> Iterator[TreeNode]:
        if random.random() < (0.75 if self._distractors else 0.5):
            yield node
        elif self._distractors:
            for child in node.children:
                yield from self._some_of(child, random)


def _renumbered(proof: Proof, random: Random) -> Proof:
    order = random.sample(list(proof.context), len(proof.context))
    names = {old: new for new, old in numbered(order).items()}
    steps = (
        replace(step, premises=tuple(names.get(premise, premise) for premise in step.premises))
        for step in proof.steps
    )
    return Proof(proof.hypothesis, numbered(proof.context[old] for old in order), tuple(steps))
