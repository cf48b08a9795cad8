"""The engine is held to `generate`, called here as its users call it."""

import os
import subprocess
import sys
from collections import Counter

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from toolkit.backends import linear
from toolkit.backends.t5 import encoder, engine
from toolkit.core.records import Prompt, Runtime
from toolkit.data.examples import load_dataset
from toolkit.prompting.prompts import PromptBuilder
from toolkit.specs.lookup import load_task

SEARCHES = [
    {"max_new_tokens": 1},
    {"max_new_tokens": 12},
    {"max_new_tokens": 40},
    {"max_new_tokens": 3, "num_beams": 5},
    {"max_new_tokens": 14, "num_beams": 5},
    {"max_new_tokens": 14, "num_beams": 10, "num_return_sequences": 10},
    {"max_new_tokens": 14, "num_beams": 4, "num_return_sequences": 2, "length_penalty": 0.0},
    {"max_new_tokens": 14, "num_beams": 3, "length_penalty": 2.0},
    {"max_new_tokens": 14, "num_beams": 3, "length_penalty": -0.5},
]
needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no CUDA device")


def reference(weights, prompts, **search):
    """The texts and scores of `generate`, one prompt at a time."""
    model, tokenizer = AutoModelForSeq2SeqLM.from_pretrained(weights), AutoTokenizer.from_pretrained(weights)
    texts, scores = [], []
    for prompt in prompts:
        ids = tokenizer(prompt.text(), return_tensors="pt").input_ids
        output = model.generate(ids, return_dict_in_generate=True, output_scores=True, **search)
        texts.append(tokenizer.batch_decode(output.sequences, skip_special_tokens=True))
        scores += output.sequences_scores.tolist() if "num_beams" in search else [0]
    return texts, pytest.approx(scores, rel=1e-4, abs=1e-4)


def found(completions):
    assert not [name for own in completions for name in own.counts if name.startswith("generate_after")]
    texts = [[one.text for one in own.candidates] for own in completions]
    return texts, [one.score or 0 for own in completions for one in own.candidates]


def test_t5_runs_on_the_engine_unless_the_spec_says_otherwise(tiny, backend):
    for kind in ("t5", "mt5"):
        assert isinstance(backend(tiny[kind])._loaded(), engine.T5Runner)
        assert not isinstance(backend(tiny[kind], engine="generate")._loaded(), engine.T5Runner)


@pytest.mark.parametrize("kind", ["t5", "mt5"])
def test_the_tiny_models_end_at_different_lengths(kind, tiny, backend, prompts, complete):
    completions = complete(backend(tiny[kind]), prompts, max_new_tokens=30)
    assert len({own.counts["output_tokens"] for own in completions}) >= 4


@pytest.mark.parametrize("search", SEARCHES, ids=str)
@pytest.mark.parametrize("kind", ["t5", "mt5"])
def test_equals_generate_at_any_batch_size(kind, search, tiny, backend, prompts, complete):
    expected = reference(tiny[kind], prompts, **search)
    for size in (1, 4, None):
        assert found(complete(backend(tiny[kind], batch_size=size), prompts, **search)) == expected


@pytest.mark.parametrize("weights", ["google/flan-t5-small", "google-t5/t5-small"])
@pytest.mark.parametrize("search", [{"max_new_tokens": 16}, {"max_new_tokens": 16, "num_beams": 5}], ids=str)
def test_real_models_equal_generate(weights, search, backend, complete):
    prompts = []
    for task in map(load_task, ("numhg_reasoning", "numhg_headline")):
        prompts += PromptBuilder(task, list, Runtime()).render(load_dataset(task, "sample", limit=2).examples)
    expected = reference(weights, prompts, **search)
    for size in (1, None):
        assert found(complete(backend(weights, batch_size=size), prompts, **search)) == expected


def test_real_articles_equal_generate(corpus, backend, complete):
    task = load_task("numhg_headline")
    examples = load_dataset(task, "dev", data_dir=corpus / "data", limit=6).examples
    prompts = PromptBuilder(task, list, Runtime()).render(examples)
    expected = reference("google/flan-t5-small", prompts, max_new_tokens=24)
    assert found(complete(backend("google/flan-t5-small"), prompts, max_new_tokens=24)) == expected


@pytest.mark.parametrize("avx512", [False, True])
def test_the_products_of_either_kind_of_cpu(avx512, tiny, backend, prompts, complete, monkeypatch):
    for module in (linear, encoder):
        monkeypatch.setattr(module, "has_avx512", lambda: avx512)
    search = {"max_new_tokens": 8, "num_beams": 3}
    completions = complete(backend(tiny["mt5"]), prompts[:4], **search)
    assert found(completions) == reference(tiny["mt5"], prompts[:4], **search)


@pytest.mark.parametrize("layers", ["gelu", "gated-silu", "gated-relu", "tanh"])
def test_other_activations(layers, build_model, tmp_path, backend, prompts, complete):
    weights = build_model(tmp_path / "model", "t5", feed_forward_proj=layers, vocab_size=47)
    search = {"max_new_tokens": 6, "num_beams": 2}
    assert found(complete(backend(weights), prompts[:4], **search)) == reference(
        weights, prompts[:4], **search
    )


@pytest.mark.parametrize(
    "search",
    [{}, {"num_beams": 3}, {"num_beams": 4, "num_return_sequences": 4}, {"temperature": 1}],
    ids=str,
)
def test_stop_strings_act_as_they_do_through_generate(search, tiny, backend, prompts, complete, write):
    ours, theirs = backend(tiny["mt5"]), backend(tiny["mt5"], engine="generate")
    whole = "".join(own[0] for own in write(ours, prompts, **search))
    stop = (Counter(whole).most_common(2)[1][0], whole[1:3])
    results = [complete(model, prompts, stop=stop, **search) for model in (ours, theirs)]
    texts, scores = found(results[1])
    assert found(results[0]) == (texts, pytest.approx(scores, abs=1e-4))
    assert [own.counts for own in results[0]] == [own.counts for own in results[1]]
    assert len("".join(own[0] for own in texts)) < len(whole)


def test_sampling_and_ranking_equal_those_through_generate(tiny, backend, prompts, write):
    ours, theirs = backend(tiny["mt5"]), backend(tiny["mt5"], engine="generate")
    sampling = {"temperature": 0.9, "num_return_sequences": 3}
    assert write(ours, prompts, **sampling) == write(theirs, prompts, **sampling)
    choices = [["yes", "no", "a long one"][: 1 + row % 3] for row in range(len(prompts))]
    texts, scores = found(list(theirs.rank(prompts, choices)))
    assert found(list(ours.rank(prompts, choices))) == (texts, pytest.approx(scores, abs=1e-3))


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=needs_gpu)])
def test_bfloat16_stays_near_float32(device, backend):
    prompts = [Prompt("Is 7 more than 3? Answer yes or no."), Prompt("Translate to German: good morning")]
    choices = [["yes", "no"], ["Guten Morgen", "Hund"]]
    texts, scores = found(list(backend("google/flan-t5-small").rank(prompts, choices)))
    rounded = found(list(backend("google/flan-t5-small", device, dtype="bfloat16").rank(prompts, choices)))
    assert rounded[0][0] == texts[0]
    assert rounded[1] == pytest.approx(scores, abs=0.3)


@pytest.mark.skipif(not torch.backends.cpu.get_cpu_capability().startswith("AVX"), reason="not an x86 CPU")
def test_without_avx512_or_a_compiler(tiny, backend, prompts, write):
    script = f"""
from toolkit.backends.opening import open_backend
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import TransformersModel
for dtype in ("bfloat16", "float32"):
    backend = open_backend(TransformersModel(weights={tiny["mt5"]!r}), Runtime("cpu", dtype))
    [completion] = backend.generate([{prompts[2]!r}], Generation(max_new_tokens=12, num_beams=3))
print(ascii(completion.candidates[0].text))
"""
    older = os.environ | {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2", "PATH": ""}
    output = subprocess.run([sys.executable, "-c", script], env=older, capture_output=True, text=True)
    [[expected]] = write(backend(tiny["mt5"]), prompts[2:3], num_beams=3)
    assert (output.stdout.strip(), output.stderr) == (ascii(expected), "")
