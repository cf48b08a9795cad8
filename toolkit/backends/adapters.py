"""Putting a LoRA adapter in force."""

from collections.abc import Callable, Mapping
from copy import copy
from functools import lru_cache
from typing import Any

import torch
from safetensors import safe_open

from toolkit.backends.checkpoints import (
    MODEL_CONFIG,
    WEIGHT_FILES,
    adapter_folder,
    checkpoint_folder,
    loading,
    shards,
)
from toolkit.core.errors import InputError
from toolkit.specs.local_models import TransformersModel


def apply_adapter(model: Any, spec: TransformersModel, config: Any) -> Any:
    """The model with the adapter merged in. Over 8-bit weights it stays separate, as it was trained."""
    adapted = attach_adapter(model, spec, config, trainable=False)
    if spec.quantization:
        return adapted.get_base_model()
    if config.lora_bias:  # The base layers may have no bias to merge it into.
        return adapted
    with loading(str(spec.adapter)):
        _merge_in_float32(model, _stored_tensors(spec))
        # `unload` would drop the adapter's copies of whole layers.
        return adapted.merge_and_unload()


def attach_adapter(model: Any, spec: TransformersModel, config: Any, *, trainable: bool) -> Any:
    """peft's model, with the adapter's vocabulary. Each of the adapter's tensors must find its place."""
    from peft import PeftModel

    adapter, folder = str(spec.adapter), str(adapter_folder(spec, weights=True))
    misfit = f"The adapter {adapter} does not fit {spec.weights}"
    config.inference_mode = not trainable
    with loading(adapter):
        tensors = _adapter_tensors(spec)
        added = _resize_vocabulary(model, _vocabulary_size(model, config, tensors))
        try:
            adapted = PeftModel(model, config)
            report = adapted.load_adapter(folder, "default", is_trainable=trainable, torch_device="cpu")
        except ValueError as error:
            raise InputError(f"{misfit}: {error}") from None
        except RuntimeError as error:
            if "size mismatch" not in str(error):
                raise
            raise InputError(f"{misfit}: its layers have other shapes.") from None
        # peft saves a resized layer of `modules_to_save` twice, and reads one copy.
        copies = {key.removesuffix("weight") + "modules_to_save.weight" for key in tensors}
        if strays := sorted({*report.missing_keys, *report.unexpected_keys} - copies):
            raise InputError(f"{misfit}: {len(strays)} tensors have no counterpart, such as {strays[0]}.")
        if added and not _knows_tokens(adapted, added):
            raise InputError(
                f"The adapter {adapter} adds tokens to {spec.weights}, but lacks some of their weights. "
                "Save it with save_embedding_layers=True, or merge it with peft and name the result."
            )
    return adapted


def replaces_weights(spec: TransformersModel) -> bool:
    """Whether the adapter holds whole layers, such as embeddings, beside its low-rank updates."""
    return any(key.endswith(".weight") and ".lora_" not in key for key in _adapter_tensors(spec))


def _adapter_tensors(spec: TransformersModel) -> Mapping[str, torch.Tensor]:
    from peft import load_peft_weights

    return load_peft_weights(str(adapter_folder(spec, weights=True)), device="cpu")


def _vocabulary_size(model: Any, config: Any, tensors: Mapping[str, torch.Tensor]) -> int:
    """That which the adapter was trained with. peft records it only in the shapes of its tensors."""
    ends = {id(layer.weight) for layer in (model.get_input_embeddings(), model.get_output_embeddings())}
    layers = tuple(
        f"base_model.model.{name.removesuffix('weight')}"
        for name, weight in model.named_parameters(remove_duplicate=False)
        if id(weight) in ends
    )
    for key, tensor in tensors.items():
        if key.startswith(layers) and key.endswith(".lora_embedding_A"):
            return tensor.shape[1]
        if key.startswith(layers) and key.endswith(".weight") and ".lora_A." not in key and tensor.ndim == 2:
            return tensor.shape[0]
    trained = config.trainable_token_indices or []
    groups = trained.values() if isinstance(trained, dict) else [trained]
    return max([len(model.get_input_embeddings().weight), *(token + 1 for own in groups for token in own)])


@torch.no_grad()
def _resize_vocabulary(model: Any, size: int) -> range:
    """Gives the ids of the new tokens. Their weights are NaN until the adapter's replace them."""
    before = len(model.get_input_embeddings().weight)
    if size != before:
        # Flan-T5's configuration calls its output layer tied, though it is not, and resizing would tie it.
        declared = model.config.tie_word_embeddings
        is_tied = model.get_input_embeddings().weight is model.get_output_embeddings().weight
        model.config.tie_word_embeddings = is_tied
        model.resize_token_embeddings(size, mean_resizing=False)
        model.config.tie_word_embeddings = declared
        for layer in (model.get_input_embeddings(), model.get_output_embeddings()):
            layer.weight[before:] = torch.nan
    return range(before, size)


@torch.no_grad()
def _knows_tokens(model: Any, tokens: range) -> bool:
    ids = torch.tensor([[tokens[0], tokens[-1]]], device=model.device)
    decoder = {"decoder_input_ids": ids} if model.config.is_encoder_decoder else {}
    return bool(model(input_ids=ids, use_cache=False, **decoder).logits.isfinite().all())


@torch.no_grad()
def _merge_in_float32(model: Any, read: Callable[[str], torch.Tensor | None]) -> None:
    """One layer at a time, starting from the stored weights, so that the sum is rounded only once."""
    from peft.tuners.tuners_utils import BaseTunerLayer

    for name, layer in list(model.named_modules()):
        if not isinstance(layer, BaseTunerLayer):
            continue
        base, key = layer.get_base_layer(), getattr(layer, "parameter_name", "weight")
        if layer.base_layer is base:  # One module may stand in several places, as T5's embedding does.
            base = layer.base_layer = copy(base)
            base._parameters = dict(base._parameters)
        loaded = exact = getattr(base, key)
        if loaded.dtype != torch.float32 and (stored := read(f"{name}.{key}")) is not None:
            # They differ if the adapter has replaced the weight, or taken a part out of it as PiSSA does.
            exact = stored if torch.equal(stored.to(loaded), loaded) else loaded
        # A new parameter, so that a layer tied to this one keeps its own values.
        setattr(base, key, torch.nn.Parameter(exact.to(loaded.device, torch.float32, copy=True)))
        layer.merge(safe_merge=True)
        merged = getattr(base, key)
        merged.data = merged.data.to(loaded.dtype)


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
