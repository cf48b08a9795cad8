"""With several seeds, each has its own training of every stage of a proof system."""

import json
from pathlib import Path

import transformers as hf

SYSTEM = """
kind: proof_system
prover: {model: tiny, generation: {max_new_tokens: 2}}
max_steps: 1
tasks: {entailmentbank_task2: {starts_from: entailmentbank_task1}}
"""


def test_no_stage_is_shared_between_seeds(cli):
    config = hf.T5Config(d_model=8, d_ff=8, d_kv=8, num_heads=1, num_layers=1, decoder_start_token_id=0)
    hf.T5ForConditionalGeneration(config).save_pretrained("t5")
    hf.AutoTokenizer.from_pretrained("google/flan-t5-small").save_pretrained("t5")
    Path("models").mkdir()
    Path("models/system.yaml").write_text(SYSTEM)
    Path("models/tiny.yaml").write_text(
        "weights: ../t5\ntuning: {method: full}\n"
        "recipes: {default: {max_steps: 1, batch_size: 1, held_out: 0}}"
    )
    command = ["eval", "--task", "entailmentbank_task2", "--model", "system", "--split", "sample", "--json"]
    command += ["--limit", 1, "--metric", "leaves"]
    runs = cli(*command, "--train", "--seed", 1, "--seed", 2).json["runs"]
    first, second = (json.loads(Path(run["folder"], "run.json").read_text())["training"][0] for run in runs)
    assert (first["seed"], second["seed"]) == (1, 2)
    assert first["base_revision"] != second["base_revision"]
    assert cli(*command, "--seed", 1).json["folder"] == runs[0]["folder"]
