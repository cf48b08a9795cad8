"""Predictions in a submission, with retrieved facts as references instead of text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from toolkit.answers.storing import Fact, Lowered, Output, Storage
from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Example, Prediction
from toolkit.entailment.facts import numbered, retrieved_facts
from toolkit.entailment.retrieval.words import normalise_fact


class ProofStorage(Storage):
    def pack(self, example: Example, prediction: Prediction) -> Output:
        if prediction.context is None or prediction.context == example.fields.get("context"):
            return super().pack(example, prediction)
        facts = {name: self._reference(text) for name, text in prediction.context.items()}
        in_order = list(facts) == list(numbered(facts))
        return Output(
            index=prediction.index, output=prediction.output, facts=[*facts.values()] if in_order else facts
        )

    def unpack(self, example: Example, output: Output) -> Prediction:
        """A text affects a score only by being equal to one of its row's, so any other can remain a hash."""
        if output.facts is None:
            return super().unpack(example, output)
        own = _by_hash(_texts(example))

        def text(fact: Fact) -> str:
            if isinstance(fact, str):
                return own.get(fact) or _hash(fact)
            return self.corpus[fact] if isinstance(fact, int) else self.corpus[fact.lower].lower()

        try:
            return Prediction(
                output.index, "", output.output, {name: text(fact) for name, fact in _by_id(output).items()}
            )
        except IndexError:
            raise InputError(
                f"Row {example.index} names a fact beyond the corpus's {len(self.corpus):,}."
            ) from None

    def warnings(self, examples: Sequence[Example], outputs: Sequence[Output]) -> dict[str, str]:
        """Facts that are neither in the corpus nor given with their row may have come from the gold."""
        count = 0
        for example, output in zip(examples, outputs, strict=True) if self.corpus else ():
            allowed = _by_hash(self._given(example))
            count += sum(isinstance(fact, str) and fact not in allowed for fact in _by_id(output).values())
        return {"foreign_facts": f"{count:,} of its facts are not in the corpus."} if count else {}

    def _given(self, example: Example) -> Iterable[str]:
        return example.fields.get("context", {}).values()

    def _reference(self, text: str) -> Fact:
        # Only the official protocol minds a fact's case, but a hash always would.
        kept = text if text in self._positions or self.protocol == "official" else text.lower()
        return self._positions[kept] if kept in self._positions else _hash(kept)

    @cached_property
    def _positions(self) -> dict[str, Fact]:
        lowered: dict[str, Fact] = {
            text.lower(): Lowered(lower=place) for place, text in enumerate(self.corpus)
        }
        return lowered | {text: place for place, text in enumerate(self.corpus)}


class FactStorage(ProofStorage):
    @staticmethod
    def quotes_corpus(prediction: Prediction) -> bool:
        return True

    def pack(self, example: Example, prediction: Prediction) -> Output:
        # Recall ignores case and punctuation, which a hash would not: name the row's own wording.
        own = {normalise_fact(text): text for text in _texts(example)}
        texts = retrieved_facts(prediction)
        known = (text if text in self._positions else own.get(normalise_fact(text), text) for text in texts)
        return Output(index=prediction.index, facts=list(map(self._reference, known)))

    def unpack(self, example: Example, output: Output) -> Prediction:
        prediction = super().unpack(example, output)
        return replace(prediction, output="\n".join((prediction.context or {}).values()))

    def _given(self, example: Example) -> Iterable[str]:
        return ()


def _by_id(output: Output) -> dict[str, Fact]:
    return output.facts if isinstance(output.facts, dict) else numbered(output.facts or [])


def _texts(example: Example) -> Iterator[str]:
    for value in example.fields.values():
        values = value.values() if isinstance(value, Mapping) else [value]
        yield from (text for text in values if isinstance(text, str))


def _by_hash(texts: Iterable[str]) -> dict[str, str]:
    """Older submissions hashed a fact in the case that it was written in, which is often with a capital."""
    return {_hash(form): form for text in texts for form in (text, text.lower(), text.capitalize())}


def _hash(text: str) -> str:
    return digest(text)[:12]
