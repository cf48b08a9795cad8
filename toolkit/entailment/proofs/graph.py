"""The proof graph: the best known derivation of each conclusion."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from random import Random

from toolkit.entailment.proofs.language import HYPOTHESIS, Proof, Step

MIN_GAIN = 1e-7


@dataclass(eq=False, slots=True)
class GraphNode:
    text: str
    score: float
    """That of the weakest step in its derivation."""
    sentences: frozenset[str] = frozenset()
    """The ids of the context sentences in its derivation, when it was made."""
    premises: tuple["GraphNode", ...] = ()
    step_score: float = 1.0


@dataclass(frozen=True, slots=True)
class PartialProof:
    """A partial proof, and the node behind each of its ids."""

    proof: Proof
    nodes: Mapping[str, GraphNode]


class ProofGraph:
    """It stays acyclic: no node scores above its premises, and a new step must raise its node's score.

    Conclusions of equal text are one node. With `exact_cover` they must also rest on the same sentences, and
    partial proofs never use a sentence twice, so that a better derivation cannot lose one.
    """

    def __init__(self, start: Proof, *, exact_cover: bool = False) -> None:
        self._start = start
        self._exact_cover = exact_cover
        self._sentences = {
            name: GraphNode(text, 1.0, frozenset([name])) for name, text in start.context.items()
        }
        self._by_text = {node.text: node for node in reversed(self._sentences.values())}
        self._conclusions: dict[Hashable, GraphNode] = {}
        self._root = GraphNode(start.hypothesis, 0.0)

    @property
    def score(self) -> float:
        return self._root.score

    def seed(self, proof: Proof, scores: Sequence[float]) -> None:
        nodes = dict(self._sentences)
        for step, score in zip(proof.steps, scores, strict=True):
            # A step that scores next to nothing is refused, and so are those that need it.
            if all(premise in nodes for premise in step.premises):
                self.add(step, score, nodes)
                if node := self._concluded_by(step, nodes):
                    nodes[step.conclusion] = node

    def add(self, step: Step, score: float, nodes: Mapping[str, GraphNode]) -> bool:
        """Take a step if it is the best way yet to its conclusion. Returns whether it was."""
        premises = tuple(nodes[premise] for premise in step.premises)
        value = min(score, *(premise.score for premise in premises))
        node = self._concluded_by(step, nodes)
        if value <= max(self.score, node.score if node else 0.0) + MIN_GAIN:
            return False
        if node is None:
            sentences = _sentences_under(premises)
            self._conclusions[self._key(step.text, sentences)] = GraphNode(
                step.text, value, sentences, premises, score
            )
            return True
        node.premises, node.step_score = premises, score
        for later in _premises_first([*self._conclusions.values(), self._root]):
            later.score = min(later.step_score, *(premise.score for premise in later.premises))
        return True

    def sample(self, random: Random) -> PartialProof:
        """Each conclusion that could still improve the proof, with even odds, and all that it needs."""
        chosen: list[GraphNode] = []
        included: set[GraphNode] = set()
        for node in reversed(list(_premises_first(self._conclusions.values()))):
            if node in included or node.score <= self.score:
                continue
            if self._exact_cover and node.sentences & _sentences_under(chosen):
                continue
            if random.random() < 0.5:
                chosen.append(node)
                included.update(_premises_first([node]))
        return self._write(reversed(chosen))

    def best(self) -> Proof | None:
        return self._write([self._root]).proof if self._root.premises else None

    def _concluded_by(self, step: Step, nodes: Mapping[str, GraphNode]) -> GraphNode | None:
        if step.conclusion == HYPOTHESIS:
            return self._root
        sentences = _sentences_under(nodes[premise] for premise in step.premises)
        restated = None if self._exact_cover else self._by_text.get(step.text)
        return restated or self._conclusions.get(self._key(step.text, sentences))

    def _key(self, text: str, sentences: frozenset[str]) -> Hashable:
        return (text, sentences) if self._exact_cover else text

    def _write(self, goals: Iterable[GraphNode]) -> PartialProof:
        names = {node: name for name, node in self._sentences.items()}
        steps: list[Step] = []
        for node in _premises_first(goals):
            premises = tuple(dict.fromkeys(names[premise] for premise in node.premises))
            if node is self._root:
                steps.append(Step(premises, HYPOTHESIS))
            else:
                names[node] = f"int{len(steps) + 1}"
                steps.append(Step(premises, names[node], node.text))
        proof = Proof(self._start.hypothesis, self._start.context, tuple(steps))
        return PartialProof(proof, {name: node for node, name in names.items()})


def _sentences_under(nodes: Iterable[GraphNode]) -> frozenset[str]:
    return frozenset(name for node in nodes for name in node.sentences)


def _premises_first(goals: Iterable[GraphNode]) -> Iterator[GraphNode]:
    """The goals and the conclusions that they need, each once, in topological order."""
    seen: set[GraphNode] = set()

    def visit(node: GraphNode) -> Iterator[GraphNode]:
        if node.premises and node not in seen:
            seen.add(node)
            for premise in node.premises:
                yield from visit(premise)
            yield node

    for goal in goals:
        yield from visit(goal)
