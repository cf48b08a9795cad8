"""Reasons to doubt a score. They are stored with the run, and shown wherever the score goes.

To add a kind that a finished run shows, write a function under `@_finds`. One that is known only while
the run is planned goes to `new_record` as `warnings`.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from toolkit.answers.interface import answer_type
from toolkit.answers.reading import read_answer
from toolkit.core.places import BUILTIN
from toolkit.core.records import Example, Prediction
from toolkit.data.examples import SAMPLE
from toolkit.data.templates import variables
from toolkit.data.values import number_value, same_number
from toolkit.prompting.leaks import leaking_fields
from toolkit.runs.record import RunRecord, RunWarning
from toolkit.specs.lookup import builtin_task
from toolkit.specs.task import Task

DISQUALIFYING = ("gold_in_prompt", "contaminated")
"""The kinds that keep a run off the leaderboard."""
OF_THE_OUTPUTS = (
    *(*DISQUALIFYING, "constant_prompt", "other_prompt", "capped", "cut_prompts"),
    *("filtered_rows", "refused_rows", "empty_replies", "other_decoding", "own_model"),
)
"""The kinds that stay true of the outputs, however they are scored."""
_NEARLY_ALL = 0.9


@dataclass(frozen=True)
class ScoredRun:
    record: RunRecord
    task: Task
    examples: Sequence[Example]
    predictions: Sequence[Prediction]


Finder = Callable[[ScoredRun], Iterator[str]]
_FINDERS: dict[str, Finder] = {}


def find_warnings(run: ScoredRun) -> list[RunWarning]:
    """All that the run shows now, and those of its record that it cannot show."""
    found = [RunWarning(kind=kind, message=text) for kind, find in _FINDERS.items() for text in find(run)]
    inherited = OF_THE_OUTPUTS if run.record.source == "score" else ()
    recorded = _in_notes(run.record) if run.record.warnings is None else run.record.warnings
    kept = (each for each in recorded if each.kind not in _FINDERS or each.kind in inherited)
    # `notes` repeats some messages that have a kind of their own.
    by_message: dict[str, RunWarning] = {}
    for warning in sorted([*found, *kept], key=lambda warning: warning.kind == "note"):
        by_message.setdefault(warning.message, warning)
    return list(by_message.values())


def _finds(kind: str) -> Callable[[Finder], Finder]:
    return lambda finder: _FINDERS.setdefault(kind, finder)


def about_name(task: Task) -> Iterator[str]:
    builtin = (BUILTIN / "tasks").resolve()
    if task.folders and task.folders[0] != builtin and (builtin / f"{task.name}.yaml").exists():
        yield _own_task(task.name)


def about_rules(task: Task) -> Iterator[str]:
    """Whether --set changed what counts as right in a built-in task."""
    if (
        task.folders[:1] == ((BUILTIN / "tasks").resolve(),)
        and (BUILTIN / "tasks" / f"{task.name}.yaml").exists()
    ):
        usual = builtin_task(task.name, task.variant if task.variants else None).answer
        keys = ("gold", "type", "labels", "options", "pattern")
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


def about_capped(counts: Mapping[str, int], rows: int) -> Iterator[str]:
    if counts.get("capped_outputs", 0) >= _NEARLY_ALL * rows:
        yield "Nearly all outputs reached the length cap, and may have been cut before their answer."


def about_unreadable(unreadable: int, rows: int) -> Iterator[str]:
    if 2 * unreadable > rows:
        yield f"Most outputs have no readable answer, and count as wrong: {unreadable:,} of {rows:,}."


@_finds("gold_in_prompt")
def _gold_in_prompt(run: ScoredRun) -> Iterator[str]:
    if run.record.source == "eval":
        yield from about_gold(run.task, run.examples)


@_finds("constant_prompt")
def _constant_prompt(run: ScoredRun) -> Iterator[str]:
    if run.record.source == "eval":
        yield from about_template(run.task)


@_finds("contaminated")
def _contaminated(run: ScoredRun) -> Iterator[str]:
    if run.record.overlap.contaminated:
        yield f"Contaminated: the model was trained on {run.record.overlap.rows:,} of the scored rows."


@_finds("other_prompt")
def _other_prompt(run: ScoredRun) -> Iterator[str]:
    if not (parts := [part for part in run.record.training if part["task"] == run.task.name]):
        return
    from toolkit.entailment.provers.parts import as_seen_by
    from toolkit.entailment.provers.specs import ProofSystem
    from toolkit.training.store import prompt_fingerprint

    tasks, spec = [run.task], run.record.model_spec or {}
    if spec.get("kind") == "proof_system":
        tasks += [as_seen_by(run.task, part) for part in (*ProofSystem.model_validate(spec).provers, None)]
    given = set(map(prompt_fingerprint, tasks))
    others = (part["model"] for part in parts if part.get("prompt_fingerprint") not in (*given, "", None))
    for name in dict.fromkeys(others):
        yield f"{name} was trained with another prompt than the one it was given."


@_finds("capped")
def _capped(run: ScoredRun) -> Iterator[str]:
    return about_capped(run.record.counts, run.record.n)


@_finds("cut_prompts")
def _cut_prompts(run: ScoredRun) -> Iterator[str]:
    if 2 * run.record.counts.get("cut_prompts", 0) > run.record.n:
        yield "Most prompts lost text or demonstrations to the length limit."


@_finds("unreadable")
def _unreadable(run: ScoredRun) -> Iterator[str]:
    return about_unreadable(run.record.scores.unreadable_answers, run.record.n)


@_finds("filtered_rows")
def _filtered_rows(run: ScoredRun) -> Iterator[str]:
    if count := run.record.counts.get("filtered_rows"):
        yield f"Rows that were filtered or declined count as wrong: {count:,} of {run.record.n:,}."


@_finds("refused_rows")
def _refused_rows(run: ScoredRun) -> Iterator[str]:
    if count := run.record.counts.get("refused_rows"):
        yield f"Rows that the server refused count as wrong: {count:,} of {run.record.n:,}."


@_finds("empty_replies")
def _empty_replies(run: ScoredRun) -> Iterator[str]:
    if count := run.record.counts.get("empty_replies"):
        yield f"{count:,} of the server's replies had no text."


@_finds("other_decoding")
def _other_decoding(run: ScoredRun) -> Iterator[str]:
    whole = {"model": run.record.model, "generation": run.task.generation.model_dump()}
    for part in run.record.model.get("provers", [whole]):
        if "server" not in (model := part["model"]) or "generation" not in part:
            continue
        name, generation = model["model"], part["generation"]
        if generation["num_beams"] > 1:
            yield f"{name} has no beam search: one output replaced the {generation['num_beams']} beams."
        if "temperature" in model.get("dialect", {}).get("omitted", ()) and generation["temperature"] != 1:
            yield f"{name} takes no temperature: its outputs are samples, at the server's default."


@_finds("limited")
def _limited(run: ScoredRun) -> Iterator[str]:
    if run.record.limit:
        yield f"The run is limited to the first {run.record.n:,} of {run.record.data.rows:,} rows."


@_finds("one_fold")
def _one_fold(run: ScoredRun) -> Iterator[str]:
    if run.record.fold:
        yield f"The run covers only fold {run.record.fold}."


@_finds("sample_split")
def _sample_split(run: ScoredRun) -> Iterator[str]:
    if run.record.split == SAMPLE:
        yield "The sample split only tries a system out. Its scores are no result."


@_finds("unofficial_data")
def _unofficial_data(run: ScoredRun) -> Iterator[str]:
    return about_data(run.record.split, run.record.data.official)


@_finds("missing_metric")
def _missing_metric(run: ScoredRun) -> Iterator[str]:
    for name, cause in run.record.scores.missing.items():
        yield f"{name} is missing: {cause}"


@_finds("note")
def _note(run: ScoredRun) -> Iterator[str]:
    overlap = run.record.overlap
    if overlap.rows and not overlap.contaminated:
        yield f"The task's own training rows repeat {overlap.rows:,} of the scored rows."
    yield from run.record.scores.notes


@_finds("respelt_numbers")
def _respelt_numbers(run: ScoredRun) -> Iterator[str]:
    is_right = answer_type(run.task, run.record.protocol).is_right
    respelt = [
        (answer, example)
        for example, prediction in zip(run.examples, run.predictions, strict=True)
        if prediction.output != example.gold
        and number_value(example.gold) is not None
        and (answer := read_answer(run.task, example, prediction.output, run.record.protocol))
        and not is_right(answer, example.gold)
        and same_number(answer, example.gold)
    ]
    if respelt:
        answer, example = respelt[0]
        yield (
            f"{len(respelt):,} of the answers equal the gold as numbers but not as text, and count as wrong: "
            f"row {example.index} has {answer} for {example.gold}. "
            "If a spreadsheet or pandas rewrote them, keep that column as text."
        )
