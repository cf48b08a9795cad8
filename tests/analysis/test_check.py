import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest

import toolkit
from tests.boards import edit_json
from toolkit.analysis.comparison import compare_sides
from toolkit.analysis.sides import Coverage, Side
from toolkit.analysis.verdicts import Rule, Verdict
from toolkit.scoring.aggregates import Statistic
from toolkit.scoring.scores import Scores
from toolkit.scoring.statistics import Statistics
from toolkit.specs.lookup import builtin_task


def test_identical_and_better_runs_pass(cli, workshop):
    baseline = workshop.run("baseline", range(30))
    verdict = cli("check", workshop.run("same", range(30)), "--baseline", baseline, "--json").json
    assert verdict["passed"] and verdict["comparisons"][0]["metrics"]["accuracy"]["p"] == 1
    assert ElementTree.parse("runs/same/check.xml").getroot().get("failures") == "0"
    cli("check", workshop.run("better"), "--baseline", baseline)


def test_a_run_is_not_its_own_baseline(cli, workshop):
    run = workshop.run("run")
    Path("link").symlink_to(run.resolve())
    for new, baseline in [
        (run, run),
        (run, run / "run.json"),
        ("link", run),
        (run, "runs"),
        ("runs", "runs"),
    ]:
        assert "both the run and its baseline" in cli("check", new, "--baseline", baseline, status=2).err
    for folder in (run, "runs"):
        with pytest.raises(toolkit.InputError, match="both the run and its baseline"):
            toolkit.check(task="numhg_reasoning", model=str, baseline=folder, out=folder)


def test_a_damaged_run_fails_and_its_broken_examples_are_listed(cli, workshop):
    damaged = workshop.run("damaged", range(7, 27), output="<script>alert()</script> | \x00\x1b")
    files = "--junit", "out/junit.xml", "--summary", "out/summary.md"
    assert "10.00 points" in cli("check", damaged, "--baseline", workshop.run("good"), *files, status=1).out
    (case,) = ElementTree.parse("out/junit.xml").iter("testcase")
    assert case.get("name") == "accuracy" and "worse by 10.00" in case.find("failure").get("message")
    summary = Path("out/summary.md").read_text()
    assert all(
        f"| {row} | {1000 + row} | {1000 + row} | (no answer) &lt;script" in summary for row in range(7, 27)
    )


@pytest.mark.parametrize(
    ("broken", "options", "status"),
    [
        (2, [], 0),  # exactly 1 point, p = 0.5
        (3, [], 1),  # 1.5 points, p = 0.25
        (3, ["--alpha", 0.05], 0),
        (3, ["--alpha", 0.3], 1),
        (10, ["--tolerance", 5], 0),  # exactly 5 points, p = 0.002
        (10, ["--tolerance", 5, "--alpha", 0.05], 1),
        (3, ["--tolerance", 1, "--alpha", 0.05], 1),
        (1, ["--tolerance", 0], 1),
        (0, ["--tolerance", 0], 0),
        (0, ["--tolerance", "nan"], 2),
        (0, ["--alpha", 5], 2),
    ],
)
def test_the_rule(cli, workshop, broken, options, status):
    cli(
        "check",
        workshop.run("run", range(broken)),
        "--baseline",
        workshop.run("base"),
        *options,
        status=status,
    )


def test_a_named_metric_decides(cli, workshop):
    arguments = "check", workshop.run("run", {0, 4}), "--baseline", workshop.run("base")
    cli(*arguments)
    cli(*arguments, "--metric", "accuracy_simple", "--metric", "accuracy_complex", status=1)


def test_a_metric_can_be_better_when_lower(cli, workshop):
    high, low = workshop.run("high"), workshop.run("low", range(20))
    for run in (high, low):
        edit_json(run / "run.json", lambda record: record["scores"].update(lower_is_better=["accuracy"]))
    cli("check", low, "--baseline", high)
    cli("check", high, "--baseline", low, status=1)


def test_a_broken_or_incomplete_run_gets_no_verdict(cli, workshop):
    baseline, cut, unfinished, unscored = map(workshop.run, ["base", "cut", "unfinished", "unscored"])
    (cut / "predictions.jsonl").write_text((cut / "predictions.jsonl").read_text()[:500])
    cli("check", cut, "--baseline", baseline, status=3)
    edit_json(unfinished / "run.json", lambda run: run.update(complete=False))
    assert "incomplete" in cli("check", unfinished, "--baseline", baseline, status=3).err
    edit_json(unscored / "run.json", lambda run: run["scores"]["metrics"].pop("accuracy"))
    assert "no score for 'accuracy'" in cli("check", unscored, "--baseline", baseline, status=3).err
    (baseline / "run.json").write_text("{")
    assert "is damaged" in cli("check", unscored, "--baseline", baseline, status=2).err


def test_the_baseline_can_be_a_leaderboard_entry_without_the_data(cli, workshop, monkeypatch):
    entry = workshop.submit("Last release", range(50))
    same, worse = workshop.run("same", range(50)), workshop.run("worse", range(70))
    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    cli("check", same, "--baseline", "Last release")
    cli("check", worse, "--baseline", entry, status=1)
    assert "last-release" in cli("check", same, "--baseline", "Last relaese", status=2).err
    edit_json(entry / "submission.json", lambda record: record["scores"]["accuracy"].update(value=1))
    assert "edited" in cli("check", same, "--baseline", entry, status=2).err


def test_folders_of_runs_are_paired_by_task(cli, workshop):
    workshop.copy_sample("qqa")
    for folder, wrong in [("before", ()), ("after", {0})]:
        workshop.run("numbers"), workshop.run("options", wrong, task="qqa")
        shutil.move("runs", folder)
    (regression,) = cli("check", "after", "--baseline", "before", "--json", status=1).json["regressions"]
    assert regression.startswith("qqa: micro_f1")


TASK = builtin_task("qqa")


def simulated(values):
    rows = len(values)
    statistics = Statistics(np.arange(rows), np.zeros(rows, int), {"score": Statistic.mean(values)})
    scores = Scores(metrics={"score": statistics.score("score")})
    coverage = Coverage("task", "test", "data", rows)
    return Side("system", Path(), coverage, "score", scores, statistics, [], None, TASK)


@pytest.mark.parametrize("graded", [False, True])
def test_equally_good_systems_fail_no_more_often_than_the_level(graded):
    random = np.random.default_rng(1)

    def fires(handicap):
        ease = random.uniform(0.2, 0.9, 300)
        draw = (lambda p: random.beta(5 * p, 5 * (1 - p))) if graded else (lambda p: random.random(300) < p)
        comparison = compare_sides(simulated(draw(ease)), simulated(draw(ease - handicap)))
        return not Verdict(Rule.of(alpha=0.05), [comparison]).passed

    assert 0 < np.mean([fires(0) for _ in range(1000)]) <= 0.05
    assert np.mean([fires(0.15) for _ in range(50)]) > 0.9


def imports_of(command):
    arguments = [sys.executable, "-X", "importtime", "-c", "from toolkit.cli.main import main; main()"]
    done = subprocess.run([*arguments, *command.split()], capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_the_help_imports_only_its_parser():
    imported = imports_of("--help")
    assert "typer" in imported and not imported & {"rich", "pydantic", "yaml", "numpy"}


@pytest.mark.parametrize("command", ["check runs/a --baseline a", "leaderboard show"])
def test_quick_commands_import_nothing_heavy(workshop, command):
    workshop.submit("a")
    imported = imports_of(command)
    assert "numpy" in imported and not imported & {"torch", "transformers", "scipy", "nltk", "datasets"}
