"""The options of `eval`, `score` and `train`, checked and resolved once.

Each field is the command-line option of its name. `sets` is `--set`, and `metrics` is `--metric`.
"""

import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any, Self, get_args

from pydantic_core import to_json

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import MAX_SAMPLES, Engine, Precision, Runtime, ScoringProtocol
from toolkit.specs.overrides import Overrides, Settings

_CHOICES = {"protocol": get_args(ScoringProtocol), "dtype": get_args(Precision), "engine": get_args(Engine)}
_REPEATED_FLAGS = {"sets": "set", "metrics": "metric"}


@dataclass(frozen=True, kw_only=True)
class Request:
    split: str | None = None
    variant: str | None = None
    fold: int | None = None
    sets: Settings = ()
    device: str | None = None
    data_dir: str | Path | None = None
    out: str | Path | None = None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> Self:
        """From a caller's keyword arguments. None stands for the default."""
        valid = [field.name for field in fields(cls)]
        for name, value in options.items():
            if name not in valid:
                raise InputError(f"There is no option '{name}'. {did_you_mean(name, valid)}")
            if name in _CHOICES and value not in (None, *_CHOICES[name]):
                raise InputError(f"{name} must be {' or '.join(_CHOICES[name])}, not {value!r}.")
            if name in (*_REPEATED_FLAGS, "labels"):
                if isinstance(value, str):
                    raise InputError(f"{name} takes a list, such as [{value!r}].")
            elif isinstance(value, list | tuple):
                several = " evaluate_all takes several as `variants`." if name == "variant" else ""
                raise InputError(f"{name} takes one value.{several}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    @classmethod
    def options_in(cls, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Those of a command's arguments that belong to the request."""
        return {field.name: arguments[field.name] for field in fields(cls) if field.name in arguments}

    @cached_property
    def overrides(self) -> Overrides:
        return Overrides.parse(self.sets)

    @cached_property
    def runtime(self) -> Runtime:
        chosen = {name: getattr(self, name) for name in ("device", "dtype", "seed") if hasattr(self, name)}
        return Runtime(**chosen, data_dir=Path(self.data_dir) if self.data_dir else None)

    def command_line(self, verb: str, **particulars: Any) -> str:
        """The command that asks for the same. `particulars` come first, and replace the request's values."""
        given = {f.name: value for f in fields(self) if (value := getattr(self, f.name)) != f.default}
        words = ["toolkit", verb]
        options = particulars | given | particulars
        for name, value in sorted(options.items(), key=lambda option: option[0] == "out"):
            flag = f"--{_REPEATED_FLAGS.get(name, name).replace('_', '-')}"
            if isinstance(value, Mapping):
                value = [f"{key}={to_json(inner, fallback=str).decode()}" for key, inner in value.items()]
            elif name == "labels" and value is not None:
                value = ",".join(value)
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                values = value if name in _REPEATED_FLAGS else [value]
                words += [word for each in values for word in (flag, str(each))]
        return shlex.join(words)


@dataclass(frozen=True, kw_only=True)
class RunRequest(Request):
    metrics: Sequence[str] = ()
    protocol: ScoringProtocol = "default"
    perturb: str | None = None


@dataclass(frozen=True, kw_only=True)
class ScoreRequest(RunRequest):
    column: str | None = None
    labels: Sequence[str] | None = None
    name: str | None = None


@dataclass(frozen=True, kw_only=True)
class EvalRequest(RunRequest):
    limit: int | None = None
    samples: int = 1
    dtype: Precision | None = None
    engine: Engine | None = None
    train: bool = False
    workers: int | None = None
    ray_address: str | None = None
    refused_as_wrong: bool = False

    @property
    def uses_workers(self) -> bool:
        return bool(self.workers or self.ray_address)

    def __post_init__(self) -> None:
        if not (type(self.samples) is int and 1 <= self.samples <= MAX_SAMPLES):
            raise InputError(
                f"samples is a whole number from 1 to {MAX_SAMPLES:,}, not {self.samples!r:.40}."
            )


@dataclass(frozen=True, kw_only=True)
class TrainRequest(Request):
    recipe: str | None = None
    limit: int | None = None
    dtype: Precision | None = None
    seed: int = Runtime().seed
