"""A name has one folder and a folder one submission, and `verify` passes only what it has rescored."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

import toolkit
from toolkit.leaderboard.submission import Submission

VERIFY = "leaderboard", "verify", "--no-download"
OWN = "submissions/numhg_reasoning/dev/mine"
WORKFLOW = Path(__file__).parents[2] / ".github/workflows/leaderboard.yml"


def test_of_two_submissions_at_once_under_one_name_one_is_refused(cli, workshop, monkeypatch):
    slow, quick = workshop.run("slow", range(10)), workshop.run("quick", range(50))
    write = Submission.write

    def overtaken(submission):
        monkeypatch.setattr(Submission, "write", write)
        toolkit.submit(quick, "mine")
        write(submission)

    monkeypatch.setattr(Submission, "write", overtaken)
    assert "holds a different submission" in cli("submit", slow, "--name", "mine", status=2).err
    (kept,) = cli(*VERIFY, "--json").json["submissions"]
    assert kept["recomputed"]["accuracy"]["value"] == 75
    assert [path.name for path in Path("leaderboard", OWN).parent.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    "place",
    [
        "submissions/numhg_reasoning/mine",
        "submissions/numhg_reasoning/dev",
        "submissions/numhg_reasoning/dev/mine/again",
        "submissions/numhg_reasoning/dev/another",
        "submissions/numhg_reasoning/test/mine",
        "submissions/qqa/dev/mine",
        "numhg_reasoning/dev/mine",
        f"old/{OWN}",
    ],
)
def test_a_submission_outside_its_own_folder_fails_and_is_not_ranked(cli, workshop, place):
    moved = Path("leaderboard", place)
    shutil.copytree(workshop.submit("mine").rename("away"), moved, dirs_exist_ok=True)
    workshop.submit("sound")
    shown = cli(*VERIFY, status=1).out
    assert f"Move it to {OWN}" in shown and "1 verified, 0 unverified, 1 failed" in shown
    cli(*VERIFY, moved, "--leaderboard", "leaderboard", status=1)
    board = cli("leaderboard", "show", "--leaderboard", "leaderboard", "--json")
    assert [row["system"] for row in board.json["rows"]] == ["sound"]
    assert "not this submission's folder" in board.err


def test_a_folder_that_is_named_must_be_its_own_too(cli, workshop, monkeypatch):
    folder = workshop.submit("mine")
    shutil.copytree(folder, "elsewhere/mine")
    cli(*VERIFY, "elsewhere", status=1)
    monkeypatch.chdir(folder)
    assert "1 verified" in cli(*VERIFY, ".").out


def test_verifying_nothing_is_no_pass(cli, workshop, monkeypatch):
    Path("leaderboard").mkdir()
    assert "there is no submission" in cli(*VERIFY, status=2).err
    workshop.submit("mine")
    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    assert "Nothing was verified" in cli(*VERIFY, status=1).out
    assert cli(*VERIFY, "--json", status=1).json["passed"] is False


def test_the_workflow_fails_a_new_submission_whose_data_is_not_at_hand(workshop):
    def shell(script):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        command = ["bash", "-eo", "pipefail", "-c", script]
        return subprocess.run(command, env=os.environ | {"PATH": path}, capture_output=True, text=True)

    def commit(run, name):
        toolkit.submit(run, name, leaderboard="proposed/leaderboard")
        git = "git -c user.name=a -c user.email=a@example.org -c commit.gpgsign=false"
        shell(f"cd proposed; git init; git add .; {git} commit -m {name}").check_returncode()

    commit(workshop.run("base", range(50)), "base")
    # NQuAD cannot be downloaded.
    workshop.copy_sample("nquad")
    commit(workshop.run("new", {0}, task="nquad"), "new")
    steps = yaml.safe_load(WORKFLOW.read_text())["jobs"]["verify"]["steps"]
    script = "\n".join(step["run"] for step in steps if step.get("name", "").startswith("Rescore"))
    assert shell(script).returncode == 0
    shutil.rmtree(workshop.data / "nquad")
    outcome = shell(script)
    assert outcome.returncode and "0 verified, 1 unverified" in outcome.stdout
