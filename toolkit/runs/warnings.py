"""Warnings on a score. They are stored with the run, and shown wherever the score goes.

To add a kind that a finished run shows, give it a line in `find_warnings`. One that is known only while
the run is planned goes to `new_record` as `warnings`.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence

from toolkit.answers.interface import Reading, answer_type
from toolkit.core.records import Example, ScoringProtocol
from toolkit.data.examples import SAMPLE
from toolkit.data.templates import variables
from toolkit.data.values import same_number
from toolkit.prompting.leaks import leaking_fields
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.specs.builtin import is_builtin_name
from toolkit.specs.lookup import builtin_task
from toolkit.specs.model import Role, recorded_kind
from toolkit.specs.task import Task

DISQUALIFYING = ("gold_in_prompt", "contaminated", "perturbed")
"""The kinds that keep a run off the leaderboard."""
OF_THE_OUTPUTS = (
    *(*DISQUALIFYING, "constant_prompt", "other_prompt", "capped", "cut_prompts"),
    *("filtered_rows", "filtered_samples", "refused_rows", "empty_replies", "other_decoding", "own_model"),
)
"""The kinds that stay true of the outputs, however they are scored."""
_NEARLY_ALL = 0.9


def find_warnings(
    record: RunRecord, task: Task, examples: Sequence[Example], readings: Sequence[Reading]
) -> list[RunWarning]:
    """All that the run shows now, and those of its record that it cannot show."""
    rows, overlap, is_evaluated = record.n, record.overlap, record.source == "eval"
    counts, outputs = Counter(record.counts), rows * record.scores.samples
    filtered, refused, empty = counts["filtered_rows"], counts["refused_rows"], counts["empty_replies"]
    trained_on = f"{overlap.rows:,} of the scored rows"
    repeated = f"The task's own training rows repeat {trained_on}."
    found = {
        "gold_in_prompt": about_gold(task, examples) if is_evaluated else [],
        "constant_prompt": about_template(task) if is_evaluated else [],
        "contaminated": _if(overlap.contaminated, f"Contaminated: the model was trained on {trained_on}."),
        "perturbed": _perturbed(record),
        "other_prompt": _other_prompt(record, task),
        "capped": about_capped(counts, outputs),
        "cut_prompts": _if(
            2 * counts["cut_prompts"] > rows, "Most prompts lost text or demonstrations to the length limit."
        ),
        "unreadable": about_unreadable(record.scores.unreadable_answers, outputs),
        "filtered_rows": _if(
            filtered, f"Rows that were filtered or declined count as wrong: {filtered:,} of {rows:,}."
        ),
        "filtered_samples": _if(
            counts["filtered_samples"],
            f"Samples that were filtered count as wrong: {counts['filtered_samples']:,} of {outputs:,}.",
        ),
        "refused_rows": _if(
            refused, f"Rows that the server refused count as wrong: {refused:,} of {rows:,}."
        ),
        "empty_replies": _if(empty, f"{empty:,} of the server's replies had no text."),
        "other_decoding": _other_decoding(record, task),
        "limited": _if(
            record.limit, f"The run is limited to the first {rows:,} of {record.data.rows:,} rows."
        ),
        "one_fold": _if(record.fold, f"The run covers only fold {record.fold}."),
        "sample_split": _if(
            record.split == SAMPLE, "The sample split only tries a system out. Its scores are no result."
        ),
        "unofficial_data": about_data(record.split, record.data.official),
        "missing_metric": [f"{name} is missing: {cause}" for name, cause in record.scores.missing.items()],
        "note": [*_if(overlap.rows and not overlap.contaminated, repeated), *record.scores.notes],
        "respelt_numbers": _respelt_numbers(task, examples, readings, record.protocol),
    }
    inherited = () if is_evaluated else OF_THE_OUTPUTS
    recorded = _in_notes(record) if record.warnings is None else record.warnings
    kept = (each for each in recorded if each.kind not in found or each.kind in inherited)
    # `notes` repeats some messages that have a kind of their own.
    by_message: dict[str, RunWarning] = {}
    for warning in sorted([*as_warnings(found), *kept], key=lambda warning: warning.kind == "note"):
        by_message.setdefault(warning.message, warning)
    return list(by_message.values())


def as_warnings(messages: Mapping[str, Iterable[str]]) -> list[RunWarning]:
    """From the messages of each kind."""
    return [RunWarning(kind=kind, message=text) for kind, texts in messages.items() for text in texts]


def _if(condition: object, message: str) -> list[str]:
    return [message] if condition else []


def about_name(task: Task) -> list[str]:
    return _if(
        task.folders and not task.is_builtin and is_builtin_name("tasks", task.name), _own_task(task.name)
    )


def about_rules(task: Task) -> Iterator[str]:
    """Whether --set changed what counts as right in a built-in task."""
    if task.is_builtin and is_builtin_name("tasks", task.name):
        usual = builtin_task(task.name, task.variant if task.variants else None).answer
        keys = ("gold", "type", "labels", "aliases", "options", "pattern")
        if changed := [f"answer.{key}" for key in keys if getattr(task.answer, key) != getattr(usual, key)]:
            yield f"The run changes {' and '.join(changed)}, so this is not the built-in {task.name}'s score."


def _in_notes(record: RunRecord) -> list[RunWarning]:
    """What a record from before `warnings` kept as a note, and cannot be found again."""
    message = _own_task(record.task)
    return [RunWarning(kind="own_task", message=message)] if message in record.scores.notes else []


def _own_task(name: str) -> str:
    return f"This {name} is your own file, not the built-in task of that name."


def about_gold(task: Task, examples: Sequence[Example]) -> Iterator[str]:
    for name in leaking_fields(task, examples):
        yield f"The prompt uses '{name}', so it shows the model the gold answer."


def about_template(task: Task) -> Iterator[str]:
    if task.prompt and not (variables(task.prompt.template) or variables(task.prompt.instruction)):
        yield "prompt.template uses no field, so every row has the same prompt. Write a field as {{ name }}."


def about_data(split: str, is_official: bool | None) -> Iterator[str]:
    if is_official is False:
        yield f"The data is not the official {split} split: do not compare with published scores."


def about_capped(counts: Mapping[str, int], outputs: int) -> Iterator[str]:
    if counts.get("capped_outputs", 0) >= _NEARLY_ALL * outputs:
        yield "Nearly all outputs reached the length cap, and may have been cut before their answer."


def about_unreadable(unreadable: int, outputs: int) -> Iterator[str]:
    if 2 * unreadable > outputs:
        yield f"Most outputs have no readable answer, and count as wrong: {unreadable:,} of {outputs:,}."


def _perturbed(record: RunRecord) -> Iterator[str]:
    if perturbation := record.perturbation:
        yield (
            f"Perturbed: {perturbation.name} changed {perturbation.changed_rows:,} of {record.n:,} rows, "
            f"so this is not a score on {record.task} itself."
        )


def _other_prompt(record: RunRecord, task: Task) -> Iterator[str]:
    if not (parts := [part for part in record.training if part["task"] == task.name]):
        return
    from toolkit.training.store import prompt_fingerprint

    roles = recorded_kind(record.model_spec).part_roles(record.model_spec or {})
    given = {prompt_fingerprint(each.prompt) for each in (Role.in_task(task), *roles)}
    others = (part["model"] for part in parts if part.get("prompt_fingerprint") not in (*given, "", None))
    for name in dict.fromkeys(others):
        yield f"{name} was trained with another prompt than the one it was given."


def _other_decoding(record: RunRecord, task: Task) -> Iterator[str]:
    for model, generation in recorded_kind(record.model_spec).decodings(record.model, task):
        if "server" not in model:
            continue
        name = model["model"]
        if generation["num_beams"] > 1:
            yield f"{name} has no beam search: one output replaced the {generation['num_beams']} beams."
        if "temperature" in model.get("dialect", {}).get("omitted", ()) and generation["temperature"] != 1:
            yield f"{name} takes no temperature: its outputs are samples, at the server's default."


def _respelt_numbers(
    task: Task, examples: Sequence[Example], readings: Sequence[Reading], protocol: ScoringProtocol
) -> Iterator[str]:
    is_right = answer_type(task, protocol).is_right
    respelt = [
        (answer, example)
        for example, (answer, _, _) in zip(examples, readings, strict=True)
        if answer
        and answer != example.gold
        and same_number(answer, example.gold)
        and not is_right(answer, example.gold)
    ]
    if respelt:
        answer, example = respelt[0]
        yield (
            f"{len(respelt):,} of the answers equal the gold as numbers but not as text, and count as wrong: "
            f"row {example.index} has {answer} for {example.gold}. "
            "If a spreadsheet or pandas rewrote them, keep that column as text."
        )
