"""Before the engine runs, it is held to transformers on the same device and at the same precision."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from toolkit.backends.checkpoints import quiet_libraries
from toolkit.backends.decoding import Decode, Hypothesis, Ids, pad
from toolkit.backends.kernels import fast_kernels
from toolkit.backends.sampling import draw, sample_keys
from toolkit.backends.self_check import LOG_PROBABILITY_ERROR, require_close
from toolkit.backends.t5.engine import T5Runner
from toolkit.backends.t5.profiles import PROFILES
from toolkit.specs.generation import Generation

_TINY_WIDTH = {"vocab_size": 64, "d_model": 32, "d_kv": 16, "d_ff": 64, "num_heads": 2}
_TINY_DEPTH = {"num_layers": 1, "num_decoder_layers": 2}
_END = 1
_PROMPTS = [[(7 * length + 5 * place) % 61 + 2 for place in range(length)] for length in (19, 12, 9, 6, 3)]
# Their lengths differ, so that finished prompts are dropped.
_CHOICES = [[prompt[:length], prompt[-1:]] for prompt, length in zip(_PROMPTS, (2, 8, 1, 7, 3), strict=True)]
_SEEDS = range(len(_PROMPTS))
_GREEDY = Generation(max_new_tokens=8)
_SAMPLING = Generation(max_new_tokens=8, temperature=1.0)
_BEAMS = Generation(max_new_tokens=8, num_beams=3, num_return_sequences=3)

# Several times the rounding that a sound engine shows, at float32 and at bfloat16.
_RELATIVE_LOGIT_ERROR = {torch.float32: 0.005, torch.bfloat16: 0.15}
_OTHER_DRAWS = 0.25

_sound_kinds: set[object] = set()


def start_checked(model: Any, end_token: int | Ids | None, decode: Decode) -> T5Runner:
    """The engine for this model, if it passes both checks.

    A tiny model of the same kind goes through every way of decoding. The real one, which cannot be held
    twice, gives the logits of one short prompt before the engine takes it apart, and again after.
    """
    with torch.no_grad(), quiet_libraries():
        _check_kind(model)
        prompt, dtype = [token % model.config.vocab_size for token in _PROMPTS[-2]], model.dtype
        expected = _logits(model, [prompt], [[0]])[0, 0]
        runner = T5Runner(model, end_token, decode)
        error = (runner.first_logits(prompt) - expected).norm() / expected.norm().clamp_min(1e-6)
    require_close("the model's logits", float(error), _RELATIVE_LOGIT_ERROR[dtype])
    return runner


def _check_kind(model: Any) -> None:
    config = copy.deepcopy(model.config)
    config.update(_TINY_WIDTH | _TINY_DEPTH)
    kind = (config.to_json_string(), model.device, model.dtype, PROFILES[model.device.type])
    if kind not in _sound_kinds:
        _check_decoding(_tiny_model(model, config))
        _sound_kinds.add(kind)


def _tiny_model(model: Any, config: Any) -> Any:
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        tiny = type(model)(config)
    generator = torch.Generator().manual_seed(0)
    tiny.lm_head.weight = torch.nn.Parameter(tiny.lm_head.weight.clone())
    for name, weight in tiny.named_parameters():
        is_table = weight is tiny.shared.weight or "relative_attention_bias" in name
        weight.normal_(float(weight.ndim == 1), 1 if is_table else 0.15, generator=generator)
    if config.model_type == "t5" and config.scale_decoder_outputs:
        tiny.lm_head.weight *= config.d_model**0.5
    tiny.lm_head.weight *= 2
    tiny.generation_config.decoder_start_token_id, tiny.generation_config.eos_token_id = 0, _END
    return tiny.to(model.device, model.dtype).eval()


def _check_decoding(model: Any) -> None:
    """Rounding can flip a close choice of token. So transformers does not decode: it scores the outputs."""
    # Sizes so small that even this work has several chunks, both forms of memory, drops and several graphs.
    profile = replace(
        PROFILES[model.device.type],
        encoder_tokens=48,
        folded_queries=0,
        fewest_prompts=1,
        first_visible_steps=4,
    )
    runner = T5Runner(copy.deepcopy(model), _END, profile=profile)
    tolerance = LOG_PROBABILITY_ERROR[model.dtype]

    outputs = [_written(own) for [own] in runner.search(_PROMPTS, _SEEDS, _GREEDY)]
    table, chosen, real = _scored(model, _PROMPTS, outputs)
    require_close("greedy tokens", float((table.amax(-1) - chosen)[real].max()), tolerance)

    outputs = [_written(own) for [own] in runner.search(_PROMPTS, _SEEDS, _SAMPLING)]
    table, _, real = _scored(model, _PROMPTS, outputs)
    keys = sample_keys(_SEEDS, 1).expand(real.shape)
    drawn = draw(table, keys, torch.arange(real.shape[1])[:, None], _SAMPLING.temperature)
    require_close(
        "samples", float((drawn != pad(outputs, 0, drawn.device)[0])[real].float().mean()), _OTHER_DRAWS
    )

    beams = runner.search(_PROMPTS, _SEEDS, _BEAMS)
    scores = [[beam.score or 0 for beam in own] for own in beams]
    require_close("beams", _error(model, [list(map(_written, own)) for own in beams], scores), tolerance)

    sums = runner.likelihoods(_PROMPTS, _CHOICES)
    means = [
        [total / len(ids) for total, ids in zip(*own, strict=True)]
        for own in zip(sums, _CHOICES, strict=True)
    ]
    require_close("likelihoods", _error(model, _CHOICES, means), tolerance)


def _written(hypothesis: Hypothesis) -> Ids:
    return hypothesis.ids + [_END] * hypothesis.ended


def _error(model: Any, outputs: Sequence[Sequence[Ids]], means: Sequence[Sequence[float]]) -> float:
    """The largest error in the mean log-probabilities of each prompt's outputs."""
    prompts = [prompt for prompt, own in zip(_PROMPTS, outputs, strict=True) for _ in own]
    _, chosen, real = _scored(model, prompts, [ids for own in outputs for ids in own])
    return float(((chosen * real).sum(1) / real.sum(1) - torch.tensor(means).flatten()).abs().max())


def _scored(model: Any, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> tuple[Tensor, Tensor, Tensor]:
    """The log-probabilities of all tokens at each step, those of the outputs' tokens, and the real steps."""
    table = _logits(model, prompts, outputs).log_softmax(-1)
    tokens, real = pad(outputs, 0, table.device)
    return table, table.gather(-1, tokens[..., None])[..., 0], real


def _logits(model: Any, prompts: Sequence[Ids], outputs: Sequence[Ids]) -> Tensor:
    ids, mask = pad(prompts, 0, model.device)
    start = model.generation_config.decoder_start_token_id
    previous, _ = pad([[start, *own[:-1]] for own in outputs], 0, model.device)
    with fast_kernels(model.device, model.dtype):
        result = model(input_ids=ids, attention_mask=mask.long(), decoder_input_ids=previous, use_cache=False)
    return result.logits.float().cpu()
