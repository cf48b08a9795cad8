"""Training a retriever on proof trees: its encoders, then any ranker over them."""

import random
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch.nn.functional import normalize, softplus

from toolkit.backends.checkpoints import quiet_libraries, resolve_commit
from toolkit.backends.encoder_networks import PooledNetwork
from toolkit.backends.encoders import TextEncoder
from toolkit.core.errors import InputError
from toolkit.core.records import Example
from toolkit.entailment.parts import on_task
from toolkit.entailment.proofs.trees import gold_proofs, tree_of
from toolkit.entailment.retrieval.ranker.index import TrainingTree
from toolkit.entailment.retrieval.ranker.model import save_ranker
from toolkit.entailment.retrieval.ranker.training import fit_ranker
from toolkit.entailment.retrieval.retriever import ENCODERS, read_corpus, tuned_encoder
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.entailment.retrieval.system import hypothesis_of
from toolkit.specs.encoder import Encoder
from toolkit.specs.lookup import load_task
from toolkit.training.job import Fit, Job
from toolkit.training.loop import Objective, fit
from toolkit.training.recipes import DEFAULT_RECIPE
from toolkit.training.store import Slot, Trained

_SCALE = 20
"""Of the cosines in the softmax."""
_SIDE_WEIGHT = 0.5
"""Beside a hypothesis: of one intermediate conclusion as a query, and of all the leaves together."""
_TEXTS_TOGETHER = 64


@dataclass(frozen=True, slots=True)
class _Query:
    text: str
    wanted: Sequence[str]
    weight: float


@dataclass(frozen=True, slots=True)
class _Row:
    leaves: Sequence[str]
    queries: Sequence[_Query]
    stranger: str
    """A random fact. Without it the encoder would see only facts that some proof uses."""


def train_retriever(job: Job) -> list[Trained]:
    spec = job.model
    assert isinstance(spec, Retriever)
    if not (spec.recipes and spec.encoder) or spec.trained:
        raise InputError(f"{spec.name} has nothing to train: that takes `recipes`, and no `trained` folder.")
    if job.task.answer.type != "facts":
        raise InputError(f"{spec.name} learns to retrieve facts. Train it with --task {spec.trained_on}.")
    base, count = spec.encoder, ENCODERS[spec.method]
    corpus = read_corpus(job.task, job.split, job.runtime)
    trees = [_tree(example) for example in job.examples]
    folds = folds_of(job.examples, count)
    if len(set(folds)) < count:
        raise InputError(f"{spec.name} needs at least {count} different hypotheses to train on.")

    def work(folder: Path) -> Fit:
        fits = []
        tuned = [tuned_encoder(base, folder, fold + 1) for fold in range(count)]
        for fold, destination in enumerate(tuned):
            examples = [example for example, own in zip(job.examples, folds, strict=True) if own == fold]
            fits.append(_fine_tune(base, examples, corpus, job, Path(destination.weights)))
        started, cpu_started = time.monotonic(), time.process_time()
        if spec.method == "ranker":
            runtime = replace(job.runtime, device=str(job.device))
            pretrained, *encoders = (TextEncoder(each, runtime) for each in (base, *tuned))
            unseen_by = [(fold + 1) % count for fold in folds]
            save_ranker(folder, trees, fit_ranker(corpus, trees, pretrained, encoders, unseen_by, job))
        return Fit(
            steps=sum(each.steps for each in fits),
            epochs=fits[0].epochs,
            seconds=sum(each.seconds for each in fits) + time.monotonic() - started,
            cpu_seconds=sum(each.cpu_seconds for each in fits) + time.process_time() - cpu_started,
            selection=fits[-1].selection,
        )

    return [job.produce(work, base=base.weights, revision=resolve_commit(base.weights, base.revision))]


def train_as_part(job: Job, spec: Retriever) -> list[Trained]:
    """It has a task and a recipe of its own, and keeps its weights unless they saw fewer rows."""
    if spec.trained or not spec.recipes:
        return []
    task = load_task(spec.trained_on)
    job = replace(on_task(job, task), model=spec, recipe_name=DEFAULT_RECIPE, recipe_overrides={})
    found = Slot.of(task, spec.name, job.split).find(job.runtime.training_seed)
    return [found] if found and found.record.rows >= len(job.rows) else train_retriever(job)


def folds_of(examples: Sequence[Example], count: int) -> list[int]:
    """Rows with one hypothesis share a fold, or each would give away the other's leaves."""
    places = {key: place for place, key in enumerate(sorted({example.key for example in examples}))}
    return [places[example.key] % count for example in examples]


def _tree(example: Example) -> TrainingTree:
    context = example.fields.get("context")
    if not (context and isinstance(context, dict) and all(isinstance(v, str) for v in context.values())):
        raise InputError(f"Training row {example.index}: 'context' must map ids to the facts to retrieve.")
    return TrainingTree(hypothesis=hypothesis_of(example), leaves=list(dict.fromkeys(context.values())))


def _fine_tune(base: Encoder, examples: list[Example], corpus: list[str], job: Job, folder: Path) -> Fit:
    def draw(examples: list[Example], epoch: int) -> list[_Row]:
        chance = random.Random(f"{job.runtime.seed}/{folder.name}/{epoch}")
        return [_draw_row(example, corpus, chance) for example in examples]

    torch.manual_seed(job.runtime.seed)
    network = PooledNetwork(base)
    if pooler := base.pooling != "pooler" and getattr(network.model, "pooler", None):
        pooler.requires_grad_(False)  # distributed training waits for a gradient on all the others
    objective = Objective(
        draw=lambda epoch: draw(examples, epoch),
        loss=lambda network, rows: _contrastive_loss(network, rows, base.prefix),
        learning_rate=1e-4,
        held_out=draw(job.held_out, 0),
    )
    result = fit(network, objective, job, stage=folder.name)
    with quiet_libraries():
        network.model.save_pretrained(folder)
        network.tokenizer.save_pretrained(folder)
    return result


def _draw_row(example: Example, corpus: list[str], chance: random.Random) -> _Row:
    """The hypothesis and one intermediate conclusion look for their leaves, and each leaf for the others."""
    tree = _tree(example)
    queries = [_Query(tree.hypothesis, tree.leaves, 1)]
    for proof in gold_proofs([replace(example, gold=str(example.fields.get("proof", "")))], strict=False):
        if intermediates := tree_of(proof).conclusions()[:-1]:
            node = chance.choice(intermediates)
            below = dict.fromkeys(example.fields["context"][leaf.name] for leaf in node.leaves())
            queries.append(_Query(node.text, list(below), _SIDE_WEIGHT))
    for leaf in tree.leaves:
        if siblings := [other for other in tree.leaves if other != leaf]:
            queries.append(_Query(leaf, siblings, _SIDE_WEIGHT / len(tree.leaves)))
    return _Row(tree.leaves, queries, chance.choice(corpus))


def _contrastive_loss(network: PooledNetwork, rows: Sequence[_Row], prefix: str) -> torch.Tensor:
    """Each wanted fact competes with the facts of the batch that are not in the query's own tree."""
    facts = list(dict.fromkeys(fact for row in rows for fact in (*row.leaves, row.stranger)))
    queries = [(query, row) for row in rows for query in row.queries]
    texts = dict.fromkeys([*facts, *(query.text for query, _ in queries)])
    place = {text: number for number, text in enumerate(texts)}
    wanted = torch.zeros(len(queries), len(facts))
    own = torch.zeros_like(wanted, dtype=torch.bool)
    for number, (query, row) in enumerate(queries):
        wanted[number, [place[fact] for fact in query.wanted]] = query.weight / len(query.wanted)
        own[number, [place[fact] for fact in row.leaves]] = True

    vectors = normalize(network([prefix + text for text in texts], _TEXTS_TOGETHER))
    with torch.autocast(vectors.device.type, enabled=False):
        logits = _SCALE * vectors[[place[query.text] for query, _ in queries]] @ vectors[: len(facts)].T
    rivals = logits.masked_fill(own.to(logits.device), -1e4).logsumexp(dim=1, keepdim=True)
    return (softplus(rivals - logits) * wanted.to(logits.device)).sum() / wanted.sum()
