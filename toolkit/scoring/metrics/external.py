"""Metrics from outside the toolkit: a user's function, or one of Hugging Face `evaluate`."""

import inspect
import math
import runpy
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from importlib.util import find_spec
from numbers import Real
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from toolkit.core.errors import InputError, did_you_mean, missing_extra
from toolkit.core.hashing import digest, digest_file
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.interface import Inputs, MetricUnavailableError, Scorer
from toolkit.scoring.statistics import PERCENT
from toolkit.specs.metric import Metric

_JACKKNIFE_BLOCKS = 20


def open_external(metric: Metric) -> Scorer:
    if metric.implementation.startswith("evaluate:"):
        name = metric.implementation.removeprefix("evaluate:")
        script = metric.locate(name) if name.endswith(".py") else None
        return _Evaluate(metric=metric, target=name, file=script)
    source, _, name = metric.implementation.rpartition(":")
    file = metric.locate(f"{source.removesuffix('.py')}.py")
    if source.endswith(".py") and file is None:
        raise InputError(f"Metric '{metric.name}': there is no file '{source}' beside its YAML file.")
    return _Function(metric=metric, target=name, file=file)


@contextmanager
def _foreign_code() -> Iterator[None]:
    """Its faults cost only its own metric, and what it prints stays out of `--json`."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except MetricUnavailableError:
        raise
    except (Exception, SystemExit) as error:
        raise MetricUnavailableError(f"{type(error).__name__}: {error}") from error


def _is_number(value: object) -> bool:
    return isinstance(value, Real | np.bool_)


class _External(Scorer):
    metric: Metric
    target: str
    file: Path | None

    def keys(self) -> tuple[str, ...]:
        return self.metric.keys

    def settings(self) -> dict[str, Any]:
        settings = {
            "parameters": digest(self.metric.model_dump(mode="json")["parameters"])[:12],
            "scale": self.metric.scale,
        }
        if self.file:
            name = self.metric.implementation.removeprefix("evaluate:").rpartition("/")[2]
            settings |= {"implementation": name, "code": digest_file(self.file)[:12]}
        return settings

    def compute(self, inputs: Inputs) -> dict[str, Statistic]:
        raise NotImplementedError

    def measure(self, inputs: Inputs) -> dict[str, Statistic]:
        """Results are taken for fractions, so one in points would come out 100 times too high."""
        with _foreign_code():
            measured = self.compute(inputs)
        for key, statistic in measured.items():
            earned, out_of = statistic.rows.sum(axis=0)
            if "scale" not in self.metric.model_fields_set and abs(earned) > out_of * (1 + 1e-6):
                raise MetricUnavailableError(
                    f"'{key}' averages {earned / out_of:.4g}, which is no fraction. Give the metric "
                    "`scale: 1` to report it as it is, or `scale: 100` to multiply it by 100."
                )
        return measured

    def chosen(self, found: Sequence[str]) -> Sequence[str]:
        for key in self.metric.keys:
            if key not in found:
                raise MetricUnavailableError(f"It gave no number for '{key}'. {did_you_mean(key, found)}")
        return self.metric.keys or found

    def mean(self, values: Sequence[Any]) -> Statistic:
        """None leaves an example out."""
        numbers = np.array([0 if value is None else value for value in values], dtype=np.float64)
        counted = [value is not None for value in values]
        return Statistic.mean(numbers * (self.metric.scale / PERCENT), counted)


class _Function(_External):
    """Called with each answer and its gold, and with `output` and `fields` if it names them."""

    def compute(self, inputs: Inputs) -> dict[str, Statistic]:
        function, results = self._load(), []
        wanted = inspect.signature(function).parameters.keys() & {"output", "fields"}
        rows = zip(inputs.examples, inputs.predictions, inputs.texts(), strict=True)
        for example, prediction, answer in rows:
            offered = {"output": prediction.output, "fields": example.fields}
            extras = {name: offered[name] for name in wanted}
            result = function(answer, example.gold, **extras, **self.metric.parameters)
            results.append(self._by_key(result, example.index))
        found = list(dict.fromkeys(key for result in results for key in result))
        return {key: self.mean([result.get(key) for result in results]) for key in self.chosen(found)}

    def settings(self) -> dict[str, Any]:
        # Only once it has been imported: asking about a metric runs none of its code.
        module = sys.modules.get(self.metric.implementation.rpartition(":")[0])
        file = None if self.file else getattr(module, "__file__", None)
        return super().settings() | ({"code": digest_file(Path(file))[:12]} if file else {})

    def _load(self) -> Callable[..., Any]:
        if self.file is None:
            return resolve_name(self.metric.implementation)
        functions = {name: value for name, value in runpy.run_path(str(self.file)).items() if callable(value)}
        if self.target not in functions:
            hint = did_you_mean(self.target, functions)
            raise MetricUnavailableError(f"{self.file.name} has no function '{self.target}'. {hint}")
        return functions[self.target]

    def _by_key(self, result: Any, row: int) -> dict[str, Any]:
        only_key = self.metric.keys[0] if self.metric.keys else self.metric.name
        results = result if isinstance(result, Mapping) else {only_key: result}
        named = {str(key): value for key, value in results.items()}
        for key, value in named.items():
            if value is not None and not (_is_number(value) and math.isfinite(value)):
                raise MetricUnavailableError(f"For row {row}, '{key}' is {value!r:.60}, not a finite number.")
        return named


class _Evaluate(_External):
    """Its keys start with the metric's name, so that they are not taken for the built-in ones."""

    def compute(self, inputs: Inputs) -> dict[str, Statistic]:
        if find_spec("evaluate") is None:
            raise MetricUnavailableError(str(missing_extra("evaluate", "It")))
        import evaluate

        predictions, references = (np.array(each, dtype=object) for each in (inputs.texts(), inputs.golds()))
        parameters = dict(self.metric.parameters)
        options = {name: parameters.pop(name) for name in ("config_name", "revision") if name in parameters}
        module = evaluate.load(str(self.file or self.target), keep_in_memory=True, **options)

        def on_rows(rows: Any) -> dict[str, Any]:
            results = module.compute(
                predictions=predictions[rows].tolist(), references=references[rows].tolist(), **parameters
            )
            return {self._key(name): value for name, value in results.items()}

        return self._statistics(on_rows, len(predictions))

    def _key(self, result: str) -> str:
        return self.metric.name if result in (self.metric.name, "score") else f"{self.metric.name}_{result}"

    def _statistics(self, on_rows: Callable[[Any], dict[str, Any]], n: int) -> dict[str, Statistic]:
        whole = on_rows(slice(None))
        totals = [key for key, value in whole.items() if _is_number(value)]
        # Beside a total, a list as long as the data may be something else, such as BLEU's four precisions.
        lists = [
            key
            for key, value in whole.items()
            if isinstance(value, list | np.ndarray) and len(value) == n and all(map(_is_number, value))
            if not totals or key in self.metric.keys
        ]
        keys = self.chosen(totals + lists)
        blocks = min(n, _JACKKNIFE_BLOCKS)
        parts = [whole]
        if blocks > 1 and any(key in totals for key in keys):
            parts = [on_rows(np.arange(n) % blocks != block) for block in range(blocks)]
        return {
            key: self._jackknife(whole[key], [part[key] for part in parts], n)
            if key in totals
            else self.mean(whole[key])
            for key in keys
        }

    def _jackknife(self, total: float, without_block: Sequence[float], n: int) -> Statistic:
        """A corpus score such as BLEU is no mean over examples. These values' mean behaves like it."""
        left_out = np.array(without_block, dtype=np.float64)
        values = total + (len(left_out) - 1) * (left_out.mean() - left_out)
        return Statistic("jackknife", self.mean([*values, *[None] * (n - len(values))]).rows)
