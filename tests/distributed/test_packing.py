"""A package alone must give the same system as the user's files."""

import os
import shutil
from pathlib import Path

import pytest

import toolkit
from toolkit.core.files import write_text
from toolkit.core.records import Runtime
from toolkit.data.examples import load_dataset
from toolkit.distributed.packing import open_package, pack
from toolkit.specs.lookup import load_model, load_task, spec_names
from toolkit.systems.interface import build_system

CPU = Runtime("cpu", "float32")


@pytest.fixture
def move(tmp_path):
    """Pack, delete everything that the user has, and open the package."""

    def run(system):
        package, folder = pack(system), tmp_path / "package"
        own = list(tmp_path.iterdir())
        for name, text in package.specs.items():
            write_text(folder / name, text)
        for place, path in package.files.items():
            (folder / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, folder / place)
        for path in own:
            shutil.rmtree(path)
        return open_package(folder)

    return run


@pytest.mark.parametrize("name", [name for name in spec_names("tasks") if name != "quantitative101"])
def test_every_task_survives_packing(name, tmp_path):
    model = load_model("flan-t5-small")
    for variant in load_task(name).variants or [None]:
        task = load_task(name, variant)
        for file, text in pack(build_system(task, model, "sample", CPU)).specs.items():
            write_text(tmp_path / file, text)
        unmoved = {"data": {"splits", "sample_corpus", "join"}}
        assert load_task("task.yaml").model_dump(exclude=unmoved) == task.model_dump(exclude=unmoved)


def test_the_other_folds_travel_as_demonstrations(move, corpus):
    shutil.copytree(corpus / "data/quantitative101/QNLI", "data/quantitative101/QNLI")
    demonstrations = {"prompt.demonstrations.k": 2, "prompt.demonstrations.select": "random"}
    task, model = load_task("qnli_rte", None, demonstrations), load_model("flan-t5-small")
    system = build_system(task, model, "test", Runtime("cpu", data_dir=Path("data")), 3)
    identity = system.identity()
    assert "demonstrations" in identity
    moved = move(system)
    assert build_system(*moved, "test", Runtime("cpu"), 3).identity() == identity


def test_a_proof_system_travels_with_its_trained_parts_and_retriever(move):
    import transformers as hf

    t5 = hf.T5Config(d_model=8, d_ff=8, d_kv=4, num_heads=2, num_layers=1, decoder_start_token_id=0)
    bert = hf.BertConfig(hidden_size=8, intermediate_size=8, num_hidden_layers=1, num_attention_heads=2)
    for name, network in (("t5", hf.T5ForConditionalGeneration(t5)), ("bert", hf.BertModel(bert))):
        network.resize_token_embeddings(32128, mean_resizing=False)
        network.save_pretrained(f"models/{name}")
        hf.AutoTokenizer.from_pretrained("google/flan-t5-small").save_pretrained(f"models/{name}")
    Path("models/writer.yaml").write_text("weights: t5\ntuning: {method: full}")
    Path("models/judge.yaml").write_text("kind: verifier\nweights: bert")
    Path("models/finder.yaml").write_text(
        "kind: retriever\nencoder: {weights: bert, pooling: mean}\nfacts: 3"
    )
    Path("models/mine.yaml").write_text(
        "kind: proof_system\nsearch: {verifier: judge}\n"
        "prover: {model: writer, generation: {max_new_tokens: 2}}\n"
        "tasks:\n  entailmentbank_task2: {starts_from: entailmentbank_task1}\n"
        "  entailmentbank_task3: {trained_on: entailmentbank_task2}"
    )
    for number in (1, 2):
        toolkit.train(
            f"entailmentbank_task{number}",
            "mine",
            split="sample",
            dtype="float32",
            sets=["recipe.max_steps=1"],
        )
    task, model = load_task("entailmentbank_task3"), load_model("mine", {"retriever": "finder"})
    examples = load_dataset(task, "sample", limit=1).examples
    system = build_system(task, model, "sample", CPU)
    expected = system.identity(), list(system.predict(examples))

    moved = build_system(*move(system), "sample", CPU)
    assert (moved.identity(), list(moved.predict(examples))) == expected
    assert len(moved.trained) == 2
    assert Path(os.environ["TOOLKIT_HOME"]).parent == Path.cwd()
