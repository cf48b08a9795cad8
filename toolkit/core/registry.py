"""Named things that are imported on first use: the toolkit's own, its benchmarks' and other packages'."""

import tomllib
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from pathlib import Path
from pkgutil import resolve_name
from typing import Generic, TypeVar

from toolkit.core.errors import InputError, did_you_mean

Entry = TypeVar("Entry")


class Registry(Mapping[str, Entry], Generic[Entry]):
    """The entries under `group` in the toolkit's entries.toml files, and the entry points of that group.

    An installed package adds names. It cannot take a built-in one, whose meaning published scores rest on.
    """

    def __init__(self, group: str, noun: str) -> None:
        self._group, self._noun = group, noun
        self._loaded: dict[str, Entry] = {}

    def load(self, name: str) -> Entry:
        """Like indexing, but an unknown name is the user's mistake."""
        if name not in self:
            raise InputError(f"There is no {self._noun} '{name}'. {did_you_mean(name, self)}")
        return self[name]

    @property
    def builtin(self) -> Mapping[str, str]:
        return _builtin_entries().get(self._group, {})

    def __getitem__(self, name: str) -> Entry:
        if name not in self._loaded:
            reference = self.builtin.get(name) or self._installed[name]
            try:
                self._loaded[name] = resolve_name(reference)
            except (ImportError, AttributeError) as error:
                raise InputError(
                    f"The {self._noun} '{name}' ({reference}) cannot be loaded: {error}"
                ) from None
        return self._loaded[name]

    def __contains__(self, name: object) -> bool:
        return name in self.builtin or name in self._installed

    def __iter__(self) -> Iterator[str]:
        return iter({**self.builtin, **self._installed})

    def __len__(self) -> int:
        return len({*self.builtin, *self._installed})

    @cached_property
    def _installed(self) -> dict[str, str]:
        """Asked for last: finding them reads every installed package's metadata."""
        from importlib.metadata import entry_points

        return {point.name: point.value for point in entry_points(group=self._group)}


@cache
def _builtin_entries() -> dict[str, dict[str, str]]:
    """A benchmark's entries come after the general ones, so that it can refine one."""
    package = Path(__file__).parent.parent
    entries: dict[str, dict[str, str]] = {}
    for file in (package / "entries.toml", *sorted(package.glob("*/entries.toml"))):
        for group, named in tomllib.loads(file.read_text(encoding="utf-8")).items():
            entries.setdefault(group, {}).update(named)
    return entries
