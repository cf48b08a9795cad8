"""Nested mappings, such as a YAML file's content."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

Keys = tuple[str, ...]
"""The way into nested mappings."""


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Mappings merge key by key; any other value replaces the old one."""
    merged = dict(base)
    for key, value in changes.items():
        old = merged.get(key)
        merged[key] = merge(old, value) if isinstance(old, Mapping) and isinstance(value, Mapping) else value
    return merged


def under(keys: Sequence[str], value: Any) -> Any:
    return {keys[0]: under(keys[1:], value)} if keys else value


def nest(dotted: Mapping[str, Any]) -> dict[str, Any]:
    return reduce(merge, (under(key.split("."), value) for key, value in dotted.items()), {})


def leaves(value: Any, keys: Keys = ()) -> Iterator[tuple[Keys, Any]]:
    """Each value that is no mapping, with its keys."""
    if isinstance(value, Mapping):
        for key, inner in value.items():
            yield from leaves(inner, (*keys, key))
    else:
        yield keys, value


def texts(value: Any) -> Iterator[tuple[Keys, str]]:
    return ((keys, leaf) for keys, leaf in leaves(value) if isinstance(leaf, str))
