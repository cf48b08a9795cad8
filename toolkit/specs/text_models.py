"""Models that take text and give text, on this machine."""

from typing import Any, Literal, Self

from pydantic import Field, PositiveInt, model_validator

from toolkit.core.records import Precision
from toolkit.specs.base import Reference, Spec, Strict
from toolkit.specs.recipe import Recipe, Tuning


class TextModel(Spec):
    generation: dict[str, Any] = Field(default_factory=dict)
    """Decoding settings that replace the task's, such as a longer cap for a model that thinks aloud."""
    max_input_tokens: PositiveInt | None = None
    """Longer prompts are shortened. By default, what the architecture allows."""
    training_data: str = ""
    """What the weights were trained on, in words, for the leaderboard."""


class PublishedAdapter(Strict):
    adapter: Reference
    """A hub id or a folder."""
    revision: str | None = None
    variant: str = "default"
    """The variant of the task that it was trained on."""


class TransformersModel(TextModel):
    kind: Literal["transformers"] = "transformers"
    weights: Reference
    """A hub id or a folder."""
    revision: str | None = None
    adapter: Reference | None = None
    """A peft adapter: a hub id or a folder."""
    adapter_revision: str | None = None
    dtype: Precision | None = None
    """By default bfloat16 on CUDA and float32 on the CPU."""
    quantization: Literal["int8"] | None = None
    engine: Literal["auto", "generate"] = "auto"
    """`auto` runs T5 and mT5 on the toolkit's engine, and the rest through `generate`."""
    batch_size: PositiveInt | None = None
    """The most rows decoded together. By default, chosen from the size of the memory."""
    chat: bool | None = None
    """Whether to apply the chat template. By default, if the tokenizer has one."""
    trust_remote_code: bool = False
    parameters: PositiveInt | None = None
    """Their number, so that a model too large for the machine is refused before any download."""
    tuning: Tuning | None = None
    """If set, the name stands for what `toolkit train` makes of these weights, never for the base model."""
    published: dict[str, PublishedAdapter] = Field(default_factory=dict, exclude=True)
    """By task: the adapter that the name stands for until `toolkit train` has made one here."""
    recipes: dict[str, Recipe] = Field(default_factory=dict)
    """Their values replace those of the task's recipe of the same name."""

    @property
    def awaits_training(self) -> bool:
        return self.tuning is not None and self.adapter is None

    @property
    def uses_lora(self) -> bool:
        return self.tuning is not None and self.tuning.method == "lora"

    @model_validator(mode="after")
    def _publishes_only_adapters(self) -> Self:
        if self.published and not self.uses_lora:
            raise ValueError("`published` names adapters, so it needs `tuning: {method: lora}`")
        return self
