"""Trying specs on real rows, without loading any model."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from toolkit.core.errors import InputError, MissingDataError, did_you_mean
from toolkit.core.records import Dataset, Runtime
from toolkit.data.loading import SAMPLE, load_dataset, training_examples
from toolkit.data.templates import render
from toolkit.evaluation.recording import chosen_metrics
from toolkit.prompting.answers import read_answer
from toolkit.prompting.prompts import PromptBuilder
from toolkit.scoring.registry import metric_keys
from toolkit.specs.documents import read_document
from toolkit.specs.loading import (
    KINDS,
    Kind,
    find_spec,
    load_group,
    load_metric,
    load_model,
    load_task,
    spec_names,
)
from toolkit.specs.task import Task

ROWS = 200


@dataclass(frozen=True)
class Trial:
    """What a task's spec made of the rows at hand."""

    dataset: Dataset
    prompt: str | None = None
    target: str | None = None


def try_task(task: Task, split: str | None, data_dir: Path | None) -> Trial:
    """Without a `split`, the default one if it is at hand, and otherwise the sample."""
    keys = [metric_keys(metric) for metric in chosen_metrics(task)]
    known = [key for each in keys for key in each or ()]
    if None not in keys and task.main_metric not in known:
        raise InputError(
            f"main_metric: no metric yields '{task.main_metric}'. {did_you_mean(task.main_metric, known)}"
        )
    try:
        dataset = load_dataset(task, split, data_dir=data_dir, limit=ROWS, download=False)
        return _try_rows(task, dataset, data_dir)
    except MissingDataError:
        if split or SAMPLE not in task.data.splits:
            raise
        return _try_rows(task, load_dataset(task, SAMPLE, limit=ROWS), data_dir)


def _try_rows(task: Task, dataset: Dataset, data_dir: Path | None) -> Trial:
    examples = dataset.examples
    for template in task.slices.values():
        for example in examples:
            render(template, example)
    if task.prompt is None:
        return Trial(dataset)
    if task.prompt.shorten and task.prompt.shorten not in examples[0].fields:
        hint = did_you_mean(task.prompt.shorten, examples[0].fields)
        raise InputError(f"prompt.shorten: '{task.prompt.shorten}' is not a field. {hint}")
    # Similarity needs an encoder. Any other choice shows as well that the templates work.
    shown = task.prompt.demonstrations
    if shown.select == "similar":
        prompt = task.prompt.model_copy(
            update={"demonstrations": shown.model_copy(update={"select": "random"})}
        )
        task = task.model_copy(update={"prompt": prompt})
    pool = partial(
        training_examples, task, dataset.split, data_dir=data_dir, fold=examples[0].fold, download=False
    )
    builder = PromptBuilder(task, pool, Runtime())
    prompts, targets = builder.render(examples), [builder.target(example) for example in examples]
    if all(
        read_answer(task, example, target) is None for example, target in zip(examples, targets, strict=True)
    ):
        raise InputError(f"no answer can be read from the task's own target, {targets[0]!r:.80}.")
    return Trial(dataset, prompts[0].text(), targets[0])


def kinds_of(reference: str) -> list[Kind]:
    """Whether a name or file is a task, a model or a metric."""
    names = {kind: spec_names(kind) for kind in KINDS}
    if not Path(reference).is_file():
        if found := [kind for kind in KINDS if reference in names[kind]]:
            return found
        every = [name for each in names.values() for name in each]
        raise InputError(f"There is no spec or file '{reference}'. {did_you_mean(reference, every)}")
    content = read_document(Path(reference)).content
    if found := [
        kind for kind in KINDS if Path(reference).parent.name == kind or content.get("extends") in names[kind]
    ]:
        return found[:1]
    if content.keys() & {"weights", "kind"}:
        return ["models"]
    return ["metrics"] if content.keys() & {"implementation"} else ["tasks"]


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
        metric = load_metric(reference)
        yield f"{reference}: a valid metric, with the keys {', '.join(metric_keys(metric) or ['that it returns'])}"
    elif group := load_group(reference):
        yield f"{reference}: a valid group of {len([load_task(member) for member in group.tasks])} tasks"
    else:
        usual = load_task(reference, variant, changes)
        for name in [variant] if variant else dict.fromkeys([usual.variant, *(usual.variants or ())]):
            task = load_task(reference, name, changes)
            try:
                dataset = try_task(task, split, data_dir).dataset
            except InputError as error:
                raise InputError(f"{find_spec(kind, reference)}, variant {name}: {error}") from None
            yield f"{reference} ({name}): rendered {len(dataset.examples)} of {len(dataset.whole):,} {dataset.split} rows"
