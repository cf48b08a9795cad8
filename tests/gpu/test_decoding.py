"""What the device decodes is held to transformers on the CPU."""

from pathlib import Path

import pytest

from tests.backends.conftest import TEXTS
from tests.backends.test_causal_engine import ARCHITECTURES, INSTRUCTION, scores
from toolkit.backends.resuming import AFTER_ENGINE_ERROR, AFTER_ENGINE_MISMATCH
from toolkit.core.records import Prompt

SEARCHES = [
    {"max_new_tokens": 1},
    {"max_new_tokens": 9},
    {"max_new_tokens": 40},
    {"max_new_tokens": 24, "num_beams": 5},
    {"max_new_tokens": 12, "num_beams": 4, "num_return_sequences": 4, "length_penalty": 0.0},
    {"max_new_tokens": 24, "stop": ("fe",)},
    {"max_new_tokens": 24, "temperature": 1.2, "num_return_sequences": 3},
]


def found(completions):
    """Fails if the engine gave way to `generate`, which would then only be compared with itself."""
    completions = sorted(completions, key=lambda own: own.position)
    assert not any({AFTER_ENGINE_ERROR, AFTER_ENGINE_MISMATCH} & own.counts.keys() for own in completions)
    texts = [[one.text for one in own.candidates] for own in completions]
    return texts, [one.score or 0 for own in completions for one in own.candidates]


def near(result, tolerance=1e-3):
    return result[0], pytest.approx(result[1], abs=tolerance)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("beams", [1, 5])
def test_outputs_end_where_the_model_learned_to_end_them(
    t5, device, backend, complete, prompts, rows, dtype, beams
):
    texts, _ = found(complete(backend(t5, device, dtype=dtype), prompts, max_new_tokens=24, num_beams=beams))

    assert texts == [[row["label"]] for row in rows]
    assert len({len(text) for [text] in texts}) > 10


@pytest.mark.parametrize("search", SEARCHES, ids=str)
def test_the_engine_equals_generate(t5, device, backend, complete, prompts, search):
    expected = near(found(complete(backend(t5, engine="generate"), prompts, **search)))

    for size in (8, None):
        engine = backend(t5, device, dtype="float32", batch_size=size)
        assert found(complete(engine, prompts, **search)) == expected
    # The second call meets the graphs and the buffers of the first.
    assert found(complete(engine, prompts, **search)) == expected


def test_likelihoods_equal_those_of_transformers(t5, device, backend, prompts, rows):
    choices = [[row["label"], "cba", "a"][: 1 + place % 3] for place, row in enumerate(rows)]
    choices = [list(dict.fromkeys(own)) for own in choices]

    ranked = found(backend(t5, device, dtype="float32").rank(prompts, choices))

    assert ranked == near(found(backend(t5, engine="generate").rank(prompts, choices)))


def test_8_bit_weights_write_the_same(t5, device, backend, complete, prompts, rows):
    pytest.importorskip("bitsandbytes")

    texts, _ = found(complete(backend(t5, device, quantization="int8"), prompts, max_new_tokens=24))

    assert texts == [[row["label"]] for row in rows]


@pytest.mark.parametrize("kind", ARCHITECTURES)
def test_a_causal_model_in_batches_equals_the_cpu_row_by_row(build_model, device, backend, complete, kind):
    weights = build_model(Path(kind).absolute(), kind, tie_word_embeddings=False, **ARCHITECTURES[kind])
    prompts = [Prompt(text[:40], INSTRUCTION, seed=seed) for seed, text in enumerate(TEXTS[:7])]
    theirs = backend(weights, engine="generate", batch_size=1)
    searches = ({"max_new_tokens": 40}, {"num_beams": 3}, {"temperature": 0.8, "num_return_sequences": 2})
    expected = [near(found(complete(theirs, prompts, **search))) for search in searches]
    likelihoods = scores(theirs, prompts)

    ours = backend(weights, device, dtype="float32")
    assert [found(complete(ours, prompts, **search)) for search in searches] == expected
    assert scores(ours, prompts) == pytest.approx(likelihoods, abs=1e-3)

    rounded = backend(weights, device, dtype="bfloat16")
    found(complete(rounded, prompts))
    assert scores(rounded, prompts) == pytest.approx(likelihoods, rel=0.05, abs=0.3)


def test_a_batch_that_runs_out_of_memory_is_halved(t5, device, backend, complete, scarce_memory):
    context, rows = scarce_memory
    prompts = [Prompt(row["text"]) for row in rows]
    expected = found(complete(backend(t5, device, dtype="float32", batch_size=16), prompts))[0]
    greedy = backend(t5, device, dtype="float32", batch_size=len(prompts))
    greedy.load()

    with context():
        completions = complete(greedy, prompts)

    assert sum(own.counts.get("memory_backoffs", 0) for own in completions) > 0
    # Among thousands of long prompts, rounding may flip a close choice.
    assert sum(a != b for a, b in zip(found(completions)[0], expected, strict=True)) <= len(prompts) // 200


def test_an_interrupted_run_resumes_to_the_same_outputs(cli, project, t5):
    command = [
        "eval",
        "--task",
        "letters.yaml",
        "--model",
        t5,
        "--set=generation.temperature=1.2",
        "--out=run",
    ]
    cli(*command)
    path = Path("run/predictions.jsonl")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2])

    cli(*command)

    assert path.read_bytes() == whole
