"""What a decoding step would cost a GPU's host, counted without a GPU: `python -m benchmarks.steps`."""

import statistics
from collections import Counter
from collections.abc import Sequence

import torch

from benchmarks import countdown
from benchmarks.outputs import best_hypotheses
from benchmarks.simulated_cuda import SimulatedCuda
from toolkit.backends.decoding import Hypothesis, Ids
from toolkit.backends.t5.engine import T5Runner
from toolkit.backends.t5.profiles import PROFILES
from toolkit.specs.generation import Generation

PROMPTS, BATCH_SIZE = 1024, 64
WORKS = {
    "Answers": (countdown.ANSWERS, Generation(max_new_tokens=16)),
    "Headlines": (countdown.HEADLINES, Generation(max_new_tokens=64)),
    "Headlines, sampled": (countdown.HEADLINES, Generation(max_new_tokens=64, temperature=1.0)),
    "Headlines, 5 beams": (countdown.HEADLINES, Generation(max_new_tokens=64, num_beams=5)),
}
COLUMNS = ("launched operators", "replayed operators", "replays", "host waits", "captures", "emptied caches")


def count(
    runner: T5Runner, device: SimulatedCuda, inputs: Sequence[Ids], generation: Generation, batch_size: int
) -> tuple[Counter[str], list[Hypothesis]]:
    """What one pass over the prompts adds to the device's counts, and each prompt's best output."""
    before = device.counts.copy()
    best = best_hypotheses(runner, inputs, generation, batch_size)
    return device.counts - before, best


def main() -> None:
    print(f"| Work | Mean tokens | {' | '.join(COLUMNS)} |\n|{'---|' * (2 + len(COLUMNS))}")
    for work, (lengths, generation) in WORKS.items():
        inputs = countdown.draw_prompts(countdown.TINY, countdown.draw_lengths(lengths, PROMPTS))
        model = countdown.build_model(countdown.TINY, torch.device("cpu"), torch.float32)
        with SimulatedCuda().installed() as device:
            runner = T5Runner(model, countdown.END, profile=PROFILES["cuda"])
            counts, outputs = count(runner, device, inputs, generation, BATCH_SIZE)
        mean = statistics.mean(len(output.ids) + output.ended for output in outputs)
        print(f"| {work} | {mean:.1f} | {' | '.join(f'{counts[name]:,}' for name in COLUMNS)} |", flush=True)


if __name__ == "__main__":
    main()
