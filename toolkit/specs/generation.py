"""How a text model decodes."""

from typing import Annotated, Self

from pydantic import Field, FiniteFloat, PositiveInt, model_validator

from toolkit.specs.base import Strict


class Generation(Strict):
    max_new_tokens: PositiveInt = Field(default=32, le=1_000_000)
    num_beams: PositiveInt = Field(default=1, le=1024)
    num_return_sequences: PositiveInt = Field(default=1, le=1024)
    """The n best beams, or n samples."""
    length_penalty: FiniteFloat = Field(default=1.0, ge=-10, le=10)
    temperature: FiniteFloat = Field(default=0.0, ge=0)
    """Above 0, outputs are sampled."""
    top_p: float = Field(default=1.0, gt=0, le=1, exclude_if=lambda share: share == 1)
    """Samples come from the fewest tokens whose probabilities add up to this."""
    stop: tuple[Annotated[str, Field(min_length=1)], ...] = ()
    """An output ends before the first of these that follows any thinking."""

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.temperature and self.num_beams > 1:
            raise ValueError("choose either beams or a temperature")
        if not self.temperature and self.num_return_sequences > self.num_beams:
            raise ValueError("num_return_sequences cannot exceed num_beams")
        return self
