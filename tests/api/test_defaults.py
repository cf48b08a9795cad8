"""What a chat or base model is asked, with no option given."""

import pytest

from tests.files import read_jsonl, write
from tests.servers import completion
from toolkit.evaluation.validating import try_task
from toolkit.prompting.defaults import adapted_task
from toolkit.runs.folder import load_run
from toolkit.specs.lookup import load_group, load_model, load_task, spec_names

PROMPTED = [name for name in spec_names("tasks") if not load_group(name) and load_task(name).prompt]
BASE = ("--set", "model.endpoint=completions")


@pytest.fixture
def sent(cli, server):
    """The body of one request of a run."""

    def run(task, *arguments):
        split = () if task.endswith(".yaml") else ("--split", "sample")
        cli("eval", "--task", task, *split, "--model", "openai:m", "--limit", 1, "--out", "run", *arguments)
        return server.requests[-1].body

    return run


def own_task(template="Review: {{ review }}", extra=""):
    write("rows.csv", "review,verdict\nLovely soup,good\n")
    answer = "answer: {gold: '{{ verdict }}', labels: [good, bad]}"
    write(
        "own.yaml",
        f'data: {{splits: {{test: rows.csv}}}}\nprompt: {{template: "{template}"}}\n{answer}\n{extra}',
    )
    return "own.yaml"


def cap(body):
    return body["max_tokens"]


def test_a_chat_model_is_told_the_form_and_has_room(sent):
    body = sent("qnli_awp")
    assert body["messages"][-1]["content"].endswith("and one of: entailment, contradiction, neutral.")
    assert (cap(body), load_run("run").record.task_spec["adapted_to"]) == (256, "chat")


@pytest.mark.parametrize(
    ("arguments", "ending", "turns", "tokens"),
    [
        (("--variant", "cot"), '"The answer is" and Option 1 or Option 2.', 2, 1024),
        (("--variant", "demonstrations"), "one of: Option 1, Option 2.", 10, 256),
        (("--set", "generation.max_new_tokens=3"), "one of: Option 1, Option 2.", 2, 3),
        (("--set", "model.generation.max_new_tokens=4"), "one of: Option 1, Option 2.", 2, 4),
        (("--set", "prompt.template={{ first }}"), "the ice", 2, 256),
    ],
)
def test_what_is_given_wins(sent, arguments, ending, turns, tokens):
    body = sent("qqa", *arguments)
    assert body["messages"][-1]["content"].endswith(ending)
    assert (len(body["messages"]), cap(body)) == (turns, tokens)


def test_no_registered_model_replaces_the_room_that_a_task_gives():
    capped = [
        name for name in spec_names("models") if "generation.max_new_tokens" in load_model(name).task_changes
    ]
    assert not capped


@pytest.mark.parametrize(("extra", "tokens"), [("", 512), ("generation: {max_new_tokens: 9}", 9)])
def test_a_users_task_is_fair_to_a_chat_model(sent, extra, tokens):
    body = sent(own_task(extra=extra))
    assert [turn["content"] for turn in body["messages"]] == [
        "Answer with one of: good, bad.",
        "Review: Lovely soup",
    ]
    assert cap(body) == tokens


def test_a_users_task_declares_its_own_defaults(sent):
    body = sent(own_task(extra="defaults_for: {chat: {prompt: {answer_format: One word.}}}"))
    assert [turn["content"] for turn in body["messages"]] == ["Review: Lovely soup\n\nOne word."]


def test_a_mistake_in_the_defaults_is_found_by_validate(cli):
    task = own_task(extra="defaults_for:\n  chat:\n    generation: {max_tokens: 9}")
    assert "line 6: generation.max_tokens: unknown key" in cli("validate", task, status=2).err


@pytest.mark.parametrize(
    ("template", "invented"),
    [
        ("Review: {{ review }}\\nVerdict:", "\n\nReview: Cold chips\nVerdict: bad"),
        ("Judge the review.\\nText: {{ review }}\\nVerdict:", "\nText: Cold chips\nVerdict: bad"),
        ("{{ review }}\\nVerdict:", "\n\nCold chips\nVerdict: bad"),
    ],
)
def test_a_base_model_stops_before_the_next_example(sent, server, template, invented):
    server.script = lambda request: f" good{invented}"
    assert sent(own_task(template), *BASE)["prompt"].endswith("Verdict:")
    assert read_jsonl("run/predictions.jsonl")[0]["output"].strip() == "good"


def test_proofs_get_demonstrations(sent):
    assert sent("entailmentbank_task1", *BASE, "--metric", "leaves")["prompt"].count("Hypothesis:") == 4


def test_a_thinking_models_room_is_added_to_the_cap_unless_the_task_declares_it():
    declared = own_task(extra="defaults_for: {thinking: {generation: {max_new_tokens: 700}}}")
    caps = [
        adapted_task(name, load_task(name), {}, "thinking").generation.max_new_tokens
        for name in ("qqa", declared)
    ]
    assert caps == [256 + 8192, 700]


@pytest.mark.parametrize("name", PROMPTED)
def test_every_task_has_few_shot_and_chain_of_thought_variants(name):
    for variant, style in [("demonstrations", "chat"), ("cot", "base")]:
        task = adapted_task(name, load_task(name, variant), {}, style)
        assert not try_task(task, "sample", None, rows=2).warnings
        assert task.prompt.demonstrations.k or variant == "cot"
        assert task.generation.num_beams == 1


def test_top_p_and_template_arguments_reach_the_server(sent):
    settings = [
        "generation.temperature=0.6",
        "generation.top_p=0.9",
        "template_arguments.enable_thinking=false",
    ]
    body = sent("qqa", *(word for setting in settings for word in ("--set", setting)))
    assert (body["top_p"], body["chat_template_kwargs"]) == (0.9, {"enable_thinking": False})


@pytest.mark.parametrize("marks", [("<think>", "</think>"), ("[THINK]", "[/THINK]")])
def test_a_stop_in_a_servers_thinking_does_not_cut_it(ask, server, marks):
    whole = f"{marks[0]}3 END 4{marks[1]} 7 END 8"
    server.script = lambda request: completion(whole.partition("END")[0] if "stop" in request.body else whole)
    [reply] = ask("q", generation={"stop": ["END"]})
    assert reply.candidates[0].text == whole.removesuffix("END 8")


@pytest.mark.parametrize(("task", "rows"), [("gsm8k", 1319), ("svamp", 1000), ("folio", 204)])
def test_the_real_data_is_the_pinned_data_and_its_targets_are_right(corpus, task, rows):
    trial = try_task(spec := load_task(task), None, corpus / "data", rows=200)
    assert (len(trial.dataset.whole), trial.warnings) == (rows, [])
    assert trial.dataset.fingerprint == spec.data.splits[trial.dataset.split].fingerprint
