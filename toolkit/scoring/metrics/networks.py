"""The BERT-like networks behind BERTScore, MoverScore and BLEURT. Always float32: the scores need it."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from transformers import AutoModel, AutoModelForSequenceClassification

from toolkit.backends.batching import in_batches
from toolkit.backends.checkpoints import load_network
from toolkit.backends.decoding import pad
from toolkit.backends.devices import choose_device
from toolkit.backends.linear import has_onednn, linear
from toolkit.backends.tokenizer_files import load_tokenizer
from toolkit.core.console import progress
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.specs.local_models import TransformersModel

Vectors = NDArray[np.float32]

MAX_TOKENS = 512
_CPU_BATCH_TOKENS = 768
_GPU_BATCH_TOKENS = 16_384


class _FastLinear(torch.nn.Module):
    """The T5 engine's product, up to twice as fast as `F.linear` on a CPU, and a bias."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._product, self._bias = linear(layer.weight), layer.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        product = self._product(rows)
        return product if self._bias is None else product.add_(self._bias)


class _Network:
    """The weights load on first use."""

    _loader: Any

    def __init__(self, name: str, checkpoint: TransformersModel, runtime: Runtime, **options: Any) -> None:
        self._name, self._checkpoint, self._options = name, checkpoint, options
        self._device = choose_device(runtime.device)
        # A leading space would lower BERTScore by six or seven points.
        self.tokenizer = load_tokenizer(checkpoint, add_prefix_space=False)

    @cached_property
    def _model(self) -> Any:
        is_pooled = self._loader is not AutoModel  # token vectors do not pass through the pooler
        model = load_network(self._loader, self._checkpoint, is_pooled, dtype=torch.float32, **self._options)
        model = model.requires_grad_(False).to(self._device)
        if has_onednn(next(model.parameters())):
            for name in [name for name, module in model.named_modules() if type(module) is torch.nn.Linear]:
                model.set_submodule(name, _FastLinear(model.get_submodule(name)))
        return model

    def _run(
        self, columns: dict[str, Sequence[list[int]]], read: Callable[[Any], torch.Tensor]
    ) -> list[Vectors]:
        lengths = [len(ids) for ids in columns["input_ids"]]
        if not lengths:
            return []
        model, budget = self._model, _CPU_BATCH_TOKENS if self._device.type == "cpu" else _GPU_BATCH_TOKENS

        def compute(batch: list[int]) -> list[Vectors]:
            tensors = {}
            for name, rows in columns.items():
                filler = (self.tokenizer.pad_token_id or 0) if name == "input_ids" else 0
                tensors[name], tensors["attention_mask"] = pad(
                    [rows[row] for row in batch], filler, self._device
                )
            return list(read(model(**tensors)).cpu().numpy())

        results = {}
        with progress(self._name, len(lengths)) as advance:
            for row, result, _ in in_batches(
                lengths, lambda longest: budget // longest, lambda rows: enumerate(compute(rows))
            ):
                results[row] = result
                advance(1)
        return [results[row] for row in range(len(lengths))]


class TokenEncoder(_Network):
    _loader = AutoModel

    def tokenize(self, texts: Sequence[str]) -> list[tuple[int, ...]]:
        """With the start and end tokens."""
        encoded = self.tokenizer(list(texts), truncation=True, max_length=MAX_TOKENS)
        return [tuple(ids) for ids in encoded["input_ids"]]

    def refuse_unreadable(self, references: Sequence[str]) -> None:
        """Unknown tokens all match one another, so unrelated texts would pass for the same."""
        for text, ids in zip(references, self.tokenize(references), strict=True):
            if 2 * ids.count(self.tokenizer.unk_token_id) > len(ids) - 2 > 0:
                raise InputError(
                    f"{self._checkpoint.weights} cannot read the reference {text!r:.60}: most of its tokens "
                    "are unknown. Name a model of its language as the metric's `model`."
                )

    def encode(self, texts: Sequence[tuple[int, ...]]) -> dict[tuple[int, ...], Vectors]:
        """A unit vector for each token of each distinct text."""
        distinct = list(dict.fromkeys(texts))
        vectors = self._run(
            {"input_ids": [list(ids) for ids in distinct]},
            lambda output: torch.nn.functional.normalize(output.last_hidden_state, dim=-1),
        )
        return {ids: padded[: len(ids)] for ids, padded in zip(distinct, vectors, strict=True)}


class PairRater(_Network):
    _loader = AutoModelForSequenceClassification

    def rate(self, pairs: Sequence[tuple[str, str]]) -> list[float]:
        """The network's one logit for each reference and candidate."""
        if (outputs := self._model.config.num_labels) != 1:
            raise InputError(
                f"{self._checkpoint.weights} does not fit {self._name}: it has {outputs} outputs, not 1."
            )
        references, candidates = map(list, zip(*pairs, strict=True))
        encoded = self.tokenizer(
            references, candidates, truncation=True, max_length=MAX_TOKENS, return_token_type_ids=True
        )
        columns = {name: encoded[name] for name in ("input_ids", "token_type_ids")}
        return [float(logits[0]) for logits in self._run(columns, lambda output: output.logits)]
