"""What the decoder remembers of the prompts, and how it attends to that."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence

import torch
from torch import Tensor

from toolkit.backends.decoding import upload
from toolkit.backends.t5.encoder import Encoded
from toolkit.backends.t5.network import Network
from toolkit.backends.t5.workspace import Workspace


def attention(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
    """For a few queries, two plain products are faster than the fused kernels."""
    return (queries @ keys.mT).add_(bias).softmax(-1) @ values


class Memory(ABC):
    """The prompts, in chunks. A chunk is a mask and further tensors, all [prompts, ..., length, features]."""

    def __init__(self, network: Network) -> None:
        self._network = network
        self._chunks: list[list[Tensor]] = []

    @abstractmethod
    def _tensors(self, chunk: Encoded) -> Iterator[Tensor]: ...

    @abstractmethod
    def attend(self, layer: int, queries: Tensor) -> Tensor:
        """Takes and gives [prompts, width, heads, head size]."""

    def __len__(self) -> int:
        return sum(len(chunk[0]) for chunk in self._chunks)

    def store(self, encoded: Iterable[Encoded]) -> None:
        """Keep the encoder's chunks, in which a prompt is padded only to the length of its neighbours."""
        self._chunks = [[tensor.contiguous() for tensor in self._tensors(chunk)] for chunk in encoded]

    def store_padded(
        self, encoded: Iterable[Encoded], workspace: Workspace, prompts: int, length: int
    ) -> None:
        """Keep one chunk of the given size, as a graph needs it."""
        stored: list[Tensor] = []
        start = 0
        for chunk in encoded:
            rows, own_length = slice(start, start + len(chunk.states)), chunk.states.shape[1]
            for place, tensor in enumerate(self._tensors(chunk)):
                if not start:
                    shape = (prompts, *tensor.shape[1:-2], length, tensor.shape[-1])
                    stored.append(workspace.zeros(shape, tensor.dtype))
                stored[place][rows, ..., :own_length, :] = tensor
            stored[0][rows, ..., own_length:, :].fill_(-torch.inf)
            start = rows.stop
        self._chunks = [stored]

    def keep(self, rows: Sequence[int]) -> None:
        """Move these prompts, which are in order, to the front of their chunks, and forget the others."""
        start = 0
        for chunk in self._chunks:
            size = len(chunk[0])
            own = [row - start for row in rows if start <= row < start + size]
            if len(own) < size:
                index = upload(torch.tensor(own, dtype=torch.long), self._network.device)
                chunk[:] = [tensor[: len(own)].copy_(tensor.index_select(0, index)) for tensor in chunk]
            start += size
        self._chunks = [chunk for chunk in self._chunks if len(chunk[0])]

    def _attend_by_chunk(self, queries: Tensor, keys: int, values: int) -> Tensor:
        """`keys` and `values` are places in a chunk."""
        parts = queries.split([len(chunk[0]) for chunk in self._chunks])
        attended = [
            attention(own, chunk[keys], chunk[values], chunk[0].mT)
            for own, chunk in zip(parts, self._chunks, strict=True)
        ]
        return torch.cat(attended) if len(attended) > 1 else attended[0]


class FoldedMemory(Memory):
    """Only the encoder's output: the key matrix is applied to the query, and the value matrix to the result.

    No keys or values are ever built (EL-Attention, Yan et al. 2021), but each step takes more arithmetic.
    """

    def _tensors(self, chunk: Encoded) -> Iterator[Tensor]:
        yield from (chunk.mask, chunk.states)

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        prompts, width, heads, size = queries.shape
        cross = self._network.decoder[layer][1]
        folded = queries.flatten(0, 1).transpose(0, 1) @ cross.key_matrix().unflatten(0, (heads, size))
        mixed = self._attend_by_chunk(folded.transpose(0, 1).reshape(prompts, width * heads, -1), 1, 1)
        to_values = cross.value_matrix().unflatten(0, (heads, size))
        values = mixed.view(prompts * width, heads, -1).transpose(0, 1) @ to_values.mT
        return values.transpose(0, 1).reshape(queries.shape)


class ProjectedMemory(Memory):
    """Each layer's keys and values, built once for a prompt and shared by all its beams."""

    def _tensors(self, chunk: Encoded) -> Iterator[Tensor]:
        shape = (*chunk.states.shape[:2], self._network.heads, -1)
        yield chunk.mask[:, None]
        for _, cross, _ in self._network.decoder:
            for project in cross.key_and_value:
                yield project(chunk.states.flatten(0, 1)).view(shape).transpose(1, 2)

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        by_head = queries.transpose(1, 2).contiguous()
        return self._attend_by_chunk(by_head, 2 * layer + 1, 2 * layer + 2).transpose(1, 2)
