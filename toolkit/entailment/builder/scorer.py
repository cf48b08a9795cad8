"""The trained step scorer: as the guide of a beam, and as a verifier."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from toolkit.backends.checkpoints import weights_identity
from toolkit.entailment.builder.beam import likely_trees
from toolkit.entailment.builder.features import Featuriser
from toolkit.entailment.builder.forests import MAX_SENTENCES, Tree
from toolkit.entailment.builder.heads import Manifest, load_heads
from toolkit.entailment.builder.problems import Problem
from toolkit.entailment.builder.specs import SCORER_ROLE, StepScorer
from toolkit.entailment.builder.step_network import Pairs, Sentences, StepNetwork
from toolkit.entailment.parts import trained_part
from toolkit.entailment.provers.verifier_examples import Entailment
from toolkit.specs.lookup import load_task
from toolkit.systems.interface import System


class StepNetworks(nn.Module):
    def __init__(self, manifest: Manifest) -> None:
        super().__init__()
        self.ranking = [StepNetwork(*manifest.widths) for _ in range(manifest.networks)]
        self.validity = StepNetwork(*manifest.widths)
        """Ranking says only which step is best. This one learns whether a step holds at all."""
        self.members = nn.ModuleList(self.ranking)


def as_one_step(problem: Problem) -> tuple[Sentences, Pairs]:
    """Each sentence against all the others, as premises of the hypothesis."""
    everything = 2 ** len(problem) - 1
    pairs = [(1 << leaf, everything - (1 << leaf)) for leaf in range(len(problem))]
    return Sentences.of(problem), Pairs.of(problem, pairs)


def validity_logits(network: StepNetwork, sentences: Sentences, pairs: Pairs) -> Tensor:
    return network(network.encode(sentences), pairs)[..., 0].mean(dim=1)


class TrainedScorer:
    batch_invariant = False
    """The last bits of a text's vector depend on the texts that it was encoded with."""

    def __init__(self, spec: StepScorer, system: System[Any]) -> None:
        """Finds its weights, and lists them among the system's."""
        trained = trained_part(system, load_task(spec.trained_on), spec.name, SCORER_ROLE)
        self.features = Featuriser(spec.retriever, system.split, system.runtime)
        self.features.require_base_of(trained)
        system.trained += [trained.record, self.features.weights.record]
        self._folder = trained.folder

    def identity(self) -> dict[str, Any]:
        encoders = [encoder.identity for encoder in self.features.retriever.encoders]
        return {"weights": weights_identity(str(self._folder)), "encoders": encoders}

    def load(self) -> None:
        _ = self._networks

    @cached_property
    def _networks(self) -> StepNetworks:
        return load_heads(self._folder, StepNetworks)

    def trees(self, problem: Problem, width: int) -> dict[Tree, float]:
        """The likeliest trees over all the problem's sentences."""
        if len(problem) <= 2:
            return {frozenset([2 ** len(problem) - 1]): 1}
        sentences = Sentences.of(problem)
        encoded = {network: network.encode(sentences) for network in self._networks.ranking}

        def odds(nodes: Sequence[tuple[int, int]]) -> list[list[float]]:
            pairs = Pairs.of(problem, nodes)
            logits = torch.cat([network(states, pairs) for network, states in encoded.items()])
            return logits.mean(dim=0).double().exp().tolist()

        return likely_trees(len(problem), odds, width)

    def __call__(self, steps: Sequence[Entailment]) -> list[float]:
        """Each step's probability of being valid."""
        self.features.encode(text for step in steps for text in (*step.premises, step.conclusion))
        problems = (self.features.problem(step.conclusion, step.premises[:MAX_SENTENCES]) for step in steps)
        network = self._networks.validity
        return [validity_logits(network, *as_one_step(problem)).sigmoid().item() for problem in problems]
