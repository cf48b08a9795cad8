"""Training all the parts that a proof system needs."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from toolkit.core.errors import InputError
from toolkit.core.records import Prompt
from toolkit.entailment.builder.specs import StepScorer
from toolkit.entailment.builder.training import train_step_scorer
from toolkit.entailment.parts import (
    Part,
    earlier_weights,
    on_task,
    prover_model,
    retriever_model,
    starting_from,
    teaching_task,
    verifier_model,
)
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import gold_proofs, training_proofs
from toolkit.entailment.provers.prover_examples import ProverExamples
from toolkit.entailment.provers.specs import VERIFIER_ROLE, ProofSystem, Prover, Verifier
from toolkit.entailment.provers.verifier_training import train_verifier
from toolkit.entailment.retrieval.training import train_as_part
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_task
from toolkit.training.job import Job
from toolkit.training.store import Trained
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
        trained += train_step_scorer(replace(job, model=verifier))
    elif verifier and not verifier.trained:
        trained.append(_train_part(job, system, verifier, None))
    if system.retriever:
        trained += train_as_part(job, retriever_model(system.retriever))
    if not trained:
        raise InputError(f"{system.name} has no part to train.")
    return trained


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
    return _teach_steps(replace(job, model=part, role=prover.role), prover)


def _teach_steps(job: Job, prover: Prover) -> Trained:
    def pairs(proofs: Sequence[Proof], epoch: int) -> list[Pair]:
        drawn = ProverExamples(proofs, prover.format, job.runtime.seed).epoch(epoch)
        return [(Prompt(query, prover.instruction), target) for query, target in drawn]

    proofs = training_proofs(job.examples, job.task.name)
    return fine_tune(job, partial(pairs, proofs), pairs(gold_proofs(job.held_out, strict=True), 0))
