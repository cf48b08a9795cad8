"""Where PyTorch's own choice of kernel is slow for our work."""

from contextlib import AbstractContextManager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

from toolkit.backends.widening import widened_products

_CUDA_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]
"""Not cuDNN's kernel, which plans anew for every shape. Nearly each of our batches has a new one."""


def fast_kernels(device: torch.device, dtype: torch.dtype) -> AbstractContextManager[Any]:
    """Encloses a model's passes."""
    return sdpa_kernel(_CUDA_ATTENTION) if device.type == "cuda" else widened_products(device, dtype)
