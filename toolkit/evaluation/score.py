"""Scoring predictions that were made elsewhere."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Unpack

from toolkit.core.files import split_part
from toolkit.core.hashing import digest_all
from toolkit.data.examples import load_dataset
from toolkit.evaluation.options import ScoreOptions, check_options, command_line, runtime_of
from toolkit.evaluation.recording import chosen_metrics, new_record, run_folder, score_run
from toolkit.runs.folder import Run, inherited_warnings
from toolkit.runs.importing.importer import Importer
from toolkit.runs.writer import writing
from toolkit.specs.lookup import load_task
from toolkit.specs.overrides import Overrides


def score(task: str | Path, predictions: str | Path | Iterable[Any], **options: Unpack[ScoreOptions]) -> Run:
    """Score a predictions file, or one output for each row, as `toolkit score` does."""
    check_options(options, ScoreOptions.__annotations__)
    spec = load_task(task, options.get("variant"), Overrides.parse(options.get("sets") or ()).only_task())
    metrics = chosen_metrics(spec, options.get("metrics"))
    data_dir = runtime_of(options).data_dir
    dataset = load_dataset(spec, options.get("split"), data_dir=data_dir, fold=options.get("fold"))

    importer = Importer(spec, dataset, data_dir, options.get("column"), options.get("labels"))
    if isinstance(predictions, str | Path):
        path, read = Path(predictions), importer.read_file(Path(predictions))
    else:
        path, read = Path("predictions"), importer.read_outputs(predictions)
    record = new_record(
        spec,
        dataset,
        options,
        system=options.get("name") or _system_name(path),
        source="score",
        warnings=inherited_warnings(path),
        command=command_line("score", {"task": task, "predictions": path, **options}),
        model={"predictions": digest_all((each.output, each.context) for each in read)},
    )
    with writing(run_folder(record, options.get("out")), record) as writer:
        writer.predictions = {prediction.index: prediction for prediction in read}
        return score_run(writer, spec, dataset, metrics, options)


def _system_name(path: Path) -> str:
    file, part = split_part(path.name)
    return Path(file.removesuffix(".gz")).stem + (f"-{part}" if part else "")
