"""The decoder, one token at a time."""

import torch
from torch import Tensor
from torch.nn import functional

from toolkit.backends.t5.graphs import Replay
from toolkit.backends.t5.memory import Memory, attention
from toolkit.backends.t5.network import Network

_FIRST_GRAPH_STEPS = 32


class Decoder:
    """Writes `width` outputs for each prompt: its beams, samples or choices.

    A prompt's outputs share one cache, with a slot for each step and output. Beams are never copied when they
    branch: each only notes which slots hold its ancestors, and the others are masked.

    If `static`, steps keep their shapes and are replayed as a graph, which is recorded anew only when prompts
    are dropped or the outputs have doubled in length.
    """

    def __init__(self, network: Network, memory: Memory, width: int, steps: int, *, static: bool) -> None:
        self._network = network
        self._memory = memory
        self._replay = Replay(network.device) if static else None
        self._used = 0
        self._visible = _FIRST_GRAPH_STEPS * width
        self.width = width
        device, prompts, slots = network.device, len(memory), steps * width
        self.prompts = torch.arange(prompts, device=device)
        """The positions in the batch of those that are still here."""

        self._slot_steps = torch.arange(slots, device=device) // width
        self._new_slots = torch.arange(width, device=device)
        self._own_slot = torch.eye(width, dtype=torch.bool, device=device)
        self._tokens = torch.zeros(prompts, width, dtype=torch.long, device=device)
        self._ancestors = torch.zeros(prompts, width, slots, dtype=torch.bool, device=device)
        # A static step reads the unused slots too, and masking does not hide a stray NaN.
        allocate = torch.zeros if static else torch.empty
        shape = (2, prompts, network.heads, slots, network.head_size)
        self._caches = [allocate(shape, dtype=network.dtype, device=device) for _ in network.decoder]

    def step(self, tokens: Tensor, parents: Tensor | None = None) -> Tensor:
        """The logits after `tokens` [prompts, width]. Each continues its parent, by default itself."""
        self._tokens.copy_(tokens)
        if parents is not None:
            self._ancestors.copy_(self._ancestors.take_along_dim(parents[..., None], 1))
        self._ancestors[:, :, self._used : self._used + self.width] = self._own_slot
        self._used += self.width
        if self._replay is None:
            self._visible = self._used
        elif self._used > self._visible:
            self._visible *= 2
            self._replay = Replay(tokens.device)
        logits = self._replay(self._forward) if self._replay else self._forward()
        self._new_slots += self.width
        return logits

    def drop(self, done: Tensor) -> Tensor | slice:
        """Drops the finished prompts, once they are enough to repay the copying. Gives the rows left."""
        wanted = ~done.cpu()
        if len(wanted) - int(wanted.sum()) < len(wanted) * (1 / 2 if self._replay else 1 / 16):
            return slice(None)
        rows = wanted.nonzero()[:, 0].to(done.device)
        self._memory.keep(wanted)
        self.prompts = self.prompts[rows]
        self._tokens, self._ancestors = self._tokens[rows], self._ancestors[rows]
        for layer, cache in enumerate(self._caches):
            cache[:, : len(rows), :, : self._used] = cache[:, rows, :, : self._used]
            self._caches[layer] = cache[:, : len(rows)]
        if self._replay:
            self._replay = Replay(done.device)
        return rows

    def _forward(self) -> Tensor:
        network = self._network
        shape = (*self._tokens.shape, network.heads, network.head_size)
        visible = slice(self._visible)
        by_position = network.decoder_bias.between(
            self._slot_steps[self._new_slots], self._slot_steps[visible]
        )
        bias = by_position.masked_fill(~self._ancestors[:, None, :, visible], -torch.inf)

        hidden = functional.embedding(self._tokens.flatten(), network.decoder_embedding)
        for layer, (own, cross, feed_forward) in enumerate(network.decoder):
            projected = (
                own.query_key_value(own.norm(hidden)).view(*shape[:2], 3, *shape[2:]).permute(2, 0, 3, 1, 4)
            )
            keys, values = self._caches[layer].index_copy_(3, self._new_slots, projected[1:])[
                :, :, :, visible
            ]
            attended = attention(projected[0], keys, values, bias).transpose(1, 2)
            hidden = own.output.plus(attended.reshape(len(hidden), -1), hidden)

            attended = self._memory.attend(layer, cross.query(cross.norm(hidden)).view(shape))
            hidden = feed_forward(cross.output.plus(attended.reshape(len(hidden), -1), hidden))
        return network.logits(hidden).unflatten(0, shape[:2])
