"""What a server's reply says, and what it cost."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import AliasPath, BaseModel, Field, NonNegativeInt

_REASONING_TOKENS = AliasPath("completion_tokens_details", "reasoning_tokens")


@dataclass(frozen=True, slots=True)
class Usage:
    prompt_tokens: int = 0
    output_tokens: int = 0

    @property
    def total(self) -> int:
        return self.prompt_tokens + self.output_tokens

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(self.prompt_tokens + other.prompt_tokens, self.output_tokens + other.output_tokens)


class Reply(BaseModel):
    format_version: Literal[1] = 1
    text: str
    capped: bool
    usage: Usage
    usage_is_estimated: bool
    served_by: str | None
    """The model's name as the server gave it, which may be a dated snapshot."""
    reasoning_tokens: int = 0
    """The part of the output that came before the text."""
    filtered: bool = False
    """Whether a content filter withheld it, or the model declined."""


class _Part(BaseModel):
    type: str = "text"
    text: str | None = None
    thinking: Any = None


class _Message(BaseModel):
    content: str | list[str | _Part] | None = None
    refusal: str | None = None
    reasoning: Any = None
    reasoning_content: Any = None


class _Choice(BaseModel):
    message: _Message | None = None
    text: str | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    total_tokens: NonNegativeInt | None = None
    reasoning_tokens: NonNegativeInt | None = Field(None, validation_alias=_REASONING_TOKENS)


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: _Usage | None = None
    model: str | None = None


def read_reply(document: object, estimated_prompt_tokens: int) -> tuple[Reply, str | None]:
    """The reply and, if the server did not finish it, why not. A ValueError if it is no completion."""
    body = _Body.model_validate_json(well_formed(json.dumps(document, ensure_ascii=False)))
    choice, counted = body.choices[0], body.usage or _Usage()
    message, ending = choice.message or _Message(content=choice.text), choice.finish_reason
    content = [message.content] if isinstance(message.content, str) else message.content or []
    parts = [_Part(text=part) if isinstance(part, str) else part for part in content]
    texts = [part.text or "" for part in parts if part.type in ("text", "output_text")]
    thoughts = [part.thinking or part.text for part in parts if part.type in ("thinking", "reasoning")]
    thoughts.append(message.reasoning_content or message.reasoning)
    declined = message.refusal or any(part.type == "refusal" for part in parts)
    filtered = bool(declined) or ending in ("content_filter", "refusal")

    text = "".join(texts)
    reasoning = counted.reasoning_tokens or sum(estimate_tokens(str(each)) for each in thoughts if each)
    read, written = counted.prompt_tokens, counted.completion_tokens
    if read is not None and written is not None:  # Some servers count reasoning in the total alone.
        written = max(written, (counted.total_tokens or 0) - read)
    reply = Reply(
        text="" if filtered else text,
        capped=ending == "length",
        usage=Usage(
            estimated_prompt_tokens if read is None else read,
            reasoning + estimate_tokens(text) if written is None else written,
        ),
        usage_is_estimated=read is None or written is None,
        served_by=body.model,
        reasoning_tokens=reasoning,
        filtered=filtered,
    )
    if ending in ("error", "abort", "aborted", "cancelled"):
        return reply, f"the server broke off its reply ({ending})"
    # A model may write nothing, but then the server must say that it ended.
    is_whole = text or filtered or reply.capped or (ending and (texts or reasoning))
    return reply, None if is_whole else "the reply has no text"


def well_formed(text: str) -> str:
    """With U+FFFD for each lone surrogate, which UTF-8 cannot hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def estimate_tokens(text: str) -> int:
    """A server's tokenizer is unknown. Most take four ASCII characters, or one other, to a token."""
    ascii_length = len(text.encode("ascii", "ignore"))
    return (ascii_length + 3) // 4 + len(text) - ascii_length
