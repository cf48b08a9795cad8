"""Telling built-in specs from the user's files of the same names."""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from toolkit.core.places import BUILTIN

PREFIX = "builtin:"
"""Before a name, it passes over the user's files."""
SUFFIXES = (".yaml", ".yml")
_FOLDERS = [(BUILTIN / kind).resolve() for kind in ("tasks", "models", "metrics")]


def spec_files(folder: Path) -> list[Path]:
    return sorted(file for file in folder.glob("*") if file.suffix.lower() in SUFFIXES)


def is_builtin_folder(folder: Path) -> bool:
    return folder.resolve() in _FOLDERS


@cache
def builtin_files(kind: str) -> dict[str, Path]:
    """By name, without those that are only there to be extended."""
    return {file.stem: file for file in sorted((BUILTIN / kind).glob("[!_]*.yaml"))}


def is_builtin_name(kind: str, name: str) -> bool:
    return any(file.stem == name for file in spec_files(BUILTIN / kind))


def is_hidden(kind: str, name: str) -> bool:
    """Whether a file in the working folder takes a built-in name."""
    is_taken = any(file.stem == name for file in spec_files(Path(kind)))
    return is_taken and is_builtin_name(kind, name) and not is_builtin_folder(Path(kind))


def unhidden(kind: str, name: str) -> str:
    """What names the built-in spec of this name, if there is one."""
    return PREFIX + name if is_hidden(kind, name) else name


def with_builtin_metrics(content: Mapping[str, Any]) -> dict[str, Any]:
    """A task's content, with its metrics and those of its variants leading to the built-in ones."""
    changes: dict[str, Any] = {}
    if "metrics" in content:
        changes["metrics"] = [unhidden("metrics", name) for name in content["metrics"]]
    if variants := content.get("variants"):
        changes["variants"] = {name: with_builtin_metrics(own or {}) for name, own in variants.items()}
    return {**content, **changes}
