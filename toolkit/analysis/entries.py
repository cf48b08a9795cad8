"""A leaderboard entry as the other side of a comparison."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.analysis.likeness import require_same_rows
from toolkit.analysis.results import Result, Rows
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Runtime
from toolkit.leaderboard.folders import boards, slug, submission_folder
from toolkit.leaderboard.rescoring import claimed_metrics, corpus_for, rescore, warnings_of
from toolkit.leaderboard.shipped import task_reading
from toolkit.leaderboard.submission import RECORD_FILE, Submission


def find_entry(name: str, like: Result, leaderboard: Path | str | None) -> Submission:
    folders = [submission_folder(root, like.rows.task, like.rows.split, name) for root in boards(leaderboard)]
    for folder in reversed(folders):
        if (folder / RECORD_FILE).exists():
            return Submission.read(folder)
    names = {file.parent.name for folder in folders for file in folder.parent.glob(f"*/{RECORD_FILE}")}
    raise InputError(
        f"{name} is neither a run folder nor the name of a leaderboard entry for {like.rows.task}, "
        f"{like.rows.split}. {did_you_mean(name, names) if names else ''}".strip()
    )


def entry_tasks(name: str, leaderboard: Path | str | None) -> set[str]:
    """Those that have a submission of this name."""
    pattern = f"submissions/*/*/{slug(name)}/{RECORD_FILE}"
    files = (file for root in boards(leaderboard) for file in root.glob(pattern))
    return {Submission.read(file.parent).record.task for file in files}


def entry_result(submission: Submission, like: Result, keys: Sequence[str], data_dir: Path | None) -> Result:
    """Its outputs, scored on these keys against the gold that the run folder keeps. No data set is needed."""
    record = submission.record
    if edits := submission.edits():
        raise InputError(f"{submission.folder}: {' '.join(edits)}")
    rows = Rows(record.task, record.split, record.data.fingerprint, record.data.rows)
    require_same_rows(submission.folder, rows, like.path, like.rows)
    task, examples = task_reading(record.task, record.reading), like.examples()
    metrics = [metric for key, metric in claimed_metrics(record).items() if key in keys]
    corpus = corpus_for(task, record, data_dir, download=True)
    rescored = rescore(submission, task, examples, corpus, metrics, Runtime(data_dir=data_dir))
    made = record.provenance
    setup = {"variant": made.variant}
    known = {
        "system": made.system,
        "model": made.model,
        "seed": made.seed,
        "generation": made.settings.get("generation"),
    }
    return Result(
        name=record.name,
        path=submission.folder,
        rows=rows,
        main_metric=record.main_metric,
        scores=rescored.scores,
        statistics=rescored.statistics,
        examples=lambda: examples,
        gold=like.gold,
        output=lambda position: rescored.predictions[position].output,
        warnings=warnings_of(record, rescored),
        protocol=record.reading.protocol,
        task=task,
        setup=setup
        | {key: value for key, value in known.items() if made.source == "eval" and value is not None},
    )
