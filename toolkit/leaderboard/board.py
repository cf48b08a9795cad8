"""The leaderboard, from submissions and reported figures. It fetches nothing and loads no model."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from statistics import fmean

from toolkit.core.console import one_line, say
from toolkit.core.errors import InputError, did_you_mean
from toolkit.core.hashing import digest
from toolkit.leaderboard.lookup import board_folders, read_in_place, submission_folders
from toolkit.leaderboard.release import PairedTests, Release
from toolkit.leaderboard.reported import reported_rows
from toolkit.leaderboard.rescoring import builtin_groups, find_builtin_task, pinned_fingerprint
from toolkit.leaderboard.standings import OVERALL, Figure, Leaderboard, Row, Setting, ranked_standing
from toolkit.leaderboard.submission import Submission
from toolkit.leaderboard.verification import Part, SubmissionVerifier
from toolkit.runs.record import RunWarning
from toolkit.scoring.scores import official_mean
from toolkit.specs.lookup import spec_names


def load_leaderboard(
    task: str | None = None,
    split: str | None = None,
    *,
    leaderboard: Path | str | None = None,
    data_dir: Path | str | None = None,
) -> Leaderboard:
    """Every table, or those of one task or group. Scores that need no model are recomputed, once.

    Args:
        task: Only this task, or this group and its members.
        split: Only this split.
        leaderboard: This folder alone. By default, ./leaderboard laid over the packaged one.
        data_dir: The folder of the data sets. Nothing is fetched, so a row may stay unverified.
    """
    roots = board_folders(leaderboard)
    group = builtin_groups().get(task or "")
    tasks = {task, *(group.tasks if group else ())}
    verifier, release = SubmissionVerifier(data_dir), Release.read()
    submissions = (each for each in _readable(roots) if task is None or each.record.task in tasks)
    rows = submitted_rows(submissions, verifier, release)
    rows += [row for row in reported_rows(roots) if task is None or row.setting.task in tasks]
    if task and not rows and task not in spec_names("tasks"):
        raise InputError(f"There is no task '{task}'. {did_you_mean(task, spec_names('tasks'))}")
    return ranked([row for row in rows if split in (None, row.setting.split)], PairedTests(verifier, release))


def submitted_rows(
    submissions: Iterable[Submission], verifier: SubmissionVerifier, release: Release
) -> list[Row]:
    """One for each submission, and for each group of which a system has all tasks."""
    rows = [_submitted_row(submission, verifier, release) for submission in submissions]
    return [*rows, *_overall_rows(rows)]


def ranked(rows: Sequence[Row], tests: PairedTests) -> Leaderboard:
    by_setting: dict[Setting, list[Row]] = defaultdict(list)
    for row in rows:
        by_setting[row.setting].append(row)
    settings = sorted(by_setting, key=_order)
    return Leaderboard([ranked_standing(setting, by_setting[setting], tests) for setting in settings])


def _readable(roots: Sequence[Path]) -> Iterator[Submission]:
    for folder in submission_folders(roots):
        try:
            yield read_in_place(folder, roots)
        except InputError as error:
            say(f"Left out: {one_line(str(error))}", "yellow")


def _submitted_row(submission: Submission, verifier: SubmissionVerifier, release: Release) -> Row:
    here = verifier.cached(submission)
    at_release = release.outcome(submission, here)
    outcome = at_release or here
    record, fingerprint = submission.record, submission.record.data.fingerprint
    is_official = fingerprint == pinned_fingerprint(record.task, record.split)
    metrics = {key: Figure(**claim.model_dump(exclude={"signature"})) for key, claim in record.scores.items()}
    metrics |= {key: Figure(**dict(score), verified=True) for key, score in outcome.recomputed.items()}
    failed = RunWarning(kind="failed", message="Fails `toolkit leaderboard verify`.")
    return Row(
        Setting(record.task, record.split, "" if is_official else fingerprint, record.reading.protocol),
        record.name,
        "verified" if outcome.status == "verified" else "unverified",
        record.main_metric,
        metrics,
        n=record.data.rows,
        warnings=[failed, *outcome.warnings] if outcome.problems else outcome.warnings,
        notes=list(dict.fromkeys(outcome.skipped.values())),
        provenance=record.provenance,
        link=record.link,
        verified_at_release=at_release is not None,
        parts=[Part(submission.folder, submission.entry_hash, record.main_metric, outcome.key)],
    )


def _order(setting: Setting) -> tuple[object, ...]:
    """A group stands before its members, and a task's usual split before its others."""
    for name, group in builtin_groups().items():
        if setting.task in (members := [name, *group.tasks]):
            return name, members.index(setting.task), setting
    task = find_builtin_task(setting.task)
    return setting.task, int(not task or setting.split != task.data.default_split), setting


def _overall_rows(submitted: Sequence[Row]) -> Iterator[Row]:
    """For each group, the mean of its members' main metrics, for the systems that have them all."""
    by_system: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in submitted:
        task = find_builtin_task(row.setting.task)
        if task and row.main and row.setting.split == task.data.default_split:
            by_system[row.system, row.setting.protocol][task.name] = row
    for name, group in builtin_groups().items():
        for rows in by_system.values():
            if all(task in rows for task in group.tasks):
                yield _overall(name, [rows[task] for task in group.tasks])


def _overall(name: str, members: Sequence[Row]) -> Row:
    fingerprints = [member.setting.fingerprint for member in members]
    splits = "+".join(dict.fromkeys(member.setting.split for member in members))
    figures = [member.metrics[member.main_metric] for member in members]
    verified = all(member.status == "verified" for member in members)
    value = fmean(figure.value for figure in figures)
    official = official_mean([(figure.value, figure.official) for figure in figures])
    # The tasks are independent, so the margins add in quadrature.
    below = math.hypot(*(each.value - each.low for each in figures if each.low is not None)) / len(figures)
    above = math.hypot(*(each.high - each.value for each in figures if each.high is not None)) / len(figures)
    return Row(
        Setting(name, splits, digest(fingerprints) if any(fingerprints) else "", members[0].setting.protocol),
        members[0].system,
        "verified" if verified else "unverified",
        OVERALL,
        {OVERALL: Figure(value, value - below, value + above, verified, official=official)},
        n=sum(member.n or 0 for member in members),
        warnings=[warning.in_group(member.setting.task) for member in members for warning in member.warnings],
        notes=[] if verified else ["Not all of its tasks are verified."],
        verified_at_release=verified and any(member.verified_at_release for member in members),
        parts=[part for member in members for part in member.parts],
    )
