"""The causal engine on a GPU, beside tuned `generate`, at Llama's shapes. With --quick, a tiny one anywhere.

As in `countdown`, the random weights count down from a number in the prompt. No output repeats itself or its
prompt, so drafts save the engine no step here.
"""

import random
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

from benchmarks import countdown
from benchmarks.frame import Figure, Settings, SkippedError, race
from benchmarks.gpu import Race, free_memory, time_engine
from benchmarks.peers import tune_generate
from toolkit.backends.causal.engine import CausalRunner
from toolkit.backends.decoding import Ids
from toolkit.backends.devices import choose_device, choose_dtype, dtype_name, total_memory
from toolkit.backends.tokens import Tokens
from toolkit.specs.generation import Generation

_KEYS = ("hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads", "vocab_size")
SHAPES = {
    "tiny": dict(zip(_KEYS, (320, 64, 2, 16, 512), strict=True)),
    "1B": dict(zip(_KEYS, (2048, 8192, 16, 32, 128256), strict=True)),
    "8B": dict(zip(_KEYS, (4096, 14336, 32, 32, 128256), strict=True)),
}
_8B_MEMORY = 40e9
_LONGEST = 256
_ZERO = 2
"""The number n is the token `_ZERO` + n."""


class Work(NamedTuple):
    name: str
    prefix: int
    """The tokens of the instruction and the demonstrations, which all prompts share."""
    questions: Sequence[int]
    outputs: Sequence[int]
    """Both are quantiles of lengths."""
    cap: int


_QUESTIONS = (25, 40, 50, 62, 78, 95, 135, 190)
WORKS = (
    Work("few-shot, short answers", 300, _QUESTIONS, countdown.ANSWERS, 16),
    Work("few-shot chains of thought", 700, _QUESTIONS, (30, 55, 72, 98, 130, 170, 240, _LONGEST), _LONGEST),
    Work("zero-shot NumHG", 30, countdown.PROMPTS, countdown.ANSWERS, 16),
)


def run(settings: Settings) -> Iterator[Figure]:
    device = choose_device(None)
    if settings.quick:
        yield from compare("tiny", 4, device, settings.repeats)
        return
    if device.type != "cuda":
        raise SkippedError("there is no CUDA device.")
    yield from compare("1B", settings.size(1024, quick=4), device, settings.repeats)
    if total_memory(device) < _8B_MEMORY:
        raise SkippedError(f"the 8B shape needs a GPU with {_8B_MEMORY / 1e9:.0f} GB.")
    free_memory()
    yield from compare("8B", settings.size(256, quick=4), device, settings.repeats)


def compare(name: str, rows: int, device: torch.device, repeats: int) -> Iterator[Figure]:
    shape, dtype = SHAPES[name], choose_dtype(None, device)
    model, races = build_model(shape, device, dtype), {}
    for work in WORKS:
        inputs, right = draw_rows(work, shape, rows)
        generation = Generation(max_new_tokens=work.cap)
        # A step of `generate` takes nearly as long for few rows as for many, so long outputs want many.
        sizes = [size for size in (32, 64, 128, 256, 512, 1024) if work.cap // 2 <= size <= rows] or [rows]
        peer = tune_generate(model, inputs[:512], generation, sizes)
        theirs = race({"generate": partial(peer.run, inputs)}, repeats)["generate"]
        races[work.name] = Race(generation, inputs, right, f"generate, {peer.setting}", theirs)
    free_memory()
    engine = start_engine(model, shape)
    for work_name, each in races.items():
        title = f"{device.type}, Llama {name} shape, {dtype_name(dtype)}, {work_name}"
        yield time_engine(title, engine, each, repeats)


def start_engine(model: Any, shape: countdown.Shape) -> CausalRunner:
    model.set_attn_implementation("sdpa")
    return CausalRunner(
        model, Tokens(countdown.build_tokenizer(shape), model.config, name="llama", chat=False)
    )


def draw_rows(work: Work, shape: countdown.Shape, count: int) -> tuple[list[Ids], list[Ids]]:
    """Prompts, and their right outputs without the end token."""
    chance, words = random.Random(work.name), range(_ZERO + _LONGEST + 1, shape["vocab_size"])
    shrink = 8 if shape is SHAPES["tiny"] else 1
    prefix = chance.choices(words, k=work.prefix // shrink)
    outputs = [max(2, length // shrink) for length in countdown.draw_lengths(work.outputs, count)]
    inputs = [
        [*prefix, *chance.choices(words, k=length // shrink), _ZERO + wanted]
        for length, wanted in zip(countdown.draw_lengths(work.questions, count), outputs, strict=True)
    ]
    return inputs, [list(range(_ZERO + wanted - 1, _ZERO, -1)) for wanted in outputs]


@torch.no_grad()
def build_model(shape: countdown.Shape, device: torch.device, dtype: torch.dtype) -> Any:
    config = LlamaConfig(**shape, num_key_value_heads=8, eos_token_id=countdown.END, pad_token_id=0)
    torch.manual_seed(0)
    with device:
        model = AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    # Dimension n - 1 of the residual stream stands for the number n. No random weight writes to it.
    for name, weight in model.named_parameters():
        if name.endswith(("o_proj.weight", "down_proj.weight")):
            weight[:_LONGEST] = 0
    embedding, head = model.get_input_embeddings().weight, model.lm_head.weight
    embedding[:, :_LONGEST] = head[:, :_LONGEST] = 0
    embedding[_ZERO + 1 :][:_LONGEST, :_LONGEST].fill_diagonal_(4096)
    head[_ZERO + 1 :][: _LONGEST - 1, 1:_LONGEST].fill_diagonal_(4)
    head[countdown.END, 0] = 4
    return model
