"""Computing the prompts' common prefix once, each prompt once, and nothing for a finished output."""

import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from toolkit.backends.causal.attention import IMPLEMENTATION, UNUSED, Pass, Segment, register
from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.decoding import (
    Hypothesis,
    Ids,
    Runner,
    chunks,
    concatenate,
    has_stop,
    require_finite,
    until_end,
    upload,
)
from toolkit.backends.devices import total_memory
from toolkit.backends.generate import GenerateRunner
from toolkit.backends.linear import speed_up_linear_layers
from toolkit.backends.sampling import draw, sample_keys
from toolkit.backends.tokens import Tokens
from toolkit.backends.widening import widened_products
from toolkit.specs.generation import Generation

_LONGEST_PROMPT = 8192
"""Past this, the mask of a prompt is too large, and `generate` needs none."""
_PREFILL_TOKENS = {"cpu": 1024, "cuda": 16384}
_MOST_SEQUENCES = {"cpu": 128, "cuda": 1024}
_CPU_CACHED_TOKENS = 49152
"""A CPU gains nothing from larger batches, whose prompts differ more in length."""


def supports(model: Any) -> bool:
    """Whether all that the model does across tokens goes through attention, under a mask that we can make."""
    config = model.config.get_text_config(decoder=True)
    return (
        not model.config.is_encoder_decoder
        and type(model).__module__.startswith("transformers.models.")
        and model.device.type in _PREFILL_TOKENS
        and model.is_backend_compatible()
        and set(getattr(config, "layer_types", None) or ()) <= {"full_attention", "sliding_attention"}
        # These rotate by the length of the longest sequence, so a cached prefix could go out of date.
        and not any(kind in str(getattr(config, "rope_parameters", "")) for kind in ("dynamic", "longrope"))
    )


class CausalRunner(Runner):
    """Beam search and very long prompts go through `generate`."""

    def __init__(self, model: Any, tokens: Tokens) -> None:
        self._model, self._tokens, self._device = model, tokens, model.device
        self.plain = GenerateRunner(model, tokens)
        config = model.config.get_text_config(decoder=True)
        window, kinds = getattr(config, "sliding_window", None), getattr(config, "layer_types", None)
        kinds = kinds or ["sliding_attention"] * config.num_hidden_layers
        self._windows = [window if kind == "sliding_attention" else None for kind in kinds]
        heads = config.num_attention_heads
        head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
        key_heads = getattr(config, "num_key_value_heads", None) or heads
        self._token_bytes = 2 * len(kinds) * key_heads * head_size * model.dtype.itemsize
        self._logit_bytes = 16 * config.vocab_size
        self._budget = (total_memory(model.device) - model.get_memory_footprint()) // 3
        self._prefix_ids: Ids = []
        self._prefix: Segment | None = None
        register()
        speed_up_linear_layers(model)

    def expect(self, inputs: Sequence[Ids]) -> None:
        common = _common_prefix(inputs)
        still_common = _common_prefix([self._prefix_ids, common], leaving=0)
        # The cached prefix serves until a longer one would save more tokens than it costs.
        if len(common) < (len(common) - len(still_common)) * len(inputs) and len(common) <= _LONGEST_PROMPT:
            self._prefix_ids, self._prefix = common, None
        else:
            self._prefix_ids = still_common

    def batch_size(self, length: int, width: int, steps: int) -> int:
        if length > _LONGEST_PROMPT:
            return self.plain.batch_size(length, width, steps)
        own = max(1, length - len(self._prefix_ids))
        fitting = self._budget // ((own + width * steps) * self._token_bytes + width * self._logit_bytes)
        if self._device.type == "cpu":
            fitting = min(fitting, _CPU_CACHED_TOKENS // own)
        return min(fitting, _MOST_SEQUENCES[self._device.type] // width)

    def runner_for(self, generation: Generation) -> Runner:
        return self.plain if generation.num_beams > 1 else self

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> list[list[Hypothesis]]:
        return [
            found
            for _, found in sorted(self.as_finished(inputs, seeds, generation), key=lambda pair: pair[0])
        ]

    def as_finished(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> Iterable[tuple[int, list[Hypothesis]]]:
        if len(inputs[0]) > _LONGEST_PROMPT:
            return self.plain.as_finished(inputs, seeds, generation)
        keys = sample_keys(seeds, generation.num_return_sequences).flatten()
        return self._decode(inputs, upload(keys, self._device), generation)

    @torch.inference_mode()
    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> list[list[float]]:
        if len(inputs[0]) > _LONGEST_PROMPT:
            return self.plain.likelihoods(inputs, choices)
        width = max(map(len, choices))
        # A prompt's choices run beside each other in one pass, all after the same cached prompt.
        filled = [ids for own in choices for ids in [*own, *[own[0]] * (width - len(own))]]
        shared, logits = self._read(inputs)
        firsts = upload(torch.tensor([ids[0] for ids in filled]), self._device).view(-1, width)
        sums = logits.float().log_softmax(-1).gather(1, firsts).flatten()
        if longest := max(map(len, filled)) - 1:
            starts = [len(ids) for ids in inputs for _ in range(width)]
            positions = self._positions(starts, [len(ids) - 1 for ids in filled])
            step = Pass(shared, Segment.empty(len(filled), longest, self._device), positions, self._windows)
            logits = self._run(step, self._joined([ids[:-1] for ids in filled]))
            following = self._joined([ids[1:] for ids in filled])
            chosen = logits.gather(1, following[:, None])[:, 0].float() - logits.float().logsumexp(-1)
            sums += (
                sums.new_zeros(positions.numel())
                .index_copy_(0, step.real, chosen)
                .view(positions.shape)
                .sum(1)
            )
        require_finite(sums)
        return [row[: len(own)] for row, own in zip(sums.view(-1, width).tolist(), choices, strict=True)]

    @torch.inference_mode()
    def _decode(
        self, inputs: Sequence[Ids], keys: Tensor, generation: Generation
    ) -> Iterator[tuple[int, list[Hypothesis]]]:
        width, steps = generation.num_return_sequences, generation.max_new_tokens
        shared, logits = self._read(inputs)
        logits = logits.repeat_interleave(width, 0)
        written: list[Ids] = [[] for _ in keys]
        own = Segment.empty(len(written), steps - 1, self._device)
        # `cached` are the sequences that have a place in the caches, and `running` those that go on.
        cached = running = list(range(len(written)))
        for step in range(steps):
            require_finite(logits.amax(-1))
            if generation.temperature:
                tokens = draw(logits, keys[running], step, generation.temperature, generation.top_p)
            else:
                tokens = logits.argmax(-1)
            for sequence, token in zip(running, tokens.tolist(), strict=True):
                written[sequence].append(token)
            unfinished = {sequence // width for sequence in running}
            running = [
                each
                for each in running
                if step + 1 < steps and not self._is_finished(written[each], generation.stop)
            ]
            for prompt in sorted(unfinished - {sequence // width for sequence in running}):
                yield (
                    prompt,
                    [
                        until_end(ids, self.plain.ends)
                        for ids in written[prompt * width : (prompt + 1) * width]
                    ],
                )
            if not running:
                return
            cached = _drop_finished(cached, running, width, shared[-1], own)
            going = set(running)
            positions = [[len(inputs[each // width]) + step if each in going else UNUSED] for each in cached]
            forward = Pass(shared, own, upload(torch.tensor(positions), self._device), self._windows)
            logits = self._run(forward, self._joined([written[each][-1:] for each in running]))

    def _is_finished(self, ids: Ids, stops: Sequence[str]) -> bool:
        """The whole output is decoded only if its last tokens hold a stop string."""
        if ids[-1] in self.plain.ends:
            return True
        if not stops:
            return False
        tail = self._tokens.tokenizer.decode(
            ids[-2 - max(len(stop.encode()) for stop in stops) :], skip_special_tokens=True
        )
        return any(stop in tail for stop in stops) and has_stop(self._tokens.decode, stops, ids)

    def _read(self, inputs: Sequence[Ids]) -> tuple[list[Segment], Tensor]:
        """The caches of the prefix, if any, and of the prompts, and the logits after each prompt."""
        start = len(self._prefix_ids)
        if any(len(ids) <= start or ids[:start] != self._prefix_ids for ids in inputs):
            self._prefix_ids, start = [], 0
        if start and self._prefix is None:
            self._prefix = self._prefill([], [self._prefix_ids], 0)[0]
        shared = []
        if start and self._prefix:
            self._prefix.used = start
            shared.append(self._prefix)
        prompts, logits = self._prefill(shared, [ids[start:] for ids in inputs], start)
        return [*shared, prompts], logits

    def _prefill(self, shared: Sequence[Segment], rows: Sequence[Ids], start: int) -> tuple[Segment, Tensor]:
        segment, logits, done = Segment.empty(len(rows), len(rows[0]), self._device), [], 0
        for chunk in chunks(rows, _PREFILL_TOKENS[self._device.type]):
            lengths = [len(ids) for ids in chunk]
            positions = self._positions([start] * len(chunk), lengths)
            last = upload(torch.tensor(lengths).cumsum(0) - 1, self._device)
            forward = Pass(shared, segment, positions, self._windows, slice(done, done := done + len(chunk)))
            logits.append(self._run(forward, self._joined(chunk), last))
        return segment, torch.cat(logits)

    def _positions(self, starts: Sequence[int], lengths: Sequence[int]) -> Tensor:
        offsets = torch.arange(max(lengths))
        real = offsets < torch.tensor(lengths)[:, None]
        return upload(torch.where(real, torch.tensor(starts)[:, None] + offsets, UNUSED), self._device)

    def _joined(self, rows: Sequence[Ids]) -> Tensor:
        return upload(concatenate(rows), self._device)

    def _run(self, forward: Pass, tokens: Tensor, wanted: Tensor | None = None) -> Tensor:
        config = self._model.config.get_text_config(decoder=True)
        usual, config._attn_implementation = config._attn_implementation, IMPLEMENTATION
        try:
            with quiet_libraries(), widened_products(self._device, self._model.dtype):
                return forward.run(self._model, tokens, wanted)
        finally:
            config._attn_implementation = usual


def _common_prefix(rows: Sequence[Ids], leaving: int = 1) -> Ids:
    """Each row keeps a token of its own, after which its first logits are taken."""
    shared = os.path.commonprefix(list(rows))  # noqa: RUF071 (these are not paths)
    return list(shared[: min(map(len, rows), default=0) - leaving])


def _drop_finished(
    cached: list[int], running: list[int], width: int, prompts: Segment, own: Segment
) -> list[int]:
    """A finished sequence costs only attention, so prompts leave the caches once a quarter of them can."""
    wanted = {sequence // width for sequence in running}
    if len(wanted) * width > len(cached) * 3 / 4:
        return cached
    places = [place for place, sequence in enumerate(cached) if sequence // width in wanted]
    kept = upload(torch.tensor(places), own.positions.device)
    own.keep(kept)
    prompts.keep(kept[::width] // width)
    return [cached[place] for place in places]
