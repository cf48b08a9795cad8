"""Shared work is done once, and the outputs are those of `generate`."""

import pytest
import torch
from safetensors.torch import load_file, save_file

from toolkit.backends import linear
from toolkit.backends.causal import attention, engine
from toolkit.backends.causal.drafts import draft
from toolkit.backends.causal.engine import CausalRunner
from toolkit.backends.generate import GenerateRunner
from toolkit.core.records import Prompt
from toolkit.specs.generation import Generation

GROUPED = {"num_attention_heads": 4, "num_key_value_heads": 2, "head_dim": 8}
WINDOW = {"sliding_window": 9}
MIXED = WINDOW | {"layer_types": ["sliding_attention", "full_attention"]}
ARCHITECTURES = {
    "llama": GROUPED,
    "qwen2": GROUPED,
    "qwen3": GROUPED,
    "mistral": GROUPED | WINDOW,
    "gemma2": GROUPED | MIXED | {"attn_logit_softcapping": 0.5, "query_pre_attn_scalar": 3},
    "gemma3_text": GROUPED | MIXED,
    "gpt2": {},
}
INSTRUCTION = "count the sacks of grain."
CHOICES = ["1", "10", "no more", "11"]


@pytest.fixture(scope="module", params=ARCHITECTURES)
def folder(request, build_model, tmp_path_factory):
    kind = request.param
    return build_model(tmp_path_factory.mktemp(kind), kind, tie_word_embeddings=False, **ARCHITECTURES[kind])


@pytest.fixture
def shots(prompts):
    return [Prompt(prompt.query[:40], INSTRUCTION, seed=prompt.seed) for prompt in prompts]


def scores(backend, prompts):
    choices = [CHOICES[: 2 + row % 3] for row in range(len(prompts))]
    ranked = sorted(backend.rank(prompts, choices), key=lambda completion: completion.position)
    return {(own.position, each.text): each.score for own in ranked for each in own.candidates}


def test_outputs_and_likelihoods_equal_those_of_generate(folder, backend, shots, prompts, write, monkeypatch):
    monkeypatch.setattr(attention, "_CPU_QUERIES", 24)
    ours, theirs = backend(folder), backend(folder, engine="generate")
    assert isinstance(ours._loaded(), CausalRunner)
    for asked, generation in [
        (shots, {}),
        (prompts, {"max_new_tokens": 5}),
        (shots[:1], {"max_new_tokens": 1}),
        (shots[:6], {"temperature": 0.7, "num_return_sequences": 3, "stop": ["a", "7 "]}),
        (shots[:3], {"num_beams": 2, "max_new_tokens": 4}),
    ]:
        assert write(ours, asked, **generation) == write(theirs, asked, **generation)
    assert scores(ours, shots) == pytest.approx(scores(theirs, shots), abs=1e-3)


def test_equal_prompts_and_small_batches_change_nothing(tiny, backend, shots, write):
    asked = [shots[0], shots[0], *shots[:5]]
    expected = write(backend(tiny["llama"], engine="generate"), asked)
    assert write(backend(tiny["llama"], batch_size=2), asked) == expected
    assert write(backend(tiny["llama"]), asked[:2]) == expected[:2]


def test_packed_weights_give_the_same(tiny, backend, shots, write, monkeypatch):
    """Those of a CPU with AVX-512, whatever this one has."""
    monkeypatch.setattr(linear, "has_avx512", lambda: True)
    assert write(backend(tiny["llama"]), shots) == write(backend(tiny["llama"], engine="generate"), shots)


def test_each_token_goes_through_the_model_once(tiny, backend, shots, complete, monkeypatch):
    monkeypatch.setattr(engine, "draft", lambda *_: [])
    model, seen = backend(tiny["llama"], batch_size=5), []
    embedding = model._loaded()._model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, inputs, __: seen.append(inputs[0].numel()))
    prefix = 1 + len(f"{INSTRUCTION}\n\n")
    read = prefix + sum(count - prefix for count in model.count_tokens(shots))

    outputs = [
        each
        for own in complete(model, shots, temperature=1, num_return_sequences=3)
        for each in own.candidates
    ]
    assert len({each.capped for each in outputs}) == 2
    written = sum(
        own.counts["output_tokens"] for own in complete(model, shots, temperature=1, num_return_sequences=3)
    )
    # The last token of a capped output is never read, and the second call finds the prefix in the cache.
    once = read + written - sum(each.capped for each in outputs)
    assert sum(seen) == 2 * once - prefix

    seen.clear()
    list(model.rank(shots, [["abc", "de"]] * len(shots)))
    # A choice may end in two ways: with the end token, or with its line.
    assert sum(seen) <= read - prefix + len(shots) * 2 * len(" abc de")


@pytest.mark.parametrize("generation", [{}, {"temperature": 0.7, "num_return_sequences": 2, "stop": ["a7"]}])
def test_drafts_save_steps_and_change_no_output(folder, backend, shots, monkeypatch, generation):
    """Each draft here has two right tokens and then two wrong ones, which stay behind in the cache."""
    model, run, passes = backend(folder), attention.Pass.run, []
    monkeypatch.setattr(attention.Pass, "run", lambda *arguments: passes.append(None) or run(*arguments))
    runner, asked = model._loaded(), Generation(max_new_tokens=16, **generation)
    inputs = sorted(model._read(shots, 16)[1], key=len, reverse=True)[::4]
    runner.plain.ends = []  # some of these models would end at once

    def search(drafter):
        passes.clear()
        monkeypatch.setattr(engine, "draft", drafter)
        return runner.search(inputs, range(len(inputs)), asked), len(passes)

    expected, plain_passes = search(lambda *_: [])
    texts = [ids + each.ids for ids, own in zip(inputs, expected, strict=True) for each in own]

    def partly_right(ids, most):
        right = next((text[len(ids) :][:2] for text in texts if text[: len(ids)] == ids), [])
        return [*right, 5, 6][:most]

    found, drafted_passes = search(partly_right)
    assert found == expected
    assert drafted_passes < plain_passes / 2


def test_outputs_in_a_loop_are_drafted_in_a_full_step_too(tiny, backend, monkeypatch):
    runner, run, passes = backend(tiny["llama"])._loaded(), attention.Pass.run, []
    monkeypatch.setattr(attention.Pass, "run", lambda *arguments: passes.append(None) or run(*arguments))
    monkeypatch.setitem(engine._FREE_TOKENS, "cpu", 1)
    monkeypatch.setattr(engine, "_LONG_OUTPUT", 20)
    runner.plain.ends = []
    # Whatever it has read, the model writes the same token.
    runner._model.lm_head.register_forward_hook(
        lambda _, __, logits: logits.index_fill(-1, torch.tensor(7), 1e4)
    )
    found = runner.search([[4, 5, 6], [5, 6]], [0, 1], Generation(max_new_tokens=65))
    assert [own[0].ids for own in found] == [[7] * 65] * 2
    assert len(passes) == 20 + 45 // 9


@pytest.mark.parametrize(
    ("ids", "most", "expected"),
    [
        ([1, 2, 3], 8, []),
        ([1, 2, 3, 9, 2], 8, []),
        ([1, 2, 3, 4, 1, 2], 8, [3]),
        ([1, 2, 3, 1, 2, 4, 1, 2], 8, [4]),
        ([1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4], 8, [5, 6]),
        ([1, 2, 3, 4, 5, 6, 7, 1, 2, 3, 4], 1, [5]),
        ([1, 2, 1, 2, 1, 2, 1, 2, 1, 2], 8, [1, 2, 1, 2]),
        ([55296, 250000, 7, 55296, 250000], 8, [7]),
    ],
)
def test_a_draft_is_what_followed_the_same_ending(ids, most, expected):
    assert draft(ids, most) == expected


@pytest.mark.parametrize(
    ("kind", "changes"),
    [
        ("bloom", {}),
        ("llama", {"rope_parameters": {"rope_type": "dynamic", "factor": 2.0, "rope_theta": 1e4}}),
    ],
)
def test_an_architecture_that_cannot_share_runs_without(
    kind, changes, build_model, tmp_path, backend, shots, complete
):
    model = backend(build_model(tmp_path / "model", kind, tie_word_embeddings=False, **changes))
    assert type(model._loaded()) is GenerateRunner
    assert set(complete(model, shots[:1])[0].counts) == {"prompt_tokens", "output_tokens"}


def test_a_faulty_engine_gives_way(tiny, backend, shots, complete, monkeypatch):
    monkeypatch.setattr(attention, "_attend_by_segment", lambda queries, *_: torch.zeros_like(queries))
    ours, theirs = (complete(backend(tiny["llama"], engine=name), shots[:2]) for name in ("auto", "generate"))
    assert [own.candidates for own in ours] == [own.candidates for own in theirs]
    assert all(own.counts["generate_after_engine_mismatch"] for own in ours)


def test_the_engine_runs_at_bfloat16(tiny, backend, shots):
    ours, theirs = backend(tiny["llama"], dtype="bfloat16"), backend(tiny["llama"])
    assert isinstance(ours._loaded(), CausalRunner)
    assert scores(ours, shots) == pytest.approx(scores(theirs, shots), rel=0.05, abs=0.2)


@pytest.mark.parametrize("kind", ["qwen2", "gpt2"])
def test_8_bit_weights_run_on_the_engine_with_their_biases(kind, build_model, tmp_path, backend, shots):
    folder = build_model(tmp_path / "model", kind, tie_word_embeddings=False, **ARCHITECTURES[kind])
    tensors = load_file(f"{folder}/model.safetensors")
    biases = {
        name: torch.linspace(-1, 1, len(each)) for name, each in tensors.items() if name.endswith("bias")
    }
    save_file(tensors | biases, f"{folder}/model.safetensors")
    rounded = backend(folder, quantization="int8")
    assert isinstance(rounded._loaded(), CausalRunner)
    found = scores(rounded, shots)
    assert found == pytest.approx(scores(backend(folder), shots), rel=0.05)
    # Only the weights are rounded, so a row's neighbours do not matter.
    assert found == pytest.approx(scores(backend(folder, quantization="int8", batch_size=1), shots), abs=1e-3)


def test_a_finished_row_is_given_at_once_and_kept_when_memory_runs_out(
    tiny, backend, shots, write, monkeypatch
):
    model, run, passes = backend(tiny["llama"]), attention.Pass.run, []
    expected = write(model, shots)

    def failing_once(*arguments):
        passes.append(None)
        if len(passes) == 11:
            raise torch.OutOfMemoryError
        return run(*arguments)

    monkeypatch.setattr(attention.Pass, "run", failing_once)
    arrivals = [(len(passes), each) for each in model.generate(shots, Generation(max_new_tokens=12))]
    assert arrivals[0][0] < 11 < arrivals[-1][0]
    assert sorted((each.position, [each.candidates[0].text]) for _, each in arrivals) == list(
        enumerate(expected)
    )
