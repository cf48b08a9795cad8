"""A group's overall score: the mean of its members' main metrics, for systems that have them all."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from statistics import fmean

from toolkit.core.hashing import digest
from toolkit.leaderboard.rows import OVERALL, Figure, Row, Setting
from toolkit.leaderboard.shipped import shipped_groups, shipped_task
from toolkit.runs.record import RunWarning


def overall_rows(submitted: Sequence[Row]) -> Iterator[Row]:
    by_system: dict[tuple[str, str], dict[str, Row]] = defaultdict(dict)
    for row in submitted:
        task = shipped_task(row.setting.task)
        if task and row.main and row.setting.split == task.data.default_split:
            by_system[row.system, row.setting.protocol][task.name] = row
    for name, group in shipped_groups().items():
        for rows in by_system.values():
            if all(task in rows for task in group.tasks):
                yield _overall(name, [rows[task] for task in group.tasks])


def _overall(name: str, members: Sequence[Row]) -> Row:
    fingerprints = [member.setting.fingerprint for member in members]
    splits = "+".join(dict.fromkeys(member.setting.split for member in members))
    figures = [member.metrics[member.main_metric] for member in members]
    verified = all(member.status == "verified" for member in members)
    value = fmean(figure.value for figure in figures)
    # The tasks are independent, so the margins add in quadrature.
    below = math.hypot(*(each.value - each.low for each in figures if each.low is not None)) / len(figures)
    above = math.hypot(*(each.high - each.value for each in figures if each.high is not None)) / len(figures)
    return Row(
        Setting(name, splits, digest(fingerprints) if any(fingerprints) else "", members[0].setting.protocol),
        members[0].system,
        "verified" if verified else "unverified",
        OVERALL,
        {OVERALL: Figure(value, value - below, value + above, verified)},
        n=sum(member.n or 0 for member in members),
        warnings=[
            RunWarning(kind=warning.kind, message=f"{member.setting.task}: {warning.message}")
            for member in members
            for warning in member.warnings
        ],
        notes=[] if verified else ["Not all of its tasks are verified."],
        parts=[part for member in members for part in member.parts],
    )
