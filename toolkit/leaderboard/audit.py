"""Verifying a whole leaderboard."""

from collections.abc import Sequence
from pathlib import Path

from toolkit.core.console import progress
from toolkit.core.errors import InputError
from toolkit.core.records import Runtime
from toolkit.leaderboard.folders import boards, read_in_place, submission_folders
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
    board = [] if submissions and leaderboard is None else boards(leaderboard)[-1:]
    folders = []
    for root in [*map(Path, submissions)] or board:
        if not (found := submission_folders([root])):
            raise InputError(f"{root}: there is no submission in this folder.")
        folders += found
    runtime = Runtime(device=device, data_dir=Path(data_dir) if data_dir else None)
    verifier = Verifier(runtime, download=download, models=models)
    outcomes = {}
    with progress("Verifying", len(folders)) as advance:
        for folder in folders:
            try:
                submission = read_in_place(folder, board)
            except InputError as error:
                outcomes[folder] = Verification(status="failed", problems=[str(error)])
            else:
                outcomes[folder] = verifier.verify(submission)
            advance(1)
    return outcomes
