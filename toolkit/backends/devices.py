"""Choosing a device and a precision, and knowing how much memory there is."""

from pathlib import Path

import psutil
import torch

from toolkit.core.errors import InputError
from toolkit.core.records import Precision

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def choose_device(name: str | None) -> torch.device:
    """The named device, or else CUDA if there is one."""
    if name in (None, "auto"):
        name = "cuda" if torch.cuda.is_available() else "cpu"
    try:
        device = torch.device(str(name))
    except RuntimeError:
        raise InputError(f"--device {name}: not a device. Use cpu, cuda or cuda:N.") from None
    if device.type == "cpu":
        return torch.device("cpu")
    accelerator = torch.accelerator.current_accelerator(check_available=True)
    count = torch.accelerator.device_count() if accelerator and accelerator.type == device.type else 0
    if (device.index or 0) >= count:
        raise InputError(f"--device {name}: PyTorch finds {count} {device.type} devices. Try --device cpu.")
    return torch.device(device.type, device.index or 0)


def choose_dtype(dtype: Precision | None, device: torch.device) -> torch.dtype:
    """Never float16, in which T5 overflows."""
    if dtype is None:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
        return torch.bfloat16 if native else torch.float32
    if dtype not in ("float32", "bfloat16"):
        raise InputError(f"--dtype {dtype}: choose float32 or bfloat16.")
    return getattr(torch, dtype)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def total_memory(device: torch.device) -> int:
    """In bytes. Unlike the free memory it does not vary, so plans made from it can be repeated."""
    if device.type == "cuda":
        return torch.cuda.get_device_properties(device).total_memory
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.is_file()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def is_out_of_memory(error: BaseException) -> bool:
    # The CPU allocator raises a plain RuntimeError.
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "can't allocate memory" in str(error)
