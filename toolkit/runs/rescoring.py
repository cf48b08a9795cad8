"""A stored run under today's rules. Its outputs are the record, and nothing is written to its folder."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from toolkit.core.records import Example, Runtime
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
    metrics, outdated = [], dict(outdated_scores(record))
    for key, metric in outdated.items():
        if keys is not None and key not in keys:
            del scores.signatures[key]
            scores.metrics.pop(key, None)
        elif metric and _needs_whole_split(record, metric):  # The official protocol's scores do not change.
            scores.signatures[key] = signature(metric, record.protocol)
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
        for key in outdated.keys() & scores.metrics.keys() & fresh.metrics.keys():
            by_key[key], scores.signatures[key] = measured[key], fresh.signatures[key]

    statistics = replace(statistics, by_key=by_key)
    # This also gives `n` to the scores of a record that lacks it.
    scores.metrics |= {key: statistics.score(key) for key in scores.metrics if keys is None or key in keys}
    run = Run(run.folder, record.model_copy(update={"scores": scores}), statistics)
    if metrics:
        return replace(run, record=run.record.model_copy(update={"warnings": run.find_warnings()}))
    return run


def _needs_whole_split(record: RunRecord, metric: Metric) -> bool:
    is_part = record.n < record.data.rows
    return record.protocol == "official" and is_part and open_metric(metric).depends_on_protocol
