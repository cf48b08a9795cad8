"""Small networks over features. They train in seconds on a CPU, so they go without the Trainer."""

import math
import time
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
import torch
from pydantic import BaseModel, ValidationError
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from torch import Tensor, nn
from transformers import get_scheduler

from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.files import read_text, write_text
from toolkit.specs.recipe import Recipe
from toolkit.training.job import Fit

Batch = TypeVar("Batch")
Heads = TypeVar("Heads", bound=nn.Module)

_MANIFEST_FILE, _WEIGHTS_FILE = "heads.json", "heads.safetensors"
_SIZE_LIMIT = 2**28
_LEARNING_RATE = 4e-3


class Standardise(nn.Module):
    """`floor` is added to each deviation, so that a rare feature is not blown up."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, width: int, floor: float) -> None:
        super().__init__()
        self._floor = floor
        self.register_buffer("mean", torch.zeros(width))
        self.register_buffer("deviation", torch.ones(width))

    def measure(self, samples: Iterable[Tensor]) -> None:
        deviation, self.mean = torch.std_mean(
            torch.cat([each.flatten(0, -2) for each in samples]), 0, correction=0
        )
        self.deviation = deviation + self._floor

    def forward(self, features: Tensor) -> Tensor:
        return (features - self.mean) / self.deviation


def stack_padded(tensors: Sequence[Tensor]) -> Tensor:
    """Tensors of one row each, filled up with zeros along every other axis."""
    stacked = tensors[0].new_zeros(len(tensors), *np.max([each.shape[1:] for each in tensors], axis=0))
    for row, each in zip(stacked, tensors, strict=True):
        row[tuple(map(slice, each.shape[1:]))] = each[0]
    return stacked


class HeadTrainer:
    """Fits networks by one recipe, and keeps count of the work."""

    def __init__(self, recipe: Recipe) -> None:
        self.recipe = recipe
        self._steps = self._planned_steps = 0
        self._started, self._cpu_started = time.monotonic(), time.process_time()

    def fit(
        self, network: nn.Module, draw_epoch: Callable[[], Sequence[Batch]], loss: Callable[[Batch], Tensor]
    ) -> None:
        recipe = self.recipe
        epochs = [draw_epoch() for _ in range(math.ceil(recipe.epochs))]
        planned = [batch for epoch in epochs for batch in epoch][: math.ceil(recipe.epochs * len(epochs[0]))]
        batches = planned[: recipe.max_steps]
        rate, warmup = recipe.learning_rate or _LEARNING_RATE, round(recipe.warmup * len(batches))
        optimiser = torch.optim.AdamW(
            network.parameters(), rate, weight_decay=recipe.weight_decay, fused=True
        )
        schedule = get_scheduler(recipe.schedule, optimiser, warmup, len(batches))
        for batch in batches:
            optimiser.zero_grad()
            if not (value := loss(batch)).isfinite():
                raise ToolkitError("The loss is not finite. Lower recipe.learning_rate.")
            value.backward()
            optimiser.step()
            schedule.step()
        network.eval()
        self._steps += len(batches)
        self._planned_steps += len(planned)

    def total(self) -> Fit:
        seconds, cpu_seconds = time.monotonic() - self._started, time.process_time() - self._cpu_started
        epochs = self.recipe.epochs * self._steps / self._planned_steps
        return Fit(self._steps, epochs, seconds, cpu_seconds, {})


class Manifest(BaseModel):
    format_version: Literal[1] = 1
    """Changes with the features, as the weights fit no others."""
    networks: int
    widths: list[int]
    """How many features of each kind the networks take."""
    distractors: dict[str, int] = {}
    """For a leaf selector: how many training contexts held a sentence that their proof did not use."""


def save_heads(folder: Path, heads: nn.Module, manifest: Manifest) -> None:
    write_text(folder / _MANIFEST_FILE, manifest.model_dump_json())
    save_file(heads.state_dict(), folder / _WEIGHTS_FILE)


def load_heads(folder: Path, build: Callable[[Manifest], Heads]) -> Heads:
    try:
        heads = build(Manifest.model_validate_json(read_text(folder / _MANIFEST_FILE, limit=_SIZE_LIMIT)))
        heads.load_state_dict(load_file(folder / _WEIGHTS_FILE))
    except (ValidationError, SafetensorError, OSError, RuntimeError):
        raise InputError(
            f"{folder}: the weights are damaged or of another version. Delete the folder and train again."
        ) from None
    return heads.eval().requires_grad_(False)
