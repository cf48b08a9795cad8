"""The models that a proof system or a tree builder is made of, and where their weights are kept."""

from dataclasses import replace
from typing import Any, TypeVar

from toolkit.backends.interface import Backend
from toolkit.backends.opening import open_backend
from toolkit.core.errors import InputError
from toolkit.core.records import Example, TrainingSeed
from toolkit.data.examples import training_examples
from toolkit.entailment.builder.specs import StepScorer, TreeBuilder
from toolkit.entailment.provers.specs import ProofSystem, Prover, Search, Verifier
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model, load_task
from toolkit.specs.model import Model, Role, TextModel
from toolkit.specs.task import Task
from toolkit.specs.validation import Layer, validate
from toolkit.systems.interface import AnyModel, System
from toolkit.training.job import Job
from toolkit.training.store import Slot, Trained, UntrainedError, resolve_trained

Part = TypeVar("Part", TransformersModel, Verifier)


def _load_part(key: str, reference: str, kind: type[AnyModel], kind_name: str) -> AnyModel:
    if not isinstance(model := load_model(reference), kind):
        raise InputError(f"{key}: {model.name} is not {kind_name}.")
    return model


def prover_model(prover: Prover) -> TextModel:
    return _load_part("prover.model", prover.model, TextModel, "a text model")


def retriever_model(reference: str) -> Retriever:
    return _load_part("retriever", reference, Retriever, "a retriever")


def scorer_and_writer(builder: TreeBuilder) -> tuple[StepScorer, TransformersModel]:
    scorer = _load_part("step_scorer", builder.step_scorer, StepScorer, "a step scorer")
    return scorer, _load_part("writer", builder.writer, TransformersModel, "a local text model")


def verifier_model(search: Search) -> Verifier | StepScorer:
    model = load_model(search.verifier)
    if isinstance(model, TransformersModel) and not model.tuning:  # a folder, or hf:ID
        return Verifier(
            kind="verifier", name=model.name, weights=model.weights, revision=model.revision, trained=True
        )
    if not isinstance(model, Verifier | StepScorer):
        raise InputError(f"search.verifier: {model.name} is not a verifier.")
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


def trained_part(
    system: System[Any], task: Task, part: str, role: Role, *, trained_by: Task | None = None
) -> Trained:
    """A part's weights from `task`. Training the system on `trained_by`, or on its own task, makes them."""
    if trained := Slot.of(task, part, system.split, role=role).find(system.runtime.training_seed):
        return trained
    # The task's variants are for other models, so the command to train names none.
    plain = (trained_by or system.task).model_copy(update={"variants": {}})
    raise UntrainedError(plain, system.model, system.split)


def open_text_part(
    system: System[Any], model: TextModel, task: Task, role: Role, generation: Generation
) -> tuple[Backend, Generation]:
    """With any weights from `task`, and with the model's own decoding values over `generation`."""
    if isinstance(model, TransformersModel):
        model, record = resolve_trained(model, task, system.split, None, system.runtime.training_seed, role)
        system.trained += [record] if record else []
    layers = [Layer(system.model.name, generation.model_dump()), Layer(model.name, model.generation)]
    return open_backend(model, system.runtime), validate(Generation, layers)


def on_task(job: Job, task: Task) -> Job:
    """The job on another task's rows."""
    if task.name == job.task.name:
        return job
    rows = training_examples(task, job.split, data_dir=job.runtime.data_dir)
    return replace(job, task=task, rows=rows[: job.limit])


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
