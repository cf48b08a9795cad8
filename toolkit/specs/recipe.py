"""How a model is trained."""

from typing import Literal

from pydantic import NonNegativeFloat, PositiveFloat, PositiveInt

from toolkit.specs.base import Strict


class Tuning(Strict):
    """Which weights training changes."""

    method: Literal["full", "lora"] = "full"


class Recipe(Strict):
    epochs: PositiveFloat = 1
    learning_rate: PositiveFloat | None = None
    batch_size: PositiveInt = 16
    weight_decay: NonNegativeFloat = 0.01
    warmup: NonNegativeFloat = 0.1
    """The share of the steps."""
