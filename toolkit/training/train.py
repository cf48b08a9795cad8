"""`toolkit train`: from a task and a model to weights in the store."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from toolkit.backends.opening import open_backend, release_backends
from toolkit.core.console import say
from toolkit.core.errors import InputError, MissingDataError
from toolkit.core.records import Example, Precision, Runtime, TrainingSeed
from toolkit.data.examples import fold_count, load_dataset, split_source, training_examples
from toolkit.entailment.provers.specs import ProofSystem, Verifier
from toolkit.entailment.retrieval.specs import Retriever
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.api_models import ApiModel
from toolkit.specs.lookup import load_group, load_model, load_task, spec_names
from toolkit.specs.model import Model
from toolkit.specs.overrides import Overrides, Settings
from toolkit.specs.recipe import Tuning
from toolkit.specs.task import Task
from toolkit.specs.text_models import TransformersModel
from toolkit.training.exporting import export, refuse_occupied
from toolkit.training.job import Job
from toolkit.training.recipes import DEFAULT_RECIPE
from toolkit.training.store import Trained
from toolkit.training.text import Pair, fine_tune


def train(
    task: str | Path,
    model: str | Path,
    *,
    variant: str | None = None,
    recipe: str | None = None,
    limit: int | None = None,
    sets: Settings = (),
    device: str | None = None,
    dtype: Precision | None = None,
    data_dir: str | Path | None = None,
    fold: int | None = None,
    split: str | None = None,
    seed: int = 42,
    out: str | Path | None = None,
    independent: bool = False,
) -> list[Trained]:
    """Train a model for scoring on `split`: once for each task of a group, and each fold of a task.

    What was already trained with the same rows and settings is kept, and an interrupted training resumes.
    If `independent`, a system builds on no stage or part that was trained with another seed.
    """
    if limit is not None and limit < 1:
        raise InputError(f"--limit {limit}: at least one row is needed.")
    if not 0 <= seed < 2**32:
        raise InputError(f"--seed {seed}: choose one from 0 to {2**32 - 1}.")
    destination = Path(out).expanduser().resolve() if out else None
    if destination:
        refuse_occupied(destination)
    overrides = Overrides.parse(sets)
    spec = _trainable(load_model(model, overrides.model), overrides, has_out=destination is not None)
    runtime = Runtime(
        device, dtype, seed, Path(data_dir) if data_dir else None, TrainingSeed(seed, independent)
    )
    group = load_group(task)
    tasks = [_as_trained(member, variant, overrides) for member in (group.tasks if group else [task])]

    release_backends()
    results: list[Trained] = []
    for member in tasks:
        scored = split or member.data.default_split
        for number, rows, scored_keys in _training_sets(member, scored, fold, runtime):
            recipe_name = recipe or DEFAULT_RECIPE
            job = Job(
                member,
                spec,
                scored,
                rows[:limit],
                runtime,
                number,
                recipe_name,
                overrides.recipe,
                scored_keys,
            )
            results += _run(job)
    if destination and job.processes.is_main_process:
        return export(results, destination)
    return results


def _trainable(model: Model, overrides: Overrides, *, has_out: bool) -> Model:
    """A pretrained name keeps its meaning, so what is trained from it needs another name, or a folder."""
    if isinstance(model, ApiModel):
        raise InputError(f"{model.name} runs on a server, and cannot be trained here.")
    if not isinstance(model, TransformersModel) or model.tuning:
        return model
    names = spec_names("models")
    if (tuned_name := f"{model.name}-ft") in names:
        tuned = load_model(tuned_name, overrides.model)
        if isinstance(tuned, TransformersModel) and tuned.tuning and _start(tuned) == _start(model):
            say(f"{model.name} stays the pretrained model. The result is called {tuned_name}.")
            return tuned
    if not has_out:
        tuned_names = [name for name in names if name.startswith(f"{model.name}-lora")]
        choice = " or ".join(tuned_names) or "a model whose YAML file has `tuning`"
        raise InputError(
            f"Training never changes what {model.name} means. Name a folder for the result with --out, "
            f"or train {choice}."
        )
    method = "lora" if model.adapter or model.quantization else "full"
    return model.model_copy(update={"tuning": Tuning(method=method)})


def _start(model: TransformersModel) -> object:
    return model.weights, model.revision, model.adapter


def _as_trained(reference: str | Path, variant: str | None, overrides: Overrides) -> Task:
    task = load_task(reference, variant, overrides.task)
    return load_task(reference, task.trained_as, overrides.task) if task.trained_as else task


def _training_sets(
    task: Task, split: str, fold: int | None, runtime: Runtime
) -> Iterator[tuple[int | None, list[Example], frozenset[str]]]:
    """For each fold, or once: the rows to learn from, and the keys of those that will be scored."""
    split_source(task, split)
    folds = fold_count(task, split)
    for number in range(1, folds + 1) if folds and fold is None else [fold]:
        scored: frozenset[str] = frozenset()
        # One may train without having the test set.
        with suppress(MissingDataError):
            dataset = load_dataset(task, split, data_dir=runtime.data_dir, fold=number, download=bool(folds))
            scored = frozenset(example.key for example in dataset.examples)
        yield number, training_examples(task, split, data_dir=runtime.data_dir, fold=number), scored


def _run(job: Job) -> list[Trained]:
    match job.model:
        case ProofSystem():
            from toolkit.entailment.provers.training import train_prover

            return train_prover(job)
        case Verifier():
            from toolkit.entailment.provers.verifier_training import train_verifier

            return train_verifier(job)
        case Retriever():
            from toolkit.entailment.retrieval.training import train_retriever

            return train_retriever(job)
        case _:
            return [_train_on_prompts(job)]


def _train_on_prompts(job: Job) -> Trained:
    """With the prompts that `eval` would render."""
    model = job.model
    assert isinstance(model, TransformersModel)
    # `--limit` shortens the training, but demonstrations come from all rows, as they do in `eval`.
    pool = cache(lambda: training_examples(job.task, job.split, data_dir=job.runtime.data_dir, fold=job.fold))
    builder = PromptBuilder(job.task, pool, job.runtime)

    def pairs(examples: list[Example]) -> list[Pair]:
        fitted = builder.build(examples, open_backend(model, job.runtime))
        if cut := sum(each.cut for each in fitted):
            job.say(f"{cut:,} of {len(fitted):,} prompts were shortened to fit.")
        return [(each.prompt, builder.target(row)) for each, row in zip(fitted, examples, strict=True)]

    training_pairs = cache(lambda: pairs(job.examples))
    return fine_tune(job, lambda epoch: training_pairs(), lambda: pairs(job.held_out))
