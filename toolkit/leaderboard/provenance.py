"""How a run was made, less what must not be published: prompts, addresses, keys and local paths."""

import re
import shlex
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PureWindowsPath
from typing import Any

from toolkit.leaderboard.submission import Provenance, Training
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.specs.model import recorded_kind
from toolkit.specs.task import Task

_PRIVATE_KEY = re.compile(
    r"(^|[._])(server|url|request|key|env|data|prompt|template|instruction|prefix|demonstrations)(\.|$)"
)
_HARMLESS_VALUE = re.compile(r"true|false|null|\d{1,6}(\.\d+)?")
_URL = re.compile(r"\b[a-z][a-z0-9+]{0,20}://\S+")
_PATH = re.compile(r"(?<![\w./~-])(~?|\.\.?|[A-Za-z]:)[/\\][\w.][^\s'\",;]*")
_WHOLE_PATH = re.compile(r"(~?|\.\.?|[A-Za-z]:)[/\\].+")
_LOCAL_OPTIONS = ("--out", "--data-dir", "--ray-address")
_FILE_OPTIONS = ("--predictions", "--task", "--model", "--metric")
_HIDDEN = "..."


def describe(
    record: RunRecord, task: Task, description: str, training_data: str, precision: str
) -> Provenance:
    """The last three arguments are the submitter's words. If empty, the run's own record fills in."""
    training = [
        Training(**_public({key: part[key] for key in Training.model_fields})) for part in record.training
    ]
    precisions = [*_find(record.model, ("dtype", "precision", "quantization"))]
    spec = record.model_spec or {}
    settings: dict[str, Any] = {}
    if record.source == "eval" and task.prompt and recorded_kind(spec).uses_task_prompt:
        shown = task.prompt.demonstrations
        settings = {"generation": task.generation.model_dump(mode="json")}
        settings |= {"choose": task.answer.choose, "shots": shown.k, "shots_chosen": shown.select}
    return Provenance(
        description=description or _public(spec.get("description", "")),
        system=_public(record.system),
        variant=record.variant,
        source=record.source,
        precision=precision or ", ".join(dict.fromkeys(precisions)),
        training_data=training_data or _public(spec.get("training_data", "")),
        training=training,
        rows_seen_in_training=record.overlap.rows,
        command=public_command(record.command),
        created=record.created,
        seed=record.seed,
        model=_public(record.model),
        settings=_public(settings),
        counts=record.counts,
        versions=record.versions,
        hardware=_public(record.hardware),
    )


def public_warnings(warnings: Iterable[RunWarning]) -> list[RunWarning]:
    """Without those on single metrics, which a submission may not claim."""
    return [
        RunWarning(kind=warning.kind, message=_public(warning.message))
        for warning in warnings
        if warning.kind not in ("missing_metric", "older_rules", "note")
    ]


def public_command(command: str) -> str:
    """The command without its folders, with files by their bare names, and with private settings hidden."""
    words = shlex.split(command)
    kept = []
    for previous, word in zip(["", *words], words, strict=False):
        if word in _LOCAL_OPTIONS or previous in _LOCAL_OPTIONS:
            continue
        if previous == "--set":
            key, _, value = word.partition("=")
            is_private = (_PRIVATE_KEY.search(key) or "{" in value) and not _HARMLESS_VALUE.fullmatch(value)
            kept.append(f"{key}={_HIDDEN if is_private else _public(value)}")
        elif previous in _FILE_OPTIONS and not word.startswith(("hf:", "openai:")):
            kept.append(_bare_name(word))
        else:
            kept.append(_public(word))
    return shlex.join(kept)


def _public(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _public(inner) for key, inner in value.items() if not _PRIVATE_KEY.search(key)}
    if isinstance(value, list | tuple):
        return [_public(inner) for inner in value]
    if not isinstance(value, str):
        return value
    if _WHOLE_PATH.fullmatch(value):  # It may hold spaces.
        return _bare_name(value)
    return _PATH.sub(lambda path: _bare_name(path[0]), _URL.sub(_HIDDEN, value))


def _bare_name(path: str) -> str:
    return PureWindowsPath(path).name  # which knows both separators


def _find(value: Any, keys: tuple[str, ...]) -> Iterator[str]:
    """The texts under these keys, in a system and in its parts."""
    if isinstance(value, Mapping):
        yield from (value[key] for key in keys if isinstance(value.get(key), str))
        value = list(value.values())
    for inner in value if isinstance(value, list) else []:
        yield from _find(inner, keys)
