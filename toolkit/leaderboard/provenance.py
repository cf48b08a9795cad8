"""How a run was made, less what must not be published."""

from collections.abc import Iterable
from typing import Any

from toolkit.core.redaction import public
from toolkit.leaderboard.reproduction import how_to_reproduce, values_under
from toolkit.leaderboard.submission import Provenance, Training
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.specs.model import recorded_kind


def describe(scored: RunRecord, description: str, training_data: str, precision: str) -> Provenance:
    """The last three arguments are the submitter's words. If empty, the run's own record fills in."""
    record = scored.origin or scored
    task = record.parsed_task()
    training = [
        Training(**public({key: part.get(key) for key in Training.model_fields})) for part in record.training
    ]
    precisions = [*values_under(record.model, ("dtype", "precision", "quantization"))]
    spec = record.model_spec or {}
    settings: dict[str, Any] = {}
    if record.source == "eval" and task.prompt and recorded_kind(spec).uses_task_prompt:
        shown = task.prompt.demonstrations
        settings = {"generation": task.generation.model_dump(mode="json")}
        settings |= {"choose": task.answer.choose, "shots": shown.k, "shots_chosen": shown.select}
    return Provenance(
        description=description or public(spec.get("description", "")),
        system=public(record.system),
        variant=record.variant,
        source=scored.source,
        precision=precision or ", ".join(dict.fromkeys(precisions)),
        training_data=training_data or _training_data(public(spec.get("training_data", "")), training),
        training=training,
        rows_seen_in_training=record.overlap.rows,
        **how_to_reproduce(scored),
        created=scored.created,
        seed=record.seed,
        model=public(record.model),
        settings=public(settings),
        counts=record.counts,
        versions=record.versions,
        hardware=public(record.hardware),
    )


def public_warnings(warnings: Iterable[RunWarning]) -> list[RunWarning]:
    """Without those on single metrics, which a submission may not claim."""
    return [
        RunWarning(kind=warning.kind, message=public(warning.message))
        for warning in warnings
        if warning.kind not in ("missing_metric", "older_rules", "note")
    ]


def _training_data(of_base: str, training: list[Training]) -> str:
    """A trained model's file tells only what its base learned from."""
    tasks = " and ".join(dict.fromkeys(part.task for part in training))
    return "; then ".join(filter(None, [of_base, tasks and f"training rows of {tasks}"]))
