"""The values that flow through the toolkit: examples in, prompts through, predictions out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

ScoringProtocol = Literal["default", "official"]
Precision = Literal["float32", "bfloat16"]
Engine = Literal["auto", "generate", "vllm"]
MAX_SAMPLES = 1024


@dataclass(frozen=True, slots=True)
class Example:
    index: int
    """The row's position in its split: ids in the data can repeat."""
    fields: Mapping[str, Any]
    """The fields that the task names. Numbers are text, as they were written."""
    gold: str
    key: str
    """A hash of the content that makes two rows the same item, across splits and tasks."""
    fold: int | None = None
    """From 1, in a cross-validated task."""


@dataclass(frozen=True, slots=True)
class Dataset:
    """The rows of one split that are to be used, after any `--fold` and `--limit`."""

    split: str
    examples: Sequence[Example]
    fingerprint: str
    """Of the whole split's content, whatever its formatting."""
    whole: Sequence[Example]
    """All rows of the split."""
    columns: Sequence[str] = ()
    """Those of the split's file, with the ones that are no field."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """A request, before it takes the shape that one model reads."""

    query: str
    instruction: str = ""
    demonstrations: tuple[tuple[str, str], ...] = ()
    """Pairs of a query and its answer."""
    seed: int = 0
    """Decides a sampled output, so that it does not depend on what shares the batch."""

    def text(self) -> str:
        shown = [f"{query} {answer}" for query, answer in self.demonstrations]
        return "\n\n".join(part for part in [self.instruction, *shown, self.query] if part)

    def messages(self) -> list[dict[str, str]]:
        turns = [("system", self.instruction)] if self.instruction else []
        for query, answer in self.demonstrations:
            turns += [("user", query), ("assistant", answer)]
        return [{"role": role, "content": content} for role, content in [*turns, ("user", self.query)]]

    def transcript(self) -> str:
        """The messages, as a run records them."""
        return "\n\n".join(f"[{turn['role']}]\n{turn['content']}" for turn in self.messages())


@dataclass(frozen=True, slots=True)
class Prediction:
    index: int
    prompt: str
    """Exactly what the model read. Empty for predictions made elsewhere."""
    output: str
    """Exactly what it wrote."""
    context: Mapping[str, str] | None = None
    """Retrieved facts by sentence id, best first. They replace the example's own context."""
    counts: Mapping[str, int] = field(default_factory=dict)
    """Events that a run adds up: cut_prompts, capped_outputs, unknown_tokens, prompt_tokens..."""
    error: str | None = None
    """Why a server gave no output."""
    samples: Sequence[str] | None = None
    """All outputs, if there are several. `output` is the first."""

    @property
    def outputs(self) -> Sequence[str]:
        return self.samples or (self.output,)


@dataclass(frozen=True, slots=True)
class TrainingSeed:
    """Chooses among the weights that were trained with different seeds."""

    value: int | None
    required: bool = False
    """If not, and this seed has no weights, those of the latest training serve."""


@dataclass(frozen=True, slots=True)
class Runtime:
    """Where and how to compute. None leaves the choice to the toolkit."""

    device: str | None = None
    dtype: Precision | None = None
    seed: int = 42
    data_dir: Path | None = None
    training_seed: TrainingSeed | None = None
    """Whose stored weights to use. By default, the latest training's."""
