"""The T5 engine on the CPU, beside tuned `generate` and CTranslate2."""

import timeit
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import torch

from benchmarks.frame import Figure, Settings, agreement, race, require
from benchmarks.outputs import best_texts
from benchmarks.peers import Tuned, open_ctranslate2, tune_ctranslate2, tune_generate
from benchmarks.workloads import first_prompts, local_model
from toolkit.backends.devices import has_bfloat16
from toolkit.backends.interface import Backend
from toolkit.backends.linear import Linear, PackedLinear, PlainLinear, has_onednn
from toolkit.backends.opening import open_backend, release_backends
from toolkit.backends.tokens import Tokens, load_tokens
from toolkit.backends.weights import load_weights
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.generation import Generation

WORKS = {
    "answers": ("numhg_reasoning", Generation(max_new_tokens=16)),
    "headlines": ("numhg_headline", Generation(max_new_tokens=32)),
}
# Our precision, the peer, and the speed-up aimed for.
COMPARISONS = (
    ("float32", "generate", None),
    ("float32", "CTranslate2 float32", 1.0),
    ("bfloat16", "CTranslate2 int8", None),
)


def run(settings: Settings) -> Iterator[Figure]:
    require("ctranslate2")
    spec = local_model(settings.model)
    tokens = load_tokens(spec)
    model = load_weights(spec, torch.device("cpu"), torch.float32)
    translators = {f"CTranslate2 {kind}": open_ctranslate2(spec, kind) for kind in ("float32", "int8")}
    engines = {
        "float32": open_backend(spec, Runtime("cpu", "float32")),
        "bfloat16": open_backend(spec, Runtime("cpu", "bfloat16")),
    }
    for work, (task, generation) in WORKS.items():
        prompts = first_prompts(task, settings.size(48, quick=2), settings)
        # Neighbours in length, as the batches of a long run are.
        by_length = sorted(tokens.encode([tokens.render(prompt) for prompt in prompts]), key=len)
        trial = by_length[max(0, len(by_length) // 2 - 8) :][:16]
        sizes = (2,) if settings.quick else (4, 8, 16)
        peers = {"generate": tune_generate(model, trial, generation, sizes)} | {
            name: tune_ctranslate2(translator, tokens.tokenizer, trial, generation, sizes)
            for name, translator in translators.items()
        }
        for engine in engines.values():
            _ours(engine, generation, prompts[:1])

        contenders = {name: partial(_ours, engine, generation, prompts) for name, engine in engines.items()}
        contenders |= {name: partial(_theirs, peer, tokens, prompts) for name, peer in peers.items()}
        timed = race(contenders, settings.repeats)
        equal = {name: agreement(own.result, timed["generate"].result) for name, own in timed.items()}
        rate = best_rate(model.config, turns=1 if settings.quick else 10)
        share = encoder_operations(model) * sum(map(len, by_length)) / rate / timed["float32"].seconds
        bound = f"; the encoder's products at {rate / 1e9:.0f} GFLOP/s would take {share:.0%} of the time"
        for precision, peer, target in COMPARISONS:
            yield Figure(
                f"{cpu_kind()}, {spec.name}, {precision}, {work}",
                f"{peer}, {peers[peer].setting}",
                timed[precision].seconds,
                timed[peer].seconds,
                len(prompts),
                target,
                f"equal to float32 `generate`: {equal[precision]}, the peer {equal[peer]}"
                + (bound if precision == "float32" else ""),
            )
    release_backends()


def cpu_kind() -> str:
    vectors = torch.backends.cpu.get_cpu_capability() + " BF16" * has_bfloat16(torch.device("cpu"))
    return f"{torch.cpu.get_capabilities()['cpu_name']} with {vectors}"


def encoder_operations(model: Any) -> int:
    """The multiplications and additions of the encoder's linear layers, for one token."""
    layers = (module for module in model.encoder.modules() if isinstance(module, torch.nn.Linear))
    return 2 * sum(layer.weight.numel() for layer in layers)


def best_rate(config: Any, turns: int) -> float:
    """Operations a second in the fastest run of either float32 product, at the feed-forward layer's shape."""
    weight, inputs = torch.randn(config.d_ff, config.d_model), torch.randn(2560, config.d_model)
    layers: list[Linear] = [PlainLinear(weight), *([PackedLinear(weight)] if has_onednn(weight) else [])]
    seconds = min(min(timeit.repeat(partial(layer, inputs), number=1, repeat=turns + 1)) for layer in layers)
    return 2 * len(inputs) * weight.numel() / seconds


def _ours(engine: Backend, generation: Generation, prompts: Sequence[Prompt]) -> list[str]:
    return best_texts(engine.generate(prompts, generation))


def _theirs(peer: Tuned, tokens: Tokens, prompts: Sequence[Prompt]) -> list[str]:
    return [tokens.decode(ids) for ids in peer.run(tokens.encode([tokens.render(one) for one in prompts]))]
