"""The backend for models behind an OpenAI-compatible server."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolkit.backends.api_limits import cost, shared_budget
from toolkit.backends.api_replies import Reply, ReplyStore, Request, Usage, estimate_tokens
from toolkit.backends.api_server import find_server
from toolkit.backends.interface import Candidate, Completion
from toolkit.core.console import say
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation

if TYPE_CHECKING:
    from toolkit.backends.api_client import Client

_MOST_STOPS = 4
"""What OpenAI accepts. All of them are applied to the reply in any case."""
_TEMPLATE_CEILING = 64
"""Tokens that a server's chat template may add unseen, such as a default system message."""


class ApiBackend:
    def __init__(self, model: ApiModel, runtime: Runtime) -> None:
        self._model = model
        self._server = find_server(model)
        self._store = ReplyStore()
        self._budget = shared_budget(model, self._server.url)

    @property
    def block_size(self) -> int:
        # The pool runs dry at the end of each block, so blocks are long.
        return max(4096, 64 * self._model.concurrency)

    @property
    def batch_invariant(self) -> bool:
        return True

    def identity(self) -> dict[str, Any]:
        model = self._model
        settings = {"request": model.request, "input": model.max_input_tokens}
        given = {name: value for name, value in settings.items() if value}
        return {"server": self._server.url, "model": model.model, "endpoint": model.endpoint, **given}

    def input_limit(self, generation: Generation) -> int | None:
        return self._model.max_input_tokens

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return [estimate_tokens(self._text(prompt)) for prompt in prompts]

    def prepare(self, prompts: Sequence[Prompt], generation: Generation) -> None:
        requests = {each.key: each for prompt in prompts for each in self._requests(prompt, generation)}
        unpaid = [request.estimate for key, request in requests.items() if not self._store.get(key)]
        usage = sum(unpaid, Usage())
        price = f", up to about ${cost(usage, self._model.price):,.4f}" if self._model.price else ""
        say(
            f"Estimate for {self._name}: {len(unpaid):,} requests ({len(requests) - len(unpaid):,} more are "
            f"cached), about {usage.prompt_tokens:,} tokens in "
            f"and at most {usage.output_tokens:,} out{price}."
        )
        if cap := self._budget.cap_passed_by([usage]):
            say(f"That is over the cap, {cap}: the run may stop there, incomplete.", "yellow")
        if generation.num_beams > 1:
            say(
                f"An API has no beam search: greedy decoding replaces the {generation.num_beams} beams.",
                "yellow",
            )
        if unpaid:
            self._server.require_key()

    def load(self) -> None:
        _ = self._client

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        draws = [self._requests(prompt, generation) for prompt in prompts]
        askers = defaultdict(list)
        for position, requests in enumerate(draws):
            for request in requests:
                askers[request.key].append(position)
        replies: dict[str, Reply] = {}
        for request, reply in self._replies({each.key: each for requests in draws for each in requests}):
            replies[request.key] = reply
            for position in askers[request.key]:
                if all(each.key in replies for each in draws[position]):
                    own = [replies[each.key] for each in draws[position]]
                    candidates = [
                        Candidate(each.text, capped=each.capped).before(generation.stop) for each in own
                    ]
                    yield Completion(position, self._text(prompts[position]), candidates, _counts(own))

    def rank(self, prompts: Sequence[Prompt], choices: Sequence[Sequence[str]]) -> Iterator[Completion]:
        raise InputError(f"{self._name} gives no likelihoods to choose by. Add --set answer.choose=generate")

    @property
    def _name(self) -> str:
        return f"{self._model.model} at {self._server.url}"

    @cached_property
    def _client(self) -> "Client":
        from toolkit.backends.api_client import Client

        return Client(self._model, self._server)

    def _replies(self, requests: dict[str, Request]) -> Iterator[tuple[Request, Reply]]:
        from toolkit.backends.api_dispatch import Dispatch

        unpaid = []
        for key, request in requests.items():
            if reply := self._store.get(key):
                yield request, reply
            else:
                unpaid.append(request)
        if unpaid:
            self._server.require_key()
            yield from Dispatch(
                self._client, self._store, self._budget, concurrency=self._model.concurrency, name=self._name
            ).replies(unpaid)

    def _text(self, prompt: Prompt) -> str:
        if self._model.endpoint == "completions":
            return prompt.text()
        return "\n\n".join(f"[{turn['role']}]\n{turn['content']}" for turn in prompt.messages())

    def _requests(self, prompt: Prompt, generation: Generation) -> list[Request]:
        """One for each draw: many servers ignore `n`, and single draws can be cached and reused."""
        if generation.num_return_sequences > 1 and not generation.temperature:
            raise InputError(
                f"{self._name} has no beam search. For several outputs, set num_beams to 1 and a temperature."
            )
        text, longest = self._text(prompt), generation.max_new_tokens
        estimate = Usage(estimate_tokens(text), longest)
        ceiling = Usage(len(text.encode()) + _TEMPLATE_CEILING, longest)
        requests = []
        for draw in range(generation.num_return_sequences):
            seed = int(digest([prompt.seed, draw]), 16) % 2**31 if generation.temperature else None
            body = self._body(prompt, generation, seed)
            # The draw is keyed apart from the body, whose seed `request` may replace or leave out.
            is_sampled = body.get("temperature") != 0 or generation.temperature
            key = digest([self._server.url, body, [prompt.seed, draw] if is_sampled else None])
            requests.append(Request(key, body, estimate, ceiling))
        return requests

    def _body(self, prompt: Prompt, generation: Generation, seed: int | None) -> dict[str, Any]:
        is_chat = self._model.endpoint == "chat"
        # OpenAI's newer chat models refuse max_tokens, and many other servers know nothing else.
        length = "max_completion_tokens" if is_chat and self._server.is_openai else "max_tokens"
        body = {
            "model": self._model.model,
            **({"messages": prompt.messages()} if is_chat else {"prompt": prompt.text()}),
            length: generation.max_new_tokens,
            "temperature": generation.temperature,
            "stop": list(generation.stop[:_MOST_STOPS]) or None,
            "seed": seed,
            **self._model.request,
        }
        return {name: value for name, value in body.items() if value is not None}


def _counts(replies: Sequence[Reply]) -> dict[str, int]:
    usage = sum((reply.usage for reply in replies), Usage())
    events = {
        "empty_replies": sum(not reply.text.strip() for reply in replies),
        "replies_with_estimated_tokens": sum(reply.usage_is_estimated for reply in replies),
    }
    tokens = {"prompt_tokens": usage.prompt_tokens, "output_tokens": usage.output_tokens}
    return tokens | {name: count for name, count in events.items() if count}
