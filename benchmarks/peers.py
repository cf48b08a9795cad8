"""Other ways to run a model, each set up to do the engine's work as fast as it can."""

import math
import time
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

import torch

from toolkit.backends.checkpoints import quiet_libraries, resolve_commit, weights_identity
from toolkit.backends.decoding import Ids, pad
from toolkit.backends.devices import is_out_of_memory
from toolkit.backends.kernels import fast_kernels
from toolkit.core.console import say
from toolkit.core.hashing import digest
from toolkit.core.places import cache_dir
from toolkit.specs.generation import Generation
from toolkit.specs.local_models import TransformersModel


class Tuned(NamedTuple):
    run: Callable[[Sequence[Ids]], list[Ids]]
    setting: str


def tune_generate(model: Any, trial: Sequence[Ids], generation: Generation, sizes: Sequence[int]) -> Tuned:
    """`generate` on length-sorted batches, at its best batch size and then its best attention kernel."""
    causal = not model.config.is_encoder_decoder

    def run(inputs: Sequence[Ids], size: int, kernel: str) -> list[Ids]:
        for module in model.modules():  # the encoder and the decoder have configurations of their own
            if hasattr(module, "set_attn_implementation"):
                module.set_attn_implementation(kernel)
        order = sorted(range(len(inputs)), key=lambda row: -len(inputs[row]))
        written: dict[int, Ids] = {}
        for start in range(0, len(order), size):
            rows = order[start : start + size]
            ids, mask = pad([inputs[row] for row in rows], 0, model.device, left=causal)
            with torch.inference_mode(), quiet_libraries(), fast_kernels(model.device, model.dtype):
                output = model.generate(
                    input_ids=ids,
                    attention_mask=mask.long(),
                    max_new_tokens=generation.max_new_tokens,
                    num_beams=generation.num_beams,
                )
            written.update(zip(rows, output[:, ids.shape[1] if causal else 1 :].tolist(), strict=True))
        return [written[row] for row in range(len(inputs))]

    return _tune("generate", run, trial, sizes, ["sdpa", "eager"])


def open_ctranslate2(spec: TransformersModel, precision: str) -> dict[str, Any]:
    """A translator for each way to use the cores."""
    import ctranslate2

    folder = cache_dir("ctranslate2") / digest(weights_identity(spec.weights, spec.revision))
    if not folder.is_dir():
        commit = resolve_commit(spec.weights, spec.revision)
        converting = folder.with_suffix(".partial")
        with quiet_libraries():
            converter = ctranslate2.converters.TransformersConverter(spec.weights, revision=commit)
            converter.convert(str(converting), force=True)
        converting.rename(folder)
    translator = partial(ctranslate2.Translator, str(folder), compute_type=precision)
    threads = torch.get_num_threads()
    return {
        "a batch on each core": translator(inter_threads=threads, intra_threads=1),
        "all cores on one batch": translator(inter_threads=1, intra_threads=threads),
    }


def tune_ctranslate2(
    translators: Mapping[str, Any],
    tokenizer: Any,
    trial: Sequence[Ids],
    generation: Generation,
    sizes: Sequence[int],
) -> Tuned:
    def run(inputs: Sequence[Ids], size: int, layout: str) -> list[Ids]:
        # Left to itself it would use two beams, cut long inputs and forbid an empty output.
        results = translators[layout].translate_batch(
            [tokenizer.convert_ids_to_tokens(ids) for ids in inputs],
            max_batch_size=size,
            beam_size=generation.num_beams,
            max_input_length=0,
            min_decoding_length=0,
            max_decoding_length=generation.max_new_tokens,
        )
        return [tokenizer.convert_tokens_to_ids(result.hypotheses[0]) for result in results]

    return _tune("CTranslate2", run, trial, sizes, list(translators))


def _tune(
    name: str,
    run: Callable[[Sequence[Ids], int, str], list[Ids]],
    trial: Sequence[Ids],
    sizes: Sequence[int],
    modes: Sequence[str],
) -> Tuned:
    """Tries ever larger batches in the first mode until they stop paying, then the other modes."""

    @cache
    def seconds(size: int, mode: str) -> float:
        start = time.perf_counter()
        try:
            run(trial, size, mode)
        except RuntimeError as error:
            if not is_out_of_memory(error):
                raise
            return math.inf
        elapsed = time.perf_counter() - start
        say(f"  tuning {name}, batches of {size}, {mode}: {elapsed:.2f} s", "dim")
        return elapsed

    for mode in modes:
        run(trial[:1], 1, mode)
    best = sizes[0]
    for size in sizes[1:]:
        if seconds(size, modes[0]) >= seconds(best, modes[0]):
            break
        best = size
    mode = min(modes, key=partial(seconds, best))
    return Tuned(lambda inputs: run(inputs, best, mode), f"batches of {best}, {mode}")
