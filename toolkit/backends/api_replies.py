"""Requests to an API model, its replies, and the store that keeps each reply once it is paid for."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from toolkit.core.places import home_dir


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int = 0
    output_tokens: int = 0

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.prompt_tokens + other.prompt_tokens, self.output_tokens + other.output_tokens)


@dataclass(frozen=True, slots=True)
class Request:
    key: str
    """A hash of all that decides the reply."""
    body: dict[str, Any]
    estimate: Usage
    """The likely size of the prompt, and the longest output."""
    ceiling: Usage
    """As if each byte of the prompt were a token."""


class Reply(BaseModel):
    format_version: Literal[1] = 1
    text: str
    capped: bool
    usage: Usage
    usage_is_estimated: bool
    served_by: str | None
    """The model's name as the server gave it, which may be a dated snapshot."""


def estimate_tokens(text: str) -> int:
    """A server's tokenizer is unknown. Most take four ASCII characters, or one other, to a token."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length


class ReplyStore:
    """One file for each reply, so that threads and processes need no lock."""

    def __init__(self) -> None:
        self._folder = home_dir("replies")

    def get(self, key: str) -> Reply | None:
        try:
            return Reply.model_validate_json(self._path(key).read_bytes())
        except (FileNotFoundError, ValidationError):
            return None

    def put(self, key: str, reply: Reply) -> None:
        # No fsync: it would hold a request's slot for milliseconds, and a torn file only reads as missing.
        (path := self._path(key)).parent.mkdir(exist_ok=True)
        path.write_text(reply.model_dump_json(), encoding="utf-8")

    def _path(self, key: str) -> Path:
        return self._folder / key[:2] / f"{key}.json"
