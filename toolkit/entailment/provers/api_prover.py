"""A prover behind a server, which may reject a setting or withhold a reply."""

from collections.abc import Sequence
from dataclasses import replace

from toolkit.backends.interface import Completion, NegotiatingBackend
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.provers.prover import TextProver
from toolkit.entailment.provers.search import Reply, Request


class ApiProver(TextProver):
    def negotiate(self, starts: Sequence[Proof]) -> None:
        assert isinstance(self.backend, NegotiatingBackend)
        prompts, _ = self._prompts([Request(start, 0) for start in starts])
        # One at a time, since the search may never ask for these very samples.
        self.backend.negotiate(prompts, self._spec.generation, at_once=1)

    def _reply(self, completion: Completion, proof: Proof, cut: bool) -> Reply:
        answered = [candidate for candidate in completion.candidates if not candidate.failure]
        reply = super()._reply(replace(completion, candidates=answered), proof, cut)
        return replace(reply, failure=completion.failure)
