"""Loading a text model so that the right weights learn: all of them, or a LoRA adapter."""

import re
from typing import Any

import torch
from peft import LoraConfig, get_peft_model
from transformers import GradientCheckpointingLayer

from toolkit.backends.adapter_config import read_adapter_config
from toolkit.backends.adapters import attach_adapter
from toolkit.backends.checkpoints import loading, resolve_commit
from toolkit.backends.devices import total_memory
from toolkit.backends.weights import load_weights, refuse_if_too_large
from toolkit.core.errors import InputError
from toolkit.specs.local_models import TransformersModel
from toolkit.training.estimate import BYTES_PER_TRAINED_WEIGHT
from toolkit.training.job import Job
from toolkit.training.speedups import apply_speedups


def refuse_untrainable(model: TransformersModel, job: Job) -> None:
    """What can be told before any download."""
    device = job.device
    if model.uses_lora:
        refuse_if_too_large(model, model.parameters or 0, device, getattr(torch, job.precision))
        return
    instead = "Train an adapter instead: a model named -lora, or --set tuning.method=lora."
    if model.quantization or model.adapter:
        cause = "has 8-bit weights" if model.quantization else "has an adapter"
        raise InputError(f"{model.name} {cause}, so it cannot be fine-tuned in full. {instead}")
    needed, present = (model.parameters or 0) * BYTES_PER_TRAINED_WEIGHT / 1e9, total_memory(device) / 1e9
    if needed > present:
        raise InputError(
            f"Fine-tuning all of {model.name} needs over {needed:.0f} GB of memory, "
            f"and {device} has {present:.0f} GB. {instead}"
        )


def load_trainable_network(model: TransformersModel, job: Job) -> Any:
    """Weights that learn are float32. Frozen ones are held at the precision of the arithmetic."""
    if model.uses_lora:
        base = model.model_copy(update={"adapter": None})
        network = _with_adapter(load_weights(base, job.device, getattr(torch, job.precision)), model, job)
    else:
        network = load_weights(model, job.device, torch.float32)
    if job.recipe.gradient_checkpointing:
        network.activation_checkpointing_enable({"use_reentrant": False})
        # Only reentrant checkpoints need these gradients, which take the backward pass through frozen layers.
        network.disable_input_require_grads()
    apply_speedups(network)
    return network


def _with_adapter(network: Any, model: TransformersModel, job: Job) -> Any:
    """A new adapter, or the one that the model names, to train on."""
    if model.adapter:
        return attach_adapter(network, model, read_adapter_config(model), trainable=True)
    lora = job.recipe.lora
    config = LoraConfig(
        task_type="SEQ_2_SEQ_LM" if network.config.is_encoder_decoder else "CAUSAL_LM",
        r=lora.rank,
        lora_alpha=lora.alpha,
        lora_dropout=lora.dropout,
        target_modules=lora.modules if isinstance(lora.modules, str) else list(lora.modules),
        exclude_modules=None if lora.top_layers is None else _below_the_top(network, lora.top_layers),
    )
    torch.manual_seed(job.runtime.seed)
    with loading(f"{model.weights} with recipe.lora.modules"):
        return get_peft_model(network, config, revision=resolve_commit(model.weights, model.revision))


def _below_the_top(network: Any, count: int) -> str | None:
    """A pattern of the modules in all but the last `count` layers that read the prompt."""
    stack = set((network.get_encoder() if network.config.is_encoder_decoder else network).modules())
    layers = [
        re.escape(name)
        for name, module in network.named_modules()
        if module in stack and isinstance(module, GradientCheckpointingLayer)
    ]
    if not layers:
        raise InputError("recipe.lora.top_layers: this architecture does not mark its layers.")
    if not (count or network.config.is_encoder_decoder):
        raise InputError("recipe.lora.top_layers: with 0, no layer of a causal model would learn.")
    return rf"({'|'.join(layers[: len(layers) - count])})\..*" if count < len(layers) else None
