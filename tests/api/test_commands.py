import json
import signal
import subprocess
import threading
from pathlib import Path

from benchmarks import api as benchmark
from benchmarks.frame import TOOLKIT, Settings
from tests.api.conftest import saved
from tests.servers import REAL_MODEL, Response
from toolkit.specs.lookup import load_model, spec_names

EVAL = ["eval", "--task", "numhg_reasoning", "--split", "sample", "--json"]


def test_a_failed_request_leaves_the_run_incomplete_and_it_resumes(cli, server, monkeypatch, tmp_path):
    monkeypatch.setenv("MY_KEY", "made-up-secret")
    command = [*EVAL, "--model", "gpt-6-luna", "--set", "model.api_key_env=MY_KEY", "--out", "run"]

    def script(request):
        return Response(request.headers["authorization"], 500) if request is server.requests[0] else "7"

    server.script = script
    failed = cli(*command, "--set", "model.retries=0", status=3)
    record = json.loads(Path("run/run.json").read_text())
    assert (record["complete"], len(saved())) == (False, record["n"] - 1)
    assert "Estimate" in failed.err and "status 500" in failed.err
    assert not failed.out

    done = cli(*command, "--set", "model.concurrency=2", "--set", "model.max_cost=1")
    assert [line["output"] for line in saved()] == ["7"] * record["n"]
    assert done.json["counts"]["prompt_tokens"] == 10 * record["n"]
    cli(*command[:-1], "again")
    assert len(server.requests) == record["n"] + 1
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"made-up-secret" not in written + (failed.err + done.err + done.out).encode()


def test_ctrl_c_keeps_the_replies_in_flight(cli, server):
    command = [*EVAL, "--model", "openai:m", "--set", "model.concurrency=3", "--out", "run"]
    arrived, interrupted = threading.Barrier(4, timeout=300), threading.Event()

    def script(request):
        if not interrupted.is_set():
            arrived.wait()
            interrupted.wait(300)
        return "7"

    server.script = script
    with subprocess.Popen([TOOLKIT, *command], stderr=subprocess.PIPE, text=True) as process:
        arrived.wait()
        process.send_signal(signal.SIGINT)
        assert any("in flight" in line for line in process.stderr)
        interrupted.set()
        process.communicate()
    assert (process.returncode, len(server.requests)) == (130, 3)
    assert cli(*command).json["n"] == len(server.requests)


def test_a_real_server_answers_at_both_endpoints(cli, real_server):
    """In one test, or each of two workers might start a server."""
    for endpoint in ("chat", "completions"):
        Path("served.yaml").write_text(
            f"kind: openai\nmodel: {REAL_MODEL}\nbase_url: {real_server}\nendpoint: {endpoint}\n"
            "concurrency: 2\ntimeout: 600\ngeneration: {max_new_tokens: 4}"
        )
        counts = cli(*EVAL, "--model", "served.yaml", "--limit", 2, "--out", endpoint).json["counts"]
        assert any(row["output"].strip() for row in saved(endpoint))
        assert counts["prompt_tokens"] > 40
        assert 0 < counts["output_tokens"] <= 8
        assert "replies_with_estimated_tokens" not in counts


def test_registered_openai_models_have_prices():
    models = [load_model(name) for name in spec_names("models") if name.startswith("gpt-")]
    assert models and all(model.price and model.model.startswith(model.name) for model in models)


def test_the_benchmark_gets_every_reply():
    figures = list(benchmark.run(Settings(quick=True, repeats=1)))
    assert [figure.note.split()[0] for figure in figures] == ["32/32", "128/128"]
