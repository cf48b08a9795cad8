"""A T5 model's weights, arranged for inference."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.backends.t5.linear import ACTIVATIONS, Linear, linear


class Norm:
    def __init__(self, module: Any) -> None:
        self._weight = module.weight
        self._epsilon = module.variance_epsilon

    def __call__(self, hidden: Tensor) -> Tensor:
        return functional.rms_norm(hidden, self._weight.shape, self._weight, self._epsilon)


class SelfAttention:
    def __init__(self, layer: Any) -> None:
        attention = layer.SelfAttention
        self.norm = Norm(layer.layer_norm)
        self.query_key_value = linear(attention.q.weight, attention.k.weight, attention.v.weight)
        self.output = linear(attention.o.weight)


class CrossAttention:
    def __init__(self, layer: Any) -> None:
        attention = layer.EncDecAttention
        self.norm = Norm(layer.layer_norm)
        self.query = linear(attention.q.weight)
        self.output = linear(attention.o.weight)
        both = torch.cat([attention.k.weight, attention.v.weight])
        self.head_weights = both.unflatten(0, (2, attention.n_heads, -1))
        """Keys and values: [2, heads, head size, model size]."""

    @cached_property
    def key_value(self) -> Linear:
        return linear(self.head_weights.flatten(0, 2))


class FeedForward:
    def __init__(self, layer: Any, config: Any) -> None:
        dense = layer.DenseReluDense
        self._norm = Norm(layer.layer_norm)
        self._activation = ACTIVATIONS[config.dense_act_fn]
        self._first = linear(dense.wi_0.weight if config.is_gated_act else dense.wi.weight)
        self._gated = linear(dense.wi_1.weight) if config.is_gated_act else None
        self._output = linear(dense.wo.weight)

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

    def __init__(self, model: Any) -> None:
        config, encoder, decoder = model.config, model.encoder, model.decoder
        model.requires_grad_(False)
        self.device: torch.device = model.device
        self.dtype: torch.dtype = model.dtype
        self.heads: int = config.num_heads
        self.head_size: int = config.d_kv
        self.model_size: int = config.d_model
        self.vocabulary: int = config.vocab_size

        self.encoder_embedding: Tensor = encoder.embed_tokens.weight
        self.encoder_bias = PositionBias(encoder)
        self.encoder_norm = Norm(encoder.final_layer_norm)
        self.encoder = [
            (SelfAttention(own), FeedForward(dense, config)) for own, dense in _take_blocks(encoder)
        ]

        self.decoder_embedding: Tensor = decoder.embed_tokens.weight
        self.decoder_bias = PositionBias(decoder)
        self._decoder_norm = Norm(decoder.final_layer_norm)
        self.decoder = [
            (SelfAttention(own), CrossAttention(cross), FeedForward(dense, config))
            for own, cross, dense in _take_blocks(decoder)
        ]

        self._head = linear(model.lm_head.weight)
        self._scales_output = config.model_type == "t5" and config.scale_decoder_outputs

    def logits(self, hidden: Tensor) -> Tensor:
        normed = self._decoder_norm(hidden)
        return self._head(normed * self.model_size**-0.5 if self._scales_output else normed)


def _take_blocks(stack: Any) -> Iterator[Any]:
    while stack.block:
        yield stack.block.pop(0).layer
