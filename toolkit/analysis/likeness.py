"""What two results must share to be compared, and what else sets them apart."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from toolkit.analysis.results import Result, Rows
from toolkit.answers.reading import read_answer
from toolkit.core.errors import InputError
from toolkit.runs.writer import differences

_RULES = ("type", "labels", "options")
_FORMAT = ("marker", "pattern")
"""They read the format that a prompt asks for. So they may change with the prompt, but not without it."""
_SYSTEM = ("choose", "calculator")


def require_same_rows(place: Path, rows: Rows, other_place: Path, other: Rows) -> None:
    for aspect, first, second in [
        ("task", rows.task, other.task),
        ("split", rows.split, other.split),
        ("data (by fingerprint)", rows.fingerprint, other.fingerprint),
        ("fold", rows.fold or "all", other.fold or "all"),
        ("number of rows", rows.count, other.count),
    ]:
        if first != second:
            raise refusal(aspect, place, first, other_place, second)


def require_same_rules(baseline: Result, run: Result) -> None:
    aspects: list[tuple[str, object, object]] = [("protocol", baseline.protocol, run.protocol)]
    if (old := baseline.task) and (new := run.task):
        aspects += [(f"answer.{key}", getattr(old.answer, key), getattr(new.answer, key)) for key in _RULES]
        changed = {key: getattr(new.answer, key) for key in _FORMAT}
        changed = {key: value for key, value in changed.items() if value != getattr(old.answer, key)}
        if changed and _wording(baseline) == _wording(run) and _reads_otherwise(baseline, changed):
            aspects += [(f"answer.{key}", getattr(old.answer, key), value) for key, value in changed.items()]
    for aspect, first, second in aspects:
        if first != second:
            advice = "Score both in the same way: `toolkit score` takes a run's predictions.jsonl."
            raise refusal(aspect, baseline.path, first, run.path, second, advice)


def refusal(
    aspect: str, place: Path, value: object, other_place: Path, other: object, advice: str = ""
) -> InputError:
    sides = f"{place} has {value}, {other_place} has {other}"
    return InputError(f"Cannot compare runs that differ in {aspect}: {sides}. {advice}".strip())


def setup_differences(baseline: Result, run: Result) -> list[str]:
    """Of what is known on both sides."""
    old, new = _setup(baseline), _setup(run)
    keys = [key for key in new if key in old and not (key == "prompt" and old["variant"] != new["variant"])]
    return [text for key in keys for text in _differences(key, old[key], new[key])]


def _differences(key: str, old: Any, new: Any) -> Iterator[str]:
    if key == "prompt":  # Its first words seldom show the change.
        parts = (
            name for name in {**(old or {}), **(new or {})} if (old or {}).get(name) != (new or {}).get(name)
        )
        return (f"prompt.{name} has changed" for name in parts)
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        shared = [name for name in new if name in old]
        old, new = ({name: side[name] for name in shared} for side in (old, new))
    return differences({key: old}, {key: new})


def _setup(result: Result) -> dict[str, Any]:
    answer = result.task.answer.model_dump(include={*_FORMAT, *_SYSTEM}) if result.task else {}
    return {**result.setup, "answer": answer}


def _wording(result: Result) -> object:
    prompt = result.task and result.task.prompt
    return prompt and (prompt.instruction, prompt.template, prompt.target)


def _reads_otherwise(result: Result, changes: Mapping[str, Any]) -> bool:
    if not (task := result.task):
        return False
    other = task.model_copy(update={"answer": task.answer.model_copy(update=changes)})
    return any(
        len({read_answer(each, example, result.output(row), result.protocol) for each in (task, other)}) > 1
        for row, example in enumerate(result.examples())
    )
