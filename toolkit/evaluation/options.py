"""The options that the commands and the Python API share."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypedDict, get_args

from pydantic_core import to_json

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Precision, Runtime, ScoringProtocol
from toolkit.specs.overrides import Settings


class RunOptions(TypedDict, total=False):
    """Each is the command-line option of that name. `sets` is `--set`, and `metrics` is `--metric`."""

    split: str | None
    variant: str | None
    fold: int | None
    sets: Settings | None
    metrics: Sequence[str] | None
    protocol: ScoringProtocol
    device: str | None
    data_dir: str | Path | None
    out: str | Path | None


class ScoreOptions(RunOptions, total=False):
    column: str | None
    labels: Sequence[str] | None
    name: str | None


class EvalOptions(RunOptions, total=False):
    limit: int | None
    dtype: Precision | None
    train: bool
    workers: int | None
    ray_address: str | None
    refused_as_wrong: bool


def check_options(options: Mapping[str, Any], valid: Mapping[str, Any]) -> None:
    for name in options.keys() - valid.keys():
        raise InputError(f"There is no option '{name}'. {did_you_mean(name, valid)}")
    for name, choices in (("protocol", get_args(ScoringProtocol)), ("dtype", get_args(Precision))):
        if options.get(name) not in (None, *choices):
            raise InputError(f"{name} must be {' or '.join(choices)}, not {options[name]!r}.")
    for name in ("split", "variant", "fold", "limit"):
        if isinstance(options.get(name), list | tuple):
            several = " evaluate_all takes several as `variants`." if name == "variant" else ""
            raise InputError(f"{name} takes one value.{several}")
    for name in ("sets", "metrics", "labels"):
        if isinstance(options.get(name), str):
            raise InputError(f"{name} takes a list, such as [{options[name]!r}].")


def runtime_of(options: RunOptions) -> Runtime:
    data_dir = options.get("data_dir")
    return Runtime(device=options.get("device"), data_dir=Path(data_dir) if data_dir else None)


def command_line(verb: str, options: Mapping[str, Any]) -> str:
    words = ["toolkit", verb]
    for name, value in options.items():
        if value is None or name == "ray_address" or (name, value) == ("protocol", "default"):
            continue
        if name == "train":
            words += ["--train"] if value else []
            continue
        if isinstance(value, Mapping):
            value = [f"{key}={to_json(inner, fallback=str).decode()}" for key, inner in value.items()]
        values = [",".join(value)] if name == "labels" else value if name in ("sets", "metrics") else [value]
        flag = {"sets": "set", "metrics": "metric"}.get(name, name).replace("_", "-")
        if isinstance(value, bool):
            words += [f"--{flag}"] if value else []
        else:
            words += [word for each in values for word in (f"--{flag}", str(each))]
    return shlex.join(words)
