"""Choosing a device and a precision, and knowing how much memory there is."""

import re
from functools import cache
from pathlib import Path

import psutil
import torch

from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.records import Precision

_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))
# Only CUDA's caching allocator raises an error of its own type.
_OUT_OF_MEMORY = re.compile(
    "out of memory"  # the CUDA driver, MPS
    "|_ALLOC(ATION)?_FAILED"  # cuBLAS, cuDNN
    "|Invalid buffer size"  # MPS
    "|can(no|')t allocate memory|bad_alloc"  # Linux, macOS
    "|not enough memory|bad allocation|paging file is too small",  # Windows
    re.IGNORECASE,
)


def choose_device(name: str | None) -> torch.device:
    """The named device, or else the first GPU that PyTorch can run on, or else the CPU."""
    if name in (None, "auto"):
        return _default_device()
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
    if device.type == "cuda" and (reason := _missing_kernels(device.index or 0)):
        raise InputError(f"--device {name}: {reason} Or use --device cpu.")
    return torch.device(device.type, device.index or 0)


@cache
def _default_device() -> torch.device:
    for index in range(torch.cuda.device_count() if torch.cuda.is_available() else 0):
        if not (reason := _missing_kernels(index)):
            return torch.device("cuda", index)
        say(f"Not using cuda:{index}: {reason}", "yellow")
    return torch.device("cpu")


def _missing_kernels(index: int) -> str | None:
    """Machine code (sm_80) serves later cards of its generation, and PTX (compute_80) all later cards."""
    built = re.findall(r"(sm|compute)_(\d+)(\d)", " ".join(torch.cuda.get_arch_list()))
    card = torch.cuda.get_device_capability(index)
    # A ROCm build has names of another form.
    if not built or any(
        (int(major), int(minor)) <= card and (kind == "compute" or int(major) == card[0])
        for kind, major, minor in built
    ):
        return None
    return (
        f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(index)} (compute "
        f"capability {card[0]}.{card[1]}). Install a build that has: https://pytorch.org/get-started/locally/."
    )


def has_bfloat16(device: torch.device) -> bool:
    """Whether the hardware multiplies in bfloat16. PyTorch's emulation is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()


def choose_dtype(dtype: Precision | None, device: torch.device) -> torch.dtype:
    """Never float16, in which T5 overflows."""
    if dtype is None:
        return torch.bfloat16 if device.type == "cuda" and has_bfloat16(device) else torch.float32
    if dtype not in ("float32", "bfloat16"):
        raise InputError(f"--dtype {dtype}: choose float32 or bfloat16.")
    return getattr(torch, dtype)


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def total_memory(device: torch.device) -> int:
    """In bytes. Unlike the free memory it does not vary, so plans made from it can be repeated."""
    if device.type == "cuda":
        share = torch.cuda.get_per_process_memory_fraction(device)
        return int(share * torch.cuda.get_device_properties(device).total_memory)
    limits = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.is_file()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return True
    return isinstance(error, RuntimeError | OSError) and bool(_OUT_OF_MEMORY.search(str(error)))
