"""A system that proves hypotheses with a prover and, if it has them, a verifier and a retriever."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from toolkit.backends.interface import NegotiatingBackend
from toolkit.backends.opening import open_backend
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prediction, Runtime, TrainingSeed
from toolkit.data.examples import training_examples
from toolkit.entailment.facts import numbered
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import gold_proofs
from toolkit.entailment.provers import parts
from toolkit.entailment.provers.api_prover import ApiProver
from toolkit.entailment.provers.demonstrations import Demonstrator
from toolkit.entailment.provers.formats import open_proof, statement_of
from toolkit.entailment.provers.prover import TextProver
from toolkit.entailment.provers.scheduler import Resumable, ask, run_batched
from toolkit.entailment.provers.search import Attempt, Method, ProverError, Searcher
from toolkit.entailment.provers.specs import ProofSystem, Prover, Search
from toolkit.entailment.provers.verifier import StepVerifier
from toolkit.entailment.retrieval.retriever import open_retriever
from toolkit.specs.generation import Generation
from toolkit.specs.task import Task
from toolkit.specs.text_models import TransformersModel
from toolkit.specs.validation import Layer, validate
from toolkit.training.record import TrainedRecord
from toolkit.training.store import Trained, find_trained, not_trained, resolve_trained, trained_in


class ProvingSystem:
    def __init__(self, task: Task, model: ProofSystem, split: str, runtime: Runtime) -> None:
        self._model, self._split, self._runtime = model, split, runtime
        self._task = parts.teaching_task(model, task)
        self._use_every_sentence = model.on(task.name).use_every_sentence
        self._trained: list[TrainedRecord] = []
        self._provers = {spec: self._open_prover(spec) for spec in dict.fromkeys(model.provers)}
        self._verifier = self._open_verifier(model.search) if model.search else None
        self._retriever = None
        if model.retriever:
            if self._use_every_sentence:
                raise InputError(f"{model.name}: use_every_sentence cannot hold for retrieved facts.")
            self._retriever = open_retriever(parts.retriever_model(model.retriever), split, runtime)
            self._trained += self._retriever.trained

    @property
    def block_size(self) -> int:
        return max(prover.backend.block_size for prover in self._provers.values())

    @property
    def batch_invariant(self) -> bool:
        provers = all(prover.backend.batch_invariant for prover in self._provers.values())
        return provers and (self._verifier is None or self._verifier.batch_invariant)

    @property
    def trained(self) -> Sequence[TrainedRecord]:
        return self._trained

    def identity(self) -> dict[str, Any]:
        search = self._model.search
        return {
            "provers": [prover.identity() for prover in self._provers.values()],
            "verifier": self._verifier and self._verifier.identity(),
            "retriever": self._retriever and self._retriever.identity(),
            "search": search and search.model_dump(mode="json", exclude={"verifier", "prover"}),
            "max_steps": self._model.max_steps,
            "use_every_sentence": self._use_every_sentence,
            "retrieve_again": self._model.retrieve_again,
        }

    def negotiate(self, examples: Sequence[Example]) -> bool:
        for prover in self._api_provers:
            prover.negotiate([open_proof(*statement_of(example)) for example in examples])
        return bool(self._api_provers)

    def load(self, examples: Sequence[Example]) -> None:
        starts = [open_proof(*statement_of(example)) for example in examples]
        for prover in self._provers.values():
            prover.prepare(starts)
        if self._api_provers:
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
        attempt = Attempt(
            open_proof(hypothesis, context), self._method, f"{self._runtime.seed} {example.index}"
        )
        single_shot = self._model.prover.format == "single_shot"
        try:
            outcome = yield from (attempt.single_shot() if single_shot else attempt.stepwise())
        except ProverError as error:
            return error.failure.as_prediction(example.index, error.prompt, error.counts)
        retrieved = {**context, **outcome.retrieved} if self._retriever else None
        return Prediction(example.index, outcome.prompt, outcome.text, retrieved, outcome.counts)

    def _retrieve(self, queries: Sequence[str]) -> list[list[str]]:
        """In lower case, like the gold sentences: Task 3 matches leaves by their exact text."""
        assert self._retriever
        return [[fact.lower() for fact in facts] for facts in self._retriever.retrieve(queries)]

    @property
    def _api_provers(self) -> list[ApiProver]:
        return [each for each in self._provers.values() if isinstance(each, ApiProver)]

    @cached_property
    def _method(self) -> Method:
        model, searcher = self._model, None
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
        if isinstance(model, TransformersModel):
            if parts.needs_training(model):
                seed = TrainingSeed(self._require(model.name, spec).record.seed)
                earlier = parts.earlier_weights(self._model, self._task, model, spec, self._split, seed)
                model = parts.starting_from(model, earlier)
            task = parts.as_seen_by(self._task, spec)
            model, record = resolve_trained(model, task, self._split, seed=self._runtime.training_seed)
            self._trained += [record] if record else []
        layers = [Layer(self._model.name, spec.generation.model_dump()), Layer(model.name, model.generation)]
        spec = spec.model_copy(update={"generation": validate(Generation, layers)})
        demonstrator = Demonstrator(self._gold, spec, self._runtime) if spec.demonstrations.k else None
        backend = open_backend(model, self._runtime)
        prover = ApiProver if isinstance(backend, NegotiatingBackend) else TextProver
        return prover(backend, spec, demonstrator)

    def _open_verifier(self, search: Search) -> StepVerifier:
        spec = parts.verifier_model(search)
        trained = trained_in(Path(spec.weights)) if spec.trained else self._require(spec.name, None)
        self._trained += [trained.record] if trained else []
        return StepVerifier(parts.starting_from(spec, trained), self._runtime)

    def _require(self, part: str, prover: Prover | None) -> Trained:
        task = parts.as_seen_by(self._task, prover)
        if trained := find_trained(task, part, self._split, seed=self._runtime.training_seed):
            return trained
        raise not_trained(self._task.model_copy(update={"variants": {}}), self._model, self._split)

    @cached_property
    def _gold(self) -> list[Proof]:
        rows = training_examples(self._task, self._split, data_dir=self._runtime.data_dir)
        return gold_proofs(rows, strict=True)
