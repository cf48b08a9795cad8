"""A run as a table of rows, and in Every Eval Ever's schema."""

import csv
import hashlib
import json
import shutil
import subprocess
from pathlib import Path

import pandas
import pytest

import toolkit
from tests.files import read_jsonl, write
from toolkit.data.examples import load_dataset
from toolkit.specs.lookup import load_task

OUTPUTS = ["The answer is 46", "-5", "007", "=1+1", " @x", "-2+3", 'a;"b",\r\nc\ud83d', ""]


@pytest.fixture
def run():
    return toolkit.score("numhg_reasoning", OUTPUTS, split="sample", name="=mine")


def test_the_csv_has_each_rows_answer_and_scores_and_keeps_text_as_text(cli, run):
    cli("export", run.folder, "--out", "rows.csv")
    with Path("rows.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert list(rows[0])[:7] == ["index", "gold", "answer", "output", *run.metrics]
    assert [rows[0][name] for name in ("index", "gold", "answer", "accuracy")] == ["0", "46", "46", "100.0"]
    outputs = ["-5", "007", "'=1+1", "' @x", "'-2+3", 'a;"b",\r\nc\\ud83d', ""]
    assert [row["output"] for row in rows[1:]] == outputs and rows[0]["system"] == "'=mine"
    assert all("[sample_split]" in row["warnings"] for row in rows)
    means = pandas.read_csv("rows.csv")[list(run.metrics)].mean().to_dict()
    assert means == pytest.approx({key: score.value for key, score in run.metrics.items()})


def test_parquet_and_pandas_hold_the_same_exact_table(cli, run):
    for _ in range(2):
        cli("export", run.folder, "--out", "rows.parquet")
    frame = run.to_pandas()
    pandas.testing.assert_frame_equal(frame, pandas.read_parquet("rows.parquet"))
    assert frame["output"].tolist()[:6] == OUTPUTS[:6] and frame["answer"].isna().iloc[7]
    again = toolkit.score("numhg_reasoning", "rows.parquet", split="sample", column="output")
    assert again.metrics == run.metrics
    assert "exists" in cli("export", again.folder, "--out", "rows.parquet", status=2).err


@pytest.mark.parametrize("file", ["rows.csv", "rows.parquet"])
def test_a_table_is_scored_as_its_run_was_with_samples_and_warnings(file):
    outputs = iter(["- 46", "=7", "'82", "17"] * 4)
    options = {"split": "sample", "metrics": ["accuracy"]}
    shown = ["prompt.template='{{ gold }}'"]
    run = toolkit.evaluate("numhg_reasoning", lambda _: next(outputs), samples=2, sets=shown, **options)
    assert "gold_in_prompt" in {warning.kind for warning in run.warnings()}
    for source in (toolkit.export(run, file), run.to_pandas().to_dict("records")):
        again = toolkit.score("numhg_reasoning", source, **options)
        assert [each.outputs for each in again.predictions()] == [each.outputs for each in run.predictions()]
        assert (again.metrics, set(again.warnings())) == (run.metrics, set(run.warnings()))


def test_a_table_keeps_the_facts_that_its_proofs_stand_on():
    options = {"split": "sample", "metrics": ["leaves"]}
    examples = load_dataset(load_task("entailmentbank_task3"), "sample").examples
    rows = [
        {"index": each.index, "output": each.gold, "context": each.fields["gold_context"]}
        for each in examples
    ]
    rows[0]["context"] = dict.fromkeys(rows[0]["context"], "another fact")
    run = toolkit.score("entailmentbank_task3", rows, **options)
    again = toolkit.score("entailmentbank_task3", toolkit.export(run, "rows.csv"), **options)
    assert again.predictions() == run.predictions() and again.metrics == run.metrics


@pytest.mark.parametrize("column", [(), ("--column", "answer")])
def test_a_table_is_scored_only_against_the_gold_of_its_run(cli, column):
    def table(name, **options):
        run = toolkit.evaluate("numhg_reasoning", lambda _: "46", split="sample", **options)
        return run, ("--predictions", toolkit.export(run, name), *column)

    (_, plain), (run, perturbed) = table("plain.csv"), table("perturbed.csv", perturb="replace_number")
    score, perturb = ("score", "--task", "numhg_reasoning", "--split", "sample"), "--perturb=replace_number"
    assert "Perturbed: replace_number" in cli(*score, *perturbed, status=2).err
    pandas.read_csv("perturbed.csv", dtype=str).rename(columns=str.title).to_excel("saved.xlsx", index=False)
    assert "Perturbed: replace_number" in cli(*score, "--predictions", "saved.xlsx", *column, status=2).err
    assert "without --perturb" in cli(*score, *plain, perturb, status=2).err
    redrawn = "--set", "perturbations.replace_number.seed=1"
    assert "another gold" in cli(*score, *perturbed, perturb, *redrawn, status=2).err
    assert "another gold" in cli(*score, *plain, "--set", "answer.gold='7'", status=2).err
    again = cli(*score, *perturbed, perturb, "--json").json
    assert again["metrics"]["accuracy"]["value"] == run.metrics["accuracy"].value


def test_an_older_run_is_exported_under_todays_rules(monkeypatch, run):
    monkeypatch.setattr("toolkit.answers.reading.READING_VERSION", 99)
    monkeypatch.setattr("toolkit.answers.interface.AnswerType.is_right", lambda *_: False)
    assert run.metrics["accuracy"].value > 0 == run.to_pandas()["accuracy"].sum()


def test_every_eval_ever_gets_scores_rows_and_warnings(cli, run):
    for _ in range(2):
        cli("export", run.folder, "--every-eval-ever", "--out", "store", "--model-id", "lab/mine")
    summary, rows = sorted(Path("store/data/numhg_reasoning/lab/mine").iterdir())
    record = json.loads(summary.read_text())
    scores = {each["evaluation_result_id"]: each["score_details"] for each in record["evaluation_results"]}
    assert scores["accuracy"]["score"] == 12.5 and "sample_split" in scores["accuracy"]["details"]["warnings"]
    assert record["detailed_evaluation_results"]["checksum"] == hashlib.sha256(rows.read_bytes()).hexdigest()
    assert [row["evaluation"]["is_correct"] for row in read_jsonl(rows)] == [True] + [False] * 7
    refused = cli("export", run.folder, "--every-eval-ever", "--out", "store", "--model-id", "../x", status=2)
    assert "DEVELOPER/MODEL" in refused.err


def test_every_eval_ever_gets_an_older_score_marked_and_no_local_path(monkeypatch, tmp_path):
    code = write("mine.py", "def one(answer, gold, words):\n    return 1\n").resolve()
    spec = write("mine.yaml", f"implementation: {code}:one\nparameters: {{words: {tmp_path}/words.txt}}")
    run = toolkit.score("numhg_reasoning", OUTPUTS, split="sample", metrics=[str(spec)])
    monkeypatch.setattr("toolkit.answers.reading.READING_VERSION", 99)
    text = toolkit.export_every_eval_ever(run.folder, "store").read_text()
    assert "older_rules" in text and tmp_path.name not in text


def test_every_eval_ever_validates_the_export(run):
    if not (validator := shutil.which("every_eval_ever")):
        pytest.skip(
            "every-eval-ever is not on the PATH. It needs an environment of its own, with Python 3.12"
        )
    evaluated = toolkit.evaluate("qqa", lambda prompt: "Option 1", split="sample")
    for each in (run, evaluated):
        toolkit.export_every_eval_ever(each, ".")
    files = [str(path) for path in Path("data").glob("*/*/*/*")]
    reports = subprocess.run(
        [validator, "validate", "--format", "json", *files], capture_output=True, text=True
    )
    found = [(each["valid"], each["errors"], each["warnings"]) for each in json.loads(reports.stdout)]
    assert found == [(True, [], [])] * 4
