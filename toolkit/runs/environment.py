"""The software and hardware that a run is made on."""

import os
import platform
import sys
from contextlib import suppress
from functools import cache
from importlib import metadata
from typing import Any

_LIBRARIES = (
    "torch",
    "transformers",
    "tokenizers",
    "peft",
    "bitsandbytes",
    "sentence-transformers",
    "openai",
    "numpy",
)


def toolkit_version() -> str:
    return metadata.version("reasoning-toolkit")


@cache
def library_versions() -> dict[str, str]:
    versions = {"toolkit": toolkit_version(), "python": platform.python_version()}
    for name in _LIBRARIES:
        with suppress(metadata.PackageNotFoundError):
            versions[name] = metadata.version(name)
    return versions


def hardware() -> dict[str, Any]:
    found: dict[str, Any] = {
        "system": platform.system(),
        "machine": platform.machine(),
        "cpus": os.cpu_count(),
    }
    # A run that needed no torch should not wait for it here.
    if (torch := sys.modules.get("torch")) and torch.cuda.is_available():
        found["gpus"] = [torch.cuda.get_device_name(number) for number in range(torch.cuda.device_count())]
    return found
