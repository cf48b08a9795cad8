"""The same functions in fewer passes over memory. The layers and their weights stay as they are."""

from functools import partial
from typing import Any

import torch
from peft.tuners import lora
from torch import Tensor, nn
from torch.nn.functional import gelu, linear, rms_norm
from transformers.activations import NewGELUActivation

from toolkit.backends.linear import Int8Linear, is_plain_lora


def apply_speedups(network: Any) -> None:
    """For teacher-forced passes only: T5's attention loses its cache."""
    on_cpu = network.device.type == "cpu"
    for module in network.modules():
        kind = type(module).__name__
        if isinstance(module, NewGELUActivation):
            module.forward = partial(gelu, approximate="tanh")
        elif is_plain_lora(module):
            module.forward = partial(_adapted_linear, module)
        elif kind == "Linear8bitLt" and not isinstance(module, lora.LoraLayer):
            module.forward = partial(_int8_linear, Int8Linear(module), module.bias)
        elif kind in ("T5LayerNorm", "MT5LayerNorm"):
            module.forward = partial(_norm, module)
        # On a CPU, the fused attention kernel's backward pass takes three times as long as plain products.
        elif kind in ("T5Attention", "MT5Attention") and on_cpu:
            module.forward = partial(_attend, module)
        elif kind == "Dropout" and on_cpu:
            module.forward = partial(_dropout, module, module.p)


def _adapted_linear(layer: Any, inputs: Tensor) -> Tensor:
    """Unlike peft's layer, it neither casts the whole input to float32 nor scales a whole output."""
    rows = inputs.flatten(0, -2)
    low_rank = layer.lora_A["default"](layer.lora_dropout["default"](rows)) * layer.scaling["default"]
    outputs = layer.base_layer(rows)
    outputs.addmm_(low_rank, layer.lora_B["default"].weight.to(outputs.dtype).T)
    return outputs.unflatten(0, inputs.shape[:-1])


def _int8_linear(weight: Int8Linear, bias: Tensor | None, inputs: Tensor) -> Tensor:
    """bitsandbytes passes inputs and outputs through float16, in which Flan-T5 overflows."""
    outputs = _Int8Product.apply(inputs, weight)
    return outputs if bias is None else outputs + bias.to(outputs.dtype)


class _Int8Product(torch.autograd.Function):
    """The weight is dequantised again for the backward pass, so that no wide copy of it is kept."""

    @staticmethod
    def forward(context: Any, inputs: Tensor, weight: Int8Linear) -> Tensor:
        context.weight = weight
        return linear(inputs, weight.matrix(inputs.dtype))

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return gradient @ context.weight.matrix(gradient.dtype), None


def _norm(layer: Any, inputs: Tensor) -> Tensor:
    """On CUDA, autocast would give float32, which each of the layers that read it would cast again."""
    device, weight = inputs.device.type, layer.weight
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else weight.dtype
    with torch.autocast(device, enabled=False):
        return rms_norm(inputs.to(weight.dtype), weight.shape, weight, layer.variance_epsilon).to(dtype)


def _dropout(layer: nn.Module, share: float, inputs: Tensor) -> Tensor:
    """PyTorch's CPU kernel draws a random number for each value. Here one serves four."""
    if not (layer.training and share):
        return inputs
    draws = torch.empty(inputs.numel() // 4 + 1, dtype=torch.int64).random_(-(2**63), None).view(torch.int16)
    kept = draws[: inputs.numel()] >= round(share * 2**16) - 2**15
    return inputs * kept.view(inputs.shape).to(inputs.dtype).div_(1 - share)


def _attend(
    layer: Any,
    hidden_states: Tensor,
    mask: Tensor | None = None,
    key_value_states: Tensor | None = None,
    position_bias: Tensor | None = None,
    **unused: Any,
) -> tuple[Tensor, Tensor, None]:
    """T5's attention. The first layer puts the mask into the bias, which it hands on to the others."""
    source = hidden_states if key_value_states is None else key_value_states
    steps = hidden_states.shape[1]
    bias = _masked_bias(layer, mask, steps, source) if position_bias is None else position_bias

    def heads(values: Tensor) -> Tensor:
        return values.unflatten(-1, (layer.n_heads, -1)).transpose(1, 2)

    def weigh(scores: Tensor) -> Tensor:
        return _dropout(layer, layer.dropout, scores.add_(bias).softmax(-1))

    queries = heads(layer.q(hidden_states))
    is_short = key_value_states is not None and 2 * steps < layer.key_value_proj_dim
    if is_short and _is_matrix(layer.k) and _is_matrix(layer.v):
        # For a short target, projecting the queries costs less than projecting the whole source twice.
        keys, values = (_matrix(part).unflatten(0, (layer.n_heads, -1)) for part in (layer.k, layer.v))
        folded = torch.einsum("bhtk,hkd->bhtd", queries, keys)
        weights = weigh(torch.einsum("bhtd,bsd->bhts", folded, source))
        mixed = torch.einsum("bhtd,hkd->bhtk", torch.einsum("bhts,bsd->bhtd", weights, source), values)
    else:
        mixed = weigh(queries @ heads(layer.k(source)).mT) @ heads(layer.v(source))
    return layer.o(mixed.transpose(1, 2).flatten(2)), bias, None


def _masked_bias(layer: Any, mask: Tensor | None, steps: int, source: Tensor) -> Tensor:
    bias = source.new_zeros(())
    if layer.has_relative_attention_bias:
        bias = layer.compute_bias(steps, steps).contiguous()
    if mask is None:
        mask = torch.ones(steps, source.shape[1], dtype=torch.bool)
        mask = mask.tril() if layer.is_causal else mask
    return bias.where(mask, -torch.inf) if mask.dtype == torch.bool else bias + mask


def _is_matrix(layer: Any) -> bool:
    """Whether a layer multiplies by one matrix: it is not quantised, and drops none of its input."""
    if is_plain_lora(layer) and type(layer.lora_dropout["default"]) is nn.Identity:
        layer = layer.base_layer
    return type(layer) is nn.Linear


def _matrix(layer: Any) -> Tensor:
    if type(layer) is nn.Linear:
        return layer.weight
    up, down = layer.lora_B["default"].weight, layer.lora_A["default"].weight
    return torch.addmm(layer.weight, up, down, alpha=layer.scaling["default"])
