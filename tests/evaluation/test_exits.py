"""What reaches the shell and the terminal."""

import os
import subprocess
import sys

import pytest
import typer

from tests.files import review_task, write, write_jsonl


@pytest.mark.parametrize("arguments", [["tasks"], ["tasks", "--json"], ["tasks", "absent"]])
def test_a_closed_pipe_is_no_verdict(arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        done = subprocess.run([sys.executable, "-m", "toolkit", *arguments], stdout=closed, stderr=closed)
    assert done.returncode == 141


@pytest.mark.parametrize(
    ("error", "status"),
    [
        (typer.Abort(), 4),
        (EOFError(), 4),
        (SystemExit(1), 4),
        (SystemExit("no"), 4),
        (MemoryError(), 3),
        (KeyboardInterrupt(), 130),
    ],
)
def test_no_failure_of_a_library_is_a_verdict(cli, monkeypatch, error, status):
    def fail(kind):
        raise error

    monkeypatch.setattr("toolkit.specs.lookup.spec_names", fail)
    cli("tasks", status=status)


def test_a_folder_inside_a_file_is_bad_input(cli):
    review_task()
    write("p.txt", "good\n" * 4)
    assert (
        "p.txt"
        in cli("score", "--task", "reviews", "--predictions", "p.txt", "--out", "p.txt/a", status=2).err
    )


def test_control_characters_are_spelt_out(cli):
    review_task()
    write_jsonl("tasks/reviews.jsonl", [{"text": "a\x1b[2J\ud800", "verdict": "good"}])
    write_jsonl("p.jsonl", [{"a\x1b[2J": 1, "b": 2}])
    assert r"a\x1b[2J\ud800" in cli("tasks", "reviews").out
    assert r"a\x1b[2J" in cli("score", "--task", "reviews", "--predictions", "p.jsonl", status=2).err
