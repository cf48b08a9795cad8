"""Training all the parts that a proof system needs."""

from collections.abc import Sequence
from dataclasses import replace
from pkgutil import resolve_name

from toolkit.core.errors import InputError
from toolkit.core.records import Example, Prompt
from toolkit.data.examples import training_examples
from toolkit.entailment.builder.specs import StepScorer
from toolkit.entailment.proofs.trees import gold_proofs
from toolkit.entailment.provers.parts import (
    Part,
    earlier_weights,
    prover_model,
    retriever_model,
    starting_from,
    teaching_task,
    verifier_model,
)
from toolkit.entailment.provers.prover_examples import ProverExamples
from toolkit.entailment.provers.specs import VERIFIER_ROLE, ProofSystem, Prover, Verifier
from toolkit.entailment.provers.verifier_training import job_of_part, train_verifier
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.entailment.retrieval.training import train_retriever
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_task
from toolkit.specs.task import Task
from toolkit.training.job import Job
from toolkit.training.recipes import DEFAULT_RECIPE
from toolkit.training.store import Slot, Trained
from toolkit.training.text import Pair, fine_tune


def train_prover(job: Job) -> list[Trained]:
    """Each part is kept under its own name, so systems that share a part share its weights."""
    system = job.model
    assert isinstance(system, ProofSystem)
    job = on_task(job, teaching_task(system, job.task))
    trained = []
    for prover in dict.fromkeys(system.provers):
        if isinstance(model := prover_model(prover), TransformersModel) and model.awaits_training:
            trained.append(_train_part(job, system, model, prover))
    verifier = system.search and verifier_model(system.search)
    if isinstance(verifier, StepScorer):
        trained += resolve_name(verifier.trainer)(replace(job, model=verifier))
    elif verifier and not verifier.trained:
        trained.append(_train_part(job, system, verifier, None))
    if (
        system.retriever
        and (retriever := retriever_model(system.retriever)).recipes
        and not retriever.trained
    ):
        trained.append(retriever_weights(job, retriever))
    if not trained:
        raise InputError(f"{system.name} has no part to train.")
    return trained


def on_task(job: Job, task: Task) -> Job:
    """The job on another task's rows."""
    if task.name == job.task.name:
        return job
    rows = training_examples(task, job.split, data_dir=job.runtime.data_dir)
    return replace(job, task=task, rows=rows[: job.limit])


def retriever_weights(job: Job, retriever: Retriever) -> Trained:
    """A retriever has a task and a recipe of its own, and keeps its weights unless they saw fewer rows."""
    task = load_task(retriever.trained_on)
    own = replace(on_task(job, task), model=retriever, recipe_name=DEFAULT_RECIPE, recipe_overrides={})
    found = Slot.of(task, retriever.name, job.split).find(job.runtime.training_seed)
    return found if found and found.record.rows >= len(own.rows) else train_retriever(own)[0]


def _train_part(job: Job, system: ProofSystem, part: Part, prover: Prover | None) -> Trained:
    if earlier := system.on(job.task.name).starts_from:
        if isinstance(part, TransformersModel) and part.uses_lora:
            raise InputError(f"{system.name}: starts_from needs full fine-tuning, and {part.name} uses LoRA.")
        role = prover.role if prover else VERIFIER_ROLE
        start = earlier_weights(system, job.task, part, role, job.split, job.runtime.training_seed)
        part = starting_from(
            part, start or _train_part(on_task(job, load_task(earlier)), system, part, prover)
        )
    if isinstance(part, Verifier):
        return train_verifier(replace(job, model=part))[0]
    assert prover
    job = job_of_part(job, part, prover.role)
    examples = _examples(job.examples, prover, job)
    if not len(examples):
        raise InputError(f"{job.task.name}: no training row has a valid proof.")

    def pairs(drawn: Sequence[tuple[str, str]]) -> list[Pair]:
        return [(Prompt(query, prover.instruction), target) for query, target in drawn]

    held_out = pairs(_examples(job.held_out, prover, job).epoch(0))
    return fine_tune(job, lambda epoch: pairs(examples.epoch(epoch)), held_out)


def _examples(rows: Sequence[Example], prover: Prover, job: Job) -> ProverExamples:
    return ProverExamples(gold_proofs(rows, strict=True), prover.format, job.runtime.seed)
