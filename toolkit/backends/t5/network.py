"""A T5 model's weights, arranged for inference."""

from collections.abc import Iterator
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.backends.linear import ACTIVATIONS, Linear, from_modules, matrix_reader


class Norm:
    def __init__(self, module: Any) -> None:
        self._weight = module.weight
        self._epsilon = module.variance_epsilon

    def __call__(self, hidden: Tensor) -> Tensor:
        return functional.rms_norm(hidden, self._weight.shape, self._weight, self._epsilon)


class SelfAttention:
    def __init__(self, layer: Any, dtype: torch.dtype, fuse: bool) -> None:
        attention = layer.SelfAttention
        self.norm = Norm(layer.layer_norm)
        self.query_key_value = from_modules(attention.q, attention.k, attention.v, dtype=dtype, fuse=fuse)
        self.output = from_modules(attention.o, dtype=dtype)


class CrossAttention:
    def __init__(self, layer: Any, dtype: torch.dtype) -> None:
        attention = layer.EncDecAttention
        self.norm = Norm(layer.layer_norm)
        self.query = from_modules(attention.q, dtype=dtype)
        self.output = from_modules(attention.o, dtype=dtype)
        self.key_matrix = matrix_reader(attention.k, dtype)
        self.value_matrix = matrix_reader(attention.v, dtype)
        self._builders = [partial(from_modules, part, dtype=dtype) for part in (attention.k, attention.v)]

    @cached_property
    def key_and_value(self) -> list[Linear]:
        """Built on first use: on some CPUs they are copies, which folded attention does not need."""
        return [build() for build in self._builders]


class FeedForward:
    def __init__(self, layer: Any, dtype: torch.dtype, config: Any) -> None:
        dense = layer.DenseReluDense
        self._norm = Norm(layer.layer_norm)
        self._activation = ACTIVATIONS[config.dense_act_fn]
        self._first = from_modules(dense.wi_0 if config.is_gated_act else dense.wi, dtype=dtype)
        self._gated = from_modules(dense.wi_1, dtype=dtype) if config.is_gated_act else None
        self._output = from_modules(dense.wo, dtype=dtype)

    def __call__(self, hidden: Tensor) -> Tensor:
        normed = self._norm(hidden)
        inner = self._first.activated(normed, self._activation)
        return self._output.plus(self._gated.times(normed, inner) if self._gated else inner, hidden)


class PositionBias:
    def __init__(self, stack: Any) -> None:
        attention = stack.block[0].layer[0].SelfAttention
        # All distances beyond this share one bias, so one short row holds every value.
        self._reach: int = attention.relative_attention_max_distance
        self._by_offset: Tensor = attention.compute_bias(
            1, 2 * self._reach + 1, past_seen_tokens=self._reach
        )[0, :, 0]

    def between(self, queries: Tensor, keys: Tensor) -> Tensor:
        """[heads, queries, keys], from their positions."""
        offsets = (keys - queries[:, None]).clamp(-self._reach, self._reach) + self._reach
        return self._by_offset.index_select(1, offsets.flatten()).unflatten(1, offsets.shape)


class Network:
    """It takes the transformers model apart, block by block, so that the weights are never held twice."""

    def __init__(self, model: Any, *, fuse: bool) -> None:
        """With `fuse`, the query, key and value weights of each layer are copied into one matrix."""
        config, encoder, decoder, dtype = model.config, model.encoder, model.decoder, model.dtype
        model.requires_grad_(False)
        self.device: torch.device = model.device
        self.dtype: torch.dtype = dtype
        self.heads: int = config.num_heads
        self.head_size: int = config.d_kv
        self.model_size: int = config.d_model
        self.feed_forward_size: int = config.d_ff
        self.vocabulary: int = config.vocab_size

        self.encoder_embedding: Tensor = encoder.embed_tokens.weight
        self.encoder_bias = PositionBias(encoder)
        self.encoder_norm = Norm(encoder.final_layer_norm)
        self.encoder = [
            (SelfAttention(own, dtype, fuse), FeedForward(dense, dtype, config))
            for own, dense in _take_blocks(encoder)
        ]

        self.decoder_embedding: Tensor = decoder.embed_tokens.weight
        self.decoder_bias = PositionBias(decoder)
        self._decoder_norm = Norm(decoder.final_layer_norm)
        self.decoder = [
            (SelfAttention(own, dtype, fuse), CrossAttention(cross, dtype), FeedForward(dense, dtype, config))
            for own, cross, dense in _take_blocks(decoder)
        ]

        self._head = from_modules(model.lm_head, dtype=dtype)
        self._scales_output = config.model_type == "t5" and config.scale_decoder_outputs

    def logits(self, hidden: Tensor) -> Tensor:
        normed = self._decoder_norm(hidden)
        return self._head(normed * self.model_size**-0.5 if self._scales_output else normed)


def _take_blocks(stack: Any) -> Iterator[Any]:
    while stack.block:
        yield stack.block.pop(0).layer
