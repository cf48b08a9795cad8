"""Sending a package to workers through Ray's object store."""

import hashlib
import shutil
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import ray
from filelock import FileLock

from toolkit.core.hashing import digest
from toolkit.core.places import cache_dir
from toolkit.distributed.packing import Package

_CHUNK_BYTES = 64 * 2**20


@dataclass(frozen=True)
class Shipment:
    key: str
    """A hash of the content."""
    chunks: dict[str, list[Any]]
    """Each file's object references. In chunks, no file has to fit in memory."""

    def unpack(self) -> Path:
        """The folder on this machine. Its workers share one copy, which later runs reuse."""
        folder = cache_dir("shipped") / self.key
        with FileLock(folder.with_suffix(".lock")):
            if not folder.is_dir():
                unfinished = folder.with_suffix(".partial")
                shutil.rmtree(unfinished, ignore_errors=True)
                for place, references in self.chunks.items():
                    (unfinished / place).parent.mkdir(parents=True, exist_ok=True)
                    with (unfinished / place).open("wb") as file:
                        file.writelines(map(ray.get, references))
                unfinished.rename(folder)
        return folder


def ship(package: Package) -> Shipment:
    chunks = {name: [ray.put(text.encode())] for name, text in package.specs.items()}
    hashes = {}
    for place, path in package.files.items():
        chunks[place], hasher = [], hashlib.sha256()
        with path.open("rb") as file:
            for chunk in iter(partial(file.read, _CHUNK_BYTES), b""):
                hasher.update(chunk)
                chunks[place].append(ray.put(chunk))
        hashes[place] = hasher.hexdigest()
    return Shipment(digest([package.specs, hashes]), chunks)
