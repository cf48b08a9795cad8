"""The encoder: without padding for the CPU, and in padded blocks for a GPU."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence

from toolkit.backends.decoding import Ids, concatenate, pad
from toolkit.backends.linear import grouped_product, has_avx512, has_onednn
from toolkit.backends.t5.network import Network

_ALIGNMENT = 8
_MASKED = -1e9
"""Finite, because the attention kernel multiplies it."""


class Encoded(NamedTuple):
    """Some prompts of similar length."""

    states: Tensor
    """[prompts, length, model size]"""
    mask: Tensor
    """[prompts, length, 1]: 0 at a token, minus infinity at padding."""


def encode_packed(network: Network, inputs: Sequence[Ids]) -> Encoded:
    """The prompts pass the linear layers as one row of tokens, and attention one by one."""
    lengths = [len(ids) for ids in inputs]
    positions = torch.arange(max(lengths), device=network.device)
    bias = network.encoder_bias.between(positions, positions)
    attend_one = _fastest_attention(bias)

    def attend(projected: Tensor) -> Tensor:
        return torch.cat(
            [attend_one(own, bias[:, : len(own), : len(own)]) for own in projected.split(lengths)]
        )

    ids = concatenate(inputs).to(network.device)
    states = pad_sequence(list(_layers(network, ids, attend).split(lengths)), batch_first=True)
    return Encoded(states, _mask(positions < ids.new_tensor(lengths)[:, None], network.dtype))


def encode_padded(network: Network, inputs: Sequence[Ids]) -> Encoded:
    """All prompts share one position bias, of heads × length².

    Adding each prompt's mask to it would take that much memory for every prompt. Instead, queries and keys
    get one more feature, whose product is the mask: 1 in a query, and 0 or `_MASKED` in a key.
    """
    ids, real = pad(inputs, 0, network.device)
    extra = (0, -ids.shape[1] % _ALIGNMENT)
    ids, mask = functional.pad(ids, extra), _mask(functional.pad(real, extra), network.dtype)
    positions = torch.arange(ids.shape[1], device=network.device)
    bias = network.encoder_bias.between(positions, positions)[None]
    mask_feature = torch.stack([torch.ones_like(mask), mask.clamp_min(_MASKED)], 2)
    size = network.head_size

    def attend(projected: Tensor) -> Tensor:
        projected = projected.unflatten(0, ids.shape)
        widened = functional.pad(projected[:, :, :2], (0, _ALIGNMENT - size % _ALIGNMENT))
        widened[..., size] = mask_feature
        queries, keys = widened.permute(2, 0, 3, 1, 4)
        values = projected[:, :, 2].transpose(1, 2)
        attended = functional.scaled_dot_product_attention(queries, keys, values, bias, scale=1.0)
        return attended.transpose(1, 2).flatten(0, 1)

    return Encoded(_layers(network, ids.flatten(), attend).unflatten(0, ids.shape), mask)


def _layers(network: Network, ids: Tensor, attend: Callable[[Tensor], Tensor]) -> Tensor:
    """`attend` takes [tokens, 3, heads, head size] to [tokens, heads, head size]."""
    hidden = functional.embedding(ids, network.encoder_embedding)
    for attention, feed_forward in network.encoder:
        projected = attention.query_key_value(attention.norm(hidden)).unflatten(1, (3, network.heads, -1))
        hidden = feed_forward(attention.output.plus(attend(projected).flatten(1), hidden))
    return network.encoder_norm(hidden)


def _fastest_attention(bias: Tensor) -> Callable[[Tensor, Tensor], Tensor]:
    if bias.dtype != torch.float32:
        return _attend_by_products
    return _attend_by_convolution if has_onednn(bias) and has_avx512() else _attend_fused


def _attend_fused(projected: Tensor, bias: Tensor) -> Tensor:
    queries, keys, values = projected[None].permute(2, 0, 3, 1, 4)
    attended = functional.scaled_dot_product_attention(queries, keys, values, bias[None], scale=1.0)
    return attended[0].transpose(0, 1)


def _attend_by_products(projected: Tensor, bias: Tensor) -> Tensor:
    queries, keys, values = projected.permute(1, 2, 0, 3).contiguous()
    return (torch.baddbmm(bias, queries, keys.mT).softmax(-1) @ values).transpose(0, 1)


def _attend_by_convolution(projected: Tensor, bias: Tensor) -> Tensor:
    queries, keys, values = projected.unbind(1)
    scores = grouped_product(queries, keys.transpose(0, 1)).add_(bias.transpose(0, 1))
    return grouped_product(scores.softmax(-1), values.permute(1, 2, 0))


def _mask(real: Tensor, dtype: torch.dtype) -> Tensor:
    return torch.zeros_like(real, dtype=dtype).masked_fill_(~real, -torch.inf)[..., None]
