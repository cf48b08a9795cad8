"""Verifications and paired tests, cached under hashes of all that decides them."""

from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from toolkit.core.files import write_text
from toolkit.core.hashing import digest_all, digest_file
from toolkit.core.places import BUILTIN, cache_dir
from toolkit.scoring.statistics import Statistics

Outcome = TypeVar("Outcome", bound=BaseModel)


def recall(key: str, kind: type[Outcome]) -> Outcome | None:
    try:
        return kind.model_validate_json(_path(key, ".json").read_bytes())
    except (OSError, ValidationError):
        return None


def keep(key: str, outcome: BaseModel) -> None:
    write_text(_path(key, ".json"), outcome.model_dump_json())


def recall_statistics(key: str) -> Statistics:
    return Statistics.load(_path(key, ".npz"))


def keep_statistics(key: str, statistics: Statistics) -> None:
    statistics.save(_path(key, ".npz"))


@cache
def code_stamp() -> str:
    files = list(Path(__file__).parent.parent.rglob("*.py"))
    files += [file for name in ("tasks", "metrics") for file in (BUILTIN / name).glob("*.yaml")]
    return digest_all(map(digest_file, sorted(files)))


def file_stamp(path: Path) -> object:
    """Changes whenever the file does. Data files are too large to hash on every `show`."""
    status = path.stat()
    return str(path.resolve()), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _path(key: str, suffix: str) -> Path:
    return cache_dir("leaderboard") / f"{key}{suffix}"
