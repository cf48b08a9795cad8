"""A run keeps each answer, and the step that found it."""

import json
from pathlib import Path

import pytest

import toolkit
from tests.files import read_jsonl
from toolkit.answers import reading
from toolkit.answers.numerals import NumeralAnswer

OUTPUTS = ["46", "So the answer is 1,500.", "no idea", *"12345"]
FIRST = [("46", "alone", (0, 2)), ("1,500", "stated", (17, 22)), (None, "not found", None)]


@pytest.fixture
def reads(monkeypatch):
    """The outputs that are read by our rules."""
    seen, locate = [], NumeralAnswer.locate

    def read(answers, example, text):
        seen.extend([text] * (answers.protocol == "default"))
        return locate(answers, example, text)

    monkeypatch.setattr(NumeralAnswer, "locate", read)
    return seen


def test_each_output_is_read_once_and_kept(cli, reads):
    toolkit.score("numhg_reasoning", OUTPUTS, split="sample", out="run")
    line = {"index": 1, "sample": 0, "answer": "1,500", "step": "stated", "span": [17, 22]}
    assert read_jsonl("run/readings.jsonl")[1] == line
    assert toolkit.load_run("run").readings()[:3] == FIRST
    cli("report", "run")
    cli("export", "run", "--out", "answers.txt")
    assert reads == OUTPUTS


@pytest.mark.parametrize("change", ["edited", "absent", "older"])
def test_readings_that_cannot_be_trusted_are_made_again(change, reads, monkeypatch):
    toolkit.score("numhg_reasoning", OUTPUTS, split="sample", out="run")
    path = Path("run/readings.jsonl")
    if change == "edited":
        path.write_text(path.read_text().replace(json.dumps("46"), json.dumps("47")))
    elif change == "absent":
        path.unlink()
    else:
        monkeypatch.setattr(reading, "READING_VERSION", reading.READING_VERSION + 1)
    assert toolkit.load_run("run").readings()[:3] == FIRST
    assert reads == 2 * OUTPUTS
