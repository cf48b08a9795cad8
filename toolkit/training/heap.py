"""Keeping freed memory in the process while a CPU trains.

glibc gives large blocks back to the system at once, and faulting them in again takes a third of a step.
"""

import ctypes
import platform

import psutil
import torch

from toolkit.backends.devices import total_memory

_TRIM_THRESHOLD, _MOST_MAPPINGS = -1, -4
_glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    if _glibc:
        _glibc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        _glibc.mallopt(_MOST_MAPPINGS, 0)


def release_if_scarce() -> None:
    """Blocks of changing sizes leave holes in the heap, which must not cost the training its life."""
    total, memory = total_memory(torch.device("cpu")), psutil.Process().memory_info().rss
    if _glibc and (memory > total / 2 or psutil.virtual_memory().available < total / 8):
        _glibc.malloc_trim(0)
