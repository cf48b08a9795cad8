"""Drawing tokens for all rows at once, with the same draws on every device and in every batch.

The noise is a hash of the sample's key, the step and the token, so there is no generator with a state.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.core.hashing import digest

SAMPLER_VERSION = 2
"""Part of a sampled run's identity. Raise it when a seed comes to give other draws."""

_BLOCK = 256
# The constants of SplitMix64, as signed integers.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))
_BITS = 23
"""With more, a uniform number could round to 1 in float32."""


def sample_keys(seeds: Sequence[int], samples: int) -> Tensor:
    """[prompts, samples], on the CPU."""
    return torch.tensor([[int(digest([seed, n])[:15], 16) for n in range(samples)] for seed in seeds])


def draw(logits: Tensor, keys: Tensor, step: Tensor | int, temperature: float, top_p: float = 1) -> Tensor:
    """A token for each key, from logits of shape [*keys.shape, vocabulary].

    The Gumbel-max trick picks a block of the vocabulary and then a token in it. That is an exact draw, and
    needs noise for a few hundred values instead of for every token.
    """
    scaled = (logits.float() - logits.amax(-1, keepdim=True)).div_(min(max(temperature, 1e-20), 1e20))
    if top_p < 1:
        scaled.masked_fill_(scaled < _least_in_nucleus(scaled, top_p), -torch.inf)
    blocks = functional.pad(scaled, (0, -scaled.shape[-1] % _BLOCK), value=-torch.inf)
    blocks = blocks.unflatten(-1, (-1, _BLOCK))
    count = _BLOCK + blocks.shape[-2]
    counters = torch.arange(1, count + 1, device=logits.device) + step * count
    noise = uniform(keys[..., None], counters).log_().neg_().log_().neg_()
    block = (blocks.logsumexp(-1) + noise[..., _BLOCK:]).argmax(-1)
    inside = blocks.take_along_dim(block[..., None, None], -2)[..., 0, :]
    # Logits that are not finite must still give a real token: they are reported only later.
    return (block * _BLOCK + (inside + noise[..., :_BLOCK]).argmax(-1)).clamp_max_(logits.shape[-1] - 1)


def _least_in_nucleus(logits: Tensor, top_p: float) -> Tensor:
    """The lowest logit among the likeliest tokens that hold `top_p`. Tokens that tie with it stay too."""
    ranked = logits.sort(descending=True).values
    last = (ranked.softmax(-1).cumsum(-1) < top_p).sum(-1, keepdim=True)
    return ranked.gather(-1, last.clamp_max_(logits.shape[-1] - 1))


def uniform(keys: Tensor, counters: Tensor) -> Tensor:
    """The `counters`-th outputs of SplitMix64 from the seeds `keys`, as numbers strictly between 0 and 1."""
    state = keys + counters * _INCREMENT
    for shift, multiplier in _ROUNDS:
        state = (state ^ _high_bits(state, 64 - shift)) * multiplier
    return (_high_bits(state, _BITS).float() + 0.5) / 2**_BITS


def _high_bits(values: Tensor, count: int) -> Tensor:
    return (values >> (64 - count)) & (2**count - 1)
