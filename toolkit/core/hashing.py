"""Content hashes."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode


def digest(value: object) -> str:
    """The hash of a JSON value, whatever the order of its keys."""
    return digest_all([value])


def digest_all(values: Iterable[object]) -> str:
    hasher = hashlib.sha256()
    for value in values:
        hasher.update(_canonical(value).encode() + b"\n")
    return hasher.hexdigest()[:32]


def digest_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
