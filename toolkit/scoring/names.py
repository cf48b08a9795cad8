"""What a paper calls a score."""

from collections.abc import Iterable
from contextlib import suppress

from toolkit.core.errors import InputError
from toolkit.specs.builtin import builtin_files
from toolkit.specs.lookup import load_metric


def readable_names(keys: Iterable[str], own_metrics: Iterable[str] = ()) -> dict[str, str]:
    """By key: its name in a built-in metric or in one of these files, or else the key in plain words."""
    names: dict[str, str] = {}
    for reference in [*map(str, builtin_files("metrics").values()), *own_metrics]:
        with suppress(InputError):  # A run outlives its metric's file.
            names |= load_metric(reference).names
    return {key: names.get(key) or key.replace("_at_", "@").replace("_", " ") for key in keys}
