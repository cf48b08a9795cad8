"""Chat templates, thinking and stops, on models that write what a test tells them to."""

from itertools import pairwise

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests import files
from tests.backends.conftest import character_tokenizer
from toolkit.backends.sampling import draw
from toolkit.backends.tokens import Tokens
from toolkit.core.records import Prompt
from toolkit.runs.folder import load_run
from toolkit.training.text import encode

SPECIAL = ["<go>", "<end_of_turn>", "<think>", "</think>", "[THINK]", "[/THINK]"]
CHANNELS = ["<|channel|>", "<|message|>", "<|end|>", "<|start|>", "<|return|>"]
TURNS = "{% for m in messages %}[{{ m.role }}]{{ m.content }}<end_of_turn>\n{% endfor %}"
PLAIN = TURNS + "{% if add_generation_prompt %}<go>{% endif %}"
OPENS = TURNS + "{% if add_generation_prompt %}<go><think>{% endif %}"
SWITCHED = TURNS + (
    "{% if add_generation_prompt %}<go>{% if enable_thinking is false %}<think></think>{% endif %}{% endif %}"
)
HARMONY = (
    "{% for m in messages %}<|start|>{{ m.role }}{% if m.role == 'assistant' %}<|channel|>final{% endif %}"
    "<|message|>{{ m.content }}{{ '<|return|>' if m.role == 'assistant' else '<|end|>' }}{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant{% endif %}"
)
ASK = [Prompt("how many?")]
ENGINES = pytest.mark.parametrize("engine", ["auto", "generate"])


def tokenizer_with(template, special=SPECIAL):
    tokenizer = character_tokenizer(causal=True)
    tokenizer.add_tokens(special, special_tokens=True)
    tokenizer.chat_template = template
    return tokenizer


def tokens_with(template, special=SPECIAL, **arguments):
    return Tokens(tokenizer_with(template, special), AutoConfig.for_model("llama"), name="m", **arguments)


@pytest.fixture
def scripted(tmp_path):
    """A model in which each token of `script` leads to the next."""

    def build(template, script, special=SPECIAL):
        tokenizer = tokenizer_with(template, special)
        shape = {"hidden_size": 64, "intermediate_size": 8, "num_hidden_layers": 1, "num_attention_heads": 2}
        config = AutoConfig.for_model("llama", vocab_size=64, eos_token_id=1, **shape)
        model = AutoModelForCausalLM.from_config(config)
        with torch.no_grad():
            for weight in model.parameters():
                weight.fill_(weight.ndim == 1)
            model.model.embed_tokens.weight.copy_(torch.eye(64))
            for token, following in pairwise(tokenizer.encode(script, add_special_tokens=False)):
                model.lm_head.weight[following, token] = 2
        model.save_pretrained(folder := tmp_path / "model")
        tokenizer.save_pretrained(folder)
        return folder

    return build


@pytest.fixture
def evaluate(cli):
    files.write("rows.csv", "q,a\nhow many?,7\n")
    task = "data: {splits: {test: rows.csv}}\nprompt: {template: '{{ q }}'}\n"
    files.write(
        "sum.yaml", task + "answer: {gold: '{{ a }}', type: numeral}\ngeneration: {max_new_tokens: 2}"
    )

    def run(model, *settings):
        sets = [word for setting in settings for word in ("--set", setting)]
        cli("eval", "--task", "sum.yaml", "--model", model, "--out", "run", *sets)
        return load_run("run"), files.read_jsonl("run/predictions.jsonl")[0]

    return run


@ENGINES
def test_the_templates_own_token_ends_a_reply(scripted, backend, complete, engine):
    [reply] = complete(backend(scripted(PLAIN, "<go>7<end_of_turn>89"), engine=engine), ASK)
    assert (reply.candidates[0].text, reply.candidates[0].capped) == ("7", False)


@pytest.mark.parametrize(
    ("template", "end"), [(PLAIN, "<end_of_turn>"), ("{{ messages[-1].content }}\n.", "</s>")]
)
def test_targets_and_choices_end_as_the_template_does(template, end):
    tokens = tokens_with(template)
    [row], [choice] = encode(tokens, [(ASK[0], "7")]), tokens.encode_endings("7")
    assert tokens.tokenizer.decode(row.target) == tokens.tokenizer.decode(choice) == f"7{end}"


@pytest.mark.parametrize("way", [{"engine": "auto"}, {"engine": "generate"}, {"beams": 2}], ids=str)
@pytest.mark.parametrize(
    ("template", "script", "output"),
    [
        (OPENS, "<think>3.4</think>\n7.", "<think>3.4</think>\n7"),
        (PLAIN, "<go><think>3.4</think>\n7.", "<think>3.4</think>\n7"),
        (PLAIN, "<go>[THINK]3.4[/THINK]7.", "[THINK]3.4[/THINK]7"),
    ],
)
def test_stops_apply_to_the_answer_alone(scripted, backend, complete, way, template, script, output):
    model = backend(scripted(template, script), engine=way.get("engine", "auto"))
    [reply] = complete(model, ASK, stop=[".", "\n"], num_beams=way.get("beams", 1))
    assert reply.candidates[0].text == output
    assert reply.counts["output_tokens"] <= 8


def test_channels_stay_in_the_output():
    tokens = tokens_with(HARMONY, CHANNELS)
    written = "<|channel|>analysis<|message|>3<|end|><|start|>assistant<|channel|>final<|message|>7"
    assert tokens.decode(tokens.encode([written])[0]) == written.replace("<|end|><|start|>", "")
    assert tokens.tokenizer.decode(tokens.ends) == "<|return|></s>"
    assert tokens.traits().style == "thinking"


def test_a_thinking_model_gets_room_to_think(scripted, evaluate):
    run, _ = evaluate(scripted(OPENS, "<think>12345</think>7<end_of_turn>"))
    assert run.task().adapted_to == "thinking"
    assert run.task().generation.max_new_tokens == 512  # a quarter of its context
    assert run.record.scores.metrics["accuracy"].value == 100


def test_thinking_that_reaches_the_cap_is_no_answer(scripted, evaluate):
    run, row = evaluate(scripted(OPENS, "<think>7 </think>"), "generation.max_new_tokens=2")
    assert row["output"] == "<think>7 "
    assert run.record.scores.metrics["accuracy"].value == 0


def test_a_reply_that_ends_without_thinking_is_an_answer(scripted, backend, write):
    assert write(backend(scripted(OPENS, "<think>7</s>")), ASK) == [["7"]]


def test_an_argument_turns_thinking_off(scripted, evaluate):
    model = scripted(SWITCHED, "<go><think>3</think>7<end_of_turn>")
    run, row = evaluate(model, "model.template_arguments.enable_thinking=false")
    assert (row["output"], run.task().adapted_to) == ("7", "chat")
    assert run.record.model["template_arguments"] == {"enable_thinking": False}


@ENGINES
def test_likelihood_is_taken_after_the_thinking(scripted, backend, engine):
    model = backend(scripted(OPENS, "<think>3</think>\n7<end_of_turn>"), engine=engine)
    [ranked] = model.rank(ASK, [["3", "7"]])
    assert ranked.prompt.endswith("<think></think>\n\n")
    assert ranked.candidates[0].text == "7"


@pytest.mark.parametrize(
    ("template", "special", "target"),
    [
        (OPENS, SPECIAL, "</think>\n\n7<end_of_turn>"),
        (SWITCHED, SPECIAL, "<think></think>7<end_of_turn>"),
        (HARMONY, CHANNELS, "<|channel|>final<|message|>7<|return|>"),
    ],
)
def test_a_thinking_model_is_trained_to_close_its_thinking(template, special, target):
    tokens = tokens_with(template, special)
    assert tokens.tokenizer.decode(encode(tokens, [(ASK[0], "7")])[0].target) == target


def test_an_instruction_that_the_template_would_skip_opens_the_first_turn():
    tokens = tokens_with("{% for m in messages if m.role != 'system' %}[{{ m.content }}]{% endfor %}")
    assert tokens.render(Prompt("q", "be brief", (("d", "a"),))) == "[be brief\n\nd][a][q]"


@ENGINES
@pytest.mark.parametrize("end", ["\n", "</s>"])
def test_a_base_models_label_is_scored_with_its_end(scripted, backend, engine, end):
    [ranked] = backend(scripted(None, f"? 10{end}"), engine=engine).rank(ASK, [["1", "10", "11"]])
    assert ranked.candidates[0].text == "10"


def test_top_p_draws_from_the_nucleus_in_proportion():
    logits = torch.tensor([0.1, 0.5, 0.15, 0.25]).log().expand(4000, -1)
    drawn = draw(logits, torch.arange(4000) * 7919, 0, 1.0, top_p=0.7)
    assert (drawn.bincount(minlength=4) / 4000).tolist() == pytest.approx([0, 2 / 3, 0, 1 / 3], abs=0.03)
    assert set(drawn.tolist()) == {1, 3}


@ENGINES
@pytest.mark.parametrize("kind", ["t5", "llama"])
def test_the_smallest_top_p_is_greedy(tiny, backend, write, prompts, kind, engine):
    model, few = backend(tiny[kind], engine=engine), prompts[:4]
    assert (
        write(model, few, temperature=5, top_p=1e-6) == write(model, few) != write(model, few, temperature=5)
    )
