"""Which server an API model is on, and which credentials it may be shown."""

import os
from base64 import b64encode
from collections.abc import MutableMapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from toolkit.core.errors import InputError
from toolkit.specs.api_models import ApiModel, split_url

OPENAI_URL = "https://api.openai.com/v1"
_OPENAI_KEYS = ("OPENAI_API_KEY", "OPENAI_ADMIN_KEY")
_NEUTRAL_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type"}
_NEUTRAL_HEADERS |= {"x-stainless-raw-response"}  # the client reads this one back, to hand over the raw body
# Local servers take keys such as "x" or "EMPTY". To blank those out of replies would change answers.
_SHORTEST_SECRET = 8


@dataclass(frozen=True, slots=True)
class Server:
    url: str
    """Without credentials, so that it can be shown and stored."""
    is_openai: bool
    key_variable: str | None
    authorization: str | None = field(repr=False)
    secrets: tuple[str, ...] = field(repr=False)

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

    def redact(self, text: str) -> str:
        for secret in self.secrets:
            text = text.replace(secret, "[redacted]")
        return text


def find_server(model: ApiModel) -> Server:
    try:
        parts = split_url(model.base_url or os.environ.get("OPENAI_BASE_URL", "").strip() or OPENAI_URL)
    except ValueError as error:
        raise InputError(f"OPENAI_BASE_URL: {error}.") from None
    login, _, host = parts.netloc.rpartition("@")
    url = f"{parts.scheme}://{host.lower()}{parts.path.rstrip('/')}"
    is_openai = url == OPENAI_URL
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
