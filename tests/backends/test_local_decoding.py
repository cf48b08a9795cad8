"""What holds for every local model, whichever way it runs."""

import json
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM, AutoTokenizer

from toolkit.backends.opening import wrap_model
from toolkit.backends.t5.engine import T5Runner
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.records import Prompt
from toolkit.specs.generation import Generation

EVERY_WAY = [("mt5", "auto"), ("mt5", "generate"), ("llama", "auto"), ("gpt2", "auto"), ("chat", "auto")]


@pytest.mark.parametrize(("kind", "engine"), EVERY_WAY)
@pytest.mark.parametrize(
    "search",
    [
        {},
        {"stop": ("e", "1")},
        {"num_beams": 3, "stop": ("e",)},
        {"temperature": 1, "num_return_sequences": 2},
    ],
    ids=str,
)
def test_the_batch_changes_nothing(kind, engine, search, tiny, backend, prompts, complete):
    def outputs(size):
        completions = complete(backend(tiny[kind], engine=engine, batch_size=size), prompts[:7], **search)
        return [(own.counts, [(one.text, one.capped) for one in own.candidates]) for own in completions]

    assert outputs(1) == outputs(None)


@pytest.mark.parametrize(("kind", "engine"), EVERY_WAY)
def test_outputs_are_capped_one_by_one(kind, engine, tiny, backend, prompts, complete):
    model = backend(tiny[kind], engine=engine)
    pairs = list(zip(complete(model, prompts, max_new_tokens=4), complete(model, prompts), strict=True))
    for short, long in pairs:
        assert short.counts["output_tokens"] == min(4, long.counts["output_tokens"])
        assert short.candidates[0].capped == (long.counts["output_tokens"] >= 4)
        assert long.candidates[0].text.startswith(short.candidates[0].text)


@pytest.mark.parametrize("kind", ["mt5", "llama"])
def test_an_output_ends_before_its_stop_string(kind, tiny, backend, prompts, complete, write):
    model = backend(tiny[kind])
    whole = [text for [text] in write(model, prompts)]
    stop = max(whole, key=len)[2:4]
    for text, own in zip(whole, complete(model, prompts, stop=(stop,)), strict=True):
        assert own.candidates[0].text == text.partition(stop)[0]
        assert not (stop in text and own.candidates[0].capped)


def test_a_stop_string_does_not_match_across_the_end_of_the_prompt(tiny, backend, prompts, write):
    model, prompt = backend(tiny["llama"]), prompts[2]
    [[text]] = write(model, [prompt])
    stop = prompt.query[-1] + text[0]
    assert len(text) > 2 and stop not in text
    assert write(model, [prompt], stop=(stop,)) == [[text]]


def test_the_chat_template_is_applied_once_and_shown(tiny, backend, complete):
    model = backend(tiny["chat"])
    [own] = complete(model, [Prompt("2?", "add.", (("1?", "one"),))])
    assert own.prompt == "<s>[system]add.</s>[user]1?</s>[assistant]one</s>[user]2?</s>[assistant]"
    [ids] = model.tokens.encode([own.prompt])
    assert ids.count(model.tokens.tokenizer.bos_token_id) == 1
    assert own.counts["prompt_tokens"] == len(ids)
    assert complete(backend(tiny["chat"], chat=False), [Prompt("2?")])[0].prompt == "2?"


def test_a_template_without_a_system_role(build_model, tmp_path, backend, complete):
    weights = build_model(tmp_path / "model", "llama", chat=True)
    template = Path(weights, "chat_template.jinja")
    refusal = "{% if messages[0].role == 'system' %}{{ raise_exception('no system role') }}{% endif %}"
    template.write_text(refusal + template.read_text())
    assert (
        complete(backend(weights), [Prompt("2?", "add.")])[0].prompt == "<s>[user]add.\n\n2?</s>[assistant]"
    )


def test_chat_without_a_template_is_refused(tiny, backend):
    with pytest.raises(InputError, match="no chat template"):
        backend(tiny["llama"], chat=True).count_tokens([Prompt("a")])


@pytest.mark.parametrize("kind", ["mt5", "llama"])
def test_the_checkpoints_own_decoding_settings_are_ignored(
    kind, tiny, build_model, tmp_path, backend, prompts, write
):
    weights = build_model(tmp_path / "model", kind)
    path = Path(weights, "generation_config.json")
    own = {"do_sample": True, "repetition_penalty": 5.0, "num_beams": 3, "min_new_tokens": 9, "max_length": 4}
    path.write_text(json.dumps(json.loads(path.read_text()) | own | {"suppress_tokens": list(range(4, 20))}))
    assert write(backend(weights, engine="generate"), prompts) == write(backend(tiny[kind]), prompts)


@pytest.mark.parametrize("kind", ["mt5", "llama"])
def test_a_sample_is_decided_by_its_prompts_seed(kind, tiny, backend, prompts, write):
    model = backend(tiny[kind])
    sampling = {"temperature": 2, "num_return_sequences": 2}
    together = write(model, prompts, **sampling)
    assert write(model, prompts[5:6], **sampling) == together[5:6]
    assert write(model, [replace(prompts[5], seed=99)], **sampling) != together[5:6]
    assert any(first != second for first, second in together)


def test_samples_follow_the_models_distribution(tiny, backend, write):
    ids = AutoTokenizer.from_pretrained(tiny["llama"])("abc", return_tensors="pt").input_ids
    logits = AutoModelForCausalLM.from_pretrained(tiny["llama"])(ids).logits[0, -1].detach()
    model = backend(tiny["llama"])
    [drawn] = write(model, [Prompt("abc")], temperature=1.5, num_return_sequences=1000, max_new_tokens=1)
    expected = Counter()
    for token, probability in enumerate((logits / 1.5).softmax(0).tolist()):
        expected[model.tokens.decode([token])] += probability
    assert {text: drawn.count(text) / 1000 for text in expected} == pytest.approx(expected, abs=0.045)


@pytest.mark.parametrize("kind", ["llama", "gpt2", "chat"])
def test_rank_gives_summed_log_probabilities(kind, tiny, backend, prompts):
    endings = ["{}</s>"] if kind == "chat" else [" {}</s>", " {}\n"]
    model, tokenizer = (
        AutoModelForCausalLM.from_pretrained(tiny[kind]),
        AutoTokenizer.from_pretrained(tiny[kind]),
    )
    for own in backend(tiny[kind]).rank(prompts[:3], [["no", "maybe"], ["a"], ["1", "10", "b c"]]):
        start, expected = own.counts["prompt_tokens"], []
        for choice in own.candidates:
            sums = []
            for text in (own.prompt + ending.format(choice.text) for ending in endings):
                ids = tokenizer(text, add_special_tokens=kind != "chat").input_ids
                table = model(torch.tensor([ids])).logits[0].log_softmax(-1)
                sums.append(sum(table[place - 1, ids[place]] for place in range(start, len(ids))))
            expected.append(torch.stack(sums).logsumexp(0).item())
        assert [choice.score for choice in own.candidates] == pytest.approx(sorted(expected)[::-1], abs=1e-3)


@pytest.mark.parametrize("engine", ["auto", "generate"])
def test_logits_that_are_not_finite_stop_the_run(engine, build_model, tmp_path, backend, prompts, write):
    weights = build_model(tmp_path / "model")
    tensors = load_file(file := Path(weights, "model.safetensors"))
    tensors["shared.weight"][4, 0] = torch.nan  # the letter a, which the engine's self-check does not read
    save_file(tensors, file)
    model = backend(weights, engine=engine)
    for search in ({}, {"num_beams": 2}, {"temperature": 1}):
        with pytest.raises(ToolkitError, match="not finite"):
            write(model, prompts, **search)
    with pytest.raises(ToolkitError, match="not finite"):
        list(model.rank(prompts[:3], [["a", "b"]] * 3))
    assert isinstance(model._loaded(), T5Runner) == (engine == "auto")


def test_batches_shrink_when_memory_runs_out(tiny, backend, prompts, complete, monkeypatch):
    model, search = backend(tiny["mt5"]), T5Runner.search
    expected = [own.candidates for own in complete(model, prompts)]

    def cramped(most):
        def attempt(self, inputs, *others):
            if len(inputs) > most:
                torch.empty(2**60, dtype=torch.uint8)
            return search(self, inputs, *others)

        monkeypatch.setattr(T5Runner, "search", attempt)

    cramped(3)
    completions = complete(model, prompts)
    assert [own.candidates for own in completions] == expected
    assert sum(own.counts.get("memory_backoffs", 0) for own in completions) == 2
    assert not any("memory_backoffs" in own.counts for own in complete(model, prompts))
    cramped(0)
    with pytest.raises(ToolkitError, match="Out of memory on a single prompt"):
        complete(model, prompts)


def test_a_long_prompt_is_refused_rather_than_cut(tiny, backend, write):
    model = backend(tiny["gpt2"], max_input_tokens=1000)
    assert model.input_limit(Generation(max_new_tokens=12)) == 116
    assert write(model, [Prompt("a" * 115)])
    with pytest.raises(InputError, match="117 tokens"):
        write(model, [Prompt("a" * 116)])
    with pytest.raises(InputError, match="128 positions"):
        model.input_limit(Generation(max_new_tokens=128))


def test_unknown_tokens_are_counted_and_an_unreadable_language_is_refused(backend, complete):
    model = backend("google/flan-t5-small")
    readable = [Prompt("Is 3 < 4 in the set {3}, said Zoë of 台北?"), Prompt("plain words")]
    model.prepare(readable, Generation())
    counts = [own.counts.get("unknown_tokens", 0) for own in complete(model, readable, max_new_tokens=1)]
    assert counts == [5, 0]
    with pytest.raises(InputError, match="cannot read this task's language"):
        model.prepare([Prompt("Choose the option: 本季營收成長 12.5%,共 3 家分店。")], Generation())


def test_a_model_in_memory_runs_and_is_left_as_it_was(tiny, backend, prompts, write):
    model = AutoModelForCausalLM.from_pretrained(tiny["gpt2"]).train()
    model.generation_config.repetition_penalty = 5.0
    wrapped = wrap_model(model, AutoTokenizer.from_pretrained(tiny["gpt2"]))
    assert write(wrapped, prompts) == write(backend(tiny["gpt2"]), prompts)
    assert model.training and model.generation_config.repetition_penalty == 5.0
    before = wrapped.identity()
    assert wrapped.identity() == before
    model.lm_head.weight.data[0, 0] += 1
    assert wrapped.identity() != before
