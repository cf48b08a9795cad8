"""The decoder, one token at a time."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.backends.decoding import upload
from toolkit.backends.t5.memory import Memory, attention
from toolkit.backends.t5.network import Network
from toolkit.backends.t5.workspace import Workspace


class Decoder:
    """Writes `width` outputs for each prompt: its beams, samples or choices.

    A prompt's outputs share one cache, with a slot for each step and output. Beams are never copied when they
    branch: each only notes which slots hold its ancestors, and the others are masked.

    A step changes tensors in place and no Python value, so that it can be replayed as a graph.
    """

    def __init__(
        self, network: Network, memory: Memory, workspace: Workspace, start: int, width: int, steps: int
    ) -> None:
        self._network, self._memory = network, memory
        self.workspace, self.width, self.steps = workspace, width, steps
        prompts, slots = len(memory), steps * width
        self.position = workspace.zeros((1,), torch.long)
        """How many steps are complete."""
        self._tokens = workspace.empty((prompts, width), torch.long).fill_(start)
        self._ancestors = workspace.zeros((prompts, width, slots), torch.bool)
        shape = (2, prompts, network.heads, slots, network.head_size)
        self._caches = [workspace.empty(shape, network.dtype) for _ in network.decoder]

    def __len__(self) -> int:
        """How many prompts are in the batch."""
        return len(self._tokens)

    def logits(self, visible_steps: int) -> Tensor:
        """[prompts, width, vocabulary]. It reads the cache of `visible_steps`, which include this one."""
        network, visible = self._network, visible_steps * self.width
        shape = (*self._tokens.shape, network.heads, network.head_size)
        slots = torch.arange(visible, device=network.device)
        new_slots = self.position * self.width + slots[: self.width]
        ancestors = self._ancestors[:, :, :visible].logical_or_(slots == new_slots[:, None])
        by_position = network.decoder_bias.between(self.position, slots // self.width)
        bias = by_position.masked_fill(~ancestors[:, None], -torch.inf)

        hidden = functional.embedding(self._tokens.flatten(), network.decoder_embedding)
        for layer, (own, cross, feed_forward) in enumerate(network.decoder):
            projected = own.query_key_value(own.norm(hidden)).view(*shape[:2], 3, *shape[2:])
            projected = projected.permute(2, 0, 3, 1, 4)
            keys, values = self._caches[layer].index_copy_(3, new_slots, projected[1:])[:, :, :, :visible]
            attended = attention(projected[0], keys, values, bias).transpose(1, 2)
            hidden = own.output.plus(attended.reshape(len(hidden), -1), hidden)

            attended = self._memory.attend(layer, cross.query(cross.norm(hidden)).view(shape))
            hidden = feed_forward(cross.output.plus(attended.reshape(len(hidden), -1), hidden))
        return network.logits(hidden).unflatten(0, shape[:2])

    def advance(self, tokens: Tensor, parents: Tensor | None = None) -> None:
        """Complete the step. Each of `tokens` [prompts, width] continues its parent, by default itself."""
        self._tokens.copy_(tokens)
        if parents is not None:
            self._ancestors.copy_(self._ancestors.take_along_dim(parents[..., None], 1))
        self.position.add_(1)

    def keep(self, rows: Sequence[int], steps: int) -> None:
        """After `steps` steps, move these prompts, which are in order, to the front. Drop the others."""
        index, used = upload(torch.tensor(rows), self._network.device), steps * self.width
        self._memory.keep(rows)
        self._tokens, self._ancestors = (
            tensor[: len(rows)].copy_(tensor.index_select(0, index))
            for tensor in (self._tokens, self._ancestors)
        )
        for layer, cache in enumerate(self._caches):
            cache[:, : len(rows), :, :used] = cache[:, :, :, :used].index_select(1, index)
            self._caches[layer] = cache[:, : len(rows)]
