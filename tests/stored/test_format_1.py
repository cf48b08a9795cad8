"""What release 0.1.0 stored opens whole, and every command still works on it."""

import json
import re
import shutil
from dataclasses import asdict
from pathlib import Path

import pytest

import toolkit
from tests.files import read_jsonl, write
from toolkit.runs.signatures import metric_behind

STORED = Path(__file__).parent / "format_1"
ADAPTER = "home/trained-on-sample/numhg_reasoning/tiny-lora/answer/all"
PLAIN = ["numeral", "label", "text", "proof", "facts"]
"""Their outputs are bare answers, so no better rule may move their scores."""
FINISHED = [*PLAIN, "prose", "capitalised", "adapter"]
EVAL = "eval", "--task", "numhg_reasoning", "--split", "sample", "--device", "cpu"
BOARD = "--leaderboard", "leaderboard", "--data-dir", "data"


@pytest.fixture(autouse=True)
def _stored(_own_folders, tmp_path, monkeypatch):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("TOOLKIT_HOME", str(tmp_path / "home"))


def record_of(name):
    return json.loads((STORED / "runs" / name / "run.json").read_text())


def outputs_in(folder):
    return [line["output"] for line in read_jsonl(Path(folder, "predictions.jsonl"))]


def holds(found, stored):
    """Whether all that was stored is there, whatever has been added."""
    if isinstance(stored, dict):
        return all(key in found and holds(found[key], value) for key, value in stored.items())
    return found == stored


def score_today(cli, name, predictions, *options):
    """A new run on the stored one's task, with its metrics."""
    record, out = record_of(name), f"today/{len(list(Path('today').glob('*')))}"
    names = sorted({signature.partition("|")[0] for signature in record["scores"]["signatures"].values()})
    metrics = [word for name in names for word in ("--metric", name)]
    place = ("--task", record["task"], *(options or ("--split", "sample")))
    return cli("score", *place, "--predictions", predictions, *metrics, "--out", out, "--json").json


def values(metrics):
    return {key: pytest.approx(score["value"]) for key, score in metrics.items()}


def test_no_file_names_a_machines_folders():
    files = [path for path in STORED.rglob("*") if path.is_file()]
    assert files and not [path for path in files if re.search(rb'[" ]/\w+/', path.read_bytes())]


@pytest.mark.parametrize("name", [*FINISHED, "unfinished"])
def test_a_run_opens_whole(name):
    run, stored = toolkit.load_run(f"runs/{name}"), record_of(name)
    for part, rows in [("predictions", run.predictions()), ("examples", run.examples())]:
        path = run.folder / f"{part}.jsonl"
        lines = read_jsonl(path) if path.exists() else []
        assert all(holds(asdict(row), line) for row, line in zip(rows, lines, strict=True))
    # The specs may be migrated. What was asked, made and found may not.
    kept = {
        key: value
        for key, value in stored.items()
        if key not in ("format_version", "task_spec", "model_spec")
    }
    assert holds(run.record.model_dump(mode="json"), kept)
    assert run.task().answer.gold == stored["task_spec"]["answer"]["gold"]
    if stored["complete"]:
        statistics = run.statistics()
        assert {key: statistics.value(key) for key in run.metrics} == values(stored["scores"]["metrics"])


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_ties_with_its_outputs_scored_today(cli, name):
    today = score_today(cli, name, f"runs/{name}/predictions.jsonl")
    if name in PLAIN:
        assert holds(
            values(today["metrics"]), {k: s["value"] for k, s in record_of(name)["scores"]["metrics"].items()}
        )
    (comparison,) = toolkit.compare(f"runs/{name}", today["folder"])
    assert comparison.changes.keys() >= record_of(name)["scores"]["metrics"].keys()
    assert {change.delta for change in comparison.changes.values()} == {0}
    cli("compare", f"runs/{name}", today["folder"])
    cli("check", today["folder"], "--baseline", f"runs/{name}", "--tolerance", 0)
    cli("check", f"runs/{name}", "--baseline", today["folder"], "--tolerance", 0)


@pytest.mark.parametrize("name", PLAIN)
def test_a_run_is_the_baseline_that_fails_a_worse_one(cli, name):
    stored = outputs_in(f"runs/{name}")
    write("worse.json", json.dumps(["No idea", "No idea", *stored[2:]]))
    worse = score_today(cli, name, "worse.json")["folder"]
    cli("check", worse, "--baseline", f"runs/{name}", status=1)
    cli("check", f"runs/{name}", "--baseline", worse)


@pytest.mark.parametrize("name", FINISHED)
def test_a_run_is_reported_and_exported(cli, name):
    cli("report", f"runs/{name}", "--out", "report.html")
    assert outputs_in(f"runs/{name}")[-1].split()[0] in Path("report.html").read_text()
    file = "exported.jsonl" if name in ("proof", "capitalised", "facts") else "exported.json"
    cli("export", f"runs/{name}", "--out", file)
    again = score_today(cli, name, f"runs/{name}/predictions.jsonl")["metrics"]
    assert values(score_today(cli, name, file)["metrics"]) == {k: s["value"] for k, s in again.items()}


def test_an_unfinished_run_gets_no_verdict_and_keeps_its_outputs(cli):
    assert "incomplete" in cli("check", "runs/unfinished", "--baseline", "runs/adapter", status=3).err
    assert outputs_in("runs/unfinished") == outputs_in("runs/adapter")[:3]


@pytest.mark.parametrize("model", [("tiny-lora",), ("tiny", "--set", f"model.adapter={ADAPTER}")])
def test_the_adapter_writes_what_it_wrote(cli, model):
    cli(*EVAL, "--model", *model, "--out", "again")
    assert outputs_in("again") == outputs_in("runs/adapter")
    (training,) = toolkit.load_run("again").record.training
    assert holds(training, record_of("adapter")["training"][0])
    cli("check", "again", "--baseline", "runs/adapter", "--tolerance", 0)


def test_the_base_alone_writes_something_else(cli):
    cli(*EVAL, "--model", "tiny", "--out", "base")
    assert outputs_in("base") != outputs_in("runs/adapter")


def test_the_submissions_verify_and_rank(cli):
    assert "4 verified" in cli("leaderboard", "verify", "--no-download", "--strict", *BOARD).out
    rows = {row["system"]: row for row in cli("leaderboard", "show", "--json", *BOARD).json["rows"]}
    assert len(rows) == 4 and all(row["rank"] for row in rows.values())
    for name, row in rows.items():
        today = score_today(cli, name, f"runs/{name}/predictions.jsonl")["metrics"]
        assert holds(values(today), {key: score["value"] for key, score in row["metrics"].items()})
    cli("leaderboard", "build", *BOARD)
    assert "capitalised" in Path("site/index.html").read_text()


def test_a_submission_is_a_baseline(cli):
    stored = outputs_in("runs/numeral")
    for outputs, status in [(stored, 0), (["0", *stored[1:]], 1)]:
        write("outputs.json", json.dumps(outputs))
        run = score_today(cli, "numeral", "outputs.json", "--data-dir", "data")["folder"]
        cli("check", run, "--baseline", "numeral", "--leaderboard", "leaderboard", status=status)


def test_proofs_over_capitalised_facts_are_scored_again_and_shown_as_older(cli):
    assert toolkit.load_run("runs/capitalised").metrics["leaves_f1"].value == 25
    today = score_today(cli, "capitalised", "runs/capitalised/predictions.jsonl")
    assert today["metrics"]["leaves_f1"]["value"] == 100
    shown = cli("leaderboard", "verify", "--no-download", *BOARD).out
    assert "leaves_f1 was 25.00 under older rules, and is 100.00 now" in shown


def test_a_score_from_before_bleurt_was_pinned_is_still_a_builtin_one():
    stored = "intermediates|v1|model=Elron/bleurt-large-512|threshold=0.28|protocol=default"
    assert metric_behind("overall_all_correct", stored, "default").name == "intermediates"


def test_only_a_run_of_an_adapter_from_elsewhere_is_no_longer_the_same(cli):
    """0.1.0 could score the base model in its place."""
    cli(*EVAL, "--model", "tiny", "--set", f"model.adapter={ADAPTER}", "--out", "own")
    assert toolkit.load_run("own").record.model.keys() == record_of("adapter")["model"].keys()
    Path(ADAPTER, "training.json").unlink()
    cli(*EVAL, "--model", "tiny", "--set", f"model.adapter={ADAPTER}", "--out", "foreign")
    assert toolkit.load_run("foreign").record.model.keys() > record_of("adapter")["model"].keys()
