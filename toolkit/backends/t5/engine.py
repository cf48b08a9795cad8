"""The engine's plan: how many prompts to take together, and which way to compute each part."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from toolkit.backends.decoding import Hypothesis, Ids, Sampler, end_tokens
from toolkit.backends.devices import total_memory
from toolkit.backends.t5.decoder import Decoder
from toolkit.backends.t5.encoder import chunks, encode_packed, encode_padded
from toolkit.backends.t5.linear import ACTIVATIONS
from toolkit.backends.t5.memory import FoldedMemory, ProjectedMemory
from toolkit.backends.t5.network import Network
from toolkit.backends.t5.search import beam_search, follow_best, score_choices
from toolkit.specs.generation import Generation


@dataclass(frozen=True)
class Plan:
    chunk_tokens: int
    """Encoded at a time."""
    most_prompts: int
    most_rows: int
    """Decoded together: prompts times beams."""
    padded: bool
    graph_steps: int | None
    """From this many steps, recording a graph repays its cost."""
    free_queries: int
    """Up to this many queries a prompt (heads times beams), folded attention waits only for memory."""


PLANS = {
    "cpu": Plan(
        chunk_tokens=1280, most_prompts=64, most_rows=320, padded=False, graph_steps=None, free_queries=0
    ),
    "cuda": Plan(
        chunk_tokens=32768, most_prompts=1024, most_rows=4096, padded=True, graph_steps=8, free_queries=128
    ),
}


def supports(model: Any) -> bool:
    return (
        type(model).__module__.startswith(("transformers.models.t5.", "transformers.models.mt5."))
        and model.config.dense_act_fn in ACTIVATIONS
        and model.device.type in PLANS
        and model.generation_config.decoder_start_token_id is not None
        and model.generation_config.forced_bos_token_id is None
        and not getattr(model, "is_quantized", False)
    )


class T5Runner:
    """It takes over the model's weights: the model cannot be used afterwards."""

    def __init__(self, model: Any, end_token: int | None, plan: Plan | None = None) -> None:
        self._plan = plan or PLANS[model.device.type]
        self._start: int = model.generation_config.decoder_start_token_id
        self._ends = end_tokens(model.generation_config.eos_token_id, end_token)
        self._spare_memory = total_memory(model.device) - model.get_memory_footprint()
        self._network = Network(model)

    def batch_size(self, length: int, width: int, steps: int) -> int:
        network = self._network
        per_token = 2 * len(network.decoder) * network.heads * network.head_size
        memory = length * (network.model_size if self._folds(width, steps) else per_token)
        working = 3 * network.heads * (network.model_size + length + steps * width) + 5 * network.vocabulary
        per_prompt = (memory + width * (steps * per_token + working)) * network.dtype.itemsize
        share = 2 if network.device.type == "cuda" else 4
        return min(
            self._spare_memory // share // per_prompt, self._plan.most_prompts, self._plan.most_rows // width
        )

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> list[list[Hypothesis]]:
        steps = generation.max_new_tokens
        if generation.num_beams > 1:
            return beam_search(
                self._read(inputs, generation.num_beams, steps), self._start, self._ends, generation
            )
        sampler = Sampler(seeds, generation, self._network.device) if generation.temperature else None
        decoder = self._read(inputs, generation.num_return_sequences, steps)
        return follow_best(decoder, self._start, self._ends, steps, sampler)

    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> list[list[float]]:
        steps = max(len(ids) for own in choices for ids in own)
        return score_choices(self._read(inputs, max(map(len, choices)), steps), self._start, choices)

    def _read(self, inputs: Sequence[Ids], width: int, steps: int) -> Decoder:
        network, plan = self._network, self._plan
        encode = encode_padded if plan.padded else encode_packed
        encoded = (encode(network, chunk) for chunk in chunks(inputs, plan.chunk_tokens))
        memory = (FoldedMemory if self._folds(width, steps) else ProjectedMemory)(network, encoded)
        static = plan.graph_steps is not None and steps >= plan.graph_steps
        return Decoder(network, memory, width, steps, static=static)

    def _folds(self, width: int, steps: int) -> bool:
        """Building keys and values takes as much arithmetic as `head_size` folded steps of one output."""
        network = self._network
        return width * steps <= network.head_size or width * network.heads <= self._plan.free_queries
