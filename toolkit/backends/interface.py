"""What every backend offers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from toolkit.core.records import Prompt
from toolkit.specs.generation import Generation


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    score: float | None = None
    """The length-normalised log-probability, from beam search."""
    capped: bool = False
    """Whether it ran into `max_new_tokens`."""

    def before(self, stops: Sequence[str]) -> "Candidate":
        """Up to the first stop string, if it has one."""
        cuts = [self.text.index(stop) for stop in stops if stop in self.text]
        return Candidate(self.text[: min(cuts)], self.score) if cuts else self


@dataclass(frozen=True, slots=True)
class Completion:
    position: int
    """Of its prompt in the request: completions arrive as they finish."""
    prompt: str
    """Exactly what the model read."""
    candidates: Sequence[Candidate]
    """Best first."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """prompt_tokens, output_tokens, unknown_tokens, memory_backoffs."""


class Backend(Protocol):
    """A text model. Making one is cheap: the weights wait for `load`."""

    @property
    def block_size(self) -> int:
        """How many prompts in one call keep it busy."""

    @property
    def batch_invariant(self) -> bool:
        """Whether an output is the same whatever shares its batch."""

    def identity(self) -> dict[str, Any]:
        """All that decides its outputs, but for the request: revision, content hashes, dtype. No paths."""

    def input_limit(self, generation: Generation) -> int | None:
        """The most tokens that a prompt may have."""

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]: ...

    def prepare(self, prompts: Sequence[Prompt], generation: Generation) -> None:
        """Look over a whole run before it starts: refuse unreadable text, or estimate the cost."""

    def load(self) -> None:
        """Bring the weights into memory, once."""

    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]: ...

    def rank(self, prompts: Sequence[Prompt], choices: Sequence[Sequence[str]]) -> Iterator[Completion]:
        """Each prompt's own choices as candidates, by summed log-probability, likeliest first."""
