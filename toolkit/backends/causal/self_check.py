"""Before the engine runs a model, it is held to the model's own attention on a few tokens."""

from typing import Any

import torch

from toolkit.backends.causal.engine import CausalRunner
from toolkit.backends.decoding import Runner
from toolkit.backends.generate import GenerateRunner
from toolkit.backends.self_check import LOG_PROBABILITY_ERROR, require_close
from toolkit.backends.tokens import Tokens

_TEXT = (
    "A baker made twelve loaves in the morning and sold seven of them before noon, so that by the time the "
    "shop had closed for lunch there were five left on the shelf beside the door."
)
_PREFIX, _CHOICE = 18, 3


def start_checked(model: Any, tokens: Tokens) -> CausalRunner:
    """Two prompts that share a prefix, each with two choices, pass through every part of the cache."""
    ids = (tokens.encode([_TEXT])[0] * _PREFIX)[: _PREFIX + 8]
    prompts = [ids[: _PREFIX + 5], ids[: _PREFIX + 1]]
    choices = [[ids[len(prompt) :][:_CHOICE], ids[2 : 2 + _CHOICE]] for prompt in prompts]

    def means(runner: Runner) -> torch.Tensor:
        runner.expect(prompts)
        with torch.inference_mode():
            return torch.tensor(runner.likelihoods(prompts, choices)) / _CHOICE

    expected = means(GenerateRunner(model, tokens))
    runner = CausalRunner(model, tokens)
    require_close(
        "likelihoods", float((means(runner) - expected).abs().max()), LOG_PROBABILITY_ERROR[model.dtype]
    )
    return runner
