"""The engine's entry point: how many prompts to take together, and which way to compute each part."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor

from toolkit.backends.decoding import Decode, Hypothesis, Ids, Runner, chunks, end_tokens, has_stop
from toolkit.backends.devices import total_memory
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.linear import ACTIVATIONS, has_only_plain_lora
from toolkit.backends.t5.decoder import Decoder
from toolkit.backends.t5.encoder import encode_packed, encode_padded
from toolkit.backends.t5.memory import FoldedMemory, ProjectedMemory
from toolkit.backends.t5.network import Network
from toolkit.backends.t5.profiles import PROFILES, DeviceProfile
from toolkit.backends.t5.search import BeamSearch, GivenChoices, TokenByToken
from toolkit.backends.t5.workspace import GraphWorkspace, Workspace
from toolkit.specs.generation import Generation

VERSION = 2
"""Part of the identity of a bfloat16 or 8-bit run. Raise it when the engine comes to round differently."""


def supports(model: Any) -> bool:
    return (
        type(model).__module__.startswith(("transformers.models.t5.", "transformers.models.mt5."))
        and model.config.dense_act_fn in ACTIVATIONS
        and model.device.type in PROFILES
        and model.generation_config.decoder_start_token_id is not None
        and model.generation_config.forced_bos_token_id is None
        and (not getattr(model, "is_quantized", False) or getattr(model, "is_loaded_in_8bit", False))
        and has_only_plain_lora(model)
    )


class T5Runner(Runner):
    """It takes over the model's weights: the model cannot be used afterwards. Stop strings need `decode`."""

    def __init__(
        self,
        model: Any,
        end_token: int | Ids | None,
        decode: Decode | None = None,
        profile: DeviceProfile | None = None,
    ) -> None:
        self._profile = profile = profile or PROFILES[model.device.type]
        self._start: int = model.generation_config.decoder_start_token_id
        self._ends = end_tokens(model.generation_config.eos_token_id, end_token)
        self._decode = decode
        device, weights = model.device, model.get_memory_footprint()
        spare = max(0, total_memory(device) - weights)
        self._budget = int(spare * profile.memory_share)
        # Fusing copies up to a third of the weights. A GPU's allocator may be unable to reuse the originals'
        # memory, since transformers loads them all into one block.
        self._network = Network(model, fuse=weights <= spare // 2)
        self._workspace = GraphWorkspace(device, self._budget // 2) if profile.graphs else Workspace(device)

    def batch_size(self, length: int, width: int, steps: int) -> int:
        network, profile = self._network, self._profile
        length, slots = profile.padded_length(length), profile.padded_length(steps) * width
        scores = 3 * network.heads * (network.model_size + length + slots) * network.dtype.itemsize
        # A step's temporary tensors exist twice with graphs: in their pool and outside it.
        working = width * (scores + 12 * network.vocabulary) * (2 if profile.graphs else 1)
        fitting = self._budget // (self._state_bytes(length, width, steps) + working)
        return profile.unpadded(
            min(fitting, profile.most_prompts, profile.most_rows // width, profile.most_tokens // length)
        )

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> list[list[Hypothesis]]:
        if generation.stop and self._decode is None:
            raise ValueError("Stop strings need a runner that was given `decode`.")
        stops = partial(has_stop, self._decode or str, generation.stop)
        search = BeamSearch if generation.num_beams > 1 else TokenByToken
        width = max(generation.num_beams, generation.num_return_sequences)
        with self._reading(inputs, width, generation.max_new_tokens) as decoder:
            return search(decoder, seeds, generation, self._ends, stops).outputs(self._profile)

    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> list[list[float]]:
        steps = max(len(ids) for own in choices for ids in own)
        with self._reading(inputs, max(map(len, choices)), steps) as decoder:
            return GivenChoices(decoder, choices).scores(self._profile)

    def first_logits(self, ids: Ids) -> Tensor:
        """Those of the first token that is written after this prompt, on the CPU."""
        with self._reading([ids], 1, 1) as decoder:
            return decoder.logits(1)[0, 0].cpu()

    @contextmanager
    def _reading(self, inputs: Sequence[Ids], width: int, steps: int) -> Iterator[Decoder]:
        network, profile, workspace = self._network, self._profile, self._workspace
        prompts, length = profile.padded(len(inputs)), profile.padded_length(max(map(len, inputs)))
        memory = (FoldedMemory if self._folds(width, steps) else ProjectedMemory)(network)
        parts = chunks(inputs, self._encoder_tokens())
        # Beside the prompts' state: the length penalties, and the alignment of each tensor.
        size = prompts * self._state_bytes(length, width, steps) + 4 * steps + 2**16
        with torch.inference_mode(), workspace.batch(size), fast_kernels(network.device, network.dtype):
            if profile.graphs:
                encoded = (encode_padded(network, part) for part in parts)
                memory.store_padded(encoded, workspace, prompts, length)
            else:
                memory.store(encode_packed(network, part) for part in parts)
            yield Decoder(network, memory, workspace, self._start, width, profile.padded_length(steps))

    def _state_bytes(self, length: int, width: int, steps: int) -> int:
        """At least what one prompt keeps from step to step: its memory, its cache and its outputs."""
        network, slots = self._network, self._profile.padded_length(steps) * width
        keys_and_values = 2 * len(network.decoder) * network.heads * network.head_size
        memory = length * (1 + (network.model_size if self._folds(width, steps) else keys_and_values))
        return (memory + slots * keys_and_values) * network.dtype.itemsize + slots * (width + 16) + 64 * width

    def _encoder_tokens(self) -> int:
        network = self._network
        features = 2 * network.feed_forward_size + 3 * network.model_size
        features += 9 * network.heads * network.head_size
        return min(self._profile.encoder_tokens, self._budget // 3 // (features * network.dtype.itemsize))

    def _folds(self, width: int, steps: int) -> bool:
        """Building keys and values takes as much arithmetic as `head_size` folded steps of one output."""
        network = self._network
        return width * steps <= network.head_size or width * network.heads <= self._profile.folded_queries
