"""bfloat16 on a CPU that lacks it, at about the speed of float32."""

from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from toolkit.backends.devices import has_bfloat16

_aten = torch.ops.aten
_PRODUCTS = {
    *(_aten.mm, _aten.bmm, _aten.addmm, _aten.addmm_, _aten.baddbmm),
    _aten._scaled_dot_product_flash_attention_for_cpu,
    _aten._scaled_dot_product_flash_attention_for_cpu_backward,
    # These arrive whole only in inference mode.
    *(_aten.linear, _aten.matmul, _aten.einsum, _aten.scaled_dot_product_attention),
}


def widened_products(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[Any]:
    """Multiply in float32 and round the result, as bfloat16 hardware does. Stored tensors stay bfloat16."""
    is_emulated = device.type == "cpu" and dtype == torch.bfloat16 and not has_bfloat16(device)
    return _Widening() if is_emulated else nullcontext()


class _Widening(TorchDispatchMode):
    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs, operator = kwargs or {}, func.overloadpacket
        if operator not in _PRODUCTS or "out" in kwargs or _first_tensor(args).dtype != torch.bfloat16:
            return func(*args, **kwargs)
        wide_args, wide_kwargs = tree_map_only(Tensor, _widen, (args, kwargs))
        result = func(*wide_args, **wide_kwargs)
        if operator is _aten.addmm_:
            return args[0].copy_(result)
        if operator is _aten._scaled_dot_product_flash_attention_for_cpu:
            return result[0].bfloat16(), result[1]  # its log-sum-exp is float32 at any precision
        return tree_map_only(Tensor, Tensor.bfloat16, result)


def _first_tensor(args: Any) -> Tensor:
    return args[1][0] if isinstance(args[0], str) else args[0]  # einsum's equation comes first


def _widen(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor
