import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.files import REVIEWS, review_task, write

CONTENT = json.dumps([{"text": text, "verdict": verdict} for text, verdict in REVIEWS]).encode()
PINS = {
    "sha256": hashlib.sha256(CONTENT).hexdigest(),
    "git_blob": hashlib.sha1(b"blob %d\0" % len(CONTENT) + CONTENT).hexdigest(),
}


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.tokens.add(self.headers["Authorization"])
        self.send_response(200)
        self.send_header("Content-Length", str(len(self.server.content)))
        self.send_header("ETag", PINS["git_blob"])
        self.send_header("X-Repo-Commit", "a" * 40)
        self.end_headers()

    def do_GET(self):
        if self.path.startswith("/api/"):
            self.send_error(404)
            return
        self.server.paths.append(self.path)
        self.do_HEAD()
        self.wfile.write(self.server.content[:20])
        self.server.half_sent.set()
        self.server.go_on.wait(30)
        self.wfile.write(self.server.content[20:])

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.paths, server.content, server.url = [], CONTENT, f"http://127.0.0.1:{server.server_port}"
        server.half_sent, server.go_on = threading.Event(), threading.Event()
        server.tokens = set()
        server.go_on.set()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        write("p.txt", "good\nbad\ngood\ngood\n")
        yield server
        server.go_on.set()
        server.shutdown()


def pinned(server, pin="sha256"):
    review_task(f"{{path: own/reviews.json, url: '{server.url}/r.json', {pin}: {PINS[pin]}}}")


def accuracy(cli, *more):
    return cli("score", "--task", "reviews", "--predictions", "p.txt", "--json", *more).json["metrics"][
        "accuracy"
    ]["value"]


@pytest.mark.parametrize("pin", PINS)
def test_a_source_is_fetched_once_and_again_if_the_cache_is_damaged(cli, server, pin):
    pinned(server, pin)
    assert (accuracy(cli), accuracy(cli), len(server.paths)) == (75, 75, 1)
    next(Path("cache/data").rglob("reviews.json")).write_bytes(CONTENT.replace(b"bad", b"good"))
    assert (accuracy(cli), len(server.paths)) == (75, 2)


def test_data_shows_what_is_present_and_fetches_the_rest(cli, server):
    pinned(server)
    assert cli("data", "--task", "reviews", "--json").json["files"][0]["status"] == "to fetch"
    assert cli("data", "--task", "reviews", "--fetch", "--json").json["files"][0]["status"] == "present"


def test_the_data_folder_comes_first(cli, server):
    pinned(server)
    write("data/own/reviews.json", CONTENT.decode().replace("bad", "good"))
    assert (accuracy(cli, "--data-dir", "data", "--out", "run"), server.paths) == (75, [])
    assert "does not exist" in cli("data", "--data-dir", "nowhere", status=2).err


def test_other_bytes_than_the_pinned_are_not_kept(cli, server):
    pinned(server)
    server.content = CONTENT + b" "
    assert "checksum" in cli("score", "--task", "reviews", "--predictions", "p.txt", status=2).err
    assert not list(Path("cache").rglob("*.json"))


def test_without_a_network_the_message_says_what_to_put_where(cli, server):
    pinned(server)
    server.shutdown()
    server.server_close()
    Path("data").mkdir()
    error = cli("score", "--task", "reviews", "--predictions", "p.txt", "--data-dir", "data", status=2).err
    assert f"{server.url}/r.json (the connection failed). Put it at data/own/reviews.json" in error


def test_a_new_path_never_falls_back_on_the_old_address(cli, server):
    pinned(server)
    write("tasks/mine.yaml", "extends: reviews\ndata: {splits: {test: {path: mine.json}}}")
    assert "mine needs mine.json" in cli("score", "--task", "mine", "--predictions", "p.txt", status=2).err
    assert server.paths == []


def test_nor_does_a_corpus(cli, server):
    source = f"{{path: facts.json, url: '{server.url}/r.json', sha256: {PINS['sha256']}}}"
    write("tasks/pinned.yaml", f"extends: entailmentbank_retrieval\ndata: {{sample_corpus: {source}}}")
    command = "eval", "--task", "pinned", "--model", "bm25", "--split", "sample"
    assert "needs mine.json" in cli(*command, "--set", "data.sample_corpus.path=mine.json", status=2).err
    assert server.paths == []


def test_a_download_that_is_killed_leaves_nothing_half_done(cli, server):
    pinned(server)
    server.go_on.clear()
    with subprocess.Popen(
        [sys.executable, "-m", "toolkit", "data", "--task", "reviews", "--fetch"]
    ) as process:
        assert server.half_sent.wait(60)
        process.kill()
    server.go_on.set()
    assert cli("data", "--task", "reviews", "--json").json["files"][0]["status"] == "to fetch"
    assert accuracy(cli) == 75


@pytest.mark.parametrize(("withheld", "token"), [("0", "Bearer hf_made_up"), ("1", None)])
def test_a_hub_file_is_fetched_at_its_revision_with_the_token_if_allowed(cli, server, withheld, token):
    review_task(f"{{hub: {{repository: some/set, revision: {'a' * 40}, file: a b/test.json}}}}")
    environment = os.environ | {"HF_ENDPOINT": server.url, "HF_HUB_OFFLINE": "0", "HF_HOME": "hub-home"}
    environment |= {"HF_TOKEN": "hf_made_up", "HF_HUB_DISABLE_IMPLICIT_TOKEN": withheld}
    subprocess.run(
        [sys.executable, "-m", "toolkit", "data", "--task", "reviews", "--fetch"], env=environment, check=True
    )
    assert f"/datasets/some/set/resolve/{'a' * 40}/a%20b/test.json" in server.paths
    assert server.tokens - {None} == {token} - {None}
    assert accuracy(cli) == 75


def test_a_split_is_read_through_the_datasets_library(cli, server):
    write("repository/test.json", CONTENT.decode())
    review_task("{hub: {repository: ./repository, revision: main, split: test}}")
    assert accuracy(cli) == 75
