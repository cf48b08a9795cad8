"""The trainable parts of a proof system, and where their weights are kept."""

from typing import Any, TypeVar

from toolkit.core.errors import InputError
from toolkit.core.records import Example, TrainingSeed
from toolkit.entailment.builder.specs import StepScorer
from toolkit.entailment.provers.specs import ProofSystem, Prover, Search, Verifier
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model, load_task
from toolkit.specs.model import Model, Role, TextModel
from toolkit.specs.task import Task
from toolkit.systems.interface import System
from toolkit.training.store import Slot, Trained, UntrainedError

Part = TypeVar("Part", TransformersModel, Verifier)


def prover_model(prover: Prover) -> TextModel:
    model = load_model(prover.model)
    if not isinstance(model, TextModel):
        raise InputError(f"A prover must be a text model, and {model.name} is a {model.kind}.")
    return model


def verifier_model(search: Search) -> Verifier | StepScorer:
    model = load_model(search.verifier)
    if isinstance(model, TransformersModel) and not model.tuning:  # a folder, or hf:ID
        return Verifier(
            kind="verifier", name=model.name, weights=model.weights, revision=model.revision, trained=True
        )
    if not isinstance(model, Verifier | StepScorer):
        raise InputError(f"search.verifier: {model.name} is not a verifier.")
    return model


def retriever_model(reference: str) -> Retriever:
    model = load_model(reference)
    if not isinstance(model, Retriever):
        raise InputError(f"retriever: {model.name} is not a retriever.")
    return model


def require_proofs(task: Task, model: Model) -> None:
    if task.answer.type != "proof":
        raise InputError(f"{model.name} works on proofs, which is not what {task.name} asks for.")


def require_retrievable(task: Task, example: Example) -> None:
    if "gold_context" not in example.fields:
        raise InputError(
            f"{task.name} compares leaves by the ids of its own sentences, which retrieved facts do "
            "not have. A retriever needs a task with the field gold_context, as entailmentbank_task3 is."
        )


def trained_part(system: System[Any], task: Task, part: str, role: Role, *, trained_by: Task) -> Trained:
    """A part's weights from `task`. Training the system on the task `trained_by` makes them."""
    if trained := Slot.of(task, part, system.split, role=role).find(system.runtime.training_seed):
        return trained
    # The task's variants are for other models, so the command to train names none.
    raise UntrainedError(trained_by.model_copy(update={"variants": {}}), system.model, system.split)


def teaching_task(system: ProofSystem, task: Task) -> Task:
    """The task whose proofs the system learns from."""
    require_proofs(task, system)
    other = system.on(task.name).trained_on
    return load_task(other) if other else task


def earlier_weights(
    system: ProofSystem, task: Task, part: Model, role: Role, split: str, seed: TrainingSeed | None
) -> Trained | None:
    """The weights that the part's training on `task` continues from, if it does and they exist."""
    earlier = system.on(task.name).starts_from
    return Slot.of(load_task(earlier), part.name, split, role=role).find(seed) if earlier else None


def starting_from(part: Part, earlier: Trained | None) -> Part:
    return part.model_copy(update={"weights": str(earlier.folder), "revision": None}) if earlier else part
