"""What is known about trained weights."""

from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from toolkit.core.errors import InputError
from toolkit.core.files import read_text, write_text

RECORD_FILE = "training.json"
_SIZE_LIMIT = 2**28


class TrainedRecord(BaseModel):
    format_version: Literal[1] = 1
    identity: str = ""
    """A hash of all that decided the weights."""
    task: str
    model: str
    variant: str
    fold: int | None = None
    sample: bool = False
    """Whether it learned only from the few rows in the package."""
    base: str
    base_revision: str | None = None
    """A commit, or a hash of a folder's content."""
    precision: str
    """float32, bfloat16, or int8 for an adapter over 8-bit weights."""
    prompt_fingerprint: str = ""
    chat: bool | None = None
    """The model's `chat` key during the training."""
    data_fingerprint: str
    rows: int
    """Trained or selected on."""
    seed: int | None = None
    budget: str
    """In words, for the leaderboard: rows, epochs, steps, minutes and hardware."""
    recipe: dict[str, Any]
    commands: list[str] = Field(default_factory=list)
    """Those that made the weights, from the first stage on. They name files without their folders."""
    selection: dict[str, float] = Field(default_factory=dict)
    """The step whose weights were kept, and their held-out score."""
    example_keys: list[str] = Field(default_factory=list)
    """`Example.key` of each row that was trained or selected on."""


def read_record(folder: Path) -> TrainedRecord | None:
    """The record of the weights in a folder, if `toolkit train` made them."""
    path = folder / RECORD_FILE
    if not path.is_file():
        return None
    try:
        return TrainedRecord.model_validate_json(read_text(path, limit=_SIZE_LIMIT))
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise InputError(f"{path}: not a training record ({place}: {first['msg']}).") from None


def write_record(folder: Path, record: TrainedRecord) -> None:
    write_text(folder / RECORD_FILE, record.model_dump_json(indent=1) + "\n")
