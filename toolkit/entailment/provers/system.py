"""A system that proves hypotheses with a prover and, if it has them, a verifier and a retriever."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, TrainingSeed
from toolkit.data.examples import training_examples
from toolkit.entailment import parts
from toolkit.entailment.builder.scorer import TrainedScorer
from toolkit.entailment.builder.specs import StepScorer
from toolkit.entailment.facts import numbered
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import gold_proofs, open_proof, statement_of
from toolkit.entailment.provers.demonstrations import Demonstrator
from toolkit.entailment.provers.prover import TextProver
from toolkit.entailment.provers.search import Attempt, Method, ProverError, Searcher
from toolkit.entailment.provers.specs import VERIFIER_ROLE, ProofSystem, Prover, Search
from toolkit.entailment.provers.verifier import StepVerifier
from toolkit.entailment.retrieval.retriever import FactRetriever
from toolkit.entailment.scheduler import Resumable, ask, run_batched
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import calls_api
from toolkit.specs.model import Role
from toolkit.systems.interface import System
from toolkit.training.store import Trained, trained_in


class ProvingSystem(System[ProofSystem]):
    def __post_init__(self) -> None:
        task, model = self.task, self.model
        self._teaching = parts.teaching_task(model, task)
        self._use_every_sentence = model.on(task.name).use_every_sentence
        self._earlier_stages: list[Path] = []
        self._provers = {spec: self._open_prover(spec) for spec in dict.fromkeys(model.provers)}
        self._verifier = self._open_verifier(model.search) if model.search else None
        self._retriever = None
        if model.retriever:
            if self._use_every_sentence:
                raise InputError(f"{model.name}: use_every_sentence cannot hold for retrieved facts.")
            self._retriever = FactRetriever(parts.retriever_model(model.retriever), self.split, self.runtime)
            self.trained += [record for record in self._retriever.trained if record not in self.trained]

    @property
    def block_size(self) -> int:
        return max(prover.backend.block_size for prover in self._provers.values())

    @property
    def batch_invariant(self) -> bool:
        provers = all(prover.backend.batch_invariant for prover in self._provers.values())
        return provers and (self._verifier is None or self._verifier.batch_invariant)

    def identity(self) -> dict[str, Any]:
        search = self.model.search
        return {
            "provers": [prover.identity() for prover in self._provers.values()],
            "verifier": self._verifier and self._verifier.identity(),
            "retriever": self._retriever and self._retriever.identity(),
            "search": search and search.model_dump(mode="json", exclude={"verifier", "prover"}),
            "max_steps": self.model.max_steps,
            "use_every_sentence": self._use_every_sentence,
            "retrieve_again": self.model.retrieve_again,
        }

    def check(self, example: Example) -> None:
        if self._retriever:
            parts.require_retrievable(self.task, example)

    def stored_weights(self) -> list[Path]:
        return super().stored_weights() + self._earlier_stages

    def negotiate(self, examples: Sequence[Example]) -> None:
        for prover in self._provers.values():
            prover.negotiate(examples)

    def load(self, examples: Sequence[Example]) -> None:
        for prover in self._provers.values():
            prover.prepare(examples)
        if calls_api(self.model):
            say(
                "That estimate is for one step of each proof. A proof takes several; max_cost caps the total."
            )
        if self._verifier:
            self._verifier.load()
        if self._retriever:
            self._retriever.load()

    def predict(self, examples: Sequence[Example]) -> Iterator[Prediction]:
        for _, prediction in run_batched([self._prove(example) for example in examples]):
            yield prediction

    def _prove(self, example: Example) -> Resumable[Prediction]:
        hypothesis, context = statement_of(example)
        if self._retriever:
            [facts] = yield from ask(self._retrieve, [hypothesis])
            context = numbered(facts)
        seed = f"{self.runtime.seed} {example.index}"
        attempt = Attempt(open_proof(hypothesis, context), self._method, seed)
        single_shot = self.model.prover.format == "single_shot"
        try:
            output = yield from (attempt.single_shot() if single_shot else attempt.stepwise())
        except ProverError as error:
            return error.failure.as_prediction(example.index, attempt.prompt, attempt.counts)
        retrieved = {**context, **attempt.retrieved} if self._retriever else None
        return Prediction(example.index, attempt.prompt, output, retrieved, attempt.counts)

    def _retrieve(self, queries: Sequence[str]) -> list[list[str]]:
        """In lower case, like the gold sentences: Task 3 matches leaves by their exact text."""
        assert self._retriever
        return [[fact.lower() for fact in facts] for facts in self._retriever.retrieve(queries)]

    @cached_property
    def _method(self) -> Method:
        model, searcher = self.model, None
        if model.search and self._verifier:
            searcher = Searcher(self._provers[model.provers[-1]], self._verifier, model.search)
        return Method(
            self._provers[model.prover],
            searcher,
            max_steps=model.max_steps,
            use_every_sentence=self._use_every_sentence,
            retriever=self._retrieve,
            retrieve_again=model.retrieve_again,
        )

    def _open_prover(self, spec: Prover) -> TextProver:
        model = parts.prover_model(spec)
        if isinstance(model, TransformersModel) and model.awaits_training:
            seed = TrainingSeed(self._require(model.name, spec.role).record.seed)
            earlier = parts.earlier_weights(self.model, self._teaching, model, spec.role, self.split, seed)
            self._earlier_stages += [earlier.folder] if earlier else []
            model = parts.starting_from(model, earlier)
        backend, generation = parts.open_text_part(self, model, self._teaching, spec.role, spec.generation)
        demonstrator = Demonstrator(self._gold, spec, self.runtime) if spec.demonstrations.k else None
        return TextProver(backend, spec.model_copy(update={"generation": generation}), demonstrator)

    def _open_verifier(self, search: Search) -> StepVerifier | TrainedScorer:
        spec = parts.verifier_model(search)
        if isinstance(spec, StepScorer):
            return TrainedScorer(spec, self)
        trained = trained_in(Path(spec.weights)) if spec.trained else self._require(spec.name, VERIFIER_ROLE)
        self.trained += [trained.record] if trained else []
        return StepVerifier(parts.starting_from(spec, trained), self.runtime)

    def _require(self, part: str, role: Role) -> Trained:
        return parts.trained_part(self, self._teaching, part, role, trained_by=self._teaching)

    @cached_property
    def _gold(self) -> list[Proof]:
        rows = training_examples(self._teaching, self.split, data_dir=self.runtime.data_dir)
        return gold_proofs(rows, strict=True)
