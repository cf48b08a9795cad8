"""Fitting the step scorer: to prefer the merges that lead to the gold tree, and to tell valid steps."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from random import Random

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from toolkit.core.console import progress
from toolkit.core.errors import InputError
from toolkit.entailment.builder.features import Featuriser, HeldOut
from toolkit.entailment.builder.forests import MAX_SENTENCES, Forest, Tree
from toolkit.entailment.builder.heads import HeadTrainer, Manifest, save_heads, stack_padded
from toolkit.entailment.builder.problems import Problem
from toolkit.entailment.builder.scorer import StepNetworks, as_one_step, validity_logits
from toolkit.entailment.builder.step_network import Pairs, Sentences, StepNetwork
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import TreeNode, tree_of
from toolkit.entailment.provers.verifier_examples import verifier_examples

_ORDERS = 4
"""Random orders of merges that are followed through each gold tree."""
_CUTS = 2
_VERIFIED = 3
"""Valid steps from each proof, and as many invalid ones."""
_USUAL_SIZE = 4
"""A batch has the recipe's size for problems with this many sentences, and fewer of larger ones."""
_OPEN, _GOLD = 1, 2

Row = tuple[Tensor, ...]
"""The tensors of `Sentences`, of `Pairs`, and of the targets."""


def fit_scorer(
    proofs: Sequence[tuple[Proof, HeldOut | None]],
    features: Featuriser,
    count: int,
    trainer: HeadTrainer,
    folder: Path,
) -> None:
    """`count` networks rank the merges. The seed is torch's."""
    random = Random(torch.initial_seed())
    features.encode(text for proof, _ in proofs for text in (proof.hypothesis, *proof.texts().values()))
    merges: list[Row] = []
    verdicts: list[Row] = []
    with progress("Describing steps", len(proofs)) as advance:
        for proof, held_out in proofs:
            for goal, sentences, tree in _subproofs(tree_of(proof), random):
                merges.append(_merge_row(features.problem(goal, sentences, held_out), tree, random))
            positives, negatives = verifier_examples([proof], random.getrandbits(32))
            for is_valid, steps in ((1.0, positives), (0.0, negatives)):
                for step in random.sample(steps, min(len(positives), len(negatives), _VERIFIED)):
                    view, pairs = as_one_step(features.problem(step.conclusion, step.premises, held_out))
                    verdicts.append((*view, *pairs, torch.tensor([is_valid])))
            advance(1)
    if not (merges and verdicts):
        raise InputError("A step scorer needs a valid training proof with three leaves or more.")

    links, profiles, _, pair_features, *_ = merges[0]
    manifest = Manifest(networks=count, widths=[each.shape[-1] for each in (links, profiles, pair_features)])
    networks = StepNetworks(manifest)
    _fit(networks.validity, verdicts, _validity_loss, trainer, random)
    for network in networks.ranking:
        _fit(network, merges, _merge_loss, trainer, random)
    save_heads(folder, networks, manifest)


def _subproofs(root: TreeNode, random: Random) -> Iterator[tuple[str, list[str], Tree]]:
    """The proof of each conclusion, and the whole proof with one of its conclusions given as a sentence."""
    conclusions = list(dict.fromkeys(root.conclusions()))
    given = random.sample(conclusions[:-1], _CUTS) if len(conclusions) > _CUTS else []
    for goal, cut in [*((node, None) for node in conclusions), *((root, node) for node in given)]:
        sentences, tree = as_masks(goal, cut)
        if 2 < len(sentences) <= MAX_SENTENCES:
            yield goal.text, sentences, tree


def as_masks(root: TreeNode, cut: TreeNode | None = None) -> tuple[list[str], Tree]:
    """The leaves' texts and the tree over them. A premise that two steps use stays with the first."""
    sentences: list[str] = []
    seen: set[TreeNode] = set()
    nodes: set[int] = set()

    def visit(node: TreeNode) -> int:
        if node in seen:
            return 0
        seen.add(node)
        if node is cut or not node.children:
            sentences.append(node.text)
            return 1 << (len(sentences) - 1)
        nodes.add(mask := sum(map(visit, node.children)))
        return mask

    visit(root)
    return sentences, frozenset(mask for mask in nodes if mask.bit_count() > 1)


def _merge_row(problem: Problem, tree: Tree, random: Random) -> Row:
    visits: Counter[Forest] = Counter()
    for _ in range(_ORDERS):
        forest = Forest.of_leaves(len(problem))
        while len(forest.roots) > 1:
            visits[forest] += 1
            forest = forest.after(random.choice(forest.merges_towards(tree)))
    pairs = sorted({merge.pair for forest in visits for merge in forest.merges()})
    place = {pair: number for number, pair in enumerate(pairs)}
    labels = torch.zeros(1, len(visits), len(pairs), 3, dtype=torch.int8)
    for marks, forest in zip(labels.numpy()[0], visits, strict=True):
        for label, merges in ((_OPEN, forest.merges()), (_GOLD, forest.merges_towards(tree))):
            for merge in merges:
                marks[place[merge.pair], merge.kind] = label
    shares = torch.tensor([list(visits.values())]) / visits.total()
    return *Sentences.of(problem), *Pairs.of(problem, pairs), labels, shares


def _merge_loss(
    network: StepNetwork, sentences: Sentences, pairs: Pairs, labels: Tensor, shares: Tensor
) -> Tensor:
    """In each forest, the gold merges together compete with all that are open."""
    logits, labels = network(network.encode(sentences), pairs).flatten(1)[:, None], labels.flatten(2)
    everything, gold = (logits.masked_fill(labels < least, -1e4).logsumexp(dim=2) for least in (_OPEN, _GOLD))
    return ((everything - gold) * shares).sum()


def _validity_loss(network: StepNetwork, sentences: Sentences, pairs: Pairs, is_valid: Tensor) -> Tensor:
    logits = validity_logits(network, sentences, pairs)
    return binary_cross_entropy_with_logits(logits, is_valid, reduction="sum")


def _fit(
    network: StepNetwork, rows: list[Row], loss: Callable[..., Tensor], trainer: HeadTrainer, random: Random
) -> None:
    links, profiles, _, features, *_ = zip(*rows, strict=True)
    network.links.measure(links)
    network.profiles.measure(profiles)
    network.features.measure(features)
    by_size = defaultdict(list)
    for row in random.sample(rows, len(rows)):
        _, _, groups, *_ = row
        by_size[groups.shape[-1]].append(row)
    batches: list[Row] = []
    for size, alike in by_size.items():
        together = max(2, trainer.recipe.rows_per_step * _USUAL_SIZE // size)
        for start in range(0, len(alike), together):
            batches.append(tuple(map(stack_padded, zip(*alike[start : start + together], strict=True))))

    def batch_loss(batch: Row) -> Tensor:
        links, profiles, groups, features, *targets = batch
        total = loss(network, Sentences(links, profiles), Pairs(groups, features), *targets)
        return total / trainer.recipe.rows_per_step

    trainer.fit(network, lambda: random.sample(batches, len(batches)), batch_loss)
