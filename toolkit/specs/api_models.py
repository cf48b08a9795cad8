"""Models behind an OpenAI-compatible server."""

import re
from typing import Literal, Self
from urllib.parse import SplitResult, urlsplit

from pydantic import (
    Field,
    JsonValue,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    field_validator,
    model_validator,
)

from toolkit.specs.base import Strict
from toolkit.specs.model import TextModel

_OWN_FIELDS = {"model", "messages", "prompt", "n", "stream"}
CAP_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict")
"""The fields by which one server or another limits a reply's length."""
SHUTDOWN_DATES = {
    "gpt-3.5-turbo": "2026-10-23",
    "gpt-3.5-turbo-instruct": "before 2026-10-23",
    "gpt-4.1": "2027-01-14",
    "gpt-4o": "2027-01-14",
    "gpt-4o-mini": "2027-01-14",
}
"""Of the names that were registered once."""


class Price(Strict):
    """Dollars for a million tokens."""

    input: NonNegativeFloat
    output: NonNegativeFloat


class ApiModel(TextModel):
    kind: Literal["openai"]
    model: str = Field(min_length=1)
    """The name that the server knows."""
    base_url: str | None = None
    """By default the variable OPENAI_BASE_URL, or else OpenAI's own address."""
    api_key_env: str | None = None
    """The environment variable with the key. By default OPENAI_API_KEY for OpenAI, and none elsewhere."""
    endpoint: Literal["chat", "completions"] = "chat"
    request: dict[str, JsonValue] = Field(default_factory=dict)
    """More fields for each request, such as reasoning_effort. A null leaves that field out."""
    reasoning: bool = False
    """The model is known to reason, which otherwise its first replies show."""
    max_reasoning_tokens: int = Field(default=16_384, ge=0, le=1_000_000)
    """The most that is added to a request's cap for reasoning."""
    concurrency: int = Field(default=16, ge=1, le=512)
    """The most requests in flight."""
    requests_per_minute: PositiveFloat | None = None
    tokens_per_minute: PositiveFloat | None = None
    timeout: float = Field(default=120, gt=0, le=86_400)
    """Seconds to wait for one reply."""
    retries: int = Field(default=5, ge=0, le=100)
    price: Price | None = None
    max_cost: PositiveFloat | None = None
    """The most dollars that one command may spend."""
    max_total_tokens: PositiveInt | None = None
    """The most tokens, read and written, that one command may pay for."""

    backend_factory = "toolkit.backends.openai.backend:ApiBackend"
    calls_api = True

    @property
    def has_spending_cap(self) -> bool:
        return bool(self.max_cost or self.max_total_tokens)

    def sets_own_cap(self, usual_field: str) -> bool:
        """Whether `request` replaces, removes or adds to the field that limits a reply's length."""
        return usual_field in self.request or any(self.request.get(name) is not None for name in CAP_FIELDS)

    # These messages never repeat the value, which may be a secret.

    @field_validator("base_url")
    @classmethod
    def _is_public_url(cls, url: str | None) -> str | None:
        if url is not None and "@" in split_url(url).netloc:
            raise ValueError(
                "a spec is saved with each run, so its URL cannot hold credentials: use api_key_env"
            )
        return url

    @field_validator("api_key_env")
    @classmethod
    def _is_variable_name(cls, name: str | None) -> str | None:
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*", name):
            raise ValueError("give the name of an environment variable, in capitals, and not the key itself")
        return name

    @field_validator("request")
    @classmethod
    def _adds_only(cls, request: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := _OWN_FIELDS & request.keys():
            raise ValueError(f"the toolkit sets {', '.join(sorted(taken))} itself")
        return request

    @model_validator(mode="after")
    def _cost_is_known(self) -> Self:
        if self.max_cost and not self.price:
            raise ValueError("max_cost needs price.input and price.output; or set max_total_tokens")
        return self


def shutdown_advice(name: str) -> str | None:
    if name not in SHUTDOWN_DATES:
        return None
    return (
        f"It was removed for its shutdown by OpenAI ({SHUTDOWN_DATES[name]}). Use gpt-6-luna, "
        f"or openai:{name} on a server that still has it."
    )


def split_url(url: str) -> SplitResult:
    try:
        parts = urlsplit(url)
        is_valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_valid = False
    if not is_valid or parts.query or parts.fragment or " " in url or not url.isprintable():
        raise ValueError(
            "expected an http or https address without a query, such as http://127.0.0.1:8000/v1"
        )
    return parts
