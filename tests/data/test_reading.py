import csv
import json
from pathlib import Path

import pyarrow
import pyarrow.parquet
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import toolkit
from tests.files import REVIEWS, review_task, write
from toolkit.data.examples import load_dataset
from toolkit.data.tables import read_table
from toolkit.specs.lookup import load_task

CLEAN = """text,verdict
"Lovely soup, and quick",good
Cold chips; rude waiter,bad
"A ""fine"" café",good
Never again,bad
"""
SEMICOLONS = """text;verdict
Lovely soup, and quick;good
"Cold chips; rude waiter";bad
"A ""fine"" café";good
Never again;bad
"""
ROWS = [{"text": text, "verdict": verdict} for text, verdict in REVIEWS]


def fingerprint():
    return toolkit.score("reviews", ["good"] * 4).record.data.fingerprint


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", CLEAN),
        ("a.CSV", "\ufeff" + CLEAN.replace("\n", "\r\n")),
        ("a.csv", CLEAN.replace("\n", "\r")),
        ("a.csv", SEMICOLONS),
        ("a.csv", "sep=;\n" + SEMICOLONS + ";\n;\n\n"),
        ("a.csv", CLEAN.replace("text,verdict", " Text , VERDICT")),
        ("a.csv", "Reviews, March, all branches\n\n" + CLEAN.replace("bad\n", "bad\n,\n")),
        ("a.csv", CLEAN.replace("\n", ",,\n")),
        ("a.tsv", "text\tverdict\n" + "".join(f"{text}\t{verdict}\n" for text, verdict in REVIEWS)),
        (
            "a.csv",
            "".join(f"{row - 1 if row else ''},{line}\n" for row, line in enumerate(CLEAN.splitlines())),
        ),
        ("a.json", json.dumps(ROWS, indent=4)),
        ("a.json", "\n".join(map(json.dumps, ROWS))),
        ("a.jsonl", "\ufeff" + "\r\n\r\n".join(json.dumps(dict(reversed(row.items()))) for row in ROWS)),
    ],
)
def test_the_same_content_is_the_same_data_however_it_is_saved(name, content):
    review_task()
    clean = fingerprint()
    review_task(name)
    Path("tasks", name).write_bytes(content.encode())
    assert fingerprint() == clean


def test_parquet_is_the_same_data_and_other_content_is_not():
    review_task()
    clean = fingerprint()
    review_task("a.parquet")
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS), "tasks/a.parquet")
    assert fingerprint() == clean
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(ROWS[::-1]), "tasks/a.parquet")
    assert fingerprint() != clean


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("n.csv", 'n\n007\n"1,500"\n2.50\n12\n'),
        ("n.json", '[{"n": "007"}, {"n": "1,500"}, {"n": 2.50}, {"n": 12}]'),
    ],
)
def test_numbers_stay_as_written(name, content):
    write(name, content)
    task = write(
        "n.yaml", f"data: {{splits: {{test: {name}}}}}\nanswer: {{gold: '{{{{ n }}}}', type: numeral}}"
    )
    assert toolkit.score(task, ["007", "1,500", "2.50", "12"]).metrics["accuracy"].value == 100
    assert (
        toolkit.score(task, ["7", "1500", "2.5", "12"], protocol="official").metrics["accuracy"].value == 25
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"text,verdict\nNice, warm,good\n", "a.csv, line 2: 3 values under 2 columns"),
        ("a.csv", b'text,verdict\n"Nice,good\nOk,bad\n', "a.csv, line 2: a quote is not closed"),
        ("a.csv", b"text,verdict\nNice,good\ncaf\xe9,bad\n", "a.csv, line 3: not UTF-8"),
        (
            "a.csv",
            b"text,verdict\nNice,good\nOk,\n",
            "a.csv, line 3: the gold answer ({{ verdict }}) is empty",
        ),
        ("a.csv", b"text,verdict\nNice,god\n", "a.csv, line 2: the gold answer 'god' is not a label"),
        ("a.csv", b"text,verdict,Verdict\nNice,good,bad\n", "two columns are named 'verdict'"),
        ("a.csv", b"text,verdict,,\nNice,good,warm,\n", "a.csv, line 2: 4 values under 2 columns"),
        ("a.csv", b"text,verdict\n", "no rows"),
        ("a.csv", b"", "no rows"),
        ("a.jsonl", b'{"text": "a", "verdict": "good"}\n{"text": \n', "a.jsonl, line 2, column"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b"[1, 2]", "a.json, row 0: expected an object"),
        ("a.json", b"[{}]", "a.json, row 0: there are no values"),
        ("a.parquet", b"PAR1", "not a readable Parquet file"),
        ("a.xls", b"PK", "expected a .json"),
    ],
    ids=range(15),
)
def test_a_bad_file_is_named_with_the_place_and_cause(cli, name, content, message):
    review_task(name)
    Path("tasks", name).write_bytes(content)
    assert message in cli("validate", "reviews", status=2).err


cell = st.text(alphabet='ab ,;\t|"\né0', max_size=8).map(str.strip)


@settings(derandomize=True, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(cell.filter(bool), cell), min_size=1, max_size=5), st.sampled_from(",;\t|"))
def test_what_a_spreadsheet_writes_is_read_back(rows, separator):
    with Path("a.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file, delimiter=separator).writerows([("text", "verdict"), *rows])
    try:
        assert [tuple(row.values()) for row in read_table(Path("a.csv"), ["text", "verdict"]).rows] == rows
    except toolkit.InputError as error:
        assert "looks like a row" in str(error)
        assert any("\n" in "".join(row) and separator in "".join(row) for row in rows)


def test_folds_are_contiguous_and_the_first_are_larger(corpus):
    dataset = load_dataset(load_task("qnli_rte"), data_dir=corpus / "data")
    folds = [example.fold for example in dataset.examples]
    assert folds == sorted(folds)
    assert [folds.count(fold) for fold in range(1, 11)] == [17] * 6 + [16] * 4


def test_a_stand_in_is_told_from_the_official_data(cli, corpus, tmp_path):
    rows = json.loads((corpus / "data/quantitative101/QQA/QQA_test.json").read_text())
    write("p.txt", "Option 1\n" * len(rows))
    for content, official in ((rows, True), (rows[::-1], False)):
        write("data/quantitative101/QQA/QQA_test.json", json.dumps(content, indent=7))
        outcome = cli("score", "--task", "qqa", "--predictions", "p.txt", "--data-dir", "data", "--json")
        assert outcome.json["data"]["official"] is official
        assert ("not the official" in outcome.err) is not official
