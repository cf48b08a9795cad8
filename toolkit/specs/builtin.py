"""Keeping the names in a built-in spec from leading to a user's file of the same name."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from toolkit.core.places import BUILTIN

PREFIX = "builtin:"
"""Before a name, it passes over the user's files."""

# The kind of spec that a key names, by the end of the key's path.
_NAMING_KEYS = {
    ("metrics",): "metrics",
    ("tasks",): "tasks",
    ("trained_on",): "tasks",
    ("starts_from",): "tasks",
    ("prover", "model"): "models",
    ("verifier",): "models",
    ("retriever",): "models",
}


def is_builtin_folder(folder: Path) -> bool:
    return folder.resolve() in [(BUILTIN / kind).resolve() for kind in set(_NAMING_KEYS.values())]


def is_builtin_name(kind: str, name: str) -> bool:
    return any(file.stem == name for file in (BUILTIN / kind).glob("*.yaml"))


def is_hidden(kind: str, name: str) -> bool:
    """Whether a file in the working folder takes a built-in name."""
    is_taken = any(
        file.stem == name and file.suffix.lower() in (".yaml", ".yml") for file in Path(kind).glob("*")
    )
    return is_taken and is_builtin_name(kind, name) and not is_builtin_folder(Path(kind))


def unhidden(kind: str, name: str) -> str:
    """What names the built-in spec of this name, if there is one."""
    return PREFIX + name if is_hidden(kind, name) else name


def with_builtin_names(value: Any, keys: tuple[str, ...] = ()) -> Any:
    """A spec's content, with each name in it leading to the built-in spec."""
    if isinstance(value, Mapping):
        return {key: with_builtin_names(inner, (*keys, key)) for key, inner in value.items()}
    if isinstance(value, list):
        return [with_builtin_names(inner, keys) for inner in value]
    return unhidden(kind, value) if isinstance(value, str) and (kind := kind_named_by(keys)) else value


def kind_named_by(keys: tuple[str, ...]) -> str | None:
    return _NAMING_KEYS.get(keys[-2:]) or _NAMING_KEYS.get(keys[-1:])


def texts(value: Any, keys: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each text in nested mappings, with its path of keys."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from texts(inner, (*keys, key))
    elif isinstance(value, str):
        yield keys, value
