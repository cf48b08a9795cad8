import os
from pathlib import Path

import pytest

import toolkit
from tests.boards import edit_json
from toolkit.leaderboard.lookup import LOCAL, PACKAGED, submission_folder
from toolkit.leaderboard.submission import Submission, hash_outputs
from toolkit.scoring.registry import signature
from toolkit.specs.lookup import load_metric

VERIFY = "leaderboard", "verify", "--no-download"


def forge(folder, change=lambda record: None):
    """An edit by someone who also renews both hashes, and moves the folder to where it then belongs."""
    record = folder / "submission.json"
    edit_json(record, change)
    outputs = hash_outputs((folder / "outputs.jsonl").read_text())
    edit_json(record, lambda content: content.update(outputs_sha256=outputs))
    forged = Submission.read(folder).record
    edit_json(record, lambda content: content.update(checksum=forged.expected_checksum()))
    os.renames(folder, submission_folder(LOCAL, forged.task, forged.split, forged.name))


def replace_output(folder, old, new):
    path = folder / "outputs.jsonl"
    path.write_text(path.read_text().replace(old, new, 1))


def row(cli):
    (only,) = cli("leaderboard", "show", "--leaderboard", "leaderboard", "--json").json["rows"]
    return only


def raise_score(record):
    record["scores"]["accuracy"]["value"] += 0.01


def test_an_honest_submission_is_verified_whatever_its_line_ends(cli, workshop):
    for file in workshop.submit("honest").iterdir():
        file.write_bytes(file.read_bytes().replace(b"\n", b"\r\n"))
    assert "1 verified, 0 unverified, 0 failed" in cli(*VERIFY, "--strict").out
    assert (row(cli)["status"], row(cli)["rank"], row(cli)["flags"]) == ("verified", 1, [])


@pytest.mark.parametrize("edit", ["score", "output"])
def test_an_edit_fails_with_or_without_the_data(cli, workshop, monkeypatch, edit):
    folder = workshop.submit("edited")
    assert row(cli)["status"] == "verified"
    if edit == "score":
        edit_json(folder / "submission.json", raise_score)
    else:
        replace_output(folder, '"output":"0"', '"output":"1"')  # wrong before and after
    assert (row(cli)["status"], row(cli)["rank"]) == ("unverified", None)
    assert "was edited" in cli(*VERIFY, status=1).out
    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    cli(*VERIFY, status=1)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (raise_score, "accuracy is given as 75.0100"),
        (lambda record: record["scores"]["accuracy"].update(low=74.9), "accuracy is given as"),
        (lambda record: record["scores"].update(wisdom=record["scores"]["accuracy"]), "'wisdom'"),
        (lambda record: record["scores"]["accuracy"].update(signature="os:system"), "No built-in metric"),
        (lambda record: record.update(main_metric="accuracy_simple"), "The main metric"),
        (lambda record: record.update(split="sample"), "no leaderboard for a split"),
        (lambda record: record["reading"].update(variant="{{ gold }}"), "no variant"),
        (lambda record: record["data"].update(rows=150), "200 outputs for 150 rows"),
    ],
)
def test_renewed_hashes_do_not_help(cli, workshop, change, message):
    forge(workshop.submit("forged"), change)
    assert message in cli(*VERIFY, status=1).out
    assert (row(cli)["status"], row(cli)["rank"]) == ("unverified", None)


def test_an_edited_output_with_a_renewed_hash_fails(cli, workshop):
    folder = workshop.submit("forged")
    replace_output(folder, '"output":"1100"', '"output":"0"')
    forge(folder)
    assert "but is 74.5000" in cli(*VERIFY, status=1).out


@pytest.mark.parametrize(
    "change",
    [
        lambda record: record["data"].update(fingerprint="f" * 32),
        lambda record: record.update(task="../x.yaml"),
    ],
)
def test_what_cannot_be_rescored_is_unverified_and_unranked(cli, workshop, change):
    Path("x.yaml").write_text("extends: numhg_reasoning\n")
    forge(workshop.submit("elsewhere"), change)
    assert "1 unverified" in cli(*VERIFY, status=1).out
    assert (row(cli)["status"], row(cli)["rank"]) == ("unverified", None)
    workshop.submit("sound")
    cli(*VERIFY)
    cli(*VERIFY, "--strict", status=1)


def test_the_status_follows_the_data_at_hand(cli, workshop, monkeypatch):
    workshop.submit("system")
    assert row(cli)["status"] == "verified"
    monkeypatch.delenv("TOOLKIT_DATA_DIR")
    assert row(cli)["status"] == "unverified" and not row(cli)["metrics"]["accuracy"]["verified"]
    monkeypatch.setenv("TOOLKIT_DATA_DIR", str(workshop.data))
    workshop.write_numbers(first=2000)
    assert "other data" in row(cli)["notes"][0]


def test_a_score_that_needs_a_model_is_marked_until_it_is_recomputed(cli, workshop):
    workshop.copy_sample("numhg_reasoning"), workshop.copy_sample("numhg_headline")
    folder = workshop.submit(
        "system", range(5), task="numhg_headline", output="Storm Hits", metrics=["rouge"]
    )
    claim = {"value": 99, "low": 98, "high": 100, "signature": signature(load_metric("bertscore"), "default")}
    forge(folder, lambda record: record["scores"].update(bertscore_f1=claim))
    assert "Not recomputed: bertscore_f1" in cli(*VERIFY, "--no-models").out
    assert {key for key, figure in row(cli)["metrics"].items() if not figure["verified"]} == {"bertscore_f1"}
    assert (
        "99.00*" in cli("leaderboard", "show", "--leaderboard", "leaderboard", "--metric", "bertscore_f1").out
    )


def test_verify_recomputes_with_models_and_show_remembers(cli, workshop):
    workshop.copy_sample("numhg_reasoning"), workshop.copy_sample("numhg_headline")
    options = {"task": "numhg_headline", "output": "Storm Hits", "metrics": ["rouge", "moverscore"]}
    folder = workshop.submit("writer", range(5), **options)
    assert not row(cli)["metrics"]["moverscore"]["verified"]
    cli(*VERIFY, "--strict")
    assert row(cli)["metrics"]["moverscore"]["verified"]
    forge(folder, lambda record: record["scores"]["moverscore"].update(value=99))
    assert "moverscore is given as 99" in cli(*VERIFY, status=1).out


def test_the_users_own_specs_play_no_part(cli, workshop):
    workshop.submit("system")
    Path("tasks").mkdir(), Path("metrics").mkdir()
    Path("tasks/numhg_reasoning.yaml").write_text("extends: numhg_reasoning\nanswer: {gold: '0'}\n")
    Path("metrics/accuracy.yaml").write_text("implementation: absent.py:score\n")
    assert "1 verified" in cli(*VERIFY).out


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda folder: (folder / "submission.json").unlink(), "submission.json"),
        (lambda folder: (folder / "submission.json").write_text("[" * 5000), "submission.json"),
        (
            lambda folder: edit_json(folder / "submission.json", lambda r: r["reading"].update(pattern=".")),
            "pattern",
        ),
        (lambda folder: replace_output(folder, '"index":3,', '"index":4,'), "line 4: expected index 3"),
        (lambda folder: replace_output(folder, '"0"', "null"), "line 1: output"),
        (
            lambda folder: (folder / "outputs.jsonl").symlink_to(
                (folder / "outputs.jsonl").rename("away").resolve()
            ),
            "not links",
        ),
    ],
)
def test_a_malformed_submission_fails_and_spares_the_others(cli, workshop, damage, message):
    workshop.submit("sound")
    damage(workshop.submit("malformed"))
    shown = cli(*VERIFY, status=1).out
    assert message in shown and "1 verified" in shown
    assert "sound" in cli("leaderboard", "show", "--leaderboard", "leaderboard").out


def test_copies_of_the_gold_are_flagged(cli, workshop):
    workshop.submit("numbers", wrong=())
    workshop.copy_sample("entailmentbank_task1")
    workshop.submit("proofs", {0}, task="entailmentbank_task1", metrics=["steps"])
    for outcome in cli(*VERIFY, "--json").json["submissions"]:
        assert outcome["status"] == "verified" and "copy of the gold" in outcome["flags"][0]


def test_the_committed_submissions_are_intact():
    outcomes = toolkit.verify_leaderboard(leaderboard=PACKAGED, download=False, models=False)
    assert not {str(path): outcome.problems for path, outcome in outcomes.items() if outcome.problems}
