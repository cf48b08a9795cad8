"""Predictions to a submission's outputs and back, with retrieved facts as references instead of text."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from toolkit.core.errors import InputError
from toolkit.core.hashing import digest
from toolkit.core.records import Example, Prediction, Protocol
from toolkit.entailment.retrieval.words import normalise_fact
from toolkit.leaderboard.submission import Fact, Lowered, Output
from toolkit.specs.task import Task


def uses_corpus(task: Task, predictions: Sequence[Prediction]) -> bool:
    has_facts = task.answer.type == "facts" or any(each.context is not None for each in predictions)
    return has_facts and task.data.corpus is not None


def pack(
    task: Task,
    examples: Sequence[Example],
    predictions: Sequence[Prediction],
    corpus: Sequence[str],
    protocol: Protocol,
) -> Iterator[Output]:
    positions: dict[str, Fact] = {text.lower(): Lowered(lower=place) for place, text in enumerate(corpus)}
    positions |= {text: place for place, text in enumerate(corpus)}

    def reference(text: str) -> Fact:
        # Only the official protocol minds a fact's case, but a hash always would.
        kept = text if text in positions or protocol == "official" else text.lower()
        return positions[kept] if kept in positions else _hash(kept)

    for example, prediction in zip(examples, predictions, strict=True):
        context = prediction.context
        if task.answer.type == "facts":
            # Recall ignores case and punctuation, which a hash would not: name the row's own wording.
            own = {normalise_fact(text): text for text in _texts(example)}
            texts = prediction.facts()
            known = (text if text in positions else own.get(normalise_fact(text), text) for text in texts)
            yield Output(index=prediction.index, facts=list(map(reference, known)))
        elif context is None or context == example.fields.get("context"):
            yield Output(index=prediction.index, output=prediction.output)
        else:
            facts = {name: reference(text) for name, text in context.items()}
            in_order = list(facts) == _ids(len(facts))
            yield Output(
                index=prediction.index,
                output=prediction.output,
                facts=[*facts.values()] if in_order else facts,
            )


def unpack(
    task: Task, examples: Sequence[Example], outputs: Sequence[Output], corpus: Sequence[str]
) -> Iterator[Prediction]:
    for example, output in zip(examples, outputs, strict=True):
        context = None if output.facts is None else _context(example, output.facts, corpus)
        text = "\n".join((context or {}).values()) if task.answer.type == "facts" else output.output
        yield Prediction(output.index, "", text, context)


def count_foreign_facts(task: Task, examples: Sequence[Example], outputs: Sequence[Output]) -> int:
    """Facts that are neither in the corpus nor given with their row. They may have come from the gold."""
    count = 0
    for example, output in zip(examples, outputs, strict=True):
        given = {} if task.answer.type == "facts" else example.fields.get("context", {})
        allowed = _by_hash(given.values())
        count += sum(
            isinstance(fact, str) and fact not in allowed for fact in _by_id(output.facts or []).values()
        )
    return count


def _context(example: Example, facts: list[Fact] | dict[str, Fact], corpus: Sequence[str]) -> dict[str, str]:
    """A text affects a score only by being equal to one of its row's, so any other can remain a hash."""
    own = _by_hash(_texts(example))

    def text(fact: Fact) -> str:
        if isinstance(fact, str):
            return own.get(fact) or _hash(fact)
        return corpus[fact] if isinstance(fact, int) else corpus[fact.lower].lower()

    try:
        return {name: text(fact) for name, fact in _by_id(facts).items()}
    except IndexError:
        raise InputError(f"Row {example.index} names a fact beyond the corpus's {len(corpus):,}.") from None


def _by_id(facts: list[Fact] | dict[str, Fact]) -> dict[str, Fact]:
    return facts if isinstance(facts, dict) else dict(zip(_ids(len(facts)), facts, strict=True))


def _ids(count: int) -> list[str]:
    return [f"sent{number}" for number in range(1, count + 1)]


def _texts(example: Example) -> Iterator[str]:
    for value in example.fields.values():
        values = value.values() if isinstance(value, Mapping) else [value]
        yield from (text for text in values if isinstance(text, str))


def _by_hash(texts: Iterable[str]) -> dict[str, str]:
    """Older submissions hashed a fact in the case that it was written in, which is often with a capital."""
    return {_hash(form): form for text in texts for form in (text, text.lower(), text.capitalize())}


def _hash(text: str) -> str:
    return digest(text)[:12]
