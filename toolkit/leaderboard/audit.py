"""Verifying a whole leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.core.console import progress
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.leaderboard.folders import boards, submission_folders
from toolkit.leaderboard.submission import Submission
from toolkit.leaderboard.verification import Verification, Verifier


def verify_leaderboard(
    submissions: Sequence[Path | str] = (),
    *,
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
    device: str | None = None,
    download: bool = True,
    models: bool = True,
) -> dict[Path, Verification]:
    """Rescore the submissions under these folders or, by default, under ./leaderboard or the packaged one."""
    for given in submissions:
        if not submission_folders([Path(given)]):
            raise InputError(f"{given}: there is no submission in this folder.")
    roots = [*map(Path, submissions)] or boards(leaderboard)[-1:]
    folders = [folder for root in roots for folder in submission_folders([root])]
    runtime = Runtime(device=device, data_dir=Path(data_dir) if data_dir else None)
    verifier = Verifier(runtime, download=download, models=models)
    outcomes = {}
    with progress("Verifying", len(folders)) as advance:
        for folder in folders:
            try:
                submission = Submission.read(folder)
            except InputError as error:
                outcomes[folder] = Verification(status="failed", problems=[str(error)])
            else:
                outcomes[folder] = verifier.verify(submission)
            advance(1)
    return outcomes
