"""Training a verifier on gold steps and pseudo-negatives."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from random import Random
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from toolkit.backends.checkpoints import quiet_libraries
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.entailment.parts import require_proofs
from toolkit.entailment.proofs.trees import gold_proofs
from toolkit.entailment.provers.specs import VERIFIER_ROLE, Verifier
from toolkit.entailment.provers.verifier import StepEncoder
from toolkit.entailment.provers.verifier_examples import Entailment, verifier_examples
from toolkit.training.job import Fit, Job
from toolkit.training.loop import Objective, fit
from toolkit.training.store import Trained, trained_in

Row = tuple[Entailment, bool]


def train_verifier(job: Job) -> list[Trained]:
    spec = job.model
    assert isinstance(spec, Verifier)
    require_proofs(job.task, spec)
    job = replace(job, role=VERIFIER_ROLE)

    def work(folder: Path) -> Fit:
        encoder = StepEncoder(spec)
        torch.manual_seed(job.runtime.seed)
        network = encoder.load(num_labels=1, ignore_mismatched_sizes=True, dtype=torch.float32)
        result = fit(network, _objective(job, spec, encoder), job)
        with quiet_libraries():
            network.save_pretrained(folder)
            encoder.tokenizer.save_pretrained(folder)
        return result

    start = trained_in(Path(spec.weights))
    return [
        job.produce(work, base=spec.weights, revision=spec.revision, parent=start.record if start else None)
    ]


def _objective(job: Job, spec: Verifier, encoder: StepEncoder) -> Objective[Row]:
    def steps(examples: Sequence[Example]) -> tuple[list[Entailment], list[Entailment]]:
        return verifier_examples(gold_proofs(examples, strict=False), job.runtime.seed)

    def draw(positives: list[Entailment], negatives: list[Entailment], epoch: int) -> list[Row]:
        random = Random(f"{job.runtime.seed} {epoch}")
        if spec.negatives_per_positive:
            count = round(spec.negatives_per_positive * len(positives))
            negatives = random.sample(negatives, min(count, len(negatives)))
        return [
            (replace(step, premises=tuple(random.sample(step.premises, len(step.premises)))), valid)
            for valid, kind in ((True, positives), (False, negatives))
            for step in kind
        ]

    def loss(network: Any, rows: Sequence[Row]) -> Tensor:
        logits = encoder.logits(network, [step for step, _ in rows])
        labels = logits.new_tensor([valid for _, valid in rows])
        weight = logits.new_tensor(spec.positive_weight)
        return binary_cross_entropy_with_logits(logits, labels, pos_weight=weight)

    positives, negatives = steps(job.examples)
    if not positives:
        raise InputError(f"{job.task.name}: no training row has a valid proof with two premises in a step.")
    return Objective(
        draw=partial(draw, positives, negatives),
        loss=loss,
        learning_rate=1e-5,
        length=lambda row: encoder.length(row[0]),
        held_out=draw(*steps(job.held_out), 0),
    )
