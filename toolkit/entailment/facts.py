"""Retrieved facts, as predictions and other people's files hold them."""

import re
from collections.abc import Iterable
from typing import Any, TypeVar

from toolkit.core.records import Prediction

Item = TypeVar("Item")

_SENTENCE_ID = re.compile(r"(?:^|\s)(sent\d+): ")


def numbered(facts: Iterable[Item]) -> dict[str, Item]:
    return {f"sent{number}": fact for number, fact in enumerate(facts, 1)}


def retrieved_facts(prediction: Prediction) -> list[str]:
    """What a retriever found: its context, or else the lines of its output."""
    return prediction.output.splitlines() if prediction.context is None else list(prediction.context.values())


def read_context(facts: Any) -> dict[str, str]:
    """Facts by sentence id, from a list, a mapping, `sent1: ... sent2: ...` or one fact a line."""
    if isinstance(facts, str):
        start, *pieces = _SENTENCE_ID.split(facts)
        has_ids = pieces and not start
        facts = dict(zip(pieces[::2], pieces[1::2], strict=True)) if has_ids else facts.splitlines()
    if isinstance(facts, list | tuple):
        facts = numbered(facts)
    if isinstance(facts, dict):
        texts = {
            name: fact.get("original_text") if isinstance(fact, dict) else fact
            for name, fact in facts.items()
        }
        if all(isinstance(text, str) for text in texts.values()):
            return {name: str(text) for name, text in texts.items()}
    raise ValueError(f"expected the texts of the retrieved facts, not {facts!r:.60}.")
