"""Any text model as a prover."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from toolkit.backends.interface import Backend, Completion, NegotiatingBackend
from toolkit.backends.resuming import sampler_identity
from toolkit.core.records import Example, Prompt
from toolkit.entailment.proofs.language import Proof
from toolkit.entailment.proofs.trees import open_proof, statement_of
from toolkit.entailment.provers.demonstrations import Demonstrator
from toolkit.entailment.provers.formats import unquote, write_query
from toolkit.entailment.provers.search import Proposal, StepReply, StepRequest
from toolkit.entailment.provers.specs import Prover


class TextProver:
    def __init__(self, backend: Backend, spec: Prover, demonstrator: Demonstrator | None = None) -> None:
        self.backend = backend
        self._spec = spec
        self._demonstrator = demonstrator

    def identity(self) -> dict[str, Any]:
        return self._spec.model_dump(mode="json", exclude={"model", "demonstrations"}) | {
            "model": self.backend.identity() | sampler_identity(self.backend, self._spec.generation),
            "demonstrations": self._demonstrator and self._demonstrator.identity(),
        }

    def negotiate(self, examples: Sequence[Example]) -> None:
        if isinstance(self.backend, NegotiatingBackend):
            # One at a time, since the search may never ask for these very samples.
            self.backend.negotiate(self._first_prompts(examples), self._spec.generation, at_once=1)

    def prepare(self, examples: Sequence[Example]) -> None:
        self.backend.prepare(self._first_prompts(examples), self._spec.generation)
        self.backend.load()

    def __call__(self, requests: Sequence[StepRequest]) -> list[StepReply]:
        prompts, cut = self._prompts(requests)
        completions = sorted(self.backend.generate(prompts, self._spec.generation), key=lambda c: c.position)
        return [self._reply(c, requests[c.position].proof, c.position in cut) for c in completions]

    def _first_prompts(self, examples: Sequence[Example]) -> list[Prompt]:
        return self._prompts([StepRequest(open_proof(*statement_of(example)), 0) for example in examples])[0]

    def _prompts(self, requests: Sequence[StepRequest]) -> tuple[list[Prompt], set[int]]:
        """The prompts, and the positions of those that were cut to fit the model."""
        proofs = [request.proof for request in requests]
        hypotheses = [proof.hypothesis for proof in proofs]
        shown = self._demonstrator(hypotheses) if self._demonstrator else [()] * len(proofs)
        prompts = [
            Prompt(write_query(request.proof, self._spec.format), self._spec.instruction, pairs, request.seed)
            for request, pairs in zip(requests, shown, strict=True)
        ]
        limit = self.backend.input_limit(self._spec.generation)
        cut: set[int] = set()
        unmeasured = list(range(len(prompts))) if limit else []
        while limit and unmeasured:
            sizes = self.backend.count_tokens([prompts[row] for row in unmeasured])
            long = [row for row, size in zip(unmeasured, sizes, strict=True) if size > limit]
            cut.update(long)
            unmeasured = []
            for row in long:
                if shorter := self._shorten(prompts[row], proofs[row]):
                    prompts[row], proofs[row] = shorter
                    unmeasured.append(row)
        return prompts, cut

    def _shorten(self, prompt: Prompt, proof: Proof) -> tuple[Prompt, Proof] | None:
        """Drop a demonstration or, when none is left, the last unused sentences: a twentieth, or one."""
        if prompt.demonstrations:
            return replace(prompt, demonstrations=prompt.demonstrations[1:]), proof
        spare = [name for name in proof.unused() if name in proof.context]
        if not (dropped := set(spare[-max(1, len(spare) // 20) :])):
            return None
        context = {name: text for name, text in proof.context.items() if name not in dropped}
        proof = replace(proof, context=context)
        return replace(prompt, query=write_query(proof, self._spec.format)), proof

    def _reply(self, completion: Completion, proof: Proof, cut: bool) -> StepReply:
        # Only beam search scores its candidates. Any other is taken as certain, and the verifier decides.
        proposals = [
            Proposal(found.text, 1.0 if found.score is None else math.exp(found.score), found.capped)
            for found in completion.candidates
            if not found.failure
        ]
        if self._spec.format == "quoting":
            proposals = [replace(proposal, text=unquote(proposal.text, proof)) for proposal in proposals]
        # A capped step is discarded, so it does not cut the row's output short.
        capped = "capped_outputs" if self._spec.format == "single_shot" else "capped_steps"
        events = {"cut_prompts": int(cut), capped: int(bool(proposals) and proposals[0].capped)}
        repeatable = not self._spec.generation.temperature
        counts = {**completion.counts, **{name: count for name, count in events.items() if count}}
        return StepReply(proposals, completion.prompt, counts, repeatable, completion.failure)
