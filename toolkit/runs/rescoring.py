"""A stored run under today's rules. Its outputs are the record, and nothing is written to its folder."""

import shlex
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise

from toolkit.core.errors import InputError
from toolkit.core.records import Example, Runtime
from toolkit.prompting import answers
from toolkit.runs.folder import Run
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.runs.signatures import metric_behind, reading_version
from toolkit.scoring.evaluate import score_predictions
from toolkit.scoring.registry import open_metric, signature
from toolkit.specs.loading import load_metric
from toolkit.specs.metric import Metric


def with_folds_that_count(record: RunRecord, examples: Sequence[Example]) -> Sequence[Example]:
    """In a mean over folds, the one row that a limit leaves of a fold would weigh as much as a whole fold."""
    return [replace(each, fold=None) for each in examples] if record.limit and not record.fold else examples


def up_to_date(run: Run, keys: Collection[str] | None = None) -> Run:
    """With these scores, or all, computed again if their rules have changed. Any that cannot be is marked."""
    record, statistics = run.record, run.statistics()
    scores, by_key = record.scores.model_copy(deep=True), dict(statistics.by_key)
    wanted = [key for key in scores.metrics if keys is None or key in keys]
    outdated = dict(_outdated(record, wanted))

    metrics = []
    for key, metric in list(outdated.items()):
        if metric and _needs_whole_split(record, metric):  # The official protocol's scores stay as they are.
            scores.signatures[key] = signature(metric, record.protocol)
            del outdated[key]
        elif metric:
            metrics.append(metric)
    if metrics:
        examples = with_folds_that_count(record, run.examples())
        fresh, measured = score_predictions(
            run.task(),
            examples,
            run.predictions(),
            metrics=metrics,
            protocol=record.protocol,
            runtime=Runtime(),
        )
        scores.unreadable_answers = fresh.unreadable_answers
        for key in outdated.keys() & fresh.metrics.keys():
            by_key[key], scores.signatures[key] = measured[key], fresh.signatures[key]
            del outdated[key]

    statistics = replace(statistics, by_key=by_key)
    scores.metrics |= {key: statistics.score(key) for key in wanted}
    run = Run(run.folder, record.model_copy(update={"scores": scores}), statistics)
    warnings = run.find_warnings() if metrics else run.warnings()
    warnings = [*warnings, *([older_rules(outdated)] if outdated else [])]
    return replace(run, record=run.record.model_copy(update={"warnings": warnings}))


def older_rules(keys: Collection[str]) -> RunWarning:
    message = f"Older scores, from rules that have since changed: {', '.join(keys)}."
    return RunWarning(kind="older_rules", message=message)


def _outdated(record: RunRecord, keys: Sequence[str]) -> Iterator[tuple[str, Metric | None]]:
    """Each with today's metric for it, if one is at hand. A user's code is never run for a stored run."""
    for key in keys:
        stored = record.scores.signatures.get(key, "")
        if metric := metric_behind(key, stored, record.protocol, _named_metrics(record)):
            if stored != signature(metric, record.protocol):
                yield key, metric
        elif record.protocol != "official" and reading_version(stored) < answers.READING_VERSION:
            yield key, None


def _named_metrics(record: RunRecord) -> Iterator[Metric]:
    given = [word for option, word in pairwise(shlex.split(record.command)) if option == "--metric"]
    for name in given or record.task_spec["metrics"]:
        with suppress(InputError):
            yield load_metric(name)


def _needs_whole_split(record: RunRecord, metric: Metric) -> bool:
    is_part = record.n < record.data.rows
    return record.protocol == "official" and is_part and open_metric(metric).depends_on_protocol
