"""Which of today's metrics stands behind a stored score."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache
from itertools import chain

from toolkit.answers import reading as answers
from toolkit.core.errors import InputError
from toolkit.core.records import ScoringProtocol
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.scoring.metrics.votes import votes_behind
from toolkit.scoring.registry import metric_keys, signature
from toolkit.specs.builtin import builtin_files
from toolkit.specs.lookup import load_metric
from toolkit.specs.metric import Metric


def metric_behind(
    key: str, stored: str, protocol: ScoringProtocol, own: Iterable[Metric] = ()
) -> Metric | None:
    """The one that gives this key with this signature, or with a later version. It runs no user's code."""
    implementation = stored.partition("|")[0]
    for metric in chain(_builtin_metrics(), votes_behind(key), own):
        if metric.implementation != implementation or metric.runs_user_code:
            continue
        if key in (metric_keys(metric) or ()) and _leads_to(
            stored, signature(metric, protocol, has_options="|reading=" in stored)
        ):
            return metric
    return None


def older_rules(keys: Collection[str]) -> RunWarning:
    message = f"Older scores, from rules that have since changed: {', '.join(keys)}."
    return RunWarning(kind="older_rules", message=message)


def outdated_scores(record: RunRecord) -> Iterator[tuple[str, Metric | None]]:
    """The keys whose rules have changed, each with today's metric, unless that is a user's code or gone."""
    has_options = bool(record.task_spec["answer"].get("options"))
    for key, stored in record.scores.signatures.items():
        if metric := metric_behind(key, stored, record.protocol, named_metrics(record)):
            if stored != signature(metric, record.protocol, has_options=has_options):
                yield key, metric
        elif record.protocol != "official" and _parse(stored)[0][1] < answers.READING_VERSION:
            yield key, None


def named_metrics(record: RunRecord) -> Iterator[Metric]:
    for name in record.given("--metric") or record.task_spec["metrics"]:
        with suppress(InputError):
            yield load_metric(name)


def _leads_to(stored: str, today: str) -> bool:
    (old_versions, old), (new_versions, new) = _parse(stored), _parse(today)
    if any(before > after for before, after in zip(old_versions, new_versions, strict=True)):
        return False
    # A later version can add or drop a setting, and pin a model that had no revision.
    return stored == today or (
        (old_versions != new_versions or old.keys() == new.keys())
        and all(old[name] in (new[name], new[name].partition("@")[0]) for name in old.keys() & new.keys())
    )


def _parse(text: str) -> tuple[tuple[int, int], dict[str, str]]:
    """The versions of the metric and of the reading of answers, and the settings."""
    metric, reading = (re.search(rf"\|{name}(\d{{1,6}})(?=\||$)", text) for name in ("v", "reading="))
    settings = dict(re.findall(r"\|(?!reading=)(\w+)=([^|]*)", text))
    return (int(metric[1]) if metric else 10**6, int(reading[1]) if reading else 1), settings


@cache
def _builtin_metrics() -> list[Metric]:
    return [load_metric(file) for file in builtin_files("metrics").values()]
