"""The registered systems through the command line, with tiny parts in the place of the large ones."""

import json
import re
from pathlib import Path

import pytest

from tests.entailment.workshops import METRICS, TASK1, TASK2, TASK3, save_t5, train_in, write_models
from tests.servers import REAL_MODEL, Response
from toolkit.core.records import Runtime
from toolkit.data.examples import load_corpus, load_dataset, training_examples
from toolkit.entailment.proofs.trees import gold_proofs
from toolkit.entailment.provers.demonstrations import Demonstrator
from toolkit.entailment.provers.specs import Prover
from toolkit.entailment.provers.system import ProvingSystem
from toolkit.specs.lookup import load_model, load_task

ONE_STEP = ["--split", "sample", "--set", "recipe.max_steps=1"]


@pytest.fixture(scope="module")
def workshop(tmp_path_factory):
    """A folder whose models/ replace the paper's parts, and a home where they are trained on Task 2."""
    import transformers as hf

    folder = tmp_path_factory.mktemp("workshop")
    save_t5(folder / "t5", d_model=48, d_ff=96, d_kv=12, num_heads=4)
    roberta = hf.RobertaConfig(
        hidden_size=16, intermediate_size=32, num_hidden_layers=1, num_attention_heads=2
    )
    hf.RobertaModel(roberta).save_pretrained(folder / "roberta")
    hf.AutoTokenizer.from_pretrained("FacebookAI/roberta-base").save_pretrained(folder / "roberta")
    models = {
        "t5-large-prover": f"weights: {folder}/t5\ntuning: {{method: full}}\n"
        "recipes: {default: {learning_rate: 0.01, held_out: 0}, default@entailmentbank_task2: {epochs: 80}}",
        "roberta-large-verifier": f"kind: verifier\nweights: {folder}/roberta",
    }
    write_models(folder, models)
    train_in(folder, "nlproofs", TASK2)
    return folder


@pytest.fixture
def run(evaluate):
    """With some of the model's keys set."""

    def with_settings(task, model, *settings, limit=None):
        options = [word for setting in settings for word in ("--set", f"model.{setting}")]
        return evaluate(task, model, *options, *(["--limit", limit] if limit else []))

    return with_settings


@pytest.fixture
def server(scripted_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", scripted_server.url)
    return scripted_server


def sample(task):
    return load_dataset(load_task(task), "sample").examples


def oracle(task):
    """A chat model that knows the gold proofs, and talks around each step."""
    steps = {row.fields["hypothesis"]: row.gold.split(";") for row in sample(task)}

    def reply(request):
        hypothesis, partial = re.match(r"\S+ = (.*?) ; .*\$proof\$ = (.*)", request.query).groups()
        return (
            f"Sure! The next step is:\n\n**{steps[hypothesis][partial.count(';')].strip()}**\n\nIt follows."
        )

    return reply


def test_an_untrained_system_names_the_command_that_trains_it(cli):
    failed = cli("eval", "--task", TASK3, "--model", "nlproofs-small", "--split", "sample", status=2)
    assert f"toolkit train --task {TASK2} --model nlproofs-small --split sample" in failed.err


def test_systems_share_parts_and_task_3_uses_those_of_task_2(cli, run):
    again = cli(
        "train", "--task", TASK3, "--model", "nlproofs-hybrid", "--split", "sample", "--dtype", "float32"
    )
    assert again.err.count(f"on {TASK2}: already trained") == 2
    _, lines = run(TASK3, "nlproofs-stepwise")
    assert lines[0]["prompt"].startswith(
        f"$hypothesis$ = {sample(TASK3)[0].fields['hypothesis']} ; $context$"
    )


def test_at_float32_a_proof_does_not_depend_on_its_batch(trained):
    system = ProvingSystem(load_task(TASK2), load_model("nlproofs"), "sample", Runtime(dtype="float32"))
    rows = sample(TASK2)
    system.load(rows)
    together = sorted(system.predict(rows), key=lambda prediction: prediction.index)
    assert together == [prediction for row in rows for prediction in system.predict([row])]
    assert any(prediction.output.endswith("-> hypothesis;") for prediction in together)
    assert any(prediction.counts["verified_steps"] for prediction in together)


def test_weights_are_kept_by_format(cli, run):
    cli("eval", "--task", TASK2, "--model", "nlproofs-single-shot", "--split", "sample", status=2)
    cli("train", "--task", TASK2, "--model", "nlproofs-single-shot", *ONE_STEP)
    _, lines = run(TASK2, "nlproofs-single-shot", "prover.generation.max_new_tokens=3")
    assert "$proof$" not in lines[0]["prompt"]
    assert lines[0]["counts"]["prover_calls"] == 1


def test_the_small_system_goes_on_from_task_1_and_uses_every_sentence_only_there(cli, run):
    parts = ["prover.model=t5-large-prover", "search.verifier=roberta-large-verifier"]
    options = [word for part in parts for word in ("--set", f"model.{part}")]
    cli("train", "--task", TASK2, "--model", "nlproofs-small", *ONE_STEP, *options, "--out", "weights")
    budgets = [json.loads(path.read_text())["budget"] for path in Path("weights").glob("*/training.json")]
    assert ["; then " in budget for budget in budgets] == [True, True]
    parts.append("prover.generation.max_new_tokens=4")
    assert run(TASK1, "nlproofs-small", *parts)[0]["leaves_f1"] == 100
    assert run(TASK2, "nlproofs-small", *parts)[0]["leaves_f1"] == 0


def test_a_gpt_prover_is_read_through_its_prose(run, server):
    server.script = oracle(TASK2)
    scores, _ = run(TASK2, "nlproofs-gpt", "prover.demonstrations.k=3")
    assert scores["steps_f1"] == scores["valid_proofs"] == 100
    roles = [message["role"] for message in server.requests[0].body["messages"]]
    assert roles == ["system", *["user", "assistant"] * 3, "user"]


def test_other_demonstrations_make_another_run(trained, cli, server):
    server.script = oracle(TASK2)
    command = [
        "eval",
        "--task",
        TASK2,
        "--model",
        "nlproofs-gpt",
        "--split",
        "sample",
        "--limit",
        1,
        *METRICS,
    ]
    similar = "select: similar, encoder: sentence-transformers/all-MiniLM-L6-v2"
    folders = {
        cli(*command, "--set", f"model.prover.demonstrations={{{settings}}}", "--json").json["folder"]
        for settings in ("k: 1", "k: 2", f"k: 2, {similar}")
    }
    assert len(folders) == 3
    assert {len(request.body["messages"]) for request in server.requests} == {4, 6}


def test_the_hybrid_asks_gpt_only_in_search_and_takes_its_better_steps(run, server):
    server.script = lambda request: "I have no idea."
    _, greedy = run(TASK2, "nlproofs-hybrid", "search.prover.demonstrations.k=0")
    server.script = lambda request: "Perhaps sent3 & sent2 & sent1 & sent4 -> hypothesis?"
    _, searched = run(TASK2, "nlproofs-hybrid", "search.prover.demonstrations.k=1")
    assert any(line["output"].endswith("hypothesis;") for line in greedy)
    assert all(line["prompt"].startswith("$hypothesis$") for line in searched)
    assert {line["output"] for line in searched} == {"sent3 & sent2 & sent1 & sent4 -> hypothesis;"}


def test_the_hybrid_runs_against_a_real_server(run, real_server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", real_server)
    chat = [f"model=openai:{REAL_MODEL}", "demonstrations.k=2", "generation.max_new_tokens=16"]
    chat.append("generation.num_return_sequences=2")
    _, [greedy] = run(TASK2, "nlproofs-stepwise", limit=1)
    _, [hybrid] = run(TASK2, "nlproofs-hybrid", *(f"search.prover.{setting}" for setting in chat), limit=1)
    assert hybrid["counts"]["prover_calls"] > greedy["counts"]["prover_calls"]
    assert hybrid["counts"]["prompt_tokens"] > 3 * greedy["counts"]["prompt_tokens"]


def test_an_api_error_is_not_scored_as_a_failed_proof(trained, cli, server):
    server.script = lambda request: Response({"error": {"message": "broken"}}, 500)
    Path("models/gpt-6-luna.yaml").write_text("extends: gpt-6-luna\nretries: 0")
    failed = cli("eval", "--task", TASK2, "--model", "nlproofs-gpt", "--split", "sample", *METRICS, status=3)
    assert "steps_f1" not in failed.out


def test_a_long_prompt_loses_demonstrations_then_sentences(run):
    Path("models/t5-large-prover.yaml").write_text(
        Path("models/t5-large-prover.yaml").read_text() + "\nmax_input_tokens: 50"
    )
    _, [line] = run(TASK2, "nlproofs-stepwise", "prover.demonstrations.k=2", "max_steps=1", limit=1)
    assert line["prompt"].count("$hypothesis$") == line["counts"]["cut_prompts"] == 1
    assert 0 < line["prompt"].count(" sent") < len(sample(TASK2)[0].fields["context"])
    assert line["prompt"].endswith("$proof$ = ")


def test_a_capped_step_is_no_capped_output(run):
    _, lines = run(TASK2, "nlproofs-stepwise", "prover.generation.max_new_tokens=2")
    assert all(line["counts"]["capped_steps"] == 1 for line in lines)
    assert "length cap" not in Path("run/run.json").read_text()


def test_task_3_is_scored_against_what_was_retrieved(run, server):
    gold = {row.fields["hypothesis"]: row.fields["gold_context"].values() for row in sample(TASK3)}

    def reply(request):
        hypothesis, context = re.match(r"\S+ = (.*?) ; \S+ = (.*) ; ", request.query).groups()
        ids = {text: name for name, text in re.findall(r"(sent\d+): (.*?)(?= sent\d|$)", context)}
        return " & ".join(ids[text] for text in gold[hypothesis] if text in ids) + " -> hypothesis;"

    server.script = reply
    scores, lines = run(TASK3, "nlproofs-gpt", "retriever=bm25")
    corpus = {fact.lower() for fact in load_corpus(load_task(TASK3), "sample", None)}
    assert all(len(line["context"]) == 25 and set(line["context"].values()) <= corpus for line in lines)
    assert scores["leaves_f1"] > 90


def test_retrieving_again_extends_the_context(run, server):
    server.script = lambda request: (
        "int1 & sent26 -> hypothesis;" if "int1" in request.query else "sent1 & sent2 -> int: it is warm;"
    )
    scores, lines = run(TASK3, "nlproofs-gpt", "retriever=bm25", "retrieve_again=1")
    longer = [line for line in lines if "sent26" in line["context"]]
    assert longer
    assert scores["valid_proofs"] == 100 * len(longer) / len(lines)


@pytest.mark.parametrize("select", ["fixed", "similar"])
def test_a_hypothesis_is_never_among_its_own_demonstrations(select):
    proofs = gold_proofs(training_examples(load_task(TASK1), "sample"), strict=True)
    settings = {"k": 2, "select": select, "encoder": "sentence-transformers/all-MiniLM-L6-v2"}
    demonstrator = Demonstrator(proofs, Prover(model="any", demonstrations=settings), Runtime())
    own, near = demonstrator([proofs[0].hypothesis, f"surely {proofs[4].hypothesis}"])
    assert len(own) == 2
    assert not any(proofs[0].hypothesis in query for query, _ in own)
    assert proofs[4 if select == "similar" else 1].hypothesis in near[-1][0]


def test_the_fine_tuning_file(cli):
    cli("export-prover-examples", "--task", TASK2, "--split", "sample", "--epochs", 3, "--out", "tune.jsonl")
    chats = [json.loads(line)["messages"] for line in Path("tune.jsonl").read_text().splitlines()]
    assert len(chats) == 3 * len(training_examples(load_task(TASK2), "sample"))
    for system, user, assistant in chats:
        assert system == {"role": "system", "content": load_model("nlproofs-gpt").prover.instruction}
        assert (user["role"], assistant["role"]) == ("user", "assistant")
        assert re.fullmatch(r"[\w &]+ -> (int: .+|hypothesis);", assistant["content"])


@pytest.mark.parametrize(
    ("setting", "cause"),
    [
        ("prover.model=minilm-verifier", "not a text model"),
        ("search.verifier=bm25", "not a verifier"),
        ("search.verifier=hf:sentence-transformers/all-MiniLM-L6-v2", "not a trained verifier"),
        ("retriever=flan-t5-small", "not a retriever"),
        ("retrieve_again=2", "needs a retriever"),
        ("prover.format=single_shot", "single-shot"),
    ],
)
def test_parts_that_do_not_fit_are_refused(trained, cli, setting, cause):
    command = ["eval", "--task", TASK2, "--model", "nlproofs", "--split", "sample", *METRICS]
    assert cause in cli(*command, "--set", f"model.{setting}", status=2).err
