"""The backend for models behind an OpenAI-compatible server."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

from toolkit.backends.interface import Backend, Candidate, Completion, Failure, Traits
from toolkit.backends.openai.cache import Cache
from toolkit.backends.openai.errors import FatalError, UnsupportedFieldError
from toolkit.backends.openai.limits import cost, shared_budget
from toolkit.backends.openai.replies import Reply, Usage, estimate_tokens
from toolkit.backends.openai.requests import USED_UP, ApiRequest, Dialect, prompt_text
from toolkit.backends.openai.server import OPENAI_URL, find_server
from toolkit.core.console import say
from toolkit.core.errors import InputError, ToolkitError
from toolkit.core.hashing import digest
from toolkit.core.records import Prompt, Runtime
from toolkit.specs.api_models import ApiModel
from toolkit.specs.generation import Generation

if TYPE_CHECKING:
    from toolkit.backends.openai.client import Client

_MOST_EMPTY_AT_FIRST = 16
"""If reasoning leaves so many replies empty before any has an answer, the rest are not worth paying for."""


class ApiBackend(Backend):
    def __init__(self, model: ApiModel, runtime: Runtime) -> None:
        self._model = model
        self._server = find_server(model)
        self._cache = Cache()
        self._plain = self._dialect_for(self._server.url == OPENAI_URL)
        self._expected = self._dialect_for(self._server.wants_max_completion_tokens or model.reasoning)
        if model.reasoning:
            self._expected = self._expected.without("stop") or self._expected
            self._expected = self._expected.with_more_reasoning(model) or self._expected
        self._dialect = self._expected
        self._estimated_for: Dialect | None = None
        # Failures met during negotiation are kept, so that the run does not send those requests again.
        self._failures: dict[str, Failure] = {}
        self._fatal: FatalError | None = None

    @property
    def block_size(self) -> int:
        # Fewer requests are in flight at the end of each block, so blocks are long.
        return max(4096, 64 * self._model.concurrency)

    def identity(self) -> dict[str, Any]:
        model = self._model
        dialect = self._dialect != self._plain and self._dialect.model_dump(mode="json")
        settings = {"request": model.request, "input": model.max_input_tokens, "dialect": dialect}
        settings["template_arguments"] = model.template_arguments
        given = {name: value for name, value in settings.items() if value}
        return {"server": self._server.url, "model": model.model, "endpoint": model.endpoint, **given}

    def traits(self) -> Traits:
        """Room to think is added to each request that turns out to need it."""
        return Traits("chat" if self._model.endpoint == "chat" else "base")

    def input_limit(self, generation: Generation) -> int | None:
        return self._model.max_input_tokens

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        return [estimate_tokens(prompt_text(self._model, prompt)) for prompt in prompts]

    def negotiate(self, prompts: Sequence[Prompt], generation: Generation, at_once: int) -> None:
        """Send the first prompts until one is answered, and change the dialect as the server demands."""
        if known := self._cache.get(self._dialect_key(generation), Dialect):
            self._dialect = known
            return
        self.prepare(prompts, generation)
        tried: set[Dialect] = set()
        for start in range(0, len(prompts), at_once):
            if self._adapt_to(prompts[start : start + at_once], generation, tried):
                self._cache.put(self._dialect_key(generation), self._dialect)
                return
            exhausted = [failure for failure in self._failures.values() if failure.cause.startswith(USED_UP)]
            if len(exhausted) >= _MOST_EMPTY_AT_FIRST:
                raise ToolkitError(f"{self._name}: in each of the first requests, {exhausted[0].cause}.")

    def prepare(self, prompts: Sequence[Prompt], generation: Generation) -> None:
        if self._estimated_for == self._dialect:
            return
        requests = {each.key: each for prompt in prompts for each in self._requests(prompt, generation)}
        unpaid = [request for key, request in requests.items() if not self._cache.get(key, Reply)]
        usage = sum((request.estimate for request in unpaid), Usage())
        price = f", up to about ${cost(usage, self._model.price):,.4f}" if self._model.price else ""
        is_limited = all(request.most_output_tokens for request in unpaid)
        output = f"at most {usage.output_tokens:,} out{price}" if is_limited else "any number out"
        say(
            f"Estimate for {self._name}: {len(unpaid):,} requests ({len(requests) - len(unpaid):,} more are "
            f"cached), about {usage.prompt_tokens:,} tokens in and {output}."
        )
        if cap := shared_budget(self._model, self._server.url).cap_passed_by(usage):
            say(f"That is over the cap, {cap}: the run may stop there, incomplete.", "yellow")
        if generation.num_beams > 1:
            say(f"An API has no beam search: one output replaces the {generation.num_beams} beams.", "yellow")
        if unpaid:
            self._server.require_key()
        self._estimated_for = self._dialect

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]:
        samples = [self._requests(prompt, generation) for prompt in prompts]
        positions = defaultdict(list)
        for position, requests in enumerate(samples):
            for request in requests:
                positions[request.key].append(position)
        done: dict[str, tuple[Candidate, Counter[str]]] = {}
        try:
            for key, candidate, counts in self._candidates(each for own in samples for each in own):
                done[key] = candidate, counts
                for position in positions[key]:
                    if all(each.key in done for each in samples[position]):
                        own = [done[each.key] for each in samples[position]]
                        candidates = [candidate.before(generation.stop) for candidate, _ in own]
                        total = sum((counts for _, counts in own), Counter[str]())
                        text = prompt_text(self._model, prompts[position])
                        yield Completion(position, text, candidates, dict(total))
        except FatalError as error:
            if isinstance(error, UnsupportedFieldError) and (dialect := self._without(error.field)):
                self._cache.put(self._dialect_key(generation), dialect)
                advice = f"The same command now begins a different run, which leaves {error.field} out."
                raise ToolkitError(f"{self._name}: {error}\n{advice}") from None
            raise self._explain(error) from None

    def rank(self, prompts: Sequence[Prompt], choices: Sequence[Sequence[str]]) -> Iterator[Completion]:
        raise InputError(f"{self._name} gives no likelihoods to choose by. Add --set answer.choose=generate")

    @property
    def _name(self) -> str:
        return f"{self._model.model} at {self._server.url}"

    @cached_property
    def _client(self) -> "Client":
        """It waits for the first request: a run whose replies are all cached needs none."""
        from toolkit.backends.openai.client import Client

        self._server.require_key()
        return Client(self._model, self._server)

    def _dialect_for(self, is_current: bool) -> Dialect:
        is_chat = self._model.endpoint == "chat"
        return Dialect(cap_field="max_completion_tokens" if is_chat and is_current else "max_tokens")

    def _dialect_key(self, generation: Generation) -> str:
        """A dialect is cached, so that a run keeps its identity when it is taken up again."""
        request = ApiRequest(self._model, self._server.url, self._expected, generation, Prompt(""))
        roomier = self._plain.with_more_reasoning(self._model)
        return digest(["dialect", request.key, roomier and roomier.reasoning_tokens])

    def _without(self, field: str) -> Dialect | None:
        """What the user put in `request` is never dropped."""
        return None if field in self._model.request else self._dialect.without(field)

    def _adapt_to(self, prompts: Sequence[Prompt], generation: Generation, tried: set[Dialect]) -> bool:
        """Send these prompts, again in each dialect that the outcomes call for. Whether any was answered."""
        is_answered, dialect = False, self._dialect
        tried.add(dialect)
        try:
            for request, outcome in self._outcomes(self._requests(each, generation)[0] for each in prompts):
                again = request.with_more_reasoning(outcome) if isinstance(outcome, Reply) else None
                if not again and (failure := request.failure_in(outcome)):
                    self._failures[request.key] = failure
                    continue
                is_answered = True
                if again and not dialect.reasoning_tokens:
                    dialect = again.dialect
                    say(f"{self._name} reasons: its cap gets {dialect.reasoning_tokens:,} tokens more.")
        except FatalError as error:
            other = self._without(error.field) if isinstance(error, UnsupportedFieldError) else None
            if other and other not in tried:
                say(f"{self._name}: {error}\nThe requests are changed to suit it.")
                dialect = other
            elif is_answered:
                self._fatal = error
            else:
                raise self._explain(error) from None
        if dialect == self._dialect:
            return is_answered
        self._dialect = dialect
        return self._adapt_to(prompts, generation, tried)

    def _explain(self, error: FatalError) -> ToolkitError:
        advice = "The replies so far are kept. Once that is mended, the same command asks for the rest."
        if isinstance(error, UnsupportedFieldError):
            advice = f"To leave it out, add --set model.request.{error.field}=null"
        elif room := self._dialect.reasoning_tokens:
            advice += f" Each may reason for {room:,} tokens, which model.max_reasoning_tokens can lower."
        return ToolkitError(f"{self._name}: {error}\n{advice}")

    def _requests(self, prompt: Prompt, generation: Generation) -> list[ApiRequest]:
        if generation.num_return_sequences > 1 and not generation.temperature:
            raise InputError(
                f"{self._name} has no beam search. For several outputs, set num_beams to 1 and a temperature."
            )
        requests = [
            ApiRequest(self._model, self._server.url, self._dialect, generation, prompt, sample)
            for sample in range(generation.num_return_sequences)
        ]
        if self._model.has_spending_cap and not requests[0].most_output_tokens:
            raise InputError(
                f"{self._model.name}: `request` leaves a reply's length unlimited, so no spending cap can "
                "hold. Set request.max_completion_tokens or request.max_tokens to a positive whole number."
            )
        return requests

    def _outcomes(self, requests: Iterable[ApiRequest]) -> Iterator[tuple[ApiRequest, Reply | Failure]]:
        unpaid = []
        for key, request in {request.key: request for request in requests}.items():
            if outcome := self._cache.get(key, Reply) or self._failures.pop(key, None):
                yield request, outcome
            else:
                unpaid.append(request)
        if unpaid:
            from toolkit.backends.openai.scheduler import Scheduler

            if self._fatal:
                raise self._fatal
            yield from Scheduler(self._client, self._cache, unpaid).run()

    def _candidates(self, requests: Iterable[ApiRequest]) -> Iterator[tuple[str, Candidate, Counter[str]]]:
        """By each request's key. One that reasoning cut short is sent again with a higher cap."""
        pending = {request.key: (request, request.key, Counter[str]()) for request in requests}
        while pending:
            sent, pending = pending, {}
            for request, outcome in self._outcomes(each for each, _, _ in sent.values()):
                _, first_key, counts = sent[request.key]
                if isinstance(outcome, Failure):
                    yield first_key, Candidate("", failure=outcome), counts
                    continue
                counts.update(
                    prompt_tokens=outcome.usage.prompt_tokens,
                    output_tokens=outcome.usage.output_tokens,
                    reasoning_tokens=outcome.reasoning_tokens,
                    replies_with_estimated_tokens=int(outcome.usage_is_estimated),
                )
                if again := request.with_more_reasoning(outcome):
                    counts["raised_caps"] += 1
                    pending[again.key] = again, first_key, counts
                    continue
                failure = request.failure_in(outcome)
                counts["empty_replies"] += not (failure or outcome.text.strip())
                answer = Candidate(outcome.text, capped=outcome.capped)
                yield first_key, Candidate("", failure=failure) if failure else answer, counts
