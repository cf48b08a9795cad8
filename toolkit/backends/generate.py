"""Any seq2seq or causal transformers model, through its `generate` method."""

import inspect
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.decoding import (
    Hypothesis,
    Ids,
    Runner,
    end_tokens,
    has_stop,
    pad,
    require_finite,
    until_end,
)
from toolkit.backends.devices import total_memory
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.sampling import draw, sample_keys
from toolkit.backends.tokens import Tokens
from toolkit.specs.generation import Generation

_CPU_BATCH_TOKENS = 6144
"""Larger batches fall out of the CPU's caches and run no faster."""
_MOST_PROMPTS = 256


class GenerateRunner(Runner):
    def __init__(self, model: Any, tokens: Tokens) -> None:
        self._model = model
        self._tokens = tokens
        # A peft model hands its calls to the transformers model inside, whose settings count.
        self._inner = model.get_base_model() if hasattr(model, "get_base_model") else model
        self.ends = end_tokens(self._inner.generation_config.eos_token_id, tokens.ends)
        self._padding = self.ends[0] if self.ends else 0
        self._spare_memory = total_memory(model.device) - model.get_memory_footprint()

    def batch_size(self, length: int, width: int, steps: int) -> int:
        config = self._model.config.get_text_config(decoder=True)
        layers = getattr(config, "num_hidden_layers", 32)
        heads = getattr(config, "num_attention_heads", 32)
        cache = (
            2 * layers * getattr(config, "hidden_size", 4096) * (length + steps) * self._model.dtype.itemsize
        )
        logits = 4 * config.vocab_size * (steps + 4 if width > 1 else 4)
        fitting = self._spare_memory // 3 // (width * (cache + logits) + 8 * heads * length**2)
        if self._model.device.type == "cpu":
            fitting = min(fitting, _CPU_BATCH_TOKENS // length)
        return min(fitting, _MOST_PROMPTS)

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> list[list[Hypothesis]]:
        wanted, beams = generation.num_return_sequences, generation.num_beams
        keys = sample_keys(seeds, wanted).flatten().to(self._model.device) if generation.temperature else None
        if keys is not None:
            inputs = [ids for ids in inputs for _ in range(wanted)]
        ids, mask = pad(inputs, self._padding, self._model.device, left=self._tokens.causal)
        start = ids.shape[1] if self._tokens.causal else 1

        def process(sequences: Tensor, logits: Tensor) -> Tensor:
            require_finite(logits.amax(-1))
            if keys is None:
                return logits
            drawn = draw(logits, keys, sequences.shape[1] - start, generation.temperature, generation.top_p)
            return torch.full_like(logits, -torch.inf).scatter_(1, drawn[:, None], 0)

        def has_stopped(sequences: Tensor, *_: object, **__: object) -> Tensor:
            written = sequences[:, start:].tolist()
            stopped = [has_stop(self._tokens.decode, generation.stop, ids) for ids in written]
            return torch.tensor(stopped, device=sequences.device)

        with self._evaluating(self._settings(generation)):
            output = self._model.generate(
                input_ids=ids,
                attention_mask=mask.long(),
                generation_config=self._inner.generation_config,
                logits_processor=[process],
                stopping_criteria=[has_stopped] if generation.stop else [],
            )
        written = output.sequences[:, start:].tolist()
        scores = output.sequences_scores.tolist() if beams > 1 else [None] * len(written)
        found = [until_end(row, self.ends, score) for row, score in zip(written, scores, strict=True)]
        return [found[first : first + wanted] for first in range(0, len(found), wanted)]

    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> list[list[float]]:
        owners = [row for row, own in enumerate(choices) for _ in own]
        answers = [choice for own in choices for choice in own]
        targets, real = pad(answers, self._padding, self._model.device, left=self._tokens.causal)
        with self._evaluating(self._inner.generation_config):
            if self._tokens.causal:
                joined = [inputs[row] + answer for row, answer in zip(owners, answers, strict=True)]
                logits = self._last_logits(joined, targets.shape[1] + 1)[:, :-1]
            else:
                ids, mask = pad(inputs, self._padding, self._model.device)
                encoded = self._model.get_encoder()(input_ids=ids, attention_mask=mask.long())[0]
                logits = self._model(
                    encoder_outputs=(encoded[owners],), attention_mask=mask[owners].long(), labels=targets
                ).logits
        chosen = logits.float().log_softmax(-1).gather(-1, targets[..., None])[..., 0]
        sums = chosen.masked_fill(~real, 0).sum(-1)
        require_finite(sums)
        return [part.tolist() for part in sums.split([len(own) for own in choices])]

    def _last_logits(self, rows: Sequence[Ids], count: int) -> Tensor:
        ids, mask = pad(rows, self._padding, self._model.device, left=True)
        optional = {"position_ids": (mask.cumsum(-1) - 1).clamp_min(0), "logits_to_keep": count}
        accepted = inspect.signature(self._inner.forward).parameters
        extras = {name: value for name, value in optional.items() if name in accepted}
        output = self._model(input_ids=ids, attention_mask=mask.long(), use_cache=False, **extras)
        return output.logits[:, -count:]

    def _settings(self, generation: Generation) -> Any:
        """Of the checkpoint's own settings only the special tokens remain: no penalty, no sampling."""
        from transformers import GenerationConfig

        own = self._inner.generation_config
        beam_search = {
            "num_beams": generation.num_beams,
            "num_return_sequences": generation.num_return_sequences,
            "length_penalty": generation.length_penalty,
            "output_scores": True,
        }
        return GenerationConfig(
            max_new_tokens=generation.max_new_tokens,
            bos_token_id=own.bos_token_id,
            decoder_start_token_id=own.decoder_start_token_id,
            forced_bos_token_id=own.forced_bos_token_id,
            eos_token_id=self.ends or None,
            pad_token_id=self._padding,
            use_cache=True,
            return_dict_in_generate=True,
            **(beam_search if generation.num_beams > 1 else {}),
        )

    @contextmanager
    def _evaluating(self, settings: Any) -> Iterator[None]:
        """`generate` fills gaps from the model's settings, so they are swapped. It may be a user's model."""
        own = self._inner.generation_config
        training = [part for part in self._model.modules() if part.training]
        self._inner.generation_config = settings
        self._model.eval()
        try:
            with quiet_libraries(), fast_kernels(self._model.device, self._model.dtype):
                yield
        finally:
            self._inner.generation_config = own
            for part in training:
                part.training = True
