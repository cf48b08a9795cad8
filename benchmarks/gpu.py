"""The T5 engine on a GPU, beside tuned `generate`: random weights at real shapes, real prompts."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import torch

from benchmarks.frame import Figure, Settings, SkippedError, race
from benchmarks.peers import tune_generate
from benchmarks.workloads import first_prompts, local_model
from toolkit.backends.batching import in_batches
from toolkit.backends.decoding import Ids
from toolkit.backends.devices import choose_device, total_memory
from toolkit.backends.t5.engine import T5Runner
from toolkit.backends.tokens import load_tokens
from toolkit.specs.generation import Generation

BASE = {"d_model": 768, "d_ff": 2048, "num_heads": 12, "num_layers": 12}
# An adapter is merged before either side runs, and leaves the shapes as they are.
XXL = {"d_model": 4096, "d_ff": 10240, "num_heads": 64, "num_layers": 24}
XXL_MEMORY = 70e9

WORKS = {
    "4 tokens": Generation(max_new_tokens=4),
    "32 tokens": Generation(max_new_tokens=32),
    "32 tokens, 5 beams": Generation(max_new_tokens=32, num_beams=5),
}


def run(settings: Settings) -> Iterator[Figure]:
    if not torch.cuda.is_available():
        raise SkippedError("there is no CUDA device.")
    device = choose_device("cuda")
    tokens = load_tokens(local_model("flan-t5-small"))
    prompts = first_prompts("numhg_reasoning", settings.size(2048, quick=8), settings)
    inputs = tokens.encode([tokens.render(prompt) for prompt in prompts])
    yield from compare("Flan-T5-base", BASE, inputs, device, target=5, repeats=settings.repeats)
    if total_memory(device) < XXL_MEMORY:
        raise SkippedError(f"the XXL shape needs a GPU with {XXL_MEMORY / 1e9:.0f} GB.")
    torch.cuda.empty_cache()
    fewer = inputs[: max(1, len(inputs) // 4)]
    yield from compare("Flan-T5-XXL", XXL, fewer, device, target=2.5, repeats=settings.repeats)


def compare(
    name: str,
    shape: Mapping[str, int],
    inputs: Sequence[Ids],
    device: torch.device,
    target: float,
    repeats: int,
) -> Iterator[Figure]:
    from transformers import AutoModelForSeq2SeqLM, T5Config

    # Without an end token, every output has the full length.
    config = T5Config(**shape, feed_forward_proj="gated-gelu", decoder_start_token_id=0, eos_token_id=None)
    with device:
        model = AutoModelForSeq2SeqLM.from_config(config, dtype=torch.bfloat16).eval()
    # The engine takes its model apart, so it gets a copy that shares the weights.
    engine = T5Runner(copy.deepcopy(model, {id(weight): weight for weight in model.parameters()}), None)
    for work, generation in WORKS.items():
        sizes = [size for size in (16, 32, 64, 128, 256, 512, 1024) if size <= max(16, len(inputs))]
        peer = tune_generate(model, inputs[:1024], generation, sizes)
        ours = partial(_decode, engine, inputs, generation)
        ours()
        timed = race({"toolkit": ours, "generate": partial(peer.run, inputs)}, repeats)
        yield Figure(
            f"GPU, {name} shape, bfloat16, {work}",
            f"generate, {peer.setting}",
            timed["toolkit"].seconds,
            timed["generate"].seconds,
            len(inputs),
            target,
            "random weights, output length forced",
        )


def _decode(engine: T5Runner, inputs: Sequence[Ids], generation: Generation) -> list[Ids]:
    results = in_batches(
        [len(ids) for ids in inputs],
        lambda length: engine.batch_size(length, generation.num_beams, generation.max_new_tokens),
        lambda rows: engine.search([inputs[row] for row in rows], rows, generation),
    )
    return [found[0].ids for _, found, _ in results]
