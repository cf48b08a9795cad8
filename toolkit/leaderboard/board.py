"""The leaderboard, from submissions and reported figures. It fetches nothing and loads no model."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from toolkit.core.console import say
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.records import Runtime
from toolkit.display.tables import one_line
from toolkit.leaderboard.folders import boards, read_in_place, reported_files, submission_folders
from toolkit.leaderboard.groups import overall_rows
from toolkit.leaderboard.ranking import assign_ranks, in_order, paired_separation
from toolkit.leaderboard.reported import reported_rows
from toolkit.leaderboard.rows import Figure, Row, Setting, Standing
from toolkit.leaderboard.shipped import pinned_fingerprint, shipped_groups, shipped_task
from toolkit.leaderboard.submission import Submission
from toolkit.leaderboard.verification import Verification, Verifier
from toolkit.runs.record import RunWarning
from toolkit.specs.lookup import spec_names


@dataclass(frozen=True)
class Leaderboard:
    standings: list[Standing]

    @property
    def rows(self) -> list[Row]:
        return [row for standing in self.standings for row in standing.rows]

    def as_json(self) -> dict[str, Any]:
        return {"rows": [row.as_json() for row in self.rows]}


def load_leaderboard(
    task: str | None = None,
    split: str | None = None,
    *,
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> Leaderboard:
    """Every table, or those of one task or group. Scores that need no model are recomputed, once."""
    roots = boards(leaderboard)
    group = shipped_groups().get(task or "")
    tasks = {task, *(group.tasks if group else ())}
    verifier = Verifier(Runtime(data_dir=Path(data_dir) if data_dir else None))

    def is_wanted(name: str) -> bool:
        return task is None or name in tasks

    submissions = (each for each in _readable(roots) if is_wanted(each.record.task))
    rows = [_submitted_row(submission, verifier.recall(submission)) for submission in submissions]
    rows += list(overall_rows(rows))
    rows += [
        row for file in reported_files(roots) for row in reported_rows(file) if is_wanted(row.setting.task)
    ]
    if task and not rows and task not in spec_names("tasks"):
        raise InputError(f"There is no task '{task}'. {did_you_mean(task, spec_names('tasks'))}")

    by_setting: dict[Setting, list[Row]] = defaultdict(list)
    for row in rows:
        if split in (None, row.setting.split):
            by_setting[row.setting].append(row)
    standings = [
        Standing(setting, in_order(by_setting[setting])) for setting in sorted(by_setting, key=_order)
    ]
    for standing in standings:
        assign_ranks(standing.rows, paired_separation(verifier))
    return Leaderboard(standings)


def _readable(roots: Sequence[Path]) -> Iterator[Submission]:
    for folder in submission_folders(roots):
        try:
            yield read_in_place(folder, roots)
        except InputError as error:
            say(f"Left out: {one_line(str(error))}", "yellow")


def _submitted_row(submission: Submission, outcome: Verification) -> Row:
    record = submission.record
    is_official = record.data.fingerprint == pinned_fingerprint(record.task, record.split)
    metrics = {key: Figure(claim.value, claim.low, claim.high) for key, claim in record.scores.items()}
    metrics |= {
        key: Figure(score.value, score.low, score.high, verified=True, n=score.n)
        for key, score in outcome.recomputed.items()
    }
    failed = RunWarning(kind="failed", message="Fails `toolkit leaderboard verify`.")
    return Row(
        Setting(
            record.task, record.split, "" if is_official else record.data.fingerprint, record.reading.protocol
        ),
        record.name,
        "verified" if outcome.status == "verified" else "unverified",
        record.main_metric,
        metrics,
        n=record.data.rows,
        warnings=[failed, *outcome.warnings] if outcome.problems else outcome.warnings,
        notes=list(dict.fromkeys(outcome.skipped.values())),
        provenance=record.provenance,
        parts=[(submission.folder, outcome.key)],
    )


def _order(setting: Setting) -> tuple[object, ...]:
    """A group stands before its members, and a task's usual split before its others."""
    for name, group in shipped_groups().items():
        if setting.task in (members := [name, *group.tasks]):
            return name, members.index(setting.task), setting
    task = shipped_task(setting.task)
    return setting.task, int(not task or setting.split != task.data.default_split), setting
