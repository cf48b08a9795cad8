"""How a model is trained."""

from typing import Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from toolkit.specs.base import Strict


class Tuning(Strict):
    """Which weights training changes."""

    method: Literal["full", "lora"] = "full"


class Lora(Strict):
    """The shape of a new adapter."""

    rank: PositiveInt = 16
    alpha: PositiveFloat = 32
    dropout: float = Field(default=0.0, ge=0, lt=1)
    modules: Literal["all-linear"] | tuple[str, ...] = "all-linear"
    """The names of the layers to adapt, such as [q, v]."""
    top_layers: NonNegativeInt | None = Field(default=None, exclude_if=lambda count: count is None)
    """Adapt only this many of the last layers of the encoder, or of a causal model. By default, all."""


class Recipe(Strict):
    epochs: float = Field(default=1, gt=0, allow_inf_nan=False)
    max_steps: PositiveInt | None = None
    """Ends training, and its schedule, before the epochs are done."""
    learning_rate: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """AdamW's peak rate. By default, one that suits the method."""
    batch_size: PositiveInt = 16
    gradient_accumulation: PositiveInt = 1
    """A step learns from `batch_size` times this many rows, however many processes share it."""
    weight_decay: NonNegativeFloat = 0.01
    warmup: float = Field(default=0.1, ge=0, lt=1)
    """The share of the steps."""
    schedule: Literal["linear", "cosine", "constant_with_warmup"] = "linear"
    max_grad_norm: NonNegativeFloat = 1.0
    """0 turns clipping off."""
    dropout: bool = False
    """Whether the pretrained network's own dropout is on."""
    lora: Lora = Lora()
    row_weight: str | None = Field(default=None, exclude_if=lambda template: template is None)
    """A template of how often a row stands in an epoch. Of the rows with 0.25, the seed picks a quarter."""

    held_out: float = Field(default=0.1, ge=0, le=0.5)
    """The share of the training rows that is set aside to select the weights. With 0, the last are kept."""
    max_held_out: NonNegativeInt = 200
    select: Literal["loss", "exact"] = "loss"
    """For a text model: the lowest held-out loss, or the most held-out targets written exactly."""
    evaluations_per_epoch: PositiveFloat = 1

    micro_batch_tokens: PositiveInt | None = None
    """The most tokens in one forward pass. It changes memory and speed, but not the gradient."""
    gradient_checkpointing: bool = False
    """Compute activations again in the backward pass: slower, in far less memory."""
    checkpoint_steps: PositiveInt | None = None
    """By default, as often as keeps saving a small part of the time."""

    @property
    def rows_per_step(self) -> int:
        return self.batch_size * self.gradient_accumulation

    def outcome(self) -> dict[str, object]:
        """The settings that decide what is learned. The others may change when a training resumes."""
        return self.model_dump(
            mode="json", exclude={"micro_batch_tokens", "gradient_checkpointing", "checkpoint_steps"}
        )
