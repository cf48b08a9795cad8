import random
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.files import read_jsonl, review_task, write, write_jsonl

ROWS = 120
SMALL = ["eval", "--task", "numhg_reasoning", "--model", "flan-t5-small", "--split", "sample", "--out", "run"]


@pytest.fixture
def command(scripted_server):
    """A run that takes a while and starts quickly: a server answers, without torch."""

    def reply(request):
        time.sleep(0.02)
        return "good" if "7" in request.query else "bad"

    scripted_server.script = reply
    write_jsonl("tasks/many.jsonl", [{"text": f"Visit {row}", "verdict": "good"} for row in range(ROWS)])
    review_task("many.jsonl")
    write("models/slow.yaml", f"kind: openai\nmodel: slow\nbase_url: {scripted_server.url}\nconcurrency: 2")
    return ["eval", "--task", "reviews", "--model", "slow", "--out", "run"]


def start(command, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "toolkit", *command], stderr=subprocess.PIPE, text=True, **options
    )


def saved():
    path = Path("run/predictions.jsonl")
    return path.read_bytes().count(b"\n") if path.exists() else 0


def wait_for_rows(process, rows):
    while saved() < rows and process.poll() is None:
        time.sleep(0.005)


def assert_whole():
    expected = [(row, "good" if "7" in str(row) else "bad") for row in range(ROWS)]
    assert [(line["index"], line["output"]) for line in read_jsonl("run/predictions.jsonl")] == expected


def test_any_number_of_kills_gives_the_same_run(cli, command):
    generator = random.Random(0)
    for stop in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL):
        before = saved()
        with start(
            command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
        ) as process:
            wait_for_rows(process, before + generator.randrange(1, 20))
            process.send_signal(stop)
            assert "Traceback" not in process.stderr.read()
        assert process.returncode == (130 if stop == signal.SIGINT else -9)
        assert before < saved() < ROWS
        with Path("run/predictions.jsonl").open("ab") as file:
            file.write(b'{"index": 119, "prompt": "torn')
    assert "Going on" in cli(*command).err
    assert_whole()
    assert "already has all" in cli(*command).err


def test_two_processes_share_one_run(command, scripted_server):
    with start(command) as first, start(command) as second:
        assert (first.wait(), second.wait()) == (0, 0)
    assert_whole()
    assert len(scripted_server.requests) == ROWS


def test_a_full_disk_is_a_message_and_loses_nothing(cli, command):
    def limit_file_size():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (40_000, 40_000))

    write_jsonl(
        "tasks/many.jsonl", [{"text": f"{row} {'long ' * 200}", "verdict": "good"} for row in range(ROWS)]
    )
    with start(command, preexec_fn=limit_file_size) as process:
        error = process.stderr.read()
    assert (process.returncode, "Traceback" in error) == (3, False), error
    assert 0 < saved() < ROWS
    assert "Going on" in cli(*command).err
    assert_whole()


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_local_model_resumes_to_the_same_outputs(cli, dtype):
    cli(*SMALL, "--dtype", dtype)
    path = Path("run/predictions.jsonl")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])
    assert "Going on" in cli(*SMALL, "--dtype", dtype).err
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (["--limit", 2], "limit"),
        (["--set", "generation.max_new_tokens=3"], "generation.max_new_tokens"),
        (["--set", "prompt.instruction=Think."], "prompt.instruction"),
        (["--set", "model.weights=google-t5/t5-small", "--set", "model.revision=null"], "model."),
        (["--set", "data.splits.sample=samples/numhg_reasoning_train.jsonl"], "data was"),
        (["--dtype", "bfloat16"], "bfloat16"),
        (["--seed", 1], "seed"),
    ],
)
def test_a_different_run_is_neither_reused_nor_overwritten(cli, change, named):
    cli(*SMALL)
    before = {path: path.read_bytes() for path in Path("run").glob("*.json*")}
    error = cli(*SMALL, *change, status=2).err
    assert "holds a different run" in error
    assert named in error
    assert {path: path.read_bytes() for path in before} == before


def test_a_folder_with_someone_elses_predictions_is_left_alone(cli):
    path = write("run/predictions.jsonl", "mine\n")
    cli(*SMALL, status=2)
    assert path.read_text() == "mine\n"
