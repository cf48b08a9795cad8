"""A sentence encoder, for retrievers and for similar demonstrations."""

from typing import Any, Literal, Self

from pydantic import model_validator

from toolkit.specs.base import Reference, Strict


class Encoder(Strict):
    """A network that turns a text into a vector. A bare string names a sentence-transformers model."""

    weights: Reference
    """A hub id or a folder."""
    revision: str | None = None
    pooling: Literal["mean", "first", "pooler"] | None = None
    """How a transformers model's states become one vector. A sentence-transformers model brings its own."""
    tokenizer: Reference | None = None
    """Where the tokenizer is, if not with the weights."""
    prefix: str = ""
    """Stands before each text, as E5's `query: ` does."""

    @model_validator(mode="before")
    @classmethod
    def _from_weights(cls, value: Any) -> Any:
        return {"weights": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _tokenizer_is_used(self) -> Self:
        if self.tokenizer and not self.pooling:
            raise ValueError("a separate tokenizer needs pooling: mean, first or pooler")
        return self
