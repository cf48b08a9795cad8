"""Which server an API model is on, and which credentials it may be shown."""

import os
import re
from base64 import b64encode
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from itertools import groupby
from urllib.parse import unquote

from toolkit.core.errors import InputError
from toolkit.specs.api_models import ApiModel, split_url

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_REGION = re.compile(r"https://[a-z]+\.api\.openai\.com/v1")
_AZURE = re.compile(
    r"https://[\w.-]+\.(?:openai|cognitiveservices|services\.ai)\.azure\.(?:com|us|cn)(?:/.*)?"
)
_OPENAI_KEYS = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY")
_NEUTRAL_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type"}
_NEUTRAL_HEADERS |= {"x-stainless-raw-response"}  # the client reads this one back, to hand over the raw body
# Local servers take keys such as "x" or "EMPTY". To blank those out of replies would change answers.
_SHORTEST_SECRET = 8
_SHORTEST_PART_IN_ERRORS = 6
_SHORTEST_PART_IN_REPLIES = 20
"""Longer, since a key such as "no-key-required" has words that an answer may have too."""
_LONGEST_QUOTE = 300


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    """Without credentials, so that it can be shown and stored."""
    is_openai: bool
    key_variable: str | None
    authorization: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

    @property
    def wants_max_completion_tokens(self) -> bool:
        """These hosts' current models reject max_tokens. Many other servers know nothing else."""
        return self.is_openai or bool(_AZURE.fullmatch(self.url))

    def require_key(self) -> None:
        if self.key_variable and not self.authorization:
            raise InputError(f"{self.url} needs a key: set the environment variable {self.key_variable}.")

    def sign(self, headers: MutableMapping[str, str]) -> None:
        """Give a request this server's credentials, and no others.

        The client adds OpenAI's organisation, project and custom headers from the environment, whatever
        the address. Only a list of what may stay is safe against those that it will add in future.
        """
        if not self.is_openai:
            for name in [name for name in headers if name.lower() not in _NEUTRAL_HEADERS]:
                del headers[name]
            headers["User-Agent"] = "reasoning-toolkit"
        if self.authorization:
            headers["Authorization"] = self.authorization

    def redact(self, text: str, shortest: int = _SHORTEST_PART_IN_REPLIES) -> str:
        """Without any secret, or any part of one that has `shortest` characters."""
        hidden: set[int] = set()
        for secret in self.secrets:
            size = min(shortest, len(secret))
            for start in range(len(text) - size + 1):
                if text[start : start + size] in secret:
                    hidden.update(range(start, start + size))
        if not hidden:
            return text
        spans = groupby(range(len(text)), hidden.__contains__)
        return "".join("[redacted]" if hide else "".join(text[at] for at in span) for hide, span in spans)

    def quote(self, detail: object) -> str:
        """A server's words, without secrets or anything that a terminal would obey."""
        text = "".join(filter(str.isprintable, " ".join(str(detail).split())[:_LONGEST_QUOTE]))
        return self.redact(text, _SHORTEST_PART_IN_ERRORS)


def find_server(model: ApiModel) -> Server:
    try:
        parts = split_url(model.base_url or os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL)
    except ValueError as error:
        raise InputError(f"OPENAI_BASE_URL: {error}.") from None
    login, _, host = parts.netloc.rpartition("@")
    url = f"{parts.scheme}://{host.lower()}{parts.path.rstrip('/')}"
    is_openai = url == OPENAI_URL or bool(_OPENAI_REGION.fullmatch(url))
    variable = model.api_key_env or (_OPENAI_KEYS[0] if is_openai else None)
    if variable in _OPENAI_KEYS and not is_openai:
        raise InputError(
            f"{model.name}: {variable} is sent to OpenAI alone, never to {url}. "
            "Put that server's key in another variable, and name it in api_key_env."
        )
    key = os.environ.get(variable, "").strip() if variable else ""
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} has a line break or another character that a key cannot have.")
    user, _, password = map(unquote, login.partition(":"))
    basic = b64encode(f"{user}:{password}".encode()).decode() if login else ""
    authorization = f"Bearer {key}" if key else f"Basic {basic}" if basic else None
    secrets = [key, basic, login and f"{user}:{password}", password or user]
    long_enough = tuple(secret for secret in secrets if len(secret) >= _SHORTEST_SECRET)
    return Server(url, is_openai, variable, authorization, long_enough)
