"""The files of a submission. They are read as data alone."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveInt, ValidationError

from toolkit.answers.storing import Output
from toolkit.core.errors import InputError
from toolkit.core.files import read_text, write_text
from toolkit.core.hashing import digest
from toolkit.core.records import ScoringProtocol
from toolkit.runs.record import RunWarning, first_fault
from toolkit.specs.base import Strict
from toolkit.specs.task import Source

SUBMISSION_FILE = "submission.json"
OUTPUTS_FILE = "outputs.jsonl"
MAX_NAME = 100
_MAX_BYTES = {SUBMISSION_FILE: 1_000_000, OUTPUTS_FILE: 256_000_000}

Label = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
Points = Annotated[float, Field(ge=-1000, le=1000)]
"""A rescaled BERTScore can lie far below 0."""


class Claim(Strict):
    value: Points
    low: Points
    high: Points
    signature: str
    official: Points | None = Field(default=None, exclude_if=lambda value: value is None)
    """The value under the official protocol, if that is another."""


class ScoredData(Strict):
    fingerprint: Label
    rows: PositiveInt
    corpus: str | None = None
    """The fingerprint of the corpus that facts point into."""


class Reading(Strict):
    """How answers are read from the outputs: by a built-in variant's rules, with these settings."""

    variant: Label
    marker: Label | None = None
    calculator: bool = False
    protocol: ScoringProtocol = "default"


class Link(Strict):
    """Outputs that their authors published, in any format that `toolkit score` reads."""

    url: str = Field(pattern=r"^https?://[^\s/@]+/\S+$")
    sha256: str = Field(pattern=r"^[0-9a-f]{64}$")
    path: str = Field(pattern=r"^published(/\w[\w.-]*)+$", max_length=400)
    """Under the data folder. Its suffix tells the format."""
    part: str | None = None
    column: str | None = None
    labels: list[str] | None = None
    credit: str = Field(min_length=1)

    @property
    def source(self) -> Source:
        return Source(path=self.path, url=self.url, sha256=self.sha256)


class Training(Strict):
    model: str
    base: str
    base_revision: str | None = None
    task: str
    variant: str
    fold: int | None = None
    precision: str
    data_fingerprint: str
    rows: int
    budget: str


class Provenance(Strict):
    """The submitter's account. Nothing here affects a score, and nothing here is verified."""

    description: str = ""
    system: str
    variant: str
    source: Literal["eval", "score"]
    precision: str = ""
    training_data: str = ""
    training: list[Training] = Field(default_factory=list)
    rows_seen_in_training: NonNegativeInt = 0
    """Scored rows that the task's own splits or folds also offer for training."""
    files: dict[str, str] = Field(default_factory=dict)
    """The text of each YAML file that the commands need, by its path."""
    preparation: list[str] = Field(default_factory=list)
    """The commands that come before `command`, such as `toolkit train`."""
    command: str
    prerequisites: str = ""
    """In words: what the commands need, and do not fetch or make."""
    created: str
    seed: int | None = None
    model: dict[str, Any] = Field(default_factory=dict)
    settings: dict[str, Any] = Field(default_factory=dict)
    counts: dict[str, int] = Field(default_factory=dict)
    versions: dict[str, str] = Field(default_factory=dict)
    hardware: dict[str, Any] = Field(default_factory=dict)


class SubmissionRecord(Strict):
    format_version: Literal[1] = 1
    name: Label
    task: Label
    split: Label
    main_metric: Label
    scores: dict[Label, Claim] = Field(min_length=1)
    data: ScoredData
    reading: Reading
    samples: PositiveInt = Field(default=1, exclude_if=lambda samples: samples == 1)
    """The outputs of each row."""
    warnings: list[RunWarning] = Field(default_factory=list, exclude_if=lambda warnings: not warnings)
    """Left out if there are none, which keeps the checksums from before this key."""
    link: Link | None = Field(default=None, exclude_if=lambda link: link is None)
    """With one, the folder holds no outputs."""
    outputs_sha256: str
    checksum: str = ""
    """Of the scores and all that decides them. It reveals an edit even where nothing can be rescored."""
    provenance: Provenance

    def expected_checksum(self) -> str:
        return digest(self.model_dump(mode="json", exclude={"name", "checksum", "provenance"}))

    def sealed(self) -> Self:
        return self.model_copy(update={"checksum": self.expected_checksum()})


@dataclass(frozen=True)
class Submission:
    folder: Path
    record: SubmissionRecord
    outputs_text: str

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            record = SubmissionRecord.model_validate_json(_read(folder / SUBMISSION_FILE))
        except ValidationError as error:
            raise InputError(f"{folder / SUBMISSION_FILE}: {first_fault(error)}.") from None
        return cls(folder, record, "" if record.link else _read(folder / OUTPUTS_FILE))

    def write(self) -> None:
        if self.record.link:
            (self.folder / OUTPUTS_FILE).unlink(missing_ok=True)
        else:
            write_text(self.folder / OUTPUTS_FILE, self.outputs_text)
        write_text(self.folder / SUBMISSION_FILE, self.record.model_dump_json(indent=1) + "\n")

    @cached_property
    def outputs(self) -> list[Output]:
        """Those in its folder, of which a linked entry has none."""
        if self.record.link:
            return []
        path, outputs = self.folder / OUTPUTS_FILE, []
        for position, line in enumerate(self.outputs_text.rstrip("\n").split("\n")):
            try:
                outputs.append(Output.model_validate_json(line))
            except ValidationError as error:
                raise InputError(f"{path}, line {position + 1}: {first_fault(error)}.") from None
            if outputs[-1].index != position:
                raise InputError(f"{path}, line {position + 1}: expected index {position}.")
        if len(outputs) != self.record.data.rows:
            raise InputError(f"{path}: {len(outputs):,} outputs for {self.record.data.rows:,} rows.")
        return outputs

    @cached_property
    def content_hash(self) -> str:
        """Of all in it that verification depends on."""
        record = self.record
        checksums = record.expected_checksum(), record.checksum, hash_outputs(self.outputs_text)
        return digest([checksums, record.provenance.counts])

    @property
    def entry_hash(self) -> str:
        return digest([self.record.name, self.content_hash])

    def edits(self) -> list[str]:
        """What has changed since it was written, as far as its hashes tell."""
        edits = []
        if hash_outputs(self.outputs_text) != self.record.outputs_sha256:
            edits.append(f"{OUTPUTS_FILE} was edited: it does not have the recorded hash.")
        if self.record.expected_checksum() != self.record.checksum:
            edits.append(
                f"{SUBMISSION_FILE} was edited: its scores and settings do not have the recorded checksum."
            )
        return edits


def outputs_text(outputs: Iterable[Output]) -> str:
    lines = (output.model_dump(exclude_unset=True) for output in outputs)
    text = "".join(json.dumps(line, ensure_ascii=False, separators=(",", ":")) + "\n" for line in lines)
    return text.encode(errors="replace").decode()  # A server can send half a surrogate pair.


def hash_outputs(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def _read(path: Path) -> str:
    if path.is_symlink():
        raise InputError(f"{path}: a submission holds plain files, not links.")
    return read_text(path, limit=_MAX_BYTES[path.name])
