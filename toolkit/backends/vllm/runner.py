"""Decoding and scoring token ids on a vLLM server, with the meaning that they have for a local model."""

import json
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from multiprocessing.pool import ThreadPool
from typing import Any, TypeVar

import httpx2
import openai

from toolkit.backends.decoding import Decode, Hypothesis, Ids, Runner, has_stop, until_stop
from toolkit.backends.openai.client import Client
from toolkit.backends.sampling import sample_keys
from toolkit.backends.vllm.process import VllmProcess
from toolkit.core.errors import InputError
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation

Result = TypeVar("Result")

SERVED_NAME = "toolkit"
_MOST_SCORED_TOKENS = 128
"""vLLM's limit on `logprob_token_ids`."""


class VllmRunner(Runner):
    def __init__(self, process: VllmProcess, decode: Decode, ends: Ids, concurrency: int) -> None:
        self._process = process
        self._decode = decode
        self._ends = ends
        self._concurrency = concurrency
        model = ApiModel(
            kind="openai", model=SERVED_NAME, endpoint="completions", concurrency=512, timeout=86_400
        )
        self._client = Client(model, process.server, use_proxy=False)

    def batch_size(self, length: int, width: int, steps: int) -> int:
        """The server makes its own batches."""
        return sys.maxsize

    def search(
        self, inputs: Sequence[Ids], seeds: Sequence[int], generation: Generation
    ) -> Iterator[list[Hypothesis]]:
        wanted = generation.num_return_sequences
        keys = sample_keys(seeds, wanted).tolist()
        jobs = [(ids, key, generation) for ids, own in zip(inputs, keys, strict=True) for key in own]
        found = self._map(self._write, jobs)
        while hypotheses := list(islice(found, wanted)):
            yield hypotheses

    def likelihoods(self, inputs: Sequence[Ids], choices: Sequence[Sequence[Ids]]) -> Iterator[list[float]]:
        return self._map(self._score, list(zip(inputs, choices, strict=True)))

    def _map(self, function: Callable[..., Result], jobs: Sequence[tuple[Any, ...]]) -> Iterator[Result]:
        """In order, while later requests go on. Unlike an executor's, these threads never delay an exit."""
        try:
            with ThreadPool(min(self._concurrency, len(jobs))) as pool:
                yield from pool.imap(lambda job: function(*job), jobs)
        except openai.APIStatusError as error:
            cause = error.body.get("message") if isinstance(error.body, dict) else error.body
            message = f"vLLM refused a request: {self._process.server.quote(cause).rstrip('.')}"
            if isinstance(error, openai.BadRequestError):
                raise InputError(f"{message}.") from None
            raise self._process.fail(message) from None
        except (openai.APIConnectionError, httpx2.RequestError, TimeoutError):
            raise self._process.fail("vLLM broke off. What was finished is saved") from None
        except (LookupError, TypeError, ValueError) as error:
            raise self._process.fail(f"A reply lacks what vLLM 0.32 or later gives: {error!r}") from None
        except KeyboardInterrupt:
            self._process.stop()  # or it would go on with the requests in flight
            raise

    def _write(self, prompt: Ids, seed: int, generation: Generation) -> Hypothesis:
        """The server's stop strings only save work: where an output ends is decided here."""
        is_stopped, cap = partial(has_stop, self._decode, generation.stop), generation.max_new_tokens
        settings = {
            "temperature": generation.temperature,
            "top_p": generation.top_p,
            # Exactly our end tokens.
            "ignore_eos": True,
            "stop_token_ids": self._ends,
            "return_token_ids": True,
        }
        ids = self._ask(prompt, max_tokens=cap, seed=seed, stop=generation.stop, **settings)["token_ids"]
        if len(ids) < cap and not until_stop(ids, self._ends, is_stopped).ended:
            # It met a stop string that does not count, as inside the model's thinking.
            ids += self._ask(prompt + ids, max_tokens=cap - len(ids), seed=seed + 1, **settings)["token_ids"]
        hypothesis = until_stop(ids, self._ends, is_stopped)
        if len(ids) < cap and not hypothesis.ended:
            raise InputError(f"vLLM has room for only {len(prompt) + len(ids):,} tokens in a sequence.")
        return hypothesis

    def _score(self, prompt: Ids, choices: Sequence[Ids]) -> list[float]:
        """One step for each distinct beginning of a choice, each of which finds the prompt in vLLM's cache.

        With `prompt_logprobs`, vLLM would compute the whole prompt, and all its logits, for each choice.
        """
        following: dict[tuple[int, ...], list[int]] = defaultdict(list)
        for *before, token in dict.fromkeys(path for choice in choices for path in _beginnings(choice)):
            following[tuple(before)].append(token)
        scores: dict[tuple[int, ...], float] = {}
        for start, tokens in following.items():
            for first in range(0, len(tokens), _MOST_SCORED_TOKENS):
                asked = tokens[first : first + _MOST_SCORED_TOKENS]
                (found,) = self._ask(
                    [*prompt, *start],
                    max_tokens=1,
                    temperature=0,
                    logprobs=len(asked),
                    logprob_token_ids=asked,
                    return_tokens_as_token_ids=True,
                )["logprobs"]["top_logprobs"]
                scores |= {(*start, token): float(found[f"token_id:{token}"]) for token in asked}
        return [sum(scores[path] for path in _beginnings(choice)) for choice in choices]

    def _ask(self, prompt: Ids, **fields: object) -> dict[str, Any]:
        return json.loads(self._client.post({"model": SERVED_NAME, "prompt": prompt, **fields}))["choices"][0]


def _beginnings(ids: Ids) -> list[tuple[int, ...]]:
    return [tuple(ids[: last + 1]) for last in range(len(ids))]
