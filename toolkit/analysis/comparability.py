"""What two sides must share to be compared, and what else sets them apart."""

from collections.abc import Iterator, Mapping
from typing import Any

from toolkit.analysis.sides import Side, require_same, require_same_rows
from toolkit.answers.reading import OutputReader
from toolkit.runs.writer import differences

_RULES = ("type", "labels", "aliases", "options")
_FORMAT = ("marker", "pattern")
"""They read the format that a prompt asks for. So they may change with the prompt, but not without it."""
_SYSTEM = ("choose", "calculator")


def require_comparable(baseline: Side, run: Side) -> None:
    """Both must stand on the same rows, and read answers by the same rules."""
    paths, old, new = [baseline.path, run.path], baseline.task.answer, run.task.answer
    require_same_rows(paths, baseline.rows, run.rows)
    changed = {key: getattr(new, key) for key in _FORMAT if getattr(new, key) != getattr(old, key)}
    is_reread = changed and _wording(baseline) == _wording(run) and _reads_otherwise(baseline, changed)
    advice = "Score both in the same way: `toolkit score` takes a run's predictions.jsonl."
    if baseline.outputs is None:
        advice = "Renew the baseline: it keeps no outputs to read again."
    require_same("protocol", paths, [baseline.protocol, run.protocol], advice)
    for key in [*_RULES, *changed] if is_reread else _RULES:
        require_same(f"answer.{key}", paths, [getattr(old, key), getattr(new, key)], advice)


def setup_differences(baseline: Side, run: Side) -> list[str]:
    """Of what is known on both sides."""
    old, new = _setup(baseline), _setup(run)
    keys = [key for key in new if key in old and not (key == "prompt" and old["variant"] != new["variant"])]
    return [text for key in keys for text in _differences(key, old[key], new[key])]


def _differences(key: str, old: Any, new: Any) -> Iterator[str]:
    if key == "prompt":  # Its first words seldom show the change.
        old, new = old or {}, new or {}
        return (f"prompt.{name} has changed" for name in old | new if old.get(name) != new.get(name))
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        shared = [name for name in new if name in old]
        old, new = ({name: side[name] for name in shared} for side in (old, new))
    return differences({key: old}, {key: new})


def _setup(side: Side) -> dict[str, Any]:
    return {**side.setup, "answer": side.task.answer.model_dump(include={*_FORMAT, *_SYSTEM})}


def _wording(side: Side) -> object:
    prompt = side.task.prompt
    return prompt and (prompt.instruction, prompt.template, prompt.answer_format, prompt.target)


def _reads_otherwise(side: Side, changes: Mapping[str, Any]) -> bool:
    task = side.task
    other = task.model_copy(update={"answer": task.answer.model_copy(update=changes)})
    readers = OutputReader(task), OutputReader(other)
    return side.outputs is None or any(
        len({reader.read(example, output, side.protocol).answer for reader in readers}) > 1
        for example, output in zip(side.examples, side.outputs, strict=True)
    )
