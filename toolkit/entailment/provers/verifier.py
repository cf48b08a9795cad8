"""The verifier: an encoder with one logit, for whether premises entail a conclusion."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from transformers import AutoModelForSequenceClassification

from toolkit.backends.batching import BatchLimit, in_batches
from toolkit.backends.checkpoints import load_network, pretrained, weights_identity
from toolkit.backends.decoding import require_finite
from toolkit.backends.devices import choose_device, choose_dtype, dtype_name
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.opening import release_with_backends
from toolkit.backends.tokenizer_files import load_tokenizer
from toolkit.backends.weights import load_config
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.entailment.provers.specs import Verifier
from toolkit.entailment.provers.verifier_examples import Entailment
from toolkit.specs.local_models import TransformersModel

_CPU_TOKENS, _ACCELERATOR_TOKENS = 2048, 32768


class StepEncoder:
    """A verifier's checkpoint and tokenizer. Training and search share it."""

    def __init__(self, spec: Verifier) -> None:
        self.checkpoint = TransformersModel(weights=spec.weights, revision=spec.revision)
        self._max_tokens = spec.max_tokens

    @cached_property
    def tokenizer(self) -> Any:
        return load_tokenizer(self.checkpoint)

    def load(self, **options: Any) -> Any:
        """To be trained, so its head may be new."""
        return pretrained(AutoModelForSequenceClassification, self.checkpoint, **options)

    def logits(self, network: Any, steps: Sequence[Entailment]) -> Tensor:
        premises, conclusions = map(list, zip(*(step.text_pair() for step in steps), strict=True))
        inputs = self.tokenizer(
            premises,
            conclusions,
            padding=True,
            truncation=True,
            max_length=self._max_tokens,
            return_tensors="pt",
        )
        return network(**inputs.to(network.device)).logits[:, 0].float()

    def length(self, step: Entailment) -> int:
        """About how many tokens it has: enough to sort and size batches by."""
        return min(self._max_tokens, sum(map(len, step.text_pair())) // 4 + 3)


class StepVerifier:
    """Gives each step's probability of being valid."""

    def __init__(self, spec: Verifier, runtime: Runtime) -> None:
        self._spec = spec
        self._encoder = StepEncoder(spec)
        self._device = choose_device(runtime.device)
        self._dtype = choose_dtype(runtime.dtype, self._device)
        self._network: Any = None
        self._limit = BatchLimit()
        release_with_backends(self)

    @property
    def batch_invariant(self) -> bool:
        return self._dtype == torch.float32

    def identity(self) -> dict[str, Any]:
        weights = weights_identity(self._spec.weights, self._spec.revision)
        return {"weights": weights, "dtype": dtype_name(self._dtype), "max_tokens": self._spec.max_tokens}

    def load(self) -> None:
        if self._network is not None:
            return
        checkpoint = self._encoder.checkpoint
        if load_config(checkpoint).num_labels != 1:
            raise InputError(f"{self._spec.weights} is not a trained verifier: a classifier with one logit.")
        self._network = load_network(
            AutoModelForSequenceClassification, checkpoint, dtype=self._dtype, device_map={"": self._device}
        )

    def release(self) -> None:
        self._network = None

    def __call__(self, steps: Sequence[Entailment]) -> list[float]:
        self.load()
        tokens = _CPU_TOKENS if self._device.type == "cpu" else _ACCELERATOR_TOKENS

        def verdicts(rows: list[int]) -> list[float]:
            with fast_kernels(self._device, self._dtype):
                logits = self._encoder.logits(self._network, [steps[row] for row in rows])
            require_finite(logits)
            return logits.sigmoid().tolist()

        lengths = [self._encoder.length(step) for step in steps]
        batches = in_batches(
            lengths, lambda most: tokens // most, lambda rows: enumerate(verdicts(rows)), self._limit
        )
        found = {row: value for row, value, _ in batches}
        return [found[row] for row in range(len(steps))]
