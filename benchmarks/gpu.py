"""The T5 engine on a GPU, beside tuned `generate`, at the real shapes. With --quick, a tiny shape anywhere.

An adapter is merged before either side runs, and leaves the shapes as they are. `generate` does all its work
first and the engine then takes over the weights, so that each has the whole card.
"""

import gc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import geometric_mean

import torch

from benchmarks import countdown
from benchmarks.frame import Figure, Settings, SkippedError, Timed, agreement, race
from benchmarks.outputs import best_hypotheses
from benchmarks.peers import tune_generate
from toolkit.backends.decoding import Ids, Runner
from toolkit.backends.devices import choose_device, choose_dtype, dtype_name, total_memory
from toolkit.backends.t5.engine import T5Runner
from toolkit.specs.generation import Generation

_XXL_MEMORY = 40e9


@dataclass(frozen=True)
class Work:
    name: str
    generation: Generation
    lengths: Sequence[int]
    """Quantiles of the outputs' natural lengths."""
    equal_length: int
    share: float = 1
    """Of the rows."""


WORKS = (
    Work("answers", Generation(max_new_tokens=16), countdown.ANSWERS, 4),
    Work("headlines", Generation(max_new_tokens=63), countdown.HEADLINES, 32),
    Work("five beams", Generation(max_new_tokens=63, num_beams=5), countdown.HEADLINES, 32, share=0.5),
)
_NATURAL, _EQUAL = "natural lengths", "equal lengths"


@dataclass(frozen=True)
class Race:
    """One work at one kind of lengths, which the peer has run."""

    generation: Generation
    inputs: list[Ids]
    right: list[Ids]
    peer: str
    theirs: Timed[list[Ids]]


def run(settings: Settings) -> Iterator[Figure]:
    device = choose_device(None)
    if settings.quick:
        yield from _compare("tiny", countdown.TINY, 8, device, None, settings.repeats)
        return
    if device.type != "cuda":
        raise SkippedError("there is no CUDA device.")
    yield from _compare("base", countdown.BASE, settings.size(2048, quick=8), device, 5, settings.repeats)
    if total_memory(device) < _XXL_MEMORY:
        raise SkippedError(f"the XXL shape needs a GPU with {_XXL_MEMORY / 1e9:.0f} GB.")
    free_memory()
    yield from _compare("XXL", countdown.XXL, settings.size(256, quick=8), device, 2.5, settings.repeats)


def _compare(
    name: str, shape: countdown.Shape, rows: int, device: torch.device, target: float | None, repeats: int
) -> Iterator[Figure]:
    dtype = choose_dtype(None, device)
    model = countdown.build_model(shape, device, dtype)
    races: dict[str, dict[str, Race]] = {_NATURAL: {}, _EQUAL: {}}
    for work in WORKS:
        count = max(1, round(rows * work.share))
        sizes = [size for size in (16, 32, 64, 128, 256, 512, 1024) if size <= max(16, count)]
        natural = countdown.draw_lengths(work.lengths, count)
        peer = tune_generate(model, countdown.draw_prompts(shape, natural)[:1024], work.generation, sizes)
        for kind, lengths in ((_NATURAL, natural), (_EQUAL, [work.equal_length] * count)):
            inputs, right = countdown.draw_prompts(shape, lengths), list(map(countdown.right_output, lengths))
            theirs = race({"generate": partial(peer.run, inputs)}, repeats)["generate"]
            races[kind][work.name] = Race(work.generation, inputs, right, f"generate, {peer.setting}", theirs)

    free_memory()
    engine = T5Runner(model, countdown.END)
    for kind, own in races.items():
        title = f"{device.type}, {name} shape, {dtype_name(dtype)}, {kind}"
        figures = []
        for work_name, each in own.items():
            figures.append(time_engine(f"{title}, {work_name}", engine, each, repeats))
            yield figures[-1]
        yield replace(_mean(f"{title}, geometric mean", figures), target=target)


def time_engine(title: str, engine: Runner, against: Race, repeats: int) -> Figure:
    decode = partial(_decode, engine, against.inputs, against.generation)
    first = race({"toolkit, first call": decode}, 1)["toolkit, first call"]
    ours = race({"toolkit": decode}, repeats)["toolkit"]
    for side, timed in (("the engine", first), ("the engine", ours), ("generate", against.theirs)):
        written = [ids[: ids.index(countdown.END)] if countdown.END in ids else ids for ids in timed.result]
        if written != against.right:
            raise RuntimeError(
                f"{title}: {side} wrote only {agreement(written, against.right)} outputs right."
            )
    note = f"the same outputs; first call {against.theirs.seconds / first.seconds:.2f}×"
    return Figure(title, against.peer, ours.seconds, against.theirs.seconds, len(against.inputs), note=note)


def _mean(title: str, figures: Sequence[Figure]) -> Figure:
    ours = geometric_mean(figure.seconds / (figure.items or 1) for figure in figures)
    speedup = geometric_mean(figure.speedup for figure in figures)
    return Figure(title, "generate, tuned", ours, ours * speedup, items=1)


def _decode(engine: Runner, inputs: Sequence[Ids], generation: Generation) -> list[Ids]:
    return [each.ids for each in best_hypotheses(engine, inputs, generation)]


def free_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()
