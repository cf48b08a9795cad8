"""What the decoder remembers of the prompts, and how it attends to that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator

import torch
from torch import Tensor

from toolkit.backends.t5.encoder import Encoded
from toolkit.backends.t5.network import Network


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """For a few queries, two plain products are faster than the fused kernels."""
    return (queries @ keys.mT).add_(bias).softmax(-1) @ values


class Memory(ABC):
    """Prompts stay in the encoder's chunks, so that each is padded only to the length of its neighbours."""

    def __init__(self, network: Network, encoded: Iterable[Encoded]) -> None:
        self._network = network
        self._chunks = [self._store(chunk) for chunk in encoded]

    @abstractmethod
    def _store(self, chunk: Encoded) -> list[Tensor]:
        """Tensors with a row for each prompt."""

    @abstractmethod
    def attend(self, layer: int, queries: Tensor) -> Tensor:
        """Takes and gives [prompts, width, heads, head size]."""

    def __len__(self) -> int:
        return sum(len(chunk[0]) for chunk in self._chunks)

    def keep(self, wanted: Tensor) -> None:
        """Forget the other prompts. `wanted` is a mask on the CPU."""
        for own, chunk in self._by_chunk(wanted):
            if not own.all():
                rows = own.nonzero()[:, 0].to(self._network.device)
                chunk[:] = [tensor.index_select(0, rows) for tensor in chunk]
        self._chunks = [chunk for chunk in self._chunks if len(chunk[0])]

    def _by_chunk(self, rows: Tensor) -> Iterator[tuple[Tensor, list[Tensor]]]:
        return zip(rows.split([len(chunk[0]) for chunk in self._chunks]), self._chunks, strict=True)


class FoldedMemory(Memory):
    """Only the encoder's output: the key matrix is applied to the query, and the value matrix to the result.

    No keys or values are ever built (EL-Attention, Yan et al. 2021), but each step costs more.
    """

    def _store(self, chunk: Encoded) -> list[Tensor]:
        return list(chunk)

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        prompts, width, heads, _ = queries.shape
        to_keys, to_values = self._network.decoder[layer][1].head_weights
        folded = queries.flatten(0, 1).transpose(0, 1) @ to_keys
        folded = folded.transpose(0, 1).reshape(prompts, width * heads, -1)
        mixed = torch.cat(
            [attention(own, states, states, mask) for own, (states, mask) in self._by_chunk(folded)]
        )
        values = mixed.view(prompts * width, heads, -1).transpose(0, 1) @ to_values.mT
        return values.transpose(0, 1).reshape(queries.shape)


class ProjectedMemory(Memory):
    """Each layer's keys and values, built once for a prompt and shared by all its beams."""

    def _store(self, chunk: Encoded) -> list[Tensor]:
        shape = (*chunk.states.shape[:2], 2, self._network.heads, -1)
        stored = [chunk.mask[:, None]]
        for _, cross, _ in self._network.decoder:
            both = cross.key_value(chunk.states.flatten(0, 1)).view(shape)
            stored += both.permute(2, 0, 3, 1, 4).contiguous()
        return stored

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        attended = [
            attention(own, stored[2 * layer + 1], stored[2 * layer + 2], stored[0])
            for own, stored in self._by_chunk(queries.transpose(1, 2).contiguous())
        ]
        return torch.cat(attended).transpose(1, 2)
