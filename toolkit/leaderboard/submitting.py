"""From a run folder to a submission."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from toolkit.answers.interface import answer_type
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.data.examples import load_corpus
from toolkit.data.sources import data_folder
from toolkit.leaderboard.linked import link_to
from toolkit.leaderboard.lookup import LOCAL, submission_folder
from toolkit.leaderboard.provenance import describe, public_warnings
from toolkit.leaderboard.rescoring import find_builtin_task, reading_of
from toolkit.leaderboard.submission import (
    MAX_NAME,
    Claim,
    Link,
    Provenance,
    ScoredData,
    Submission,
    SubmissionRecord,
    hash_outputs,
    outputs_text,
)
from toolkit.leaderboard.verification import SubmissionVerifier
from toolkit.runs.folder import Run, RunLike, complete_run
from toolkit.runs.rescoring import up_to_date
from toolkit.runs.signatures import metric_behind
from toolkit.runs.warnings import DISQUALIFYING


def submit(
    run: RunLike,
    name: str,
    *,
    description: str = "",
    training_data: str = "",
    precision: str = "",
    link: str = "",
    credit: str = "",
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
    force: bool = False,
) -> Path:
    """Write a complete run as a submission under ./leaderboard, and return its folder.

    Args:
        run: A run or its folder. It must cover a whole split.
        name: The system's name, the same on every task.
        description: A sentence on the system.
        training_data: What it was trained on, if the run does not say.
        precision: Such as bfloat16, if the run does not say.
        link: Where the file that the run scored is published. The submission then holds no copy of it.
        credit: Who published that file.
        leaderboard: The folder to write under, in place of ./leaderboard.
        data_dir: The folder of the data sets. By default, the one that the run used.
        force: Whether to replace a different submission of this name.
    """
    name = name.strip()
    if not (0 < len(name) <= MAX_NAME and name.isprintable()):
        raise InputError(f"A submission's name is one line of 1 to {MAX_NAME} printable characters.")
    run = up_to_date(complete_run(run))
    _require_eligible(run)
    data_dir = data_folder(Path(data_dir) if data_dir else None) or _data_folder_of(run)
    provenance = describe(run.record, description, training_data, precision)
    if credit and not link:
        raise InputError("--credit is for outputs published elsewhere. Give their address as --link.")
    linked = link_to(run.record, name, link, credit, data_dir) if link else None
    submission = _build(run, name, provenance, linked, Path(leaderboard or LOCAL), data_dir)

    outcome = SubmissionVerifier(data_dir, download=bool(link)).verify(submission)
    if outcome.problems:
        raise InputError(
            f"{run.folder} would fail verification. {' '.join(outcome.problems)} Score it again."
        )
    _publish(submission, force)
    for flag in outcome.flags:
        say(f"Flagged: {flag}", "yellow")
    if outcome.status == "unverified":
        say(f"It is unverified here. {next(iter(outcome.skipped.values()))}", "yellow")
    return submission.folder


def _require_eligible(run: Run) -> None:
    for warning in run.find_warnings():
        if warning.kind in (*DISQUALIFYING, "sample_split", "limited", "one_fold"):
            raise InputError(f"{run.folder} cannot be submitted ({warning.kind}). {warning.message}")


def _data_folder_of(run: Run) -> Path | None:
    named = map(Path, run.record.given("--data-dir"))
    return next((folder for folder in named if folder.is_dir()), None)


def _build(
    run: Run, name: str, provenance: Provenance, link: Link | None, board: Path, data_dir: Path | None
) -> Submission:
    record, own_task, predictions = run.record, run.task(), run.predictions()
    task = find_builtin_task(record.task) or own_task
    storage = answer_type(task).storage
    uses_corpus = task.data.corpus and any(map(storage.quotes_corpus, predictions))
    corpus = load_corpus(task, record.split, data_dir) if uses_corpus else []
    packed = map(storage(corpus, record.protocol).store, run.examples(), predictions)
    text = "" if link else outputs_text(packed)
    unsealed = SubmissionRecord(
        name=name,
        task=record.task,
        split=record.split,
        main_metric=task.main_metric,
        scores=_claims(run),
        data=ScoredData(
            fingerprint=record.data.fingerprint,
            rows=record.data.rows,
            corpus=digest(corpus) if corpus else None,
        ),
        reading=reading_of(own_task, record.protocol),
        samples=record.scores.samples,
        warnings=public_warnings(run.warnings()),
        link=link,
        outputs_sha256=hash_outputs(text),
        provenance=provenance,
    )
    return Submission(submission_folder(board, record.task, record.split, name), unsealed.sealed(), text)


def _claims(run: Run) -> dict[str, Claim]:
    signatures = run.record.scores.signatures
    kept = {
        key: Claim(**score.model_dump(exclude={"n"}), signature=signatures[key])
        for key, score in run.metrics.items()
        if metric_behind(key, signatures[key], run.record.protocol)
    }
    if not kept:
        raise InputError(f"{run.folder} cannot be submitted: it has no score from a built-in metric.")
    if dropped := [key for key in run.metrics if key not in kept]:
        say(f"Left out, as no built-in metric can recompute them: {', '.join(dropped)}.", "yellow")
    return kept


def _publish(submission: Submission, force: bool) -> None:
    folder = submission.folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".", dir=folder.parent) as temporary:
        draft = replace(submission, folder=Path(temporary, folder.name))
        draft.write()
        try:
            # It fails on a folder that holds anything, so of two commands at once only one takes the name.
            draft.folder.rename(folder)
        except OSError:
            if force:
                submission.write()
            elif not folder.is_dir():
                raise
            elif not _is_there(submission):
                raise InputError(
                    f"{folder} holds a different submission. Choose another name, or pass --force."
                ) from None


def _is_there(submission: Submission) -> bool:
    try:
        return Submission.read(submission.folder) == submission
    except InputError:
        return False
