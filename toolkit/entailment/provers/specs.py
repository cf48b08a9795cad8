"""Systems that build proofs step by step, and their parts."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from toolkit.specs.base import Reference, Strict
from toolkit.specs.generation import Generation
from toolkit.specs.model import Model, Referent, Role
from toolkit.specs.recipe import Recipe
from toolkit.specs.task import Prompting, Task

ProverFormat = Literal["stepwise", "quoting", "single_shot"]
VERIFIER_ROLE = Role("default", None)


class Verifier(Model):
    """An encoder that `toolkit train` teaches to tell whether premises entail a conclusion."""

    kind: Literal["verifier"]
    weights: Reference
    """A hub id or a folder."""
    revision: str | None = None
    trained: bool = False
    """The weights are a finished verifier, with one logit, and need no training."""
    max_tokens: PositiveInt = 256
    positive_weight: PositiveFloat = 128
    """Of a valid step in the loss."""
    negatives_per_positive: PositiveFloat | None = None
    """Train on a sample of the pseudo-negatives. By default, on all."""
    recipes: dict[str, Recipe] = Field(default_factory=dict)

    trainer = "toolkit.entailment.provers.verifier_training:train_verifier"
    references: ClassVar[Mapping[str, Referent]] = {"weights": "files"}


class StepDemonstrations(Strict):
    k: NonNegativeInt = 0
    select: Literal["fixed", "similar"] = "fixed"
    """`fixed` draws from the first training proofs; `similar`, from those with the nearest hypotheses."""
    encoder: Reference = "sentence-transformers/all-mpnet-base-v2"


class Prover(Strict):
    """A text model, and how it is asked."""

    model: Reference
    """Anything that `--model` takes, if it is a text model."""
    format: ProverFormat = "stepwise"
    """`stepwise` shows the context and the steps so far; `single_shot` asks for the whole proof at once.
    `quoting` shows only what no step has used, and premises are quoted, which a small model learns sooner."""
    instruction: str = ""
    demonstrations: StepDemonstrations = StepDemonstrations()
    generation: Generation = Generation(max_new_tokens=64, num_beams=10, num_return_sequences=10)

    @property
    def role(self) -> Role:
        """The format is the variant, so that weights are never asked in another than they learned."""
        return Role(self.format, Prompting(template=self.format, instruction=self.instruction))


class Search(Strict):
    verifier: Reference
    prover: Prover | None = None
    """By default, the prover of the greedy proof."""
    verifier_weight: Annotated[float, Field(ge=0, le=1)] = 0.5
    """The verifier's share of a step's score."""
    patience: PositiveInt = 1
    """Stop after this many rounds in a row that change nothing."""
    max_rounds: PositiveInt = 50


class TaskSettings(Strict):
    """What a proof system does differently on one task."""

    trained_on: str | None = None
    """Use the weights, and the demonstrations, of this other task."""
    starts_from: str | None = None
    """Training continues from the weights trained on this other task."""
    use_every_sentence: bool = False
    """For a task without distractors: use each sentence and conclusion exactly once."""


class ProofSystem(Model):
    kind: Literal["proof_system"]
    prover: Prover
    """It writes the greedy proof."""
    max_steps: Annotated[int, Field(ge=1, le=100)] = 20
    """Of the greedy proof."""
    search: Search | None = None
    retriever: Reference | None = None
    """Its facts replace the example's context."""
    retrieve_again: NonNegativeInt = 0
    """How many new facts each conclusion of the greedy proof adds to the context."""
    tasks: dict[str, TaskSettings] = Field(default_factory=dict)

    system_class = "toolkit.entailment.provers.system:ProvingSystem"
    trainer = "toolkit.entailment.provers.training:train_prover"
    references: ClassVar[Mapping[str, Referent]] = {
        "model": "models",
        "verifier": "models",
        "retriever": "models",
        "trained_on": "tasks",
        "starts_from": "tasks",
        "encoder": "files",
    }

    @classmethod
    def part_roles(cls, spec: Mapping[str, Any]) -> list[Role]:
        return [*(prover.role for prover in cls.model_validate(spec).provers), VERIFIER_ROLE]

    @classmethod
    def decodings(cls, identity: Mapping[str, Any], task: Task) -> Iterator[tuple[Any, Any]]:
        provers = identity.get("provers", ())
        return ((prover["model"], prover["generation"]) for prover in provers if "generation" in prover)

    @property
    def provers(self) -> list[Prover]:
        return [self.prover, *([self.search.prover] if self.search and self.search.prover else [])]

    def on(self, task: str) -> TaskSettings:
        return self.tasks.get(task, TaskSettings())

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        single_shot = any(prover.format == "single_shot" for prover in self.provers)
        if single_shot and (self.search or self.retrieve_again):
            raise ValueError("a single-shot prover can neither search nor retrieve again")
        if self.retrieve_again and not self.retriever:
            raise ValueError("retrieve_again needs a retriever")
        return self
