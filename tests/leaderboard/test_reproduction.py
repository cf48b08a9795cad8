import shlex
import shutil
import subprocess
from itertools import pairwise
from pathlib import Path

import pytest

import toolkit
from toolkit.leaderboard.lookup import PACKAGED, submission_folders
from toolkit.leaderboard.reproduction import gaps, how_to_reproduce, shell_commands
from toolkit.leaderboard.submission import Submission
from toolkit.runs.folder import load_run
from toolkit.specs.lookup import load_model, load_task
from toolkit.specs.overrides import Overrides


def write_splits(workshop, words):
    """A row for each word: two in dev, and the rest in train."""
    rows = [
        {"news": f"the {word} thing", "masked headline": "____", "calculation": "Copy(1)", "ans": "1"}
        for word in words
    ]
    workshop.write("numhg_reasoning", rows[:2])
    workshop.write("numhg_reasoning", rows[2:], "train")


def run_commands(cli, commands):
    for command in commands:
        if command.startswith("toolkit "):
            cli(*shlex.split(command)[1:])
        else:
            subprocess.run(command, shell=True, check=True)


def test_the_sites_commands_give_the_same_weights_from_an_empty_home(
    cli,
    workshop,
    visit,
    tiny_weights,
    tmp_path,
    monkeypatch,
):
    write_splits(workshop, ["red", "green", "blue", "black", "white", "brown"])
    Path("tiny.yaml").write_text(
        f"weights: {tiny_weights / 't5'}\ntuning: {{method: lora}}\ntraining_data: None"
    )
    given = "--task", "numhg_reasoning", "--model", tmp_path / "tiny.yaml"
    first = cli("train", *given, "--set", "recipe.lora.rank=2", "--limit", 3, "--seed", 7, "--json").json
    stage = shutil.copytree(first["trained"][0]["folder"], tmp_path / "stage")
    cli("train", *given, "--set", f"adapter={stage}", "--set", "recipe.learning_rate=0.1", "--seed", 7)
    cli("eval", *given, "--set", "generation.max_new_tokens=2", "--out", "run")
    folder = toolkit.submit("run", "Tiny")
    original = load_run(tmp_path / "run")
    assert str(tmp_path.parent) not in (folder / "submission.json").read_text()

    page = visit(toolkit.build_site(leaderboard="leaderboard"))
    page.locator("summary", has_text="Tiny").click()
    about, commands = page.locator(".about").inner_text(), page.locator(".about pre").all_inner_texts()
    assert "None; then training rows of numhg_reasoning" in about and "own folder t5" in about

    shutil.copytree(tiny_weights / "t5", tmp_path / "elsewhere/t5")
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("TOOLKIT_HOME", str(tmp_path / "empty"))
    run_commands(cli, commands)
    again = load_run(next(Path("runs").iterdir()))
    adapters = [
        next((tmp_path / home).glob("trained/*/*/*/*.seed-7/*.safetensors")) for home in (".home", "empty")
    ]
    assert (
        adapters[0].read_bytes() == adapters[1].read_bytes() != next(stage.glob("*.safetensors")).read_bytes()
    )
    assert again.predictions() == original.predictions()


def test_outputs_that_are_scored_again_keep_how_they_were_made(
    cli, workshop, tiny_weights, tmp_path, monkeypatch
):
    write_splits(workshop, ["red", "green", "blue", "black"])
    Path("tiny.yaml").write_text(f"weights: {tiny_weights / 't5'}\ntuning: {{method: lora}}")
    task, model = ("--task", "numhg_reasoning"), ("--model", "tiny.yaml", "--variant", "operator")
    cli("train", *task, *model)
    cli("eval", *task, *model, "--set", "generation.max_new_tokens=2", "--out", "stated")
    outputs = tmp_path / "stated/predictions.jsonl"
    cli("score", *task, "--variant", "operator_calculator", "--predictions", outputs, "--out", "executed")
    shutil.rmtree("stated")
    first = Submission.read(toolkit.submit("executed", "Tiny"))
    made = first.record.provenance
    assert (made.system, made.source, made.precision, made.training[0].rows) == (
        "tiny",
        "score",
        "float32",
        2,
    )
    assert gaps(made, None) == ["They need the submitter's own folder t5."]
    assert str(tmp_path.parent) not in made.model_dump_json()

    shutil.copytree(tiny_weights / "t5", tmp_path / "elsewhere/t5")
    monkeypatch.chdir(tmp_path / "elsewhere")
    monkeypatch.setenv("TOOLKIT_HOME", str(tmp_path / "empty"))
    run_commands(cli, shell_commands(made, None))
    again = Submission.read(toolkit.submit(next(Path("runs").glob("numhg_reasoning--*")), "Tiny"))
    assert again.record.reading.calculator and again.record.checksum == first.record.checksum


def test_a_hub_model_is_pinned_to_the_commit_that_ran(workshop):
    commit, record = "a" * 40, load_run(workshop.run("run")).record
    ran = {"source": "eval", "model": {"weights": f"org/net@{commit}", "dtype": "bfloat16"}}

    def reproduce(model, name):
        spec = {"name": name, "kind": "transformers", "weights": "org/net", "revision": None}
        command = f"toolkit eval --task qqa --model {model}"
        return how_to_reproduce(record.model_copy(update=ran | {"command": command, "model_spec": spec}))

    assert reproduce("hf:org/net", "org/net")["command"].endswith(f"hf:org/net@{commit} --dtype bfloat16")
    assert f"revision: {commit}" in reproduce("mine", "mine")["files"]["models/mine.yaml"]


def test_a_models_private_settings_are_named_but_withheld(workshop):
    spec = {"name": "mine", "kind": "openai", "model": "net", "base_url": "http://localhost:8000/v1"}
    ran = {"source": "eval", "command": "toolkit eval --task qqa --model mine", "model_spec": spec}
    told = how_to_reproduce(load_run(workshop.run("run")).record.model_copy(update=ran))
    assert "setting base_url" in told["prerequisites"] and "model: net" in told["files"]["models/mine.yaml"]
    assert "localhost" not in str(told)


def test_whatever_a_submission_holds_only_toolkit_is_run(workshop):
    made = Submission.read(workshop.submit("a")).record.provenance
    words = {"preparation": ["touch x", "toolkit 'open"], "command": "toolkit tasks; touch $(y)"}
    files = {"files": {"../x.yaml": "", "notes.txt": "", "m.yaml": "it's $(z)"}}
    lines = shell_commands(made.model_copy(update=words | files), None)
    assert lines[1:] == ["toolkit 'tasks;' touch '$(y)'"]
    subprocess.run(lines[0], shell=True, check=True)
    assert Path("m.yaml").read_text() == "it's $(z)"
    assert "made outside the toolkit" in gaps(made, None)[0]


@pytest.mark.parametrize(
    "folder", submission_folders([PACKAGED]), ids=lambda folder: "/".join(folder.parts[-3:])
)
def test_packaged_rows_have_whole_commands(folder):
    record = Submission.read(folder).record
    made = record.provenance
    assert gaps(made, record.link) in ([], [made.prerequisites])
    for words in map(shlex.split, [*made.preparation, made.command]):
        options = list(pairwise(words))
        overrides = Overrides.parse(value for option, value in options if option == "--set")
        load_task(dict(options)["--task"], dict(options).get("--variant"), overrides.task)
        if (model := dict(options).get("--model")) and not made.files:
            load_model(model, overrides.model)
