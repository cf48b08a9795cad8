"""Entries whose outputs stay where their authors published them. They are found and fetched as data is."""

import re
from collections.abc import Sequence
from pathlib import Path

from pydantic import ValidationError

from toolkit.core.errors import InputError, MissingDataError
from toolkit.core.files import split_part
from toolkit.core.hashing import digest_file
from toolkit.core.records import Dataset, Example, Prediction
from toolkit.data.sources import is_intact, obtain_file
from toolkit.leaderboard.lookup import slug
from toolkit.leaderboard.submission import Link, SubmissionRecord
from toolkit.runs.importing.importer import Importer
from toolkit.runs.record import RunRecord, first_fault
from toolkit.specs.task import Task


def link_to(run: RunRecord, name: str, url: str, credit: str, data_dir: Path | None) -> Link:
    """To the file that this run scored, which is published at `url`."""
    path, part = split_part(next(iter(run.given("--predictions")), ""))
    if not (file := Path(path).resolve()).is_file():
        raise InputError("--link needs a run from `toolkit score`, and its predictions file where it was.")
    place = Path("published", *map(slug, [name, run.task, run.split]), re.sub(r"[^\w.]", "_", file.name))
    if data_dir and file.is_relative_to(data_dir.resolve() / "published"):
        place = file.relative_to(data_dir.resolve())
    try:
        return Link(
            url=url,
            sha256=digest_file(file),
            path=place.as_posix(),
            part=part,
            column=next(iter(run.given("--column")), None),
            labels=next((given.split(",") for given in run.given("--labels")), None),
            credit=credit.strip(),
        )
    except ValidationError as error:
        raise InputError(f"--link takes a web address, and needs --credit ({first_fault(error)}).") from None


def published_predictions(
    task: Task, record: SubmissionRecord, examples: Sequence[Example], data_dir: Path | None, download: bool
) -> list[Prediction]:
    """Read as `toolkit score` reads them."""
    link = record.link
    assert link
    file = obtain_file(task, link.source, data_dir, download=download)
    if not is_intact(file, link.source):
        raise MissingDataError(f"{file} is not the file that '{record.name}' links to: its checksum differs.")
    dataset = Dataset(record.split, examples, record.data.fingerprint, examples)
    importer = Importer(task, dataset, data_dir, link.column, link.labels)
    return importer.read_file(Path(f"{file}#{link.part}") if link.part else file)
