"""Backends for models that run in this process."""

import gc
import hashlib
import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import torch

from toolkit.backends.batching import BatchLimit, in_batches
from toolkit.backends.causal import engine as causal_engine
from toolkit.backends.causal import self_check as causal_check
from toolkit.backends.checkpoints import (
    ADAPTER_CONFIG,
    MODEL_CONFIG,
    checkpoint_folder,
    loading,
    weights_identity,
)
from toolkit.backends.decoding import Hypothesis, Ids, Runner
from toolkit.backends.devices import dtype_name, has_bfloat16
from toolkit.backends.generate import GenerateRunner
from toolkit.backends.interface import Candidate, Completion, Traits
from toolkit.backends.linear import bypass_bitsandbytes
from toolkit.backends.resuming import AFTER_ENGINE_ERROR, AFTER_ENGINE_MISMATCH
from toolkit.backends.sampling import SAMPLER_VERSION
from toolkit.backends.self_check import MismatchError
from toolkit.backends.t5 import engine
from toolkit.backends.t5 import self_check as t5_check
from toolkit.backends.tokens import Tokens, load_tokens
from toolkit.backends.weights import load_weights, refuse_if_too_large
from toolkit.core.console import say
from toolkit.core.errors import InputError, ToolkitError, first_line
from toolkit.core.hashing import digest
from toolkit.core.records import Prompt
from toolkit.core.thinking import answer_start
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import TransformersModel


class LocalBackend(ABC):
    """Text in and text out, around a runner that knows only token ids."""

    sampler_version = SAMPLER_VERSION

    def __init__(self, spec: TransformersModel, device: torch.device, dtype: torch.dtype) -> None:
        self._spec = spec
        self._device = device
        self._dtype = dtype
        self._runner: Runner | None = None
        self._fallback: str | None = None
        """The count that marks each row, if the engine failed its self-check."""
        self._limits: dict[tuple[int, int], BatchLimit] = defaultdict(BatchLimit)
        """By the number and the length of a prompt's outputs."""

    @cached_property
    @abstractmethod
    def tokens(self) -> Tokens: ...

    @abstractmethod
    def _start_runner(self) -> Runner: ...

    @abstractmethod
    def _content(self) -> dict[str, Any]:
        """What identifies the weights."""

    @property
    def block_size(self) -> int:
        return 256 if self._device.type == "cpu" else 4096

    @property
    def batch_invariant(self) -> bool:
        return self._dtype == torch.float32 and self._spec.quantization is None

    def identity(self) -> dict[str, Any]:
        spec = self._spec
        settings: dict[str, object] = {
            "quantization": spec.quantization,
            "chat": spec.chat,
            "template_arguments": spec.template_arguments or None,
            "input": spec.max_input_tokens,
        }
        if not self.batch_invariant:  # then rounding depends on how the work is done
            settings |= {"device": self._device.type, "engine": spec.engine, "batch_size": spec.batch_size}
            if spec.engine == "auto" or spec.quantization:  # 8-bit products are ours under `generate` too
                settings["engine_version"] = engine.VERSION
        if self._dtype == torch.bfloat16 and self._device.type == "cpu" and not has_bfloat16(self._device):
            settings["products"] = "float32"
        given = {name: value for name, value in settings.items() if value is not None}
        return {**self._content(), "dtype": dtype_name(self._dtype), **given}

    def traits(self) -> Traits | None:
        return self.tokens.traits()

    def input_limit(self, generation: Generation) -> int:
        return self.tokens.input_limit(generation.max_new_tokens, self._spec.max_input_tokens)

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return [len(ids) for ids in self.tokens.encode([self.tokens.render(prompt) for prompt in prompts])]

    def prepare(self, prompts: Sequence[Prompt], generation: Generation) -> None:
        self.tokens.refuse_unreadable([prompt.query for prompt in prompts])

    def load(self) -> None:
        self._loaded()

    def release(self) -> None:
        """Let go of the weights. They are loaded again if they are needed."""
        self._runner = self._fallback = None
        self._limits.clear()

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        texts, inputs = self._read(prompts, generation.max_new_tokens)
        runner = self._loaded().runner_for(generation)
        runner.expect(inputs)
        width = max(generation.num_beams, generation.num_return_sequences)
        for row, found, backoffs in in_batches(
            [len(ids) for ids in inputs],
            lambda length: (
                self._spec.batch_size or runner.batch_size(length, width, generation.max_new_tokens)
            ),
            lambda rows: runner.as_finished(
                [inputs[i] for i in rows], [prompts[i].seed for i in rows], generation
            ),
            self._limits[width, generation.max_new_tokens],
        ):
            candidates = [self._candidate(hypothesis, generation.stop) for hypothesis in found]
            written = {"output_tokens": sum(len(hypothesis.ids) for hypothesis in found)}
            yield Completion(row, texts[row], candidates, self._counts(inputs[row], backoffs) | written)

    def rank(self, prompts: Sequence[Prompt], choices: Sequence[Sequence[str]]) -> Iterator[Completion]:
        endings = {choice: self.tokens.encode_endings(choice) for choice in set(chain.from_iterable(choices))}
        answers = [[ids for choice in own for ids in endings[choice]] for own in choices]
        lead = self.tokens.before_answer
        lead_ids = self.tokens.encode([lead])[0] if lead else []
        width = max(map(len, answers), default=1)
        steps = max((len(ids) for own in answers for ids in own), default=1)
        texts, inputs = self._read(prompts, len(lead_ids) + steps)
        inputs = [ids + lead_ids for ids in inputs]
        runner = self._loaded()
        runner.expect(inputs)
        for row, scores, backoffs in in_batches(
            [len(ids) for ids in inputs],
            lambda length: self._spec.batch_size or runner.batch_size(length, width, steps),
            lambda rows: enumerate(runner.likelihoods([inputs[i] for i in rows], [answers[i] for i in rows])),
            self._limits[width, steps],
        ):
            parts = torch.tensor(scores, dtype=torch.float64).split([len(endings[c]) for c in choices[row]])
            sums = [part.logsumexp(0).item() for part in parts]
            ranked = sorted(zip(choices[row], sums, strict=True), key=lambda pair: -pair[1])
            candidates = [Candidate(choice, score) for choice, score in ranked]
            yield Completion(row, texts[row] + lead, candidates, self._counts(inputs[row], backoffs))

    def _loaded(self) -> Runner:
        if self._runner is None:
            self._runner = self._start_runner()
        return self._runner

    def _read(self, prompts: Sequence[Prompt], new_tokens: int) -> tuple[list[str], list[Ids]]:
        texts = [self.tokens.render(prompt) for prompt in prompts]
        inputs = self.tokens.encode(texts)
        limit = self.tokens.input_limit(new_tokens, self._spec.max_input_tokens)
        for text, ids in zip(texts, inputs, strict=True):
            if not 0 < len(ids) <= limit:
                raise InputError(
                    f"A prompt has {len(ids):,} tokens, and {self.tokens.name} reads from 1 to {limit:,}. "
                    f"It starts: {text[:60]!r}"
                )
        return texts, inputs

    def _candidate(self, hypothesis: Hypothesis, stops: Sequence[str]) -> Candidate:
        text = self.tokens.decode(hypothesis.ids)
        if hypothesis.ended and answer_start(text) is None:
            # It ended its turn, so it answered without the thinking that its template offered.
            text = text.removeprefix(self.tokens.open_thinking)
        return Candidate(text, hypothesis.score, capped=not hypothesis.ended).before(stops)

    def _counts(self, ids: Ids, backoffs: int) -> dict[str, int]:
        events = {"unknown_tokens": self.tokens.count_unknown(ids), "memory_backoffs": backoffs}
        if self._fallback:
            events[self._fallback] = 1
        return {"prompt_tokens": len(ids)} | {name: count for name, count in events.items() if count}


class CheckpointBackend(LocalBackend):
    """The model that a spec names."""

    def __init__(self, spec: TransformersModel, device: torch.device, dtype: torch.dtype) -> None:
        if spec.parameters:
            refuse_if_too_large(spec, spec.parameters, device, dtype)
        super().__init__(spec, device, dtype)

    @cached_property
    def tokens(self) -> Tokens:
        return load_tokens(self._spec)

    def traits(self) -> Traits | None:
        """T5 is told from its file, so that a finished run opens without importing transformers."""
        folder = checkpoint_folder(self._spec.weights, self._spec.revision, weights=False)
        with loading(self._spec.weights):
            config = json.loads((folder / MODEL_CONFIG).read_bytes())
            return None if config.get("is_encoder_decoder") else super().traits()

    def _content(self) -> dict[str, Any]:
        spec = self._spec
        content: dict[str, Any] = {"weights": weights_identity(spec.weights, spec.revision)}
        if spec.adapter:
            content["adapter"] = weights_identity(spec.adapter, spec.adapter_revision, ADAPTER_CONFIG)
            # 0.1.0 applied some adapters from elsewhere wrongly, so its runs of those must not be reused.
            if not Path(spec.adapter, "training.json").is_file():
                content["adapter_loader"] = 2
        return content

    def _start_runner(self) -> Runner:
        try:
            return self._start_engine()
        except ToolkitError:
            raise
        except MismatchError as error:
            self._fallback, cause = AFTER_ENGINE_MISMATCH, str(error)
        except Exception as error:  # a new library or an odd card can raise anything, and memory can run out
            self._fallback, cause = AFTER_ENGINE_ERROR, f"{type(error).__name__}: {first_line(error)}"
        say(f"The engine failed its self-check, so `generate` runs instead: {cause}", "yellow")
        # An engine rearranges the weights, so they are loaded anew.
        gc.collect()
        torch.cuda.empty_cache()
        return GenerateRunner(self._load_model(), self.tokens)

    def _start_engine(self) -> Runner:
        model = self._load_model()
        if self._spec.engine == "auto" and engine.supports(model):
            return t5_check.start_checked(model, self.tokens.ends, self.tokens.decode)
        if self._spec.engine == "auto" and causal_engine.supports(model):
            return causal_check.start_checked(model, self.tokens)
        return GenerateRunner(model, self.tokens)

    def _load_model(self) -> Any:
        model = load_weights(self._spec, self._device, self._dtype)
        bypass_bitsandbytes(model)
        return model


class InMemoryBackend(LocalBackend):
    """A user's transformers or peft model. It runs as it is, through `generate`, and is left unchanged."""

    def __init__(self, model: Any, tokenizer: Any, *, name: str, chat: bool | None) -> None:
        int8 = getattr(model, "is_loaded_in_8bit", False)
        spec = TransformersModel(name=name, weights=name, chat=chat, quantization="int8" if int8 else None)
        super().__init__(spec, model.device, model.dtype)
        self._model = model
        self._tokenizer = tokenizer

    @cached_property
    def tokens(self) -> Tokens:
        return Tokens(self._tokenizer, self._model.config, name=self._spec.name, chat=self._spec.chat)

    def _content(self) -> dict[str, Any]:
        hasher = hashlib.sha256()
        for name, tensor in self._model.state_dict().items():
            hasher.update(name.encode())
            hasher.update(tensor.detach().cpu().contiguous().view(-1).view(torch.uint8).numpy().data)
        # Which adapters are on, and how strongly, is not among the tensors.
        adapters = [
            [part.scaling, list(part.active_adapters), part.disable_adapters]
            for part in self._model.modules()
            if hasattr(part, "lora_A")
        ]
        return {
            "weights": digest([hasher.hexdigest(), adapters, self._model.config.to_json_string()]),
            "tokenizer": digest([self._tokenizer.get_vocab(), self._tokenizer.chat_template]),
        }

    def _start_runner(self) -> Runner:
        return GenerateRunner(self._model, self.tokens)
