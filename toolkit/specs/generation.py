"""How a text model decodes."""

from typing import Self

from pydantic import NonNegativeFloat, PositiveInt, model_validator

from toolkit.specs.base import Strict


class Generation(Strict):
    max_new_tokens: PositiveInt = 32
    num_beams: PositiveInt = 1
    num_return_sequences: PositiveInt = 1
    """The n best beams, or n samples."""
    length_penalty: float = 1.0
    temperature: NonNegativeFloat = 0.0
    """Above 0, outputs are sampled."""
    stop: tuple[str, ...] = ()
    """A causal or API model's output ends before the first of these."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.temperature and self.num_beams > 1:
            raise ValueError("choose either beams or a temperature")
        if not self.temperature and self.num_return_sequences > self.num_beams:
            raise ValueError("num_return_sequences cannot exceed num_beams")
        return self
