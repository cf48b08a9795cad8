"""Computing the prompts' common prefix once, each prompt once, and nothing for a finished output."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice, zip_longest
from typing import Any

import torch
from torch import Tensor

from toolkit.backends.causal.attention import IMPLEMENTATION, UNUSED, Pass, Segment, register
from toolkit.backends.causal.drafts import LONGEST_DRAFT, draft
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
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.linear import speed_up_linear_layers
from toolkit.backends.sampling import draw, sample_keys
from toolkit.backends.tokens import Tokens
from toolkit.specs.generation import Generation

_LONGEST_PROMPT = 8192
"""Past this, the mask of a prompt is too large, and `generate` needs none."""
_PREFILL_TOKENS = {"cpu": 1024, "cuda": 16384}
_MOST_SEQUENCES = {"cpu": 256, "cuda": 1024}
"""Each batch ends with many steps for its few longest outputs, so fewer batches are faster."""
_CPU_CACHED_TOKENS = 49152
"""A CPU gains nothing from larger batches, whose prompts differ more in length."""
_FREE_TOKENS = {"cpu": 64, "cuda": 256}
"""Up to here, a step's time goes mostly on reading weights and starting operators. Drafts fill the room."""
_MOST_DRAFTING = 128
"""With more outputs, looking for their drafts would hold up each step."""
_LONG_OUTPUT = 64
"""A shorter output with a long draft may only be copying a demonstration's wording, and is in no loop."""


@dataclass
class _Output:
    """One of a prompt's outputs, while it is written."""

    prompt: int
    key: int
    """Seeds its draws."""
    ids: Ids = field(default_factory=list)
    draft: Ids = field(default_factory=list)
    is_finished: bool = False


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
        return self._decode(inputs, keys.tolist(), generation)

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
        self, inputs: Sequence[Ids], keys: Sequence[int], generation: Generation
    ) -> Iterator[tuple[int, list[Hypothesis]]]:
        width, steps = generation.num_return_sequences, generation.max_new_tokens
        shared, logits = self._read(inputs)
        logits = logits.repeat_interleave(width, 0)
        outputs = [_Output(number // width, key) for number, key in enumerate(keys)]
        own = Segment.empty(len(outputs), steps - 1, self._device)
        # `cached` are the outputs that have a place in the caches, and `running` those that go on.
        cached = running = outputs
        while True:
            chosen = iter(self._choose(logits, running, generation))
            for output in running:
                self._extend(output, list(islice(chosen, len(output.draft) + 1)), generation)
            unfinished = {output.prompt for output in running}
            running = [output for output in running if not output.is_finished]
            for prompt in sorted(unfinished - {output.prompt for output in running}):
                samples = outputs[prompt * width : (prompt + 1) * width]
                yield prompt, [until_end(output.ids, self.plain.ends) for output in samples]
            if not running:
                return
            self._draft(inputs, running, steps)
            cached = _drop_finished(cached, width, shared[-1], own)
            logits = self._step(inputs, cached, shared, own)

    def _draft(self, inputs: Sequence[Ids], outputs: Sequence[_Output], steps: int) -> None:
        """Drafts fill a step's free room, and pass it if a third of the outputs are caught in a loop.

        Those drafts are nearly always right, and each of their tokens saves reading a long cache again.
        """
        if len(outputs) > _MOST_DRAFTING:
            return
        for output in outputs:
            output.draft = draft(inputs[output.prompt] + output.ids, steps - len(output.ids) - 1)
        looping = sum(len(each.draft) == LONGEST_DRAFT and len(each.ids) >= _LONG_OUTPUT for each in outputs)
        if 3 * looping < len(outputs):
            room = max(0, _FREE_TOKENS[self._device.type] // len(outputs) - 1)
            for output in outputs:
                del output.draft[room:]

    def _step(
        self, inputs: Sequence[Ids], outputs: Sequence[_Output], shared: Sequence[Segment], own: Segment
    ) -> Tensor:
        """The logits after each unfinished output's last token, and after each token of its draft."""
        fed = [[] if output.is_finished else output.ids[-1:] + output.draft for output in outputs]
        slots = [len(output.ids) - 1 for output in outputs]
        starts = [len(inputs[output.prompt]) + slot for output, slot in zip(outputs, slots, strict=True)]
        positions = self._positions(starts, [len(ids) for ids in fed])
        first_slots = upload(torch.tensor(slots), self._device)
        return self._run(
            Pass(shared, own, positions, self._windows, first_slots=first_slots), self._joined(fed)
        )

    def _choose(self, logits: Tensor, outputs: Sequence[_Output], generation: Generation) -> Ids:
        require_finite(logits.amax(-1))
        if not generation.temperature:
            return logits.argmax(-1).tolist()
        draws = [
            (each.key, len(each.ids) + ahead) for each in outputs for ahead in range(len(each.draft) + 1)
        ]
        keys, steps = upload(torch.tensor(draws), self._device).T
        return draw(logits, keys, steps[:, None], generation.temperature, generation.top_p).tolist()

    def _extend(self, output: _Output, chosen: Ids, generation: Generation) -> None:
        """Each token was chosen after the draft's earlier ones, so it counts only if those were right."""
        for token, guess in zip_longest(chosen, output.draft):
            output.ids.append(token)
            output.is_finished = len(output.ids) == generation.max_new_tokens or self._has_ended(
                output.ids, generation.stop
            )
            if output.is_finished or token != guess:
                return

    def _has_ended(self, ids: Ids, stops: Sequence[str]) -> bool:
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
            with quiet_libraries(), fast_kernels(self._device, self._model.dtype):
                return forward.run(self._model, tokens, wanted)
        finally:
            config._attn_implementation = usual


def _common_prefix(rows: Sequence[Ids], leaving: int = 1) -> Ids:
    """Each row keeps a token of its own, after which its first logits are taken."""
    shared = os.path.commonprefix(list(rows))  # noqa: RUF071 (these are not paths)
    return list(shared[: min(map(len, rows), default=0) - leaving])


def _drop_finished(cached: list[_Output], width: int, prompts: Segment, own: Segment) -> list[_Output]:
    """A finished output costs only attention, so prompts leave the caches once a quarter of them can."""
    wanted = {output.prompt for output in cached if not output.is_finished}
    if len(wanted) * width > len(cached) * 3 / 4:
        return cached
    places = [place for place, output in enumerate(cached) if output.prompt in wanted]
    kept = upload(torch.tensor(places), own.positions.device)
    own.keep(kept)
    prompts.keep(kept[::width] // width)
    return [cached[place] for place in places]
