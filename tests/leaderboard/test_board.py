import os
import re
from pathlib import Path
from statistics import fmean

import pytest

import toolkit
from toolkit.leaderboard import verification
from toolkit.leaderboard.rescoring import builtin_groups, find_builtin_task
from toolkit.scoring.registry import metric_keys
from toolkit.specs.lookup import load_metric

SHOW = "leaderboard", "show", "--leaderboard", "leaderboard"
MEMBERS = builtin_groups()["quantitative101"].tasks


def test_systems_that_a_paired_test_cannot_separate_are_tied(cli, workshop):
    workshop.submit_three()
    workshop.submit("steady", range(32))  # Its interval overlaps the best's, yet it never wins a row.
    rows = cli(*SHOW, "--json").json["rows"]
    assert [(row["system"], row["rank"], row["tied_with"]) for row in rows] == [
        ("best", 1, ["close"]),
        ("close", 1, ["best"]),
        ("steady", 3, []),
        ("far", 4, []),
    ]
    assert re.search(r"1= +close +verified +89.00", cli(*SHOW).out)


def test_only_results_on_the_same_data_rank_together(workshop):
    workshop.submit("before", range(10))
    workshop.write_numbers(first=3000)
    workshop.submit("after", range(90))
    workshop.submit("strict", range(20), protocol="official")
    board = toolkit.load_leaderboard(leaderboard="leaderboard")
    assert [len(standing.rows) for standing in board.standings] == [1, 1, 1]
    assert {row.system: row.rank for row in board.rows} == {"before": None, "after": 1, "strict": 1}
    assert all("unofficial data" in standing.title for standing in board.standings)


def test_work_is_linear_and_done_once(workshop, monkeypatch):
    for number in range(12):
        workshop.submit(f"system {number}", range(10 + number))
    tests, paired_test = [], verification.paired_test
    monkeypatch.setattr(
        verification, "paired_test", lambda *arguments: tests.append(1) or paired_test(*arguments)
    )
    first = toolkit.load_leaderboard(leaderboard="leaderboard").as_json()
    assert 11 <= len(tests) <= 22
    monkeypatch.delattr(verification, "paired_test")
    monkeypatch.delattr(verification, "load_dataset")
    assert toolkit.load_leaderboard(leaderboard="leaderboard").as_json() == first


def test_a_damaged_cache_changes_nothing(cli, workshop):
    workshop.submit_three()
    cache = Path(os.environ["TOOLKIT_CACHE"], "leaderboard")
    for file in cache.glob("*.npz"):
        file.write_text("torn")
    before = cli(*SHOW, "--json").json
    for file in cache.iterdir():
        file.write_text("torn")
    assert cli(*SHOW, "--json").json == before and before["rows"][1]["rank"] == 1


def test_the_overall_score_needs_every_member(cli, workshop):
    for task in MEMBERS:
        workshop.copy_sample(task, times=5)
        for name, wrong in [("full", {0}), ("weak", range(12)), ("partial", {0})]:
            if (name, task) != ("partial", "qqa"):
                toolkit.submit(workshop.run(f"{name}-{task}", wrong, task=task, output="?"), name)
    rows = cli(*SHOW, "--task", "quantitative101", "--json").json["rows"]
    overall = {row["system"]: row for row in rows if row["task"] == "quantitative101"}
    members = [row for row in rows if row["system"] == "full" and row["task"] in MEMBERS]
    assert {name: row["rank"] for name, row in overall.items()} == {"full": 1, "weak": 2}
    mean = fmean(row["metrics"][row["main_metric"]]["value"] for row in members)
    assert overall["full"]["metrics"]["overall"]["value"] == pytest.approx(mean)
    assert "Systems across tasks" in cli(*SHOW).out


def test_a_local_leaderboard_lies_over_the_packaged_one(cli, workshop):
    workshop.submit("mine")
    rows = cli("leaderboard", "show", "--task", "numhg_reasoning", "--json").json["rows"]
    assert "mine" in {row["system"] for row in rows} and "reported" in {row["status"] for row in rows}
    assert "Did you mean 'qqa'" in cli("leaderboard", "show", "--task", "qqb", status=2).err


def test_reported_figures_have_sources_known_keys_and_no_rank():
    reported = [row for row in toolkit.load_leaderboard().rows if row.status == "reported"]
    assert len(reported) == 157 and all(row.source and row.citation and row.rank is None for row in reported)
    for row in reported:
        if task := find_builtin_task(row.setting.task):
            keys = {key for name in task.metrics for key in metric_keys(load_metric(name))}
            assert row.metrics.keys() <= keys | {"recall_ceiling"}
            assert row.setting.split in [*task.data.splits, "test subset"]
    for overall in (row for row in reported if row.setting.task == "quantitative101"):
        members = [
            row.main.value for row in reported if row.system == overall.system and row.setting.task in MEMBERS
        ]
        assert len(members) == 8 and fmean(members) == pytest.approx(overall.main.value, abs=0.011)
