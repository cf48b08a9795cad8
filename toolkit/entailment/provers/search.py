"""NLProofS (Yang, Deng and Chen, 2022): a greedy proof, then a search that a verifier guides."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from random import Random

from toolkit.backends.interface import Failure
from toolkit.entailment.proofs.graph import PartialProof, ProofGraph
from toolkit.entailment.proofs.language import (
    HYPOTHESIS,
    INVALID_PROOF,
    MAX_STEPS,
    InvalidStepError,
    Proof,
    Step,
)
from toolkit.entailment.proofs.trees import tidy_sentence
from toolkit.entailment.provers.formats import read_step
from toolkit.entailment.provers.specs import Search
from toolkit.entailment.provers.verifier_examples import Entailment
from toolkit.entailment.scheduler import Resumable, Service, ask

_DRAWS = 10
"""Search ends when this many partial proofs in a row have all been explored."""


@dataclass(frozen=True, slots=True)
class StepRequest:
    proof: Proof
    seed: int


@dataclass(frozen=True, slots=True)
class Proposal:
    text: str
    probability: float = 1.0
    capped: bool = False


@dataclass(frozen=True, slots=True)
class StepReply:
    proposals: Sequence[Proposal]
    """Best first."""
    prompt: str = ""
    counts: Mapping[str, int] = field(default_factory=dict)
    repeatable: bool = True
    """Whether asking again would give the same."""
    failure: Failure | None = None


class ProverError(Exception):
    """A server gave no output, so whatever proof followed would not be the prover's."""

    def __init__(self, failure: Failure) -> None:
        super().__init__(failure.cause)
        self.failure = failure


@dataclass(frozen=True, slots=True)
class Searcher:
    prover: Service[StepRequest, StepReply]
    verifier: Service[Entailment, float]
    settings: Search


@dataclass(frozen=True, slots=True)
class Method:
    """How to prove. Without a searcher, the greedy proof is the result."""

    prover: Service[StepRequest, StepReply]
    searcher: Searcher | None = None
    max_steps: int = 20
    use_every_sentence: bool = False
    retriever: Service[str, list[str]] | None = None
    retrieve_again: int = 0


@dataclass(frozen=True, slots=True)
class _Move:
    """A step that the prover proposed, with its probability."""

    step: Step
    probability: float
    verify: bool = True


class Attempt:
    """The work on one hypothesis. All its randomness comes from its own seed."""

    def __init__(self, start: Proof, method: Method, seed: int | str) -> None:
        self._start = start
        self._method = method
        self._random = Random(seed)
        self.prompt = ""
        """The first that a prover read."""
        self.counts: Counter[str] = Counter()
        self.retrieved: dict[str, str] = {}
        """The facts that were added to the context on the way."""
        self.score: float | None = None
        """After a search, that of the proof's weakest step."""
        # Asked twice, a model would answer with other rounding errors, and those would count as gains.
        self._replies: dict[tuple[Service[StepRequest, StepReply], int, str], StepReply] = {}
        self._verdicts: dict[Entailment, float] = {}

    def single_shot(self) -> Resumable[str]:
        reply = yield from self._ask(self._method.prover, self._start)
        return reply.proposals[0].text

    def stepwise(self) -> Resumable[str]:
        greedy, moves, stuck = yield from self._greedy()
        proof = None if stuck else greedy
        if searcher := self._method.searcher:
            graph = ProofGraph(replace(greedy, steps=()), exact_cover=self._method.use_every_sentence)
            graph.seed(greedy, (yield from self._scores(moves, greedy, searcher)))
            yield from self._search(graph, searcher)
            proof, self.score = graph.best() or (greedy if greedy.is_complete else None), graph.score
        return str(proof) if proof else INVALID_PROOF

    def _greedy(self) -> Resumable[tuple[Proof, list[_Move], bool]]:
        """The proof, its moves, and whether it ended for want of a valid step."""
        proof, moves = self._start, list[_Move]()
        while not proof.is_complete and len(moves) < self._method.max_steps:
            proposed = yield from self._propose(self._method.prover, proof)
            move = next(iter(self._valid(proposed, proof, strict=True)), None)
            retried = proposed if self._method.use_every_sentence else proposed[:1]
            if move is None and (lenient := self._valid(retried, proof, strict=False)):
                move = replace(lenient[0], verify=False)
            last_chance = move is None or len(moves) + 1 == self._method.max_steps
            if self._method.use_every_sentence and last_chance and proof.context:
                move = _Move(Step(tuple(proof.unused()), HYPOTHESIS), move.probability if move else 0.0)
            if move is None:
                return proof, moves, True
            moves.append(move)
            proof = yield from self._with_more_facts(proof.extended(move.step))
        return proof, moves, False

    def _search(self, graph: ProofGraph, searcher: Searcher) -> Resumable[None]:
        explored: set[str] = set()
        idle = 0
        while idle < searcher.settings.patience and len(explored) < searcher.settings.max_rounds:
            if not (partial := self._unexplored(graph, explored)):
                return
            explored.add(str(partial.proof))
            proposed = yield from self._propose(searcher.prover, partial.proof)
            weight = searcher.settings.verifier_weight
            moves = [
                move
                for move in self._valid(proposed, partial.proof, strict=False)
                if (1 - weight) * move.probability + weight > graph.score  # or no verdict could save it
            ]
            scores = yield from self._scores(moves, partial.proof, searcher)
            taken = [graph.add(m.step, score, partial.nodes) for m, score in zip(moves, scores, strict=True)]
            idle = 0 if any(taken) else idle + 1

    def _unexplored(self, graph: ProofGraph, explored: set[str]) -> PartialProof | None:
        samples = (graph.sample(self._random) for _ in range(_DRAWS))
        new = (each for each in samples if str(each.proof) not in explored)
        return next((each for each in new if len(each.proof.steps) < MAX_STEPS), None)

    def _propose(
        self, prover: Service[StepRequest, StepReply], proof: Proof
    ) -> Resumable[list[_Move | None]]:
        """The prover's candidates in order, None where one holds no step."""
        if self._method.use_every_sentence and 0 < len(proof.unused()) <= 2:
            return [_Move(Step(tuple(proof.unused()), HYPOTHESIS), 1.0)]
        reply = yield from self._ask(prover, proof)
        return [
            _Move(step, proposal.probability)
            if (step := read_step(proposal.text, proof, capped=proposal.capped))
            else None
            for proposal in reply.proposals
        ]

    def _ask(self, prover: Service[StepRequest, StepReply], proof: Proof) -> Resumable[StepReply]:
        key, seed = (prover, len(proof.context), str(proof)), self._random.getrandbits(31)
        if not (reply := self._replies.get(key)):
            [reply] = yield from ask(prover, [StepRequest(proof, seed)])
            self.prompt = self.prompt or reply.prompt
            self.counts.update({**reply.counts, "prover_calls": 1})
            if "cut_prompts" in self.counts:  # a run sets this against its number of rows
                self.counts["cut_prompts"] = 1
            if reply.failure:
                raise ProverError(reply.failure)
            if reply.repeatable:
                self._replies[key] = reply
        return reply

    def _valid(self, moves: Sequence[_Move | None], proof: Proof, *, strict: bool) -> list[_Move]:
        valid = []
        for move in filter(None, moves):
            try:
                step = _using_each_once(move.step, proof) if self._method.use_every_sentence else move.step
                proof.check(step, strict=strict)
            except InvalidStepError:
                continue
            valid.append(replace(move, step=step))
        return valid

    def _scores(self, moves: Sequence[_Move], proof: Proof, searcher: Searcher) -> Resumable[list[float]]:
        texts, weight = proof.texts(), searcher.settings.verifier_weight
        claims = {
            move: Entailment(
                tuple(texts[premise] for premise in move.step.premises), move.step.text or proof.hypothesis
            )
            for move in moves
            if move.verify
        }
        new = [claim for claim in dict.fromkeys(claims.values()) if claim not in self._verdicts]
        self._verdicts.update(zip(new, (yield from ask(searcher.verifier, new)), strict=True))
        self.counts["verified_steps"] += len(new)
        return [
            (1 - weight) * move.probability + weight * self._verdicts[claims[move]]
            if move.verify
            else move.probability
            for move in moves
        ]

    def _with_more_facts(self, proof: Proof) -> Resumable[Proof]:
        """Add to the context the best new facts for the latest conclusion."""
        if proof.is_complete or not (self._method.retriever and self._method.retrieve_again):
            return proof
        [facts] = yield from ask(self._method.retriever, [proof.steps[-1].text])
        known = set(proof.texts().values())
        new = {tidy_sentence(fact): fact for fact in facts if tidy_sentence(fact) not in known}
        context = dict(proof.context)
        for tidy, fact in list(new.items())[: self._method.retrieve_again]:
            name = f"sent{len(context) + 1}"
            context[name], self.retrieved[name] = tidy, fact
        return replace(proof, context=context)


def _using_each_once(step: Step, proof: Proof) -> Step:
    """The step, if it takes only what is unused. Taking the last of that proves the hypothesis."""
    unused, premises = set(proof.unused()), tuple(dict.fromkeys(step.premises))
    if unused == set(premises):
        return Step(premises, HYPOTHESIS)
    if step.conclusion == HYPOTHESIS or len(premises) < 2 or not unused.issuperset(premises):
        raise InvalidStepError("it does not lead to a proof that uses each sentence once")
    return replace(step, premises=premises)
