"""Finding leaderboards, and the submissions in them."""

import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path

from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.hashing import digest
from toolkit.core.places import BUILTIN
from toolkit.leaderboard.submission import OUTPUTS_FILE, SUBMISSION_FILE, Submission

LOCAL = Path("leaderboard")
PACKAGED = BUILTIN / "leaderboard"


def board_folders(chosen: Path | str | None) -> list[Path]:
    """The chosen folder alone or, by default, the packaged leaderboard with ./leaderboard laid over it."""
    if chosen is None:
        return [PACKAGED, LOCAL] if LOCAL.is_dir() else [PACKAGED]
    if not Path(chosen).is_dir():
        raise InputError(f"{chosen}: there is no such leaderboard folder.")
    return [Path(chosen)]


def submission_folder(board: Path, task: str, split: str, name: str) -> Path:
    return board / "submissions" / slug(task) / slug(split) / slug(name)


def submission_folders(roots: Sequence[Path]) -> list[Path]:
    """Even a folder that has lost one of its two files counts, so that it fails verification."""
    found = {
        path.parent.relative_to(root): path.parent
        for root in roots
        for path in root.rglob("*.json*")
        if path.name in (SUBMISSION_FILE, OUTPUTS_FILE)
    }
    return [found[place] for place in sorted(found)]


def read_in_place(folder: Path, roots: Sequence[Path] = ()) -> Submission:
    """The submission, if this is its own folder under one of the leaderboards or, given none, under any.

    Elsewhere it could stand twice, or hide or pass for another of the same name.
    """
    submission = Submission.read(folder)
    record, place = submission.record, folder.resolve()
    own = submission_folder(Path(), record.task, record.split, record.name)
    if not any(place == root.resolve() / own for root in roots or place.parents):
        raise InputError(
            f"{folder} is not this submission's folder. Move it to {own} in the leaderboard's folder."
        )
    return submission


def find_entry(reference: str, task: str, split: str, leaderboard: Path | str | None) -> Submission:
    """By its folder, or by its name on this task and split."""
    if Path(reference, SUBMISSION_FILE).exists():
        return Submission.read(Path(reference))
    folders = [submission_folder(root, task, split, reference) for root in board_folders(leaderboard)]
    for folder in reversed(folders):
        if (folder / SUBMISSION_FILE).exists():
            return Submission.read(folder)
    names = {file.parent.name for folder in folders for file in folder.parent.glob(f"*/{SUBMISSION_FILE}")}
    raise InputError(
        f"{reference} is neither a run folder nor the name of a leaderboard entry for {task}, {split}. "
        f"{did_you_mean(reference, names) if names else ''}".strip()
    )


def entry_tasks(name: str, leaderboard: Path | str | None) -> set[str]:
    """Those that have a submission of this name."""
    pattern = f"submissions/*/*/{slug(name)}/{SUBMISSION_FILE}"
    files = (file for root in board_folders(leaderboard) for file in root.glob(pattern))
    return {Submission.read(file.parent).record.task for file in files}


def slug(name: str) -> str:
    """A name that is safe as a folder, and as an anchor in a page."""
    plain = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode().lower()
    words = "-".join(re.findall(r"\w+(?:\.\w+)*", plain))
    return words if words and name.isascii() else f"{words}-{digest(name)[:8]}".lstrip("-")
