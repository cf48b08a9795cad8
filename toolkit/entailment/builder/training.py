"""Training all the parts that a tree builder needs. Each is kept under its own name, and shared by tasks."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from toolkit.core.console import progress
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.data.examples import training_examples
from toolkit.entailment.builder.features import Featuriser, HeldOut, ranker_model
from toolkit.entailment.builder.heads import HeadTrainer
from toolkit.entailment.builder.scorer_training import fit_scorer
from toolkit.entailment.builder.selector_training import FOLDS, Selection, fit_selector
from toolkit.entailment.builder.specs import (
    SCORER_ROLE,
    WRITER_ROLE,
    Leaves,
    StepScorer,
    TreeBuilder,
    selector_role,
)
from toolkit.entailment.builder.writing import gold_conclusions
from toolkit.entailment.parts import on_task, require_proofs, scorer_and_writer
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import decompose, gold_proofs, tidy_sentence, training_proofs, tree_of
from toolkit.entailment.retrieval.retriever import ENCODERS
from toolkit.entailment.retrieval.system import hypothesis_of
from toolkit.entailment.retrieval.training import folds_of, train_as_part
from toolkit.specs.lookup import load_task
from toolkit.specs.model import Model
from toolkit.specs.recipe import Recipe
from toolkit.training.job import Fit, Job
from toolkit.training.store import Trained
from toolkit.training.text import fine_tune


class _Selector(Model):
    """All of a tree builder that decides its selector's weights."""

    leaves: Leaves
    facts: int
    recipes: dict[str, Recipe]
    retriever: str = ""


def train_builder(job: Job) -> list[Trained]:
    system = job.model
    assert isinstance(system, TreeBuilder)
    require_proofs(job.task, system)
    scorer, writer = scorer_and_writer(system)
    trained = train_step_scorer(replace(job, model=scorer))
    if (leaves := system.leaves_on(job.task.name)) != "all":
        trained.append(_train_selector(job, system, scorer.retriever, leaves))
    if writer.awaits_training:
        job = replace(on_task(job, load_task(scorer.trained_on)), model=writer, role=WRITER_ROLE)
        pairs = gold_conclusions(training_proofs(job.examples, job.task.name))
        held_out = gold_conclusions(gold_proofs(job.held_out, strict=True))
        trained.append(fine_tune(job, lambda epoch: pairs, held_out))
    return trained


def train_step_scorer(job: Job) -> list[Trained]:
    """Its retriever too, unless that has weights."""
    spec = job.model
    assert isinstance(spec, StepScorer)
    require_proofs(job.task, spec)
    trained = train_as_part(job, ranker_model(spec.retriever))
    features = Featuriser(spec.retriever, job.split, job.runtime)
    job = replace(on_task(job, load_task(spec.trained_on)), role=SCORER_ROLE)

    def work(trainer: HeadTrainer, folder: Path) -> None:
        proofs = [(proof, held_out) for _, proof, held_out in _gold_rows(job, features)]
        fit_scorer(proofs, features, spec.networks, trainer, folder)

    return [*trained, _produce(job, features, work)]


def _train_selector(job: Job, system: TreeBuilder, retriever: str, leaves: Leaves) -> Trained:
    features = Featuriser(retriever, job.split, job.runtime)
    facts = features.spec.facts
    spec = _Selector(kind=system.kind, name=system.name, leaves=leaves, facts=facts, recipes=system.recipes)
    job = replace(job, model=spec, role=selector_role(leaves))

    def work(trainer: HeadTrainer, folder: Path) -> None:
        gold = list(_gold_rows(job, features))
        contexts = []
        with progress("Gathering sentences", len(gold)) as advance:
            for example, _, held_out in gold:
                context = features.context(example, leaves, held_out)
                contexts.append(list(dict.fromkeys(map(tidy_sentence, context.values()))))
                advance(1)
        features.encode(text for sentences in contexts for text in sentences)
        features.encode(proof.hypothesis for _, proof, _ in gold)
        folds = folds_of([example for example, _, _ in gold], FOLDS)
        rows = []
        for (_, proof, held_out), sentences, fold in zip(gold, contexts, folds, strict=True):
            if len(sentences) > 1:
                pool = features.pool(proof.hypothesis, sentences, held_out)
                rows.append(Selection(pool, np.isin(pool.sentences, list(_leaves(proof))), fold))
        if len({row.fold for row in rows if row.is_leaf.sum() > 1}) < 2:
            raise InputError(f"{job.title}: too few training rows have two of their leaves to select.")
        # A tree's votes bring its leaves into other rows' retrieved facts: counts would give them away.
        fit_selector(rows, trainer, folder, counts_distractors=leaves == "selected")

    return _produce(job, features, work)


def _leaves(proof: Proof) -> set[str]:
    return {leaf.text for leaf in tree_of(proof).leaves()}


def _gold_rows(job: Job, features: Featuriser) -> Iterator[tuple[Example, Proof, HeldOut | None]]:
    """The rows with a valid proof, and how to hide each from the retriever if that learned from it."""
    trees = defaultdict(list)
    for number, tree in enumerate(features.trees):
        trees[decompose(tree.hypothesis)].append((number, set(map(tidy_sentence, tree.leaves))))
    taught = training_examples(load_task(features.spec.trained_on), job.split, data_dir=job.runtime.data_dir)
    taught = [example for example in taught if decompose(hypothesis_of(example)) in trees]
    count = ENCODERS["ranker"]
    folds = dict(zip((decompose(hypothesis_of(row)) for row in taught), folds_of(taught, count), strict=True))
    for example in job.examples:
        for proof in gold_proofs([example], strict=False):
            held_out = None
            if proof.hypothesis in folds:
                _, own = min((len(leaves ^ _leaves(proof)), n) for n, leaves in trees[proof.hypothesis])
                held_out = HeldOut(own, (folds[proof.hypothesis] + 1) % count)
            yield example, proof, held_out


def _produce(job: Job, features: Featuriser, work: Callable[[HeadTrainer, Path], None]) -> Trained:
    """Weights that rest on the retriever's, and are trained again when those change."""
    base = features.weights.record

    def fit(folder: Path) -> Fit:
        torch.manual_seed(job.runtime.seed)
        trainer = HeadTrainer(job.recipe)
        work(trainer, folder)
        return trainer.total()

    tied = replace(job, model=job.model.model_copy(update={"retriever": base.identity}))
    return tied.produce(fit, base=base.model, revision=base.identity, precision="float32")
