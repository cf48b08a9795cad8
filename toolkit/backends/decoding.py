"""What the two ways to run a local model, `generate` and the T5 engine, have in common."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from toolkit.core.errors import ToolkitError
from toolkit.core.hashing import digest
from toolkit.specs.generation import Generation

Ids = list[int]


@dataclass(frozen=True, slots=True)
class Hypothesis:
    ids: Ids
    """Without start and end tokens."""
    ended: bool
    score: float | None = None


class Runner(Protocol):
    """Runs a loaded model on one batch of token ids."""

    def batch_size(self, length: int, width: int, steps: int) -> int:
        """How many prompts of this length to take together, each with `width` outputs of `steps` tokens."""

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> list[list[Hypothesis]]:
        """Each prompt's `num_return_sequences` outputs, best first."""

    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> list[list[float]]:
        """The summed log-probability of each of a prompt's choices."""


class Sampler:
    """Turns the choice of the likeliest token into a draw, by Gumbel noise from each row's own generator."""

    def __init__(self, seeds: Sequence[int], generation: Generation, device: torch.device) -> None:
        self._temperature = generation.temperature
        self._generators = [
            torch.Generator(device).manual_seed(int(digest([seed, draw])[:15], 16))
            for seed in seeds
            for draw in range(generation.num_return_sequences)
        ]

    def perturb(self, logits: Tensor, rows: Sequence[int]) -> Tensor:
        noise = torch.empty_like(logits, dtype=torch.float32)
        for line, row in zip(noise, rows, strict=True):
            line.exponential_(generator=self._generators[row])
        return logits - self._temperature * noise.clamp_min_(1e-30).log_()


def require_finite(values: Tensor) -> None:
    if not values.isfinite().all():
        raise ToolkitError(
            "The model computed logits that are not finite, so its outputs would mean nothing. "
            "Its weights are damaged, or their precision is too low: try --dtype float32."
        )


def concatenate(rows: Sequence[Ids]) -> Tensor:
    return torch.from_numpy(np.fromiter(chain.from_iterable(rows), np.int64))


def pad(
    rows: Sequence[Ids], value: int, device: torch.device, *, left: bool = False
) -> tuple[Tensor, Tensor]:
    """The rows as one tensor, and the mask of their real tokens."""
    lengths = torch.tensor([len(row) for row in rows])
    mask = torch.arange(int(lengths.max())) < lengths[:, None]
    if left:
        mask = mask.flip(1)
    ids = torch.full(mask.shape, value)
    ids[mask] = concatenate(rows)
    return ids.to(device), mask.to(device)


def until_end(ids: Ids, ends: Sequence[int], score: float | None = None) -> Hypothesis:
    end = next((position for position, token in enumerate(ids) if token in ends), None)
    return Hypothesis(ids[:end], end is not None, score)


def end_tokens(*sources: int | Sequence[int] | None) -> Ids:
    """The distinct end tokens that a model's configurations and its tokenizer name."""
    lists = ([source] if isinstance(source, int) else source or [] for source in sources)
    return list(dict.fromkeys(token for tokens in lists for token in tokens))
