"""From a prompt to the request that one model on one server accepts."""

import json
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal

from pydantic import BaseModel

from toolkit.backends.interface import Failure
from toolkit.backends.openai.replies import Reply, Usage, estimate_tokens, well_formed
from toolkit.core.hashing import digest
from toolkit.core.records import Prompt
from toolkit.core.thinking import answer_start
from toolkit.specs.api_models import CAP_FIELDS, ApiModel
from toolkit.specs.generation import Generation

FIRST_REASONING_TOKENS = 4096
USED_UP = "reasoning used up the cap and left no answer"
_MOST_STOPS = 4
"""What OpenAI accepts. All of them are applied to the reply in any case."""
_TEMPLATE_CEILING = 64
"""Tokens that a server's chat template may add unseen, such as a default system message."""


class Dialect(BaseModel, frozen=True):
    """The ways in which models and servers want one request written differently."""

    cap_field: Literal["max_tokens", "max_completion_tokens"]
    omitted: tuple[str, ...] = ()
    reasoning_tokens: int = 0
    """Added to the cap, which counts reasoning too."""

    def without(self, field: str) -> "Dialect | None":
        """For a server that rejects this field. None if a request cannot do without it."""
        if field == self.cap_field:
            other = "max_completion_tokens" if field == "max_tokens" else "max_tokens"
            return self.model_copy(update={"cap_field": other})
        return self._omitting(field) if field in ("stop", "temperature", "top_p", "seed") else None

    def with_more_reasoning(self, model: ApiModel) -> "Dialect | None":
        """None at the limit, or if the user's own `request` sets the cap."""
        tokens = min(max(FIRST_REASONING_TOKENS, 4 * self.reasoning_tokens), model.max_reasoning_tokens)
        if tokens <= self.reasoning_tokens or model.sets_own_cap(self.cap_field):
            return None
        # A server would also stop at a stop string inside the reasoning.
        return self._omitting("stop").model_copy(update={"reasoning_tokens": tokens})

    def _omitting(self, field: str) -> "Dialect":
        return self.model_copy(update={"omitted": tuple(sorted({*self.omitted, field}))})


@dataclass(frozen=True)
class ApiRequest:
    """For one output: many servers ignore or reject `n`, and single samples can be cached and reused."""

    model: ApiModel
    url: str
    dialect: Dialect
    generation: Generation
    prompt: Prompt
    sample: int = 0

    @cached_property
    def body(self) -> dict[str, Any]:
        generation, prompt, dialect = self.generation, self.prompt, self.dialect
        is_chat = self.model.endpoint == "chat"
        messages = [turn | {"content": well_formed(turn["content"])} for turn in prompt.messages()]
        fields = {
            "model": self.model.model,
            **({"messages": messages} if is_chat else {"prompt": well_formed(prompt.text())}),
            dialect.cap_field: generation.max_new_tokens + dialect.reasoning_tokens,
            "temperature": generation.temperature,
            "top_p": generation.top_p if generation.top_p < 1 else None,
            "chat_template_kwargs": self.model.template_arguments or None,
            "stop": list(generation.stop[:_MOST_STOPS]) or None,
            "seed": int(digest([prompt.seed, self.sample]), 16) % 2**31 if generation.temperature else None,
            **dict.fromkeys(dialect.omitted),
            **self.model.request,
        }
        return {name: value for name, value in fields.items() if value is not None}

    @cached_property
    def key(self) -> str:
        """A hash of all that decides the reply."""
        # The sample is keyed apart from the body, whose seed may be replaced or left out.
        is_sampled = self.body.get("temperature") != 0 or self.generation.temperature
        return digest([self.url, self.body, [self.prompt.seed, self.sample] if is_sampled else None])

    @cached_property
    def most_output_tokens(self) -> int | None:
        """By the fields that are sent. None if they set no limit, as with a missing cap or one of -1."""
        caps = [self.body[name] for name in CAP_FIELDS if name in self.body]
        outputs = self.body.get("best_of", 1)
        is_limited = caps and all(isinstance(number, int) and number > 0 for number in [*caps, outputs])
        return int(max(caps) * outputs) if is_limited else None

    @cached_property
    def estimate(self) -> Usage:
        """The likely size of the prompt, and the longest output."""
        return Usage(estimate_tokens(prompt_text(self.model, self.prompt)), self.most_output_tokens or 0)

    @cached_property
    def ceiling(self) -> Usage:
        """As if each byte were a token, also of added fields: a server writes `tools` into the prompt."""
        fields = [*self.model.request.values(), *self.model.template_arguments.values()]
        added = [value for value in fields if isinstance(value, str | list | dict)]
        text = well_formed(prompt_text(self.model, self.prompt)) + "".join(map(json.dumps, added))
        return Usage(len(text.encode()) + _TEMPLATE_CEILING, self.estimate.output_tokens)

    def _is_unanswered_after_reasoning(self, reply: Reply) -> bool:
        """A chat reply that reaches its cap with no text has reasoned, whether or not the server says so."""
        text = reply.text.strip()
        if (start := answer_start(text)) is None or start:
            return start in (None, len(text))
        is_hidden = reply.capped and not reply.text and self.model.endpoint == "chat"
        return not (text or reply.filtered) and (is_hidden or reply.reasoning_tokens > 0)

    def with_more_reasoning(self, reply: Reply) -> "ApiRequest | None":
        """The request to send next, if reasoning took the room of this one's answer and more can be had."""
        if self._is_unanswered_after_reasoning(reply):
            was_cut = reply.capped or "stop" in self.body
        else:
            in_text = estimate_tokens(reply.text[: answer_start(reply.text)])
            was_cut = reply.capped and max(reply.reasoning_tokens, in_text) > self.dialect.reasoning_tokens
        dialect = self.dialect.with_more_reasoning(self.model) if was_cut else None
        return replace(self, dialect=dialect) if dialect else None

    def failure_in(self, reply: Reply | Failure) -> Failure | None:
        if isinstance(reply, Failure):
            return reply
        if reply.filtered:
            return Failure("filtered", "a content filter withheld the reply, or the model declined")
        if not self._is_unanswered_after_reasoning(reply):
            return None
        if not reply.capped:
            return Failure("refused", "the model reasoned and then wrote no answer")
        is_own = self.model.sets_own_cap(self.dialect.cap_field)
        setting = "the cap in model.request" if is_own else "model.max_reasoning_tokens"
        return Failure("refused", f"{USED_UP} (raise {setting})")

    def probe(self) -> "ApiRequest":
        """The same settings and roles, with a text that no server refuses."""
        query = "Reply with OK."
        shown = ((query, "OK"),) if self.prompt.demonstrations else ()
        return replace(self, prompt=Prompt(query, self.prompt.instruction and "Be brief.", shown))


def prompt_text(model: ApiModel, prompt: Prompt) -> str:
    return prompt.text() if model.endpoint == "completions" else prompt.transcript()
