"""OpenAI-compatible servers on loopback, as the fixtures `scripted_server` and `real_server`."""

import json
import os
import socket
import subprocess
import sys
import threading
import time
import urllib.request
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

REAL_MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@dataclass
class Received:
    path: str
    headers: dict
    """With names in lower case."""
    body: dict
    attempt: int
    """How often this same body came before."""
    time: float

    @property
    def query(self):
        return self.body["messages"][-1]["content"] if "messages" in self.body else self.body["prompt"]


@dataclass
class Response:
    body: dict | str = ""
    status: int = 200
    headers: dict = field(default_factory=dict)
    fault: str | None = None
    """`cut` closes half-way through the body, `hang` sends nothing, `trickle` sends spaces for ever."""


def completion(text, finish_reason="stop", **response):
    """A reply that both endpoints understand. It counts 10 tokens in and 2 out."""
    choice = {"message": {"role": "assistant", "content": text}, "text": text, "finish_reason": finish_reason}
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return Response({"model": "scripted", "choices": [choice], "usage": usage}, **response)


def error(status, message="no", **fields):
    return Response({"error": {"message": message, **fields}}, status)


class ScriptedServer(ThreadingHTTPServer):
    """Set `script` to a function from a `Received` to a reply's text or a `Response`."""

    request_queue_size = 512

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = lambda request: f"re: {request.query}"
        self.requests = []
        self.lock = threading.Lock()
        self.closing = threading.Event()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        with server.lock:
            attempt = sum(earlier.body == body for earlier in server.requests)
            server.requests.append(request := Received(self.path, headers, body, attempt, time.monotonic()))
        response = server.script(request)
        with suppress(ConnectionError):
            self._send(completion(response) if isinstance(response, str) else response)

    def _send(self, response):
        self.close_connection = response.fault is not None
        if response.fault == "hang":
            self.server.closing.wait()
            return
        content = (response.body if isinstance(response.body, str) else json.dumps(response.body)).encode()
        length = 10**6 if response.fault == "trickle" else len(content)
        self.send_response(response.status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": length,
            **response.headers,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        while response.fault == "trickle" and not self.server.closing.wait(0.02):
            self.wfile.write(b" ")
        self.wfile.write(content[: len(content) // 2] if response.fault == "cut" else content)

    def log_message(self, *arguments):
        pass


@contextmanager
def serving_script():
    with ScriptedServer() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()


@pytest.fixture
def scripted_server():
    with serving_script() as server:
        yield server


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.fixture(scope="session")
def real_server(tmp_path_factory):
    """The base URL of `transformers serve`, running REAL_MODEL."""
    port, log = free_port(), tmp_path_factory.mktemp("serve") / "log.txt"
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", REAL_MODEL]
    command += ["--host", "127.0.0.1", "--port", str(port), "--device", "cpu", "--dtype", "float32"]
    quiet = {"HF_HUB_DISABLE_UPDATE_CHECK": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with (
        log.open("w") as output,
        subprocess.Popen(command, env=os.environ | quiet, stdout=output, stderr=output) as process,
    ):
        try:
            deadline = time.monotonic() + 600
            while not _is_healthy(port):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.5)
            yield f"http://127.0.0.1:{port}/v1"
        finally:
            process.kill()


def _is_healthy(port):
    with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health", timeout=5):
        return True
    return False
