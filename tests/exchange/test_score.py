import csv
import json
from pathlib import Path

import pytest

import toolkit
from tests.files import read_jsonl, write, write_jsonl
from toolkit.core.places import BUILTIN

ROWS = read_jsonl(BUILTIN / "tasks/samples/numhg_reasoning.jsonl")
OUTPUTS = ["46", "", "82", "The answer is 17.", "1,500", "4", "30", ""]  # five are right
SCORE = ["score", "--task", "numhg_reasoning", "--split", "sample", "--json", "--predictions"]
LINES = "".join(f"{output}\n" for output in OUTPUTS)
QUOTED = [f'"{output}"' for output in OUTPUTS]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", LINES),
        ("p", "\ufeff" + LINES.replace("\n", "\r\n") + "\r\n\r\n"),
        ("p.txt", "Prediction\n" + LINES),
        ("p.json", json.dumps([46, None, 82, *OUTPUTS[3:]])),
        ("p.jsonl", jsonl(OUTPUTS)),
        ("p.jsonl", jsonl({"index": row, "output": OUTPUTS[row], "seconds": 1} for row in range(7, -1, -1))),
        (
            "p.jsonl",
            jsonl({"gold": row["ans"], "prediction": out} for row, out in zip(ROWS, OUTPUTS, strict=True)),
        ),
        ("p.json", json.dumps([row | {"ans": out} for row, out in zip(ROWS, OUTPUTS, strict=True)])),
        ("p.csv", "output\n" + LINES.replace("1,500", '"1,500"') + "\n"),
        (
            "p.csv",
            "My results\n\nIndex;OUTPUT\n"
            + "".join(f"{row};{out}\n" for row, out in enumerate(OUTPUTS))
            + ";\n",
        ),
        ("p.csv", ",pred\n" + "".join(f"{row},{out}\n" for row, out in enumerate(QUOTED))),
        ("p.csv", "index,my_model\n" + "".join(f"{row},{out}\n" for row, out in enumerate(QUOTED))),
    ],
    ids=range(12),
)
def test_every_layout_gives_the_same_score(cli, name, content):
    Path(name).write_bytes(content.encode())
    result = cli(*SCORE, name).json
    assert (result["metrics"]["accuracy"]["value"], result["counts"]["unreadable_answers"]) == (62.5, 2)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("p.txt", "1\n" * 7, "7 predictions for the 8 rows"),
        ("p.txt", "1\n\n" * 8, "15 predictions for the 8 rows"),
        ("p.txt", "Prediction\n" + "1\n" * 7, "7 predictions for the 8 rows"),
        (
            "p.jsonl",
            jsonl({"index": min(row, 6), "output": "1"} for row in range(8)),
            "line 8: index 6 is repeated",
        ),
        (
            "p.jsonl",
            jsonl({"index": row + 1, "output": "1"} for row in range(8)),
            "Missing indices: 0. Unknown indices: 8.",
        ),
        ("p.jsonl", jsonl([{"output": "1"}] * 7 + [{"error": "timeout"}]), "line 8: there is no 'output'"),
        ("p.jsonl", jsonl([{"output": ["1", "2"]}] * 8), "line 1: a prediction is one text"),
        ("p.json", json.dumps(ROWS), "'ans' equals the gold in every row"),
        ("p.json", json.dumps([row | {"guess": "1"} for row in ROWS]), "ans, guess. Name one with --column"),
        (
            "p.json",
            json.dumps([{"answer": row["ans"], "output": "1"} for row in ROWS]),
            "Name one with --column",
        ),
        ("p.json", json.dumps([{"gold": row["ans"]} for row in ROWS]), "no column looks like predictions"),
        (
            "p.json",
            json.dumps([row | {"ans": "1"} for row in ROWS[::-1]]),
            "row 1: its 'news' is that of row 7",
        ),
        ("p.csv", "a,b\n" + "1,2\n" * 7, "no header names a column"),
    ],
    ids=range(13),
)
def test_a_doubtful_file_is_refused(cli, name, content, message):
    write(name, content)
    assert message in cli(*SCORE, name, status=2).err
    assert not Path("runs").exists()


def test_a_named_column_is_taken_at_its_word(cli):
    write("p.json", json.dumps(ROWS))
    assert cli(*SCORE, "p.json", "--column", "ANS").json["metrics"]["accuracy"]["value"] == 100
    assert "Did you mean 'ans'?" in cli(*SCORE, "p.json", "--column", "anss", status=2).err


def test_numbers_for_labels_need_their_meaning(cli):
    command = [
        "score",
        "--task",
        "qnli_rte",
        "--split",
        "sample",
        "--predictions",
        write("p.txt", "0\n1\n2\n0\n1\n1\n"),
    ]
    assert "--labels" in cli(*command, status=2).err
    assert "no meaning for 2" in cli(*command, "--labels", "entailment,neutral", status=2).err
    result = cli(*command, "--labels", "Entailment,contradiction,neutral", "--json").json
    assert result["metrics"]["micro_f1"]["value"] == pytest.approx(500 / 6)


def test_proofs_are_paired_by_id(cli):
    rows = read_jsonl(BUILTIN / "tasks/samples/entailmentbank_task1.jsonl")
    write_jsonl("p.jsonl", [{"id": row["id"], "slots": {"proof": row["proof"]}} for row in rows[::-1]])
    command = ["score", "--task", "entailmentbank_task1", "--split", "sample", "--predictions", "p.jsonl"]
    assert cli(*command, "--metric", "steps", "--json").json["metrics"]["steps_f1"]["value"] == 100


@pytest.mark.parametrize(
    ("task", "outputs", "metric", "suffixes"),
    [
        ("numhg_reasoning", OUTPUTS, "accuracy", [".txt", ".json"]),
        ("numhg_headline", ["Ship Loses\n46 Containers", *"abcdefg"], "rouge", [".txt", ".json"]),
        ("nquad", ["It is C.", "A", "B", "?"], "accuracy", [".txt", ".json"]),
        ("qqa", ["Option 1: the ice", "the hare", *["Option 2"] * 4], "f1", [".txt", ".json"]),
        ("entailmentbank_task1", ["sent1 & sent2 -> hypothesis;"] * 3 + [""], "steps", [".tsv", ".jsonl"]),
    ],
)
def test_an_exported_run_scores_the_same(cli, task, outputs, metric, suffixes):
    run = toolkit.score(task, outputs, split="sample", metrics=[metric])
    for suffix in suffixes:
        cli("export", run.folder, "--out", f"answers{suffix}")
        assert (
            toolkit.score(task, f"answers{suffix}", split="sample", metrics=[metric]).metrics == run.metrics
        )
    assert "exists" in cli("export", run.folder, "--out", write(f"mine{suffixes[0]}", "mine"), status=2).err


def real(cli, corpus, task, file, *more):
    arguments = ["--predictions", corpus / "predictions" / file, "--data-dir", corpus / "data", "--json"]
    return {
        key: score["value"]
        for key, score in cli("score", "--task", task, *arguments, *more).json["metrics"].items()
    }


@pytest.mark.parametrize("protocol", ["default", "official"])
def test_published_reasoning_accuracy(cli, corpus, protocol):
    scores = real(cli, corpus, "numhg_reasoning", "numhg/clulab_reasoning_dev.txt", "--protocol", protocol)
    assert scores["accuracy"] == pytest.approx(100 * 2320 / 2572)


@pytest.mark.parametrize("protocol", ["default", "official"])
def test_nquad_outputs_that_list_all_options_first(cli, corpus, protocol):
    scores = real(cli, corpus, "nquad", "nquad/ncl_nlp_test.jsonl", "--protocol", protocol)
    assert scores["accuracy"] == pytest.approx(91.4)


@pytest.mark.parametrize(
    ("task", "name", "table"),
    [
        ("qnli_awp", "AWPNLI", "qnli"),
        ("qnli_news", "NewsNLI", "qnli"),
        ("qnli_reddit", "RedditNLI", "qnli"),
        ("qnli_rte", "RTE_Quant", "qnli"),
        ("qnli_stress", "QNLI-Stress Test", "qnli_stress"),
        ("qqa", "QQA", "qqa"),
    ],
)
def test_published_quantitative101_scores(cli, corpus, task, name, table):
    with (corpus / f"predictions/quantitative101/{table}_experiment_results.csv").open() as file:
        rows = list(csv.reader(file))
    published = next(row for row in rows if row[0] == "inst_org")
    start = rows[0].index(name) if table == "qnli" else 1
    labels = "Option 1,Option 2" if task == "qqa" else "entailment,contradiction,neutral"
    options = ["--column", "preds", "--labels", labels, *(["--fold", 2] if table == "qnli" else [])]
    scores = real(cli, corpus, task, f"quantitative101/results_{name}.json", *options)
    assert [scores["micro_f1"], scores["macro_f1"]] == pytest.approx(
        [*map(float, published[start : start + 2])], abs=1e-4
    )
