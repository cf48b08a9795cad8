"""What servers have said, kept so that nothing is paid for twice."""

from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from toolkit.core.places import home_dir

Entry = TypeVar("Entry", bound=BaseModel)


class Cache:
    """One file for each entry, so that threads and processes need no lock."""

    def __init__(self) -> None:
        self._folder = home_dir("replies")

    def get(self, key: str, kind: type[Entry]) -> Entry | None:
        try:
            return kind.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, entry: BaseModel) -> None:
        # No fsync: it would hold a request's slot for milliseconds, and a torn file only reads as missing.
        (path := self._path(key)).parent.mkdir(exist_ok=True)
        path.write_text(entry.model_dump_json(), encoding="utf-8")

    def was_refused(self, key: str) -> bool:
        """Whether the server has refused this request at a time when it answered others."""
        return self._path(key).with_suffix(".refused").exists()

    def mark_refused(self, key: str) -> None:
        (path := self._path(key)).parent.mkdir(exist_ok=True)
        path.with_suffix(".refused").touch()

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
