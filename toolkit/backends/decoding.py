"""What the ways to run a local model, `generate` and the two engines, have in common."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from toolkit.core.errors import ToolkitError
from toolkit.core.thinking import first_stop
from toolkit.specs.generation import Generation

Ids = list[int]
Decode = Callable[[Sequence[int]], str]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    ids: Ids
    """Without start and end tokens."""
    ended: bool
    score: float | None = None


class Runner(Protocol):
    """Runs a loaded model on one batch of token ids. The longest prompt comes first."""

    def runner_for(self, generation: Generation) -> "Runner":
        """Itself, unless it leaves this way of decoding to another."""
        return self

    def expect(self, inputs: Sequence[Ids]) -> None:
        """Told of all the prompts that the next batches are taken from."""
        return

    def batch_size(self, length: int, width: int, steps: int) -> int:
        """How many prompts of this length to take together, each with `width` outputs of `steps` tokens."""

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> Iterable[list[Hypothesis]]:
        """Each prompt's `num_return_sequences` outputs, best first."""

    def as_finished(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> Iterable[tuple[int, list[Hypothesis]]]:
        """The same, each with its prompt's place, so that one long output holds up no others."""
        return enumerate(self.search(inputs, seeds, generation))

    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> Iterable[list[float]]:
        """The summed log-probability of each of a prompt's choices."""


def require_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise ToolkitError(
            "The model computed logits that are not finite, so its outputs would mean nothing. "
            "Its weights are damaged, or their precision is too low: try --dtype float32."
        )


def chunks(inputs: Sequence[Ids], tokens: int) -> Iterator[Sequence[Ids]]:
    """Consecutive prompts, about `tokens` at a time. The longest must come first."""
    start = 0
    while start < len(inputs):
        size = max(1, tokens // len(inputs[start]))
        yield inputs[start : start + size]
        start += size


def concatenate(rows: Sequence[Ids]) -> Tensor:
    return torch.from_numpy(np.fromiter(chain.from_iterable(rows), np.int64))


def pad(
    rows: Sequence[Ids], value: int, device: torch.device, *, left: bool = False
) -> tuple[Tensor, Tensor]:
    """The rows as one tensor, and the mask of their real tokens."""
    lengths = [len(row) for row in rows]
    mask = torch.arange(max(lengths)) < torch.tensor(lengths)[:, None]
    if left:
        mask = mask.flip(1)
    ids = torch.full(mask.shape, value)
    ids[mask] = concatenate(rows)
    return upload(ids, device), upload(mask, device)


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """Copy to the device without waiting for the work that is queued on a GPU."""
    return tensor.to(device, non_blocking=device.type == "cuda")


def has_stop(decode: Decode, stops: Sequence[str], ids: Ids) -> bool:
    return bool(stops) and first_stop(decode(ids), stops) is not None


def until_end(ids: Ids, ends: Sequence[int], score: float | None = None) -> Hypothesis:
    end = next((position for position, token in enumerate(ids) if token in ends), None)
    return Hypothesis(ids[:end], end is not None, score)


def until_stop(
    ids: Ids, ends: Ids, is_stopped: Callable[[Ids], bool], score: float | None = None
) -> Hypothesis:
    """Up to an end token, or up to and with the token that completes a stop string."""
    whole = until_end(ids, ends, score)
    if not is_stopped(whole.ids):
        return whole
    length = bisect_left(range(len(whole.ids)), True, key=lambda length: is_stopped(ids[:length]))
    return Hypothesis(ids[:length], True, score)


def end_tokens(*sources: int | Sequence[int] | None) -> Ids:
    """The distinct end tokens that a model's configurations and its tokenizer name."""
    lists = ([source] if isinstance(source, int) else source or [] for source in sources)
    return list(dict.fromkeys(token for tokens in lists for token in tokens))
