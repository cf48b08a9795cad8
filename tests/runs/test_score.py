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
        ("p.csv", "".join(f"{out}\n" for out in QUOTED)),
        (
            "p.csv",
            "Unnamed: 0,my_model,index\n" + "".join(f"{n},{QUOTED[7 - n]},{7 - n}.0\n" for n in range(8)),
        ),
    ],
    ids=range(14),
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
        ("p.jsonl", jsonl([{"output": ["1", "2"]}] * 8), "look like logits, token ids"),
        ("p.jsonl", jsonl([{"output": {"text": "1"}}] * 8), "line 1: a prediction is one text"),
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
            "row 0: its 'news' is that of row 7",
        ),
        ("p.csv", "a,b\n" + "1,2\n" * 7, "no header names a column"),
        ("p.csv", ",pred\n" + "".join(f"{7 - row},1\n" for row in range(8)), "first column are out of order"),
        (
            "p.jsonl",
            jsonl({"doc_id": 70 - 2 * row, "pred": 1} for row in range(8)),
            "'doc_id' are out of order",
        ),
        (
            "p.jsonl",
            jsonl({"masked headline": row["masked headline"], "pred": 1} for row in ROWS[::-1]),
            "its 'masked headline' is that of row 7",
        ),
        ("p.jsonl", jsonl({"output": row["ans"], "result": "1"} for row in ROWS), "'output' equals the gold"),
        (
            "p.json",
            json.dumps([row | {"ans": float(str(row["ans"]).replace(",", ""))} for row in ROWS]),
            "'ans' equals the gold",
        ),
        ("p.txt", jsonl({"output": "1", "answer": row["ans"]} for row in ROWS), "Save it as .jsonl"),
        ("p.txt", "".join(f"guess 1\t{row['ans']}\n" for row in ROWS), "Save it as .tsv"),
        ("p.json", json.dumps({"pred": dict(enumerate(OUTPUTS))}), "orient='records'"),
        ("p.csv", "0\n" + "1\n" * 8, "If its first line is a header"),
    ],
    ids=range(23),
)
def test_a_doubtful_file_is_refused(cli, name, content, message):
    write(name, content)
    assert message in cli(*SCORE, name, status=2).err
    assert not Path("runs").exists()


def test_a_named_column_is_taken_at_its_word(cli):
    write("p.json", json.dumps(ROWS))
    assert cli(*SCORE, "p.json", "--column", "ANS").json["metrics"]["accuracy"]["value"] == 100
    assert "Did you mean 'ans'?" in cli(*SCORE, "p.json", "--column", "anss", status=2).err


def test_a_first_output_that_looks_like_a_header_shifts_nothing(cli):
    write("p.txt", "Answer:\n" + LINES.partition("\n")[2] + "\n")
    assert cli(*SCORE, "p.txt").json["metrics"]["accuracy"]["value"] == 50


def test_where_the_spelling_of_a_number_counts_the_cause_is_named(cli):
    write_jsonl("n.jsonl", [{"n": gold} for gold in ("5", "09", "1,500", "2.5", "9/11", "3", "4", "6")])
    write("n.yaml", "data: {splits: {test: n.jsonl}}\nanswer: {gold: '{{ n }}', type: numeral}")
    write("p.json", '[5.0, 9, 1500, "2,5", "9/11", 3, -4, 60]')
    command = "score", "--task", "n.yaml", "--predictions", "p.json", "--json"
    by_value = cli(*command).json
    assert by_value["metrics"]["accuracy"]["value"] == 62.5
    assert "row 1 has 9 for 09" in by_value["notes"][0]
    outcome = cli(*command, "--protocol", "official")
    assert outcome.json["metrics"]["accuracy"]["value"] == 25
    assert "4 of the answers equal the gold as numbers but not as text" in outcome.err
    assert "row 0 has 5.0 for 5" in outcome.json["notes"][0]


@pytest.mark.parametrize(
    ("task", "file", "column", "spell"),
    [
        ("qp_comment", "qp", "magnitude", float),
        ("qp_headline", "qp", "magnitude", int),
        ("nquad", "nquad", "ans", float),
        ("nquad", "nquad", "ans", "ABCD".__getitem__),
        ("qqa", "qqa", "answer", str),
        ("qnli_stress", "qnli", "answer", str.upper),
    ],
)
def test_semeval_files_in_the_coding_of_the_data(task, file, column, spell):
    rows = [row | {column: spell(row[column])} for row in read_jsonl(BUILTIN / f"tasks/samples/{file}.jsonl")]
    with pytest.raises(toolkit.InputError, match="equals the gold"):
        toolkit.score(task, write("p.json", json.dumps(rows)), split="sample")
    rows[0][column] = None
    run = toolkit.score(task, write("p.json", json.dumps(rows)), split="sample", metrics=["accuracy"])
    assert run.metrics["accuracy"].value == pytest.approx(100 - 100 / len(rows))


def test_a_coded_copy_of_the_gold_is_refused():
    write_jsonl("p.jsonl", [{"label": code} for code in (0, 1, 2, 0, 1, 2)])
    with pytest.raises(toolkit.InputError, match="equals the gold"):
        toolkit.score(
            "qnli_rte", "p.jsonl", split="sample", labels=["entailment", "contradiction", "neutral"]
        )


def test_a_copy_of_the_gold_is_refused_after_a_spreadsheet_has_rewritten_it():
    write_jsonl("n.jsonl", [{"n": gold} for gold in ("09", "1,500", "9/11")])
    task = write("n.yaml", "data: {splits: {test: n.jsonl}}\nanswer: {gold: '{{ n }}', type: numeral}")
    with pytest.raises(toolkit.InputError, match="equals the gold"):
        toolkit.score(task, write("p.csv", "n\n9\n1500\n11-Sep\n"))


def test_ids_and_indices_of_the_data_itself_pair_rows():
    rows = [{"id": 70 - n, "index": (n + 1) % 3, "text": f"t{n}", "n": n} for n in range(3)]
    write_jsonl("n.jsonl", rows)
    task = write(
        "n.yaml", "data: {splits: {test: n.jsonl}, fields: {t: text, n: n}}\nanswer: {gold: '{{ n }}'}"
    )
    by_id = write_jsonl("a.jsonl", [{"id": row["id"], "pred": row["n"]} for row in rows[::-1]])
    copied = write_jsonl("b.jsonl", [{"index": row["index"], "pred": row["n"]} for row in rows])
    assert [toolkit.score(task, file).metrics["accuracy"].value for file in (by_id, copied)] == [100, 100]


@pytest.mark.parametrize("given", [dict.fromkeys(range(8), "1"), [b"1"] * 8, 7])
def test_python_values_that_are_no_list_of_outputs_are_refused(given):
    with pytest.raises(toolkit.InputError, match="not "):
        toolkit.score("numhg_reasoning", given, split="sample")


def test_the_odd_proof_lines_score_through_a_file_as_the_official_scorer_does(corpus):
    cases = json.loads((corpus / "golden/entailmentbank/odd_cases.json").read_text())
    case = next(case for case in cases if case["name"] == "jsonl_for_task1")
    rows = read_jsonl(corpus / "data/entailmentbank/task_1/dev.jsonl")
    lines = [{"id": row["id"], "prediction": ""} for row in rows]
    lines[case["index"]] = json.loads(case["line"])
    options = {"split": "dev", "data_dir": corpus / "data", "metrics": ["steps"], "protocol": "official"}
    run = toolkit.score("entailmentbank_task1", write_jsonl("p.jsonl", lines), **options)
    assert run.statistics().per_example("steps_f1")[case["index"]] == 100 * case["scores"]["steps"]["F1"] > 0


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
        again = toolkit.score(task, f"answers{suffix}", split="sample", metrics=[metric])
        # The answers are already read, so the official protocol may find more of them.
        ours = {"metrics": {"__all__": {"value", "low", "high", "n"}}}
        assert again.record.scores.model_dump(include=ours) == run.record.scores.model_dump(include=ours)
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
