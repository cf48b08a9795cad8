"""What a decoding step would cost a GPU's host, counted without a GPU: `python -m benchmarks.steps`."""

import random
import statistics
from collections import Counter
from collections.abc import Sequence
from typing import Any

import torch

from benchmarks.simulated_cuda import SimulatedCuda
from toolkit.backends.batching import in_batches
from toolkit.backends.decoding import Hypothesis, Ids
from toolkit.backends.t5.engine import T5Runner
from toolkit.backends.t5.profiles import PROFILES
from toolkit.specs.generation import Generation

PROMPTS, BATCH_SIZE, VOCABULARY = 768, 32, 128
WORKS = {
    "Greedy, up to 16 tokens": Generation(max_new_tokens=16),
    "Greedy, up to 64": Generation(max_new_tokens=64),
    "Sampling, up to 32": Generation(max_new_tokens=32, temperature=1.0),
    "5 beams, up to 32": Generation(max_new_tokens=32, num_beams=5),
}
COLUMNS = ("launched operators", "replayed operators", "replays", "host waits", "captures", "emptied caches")


def narrow_model() -> Any:
    """Random weights, two layers on each side. Its outputs end by themselves, at very different lengths."""
    from transformers import AutoModelForSeq2SeqLM, T5Config

    shape = {"d_model": 32, "d_kv": 8, "d_ff": 32, "num_heads": 2, "num_layers": 2, "vocab_size": VOCABULARY}
    model = AutoModelForSeq2SeqLM.from_config(
        T5Config(**shape, feed_forward_proj="gated-gelu", decoder_start_token_id=0)
    )
    generator = torch.Generator().manual_seed(0)
    with torch.no_grad():
        for weight in model.parameters():
            weight.normal_(float(weight.ndim == 1), 0.5, generator=generator)
        model.lm_head.weight = torch.nn.Parameter(3 * torch.randn(VOCABULARY, 32, generator=generator))
        model.lm_head.weight[1] *= 2.5
    return model.eval()


def random_prompts(count: int, median_length: int) -> list[Ids]:
    generator = random.Random(0)
    lengths = [round(median_length * generator.lognormvariate(0, 0.35)) for _ in range(count)]
    return [generator.choices(range(2, VOCABULARY), k=length) for length in lengths]


def count(
    runner: T5Runner, device: SimulatedCuda, inputs: Sequence[Ids], generation: Generation, batch_size: int
) -> tuple[Counter[str], list[Hypothesis]]:
    """What one pass over the prompts adds to the device's counts, and each prompt's best output."""
    before = device.counts.copy()
    results = in_batches(
        [len(ids) for ids in inputs],
        lambda _: batch_size,
        lambda rows: runner.search([inputs[row] for row in rows], rows, generation),
    )
    best = {row: found[0] for row, found, _ in results}
    return device.counts - before, [best[row] for row in range(len(inputs))]


def main() -> None:
    inputs = random_prompts(PROMPTS, median_length=140)
    print(f"| Work | Mean tokens | {' | '.join(COLUMNS)} |\n|{'---|' * (2 + len(COLUMNS))}")
    for work, generation in WORKS.items():
        model = narrow_model()
        with SimulatedCuda().installed() as device:
            runner = T5Runner(model, None, profile=PROFILES["cuda"])
            counts, outputs = count(runner, device, inputs, generation, BATCH_SIZE)
        mean = statistics.mean(len(output.ids) + output.ended for output in outputs)
        print(f"| {work} | {mean:.1f} | {' | '.join(f'{counts[name]:,}' for name in COLUMNS)} |", flush=True)


if __name__ == "__main__":
    main()
