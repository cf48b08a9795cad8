"""Scoring predictions that were made elsewhere."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from toolkit.core.files import split_part
from toolkit.core.hashing import digest_all
from toolkit.data.examples import load_dataset
from toolkit.data.perturbations import perturb
from toolkit.evaluation.recording import chosen_metrics, new_record, run_folder, score_run
from toolkit.runs.folder import Run
from toolkit.runs.importing.importer import Importer
from toolkit.runs.importing.own_runs import origin_of
from toolkit.runs.writer import writing
from toolkit.specs.lookup import load_task
from toolkit.specs.request import ScoreRequest


def score(task: str | Path, predictions: str | Path | Iterable[Any], **options: Any) -> Run:
    """Score predictions that were made elsewhere, as `toolkit score` does.

    Args:
        task: A task's name, or a YAML file.
        predictions: A predictions file, or for each row one output or a list of samples.
        **options: The command's options: `split`, `variant`, `fold`, `column`, `labels`, `name`, `sets` (for
            `--set`), `metrics` (for `--metric`), `protocol`, `perturb`, `device`, `data_dir` and `out`.
    """
    request = ScoreRequest.of(options)
    spec = load_task(task, request.variant, request.overrides.only_task())
    metrics, data_dir = chosen_metrics(spec, request.metrics), request.runtime.data_dir
    dataset = load_dataset(spec, request.split, data_dir=data_dir, fold=request.fold)
    dataset, perturbation = perturb(spec, dataset, request.perturb)

    importer = Importer(spec, dataset, data_dir, request.column, request.labels, perturbation)
    if isinstance(predictions, str | Path):
        path, read = Path(predictions), importer.read_file(Path(predictions))
    else:
        path, read = Path("predictions"), importer.read_outputs(predictions)
    record = new_record(
        spec,
        dataset,
        request,
        system=request.name or _system_name(path),
        source="score",
        perturbation=perturbation,
        warnings=importer.inherited_warnings,
        origin=origin_of(path),
        command=request.command_line("score", task=task, predictions=path),
        model={"predictions": digest_all((*each.outputs, each.context) for each in read)},
    )
    with writing(run_folder(record, request.out), record) as writer:
        writer.predictions = {prediction.index: prediction for prediction in read}
        return score_run(writer, spec, dataset, metrics, request, importer.reader)


def _system_name(path: Path) -> str:
    file, part = split_part(path.name)
    return Path(file.removesuffix(".gz")).stem + (f"-{part}" if part else "")
