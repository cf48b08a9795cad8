"""A prediction as a submission holds it: without any of the data set's text."""

from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import ConfigDict, NonNegativeInt

from toolkit.core.records import Example, Prediction, ScoringProtocol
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


@dataclass(frozen=True)
class Storage:
    """Keeps the output alone. An answer type whose predictions quote a corpus brings a subclass."""

    corpus: Sequence[str]
    protocol: ScoringProtocol

    @staticmethod
    def quotes_corpus(prediction: Prediction) -> bool:
        return prediction.context is not None

    def pack(self, example: Example, prediction: Prediction) -> Output:
        return Output(index=prediction.index, output=prediction.output)

    def unpack(self, example: Example, output: Output) -> Prediction:
        return Prediction(output.index, "", output.output)

    def warnings(self, examples: Sequence[Example], outputs: Sequence[Output]) -> dict[str, str]:
        """What a reader of the leaderboard should know of these outputs, by kind."""
        return {}
