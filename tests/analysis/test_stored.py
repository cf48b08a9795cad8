"""Outputs are the record: scores follow today's rules, and edits are never the model's."""

import json
import shutil
from pathlib import Path

import pytest

import toolkit
from tests.analysis.test_warnings import BOARD, as_released, kinds
from tests.boards import edit_json
from tests.files import read_jsonl, review_task, write
from toolkit.answers import reading as answers
from toolkit.scoring.interface import Inputs
from toolkit.scoring.metrics.labels import Accuracy

VERIFY = "leaderboard", "verify", "--no-download"


@pytest.fixture(params=["reading", "metric"])
def improve(request, monkeypatch, tmp_path):
    """Makes this a later release, for which "a grand" is 1000."""
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "before"))
    read_before = answers.OutputReader.read

    def read(reader, example, output, protocol="default"):
        is_better = protocol == "default" and output == "a grand"
        return read_before(reader, example, "1000" if is_better else output, protocol)

    def correct(inputs):
        reader = answers.OutputReader(inputs.task)
        rows = zip(inputs.examples, inputs.predictions, strict=True)
        return [read(reader, row, each.output, inputs.protocol).answer == row.gold for row, each in rows]

    def release():
        if request.param == "reading":
            monkeypatch.setattr(answers, "READING_VERSION", answers.READING_VERSION + 1)
            monkeypatch.setattr(answers.OutputReader, "read", read)
        else:
            monkeypatch.setattr(Accuracy, "version", Accuracy.version + 1)
            monkeypatch.setattr(Inputs, "correct", correct)
        monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "after"))

    return release


def content(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def test_an_older_run_is_scored_again_and_left_as_it_is(cli, workshop, improve):
    old = as_released(workshop.run("old", range(10), output="a grand"))
    before = content(old)
    improve()
    stored = toolkit.load_run(old)
    assert stored.metrics["accuracy"].value == 95 and stored.warnings()[-1].kind == "older_rules"
    new = workshop.run("new", range(10), output="none")
    # By the older rules, they would be equal.
    verdict = cli("check", new, "--baseline", old, "--tolerance", 0, "--json", status=1).json
    assert "older_rules" not in kinds(verdict["warnings"])
    assert "95.50" in cli("compare", old, new).out
    assert "<strong>95.50<" in Path(cli("report", old, "--out", "report.html").out.strip()).read_text()
    entry = Path(cli("submit", old, "--name", "old").out.strip())
    assert json.loads((entry / "submission.json").read_text())["scores"]["accuracy"]["value"] == 95.5
    assert content(old) == before


def test_an_older_submission_is_ranked_by_todays_rules(cli, workshop, improve, monkeypatch):
    entry = workshop.submit("old", range(10), output="a grand")
    improve()
    shown = cli(*VERIFY, "--strict").out
    assert "1 verified" in shown and "accuracy was 95.00 under older rules, and is 95.50 now" in shown
    (row,) = cli("leaderboard", "show", *BOARD, "--json").json["rows"]
    assert (row["rank"], row["metrics"]["accuracy"]["value"], row["flags"]) == (1, 95.5, [])
    cli("check", workshop.run("new", range(10)), "--baseline", "old", "--tolerance", 0, status=1)

    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    (row,) = cli("leaderboard", "show", *BOARD, "--json").json["rows"]
    assert row["metrics"]["accuracy"]["value"] == 95 and "older_rules" in kinds(row["warnings"])
    edit_json(entry / "submission.json", lambda record: record["scores"]["accuracy"].update(value=99))
    assert "was edited" in cli(*VERIFY, status=1).out


def test_a_users_code_is_not_run_for_a_stored_run(cli, workshop, monkeypatch):
    write("mine.py", "def one(answer, gold):\n    open('ran', 'w').close()\n    return 1\n")
    options = {"metrics": ["accuracy", str(write("mine.yaml", "implementation: mine.py:one"))]}
    old, strict = workshop.run("old", **options), workshop.run("strict", protocol="official", **options)
    monkeypatch.setattr(answers, "READING_VERSION", answers.READING_VERSION + 1)
    new = workshop.run("new", **options)
    Path("ran").unlink()
    cli("check", new, "--baseline", old)
    assert "signature of 'mine'" in cli("compare", old, new, status=2).err
    assert "since changed: mine." in Path(cli("report", old).out.strip()).read_text()
    assert "older_rules" not in Path(cli("report", strict).out.strip()).read_text()
    assert not Path("ran").exists()


@pytest.fixture
def command(scripted_server):
    scripted_server.script = lambda request: "good"
    review_task()
    write("models/mine.yaml", f"kind: openai\nmodel: mine\nbase_url: {scripted_server.url}")
    return "eval", "--task", "reviews", "--model", "mine", "--json"


def test_a_key_that_a_later_release_added_makes_no_other_run(cli, command):
    folder = Path(cli(*command).json["folder"])
    edit_json(folder / "run.json", lambda record: record["task_spec"]["generation"].pop("length_penalty"))
    earlier = folder.rename(folder.with_name(folder.name[:-8] + "00000000"))
    again = cli(*command)
    assert "already has all" in again.err and again.json["folder"] == str(earlier)


@pytest.mark.parametrize("state", ["finished", "unfinished", "released"])
def test_edited_predictions_are_computed_again(cli, command, state):
    cli(*command, "--out", "run")
    path = Path("run/predictions.jsonl")
    lines = path.read_text().splitlines(keepends=True)
    lines[1] = lines[1].replace('"output": "good"', '"output": "bad"')
    path.write_text("".join(lines[:3] if state == "unfinished" else lines))
    if state == "unfinished":
        edit_json(Path("run/run.json"), lambda run: run.update(complete=False, scored_predictions=None))
    else:
        if state == "released":
            as_released(Path("run"))
        for use in (["export", "--out", "p.txt"], ["submit", "--name", "x"], ["report"], ["compare", "run"]):
            assert "has changed" in cli(*use, "run", status=3).err
        assert "edited" in cli("score", "--task", "reviews", "--predictions", path, status=2).err
    assert cli(*command, "--out", "run").json["metrics"]["accuracy"]["value"] == 50
    assert {line["output"] for line in read_jsonl(path)} == {"good"}
    (kept,) = Path("run").glob("edited-*.jsonl")
    assert read_jsonl(kept)[1]["output"] == "bad"


@pytest.mark.parametrize("released", [False, True])
@pytest.mark.parametrize("file", ["examples.jsonl", "statistics.npz", "run.json"])
def test_an_edit_to_another_file_is_refused(cli, workshop, file, released):
    run, better = workshop.run("run", range(9)), workshop.run("better")
    if released:
        as_released(run)
    if file == "examples.jsonl":
        (run / file).write_text((run / file).read_text().replace('"gold": "1000"', '"gold": "0"'))
    elif file == "run.json":
        edit_json(run / file, lambda record: record["scores"]["metrics"]["accuracy"].update(value=100))
    else:
        shutil.copy(better / file, run)
    for use in (["submit", "--name", "x"], ["report"], ["check", "--baseline", better]):
        assert "has changed" in cli(*use, run, status=3).err
    assert toolkit.report(workshop.run("run", range(9))).exists()
