"""Putting a LoRA adapter in force."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open

from toolkit.backends.checkpoints import (
    ADAPTER_CONFIG,
    MODEL_CONFIG,
    WEIGHT_FILES,
    checkpoint_folder,
    loading,
    shards,
)
from toolkit.core.errors import InputError
from toolkit.specs.text_models import TransformersModel


def read_adapter_config(spec: TransformersModel) -> Any:
    """The adapter's settings. A wrong adapter is refused here, before the base model is downloaded."""
    from peft import PeftConfig

    adapter = str(spec.adapter)
    folder = _adapter_folder(spec)
    if not any(folder.glob("adapter_model.*")):
        raise InputError(f"{adapter}: it has no adapter_model.safetensors.")
    with loading(adapter):
        config = PeftConfig.from_pretrained(str(folder))
    if config.peft_type != "LORA":
        raise InputError(f"{adapter}: only LoRA adapters are supported. Merge this one and name the result.")
    if _names_another_model(config.base_model_name_or_path or "", spec.weights):
        raise InputError(
            f"The adapter {adapter} was trained on {config.base_model_name_or_path}, not on {spec.weights}."
        )
    config.inference_mode = True
    return config


def apply_adapter(model: Any, spec: TransformersModel, config: Any) -> Any:
    """The model with the adapter merged in. Over 8-bit weights it stays separate, as it was trained."""
    from peft import PeftModel

    adapter = str(spec.adapter)
    misfit = f"The adapter {adapter} does not fit {spec.weights}"
    with loading(adapter):
        try:
            adapted = PeftModel(model, config)
            report = adapted.load_adapter(str(_adapter_folder(spec)), "default", torch_device="cpu")
        except ValueError as error:
            raise InputError(f"{misfit}: {error}") from None
        except RuntimeError as error:
            if "size mismatch" not in str(error):
                raise
            raise InputError(f"{misfit}: its layers have other shapes.") from None
        if strays := [*report.missing_keys, *report.unexpected_keys]:
            raise InputError(f"{misfit}: {len(strays)} tensors have no counterpart, such as {strays[0]}.")
        if spec.quantization:
            return adapted.get_base_model()
        _merge_in_float32(model, _stored_tensors(spec))
        return adapted.unload()


@torch.no_grad()
def _merge_in_float32(model: Any, read: Callable[[str], torch.Tensor | None]) -> None:
    """One layer at a time, starting from the stored weights, so that the sum is rounded only once."""
    from peft.tuners.lora import LoraLayer

    for name, layer in model.named_modules():
        if not isinstance(layer, LoraLayer):
            continue
        base = layer.get_base_layer()
        loaded = exact = base.weight
        if loaded.dtype != torch.float32 and (stored := read(f"{name}.weight")) is not None:
            exact = stored
        # A new parameter, so that a layer tied to this one keeps its own values.
        base.weight = torch.nn.Parameter(exact.to(loaded.device, torch.float32, copy=True))
        layer.merge(safe_merge=True)
        base.weight.data = base.weight.data.to(loaded.dtype)


def _stored_tensors(spec: TransformersModel) -> Callable[[str], torch.Tensor | None]:
    """Reads one of the base model's tensors, by its name, as the checkpoint has it."""
    from transformers.modeling_utils import load_state_dict

    folder = checkpoint_folder(spec.weights, spec.revision, weights=True)
    safe, pickled = WEIGHT_FILES[MODEL_CONFIG]
    whole = safe if (folder / safe).is_file() or shards(folder, safe) else pickled
    split = {} if (folder / whole).is_file() else shards(folder, whole)
    unpickle = lru_cache(maxsize=1)(load_state_dict)

    def read(key: str) -> torch.Tensor | None:
        if not (file := folder / split.get(key, whole)).is_file():
            return None
        if whole == pickled:
            return unpickle(file).get(key)
        with safe_open(file, "pt") as stored:
            return stored.get_tensor(key) if key in stored.keys() else None  # noqa: SIM118 (it is no dict)

    return read


def _adapter_folder(spec: TransformersModel) -> Path:
    return checkpoint_folder(str(spec.adapter), spec.adapter_revision, weights=True, config=ADAPTER_CONFIG)


def _names_another_model(trained_on: str, weights: str) -> bool:
    """Only hub ids can be compared. Copies of a model keep its name and add to it: flan-t5-xl-sharded."""
    if trained_on.count("/") != 1 or trained_on.startswith((".", "/")) or Path(weights).is_dir():
        return False
    short, long = sorted((name.rpartition("/")[2].lower() for name in (trained_on, weights)), key=len)
    return not long.startswith(short)
