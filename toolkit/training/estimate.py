"""What training a text model would take on this machine, told before its weights are downloaded."""

import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from statistics import fmean

import torch
from huggingface_hub import constants, try_to_load_from_cache

from toolkit.backends.checkpoints import MODEL_CONFIG, WEIGHT_FILES, shards
from toolkit.backends.devices import choose_device, total_memory
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.weights import memory_for_weights
from toolkit.core.records import Example, Runtime
from toolkit.specs.local_models import TransformersModel
from toolkit.specs.lookup import load_model, spec_names
from toolkit.specs.task import Task
from toolkit.training.batches import CPU_PASS_TOKENS
from toolkit.training.job import training_precision
from toolkit.training.recipes import DEFAULT_RECIPE, choose_recipe
from toolkit.training.weighting import resample

BYTES_PER_TRAINED_WEIGHT = 16
"""In float32: the weight, its gradient and AdamW's two moments."""
_ADAPTER_SHARE = 0.0005
"""Of the parameters, for each unit of rank."""
_LEAST_GPU_TOKENS = 512
"""On a GPU, training shrinks its passes until they fit."""
_CHARACTERS_PER_TOKEN = 4


@dataclass(frozen=True)
class Estimate:
    model: TransformersModel
    device: torch.device
    dtype: torch.dtype
    download: float
    """In bytes, as are the next three. At most this: a checkpoint may be stored in 16 bits."""
    free_disk: float
    memory: float
    present_memory: float
    seconds: float | None
    """Unknown without the training rows."""

    @property
    def fits(self) -> bool:
        return self.memory <= self.present_memory and self.download <= self.free_disk


def estimate_training(
    task: Task, model: TransformersModel, rows: Sequence[Example], runtime: Runtime
) -> Estimate | None:
    """None if the model does not state its size."""
    if not (parameters := model.parameters):
        return None
    recipe = choose_recipe(task, model, DEFAULT_RECIPE, {})
    device = choose_device(runtime.device)
    dtype = getattr(torch, training_precision(runtime.dtype or model.dtype, device))
    if model.uses_lora:
        adapter = parameters * _ADAPTER_SHARE * recipe.lora.rank * BYTES_PER_TRAINED_WEIGHT
        weights = memory_for_weights(parameters, dtype, int8=model.quantization == "int8") + adapter
    else:
        weights = parameters * BYTES_PER_TRAINED_WEIGHT
    tokens = (recipe.micro_batch_tokens or CPU_PASS_TOKENS) if device.type == "cpu" else _LEAST_GPU_TOKENS
    # A network's depth times its width grows about as the 2/3 power of its size.
    kept_per_token = 0.02 * parameters ** (2 / 3) * (3 if recipe.gradient_checkpointing else 55)

    seconds = None
    if rows:
        rows = resample(rows, recipe.row_weight, runtime.seed)
        learned = min(recipe.epochs * len(rows), (recipe.max_steps or math.inf) * recipe.rows_per_step)
        # Forward, backward, the weights' own gradients, and forward again.
        passes = 2 + (not model.uses_lora) + recipe.gradient_checkpointing
        seconds = learned * _tokens_in_a_row(task, rows) * passes * 2 * parameters / _flops(device, dtype)
    return Estimate(
        model,
        device,
        dtype,
        download=0 if _is_at_hand(model) else 4 * parameters,
        free_disk=_free_disk(),
        memory=weights + tokens * kept_per_token * dtype.itemsize,
        present_memory=total_memory(device),
        seconds=seconds,
    )


def sizes_that_fit(
    task: Task, model: TransformersModel, rows: Sequence[Example], runtime: Runtime
) -> list[Estimate]:
    """The registered sizes of a model, such as google/flan-t5-*, largest first. 8-bit weights come second."""
    family = model.weights.rpartition("-")[0]
    sizes = [
        other
        for name in spec_names("models")
        if name.partition("-")[0] == model.name.partition("-")[0]
        and isinstance(other := load_model(name), TransformersModel)
        and other.weights.rpartition("-")[0] == family
        and other.awaits_training
        and other.uses_lora
        and (other.quantization is None or find_spec("bitsandbytes"))
    ]
    sizes.sort(key=lambda other: (-(other.parameters or 0), other.quantization is not None))
    estimates = (estimate_training(task, other, rows, runtime) for other in sizes)
    return [each for each in estimates if each and each.fits]


def _tokens_in_a_row(task: Task, rows: Sequence[Example]) -> float:
    characters = fmean(sum(len(str(value)) for value in row.fields.values()) for row in rows)
    shown = 1 + (task.prompt.demonstrations.k if task.prompt else 0)
    most = task.prompt.max_tokens if task.prompt else None
    return min(shown * characters / _CHARACTERS_PER_TOKEN, most or math.inf)


@cache
def _flops(device: torch.device, dtype: torch.dtype) -> float:
    """The rate of a large product. T5 trains at about half of it, and a token meets half its weights."""
    size = 1024 if device.type == "cpu" else 4096
    matrix = torch.full((size, size), 1 / size, dtype=dtype, device=device)

    def seconds() -> float:
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        return time.perf_counter() - start

    with fast_kernels(device, dtype):
        return 2 * size**3 / min(seconds() for _ in range(4))


def _is_at_hand(model: TransformersModel) -> bool:
    if Path(model.weights).is_absolute() or Path(model.weights).is_dir():
        return True
    config = try_to_load_from_cache(model.weights, MODEL_CONFIG, revision=model.revision)
    if not isinstance(config, str):
        return False
    folder = Path(config).parent
    return any(
        all((folder / name).is_file() for name in set(shards(folder, whole).values()) or {whole})
        for whole in WEIGHT_FILES[MODEL_CONFIG]
    )


def _free_disk() -> int:
    downloads = Path(constants.HF_HUB_CACHE).absolute()
    return shutil.disk_usage(next(filter(Path.exists, [downloads, *downloads.parents]))).free
