"""What makes two rows the same item."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, islice
from typing import Any

from toolkit.core.errors import did_you_mean
from toolkit.core.records import Example
from toolkit.data.templates import plain_name, variable_paths
from toolkit.data.values import comparable
from toolkit.specs.task import Task

_MOST_SELECTIONS = 64


def content_key(task: Task, fields: Mapping[str, Any]) -> str:
    """A hash of the fields of `data.identity`, or else of those that the prompt shows, or else of all."""
    if not task.data.identity:
        return _hash([*_shown(task, fields)] or [fields[name] for name in sorted(fields)])
    try:
        return _hash([fields[name] for name in task.data.identity])
    except KeyError as error:
        hint = did_you_mean(error.args[0], fields)
        raise task.mistake("data.identity", f"{error} is not a field. {hint}") from None


def possible_keys(task: Task, example: Example) -> Iterator[str]:
    """The keys under which a training may have recorded this row: its prompt may have shown other fields."""
    yield example.key
    if not task.data.identity:
        values = [example.fields[name] for name in sorted(example.fields)]
        yield _hash(values)
        selections = (each for size in range(1, len(values)) for each in combinations(values, size))
        yield from map(_hash, islice(selections, _MOST_SELECTIONS))


def _shown(task: Task, fields: Mapping[str, Any]) -> Iterator[Any]:
    for name, *keys in variable_paths(task.prompt.template, task.prompt.instruction) if task.prompt else ():
        if (field := name if name in fields else plain_name(name)) in fields:
            value = fields[field]
            for key in keys:
                value = value.get(key, value) if isinstance(value, dict) else value
            yield value


def _hash(values: Iterable[Any]) -> str:
    return hashlib.sha256(ascii(comparable(" | ".join(map(str, values)))).encode()).hexdigest()[:16]
