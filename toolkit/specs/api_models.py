"""Models behind an OpenAI-compatible server."""

from typing import Literal

from toolkit.specs.text_models import TextModel


class ApiModel(TextModel):
    kind: Literal["openai"]
    model: str
    """The name that the server knows."""
    base_url: str | None = None
