import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.boards import edit_json
from toolkit.leaderboard.submission import Submission

OWN = "--leaderboard", "leaderboard"


@pytest.fixture
def linked(cli, workshop, tmp_path, monkeypatch):
    """An entry, 90% right, whose outputs a local server publishes."""
    monkeypatch.setenv("TOOLKIT_CACHE", str(tmp_path / "cache"))
    file, asked = Path("www/theirs.csv"), []
    file.parent.mkdir()
    guesses = ["0"] * 20 + workshop.golds("numhg_reasoning")[20:]
    file.write_text("first,second\n" + "".join(f"1,{guess}\n" for guess in guesses))

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            asked.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path / "www")) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/theirs.csv"
        cli("score", "--task", "numhg_reasoning", "--predictions", file, "--column", "second", "--out", "run")
        folder = Path(
            cli("submit", "run", "--name", "Theirs", "--link", url, "--credit", "A team").out.strip()
        )
        shutil.rmtree(tmp_path / "cache")
        asked.clear()
        yield SimpleNamespace(folder=folder, file=file, url=url, asked=asked)
        server.shutdown()


def shown(cli):
    return cli("leaderboard", "show", *OWN, "--json").json["rows"][0]


def test_the_outputs_are_fetched_once_rescored_and_never_kept(cli, linked):
    assert [file.name for file in linked.folder.iterdir()] == ["submission.json"]
    assert shown(cli)["status"] == "unverified" and not linked.asked
    cli("leaderboard", "verify", "--strict")
    row = shown(cli)
    assert (row["rank"], row["metrics"]["accuracy"]["value"], row["link"]["credit"]) == (1, 90, "A team")
    cli("leaderboard", "verify", "--strict")
    assert linked.asked == ["/theirs.csv"]


def test_compare_and_check_pair_a_run_with_it(cli, linked, workshop):
    mine = workshop.run("mine", wrong=range(10, 60))
    assert "-15.00" in cli("compare", "Theirs", mine).out
    assert "worse by 15.00 points" in cli("check", mine, "--baseline", "Theirs", status=1).out


def test_the_data_folder_serves_only_the_very_file(cli, linked, workshop):
    copy = workshop.data / Submission.read(linked.folder).record.link.path
    copy.parent.mkdir(parents=True)
    shutil.copy(linked.file, copy)
    assert shown(cli)["status"] == "verified"
    copy.write_text(copy.read_text().replace("1,0\n", "1,1000\n", 1))
    assert "its checksum differs" in shown(cli)["notes"][0] and not linked.asked


@pytest.mark.parametrize(
    ("change", "cause"), [(Path.unlink, "404"), (lambda file: file.write_text("1"), "checksum")]
)
def test_a_file_that_is_gone_or_changed_verifies_nothing(cli, linked, workshop, change, cause):
    change(linked.file)
    assert cause in cli("leaderboard", "verify", status=1).out
    assert cause in cli("compare", "Theirs", workshop.run("mine"), status=2).err


def test_a_score_that_the_file_does_not_give_fails(cli, linked):
    submission = Submission.read(linked.folder)
    link = submission.record.link.model_copy(update={"column": "first"})
    Submission(linked.folder, submission.record.model_copy(update={"link": link}).sealed(), "").write()
    assert "accuracy is given as 90.0000" in cli("leaderboard", "verify", status=1).out


@pytest.mark.parametrize("change", [{"path": "published/../numhg/x.json"}, {"url": "theirs.csv"}])
def test_a_link_names_a_web_address_and_a_place_under_published(cli, linked, change):
    edit_json(linked.folder / "submission.json", lambda record: record["link"].update(change))
    assert f"link.{next(iter(change))}" in cli("leaderboard", "verify", status=1).out and not linked.asked


def test_a_link_needs_credit_and_a_scored_file(cli, linked, workshop):
    assert "--credit" in cli("submit", "run", "--name", "A", "--link", linked.url, status=2).err
    options = "--name", "A", "--link", linked.url, "--credit", "B"
    assert "predictions file" in cli("submit", workshop.run("listed"), *options, status=2).err


def test_the_published_systems_get_their_papers_figures(cli, corpus):
    for task, system, key, figure in [
        ("entailmentbank_task3", "EntailmentWriter T5-11B", "leaves_f1", 39.9),
        ("numhg_reasoning", "CLULab", "accuracy", 90.2),
    ]:
        split = "dev" if system == "CLULab" else "test"
        options = "--task", task, "--split", split, "--data-dir", corpus / "data", "--json"
        row = next(
            row for row in cli("leaderboard", "show", *options).json["rows"] if row["system"] == system
        )
        assert row["status"] == "verified" and not row["verified_at_release"]
        assert row["metrics"][key]["value"] == pytest.approx(figure, abs=0.05)
