"""With several seeds, each has its own training of every stage of a proof system."""

import json
from pathlib import Path

import pytest

from tests.entailment.workshops import save_t5, write_models
from toolkit.core.places import BUILTIN

SYSTEM = """
kind: proof_system
prover: {model: tiny, generation: {max_new_tokens: 2}}
max_steps: 1
tasks: {entailmentbank_task2: {starts_from: entailmentbank_task1}}
"""


@pytest.fixture(autouse=True)
def tiny_system(tmp_path):
    save_t5(tmp_path / "t5", d_model=8, d_ff=8, d_kv=8, num_heads=1)
    recipes = "recipes: {default: {max_steps: 1, batch_size: 1, held_out: 0}}"
    write_models(tmp_path, {"system": SYSTEM, "tiny": f"weights: ../t5\ntuning: {{method: full}}\n{recipes}"})


def test_an_earlier_stage_learns_from_all_its_own_rows(cli):
    samples = BUILTIN / "tasks/samples"
    Path("few.jsonl").write_text((samples / "entailmentbank_task2_train.jsonl").read_text().splitlines()[0])
    fewer = "--set", f"data.splits.sample_train={Path('few.jsonl').absolute()}"
    trained = cli(
        "train", "--task", "entailmentbank_task2", "--model", "system", "--split", "sample", *fewer, "--json"
    )
    assert trained.json["trained"][0]["budget"].startswith("6 sample rows")


def test_no_stage_is_shared_between_seeds(cli):
    command = ["eval", "--task", "entailmentbank_task2", "--model", "system", "--split", "sample", "--json"]
    command += ["--limit", 1, "--metric", "leaves"]
    runs = cli(*command, "--train", "--seed", 1, "--seed", 2).json["runs"]
    first, second = (json.loads(Path(run["folder"], "run.json").read_text())["training"][0] for run in runs)
    assert (first["seed"], second["seed"]) == (1, 2)
    assert first["base_revision"] != second["base_revision"]
    assert cli(*command, "--seed", 1).json["folder"] == runs[0]["folder"]
