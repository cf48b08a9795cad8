"""Attention over keys and values that are stored once, however many sequences share them.

It plugs into transformers' attention interface, so the model's own class does everything else. The model sees
one row of real tokens, and so spends nothing on padding.
"""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

IMPLEMENTATION = "toolkit_shared"
UNUSED = 2**30
"""The position of padding. It lies after every query, which therefore cannot see it."""
_CPU_QUERIES = 64
"""A CPU's kernel computes masked scores too. Blocks of this many queries leave out the keys after them."""


@dataclass
class Segment:
    """Cached tokens: the common prefix, the rest of each prompt, or what each sequence has written.

    With G groups here and S sequences in a pass, each group is shared by S / G consecutive sequences.
    """

    positions: Tensor
    """[groups, slots]"""
    used: int = 0
    layers: list[tuple[Tensor, Tensor]] = field(default_factory=list)
    """Keys and values, each [groups, key heads, slots, size]."""

    @classmethod
    def empty(cls, groups: int, slots: int, device: torch.device) -> "Segment":
        return cls(torch.full((groups, slots), UNUSED, device=device))

    def keep(self, groups: Tensor) -> None:
        """Forget the other groups, in place: a second copy of the cache might not fit."""
        self.positions = self.positions[groups]
        for pair in self.layers:
            for cache in pair:
                cache[: len(groups), :, : self.used] = cache[groups, :, : self.used]
        self.layers = [(keys[: len(groups)], values[: len(groups)]) for keys, values in self.layers]


class Pass:
    """One run of the model on new tokens, which see the `shared` segments and go into their `own`."""

    def __init__(
        self,
        shared: Sequence[Segment],
        own: Segment,
        positions: Tensor,
        windows: Sequence[int | None],
        prompts: slice | None = None,
        first_slots: Tensor | None = None,
    ) -> None:
        """`positions` is [sequences, new tokens].

        With `prompts`, the tokens fill these groups of `own`. With `first_slots`, each sequence writes from
        that slot on. A rejected draft that stays behind is hidden, as its position is after every query's.
        """
        self._shared, self._own, self._positions, self._windows = shared, own, positions, windows
        self._is_prefill = prompts is not None
        self._groups = prompts or slice(0, None)
        sequences, offsets = (positions != UNUSED).nonzero(as_tuple=True)
        self.real = sequences * positions.shape[1] + offsets
        self._written_groups = sequences + self._groups.start
        self._written_slots = offsets if first_slots is None else offsets + first_slots[sequences]
        own.positions[self._written_groups, self._written_slots] = positions[sequences, offsets]
        self._end = int(self._written_slots.max()) + 1
        self._new_slots = slice(own.used, self._end)
        own.used = max(own.used, self._end)
        self._masks: dict[int | None, Tensor] = {}
        self._layer = 0

    def run(self, model: Any, tokens: Tensor, wanted: Tensor | None = None) -> Tensor:
        """The logits after each of the real `tokens`, or after the `wanted` ones among them."""
        reset = _current.set(self)
        try:
            return model(
                input_ids=tokens[None],
                position_ids=self._positions.flatten()[self.real][None],
                logits_to_keep=0 if wanted is None else wanted,
                use_cache=False,
            ).logits[0]
        finally:
            _current.reset(reset)

    def attend(
        self, queries: Tensor, keys: Tensor, values: Tensor, scale: float, cap: float | None
    ) -> Tensor:
        """Takes [1, heads, real tokens, size], and gives [1, real tokens, heads, size]."""
        layer, self._layer = self._layer, self._layer + 1
        caches = [
            (segment.layers[layer][0][:, :, : segment.used], segment.layers[layer][1][:, :, : segment.used])
            for segment in self._shared
        ]
        caches.append(self._store(layer, keys, values))
        # Heads that share their keys are treated as further queries of one head.
        grouped = self._padded(queries).unflatten(1, (keys.shape[1], -1))
        mask = self._mask(self._windows[layer], queries.dtype)
        if self._is_prefill and cap is None:
            attended = _attend_fused(grouped, caches, mask, scale)
        else:
            attended = _attend_by_segment(grouped * scale, caches, mask, cap)
        by_token = attended.flatten(1, 2).transpose(1, 2).flatten(0, 1)
        return (by_token if len(by_token) == len(self.real) else by_token[self.real])[None]

    def _padded(self, states: Tensor) -> Tensor:
        """[sequences, heads, new tokens, size]"""
        by_token = states[0].transpose(0, 1)
        if len(by_token) < self._positions.numel():
            padded = by_token.new_zeros(self._positions.numel(), *by_token.shape[1:])
            by_token = padded.index_copy_(0, self.real, by_token)
        return by_token.unflatten(0, self._positions.shape).transpose(1, 2)

    def _store(self, layer: int, *states: Tensor) -> tuple[Tensor, Tensor]:
        own = self._own
        if layer == len(own.layers):
            groups, slots = own.positions.shape
            keys, values = (new.new_empty(groups, new.shape[1], slots, new.shape[3]) for new in states)
            own.layers.append((keys, values))
        for cache, new in zip(own.layers[layer], states, strict=True):
            # Shorter sequences leave slots unwritten, and a mask does not hide a stray NaN.
            cache[:, :, self._new_slots].zero_()
            cache[self._written_groups, :, self._written_slots] = new[0].transpose(0, 1)
        keys, values = (cache[self._groups, :, : self._end] for cache in own.layers[layer])
        return keys, values

    def _mask(self, window: int | None, dtype: torch.dtype) -> Tensor:
        """[sequences, 1, 1, new tokens, cached tokens], to add to the scores."""
        if window not in self._masks:
            count = len(self._positions)
            cached = [segment.positions[:, : segment.used] for segment in self._shared]
            cached.append(self._own.positions[self._groups, : self._end])
            keys = torch.cat([each.repeat_interleave(count // len(each), 0) for each in cached], 1)
            distance = self._positions[:, :, None] - keys[:, None]
            hidden = (distance < 0) | (distance >= (window or UNUSED))
            # Not minus infinity: a padding query may see nothing, and must not become NaN.
            mask = torch.zeros_like(hidden, dtype=dtype).masked_fill_(hidden, torch.finfo(dtype).min / 2)
            self._masks[window] = mask[:, None, None]
        return self._masks[window]


def _attend_fused(queries: Tensor, caches: list[tuple[Tensor, Tensor]], mask: Tensor, scale: float) -> Tensor:
    """For many queries, it pays to copy the prefix beside each prompt and call the fused kernel."""
    keys, values = (
        torch.cat([cache.expand(len(queries), -1, -1, -1) for cache in parts], 2)
        for parts in zip(*caches, strict=True)
    )
    blocks, length = [], queries.shape[3]
    for start in range(0, length, size := _CPU_QUERIES if queries.is_cpu else length):
        block = queries[:, :, :, start : start + size]
        seen = keys.shape[2] - length + start + block.shape[3]
        # The first prompt is the longest, and padding follows the real tokens, so its mask serves all.
        shared_mask = (
            mask[0, 0, :, start : start + size, :seen].expand(queries.shape[2], -1, -1).flatten(0, 1)
        )
        attended = functional.scaled_dot_product_attention(
            block.flatten(2, 3), keys[:, :, :seen], values[:, :, :seen], shared_mask, scale=scale
        )
        blocks.append(attended.unflatten(2, block.shape[2:4]))
    return torch.cat(blocks, 3)


def _attend_by_segment(
    queries: Tensor, caches: list[tuple[Tensor, Tensor]], mask: Tensor, cap: float | None
) -> Tensor:
    """For a few queries, each segment is read where it lies. One softmax joins their scores."""
    scores = torch.cat([_shared_product(queries, keys.mT) for keys, _ in caches], -1)
    if cap is not None:
        scores = (scores / cap).tanh_().mul_(cap)
    weights = scores.add_(mask).softmax(-1, dtype=torch.float32).to(queries.dtype)
    parts = zip(weights.split([keys.shape[2] for keys, _ in caches], -1), caches, strict=True)
    first, *others = (_shared_product(part, values) for part, (_, values) in parts)
    return sum(others, first)


def _shared_product(rows: Tensor, matrices: Tensor) -> Tensor:
    """[sequences, key heads, a, b, k] by [groups, key heads, k, n], without a copy for each sequence."""
    by_group = rows.unflatten(0, (len(matrices), -1)).transpose(1, 2)
    product = by_group.flatten(2, 4) @ matrices
    return product.unflatten(2, by_group.shape[2:5]).transpose(1, 2).flatten(0, 1)


_current: ContextVar[Pass] = ContextVar("pass")


def _attention(
    module: Any, queries: Tensor, keys: Tensor, values: Tensor, attention_mask: Any, **options: Any
) -> tuple[Tensor, None]:
    if attention_mask is not None or any(
        options.get(name) is not None for name in ("s_aux", "position_bias")
    ):
        raise NotImplementedError("its attention has a mask, a bias or sinks of its own")
    scale = options.get("scaling") or queries.shape[-1] ** -0.5
    return _current.get().attend(queries, keys, values, scale, options.get("softcap")), None


def register() -> None:
    from transformers import AttentionInterface

    AttentionInterface.register(IMPLEMENTATION, _attention)
