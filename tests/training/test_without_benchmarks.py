"""The general code stands without the two benchmarks' packages."""

import shutil
from pathlib import Path

import toolkit
from tests.extending.test_outside_package import run_with, scores
from tests.files import read_jsonl, write

TASK = """
data: {splits: {train: train.csv, test: test.csv}}
prompt: {template: "{{ text }}"}
answer: {gold: "{{ label }}"}
generation: {max_new_tokens: 3}
recipes: {default: {batch_size: 4, learning_rate: 0.01, epochs: 12}}
"""


def test_a_csv_task_evaluates_trains_and_gates(project):
    source = Path(toolkit.__file__).parent
    shutil.copytree(source, "copy/toolkit", ignore=shutil.ignore_patterns("entailment", "numeval"))
    for kind in ("tasks", "models", "metrics"):
        shutil.copytree(source.parent / kind, f"copy/{kind}")
    write("tasks/mine.yaml", TASK)
    for split in ("train", "test"):
        rows = (f"{row['text']},{row['label']}\n" for row in read_jsonl(f"tasks/{split}.jsonl"))
        write(f"tasks/{split}.csv", "text,label\n" + "".join(rows))

    listings = ["toolkit models", "toolkit schema model", "toolkit tasks mine --set batch_size=2"]
    outcome, printed = run_with("copy", listings)
    assert outcome == {"statuses": [0, 0, 2], "torch": False}, printed
    assert "no model runs here" in printed
    assert "unknown kind 'proof_system'" in printed

    commands = [
        "toolkit eval --task mine --model t5 --out before",
        "toolkit train --task mine --model t5-ft",
        "toolkit eval --task mine --model t5-ft --out after",
        "toolkit check after --baseline before",
        "toolkit check before --baseline after",
    ]
    outcome, printed = run_with("copy", commands)
    assert outcome["statuses"] == [0, 0, 0, 0, 1], printed
    assert scores("after")["accuracy"] > scores("before")["accuracy"] + 50
