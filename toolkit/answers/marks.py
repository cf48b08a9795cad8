"""What answer types and metrics point out in a report."""

from typing import Literal, NamedTuple

Span = tuple[int, int]


class MarkKind(NamedTuple):
    name: str
    meaning: str
    """A sentence for the report's key."""
    tone: Literal["wrong", "missing", "right", "answer", "plain"] = "wrong"

    @property
    def is_error(self) -> bool:
        """Errors are totalled, and each kind is a filter."""
        return self.tone in ("wrong", "missing")


class Mark(NamedTuple):
    """On a row, and on these characters of its answer and its gold, if given."""

    kind: MarkKind
    in_answer: Span | None = None
    in_gold: Span | None = None


WRONG_ANSWER = MarkKind("wrong answer", "An answer was read, and it is not the gold.")
