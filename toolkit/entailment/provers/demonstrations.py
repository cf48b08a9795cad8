"""Worked examples for a prover that learns in context."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from toolkit.backends.checkpoints import weights_identity
from toolkit.core.hashing import digest_all
from toolkit.core.records import Runtime
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.provers.prover_examples import ProverExamples
from toolkit.entailment.provers.specs import Prover
from toolkit.prompting.demonstrations import Orders, first_others, similarity_order

Shown = tuple[tuple[str, str], ...]


class Demonstrator:
    """One draw from each of k training proofs, never from one with the hypothesis that is to be proved."""

    def __init__(self, proofs: Sequence[Proof], prover: Prover, runtime: Runtime) -> None:
        self._hypotheses = [proof.hypothesis for proof in proofs]
        self._pairs = ProverExamples(proofs, prover.format, runtime.seed, every_step=False).epoch(0)
        self._settings = prover.demonstrations
        self._runtime = runtime
        self._chosen: dict[str, Shown] = {}

    def identity(self) -> dict[str, Any]:
        settings = self._settings
        identity = {"pool": digest_all(self._pairs), "k": settings.k, "select": settings.select}
        if settings.select == "similar":
            identity["demonstration_encoder"] = weights_identity(settings.encoder)
        return identity

    def __call__(self, hypotheses: Sequence[str]) -> list[Shown]:
        if new := [hypothesis for hypothesis in dict.fromkeys(hypotheses) if hypothesis not in self._chosen]:
            for hypothesis, ranking in zip(new, self._rank(new), strict=True):
                best = first_others(ranking, self._hypotheses, hypothesis, self._settings.k)
                # The most similar stands next to the query, and is the last to be dropped.
                order = reversed(best) if self._settings.select == "similar" else best
                self._chosen[hypothesis] = tuple(self._pairs[row] for row in order)
        return [self._chosen[hypothesis] for hypothesis in hypotheses]

    @cached_property
    def _rank(self) -> Orders:
        if self._settings.select == "fixed":
            return lambda hypotheses: [range(len(self._pairs))] * len(hypotheses)
        return similarity_order(self._hypotheses, self._settings.encoder, self._runtime)
