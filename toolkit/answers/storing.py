"""A prediction as a submission holds it: without any of the data set's text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pydantic import ConfigDict, Field, NonNegativeInt

from toolkit.core.records import MAX_SAMPLES, Example, Prediction, ScoringProtocol
from toolkit.specs.base import Strict


class Lowered(Strict):
    lower: NonNegativeInt


Fact = NonNegativeInt | Lowered | str
"""A position in the corpus, that of a fact in lower case or, for a text that the corpus lacks, its hash."""


class Output(Strict):
    model_config = ConfigDict(strict=True, coerce_numbers_to_str=False)

    index: NonNegativeInt
    output: str = ""
    """Absent where the facts are the whole answer."""
    facts: list[Fact] | dict[str, Fact] | None = None
    """A list stands for the ids sent1, sent2 and so on."""
    more_outputs: list[str] = Field(default_factory=list, max_length=MAX_SAMPLES - 1)
    """The samples after the first."""

    @property
    def may_have_lost_case(self) -> bool:
        """Only a position in the corpus gives a fact back exactly as it was written."""
        facts = self.facts.values() if isinstance(self.facts, dict) else self.facts or ()
        return not all(isinstance(fact, int) for fact in facts)


@dataclass(frozen=True)
class Storage:
    """Keeps the output alone. An answer type whose predictions quote a corpus brings a subclass."""

    corpus: Sequence[str]
    protocol: ScoringProtocol

    @staticmethod
    def quotes_corpus(prediction: Prediction) -> bool:
        return prediction.context is not None

    def store(self, example: Example, prediction: Prediction) -> Output:
        """As `pack` gives it, with any further samples."""
        packed, more = self.pack(example, prediction), list(prediction.outputs[1:])
        return packed.model_copy(update={"more_outputs": more}) if more else packed

    def restore(self, example: Example, output: Output) -> Prediction:
        first, more = self.unpack(example, output), output.more_outputs
        return replace(first, samples=[first.output, *more]) if more else first

    def pack(self, example: Example, prediction: Prediction) -> Output:
        return Output(index=prediction.index, output=prediction.output)

    def unpack(self, example: Example, output: Output) -> Prediction:
        return Prediction(output.index, "", output.output)

    def warnings(self, examples: Sequence[Example], outputs: Sequence[Output]) -> dict[str, str]:
        """What a reader of the leaderboard should know of these outputs, by kind."""
        return {}
