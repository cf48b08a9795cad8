"""Keeping freed memory in the `toolkit` command's process while a CPU trains.

glibc gives large blocks back to the system at once, and faulting them in again takes up to a fifth of a step.
The setting cannot be undone, so a library call leaves its caller's allocator alone.
"""

import ctypes
import platform

_TRIM_THRESHOLD, _MOST_MAPPINGS = -1, -4
_glibc: ctypes.CDLL | None = None


def allow_allocator_tuning() -> None:
    global _glibc
    _glibc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def keep_freed_memory() -> None:
    if _glibc:
        _glibc.mallopt(_TRIM_THRESHOLD, 2**31 - 1)
        _glibc.mallopt(_MOST_MAPPINGS, 0)


def release_if_scarce(total_memory: int) -> None:
    """Blocks of changing sizes leave holes in the heap, which must not use up the memory."""
    import psutil

    used, available = psutil.Process().memory_info().rss, psutil.virtual_memory().available
    if _glibc and (used > total_memory / 2 or available < total_memory / 8):
        _glibc.malloc_trim(0)
