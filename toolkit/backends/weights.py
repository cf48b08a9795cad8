"""Bringing a model's weights into memory."""

import gc
from importlib.util import find_spec
from typing import Any
from weakref import WeakSet

import torch

from toolkit.backends.adapter_config import read_adapter_config
from toolkit.backends.adapters import apply_adapter
from toolkit.backends.checkpoints import load_network, loading, pretrained
from toolkit.backends.devices import dtype_name, total_memory
from toolkit.backends.tokenizer_files import has_own_tokenizer, load_tokenizer
from toolkit.core.errors import InputError, missing_extra
from toolkit.specs.local_models import TransformersModel

# T5's `wo` layers meet activations that 8 bits cannot carry. With the embeddings, they are a quarter of it.
_UNQUANTISED = ["wo", "lm_head"]
_UNQUANTISED_SHARE = 0.25
_WORKING_ROOM = 1.1

_in_memory: WeakSet[Any] = WeakSet()


def load_config(spec: TransformersModel) -> Any:
    from transformers import AutoConfig

    return pretrained(AutoConfig, spec)


def load_weights(spec: TransformersModel, device: torch.device, dtype: torch.dtype) -> Any:
    """The spec's transformers model, in evaluation mode, with its adapter in force."""
    from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM

    if spec.parameters:
        refuse_if_too_large(spec, spec.parameters, device, dtype)
    config = load_config(spec)
    loader = AutoModelForSeq2SeqLM if config.is_encoder_decoder else AutoModelForCausalLM
    if not spec.parameters:
        with loading(spec.weights), torch.device("meta"):
            outline = loader.from_config(config, trust_remote_code=spec.trust_remote_code)
        refuse_if_too_large(spec, outline.num_parameters(), device, dtype)
    adapter = read_adapter_config(spec) if spec.adapter else None
    if _in_memory:  # A network that was trained refers to itself, so only the collector frees it.
        gc.collect()
    model = load_network(loader, spec, dtype=dtype, device_map={"": device}, **_quantization(spec))
    _in_memory.add(model)
    model.name_or_path = spec.weights  # an adapter trained on it records this, and not the cache's folder
    if not adapter:
        return model
    before = len(model.get_input_embeddings().weight)
    model = apply_adapter(model, spec, adapter).eval()
    _check_vocabulary(spec, before, len(model.get_input_embeddings().weight))
    return model


def _check_vocabulary(spec: TransformersModel, before: int, after: int) -> None:
    """An adapter's new tokens need both their text and their weights."""
    from transformers import AutoTokenizer

    if not has_own_tokenizer(spec):
        if after > before:
            raise InputError(
                f"The adapter {spec.adapter} adds tokens to {spec.weights}, but has no tokenizer files. "
                "Save its tokenizer beside it."
            )
        return
    own = len(load_tokenizer(spec, config=load_config(spec)))
    # Some published tokenizers have a few tokens more than their models.
    if own > after and own > len(pretrained(AutoTokenizer, spec)):
        raise InputError(
            f"The tokenizer of the adapter {spec.adapter} has {own:,} tokens, but there are embeddings for "
            f"only {after:,}. Save the adapter with save_embedding_layers=True."
        )


def memory_for_weights(parameters: int, dtype: torch.dtype, *, int8: bool) -> float:
    whole = _UNQUANTISED_SHARE if int8 else 1
    return parameters * (whole * dtype.itemsize + 1 - whole)


def refuse_if_too_large(
    spec: TransformersModel, parameters: int, device: torch.device, dtype: torch.dtype
) -> None:
    def gigabytes(dtype: torch.dtype, int8: bool) -> float:
        return memory_for_weights(parameters, dtype, int8=int8) * _WORKING_ROOM / 1e9

    int8 = spec.quantization == "int8"
    needed, present = gigabytes(dtype, int8), total_memory(device) / 1e9
    if needed <= present:
        return
    message = (
        f"{spec.name or spec.weights} needs about {needed:.0f} GB of memory in "
        f"{'8 bits with ' if int8 else ''}{dtype_name(dtype)}, and {device} has {present:.0f} GB."
    )
    if dtype != torch.bfloat16:
        message += f" With --dtype bfloat16 it needs {gigabytes(torch.bfloat16, int8):.0f} GB."
    if not int8:
        message += (
            " With 8-bit weights (--set model.quantization=int8 --dtype bfloat16, or a model named -int8)"
            f" it needs {gigabytes(torch.bfloat16, True):.0f} GB."
        )
    raise InputError(message)


def _quantization(spec: TransformersModel) -> dict[str, Any]:
    from transformers import BitsAndBytesConfig

    if spec.quantization is None:
        return {}
    if find_spec("bitsandbytes") is None:
        raise missing_extra("int8", "An 8-bit model")
    return {"quantization_config": BitsAndBytesConfig(load_in_8bit=True, llm_int8_skip_modules=_UNQUANTISED)}
