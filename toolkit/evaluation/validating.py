"""Trying specs on real rows, without loading any model."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toolkit.answers.interface import answer_type
from toolkit.answers.labels import option_texts
from toolkit.answers.reading import OutputReader
from toolkit.core.errors import InputError, MissingDataError, did_you_mean
from toolkit.core.records import Dataset, Example, Prediction, Runtime
from toolkit.data.examples import SAMPLE, load_dataset, split_source, training_examples
from toolkit.data.perturbations import open_perturbation
from toolkit.data.templates import render
from toolkit.evaluation.recording import chosen_metrics
from toolkit.prompting.defaults import adapted_task
from toolkit.prompting.prompts import PromptBuilder
from toolkit.runs.warnings import about_gold, about_name, about_template
from toolkit.scoring.measuring import score_predictions
from toolkit.scoring.registry import metric_keys, uses_model
from toolkit.specs.documents import read_document
from toolkit.specs.lookup import KINDS, Kind, load_group, load_metric, load_model, load_task, spec_names
from toolkit.specs.metric import Metric
from toolkit.specs.task import Task

ROWS = 5_000
_SCORED_ROWS = 50


@dataclass(frozen=True)
class Trial:
    """What a task's spec made of the rows at hand."""

    dataset: Dataset
    prompt: str | None = None
    target: str | None = None
    warnings: Sequence[str] = ()


def try_task(task: Task, split: str | None, data_dir: Path | None, rows: int = ROWS) -> Trial:
    """Without a `split`, the default one or, if that is yet to be fetched, the sample."""
    for name in task.perturbations or ():
        open_perturbation(task, name)
    metrics = chosen_metrics(task)
    keys = [metric_keys(metric) for metric in metrics]
    known = [key for each in keys for key in each or ()]
    if None not in keys and task.main_metric not in known:
        hint = did_you_mean(task.main_metric, known)
        raise task.mistake("main_metric", f"no metric yields '{task.main_metric}'. {hint}")
    try:
        dataset = load_dataset(task, split, data_dir=data_dir, limit=rows, download=False)
        return _try_rows(task, dataset, metrics, data_dir)
    except MissingDataError:
        source = split_source(task, task.data.default_split)
        if split or SAMPLE not in task.data.splits or not (source.has_address or source.hint):
            raise
        return _try_rows(task, load_dataset(task, SAMPLE, limit=rows), metrics, data_dir)


def _try_rows(task: Task, dataset: Dataset, metrics: Sequence[Metric], data_dir: Path | None) -> Trial:
    examples = dataset.examples
    templates = {f"slices.{name}": template for name, template in task.slices.items()}
    if task.prompt and task.prompt.demonstrations.by:
        templates["prompt.demonstrations.by"] = f"{{{{ {task.prompt.demonstrations.by} }}}}"
    for example in examples:
        option_texts(task, example)
        for key, template in templates.items():
            with task.blaming(key):
                render(template, example)
    warnings = [*about_name(task), *about_template(task), *about_gold(task, examples)]
    if task.prompt is None:
        return Trial(dataset, warnings=warnings)

    pool = partial(
        training_examples, task, dataset.split, data_dir=data_dir, fold=examples[0].fold, download=False
    )
    builder = PromptBuilder(_without_encoder(task), pool, Runtime())
    prompts, targets = builder.render(examples), [builder.target(example) for example in examples]
    builder.field_to_shorten(examples[0])
    if task.answer.choose == "likelihood":
        builder.choices(examples[0])
    warnings += _read_targets(task, examples, targets)
    _score_targets(task, dataset, metrics, targets)
    return Trial(dataset, prompts[0].text(), targets[0], warnings)


def _without_encoder(task: Task) -> Task:
    """Similarity needs a model. Any other choice of demonstrations shows as well that the templates work."""
    if task.prompt is None or task.prompt.demonstrations.select != "similar":
        return task
    shown = task.prompt.demonstrations.model_copy(update={"select": "random"})
    return task.model_copy(update={"prompt": task.prompt.model_copy(update={"demonstrations": shown})})


def _read_targets(task: Task, examples: Sequence[Example], targets: Sequence[str]) -> list[str]:
    """A model that writes exactly the target should be right."""
    reader, is_right = OutputReader(task), answer_type(task).is_right
    misread = [
        f"in row {example.index}, {target!r:.60} is read as {answer!r:.40}, not {example.gold!r:.40}."
        for example, target in zip(examples, targets, strict=True)
        if (answer := reader.read(example, target).answer) is None or not is_right(answer, example.gold)
    ]
    if len(misread) == len(examples):
        raise task.mistake("answer", f"no right answer can be read from the task's own targets: {misread[0]}")
    return [f"{len(misread):,} targets would be scored as wrong: {misread[0]}"] if misread else []


def _score_targets(task: Task, dataset: Dataset, metrics: Sequence[Metric], targets: Sequence[str]) -> None:
    """A metric that does not suit the task would otherwise show only once a model has run."""
    examples = dataset.examples[:_SCORED_ROWS]
    scores, _ = score_predictions(
        task,
        examples,
        [Prediction(example.index, "", target) for example, target in zip(examples, targets, strict=False)],
        metrics=[each for each in metrics if not (each.runs_user_code or uses_model(each))],
        protocol="default",
        runtime=Runtime(),
        whole=dataset.whole,
    )
    for name, cause in scores.missing.items():
        raise task.mistake("metrics", f"{name} cannot be computed. {cause}")


def kinds_of(reference: str) -> list[Kind]:
    """Whether a name or file is a task, a model or a metric."""
    names = {kind: spec_names(kind) for kind in KINDS}
    if not Path(reference).is_file():
        if found := [kind for kind in KINDS if reference in names[kind]]:
            return found
        every = [name for each in names.values() for name in each]
        raise InputError(f"There is no spec or file '{reference}'. {did_you_mean(reference, every)}")
    content = read_document(Path(reference)).content
    for kind in KINDS:
        if Path(reference).parent.name == kind or content.get("extends") in names[kind]:
            return [kind]
    if content.keys() & {"weights", "kind"}:
        return ["models"]
    return ["metrics"] if "implementation" in content else ["tasks"]


def validate_spec(
    kind: Kind,
    reference: str,
    variant: str | None,
    changes: dict[str, object],
    split: str | None,
    data_dir: Path | None,
) -> Iterator[str]:
    """A line for each thing that was found to work. Raises at the first that does not."""
    if kind == "models":
        yield f"{reference}: a valid {load_model(reference).kind} model"
    elif kind == "metrics":
        keys = metric_keys(load_metric(reference)) or ["that it returns"]
        yield f"{reference}: a valid metric, with the keys {', '.join(keys)}"
    elif group := load_group(reference):
        with group.blaming("tasks"):
            members = [load_task(member) for member in group.tasks]
        yield f"{reference}: a valid group of {len(members)} tasks"
    else:
        usual = load_task(reference, variant, changes)
        for name in [variant] if variant else dict.fromkeys([usual.variant, *(usual.variants or ())]):
            task = load_task(reference, name, changes)
            try:
                trial = try_task(task, split, data_dir)
                for style in () if task.is_builtin else task.defaults_for or ():
                    try_task(adapted_task(reference, task, changes, style), split, data_dir, rows=1)
            except InputError as error:
                raise InputError(f"{reference} ({name}): {error}") from None
            dataset = trial.dataset
            rows = f"{len(dataset.examples):,} of {len(dataset.whole):,} {dataset.split} rows"
            yield f"{reference} ({name}): rendered {rows}"
            yield from (f"  Warning: {warning}" for warning in trial.warnings)
