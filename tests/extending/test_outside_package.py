"""The package of docs/extending.md, installed by pip and used as that page says."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

from tests.files import write
from tests.test_docs import blocks

PAGE, PACKAGE = "docs/extending.md", Path(__file__).parent / "spans"
RUN_COMMANDS = """
import json, sys
from toolkit.cli.main import main

statuses = []
for command in json.loads(sys.argv[1]):
    try:
        main(command)
    except SystemExit as stop:
        statuses.append(stop.code)
print(json.dumps({"statuses": statuses, "torch": "torch" in sys.modules}))
"""


def run_with(folder, commands):
    """In one new process, whose imports look in `folder` first."""
    path = os.pathsep.join([str(Path(folder).resolve()), os.environ.get("PYTHONPATH", "")])
    arguments = json.dumps([shlex.split(line, comments=True)[1:] for line in commands])
    done = subprocess.run(
        [sys.executable, "-c", RUN_COMMANDS, arguments],
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
        check=True,
    )
    return json.loads(done.stdout.splitlines()[-1]), done.stdout + done.stderr


def scores(folder):
    from toolkit import load_run

    return {key: score.value for key, score in load_run(folder).metrics.items()}


def test_the_page_shows_the_package():
    assert blocks(PAGE, "python") == [(PACKAGE / "spans.py").read_text()]
    assert blocks(PAGE, "toml") == [(PACKAGE / "pyproject.toml").read_text()]


def test_its_answer_type_metric_and_kinds_go_through_every_command():
    offline = ["--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run(
        [sys.executable, "-m", "pip", "install", *offline, "--target", "site", PACKAGE], check=True
    )
    write("tasks/people.csv", blocks(PAGE, "csv")[0])
    files = "tasks/people.yaml", "models/capitals.yaml", "models/known.yaml"
    for file, text in zip(files, blocks(PAGE, "yaml"), strict=True):
        write(file, text)
    commands = [
        *blocks(PAGE, "sh")[0].splitlines(),
        "toolkit schema model",
        "toolkit eval --task people --model capitals --set most=1 --out runs/first",
        "toolkit check runs/capitals --baseline runs/known",
    ]
    outcome, printed = run_with("site", commands)
    assert outcome == {"statuses": [0] * 8 + [1], "torch": False}, printed
    assert scores("runs/capitals") == {"token_f1": 90, "accuracy": 50}
    assert scores("runs/known") == scores("runs/again") == {"token_f1": 100, "accuracy": 100}
    assert round(scores("runs/first")["token_f1"], 1) == 83.3
    assert '"Gazetteer"' in printed
    assert "Grace Hopper; Boston" in Path("runs/capitals/report.html").read_text()
