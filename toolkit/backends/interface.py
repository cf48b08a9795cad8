"""What every backend offers."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol, runtime_checkable

from toolkit.core.errors import InputError
from toolkit.core.records import Prediction, Prompt
from toolkit.core.thinking import first_stop
from toolkit.specs.generation import Generation
from toolkit.specs.task import ModelStyle

FailureKind = Literal["filtered", "refused", "unanswered"]


@dataclass(frozen=True, slots=True)
class Failure:
    """Why a server gave no output."""

    kind: FailureKind
    """`filtered` counts as wrong, `refused` does if the user says so, and `unanswered` never does."""
    cause: str

    def as_prediction(self, index: int, prompt: str, counts: Mapping[str, int]) -> Prediction:
        return Prediction(index, prompt, "", counts={**counts, f"{self.kind}_rows": 1}, error=self.cause)


@dataclass(frozen=True, slots=True)
class Candidate:
    text: str
    score: float | None = None
    """The length-normalised log-probability, from beam search."""
    capped: bool = False
    """Whether it ran into `max_new_tokens`."""
    failure: Failure | None = None
    """If set, the text is empty."""

    def before(self, stops: Sequence[str]) -> "Candidate":
        """Up to the first stop string in its answer, if it has one."""
        cut = first_stop(self.text, stops)
        return self if cut is None else Candidate(self.text[:cut], self.score)


@dataclass(frozen=True, slots=True)
class Completion:
    position: int
    """Of its prompt in the request: completions arrive as they finish."""
    prompt: str
    """Exactly what the model read."""
    candidates: Sequence[Candidate]
    """Best first."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """prompt_tokens, output_tokens, unknown_tokens, memory_backoffs, generate_after_engine_*."""

    @property
    def failure(self) -> Failure | None:
        """That of any candidate. A filtered one fails the whole only if no other is left."""
        failures = [candidate.failure for candidate in self.candidates if candidate.failure]
        for kind in ("unanswered", "refused"):
            for failure in failures:
                if failure.kind == kind:
                    return failure
        return failures[0] if failures and len(failures) == len(self.candidates) else None


class Traits(NamedTuple):
    """What decides a task's defaults for a model."""

    style: ModelStyle
    context: int | None = None
    """How many tokens the prompt and the output share, if that is known."""


@runtime_checkable
class NegotiatingBackend(Protocol):
    """A backend whose identity depends on what its server accepts."""

    def negotiate(self, prompts: Sequence[Prompt], generation: Generation, at_once: int) -> None:
        """Settle the identity, by sending as few of the run's first prompts as it takes."""


@runtime_checkable
class RestrictedBackend(Protocol):
    """A backend that lacks some ways of decoding."""

    def check_decoding(self, generation: Generation) -> None:
        """Refuse one of them."""


class Backend(Protocol):
    """A text model. Making one is cheap: the weights wait for `load`.

    A subclass needs only `identity` and `generate`.
    """

    @abstractmethod
    def identity(self) -> dict[str, Any]:
        """All that decides its outputs, but for the request: revision, content hashes, dtype. No paths."""

    @abstractmethod
    def generate(self, prompts: Sequence[Prompt], generation: Generation) -> Iterator[Completion]: ...

    @property
    def block_size(self) -> int:
        """How many prompts in one call keep it busy."""
        return 1024

    @property
    def batch_invariant(self) -> bool:
        """Whether an output is the same whatever shares its batch."""
        return True

    def traits(self) -> Traits | None:
        """None for a model that takes a task as it is written, such as T5."""
        return None

    def input_limit(self, generation: Generation) -> int | None:
        """The most tokens that a prompt may have."""
        return None

    def count_tokens(self, prompts: Sequence[Prompt]) -> list[int]:
        raise InputError("This model has no tokenizer, so prompt.max_tokens cannot apply to it.")

    def prepare(self, prompts: Sequence[Prompt], generation: Generation) -> None:
        """Look over a whole run before it starts: refuse unreadable text, or estimate the cost."""
        return

    def load(self) -> None:
        """Bring the weights into memory, once."""
        return

    def rank(self, prompts: Sequence[Prompt], choices: Sequence[Sequence[str]]) -> Iterator[Completion]:
        """Each prompt's own choices as candidates, by summed log-probability, likeliest first."""
        raise InputError("This model gives no likelihoods. Set answer.choose to generate.")
