"""A stored run under today's rules. Its outputs are the record, and nothing is written to its folder."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from toolkit.core.records import Example, Runtime, ScoringProtocol
from toolkit.runs.folder import Run
from toolkit.runs.record import RunRecord
from toolkit.runs.signatures import outdated_scores
from toolkit.scoring.measuring import score_predictions
from toolkit.scoring.registry import open_metric, signature
from toolkit.specs.metric import Metric


def with_folds_that_count(record: RunRecord, examples: Sequence[Example]) -> Sequence[Example]:
    """In a mean over folds, the one row that a limit leaves of a fold would weigh as much as a whole fold."""
    return [replace(each, fold=None) for each in examples] if record.limit and not record.fold else examples


def up_to_date(run: Run, keys: Collection[str] | None = None) -> Run:
    """With these scores, or all, computed again if their rules have changed. The rest stay older."""
    record, statistics = run.record, run.statistics()
    scores, by_key = record.scores.model_copy(deep=True), dict(statistics.by_key)
    metrics: dict[str, Metric] = {}
    for key, metric in outdated_scores(record):
        if keys is not None and key not in keys:
            del scores.signatures[key]
            scores.metrics.pop(key, None)
        elif metric and _needs_whole_split(record, metric, record.protocol):
            # The official protocol's scores do not change.
            scores.signatures[key] = signature(metric, record.protocol)
        elif metric:
            metrics[key] = metric
    if metrics:
        examples = with_folds_that_count(record, run.examples())
        fresh, measured = score_predictions(
            run.task(),
            examples,
            run.predictions(),
            metrics=list(metrics.values()),
            protocol=record.protocol,
            runtime=Runtime(),
            readings=run.all_readings(),
        )
        scores.unreadable_answers = fresh.unreadable_answers
        for key in metrics.keys() & scores.metrics.keys() & fresh.metrics.keys():
            by_key[key], scores.signatures[key] = measured[key], fresh.signatures[key]
            is_known = not _needs_whole_split(record, metrics[key], "official")
            scores.metrics[key].official = fresh.metrics[key].official if is_known else None

    statistics = replace(statistics, by_key=by_key)
    # This also gives `n` to the scores of a record that lacks it.
    scores.metrics |= {
        key: statistics.score(key).model_copy(update={"official": score.official})
        for key, score in scores.metrics.items()
        if keys is None or key in keys
    }
    run = replace(run, record=record.model_copy(update={"scores": scores}), rescored=statistics)
    if metrics:
        return replace(run, record=run.record.model_copy(update={"warnings": run.find_warnings()}))
    return run


def _needs_whole_split(record: RunRecord, metric: Metric, protocol: ScoringProtocol) -> bool:
    is_part = record.n < record.data.rows
    return protocol == "official" and is_part and open_metric(metric).depends_on_protocol
