"""tree-builder through the command line, with a tiny encoder and a tiny writer."""

import json
from pathlib import Path

import pytest

from tests.entailment.workshops import METRICS, TASK1, TASK2, TASK3, save_t5, train_in, write_models
from toolkit.core.places import BUILTIN
from toolkit.core.records import Runtime
from toolkit.entailment.builder.features import Featuriser, HeldOut


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """A folder whose models/ replace the parts, and a home where they are trained on the three tasks."""
    import transformers as hf

    folder = tmp_path_factory.mktemp("workshop")
    save_t5(folder / "t5", d_model=8, d_ff=8, d_kv=4, num_heads=2)
    tokenizer = hf.AutoTokenizer.from_pretrained(folder / "t5")
    bert = hf.BertConfig(
        vocab_size=len(tokenizer),
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
    )
    hf.BertModel(bert).save_pretrained(folder / "bert")
    tokenizer.save_pretrained(folder / "bert")
    one_step = "recipes: {default: {max_steps: 1, held_out: 0}}"
    models = {
        "retriever": f"extends: tree-retriever\nencoder: {{weights: {folder}/bert}}\n{one_step}",
        "scorer": "extends: step-scorer\nretriever: retriever\nnetworks: 1\nrecipes: {default: {epochs: 20}}",
        "writer": f"weights: {folder}/t5\ntuning: {{method: full}}\n{one_step}",
        "builder": "extends: tree-builder\nstep_scorer: scorer\nwriter: writer\n"
        "generation: {max_new_tokens: 3}\ndecoding: {leaf_sets: 4}\nrecipes: {default: {epochs: 20}}",
    }
    write_models(folder, models)
    train_in(folder, "builder", TASK2, TASK3)
    return folder


def on_rows(*contexts):
    """The options that replace the sample with a row for each context."""
    rows = (
        {"id": "", "hypothesis": "it is", "proof": "sent1 -> hypothesis;", "meta": meta}
        for context in contexts
        for meta in [{"triples": context, "intermediate_conclusions": {}}]
    )
    Path("rows.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return "--set", f"data.splits.sample={Path('rows.jsonl').resolve()}"


@pytest.mark.parametrize("task", [TASK1, TASK2])
def test_it_learns_its_training_proofs(evaluate, task):
    scores, _ = evaluate(
        task, "builder", "--set", f"data.splits.sample={BUILTIN}/tasks/samples/{task}_train.jsonl"
    )
    assert scores["valid_proofs"] == 100
    assert scores["leaves_f1"] > 90
    assert scores["steps_f1"] > 80


def test_task_3_is_proved_from_retrieved_facts(evaluate):
    scores, lines = evaluate(TASK3, "builder")
    assert [len(line["context"]) for line in lines] == [25] * 4
    assert scores["valid_proofs"] == 100
    assert scores["leaves_f1"] > 30


@pytest.mark.parametrize("task", [TASK1, TASK2])
def test_contexts_with_little_in_them(evaluate, task):
    wordless = {"sent1": "", "sent2": "?", "sent3": "the"}
    _, lines = evaluate(
        task, "builder", *on_rows({"sent4": "ice"}, {"sent1": "ice", "sent2": "ice"}, wordless)
    )
    outputs = [line["output"] for line in sorted(lines, key=lambda line: line["index"])]
    repeated = "sent1 & sent2" if task == TASK1 else "sent1"
    assert outputs[:2] == ["sent4 -> hypothesis;", f"{repeated} -> hypothesis;"]
    assert outputs[2].endswith("-> hypothesis;")


def test_a_context_that_is_too_long_is_refused(cli, trained):
    rows = on_rows({f"sent{number}": "ice" for number in range(1, 52)})
    command = ("eval", "--task", TASK1, "--model", "builder", "--split", "sample", *METRICS, *rows)
    assert "Row 0 has 51 sentences" in cli(*command, status=2).err


def test_the_step_scorer_verifies_a_search(cli, evaluate):
    from toolkit.entailment.builder.scorer import TrainedScorer
    from toolkit.entailment.provers.verifier_examples import Entailment
    from toolkit.specs.lookup import load_model, load_task
    from toolkit.systems.interface import build_system

    Path("models/search.yaml").write_text(
        "kind: proof_system\nsearch: {verifier: scorer}\n"
        f"prover: {{model: {load_model('writer').weights}, generation: {{max_new_tokens: 2}}}}"
    )
    command = ("train", "--task", TASK2, "--model", "search", "--split", "sample", "--dtype", "float32")
    assert "scorer on entailmentbank_task1: already trained" in cli(*command).err
    evaluate(TASK2, "search", "--limit", 1)
    assert '"scorer"' in Path("run/run.json").read_text()

    system = build_system(load_task(TASK1), load_model("search"), "sample", Runtime())
    premises = ("a robin is a kind of bird", "a bird has feathers")
    steps = [Entailment(premises, conclusion) for conclusion in ("a robin has feathers", premises[0])]
    valid, copied = TrainedScorer(load_model("scorer"), system)(steps)
    assert valid > 0.5 > copied


def test_a_retriever_from_a_trial_with_few_rows_is_trained_again(cli, trained):
    [record] = Path(".home").glob("*/*/retriever/*/*/training.json")
    record.unlink()
    Path("models/retrieving.yaml").write_text("extends: nlproofs-gpt\nsearch: null\nretriever: retriever")
    rows = []
    for limit in (("--limit", 4), (), ("--limit", 4)):
        cli("train", "--task", TASK3, "--model", "retrieving", "--split", "sample", *limit)
        rows.append(json.loads(record.read_text())["rows"])
    assert rows == [4, 6, 6]


def test_a_training_row_is_hidden_from_the_retriever(trained):
    features = Featuriser("retriever", "sample", Runtime())
    tree = features.trees[0]
    seen, hidden = (features.pool(tree.hypothesis, tree.leaves, each) for each in (None, HeldOut(0, 1)))
    assert seen.candidates.uses[:, 0].all()
    assert not hidden.candidates.uses[:, 0].any()


def test_parts_that_do_not_fit_say_what_to_do(cli, trained):
    def refusal(model, *options):
        return cli(
            "eval", "--task", TASK2, "--model", model, "--split", "sample", *METRICS, *options, status=2
        ).err

    assert f"toolkit train --task {TASK2} --model tree-builder" in refusal("tree-builder")
    assert "bm25 is not a step scorer" in refusal("builder", "--set", "model.step_scorer=bm25")
    [weights] = Path(".home").glob(f"*/{TASK2}/builder/*/*/heads.safetensors")
    weights.write_text("")
    assert "damaged" in refusal("builder")
    [record] = Path(".home").glob("*/*/retriever/*/*/training.json")
    record.write_text(json.dumps(json.loads(record.read_text()) | {"identity": "another"}))
    assert "other weights of retriever" in refusal("builder")
