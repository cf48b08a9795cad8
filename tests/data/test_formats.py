"""Workbooks, packed files, UTF-16 and nested JSON, as data and as predictions."""

import datetime
import gzip
import io
import json
from pathlib import Path

import openpyxl
import pytest

import toolkit
from tests.files import REVIEWS, review_task, write
from toolkit.data import grids

ROWS = [{"text": text, "verdict": verdict} for text, verdict in REVIEWS]
TABLE = [("Text", "Verdict"), *REVIEWS]
TSV = "".join("\t".join(row) + "\r\n" for row in TABLE)
OUTPUTS = ["good", "bad", "good", "good"]
LINES = "\r\n".join(OUTPUTS)


def workbook(**sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


def as_json(value, **options):
    return json.dumps(value, **options).encode()


def save(name, content):
    Path(name.partition("#")[0]).write_bytes(content)
    return name


def names_only(value):
    return value if isinstance(value, str) else ""


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.xlsx", workbook(reviews=TABLE)),
        ("a.XLSX", workbook(about=[["Made in March"]], reviews=[["Reviews"], [], *TABLE, []])),
        ("a.xlsx", workbook(reviews=[(None, None, *row) for row in TABLE])),
        ("a.xlsx#test", workbook(train=TABLE[:2], test=TABLE)),
        ("a.tsv", TSV.encode("utf-16")),
        ("a.csv", ("\ufeff" + TSV).encode("utf-16-be")),
        ("a.tsv.gz", gzip.compress(TSV.encode())),
        ("a.jsonl.gz", gzip.compress("\n".join(map(json.dumps, ROWS)).encode("utf-16"))),
        ("a.json", as_json({"version": 1, "authors": [{"name": "A"}], "data": {"rows": ROWS}}, indent=1)),
        ("a.json#data.test", as_json({"data": {"train": ROWS[:1], "test": ROWS}})),
        ("a.json", as_json({name: [row[name] for row in ROWS] for name in ROWS[0]})),
    ],
    ids=names_only,
)
def test_data_is_the_same_in_every_format(name, content):
    review_task()
    clean = toolkit.score("reviews", OUTPUTS).record.data.fingerprint
    review_task(name)
    save(f"tasks/{name}", content)
    assert toolkit.score("reviews", OUTPUTS).record.data.fingerprint == clean


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.txt", LINES.encode("utf-16")),
        ("p.txt.gz", gzip.compress(LINES.encode())),
        ("p.csv.gz", gzip.compress(f"prediction\n{LINES}".encode())),
        ("p.xlsx", workbook(run=[[output] for output in OUTPUTS])),
        ("p.xlsx", workbook(run=[["Run 3"], ["index", "pred"], *reversed([*enumerate(OUTPUTS)])])),
        ("p.xlsx#new", workbook(old=[["pred"], *[["bad"]] * 4], new=[["pred"], *zip(OUTPUTS)])),
        ("p.json", as_json({"model": "m", "results": [{"output": [each]} for each in OUTPUTS]}, indent=2)),
        ("p.json", as_json({"predictions": OUTPUTS, "references": [gold for _, gold in REVIEWS]})),
    ],
    ids=names_only,
)
def test_predictions_score_the_same_in_every_format(cli, name, content):
    review_task()
    result = cli("score", "--task", "reviews", "--predictions", save(name, content), "--json").json
    assert result["metrics"]["accuracy"]["value"] == 75


def test_a_workbooks_numbers_and_dates_become_plain_text():
    cells = {
        "12": 12.0,
        "0.3": 0.1 + 0.2,
        "0.00001": 1e-5,
        "007": "007",
        "2024-03-01": datetime.date(2024, 3, 1),
        "2024-03-01 09:30:00": datetime.datetime(2024, 3, 1, 9, 30),
        "TRUE": True,
    }
    save("n.xlsx", workbook(numbers=[["n"], *zip(cells.values())]))
    task = write("n.yaml", "data: {splits: {test: n.xlsx}}\nanswer: {gold: '{{ n }}'}")
    assert [example.gold for example in toolkit.score(task, ["x"] * 7).examples()] == list(cells)


def test_fields_reach_into_objects_and_lists():
    save("n.json", as_json([{"qa": {"answers": [{"text": "5"}, {"text": "6"}]}}]))
    task = write(
        "n.yaml", "data: {splits: {test: n.json}, fields: {n: qa.answers.1.text}}\nanswer: {gold: '{{ n }}'}"
    )
    assert toolkit.score(task, ["6"]).metrics["accuracy"].value == 100


def test_of_two_spellings_of_a_name_the_exact_one_is_the_field():
    save("n.json", as_json([{"n": "5", "N": "6"}]))
    task = write("n.yaml", "data: {splits: {test: n.json}}\nanswer: {gold: '{{ n }}'}")
    assert toolkit.score(task, ["5"]).metrics["accuracy"].value == 100


def test_a_join_by_a_field_that_the_rows_lack_is_refused(cli):
    review_task()
    data = "data: {fields: {verdict: verdict}, join: {task: reviews, key: text, fields: {v: verdict}}}"
    write("tasks/joined.yaml", f"extends: reviews\nprompt: null\n{data}")
    assert "no field 'text' to join by" in cli("validate", "joined", status=2).err


STRAY_QUOTES = 'text\tverdict\nFine\tgood\n"Wow\tgood\nCold\tbad\nA pizza of 12"\tbad\n'


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.tsv", STRAY_QUOTES.encode(), "line 3: a quote opens here and closes on line 5"),
        ("a.csv", STRAY_QUOTES.replace("\t", ",").encode(), "line 3: a quote opens here"),
        ("a.tsv", (TSV * 2).encode(), "line 6: the header stands here again"),
        ("a.jsonl", as_json(ROWS[0]) + b'\n{"txt": "a", "verdict": "bad"}', "line 2: there is no 'text'"),
        ("a.jsonl", as_json(ROWS[0]) + b'\n{"text": null, "verdict": "bad"}', "line 2: all that the prompt"),
        ("a.xlsx", workbook(train=TABLE, test=TABLE), "under train, test. Name one, as in 'a.xlsx#train'"),
        ("a.xlsx#tset", workbook(train=TABLE, test=TABLE), "Did you mean 'test'?"),
        ("a.xlsx", workbook(s=[*TABLE, ["Hm", "god"]]), "a.xlsx, sheet 's', row 6: the gold answer 'god'"),
        ("a.xlsx", workbook(s=[*TABLE, ["=A2", "bad"]]), "A6 holds a formula that was never computed"),
        ("a.xlsx", workbook(s=[*TABLE, ["#N/A", "bad"]]), "A6 holds the error #N/A"),
        (
            "a.xlsx",
            workbook(s=[*TABLE, ["Total:", "bad"]]),
            "row 6: this looks like a row of units or totals",
        ),
        ("a.csv", b"text,verdict\n,good\nFine,good", "line 2: this looks like a row of units"),
        ("a.xlsx", workbook(), "there are no rows"),
        ("a.xlsx", b"PK", "not a readable .xlsx file"),
        ("a.json", as_json({"train": ROWS, "test": ROWS}), "Name one, as in 'a.json#train'"),
        ("a.tsv.gz", gzip.compress(TSV.encode())[:-12], "not a whole gzip file"),
        ("a.tsv", "text\tverdict\na\tgood".encode("utf-16-le"), "not UTF-8"),
    ],
    ids=names_only,
)
def test_no_row_is_lost_without_a_word(cli, name, content, message):
    review_task(name)
    save(f"tasks/{name}", content)
    assert message in cli("validate", "reviews", status=2).err


def test_quoted_texts_may_have_commas_and_line_breaks():
    review_task("a.csv")
    write("tasks/a.csv", "text,verdict\n" + "Fine,good\n" * 9 + '"Well, yes\nand no",bad\n"1,500\nyen",bad')
    assert toolkit.score("reviews", ["good"] * 11).examples()[-1].fields["text"] == "1,500\nyen"


def test_a_row_may_lack_a_field_that_the_prompt_tests_for():
    review_task()
    write("tasks/reviews.jsonl", json.dumps(ROWS[0] | {"hint": "h"}) + "\n" + json.dumps(ROWS[1]))
    template = "{{ text }}{% if hint %} ({{ hint }}){% endif %}"
    run = toolkit.evaluate("reviews", lambda prompt: "good", sets={"prompt.template": template})
    assert [each.prompt for each in run.predictions()] == [f"{REVIEWS[0][0]} (h)", REVIEWS[1][0]]


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.tsv.gz", gzip.compress(b"0" * 50_000)), ("a.xlsx", workbook(s=[["0" * 25_000] * 2]))],
    ids=names_only,
)
def test_the_size_limit_holds_for_what_a_file_unpacks_to(cli, monkeypatch, name, content):
    monkeypatch.setattr(grids, "MAX_BYTES", 30_000)
    assert len(content) < 30_000
    review_task(name)
    save(f"tasks/{name}", content)
    assert "the limit of 30,000" in cli("validate", "reviews", status=2).err


def test_a_real_workbook_holds_what_its_text_file_does(corpus):
    options = {"data_dir": corpus / "data", "metrics": ["numerals"]}
    files = (corpus / f"predictions/numhg/clulab_headline_dev.{suffix}" for suffix in ("xlsx", "txt"))
    runs = (toolkit.score("numhg_headline", file, **options) for file in files)
    from_workbook, from_text = ([each.output.strip() for each in run.predictions()] for run in runs)
    assert from_workbook == from_text
