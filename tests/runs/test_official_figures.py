"""Where the official protocol gives another figure, it stands beside ours."""

from pathlib import Path

import pytest

import toolkit
from tests.boards import workshop  # noqa: F401
from tests.files import write
from toolkit.leaderboard.submission import Submission

BOARD = "--leaderboard", "leaderboard"


@pytest.fixture
def outputs(workshop):  # noqa: F811
    """Right in 150 of 200 rows, 50 of them with a comma."""
    golds = workshop.golds("numhg_reasoning")
    return [*["0"] * 50, *(f"{int(gold):,}" for gold in golds[50:100]), *golds[100:]]


def test_tables_show_both(cli, workshop, outputs):  # noqa: F811
    command = "score", "--task", "numhg_reasoning", "--predictions", write("mine.txt", "\n".join(outputs))
    accuracy = cli(*command, "--json", "--out", "mine").json["metrics"]["accuracy"]
    official = cli(*command, "--json", "--protocol", "official").json["metrics"]["accuracy"]
    assert (accuracy["value"], accuracy["official"], official["value"]) == (75, 50, 50)
    assert "official" not in official
    plain = workshop.run("plain", range(9))
    assert "official" not in toolkit.load_run(plain).metrics["accuracy"].model_dump()
    for style in ("table", "markdown", "csv", "latex"):
        for shown in (
            cli(*command, "--format", style).out,
            cli("compare", plain, "mine", "--format", style).out,
        ):
            assert "50.0" in shown


def test_the_leaderboard_shows_and_verifies_both(cli, outputs):
    entry = toolkit.submit(toolkit.score("numhg_reasoning", outputs), "mine")
    assert "75.00 (official 50.00)" in cli("leaderboard", "show", "--task", "numhg_reasoning", *BOARD).out
    assert (
        cli("leaderboard", "show", *BOARD, "--json").json["rows"][0]["metrics"]["accuracy"]["official"] == 50
    )
    assert "official 50.00" in Path(toolkit.build_site(leaderboard="leaderboard")).read_text()

    record = Submission.read(entry).record
    record.scores["accuracy"] = record.scores["accuracy"].model_copy(update={"official": 60})
    (entry / "submission.json").write_text(record.sealed().model_dump_json())
    assert "(official 60.0000), but is" in toolkit.verify_leaderboard([entry])[entry].problems[0]


def test_a_metrics_model_loads_once(monkeypatch):
    from toolkit.scoring.metrics import networks

    loads, load = [], networks.load_network
    monkeypatch.setattr(
        networks, "load_network", lambda *given, **more: loads.append(1) or load(*given, **more)
    )
    outputs = [[f"Headline: {n} Pelicans Seen", f"Headline: Town Hires {n + 20} Clerks"] for n in range(8)]
    run = toolkit.score("numhg_headline", outputs, split="sample", metrics=["moverscore"])
    assert run.metrics["moverscore"].official is not None and len(loads) == 1
